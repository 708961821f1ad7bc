"""Transitions as checked columns: the form that models and logs share."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchq import checks
from torchq.errors import InputError
from torchq.mdp.space import checked_labels, require_table

MAX_REWARD = 1e100  # squares of values must stay finite


class Columns(NamedTuple):
    state: NDArray[np.int64]
    action: NDArray[np.int64]
    next_state: NDArray[np.int64]
    reward: NDArray[np.floating]  # in the user's sign
    terminated: NDArray[np.bool_]
    states: Sequence[Any]
    actions: Sequence[Any]
    counts: NDArray[np.int64] | None = None  # in a log, how often each row occurred, unless each did once

    @property
    def pair(self) -> NDArray[np.int64]:
        return self.state * len(self.actions) + self.action

    def rows(self, chosen: NDArray[Any]) -> "Columns":
        """A copy of some rows, given by a mask or by their indices."""
        arrays = {name: column[chosen] for name, column in self._asdict().items() if isinstance(column, np.ndarray)}
        return self._replace(**arrays)


def ignored_note(columns: Sequence[str]) -> list[str]:
    return [f"These columns of the file were ignored: {', '.join(columns)}."] if columns else []


def mention_ignored(columns: Sequence[str]) -> str:
    """For a repr."""
    return f"; ignored columns: {', '.join(columns)}" if columns else ""


def payments(rewards: Any, costs: Any) -> tuple[str, Any]:
    """The name and value of whichever of the two was given."""
    if (rewards is None) == (costs is None):
        raise InputError("give either rewards (to maximise) or costs (to minimise)")
    return ("rewards", rewards) if costs is None else ("costs", costs)


def checked_columns(
    state: Any,
    action: Any,
    next_state: Any,
    paid: tuple[str, Any],
    terminated: Any,
    states: Sequence[Any] | None,
    actions: Sequence[Any] | None,
    indexed: bool,
) -> Columns:
    """The columns may share the caller's memory. `MDP.from_outcomes` says when whole numbers are labels."""
    reward = checks.reals(*paid)
    if reward.ndim != 1 or not reward.size:
        raise InputError(f"{paid[0]} must be a 1-D array with at least one entry; got shape {list(reward.shape)}")
    checks.number(f"the largest of the {paid[0]} in size", max(reward.max(), -reward.min()), high=MAX_REWARD)
    ended = np.zeros(reward.shape, bool) if terminated is None else checks.flags("terminated", terminated, reward.shape)
    columns = {"state": state, "action": action, "next_state": next_state}
    for name, column in columns.items():
        if not hasattr(column, "__len__") or len(column) != len(reward):
            raise InputError(f"{name} must be a 1-D array of {len(reward)} entries, like the rewards")
    if ended.any():
        next_state = _placeholders_replaced(next_state, state, ended)
    (state, next_state), states = _encode({"state": state, "next_state": next_state}, states, len(reward), indexed)
    (action,), actions = _encode({"action": action}, actions, len(reward), indexed)
    require_table(len(states), len(actions))
    return Columns(state, action, next_state, reward, ended, states, actions)


def _placeholders_replaced(next_state: Any, state: Any, ended: NDArray[np.bool_]) -> Any:
    """A row that terminates may give None, NaN or -1 for its next state."""
    if _numeric(next_state) and _numeric(state):
        given = checks.array("next_state", next_state, ended.shape)
        return np.where(ended & ((given == -1) | (given != given)), checks.array("state", state, ended.shape), given)
    rows = zip(_listed(next_state), _listed(state), ended, strict=True)
    return [here if last and (there is None or there != there) else there for there, here, last in rows]


def _listed(column: Any) -> Any:
    return column.tolist() if hasattr(column, "tolist") else column


def _encode(
    columns: dict[str, Any], labels: Sequence[Any] | None, rows: int, indexed: bool
) -> tuple[list[NDArray[np.int64]], Sequence[Any]]:
    if labels is not None:
        labels = checked_labels(f"{next(iter(columns))}s", labels, len(labels))
    if all(map(_numeric, columns.values())):
        numbers = {name: checks.array(name, column, (rows,)) for name, column in columns.items()}
        return _encode_numbers(numbers, labels, indexed)
    codes = {label: code for code, label in enumerate(() if labels is None else labels)}
    coded = []
    for name, column in columns.items():
        coded.append(np.array([codes.setdefault(value, len(codes)) for value in _listed(column)]))
        for label, code in codes.items():
            if label is None or label != label or (labels is not None and code >= len(labels)):
                raise InputError(
                    f"{name}[{(coded[-1] == code).argmax()}] is {label!r}, which is missing or not among the labels"
                )
    return coded, list(codes)


def _encode_numbers(
    columns: dict[str, NDArray[Any]], labels: Sequence[Any] | None, indexed: bool
) -> tuple[list[NDArray[np.int64]], Sequence[Any]]:
    lowest = min(column.min() for column in columns.values())
    highest = max(column.max() for column in columns.values())
    if labels is None and lowest < 0:
        distinct = np.unique(np.concatenate(list(columns.values())))
        labels = [int(number) for number in distinct.tolist() if float(number).is_integer()]
    may_be_indices = lowest >= 0 and (labels is None or highest < len(labels))
    if labels is not None and not isinstance(labels, range) and not (indexed and may_be_indices):
        numeric = {label: code for code, label in enumerate(labels) if isinstance(label, Real)}
        known = np.array(sorted(numeric))
        strangers = {name: ~np.isin(column, known) for name, column in columns.items()}
        name = next((name for name in columns if strangers[name].any()), None)
        if name is None:
            codes = np.array([numeric[label] for label in known.tolist()])
            return [codes[np.searchsorted(known, column)] for column in columns.values()], labels
        if numeric and not may_be_indices:
            row = strangers[name].argmax()
            raise InputError(f"{name}[{row}] is {columns[name][row]}, which is missing or not among the labels")
    limit: Any = {} if labels is None else {"size": len(labels)}
    coded = [checks.indices(name, column, **limit) for name, column in columns.items()]
    return coded, range(int(highest) + 1) if labels is None else labels


def _numeric(column: Any) -> bool:
    if isinstance(column, list | tuple):
        return not any(isinstance(value, str | tuple | None) for value in column)
    return getattr(getattr(column, "dtype", None), "kind", "i") in "biuf"
