"""Reads a policy in any of the forms that users write one."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from torchq import checks
from torchq.errors import InputError
from torchq.mdp import labels

NO_ACTION = -1


def probabilities(name: str, policy: Any, states: Sequence[Any], actions: Sequence[Any]) -> NDArray[np.floating]:
    """A new [S,A] table, with a row of zeros where the policy is empty."""
    if labels.is_labelled(policy):
        return _from_entries(name, labels.aligned(name, policy, states, actions, None), states, actions)
    if _holds_labels(policy, actions):
        _require_shape(name, (len(policy),), states, actions)
        return _from_entries(name, list(policy), states, actions)
    given = checks.array(name, policy)
    _require_shape(name, given.shape, states, actions)
    if given.ndim == 2:
        return checks.reals(name, given).copy()
    if not _are_indices(given, actions):
        return _from_entries(name, given.tolist(), states, actions)
    return (given[:, None] == np.arange(len(actions))).astype(float)


def _holds_labels(policy: Any, actions: Sequence[Any]) -> bool:
    if isinstance(policy, np.ndarray):
        return policy.ndim == 1 and policy.dtype.kind in "OUT"
    if not isinstance(policy, list | tuple):
        return False
    return any(isinstance(entry, str | None) or (isinstance(entry, tuple) and entry in actions) for entry in policy)


def _are_indices(entries: Any, actions: Sequence[Any]) -> bool:
    return bool(np.isin(entries, np.arange(NO_ACTION, len(actions))).all())


def _from_entries(name: str, entries: list[Any], states: Sequence[Any], actions: Sequence[Any]) -> NDArray[np.floating]:
    """Each entry is a list of probabilities, or an action: by its label if all can be read so, else by its index."""
    table = np.zeros((len(states), len(actions)))
    chosen = {}
    for state, entry in enumerate(entries):
        if isinstance(entry, list):
            cells = [0 if cell is None else cell for cell in entry]
            table[state] = checks.reals(f"{name} in state {states[state]}", cells, (len(actions),))
        elif not labels.is_missing(entry) and (entry != NO_ACTION or entry in actions):
            chosen[state] = entry
    places = labels.positions(chosen.values(), actions)
    indices = [int(entry) if entry in range(len(actions)) else None for entry in chosen.values()]
    places = indices if indices.count(None) < places.count(None) else places
    for (state, entry), place in zip(chosen.items(), places, strict=True):
        if place is None:
            raise InputError(f"{name} takes {entry!r} in state {states[state]}, which is not among the actions")
        table[state, place] = 1
    return table


def _require_shape(name: str, shape: tuple[int, ...], states: Sequence[Any], actions: Sequence[Any]) -> None:
    if shape not in ((len(states),), (len(states), len(actions))):
        raise InputError(
            f"{name} must have shape [{len(states)}] (actions) or {[len(states), len(actions)]} (probabilities); "
            f"got {list(shape)}"
        )
