"""The spaces of simulators and environments: tuples of whole numbers, or a box that may lack some of its sides."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from torchq.hints import Floats
from torchq.mdp.space import Space, require_table

MAX_LABELLED = 100_000  # states, up to which each is labelled by its tuple of numbers
GUESSED_MARGIN = 0.25  # of the range that random play shows, on each side
WANDERING_STEPS = 3000


def space(ranges: list[range], n_actions: int, **options: Any) -> Space:
    """That of the tuples with an entry from each range, in row-major order."""
    count = math.prod(map(len, ranges))
    require_table(count, n_actions)
    if len(ranges) == 1:
        return Space(count, n_actions, states=ranges[0], **options)
    labels = list(itertools.product(*ranges)) if count <= MAX_LABELLED else None
    coordinates = np.indices(list(map(len, ranges))).reshape(len(ranges), -1).T + [each.start for each in ranges]
    return Space(count, n_actions, states=labels, coordinates=coordinates, **options)


def closed(bounds: Floats, sample: Callable[[], Floats], unbounded: float = np.inf) -> Floats:
    """(low, high), with those that are missing guessed from the observations that `sample()` gives."""
    missing = np.abs(bounds) >= unbounded
    if not missing.any():
        return bounds
    seen = sample()
    margin = GUESSED_MARGIN * np.ptp(seen, 0)
    return np.where(missing, [seen.min(0) - margin, seen.max(0) + margin], bounds)
