"""The states from which a log's policies are valued."""

from typing import NamedTuple

import numpy as np

from torchq.hints import Flags, Floats
from torchq.sources.log import Log

MAX_CUT_OFF = 0.25  # episodes that do not end, for each that starts, if the rows are to count as whole episodes


class Starts(NamedTuple):
    """A distribution over the states."""

    shares: Floats
    episodes: float = 0.0  # how many it was estimated from; 0 if it is not an estimate


def logged_starts(log: Log, rows_by_state: Floats) -> Starts:
    """Where episodes start, if the log has episodes and shows that. Otherwise the states, as often as they occur."""
    if log.columns.terminated.any():
        counts = _unbalanced_exits(log) if log.starts is None else log.starts
        known: Flags = rows_by_state > 0
        if counts is not None and counts[known].any():
            counts = np.where(known, counts, 0)
            return Starts(counts / counts.sum(), float(counts.sum()))
    return Starts(rows_by_state / rows_by_state.sum())


def _unbalanced_exits(log: Log) -> Floats | None:
    """Whole episodes, in any order, leave a state more often than they enter it by the times that they start there."""
    rows = log.columns
    size = len(log.states)
    going_on = ~rows.terminated * (1.0 if rows.counts is None else rows.counts)
    surplus = np.bincount(rows.state, rows.counts, size) - np.bincount(rows.next_state, going_on, size)
    starts = np.maximum(surplus, 0)
    cut_off = (starts - surplus).sum()
    return starts if cut_off <= 1 + MAX_CUT_OFF * starts.sum() else None
