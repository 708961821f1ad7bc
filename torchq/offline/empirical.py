"""The model that a log's counts describe."""

import numpy as np
import scipy.sparse

from torchq.hints import Floats, Ints
from torchq.mdp.columns import Columns
from torchq.mdp.model import MDP

MAX_DENSE_KEYS = 2**24  # pairs times landings, up to which they are counted in one array


def empirical_model(rows: Columns, visits: Ints, minimize: bool) -> MDP:
    """One outcome for each pair and landing that occurs, with its frequency and mean reward."""
    end = len(rows.states)
    pair, landing, counts, paid = _sums(rows, (visits.size, end + 1))
    state, action = np.divmod(pair.astype(np.int64), len(rows.actions))
    ended = landing == end
    columns = Columns(state, action, np.where(ended, state, landing), paid / counts, ended, rows.states, rows.actions)
    return MDP(columns, counts / visits.ravel()[pair], minimize=minimize)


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
