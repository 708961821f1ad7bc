"""A log of transitions."""

import contextlib
import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Unpack

import numpy as np

from torchq import checks, memory
from torchq.errors import InputError
from torchq.hints import ArrayLike, Column, EndStates, Flags, Floats, Ints, LabelsLike, Period, TableLike, TableOptions
from torchq.mdp import empirical, graphs
from torchq.mdp.columns import Columns, checked_payments, mention_ignored, payments
from torchq.mdp.space import Space, require_table
from torchq.protocols import Collector, Learner, Recording, Session, Source
from torchq.sources import log_arrays
from torchq.sources.histories import Transitions, transitions
from torchq.sources.replay import ReplayCollector, next_row

if TYPE_CHECKING:
    from torchq.files.numerals import Notation

BYTES_PER_REPLAYED_ROW = 80
MANY_READINGS = 100  # different ones, from which a log that seldom repeats any is taken to be continuous
FINGERPRINT_BYTES = 7  # so that it fits a signed 64-bit integer


class Log(Source):
    """Recorded transitions, as columns with one entry for each row, and either `reward` or `cost`.

    States and actions are labels or indices, as in `MDP.from_outcomes`. States may also be continuous readings, as
    [rows] or [rows, D]: each different point is then a label. With `next_state`, rows need not follow each other.
    A row is unusable if it leads, without terminating, to a state whose future the log never shows.

    >>> import torchq as tq
    >>> tq.Log(["low", "high", "low"], ["push", "push", None], [1, 6, None], id=[7, 7, 7])
    Log(2 rows, 2 states, 1 actions)

    Args:
        id, time: in place of `next_state`. A row then leads to the state of the same id's row one period later. An
            id's last row is no transition unless it is terminated, and needs no action or reward.
        truncated: true where an episode was cut short. The next row starts another.
        end_states: the labels of the states in which an episode is over.
        count: how often each row occurred; without `next_state`, how often its whole history did.
        period: the time from one row to the next, such as 5, "month" or "15 minutes", or "any" if only the order
            counts. By default it is found from the times.
        day_first: whether a date such as 01/02/2024 begins with its day.

    Attributes:
        columns: the transitions. Their `group` is the id's code. With a time, they are sorted by id and time.
        starts: [S], how many episodes begin in each state; None if the log cannot tell.
        notes: sentences on the period, and on the rows that were left out.
        state_names: the headings of the state's columns.
    """

    kind = "the log"
    ignored_columns: Sequence[str] = ()  # of the file that it was loaded from
    _notation: Notation | None = None  # of that file's numbers

    def __init__(
        self,
        state: Column,
        action: Column,
        reward: ArrayLike | None = None,
        next_state: Column | None = None,
        terminated: ArrayLike | None = None,
        *,
        cost: ArrayLike | None = None,
        id: Column | None = None,
        time: Column | None = None,
        truncated: ArrayLike | None = None,
        end_states: EndStates | None = None,
        count: ArrayLike | None = None,
        period: Period | None = None,
        day_first: bool | None = None,
        states: LabelsLike | None = None,
        actions: LabelsLike | None = None,
        indexed: bool = False,
    ) -> None:
        paid = payments(reward, cost)
        given = log_arrays.Arrays(state, action, paid, next_state, terminated, truncated, id, time, count)
        records = log_arrays.read_records(given, states, actions, indexed, end_states, _checked_order(day_first))
        self._keep(transitions(records, period), cost is not None, getattr(state, "columns", None))

    @classmethod
    def of(cls, columns: Columns, minimize: bool) -> Log:
        """A log of columns that torchq has made itself."""
        log = cls.__new__(cls)
        log._keep(Transitions(columns, None, []), minimize, None)
        return log

    @classmethod
    def load(
        cls,
        path: TableLike,
        *,
        end_states: EndStates | None = None,
        period: Period | None = None,
        day_first: bool | None = None,
        states: LabelsLike | None = None,
        actions: LabelsLike | None = None,
        **options: Unpack[TableOptions],
    ) -> Log:
        """A log from a CSV, Parquet or .xlsx file, or from a pandas, polars or pyarrow frame.

        Options: `columns={"id": "machine", "time": "date", "state": ["wear", "age"]}`, `decimal`, `encoding`,
        `exact_labels`, `sheet`. `states` and `actions` fix the order of the labels, so that several logs can train one
        agent. The other arguments are the constructor's.
        """
        from torchq.files.tables import open_table  # DuckDB is imported only if it is used
        from torchq.mdp.files import payment_column
        from torchq.sources.log_tables import ON_REQUEST, OPTIONAL, REQUIRED, read_records

        with open_table(path, REQUIRED, OPTIONAL, ON_REQUEST, **options) as table:
            found = transitions(read_records(table, states, actions, end_states, _checked_order(day_first)), period)
        paid = payment_column(table)
        checked_payments(f"{paid}s", found.columns.reward)
        require_table(len(found.columns.states), len(found.columns.actions))
        log = cls.__new__(cls)
        log._keep(found, paid == "cost", [table.heading(part) for part in table.parts("state")])
        log.ignored_columns = table.ignored
        log._notation = table.notation
        return log

    def coordinates(self) -> Floats:
        """[S,D]: the labels of the states, read as numbers."""
        from torchq.sources.readings import as_numbers

        return as_numbers(self.states, self.state_names, self._notation)

    def _keep(self, found: Transitions, minimize: bool, state_names: LabelsLike | None) -> None:
        self.columns = _owned(found.columns)
        self.starts = found.starts
        self.notes = found.notes
        self.minimize = minimize
        self.states = self.columns.states
        self.actions = self.columns.actions
        self.state_names = ["state"] if state_names is None else list(map(str, state_names))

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
        coordinates = None
        if isinstance(self.states[0], tuple | float):
            with contextlib.suppress(InputError):  # some are not numbers
                coordinates = self.coordinates()
        return Space(
            *shape, mask=mask, minimize=self.minimize, states=self.states, actions=self.actions, coordinates=coordinates
        )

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

    def ends(self, rows: Columns, gamma: float) -> Flags:
        """Which of some usable rows terminate. At gamma = 1 a free loop stands for the end, as in a model."""
        return rows.terminated | self._in_free_loop[rows.state] if gamma == 1 else rows.terminated

    def has_readings(self) -> bool:
        """Whether the states look continuous: fractions, with only a row or two for each."""
        if len(self.states) < max(MANY_READINGS, len(self) / 2) or self.columns.counts is not None:
            return False
        try:
            return bool((self.coordinates() % 1).any())
        except InputError:
            return False

    # As a `Source`.

    def steps_per_pass(self) -> int:
        return len(self._replayed.state)

    def checked_steps(self, learner: Learner, steps: float | None) -> int:
        """By default, the rows from where the learner stopped in this log to its end."""
        rows = self.steps_per_pass()
        if steps is None:
            return rows - next_row(learner, self._fingerprint, rows)
        return checks.whole("steps, each of which replays a row of the log,", steps, 0, rows)

    def collector(self, learner: Learner, session: Session, recording: Recording) -> Collector:
        rows = self._replayed._replace(terminated=self.ends(self._replayed, learner.gamma))
        return ReplayCollector(learner, session, rows, self._fingerprint, recording.measuring)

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


def _checked_order(day_first: bool | None) -> bool | None:
    return None if day_first is None else bool(checks.flags("day_first", day_first, ()))


def _owned(columns: Columns) -> Columns:
    """Copies that nobody can change, since compiled loops trust their indices."""
    fields = columns._asdict()
    for name, column in fields.items():
        if isinstance(column, np.ndarray):
            fields[name] = column.astype(np.int64 if column.dtype.kind in "iu" else column.dtype)
            fields[name].flags.writeable = False
    return Columns(**fields)
