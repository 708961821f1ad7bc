"""Reads `start` in any of the forms that users write it."""

from typing import Any

import numpy as np

from torchq import checks
from torchq.errors import InputError
from torchq.hints import Floats
from torchq.mdp import labels
from torchq.mdp.space import Space


def start_distribution(space: Space, start: object) -> Floats:
    """[S]: the distribution of the first state. By default it is uniform over the states that have an action."""
    active = np.asarray(space.admissible.any(1))
    if start is None:
        return active / active.sum()
    if labels.is_labelled(start):
        weights: object = labels.aligned("start", start, space.states, missing=0)
    else:
        state = _single_state(space, start)
        weights = start if state is None else np.arange(space.n_states) == state
    initial = checks.distribution("start", weights, (space.n_states,))
    stuck = (initial > 0) & ~active
    if stuck.any():
        label = space.states[int(stuck.argmax())]
        raise InputError(f"start gives weight to state {label}, which has no admissible action")
    return initial


def _single_state(space: Space, start: Any) -> int | None:
    """The state that `start` names, or None if it is a distribution."""
    if isinstance(start, tuple) or (isinstance(start, list) and len(start) != space.n_states):
        return labels.positions([labels.label_from_json(start)], space.states)[0]
    if np.ndim(start):
        return None
    start = labels.unboxed(start)
    state = labels.either_way("start", [start], space.states, "give the label as text")[0]
    if state is None:
        return checks.whole("start, if it is not a state's label,", start, 0, space.n_states - 1)
    return state
