"""Transitions as checked columns: the form that models and logs share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchq import checks
from torchq.errors import InputError
from torchq.mdp.space import require_table

MAX_REWARD = 1e100  # squares of values must stay finite


class Columns(NamedTuple):
    state: NDArray[np.int64]
    action: NDArray[np.int64]
    next_state: NDArray[np.int64]
    reward: NDArray[np.floating]  # in the user's sign
    terminated: NDArray[np.bool_]
    states: Sequence[Any]
    actions: Sequence[Any]

    @property
    def pair(self) -> NDArray[np.int64]:
        return self.state * len(self.actions) + self.action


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
) -> Columns:
    """Integers are indices (into `states` and `actions`, if given); anything else is a label."""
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
    (state, next_state), states = _encode({"state": state, "next_state": next_state}, states, len(reward))
    (action,), actions = _encode({"action": action}, actions, len(reward))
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
    columns: dict[str, Any], labels: Sequence[Any] | None, rows: int
) -> tuple[list[NDArray[np.int64]], Sequence[Any]]:
    if all(map(_numeric, columns.values())):
        limit = {} if labels is None else {"size": len(labels)}
        coded = [checks.indices(name, column, shape=(rows,), **limit) for name, column in columns.items()]
        return coded, range(max(int(column.max()) for column in coded) + 1) if labels is None else labels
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


def _numeric(column: Any) -> bool:
    if isinstance(column, list | tuple):
        return not any(isinstance(value, str | tuple | None) for value in column)
    return getattr(getattr(column, "dtype", None), "kind", "i") in "biuf"
