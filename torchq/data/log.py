"""A log of transitions."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
from numpy.typing import NDArray

from torchq import checks, memory
from torchq.errors import InputError
from torchq.mdp import graphs
from torchq.mdp.columns import Columns, checked_columns, mention_ignored, payments
from torchq.mdp.space import Space

MAX_COUNT = 10**12
NO_COUNT = f"is not a whole number from 0 to {MAX_COUNT:.0e}"


class Log:
    """1-D columns with one entry per transition, and either `reward` or `cost`.

    States and actions are labels or indices, as in `MDP.from_outcomes`. Rows need not follow each other, and `count`
    says how often each occurred.
    A row is unusable if it leads, without terminating, to a state whose future the log never shows.
    """

    ignored_columns: Sequence[str] = ()  # of the file that it was loaded from

    def __init__(
        self,
        state: Any,
        action: Any,
        reward: Any = None,
        next_state: Any = None,
        terminated: Any = None,
        *,
        cost: Any = None,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
        count: Any = None,
        indexed: bool = False,
    ) -> None:
        self.minimize = cost is not None
        columns = checked_columns(
            state, action, next_state, payments(reward, cost), terminated, states, actions, indexed
        )
        if count is not None:
            counts = checks.array("count", count, columns.reward.shape)
            if (bad := _not_counts(counts)).any():
                raise InputError(f"count[{bad.argmax()}] is {counts[bad.argmax()]}, which {NO_COUNT}")
            if not counts.any():
                raise InputError("every count of the log is 0")
            columns = columns._replace(counts=counts.astype(np.int64)).rows(counts > 0)
        self.columns = _owned(columns)
        self.states: Any = self.columns.states
        self.actions: Any = self.columns.actions

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        *,
        states: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
        **options: Any,
    ) -> "Log":
        """From a CSV or Parquet table.

        Options: `columns={"state": "their name"}`, `decimal`, `encoding`, `exact_labels`.
        `states` and `actions` fix the order of the labels, so that several logs can train one agent.
        """
        from torchq.files.tables import open_table
        from torchq.mdp.files import SHARED_COLUMNS, read_transitions

        with open_table(path, ("state", "action", "next_state"), (*SHARED_COLUMNS, "count"), **options) as table:
            arguments = read_transitions(table, *["count"] * ("count" in table))
            if "count" in table and (bad := _not_counts(arguments["count"])).any():
                table.refuse(int(bad.argmax()), "count", NO_COUNT)
        for name, labels, columns in ("states", states, ("state", "next_state")), ("actions", actions, ("action",)):
            if labels is not None:
                places = {str(label): k for k, label in enumerate(labels)}
                if missing := [label for label in arguments[name] if str(label) not in places]:
                    raise InputError(f"{path} has the label {missing[0]!r}, which is not among the {name} given")
                recode = np.array([places[str(label)] for label in arguments[name]])
                arguments |= {column: recode[arguments[column]] for column in columns} | {name: labels}
        log = cls(reward=arguments.pop("rewards", None), cost=arguments.pop("costs", None), **arguments)
        log.ignored_columns = table.ignored
        return log

    def __len__(self) -> int:
        return len(self.columns.state)

    def __repr__(self) -> str:
        sizes = f"{len(self):,} rows, {len(self.states):,} states, {len(self.actions):,} actions"
        return f"Log({sizes}{mention_ignored(self.ignored_columns)})"

    @cached_property
    def unknown(self) -> NDArray[np.bool_]:
        """[S]: the states that the log enters, but from which it shows no way on to a return or an end."""
        size, (state, _, next_state, _, terminated, *_) = len(self.states), self.columns
        left = np.bincount(state, minlength=size) > 0
        if (left[next_state] | terminated).all():
            return np.zeros(size, bool)
        landing = np.where(terminated, size, next_state)
        backwards = scipy.sparse.csr_array((np.ones(len(self)), (landing, state)), (size + 1, size + 1))
        label = scipy.sparse.csgraph.connected_components(backwards, connection="strong")[1]
        lasting = (np.bincount(label)[label] > 1) | (backwards.diagonal() > 0) | (np.arange(size + 1) == size)
        return (~graphs.reachable(backwards, lasting) & (np.append(left, False) | (np.diff(backwards.indptr) > 0)))[:-1]

    @cached_property
    def usable(self) -> Columns:
        columns = self.columns
        if not self.unknown.any():
            return columns
        kept = columns.terminated | ~self.unknown[columns.next_state]
        if not kept.any():
            raise InputError(
                "no row of the log can be used: all lead on to states whose future it never shows, "
                f"such as {self.states[columns.next_state[-1]]}; "
                "mark the rows that end an episode as terminated"
            )
        return columns.rows(kept)

    @cached_property
    def replayed(self) -> Columns:
        """The usable rows in the order of a replay. The copies of a row with a count are spread evenly through it."""
        columns = self.usable
        if columns.counts is None:
            return columns
        total = int(columns.counts.sum())
        memory.require(80 * total, f"replaying {total:,} transitions", "leave the algorithm out, to solve the counts")
        row = np.repeat(np.arange(len(columns.counts)), columns.counts)
        copy = np.arange(total) - (columns.counts.cumsum() - columns.counts)[row]
        return columns._replace(counts=None).rows(row[np.argsort((copy + 0.5) / columns.counts[row], kind="stable")])

    @cached_property
    def in_free_loop(self) -> NDArray[np.bool_]:
        """[S]: the states of a set that the log never leaves, and in which it is never paid."""
        size, (state, _, next_state, reward, terminated, *_) = len(self.states), self.usable
        moves = np.ones(len(state)), (state, np.where(terminated, size, next_state))
        label = graphs.closed_classes(scipy.sparse.csr_array(moves, (size + 1, size + 1)))[:-1]
        return (label >= 0) & ~np.isin(label, label[state[reward != 0]])

    @cached_property
    def fingerprint(self) -> int:
        """A positive number by which an agent knows the log that it is partway through."""
        digest = hashlib.sha1()
        for column in self.replayed[:5]:
            digest.update(np.ascontiguousarray(column).data)
        return 1 + int.from_bytes(digest.digest()[:7])

    @cached_property
    def space(self) -> Space:
        """Its admissible pairs are those that the usable rows show."""
        shape = len(self.states), len(self.actions)
        return Space(
            *shape, mask=self.visits(self.usable) > 0, minimize=self.minimize, states=self.states, actions=self.actions
        )

    def visits(self, columns: Columns) -> NDArray[np.int64]:
        visits = np.bincount(columns.pair, columns.counts, len(self.states) * len(self.actions))
        return visits.astype(np.int64, copy=False).reshape(len(self.states), -1)


def _not_counts(values: NDArray[Any]) -> NDArray[np.bool_]:
    return ~((values >= 0) & (values <= MAX_COUNT) & (values % 1 == 0))


def _owned(columns: Columns) -> Columns:
    """Copies that nobody can change, since compiled loops trust their indices."""
    arrays: Any = {name: column.copy() for name, column in columns._asdict().items() if isinstance(column, np.ndarray)}
    for array in arrays.values():
        array.flags.writeable = False
    return columns._replace(**arrays)
