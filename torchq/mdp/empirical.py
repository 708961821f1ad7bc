"""The model that counted transitions describe."""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph

from torchq.hints import Flags, Floats, Ints
from torchq.mdp import graphs
from torchq.mdp.columns import Columns
from torchq.mdp.model import MDP

MAX_DENSE_KEYS = 2**24  # pairs times landings, up to which they are counted in one array


def moves(rows: Columns) -> scipy.sparse.csr_array:
    """The graph of the rows' moves among the states and, last, the end."""
    end = len(rows.states)
    edges = rows.state, np.where(rows.terminated, end, rows.next_state)
    return scipy.sparse.csr_array((np.ones(len(rows.state)), edges), (end + 1, end + 1))


def unknown_states(rows: Columns) -> Flags:
    """[S]: the states that the rows enter, but from which they show no way on to a return or an end."""
    size = len(rows.states)
    left = np.bincount(rows.state, minlength=size) > 0
    if (left[rows.next_state] | rows.terminated).all():
        return np.zeros(size, bool)
    backwards = moves(rows).T.tocsr()
    label = scipy.sparse.csgraph.connected_components(backwards, connection="strong")[1]
    on_a_cycle = (np.bincount(label)[label] > 1) | (backwards.diagonal() > 0)
    is_the_end = np.arange(size + 1) == size
    has_a_future = graphs.reachable(backwards, on_a_cycle | is_the_end)[:-1]
    entered = np.diff(backwards.indptr)[:-1] > 0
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


def empirical_model(rows: Columns, minimize: bool) -> MDP:
    """One outcome for each pair and landing that occurs, with its frequency and mean reward."""
    end = len(rows.states)
    pair, landing, counts, paid = _sums(rows, (end * len(rows.actions), end + 1))
    state, action = np.divmod(pair.astype(np.int64), len(rows.actions))
    ended = landing == end
    columns = Columns(state, action, np.where(ended, state, landing), paid / counts, ended, rows.states, rows.actions)
    return model_of_outcomes(columns._replace(counts=counts.astype(np.int64)), minimize)


def _sums(rows: Columns, shape: tuple[int, int]) -> tuple[Ints, Ints, Floats | Ints, Floats | Ints]:
    """The pairs and landings that occur together, with the count and the total reward of each."""
    pair = rows.pair
    landing = np.where(rows.terminated, len(rows.states), rows.next_state)
    paid = rows.reward if rows.counts is None else rows.counts * rows.reward
    if shape[0] * shape[1] <= MAX_DENSE_KEYS:
        key = pair * shape[1] + landing
        counts = np.bincount(key, rows.counts)
        seen = np.flatnonzero(counts)
        return *np.divmod(seen, shape[1]), counts[seen], np.bincount(key, paid)[seen]
    both = (1 if rows.counts is None else rows.counts) + 1j * paid  # a complex entry adds up the two at once
    sums = scipy.sparse.csr_array((both, (pair, landing)), shape).tocoo()
    return *sums.coords, sums.data.real, sums.data.imag
