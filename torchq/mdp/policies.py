"""Reads a policy in any of the forms that users write one."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TypeGuard

import numpy as np

from torchq import checks
from torchq.errors import InputError
from torchq.hints import Floats, Ints, Labels, PolicyLike
from torchq.mdp import labels

NO_ACTION = -1


def probabilities(name: str, policy: PolicyLike, states: Labels, actions: Labels) -> Floats:
    """A policy as a new [S,A] table of probabilities, with a row of zeros where it takes no action."""
    if labels.is_labelled(policy):
        entries = labels.by_state(name, policy, states, actions, missing=None)
        return _from_entries(name, entries, states, actions, labels_first=isinstance(policy, Mapping))
    if _is_sequence_of_actions(policy, actions):
        _require_shape(name, (len(policy),), states, actions)
        return _from_entries(name, list(policy), states, actions, labels_first=False)
    given = checks.array(name, policy)
    _require_shape(name, given.shape, states, actions)
    if given.ndim == 2:
        return checks.reals(name, given).copy()
    checks.indices(name, np.where(given == NO_ACTION, 0, given), len(actions))
    return (given[:, None] == np.arange(len(actions))).astype(float)


def _is_sequence_of_actions(policy: object, actions: Labels) -> TypeGuard[Sequence[object]]:
    """Whether it is 1-D and may hold labels. Where each label is its own index, numbers are left to NumPy."""
    if isinstance(policy, np.ndarray):
        return policy.ndim == 1 and policy.dtype.kind in "OUT"
    if not isinstance(policy, list | tuple):
        return False
    kinds = (str, type(None)) if actions == range(len(actions)) else (str, type(None), Real)
    return any(isinstance(entry, kinds) or (isinstance(entry, tuple) and entry in actions) for entry in policy)


def _from_entries(name: str, entries: list[object], states: Labels, actions: Labels, labels_first: bool) -> Floats:
    """Each entry is an action, or a list of probabilities. With `labels_first`, numbers are labels if any label is."""
    table = np.zeros((len(states), len(actions)))
    chosen = {}
    for state, entry in enumerate(entries):
        if isinstance(entry, list) or (isinstance(entry, tuple) and labels.positions([entry], actions) == [None]):
            cells = [0 if cell is None else cell for cell in entry]
            table[state] = checks.reals(f"{name} in state {states[state]}", cells, (len(actions),))
        elif not labels.is_missing(entry) and (entry != NO_ACTION or entry in actions):
            chosen[state] = labels.unboxed(entry)
    if labels_first and any(isinstance(label, Real) for label in actions):
        places = labels.positions(chosen.values(), actions)
    else:
        remedy = "give labels in a dict, or indices in an array"
        places = labels.either_way(name, list(chosen.values()), actions, remedy)
    for (state, entry), place in zip(chosen.items(), places, strict=True):
        if place is None:
            raise InputError(f"{name} takes {entry!r} in state {states[state]}, which is not among the actions")
        table[state, place] = 1
    return table


def _require_shape(name: str, shape: tuple[int, ...], states: Labels, actions: Labels) -> None:
    if shape not in ((len(states),), (len(states), len(actions))):
        raise InputError(
            f"{name} must have shape [{len(states)}] (actions) or {[len(states), len(actions)]} (probabilities); "
            f"got {list(shape)}"
        )


def commonest(policies: Ints, n_actions: int) -> tuple[Ints, Floats]:
    """[S]: the action that most of [runs, S] policies take, and its share of them."""
    votes = np.stack([(policies == action).sum(0) for action in range(n_actions)], 1)
    return np.where(votes.any(1), votes.argmax(1), NO_ACTION), votes.max(1) / len(policies)
