"""Reads `start` in any of the forms that users write it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchq import checks
from torchq.errors import InputError
from torchq.mdp import labels
from torchq.mdp.space import Space, label_from_json


def start_distribution(space: Space, start: Any) -> NDArray[np.floating]:
    active = np.asarray(space.admissible.any(1))
    if start is None:
        return active / active.sum()
    if labels.is_labelled(start):
        start = labels.aligned("start", start, space.states, missing=0)
    elif (state := _single_state(space, start)) is not None:
        start = np.arange(space.n_states) == state
    initial = checks.distribution("start", start, (space.n_states,))
    if (bad := (initial > 0) & ~active).any():
        raise InputError(f"start gives weight to state {space.states[bad.argmax()]}, which has no admissible action")
    return initial


def _single_state(space: Space, start: Any) -> int | None:
    """The state that `start` names, or None if it is a distribution."""
    if isinstance(start, tuple) or (isinstance(start, list) and len(start) != space.n_states):
        return labels.positions([label_from_json(start)], space.states)[0]
    if np.ndim(start):
        return None
    start = start.item() if hasattr(start, "item") else start
    state = labels.either_way("start", [start], space.states, "give the label as text")[0]
    if state is None:
        return checks.whole("start, if it is not a state's label,", start, 0, space.n_states - 1)
    return state
