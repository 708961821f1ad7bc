"""What a log's gaps leave at stake: where more rows would pay, and what an unseen loss could overturn."""

import numpy as np
import scipy.special

from torchq.hints import Flags, Floats, Ints


def leads(q: Floats, seen: Flags) -> Floats:
    """[S,A]: how far each seen action is ahead of the best other one. It is infinite if there is no other."""
    scores = np.where(seen, q, -np.inf)
    ranked = np.sort(np.column_stack([np.full(len(q), -np.inf), scores]), 1)
    best = ranked[:, -1:]
    return q - np.where(scores == best, ranked[:, -2:-1], best)


def value_of_knowing(lead: Floats, error: Floats) -> Floats:
    """The expected gain in a state from knowing a pair's mean exactly, if its estimate has a normal error."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        z = np.abs(lead) / error
        gain = error * (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - z * scipy.special.ndtr(-z))
    return np.where(np.isfinite(z), np.maximum(gain, 0), 0.0)


def unseen_rate(rows: Floats | Ints, level: float) -> Floats:
    """The highest rate of an event that so many rows, none of which has it, cannot rule out: about 3 / rows at 95%."""
    return -np.expm1(np.log1p(-level) / np.maximum(rows, 1))
