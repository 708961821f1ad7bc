"""Turns the rows of a log, as they were kept, into transitions."""

from collections.abc import Callable
from typing import NamedTuple, NoReturn

import numpy as np

from torchq.errors import InputError
from torchq.files.spellings import EMPTY, as_range
from torchq.hints import Flags, Floats, Ints, Numbers, Period
from torchq.mdp import codes
from torchq.mdp.columns import Columns
from torchq.mdp.empirical import FEW_ROWS
from torchq.sources import periods
from torchq.sources.times import Times

type Refusal = Callable[[int, str, str], NoReturn]  # given a row, our name for a column, and the cell's problem

MAX_COUNT = 10**12
CHAINED_SHARE = 0.9  # of rows that begin where the one before led, from which rows with no time count as in order


class Records(NamedTuple):
    """A log's rows in the order in which they were given."""

    rows: Columns  # a row may have the action EMPTY and the reward NaN; counts are yet to be added
    linked: bool  # whether each next state is to be taken from the next row of the same history
    ends: Flags  # [S], the end states
    truncated: Flags | None
    time: Times | None
    counts: Numbers | None
    refuse: Refusal
    fixed_states: bool  # whether the user gave the labels, so that they keep their order
    fixed_actions: bool


class Transitions(NamedTuple):
    """What a `Log` keeps."""

    columns: Columns
    starts: Ints | None
    notes: list[str]


def transitions(records: Records, period: Period | None) -> Transitions:
    """The rows that are transitions. With a time, they are sorted by id and time."""
    length = periods.checked_period(period, records.time)
    if period is not None and not records.linked:
        raise InputError("period is for a log without next_state, whose rows are linked by their times")
    histories = Histories(records)
    kept = histories.link(length) if records.linked else histories.keep_next_states()
    rows = histories.rows
    histories.refuse_any(kept & (rows.action == EMPTY), "action", "is empty")
    histories.refuse_any(kept & ~np.isfinite(rows.reward), "reward", "is not a finite number")
    if rows.counts is not None:
        kept &= rows.counts > 0
    if not kept.any():
        raise InputError(" ".join(["no row of the log is a transition.", *histories.notes]))
    rows = rows if kept.all() else rows.rows(kept)
    if not records.fixed_actions and (records.time is not None or not kept.all()):
        (action,), actions = codes.renumbered(rows.actions, rows.action)
        rows = rows._replace(action=action, actions=as_range(actions))
    if rows.group is not None:
        rows = rows._replace(group=codes.dense(rows.group)[1])
    return Transitions(rows, histories.starts, histories.notes)


class Histories:
    """The rows of a log while it is settled which are transitions. `rows` has each history together, if it is known."""

    def __init__(self, records: Records) -> None:
        self.records = records
        self.notes: list[str] = []
        self.starts: Ints | None = None
        rows = records.rows._replace(counts=_checked_counts(records))
        self.order = _order(rows.group, records.time) if records.linked or records.time is not None else None
        self.ends = records.ends
        self.truncated = np.zeros(len(rows.state), bool) if records.truncated is None else records.truncated
        self.time = records.time
        if self.order is not None:
            rows = rows.rows(self.order)
            self.truncated = self.truncated[self.order]
        if self.time is not None:
            self.time = self.time._replace(rank=self.time.rank[self.order])
            if not records.fixed_states:
                rows = self._with_states_renumbered(rows)
        self.rows = rows

    def refuse(self, row: int, name: str, problem: str) -> NoReturn:
        """Refuses one of `rows` by its place among those that were given."""
        self.records.refuse(row if self.order is None else int(self.order[row]), name, problem)

    def refuse_any(self, bad: Flags, name: str, problem: str) -> None:
        """Refuses the first of the rows that are `bad`, if any is."""
        if bad.any():
            self.refuse(int(bad.argmax()), name, problem)

    def keep_next_states(self) -> Flags:
        """For rows that name their next states: ends those into an end state. Returns which rows are transitions."""
        rows = self.rows
        in_an_end = self.ends[rows.state]
        if self.ends.any():
            self.rows = rows._replace(terminated=rows.terminated | self.ends[rows.next_state])
            self._note_payments_in_ends(in_an_end)
        if rows.group is not None:
            self._count_starts_of_named_rows(in_an_end)
        return ~in_an_end

    def link(self, period: periods.Length | str | None) -> Flags:
        """Gives each row the state of the next in its history. Returns which rows are transitions."""
        rows = self.rows
        followed = _followed(rows.group, len(rows.state))
        self._refuse_repeated_times(followed)
        stopped = rows.terminated | self.truncated
        in_an_end = self.ends[rows.state]
        # A row with no action that is terminated, or comes after a stop, only shows where an episode came to.
        idle = rows.action == EMPTY
        at_the_end = in_an_end | (idle & rows.terminated)
        closing = at_the_end | (idle & _before(followed & stopped))
        self.refuse_any(closing & ~in_an_end & _is_paid(rows.reward), "action", "is empty, but the row has a reward")
        going_on = ~stopped & ~closing
        ending = followed & _after(at_the_end)
        linked = self._without_gaps(followed & going_on, ending, period)
        if not followed.any() and going_on.any():
            raise InputError(
                "no id of the log has two rows, so no row has a next state; the id must say whose history a row is "
                "part of, and not number the rows"
            )
        if rows.counts is not None:
            differs = _before(linked) & (rows.counts != np.roll(rows.counts, 1))
            problem = (
                "differs from the row before it; without next_state, a count says how often a whole history occurred"
            )
            self.refuse_any(differs, "count", problem)

        terminated = rows.terminated & ~closing
        moved = linked | (terminated & ending)
        next_state = np.where(moved, np.roll(rows.state, -1), rows.state)
        self.rows = rows._replace(next_state=next_state, terminated=terminated | (linked & ending))
        self._count_starts(rows, ~_before(followed & going_on) & ~closing)
        self._note_cut_offs(~followed & going_on, self.truncated & ~rows.terminated & ~closing)
        self._note_doubtful_flags(terminated, followed)
        self._note_payments_in_ends(in_an_end)
        if not terminated.any():
            return linked
        return linked | self._balanced_ends(terminated, linked, ~linked & ~terminated & ~closing)

    def _with_states_renumbered(self, rows: Columns) -> Columns:
        """So that their order does not depend on that of the file."""
        columns = [rows.state] if self.records.linked else [rows.state, rows.next_state]
        renumbered, states = codes.renumbered(rows.states, *columns)
        if self.ends.any():
            ends = {rows.states[code] for code in np.flatnonzero(self.ends).tolist()}
            self.ends = np.array([label in ends for label in states])
        return rows._replace(state=renumbered[0], next_state=renumbered[-1], states=states)

    def _refuse_repeated_times(self, followed: Flags) -> None:
        if self.time is None:
            return
        if self.rows.group is None:
            problem = "is also the time of another row; if the log has several histories, give their id"
        else:
            problem = "is also the time of another row with the same id; keep one of them, or use a finer id or time"
        self.refuse_any(_before(followed) & (self.time.rank == np.roll(self.time.rank, 1)), "time", problem)

    def _without_gaps(self, wanted: Flags, ending: Flags, period: periods.Length | str | None) -> Flags:
        """Those of the `wanted` rows whose next row is one period later."""
        if self.time is None:
            return wanted
        found = periods.spacing(self.time, wanted, ending, period, lambda row, why: self.refuse(row, "time", why))
        gaps = np.count_nonzero(wanted & ~found.single)
        if found.period is not None:
            self.notes.append(f"The period of the log, from one row of a history to the next, is {found.period}.")
        if gaps:
            self.notes.append(
                f"Gaps in time: {gaps:,} of {wanted.sum():,} steps are not one period long, and are left out. "
                f"Give period={periods.ANY} if only the order of the rows counts."
            )
        return found.single

    def _count_starts(self, rows: Columns, first: Flags) -> None:
        weights = None if rows.counts is None else rows.counts[first]
        self.starts = np.bincount(rows.state[first], weights, len(rows.states)).astype(np.int64)

    def _count_starts_of_named_rows(self, in_an_end: Flags) -> None:
        """With no time, only if each id's rows follow on from each other."""
        order = _order(self.rows.group, None) if self.time is None else None
        chosen = slice(None) if order is None else order
        rows = self.rows if order is None else self.rows.rows(order)
        going_on = _followed(rows.group, len(rows.state)) & ~(rows.terminated | (self.truncated | in_an_end)[chosen])
        chained = (rows.next_state == np.roll(rows.state, -1))[going_on]
        if self.time is not None or chained.sum() >= CHAINED_SHARE * len(chained):
            self._count_starts(rows, ~_before(going_on) & ~in_an_end[chosen])

    def _note_cut_offs(self, last: Flags, truncated: Flags) -> None:
        cut_off = int((last | truncated).sum())
        if not cut_off:
            return
        note = (
            f"Histories that are cut off, with no mark of an end: {cut_off:,}. The last row of each only gives the "
            "row before it a next state."
        )
        if not self.rows.terminated.any():
            note += " No episode ends; if some do, mark them with terminated or end_states."
        self.notes.append(note)

    def _balanced_ends(self, terminated: Flags, linked: Flags, unlinked: Flags) -> Flags:
        """The terminated rows that are kept. `unlinked` rows did not end, but are left out for want of a next state.

        A terminated row needs no next state. Were all kept, ends would look likelier than they are, so each pair loses
        the same share of them as of its other rows.
        """
        rows = self.rows
        survived = unlinked & (rows.action != EMPTY)
        if self.time is not None:
            latest = self.time.rank == len(self.time.distinct) - 1
            if not (latest & terminated).any():  # an export may not know yet who leaves in its last period
                survived &= ~latest
        weights = np.ones(len(survived), np.int64) if rows.counts is None else rows.counts
        if weights[survived].sum() < FEW_ROWS:
            return terminated
        pair = rows.pair
        size = len(rows.states) * len(rows.actions)
        acting = rows.action != EMPTY
        lost = np.bincount(pair[survived], weights[survived], size)
        share = lost / np.maximum(lost + np.bincount(pair[linked & acting], weights[linked & acting], size), 1)
        ends = np.flatnonzero(terminated & acting)
        ends = ends[np.argsort(pair[ends], kind="stable")]
        dropped = np.diff(np.round(np.cumsum(weights[ends] * share[pair[ends]])), prepend=0).astype(np.int64)
        dropped = np.minimum(dropped, weights[ends])
        if dropped.any():
            self.notes.append(
                f"Rows that did not end but have no next state are left out, so the same share of the terminated rows "
                f"is too ({dropped.sum():,} in all). Otherwise ends would look likelier than they are."
            )
        if rows.counts is not None:
            rows.counts[ends] -= dropped
            return terminated
        kept = terminated.copy()
        kept[ends[dropped > 0]] = False
        return kept

    def _note_doubtful_flags(self, terminated: Flags, followed: Flags) -> None:
        after_an_end = _before(terminated & followed)
        if (after_an_end & terminated).any() and (terminated | ~after_an_end).all() and not terminated.all():
            self.notes.append(
                f"Every row after a terminated one is terminated too ({after_an_end.sum():,} in all), and counts as an "
                "episode of one step. If the flag only stays on after the end, remove those rows."
            )
        if self.truncated.any() and (terminated | ~self.truncated).all():
            self.notes.append(
                f"Every truncated row is also terminated ({self.truncated.sum():,} in all), and counts as an end. "
                "If a time limit alone stopped them, clear their terminated flag."
            )

    def _note_payments_in_ends(self, in_an_end: Flags) -> None:
        paid = int(_is_paid(self.rows.reward[in_an_end]).sum())
        if paid:
            self.notes.append(
                f"Rows in an end state that have a reward or cost: {paid:,}. Nothing follows an end, so those amounts "
                "are left out; if they count, add each to the row that leads there."
            )


def _checked_counts(records: Records) -> Ints | None:
    count = records.counts
    if count is None:
        return None
    bad = ~((count >= 0) & (count <= MAX_COUNT) & (count % 1 == 0))
    if bad.any():
        records.refuse(int(bad.argmax()), "count", f"is not a whole number from 0 to {MAX_COUNT:.0e}")
    if not count.any():
        raise InputError("every count of the log is 0")
    return count.astype(np.int64)


def _order(group: Ints | None, time: Times | None) -> Ints | None:
    """The rows by group, then by time, and then as they were given. None if there is neither."""
    keys = [key for key in (group, None if time is None else time.rank) if key is not None]
    if not keys:
        return None
    key = codes.joined(keys).astype(np.int64, copy=False)
    # With the row's index in the low bits, a plain sort does the work of a stable argsort, which is far slower.
    bits = len(key).bit_length()
    packed = (key << bits) | np.arange(len(key))
    packed.sort()
    packed &= (1 << bits) - 1
    return packed


def _followed(group: Ints | None, size: int) -> Flags:
    """Whether the next row is of the same history."""
    return np.append(np.ones(size - 1, bool) if group is None else group[1:] == group[:-1], False)


def _before(flags: Flags) -> Flags:
    """Each row gets the flag of the row before it."""
    return np.append(False, flags[:-1])


def _after(flags: Flags) -> Flags:
    """Each row gets the flag of the row after it."""
    return np.append(flags[1:], False)


def _is_paid(reward: Floats) -> Flags:
    return (reward != 0) & ~np.isnan(reward)
