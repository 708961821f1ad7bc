"""Transitions as checked columns: the form that models and logs share."""

from collections.abc import Collection, Hashable, Sequence, Sized
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np

from torchq import checks
from torchq.errors import InputError
from torchq.hints import Flags, Floats, Ints, Labels, LabelsLike, Numbers
from torchq.mdp.labels import checked_labels, listed
from torchq.mdp.space import require_table

MAX_REWARD = 1e100  # squares of values must stay finite


class Columns(NamedTuple):
    """Transitions with one entry per row. States and actions are indices into the labels `states` and `actions`."""

    state: Ints
    action: Ints
    next_state: Ints
    reward: Floats  # in the user's sign
    terminated: Flags
    states: Labels
    actions: Labels
    counts: Ints | None = None  # in a log, how often each row occurred, unless each did once
    scatter: Floats | None = None  # where a row's reward is a mean, the sum of squared deviations from it
    group: Ints | None = None  # in a log with ids, each row's id as a code from 0, whatever the order of the rows

    @property
    def pair(self) -> Ints:
        """Each row's flat index `state * n_actions + action`."""
        return self.state * len(self.actions) + self.action

    def rows(self, chosen: Flags | Ints) -> Columns:
        """A copy of some rows, given by a mask or by their indices."""
        return self._replace(
            state=self.state[chosen],
            action=self.action[chosen],
            next_state=self.next_state[chosen],
            reward=self.reward[chosen],
            terminated=self.terminated[chosen],
            counts=None if self.counts is None else self.counts[chosen],
            scatter=None if self.scatter is None else self.scatter[chosen],
            group=None if self.group is None else self.group[chosen],
        )


def ignored_note(columns: Sequence[str]) -> list[str]:
    """A list with one note that names a file's ignored columns, or an empty list if there are none."""
    return [f"These columns of the file were ignored: {', '.join(columns)}."] if columns else []


def mention_ignored(columns: Sequence[str]) -> str:
    """The end of a repr that names a file's ignored columns, or nothing if there are none."""
    return f"; ignored columns: {', '.join(columns)}" if columns else ""


def payments(rewards: object, costs: object) -> tuple[str, object]:
    """The name and the value of the rewards or the costs, of which exactly one must be given."""
    if (rewards is None) == (costs is None):
        raise InputError("give either rewards (to maximise) or costs (to minimise)")
    return ("rewards", rewards) if costs is None else ("costs", costs)


def checked_columns(
    state: object,
    action: object,
    next_state: object,
    paid: tuple[str, object],
    terminated: object,
    states: LabelsLike | None,
    actions: LabelsLike | None,
    indexed: bool,
) -> Columns:
    """A user's columns, checked and with their labels turned into indices. They may share the caller's memory.

    `paid` comes from `payments`. `MDP.from_outcomes` says when whole numbers are labels.
    """
    reward = checked_payments(*paid)
    rows = len(reward)
    ended = np.zeros(rows, bool) if terminated is None else checks.flags("terminated", terminated, (rows,))
    state = sized_column("state", state, rows)
    action = sized_column("action", action, rows)
    next_state = sized_column("next_state", next_state, rows)
    if ended.any():
        next_state = _placeholders_replaced(next_state, state, ended)
    state_codes, states = _encode("states", {"state": state, "next_state": next_state}, states, rows, indexed)
    action_codes, actions = _encode("actions", {"action": action}, actions, rows, indexed)
    require_table(len(states), len(actions))
    return Columns(state_codes[0], action_codes[0], state_codes[1], reward, ended, states, actions)


def checked_payments(name: str, values: object) -> Floats:
    """A column of rewards or of costs, as finite floats."""
    amounts = checks.reals(name, values)
    if amounts.ndim != 1 or not amounts.size:
        raise InputError(f"{name} must be a 1-D array with at least one entry; got shape {list(amounts.shape)}")
    checks.number(f"the largest of the {name} in size", max(amounts.max(), -amounts.min()), high=MAX_REWARD)
    return amounts


def sized_column(name: str, column: object, rows: int) -> Collection[Hashable]:
    """The column itself, if it has an entry for each row."""
    if not isinstance(column, Sized) or len(column) != rows:
        raise InputError(f"{name} must be a 1-D array of {rows} entries, like the rewards")
    return cast(Collection[Hashable], column)


def _placeholders_replaced(
    next_state: Collection[Hashable], state: Collection[Hashable], ended: Flags
) -> Collection[Hashable]:
    """A row that terminates may give None, NaN or -1 for its next state. It gets its own state instead."""
    if is_numeric(next_state) and is_numeric(state):
        given = checks.array("next_state", next_state, ended.shape)
        placeholder = ended & ((given == -1) | (given != given))
        return np.where(placeholder, checks.array("state", state, ended.shape), given)
    rows = zip(listed(next_state), listed(state), ended, strict=True)
    return [here if last and (there is None or there != there) else there for there, here, last in rows]


def _encode(
    kind: str, columns: dict[str, Collection[Hashable]], given: LabelsLike | None, rows: int, indexed: bool
) -> tuple[list[Ints], Labels]:
    """Columns that share their labels, as indices; and those labels, which are found if none are given."""
    labels = None if given is None else checked_labels(kind, given, len(given))
    if all(map(is_numeric, columns.values())):
        numbers = {name: checks.array(name, column, (rows,)) for name, column in columns.items()}
        return _encode_numbers(numbers, labels, indexed)
    codes = {label: code for code, label in enumerate(labels or ())}
    coded = []
    for name, column in columns.items():
        indices = np.array([codes.setdefault(value, len(codes)) for value in listed(column)])
        for label, code in codes.items():
            if label is None or label != label or (labels is not None and code >= len(labels)):
                raise _unknown_label(name, int((indices == code).argmax()), repr(label))
        coded.append(indices)
    return coded, list(codes)


def _encode_numbers(columns: dict[str, Numbers], labels: Labels | None, indexed: bool) -> tuple[list[Ints], Labels]:
    """Reads whole numbers as labels where they are all among the labels, and otherwise as indices."""
    lowest = min(column.min().item() for column in columns.values())
    highest = max(column.max().item() for column in columns.values())
    if labels is None and lowest < 0:
        distinct = np.unique(np.concatenate(list(columns.values())))
        labels = [int(number) for number in distinct.tolist() if float(number).is_integer()]
    if labels is None:
        return [checks.indices(name, column) for name, column in columns.items()], range(int(highest) + 1)
    may_be_indices = lowest >= 0 and highest < len(labels)
    if not isinstance(labels, range) and not (indexed and may_be_indices):
        numeric: dict[Any, int] = {label: code for code, label in enumerate(labels) if isinstance(label, Real)}
        known = np.array(sorted(numeric))
        unknown = {name: ~np.isin(column, known) for name, column in columns.items()}
        name = next((name for name in columns if unknown[name].any()), None)
        if name is None:
            codes = np.array([numeric[label] for label in known.tolist()])
            return [codes[np.searchsorted(known, column)] for column in columns.values()], labels
        if numeric and not may_be_indices:
            row = int(unknown[name].argmax())
            raise _unknown_label(name, row, f"{columns[name][row]}")
    return [checks.indices(name, column, len(labels)) for name, column in columns.items()], labels


def _unknown_label(name: str, row: int, label: str) -> InputError:
    return InputError(f"{name}[{row}] is {label}, which is missing or not among the labels")


def is_numeric(column: Collection[Hashable]) -> bool:
    """Whether a column holds numbers, as opposed to other labels."""
    if isinstance(column, list | tuple):
        return not any(isinstance(value, str | tuple | None) for value in column)
    dtype = getattr(column, "dtype", None)
    return getattr(dtype, "kind", "i") in "biuf"  # a range has no dtype, and a tensor's dtype has no kind
