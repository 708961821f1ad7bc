"""A log of transitions."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Unpack

import numpy as np

from torchq import checks, memory
from torchq.errors import InputError
from torchq.hints import ArrayLike, Column, FilePath, Flags, Ints, Labels, LabelsLike, Numbers, TableOptions
from torchq.mdp import empirical, graphs
from torchq.mdp.columns import Columns, checked_columns, mention_ignored, payments
from torchq.mdp.space import Space
from torchq.protocols import Collector, Learner, Session, Source
from torchq.sources.replay import ReplayCollector, next_row

MAX_COUNT = 10**12
NO_COUNT = f"is not a whole number from 0 to {MAX_COUNT:.0e}"
BYTES_PER_REPLAYED_ROW = 80
FINGERPRINT_BYTES = 7  # so that it fits a signed 64-bit integer


class Log(Source):
    """Recorded transitions, as 1-D columns with one entry each, and either `reward` or `cost`.

    States and actions are labels or indices, as in `MDP.from_outcomes`. Rows need not follow each other, and `count`
    says how often each occurred.
    A row is unusable if it leads, without terminating, to a state whose future the log never shows.
    """

    kind = "the log"
    ignored_columns: Sequence[str] = ()  # of the file that it was loaded from

    def __init__(
        self,
        state: Column,
        action: Column,
        reward: ArrayLike | None = None,
        next_state: Column | None = None,
        terminated: ArrayLike | None = None,
        *,
        cost: ArrayLike | None = None,
        states: LabelsLike | None = None,
        actions: LabelsLike | None = None,
        count: ArrayLike | None = None,
        indexed: bool = False,
    ) -> None:
        self.minimize = cost is not None
        paid = payments(reward, cost)
        columns = checked_columns(state, action, next_state, paid, terminated, states, actions, indexed)
        self.columns = _owned(columns if count is None else _with_counts(columns, count))
        self.states = self.columns.states
        self.actions = self.columns.actions

    @classmethod
    def of(cls, columns: Columns, minimize: bool) -> "Log":
        """A log of columns that torchq has made itself."""
        log = cls.__new__(cls)
        vars(log).update(columns=_owned(columns), minimize=minimize, states=columns.states, actions=columns.actions)
        return log

    @classmethod
    def load(
        cls,
        path: FilePath,
        *,
        states: LabelsLike | None = None,
        actions: LabelsLike | None = None,
        **options: Unpack[TableOptions],
    ) -> "Log":
        """A log from a CSV or Parquet table.

        Options: `columns={"state": "their name"}`, `decimal`, `encoding`, `exact_labels`.
        `states` and `actions` fix the order of the labels, so that several logs can train one agent.
        """
        from torchq.files.tables import open_table
        from torchq.mdp.files import SHARED_COLUMNS, read_transitions

        with open_table(path, ("state", "action", "next_state"), (*SHARED_COLUMNS, "count"), **options) as table:
            arguments = read_transitions(table, "count") if "count" in table else read_transitions(table)
            if "count" in table and _not_counts(arguments["count"]).any():
                table.refuse(int(_not_counts(arguments["count"]).argmax()), "count", NO_COUNT)
        for name, labels, columns in ("states", states, ("state", "next_state")), ("actions", actions, ("action",)):
            if labels is not None:
                recode = _places(path, name, arguments[name], labels)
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
    def space(self) -> Space:  # type: ignore[override]
        """The log's states and actions. Its admissible pairs are those that the usable rows show."""
        shape = len(self.states), len(self.actions)
        mask = self.visits(self.usable) > 0
        return Space(*shape, mask=mask, minimize=self.minimize, states=self.states, actions=self.actions)

    @cached_property
    def unknown(self) -> Flags:
        """[S]: the states that the log enters, but from which it shows no way on to a return or an end."""
        return empirical.unknown_states(self.columns)

    @cached_property
    def usable(self) -> Columns:
        """The rows that do not lead to an unknown state."""
        rows = empirical.usable_rows(self.columns, self.unknown)
        if not len(rows.state):
            raise InputError(
                "no row of the log can be used: all lead on to states whose future it never shows, "
                f"such as {self.states[self.columns.next_state[-1]]}; "
                "mark the rows that end an episode as terminated"
            )
        return rows

    def visits(self, rows: Columns) -> Ints:
        """[S,A], how often each pair occurs in some of the log's rows."""
        visits = np.bincount(rows.pair, rows.counts, len(self.states) * len(self.actions))
        return visits.astype(np.int64, copy=False).reshape(len(self.states), -1)

    # As a `Source`.

    def steps_per_pass(self) -> int:
        return len(self._replayed.state)

    def checked_steps(self, learner: Learner, steps: float | None) -> int:
        """By default, the rows from where the learner stopped in this log to its end."""
        rows = self.steps_per_pass()
        if steps is None:
            return rows - next_row(learner, self._fingerprint, rows)
        return checks.whole("steps, each of which replays a row of the log,", steps, 0, rows)

    def collector(self, learner: Learner, session: Session, measuring: bool) -> Collector:
        rows = self._replayed
        if learner.gamma == 1:  # as in a model, a free loop stands for the end
            rows = rows._replace(terminated=rows.terminated | self._in_free_loop[rows.state])
        return ReplayCollector(learner, session, rows, self._fingerprint, measuring)

    @cached_property
    def _replayed(self) -> Columns:
        """The usable rows in the order of a replay. The copies of a row with a count are spread evenly through it."""
        columns = self.usable
        if columns.counts is None:
            return columns
        total = int(columns.counts.sum())
        remedy = "leave the algorithm out, to solve the counts"
        memory.require(BYTES_PER_REPLAYED_ROW * total, f"replaying {total:,} transitions", remedy)
        row = np.repeat(np.arange(len(columns.counts)), columns.counts)
        copy = np.arange(total) - (columns.counts.cumsum() - columns.counts)[row]
        order = np.argsort((copy + 0.5) / columns.counts[row], kind="stable")
        return columns._replace(counts=None).rows(row[order])

    @cached_property
    def _in_free_loop(self) -> Flags:
        """[S]: the states of a set that the log never leaves, and in which it is never paid."""
        rows = self.usable
        label = graphs.closed_classes(empirical.moves(rows))[:-1]
        return (label >= 0) & ~np.isin(label, label[rows.state[rows.reward != 0]])

    @cached_property
    def _fingerprint(self) -> int:
        """A positive number by which a learner knows the log that it is partway through."""
        rows = self._replayed
        digest = hashlib.sha1()
        for column in rows.state, rows.action, rows.next_state, rows.reward, rows.terminated:
            digest.update(np.ascontiguousarray(column).data)
        return 1 + int.from_bytes(digest.digest()[:FINGERPRINT_BYTES])


def _not_counts(values: Numbers) -> Flags:
    return ~((values >= 0) & (values <= MAX_COUNT) & (values % 1 == 0))


def _with_counts(columns: Columns, count: ArrayLike) -> Columns:
    counts = checks.array("count", count, columns.reward.shape)
    bad = _not_counts(counts)
    if bad.any():
        raise InputError(f"count[{bad.argmax()}] is {counts[bad.argmax()]}, which {NO_COUNT}")
    if not counts.any():
        raise InputError("every count of the log is 0")
    return columns._replace(counts=counts.astype(np.int64)).rows(counts > 0)


def _places(path: FilePath, name: str, found: Labels, given: LabelsLike) -> Ints:
    """Where each of a file's labels is among those that the user gave."""
    places = {str(label): k for k, label in enumerate(given)}
    missing = [label for label in found if str(label) not in places]
    if missing:
        raise InputError(f"{path} has the label {missing[0]!r}, which is not among the {name} given")
    return np.array([places[str(label)] for label in found])


def _owned(columns: Columns) -> Columns:
    """Copies that nobody can change, since compiled loops trust their indices."""
    fields = columns._asdict()
    for name, column in fields.items():
        if isinstance(column, np.ndarray):
            fields[name] = column.copy()
            fields[name].flags.writeable = False
    return Columns(**fields)
