"""The model that counted transitions describe."""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph

from torchq.hints import Flags, Numbers
from torchq.mdp import graphs
from torchq.mdp.columns import Columns
from torchq.mdp.model import MDP

FEW_ROWS = 10
SCANT_SHARE = 0.05  # of all rows


def is_scant(rows: Numbers, total: float) -> Flags:
    """Whether so many rows are too few to go by. A log that is tiny as a whole is taken as it stands."""
    return np.asarray(rows < min(FEW_ROWS, SCANT_SHARE * total))


def moves(rows: Columns) -> scipy.sparse.csr_array:
    """The graph of the rows' moves among the states and, last, the end."""
    end = len(rows.states)
    edges = rows.state, np.where(rows.terminated, end, rows.next_state)
    return scipy.sparse.csr_array((np.ones(len(rows.state)), edges), (end + 1, end + 1))


def unknown_states(rows: Columns) -> Flags:
    """[S]: the states that the rows enter, but from which they show no way on to a return or an end.

    A few rows that go round in a circle at the end of a history are no return: they do not show that it is never left.
    """
    size = len(rows.states)
    visits = np.bincount(rows.state, rows.counts, size)
    left = visits > 0
    if not is_scant(visits[left], visits.sum()).any() and (left[rows.next_state] | rows.terminated).all():
        return np.zeros(size, bool)
    backwards = moves(rows).T.tocsr()
    label = scipy.sparse.csgraph.connected_components(backwards, connection="strong")[1]
    on_a_cycle = (np.bincount(label)[label] > 1) | (backwards.diagonal() > 0)
    returns = on_a_cycle & ~is_scant(np.bincount(label, np.append(visits, 0))[label], visits.sum())
    if not returns.any() and not rows.terminated.any():  # then those few rows are all there is to go by
        returns = on_a_cycle
    is_the_end = np.arange(size + 1) == size
    entered = np.diff(backwards.indptr)[:-1] > 0
    has_a_future = graphs.reachable(backwards, returns | is_the_end)[:-1]
    return ~has_a_future & (left | entered)


def usable_rows(rows: Columns, unknown: Flags | None = None) -> Columns:
    """The rows that do not lead to an unknown state."""
    unknown = unknown_states(rows) if unknown is None else unknown
    return rows.rows(rows.terminated | ~unknown[rows.next_state]) if unknown.any() else rows


def model_of_outcomes(rows: Columns, minimize: bool) -> MDP:
    """Each row is an outcome, as likely as its count says."""
    assert rows.counts is not None
    pair = rows.pair
    return MDP(rows, rows.counts / np.bincount(pair, rows.counts)[pair], minimize=minimize)
