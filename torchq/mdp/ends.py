"""End states that a model does not mark as such: rows of zeros, and loops that pay nothing."""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from torchq.mdp import graphs
from torchq.mdp.columns import Columns
from torchq.mdp.outcomes import Outcomes

Flags = NDArray[np.bool_]


def zero_rows_ended(columns: Columns, probability: NDArray[Any], admissible: Flags) -> tuple[Columns, NDArray[Any]]:
    """A state whose actions all have no outcome and no reward is an end state, so each gets one that terminates."""
    ending = np.asarray(admissible.any(1))
    ending[columns.state[(probability != 0) | (columns.reward != 0)]] = False
    if not ending.any():
        return columns, probability
    state, action = np.nonzero(admissible & ending[:, None])
    longer = columns._replace(
        state=np.append(columns.state, state),
        action=np.append(columns.action, action),
        next_state=np.append(columns.next_state, state),
        reward=np.append(columns.reward, np.zeros(len(state))),
        terminated=np.append(columns.terminated, np.ones(len(state), bool)),
    )
    return longer, np.append(probability, np.ones(len(state)))


def at_rest(outcomes: Outcomes, active: Flags) -> Flags:
    """[S]: the states in which nothing is ever paid again, whatever is done."""
    offsets = _offsets_by_state(outcomes, len(active))
    paying = np.zeros(len(active) + 1, bool)
    paying[:-1][active] = np.logical_or.reduceat(outcomes.reward != 0, offsets[:-1][active])
    return ~graphs.reaching(offsets, outcomes.landing, paying)[:-1]


def in_free_loops(outcomes: Outcomes, resting: Flags) -> NDArray[np.int64]:
    """The indices of the outcomes of resting states that form a closed class."""
    if not resting.any():
        return np.zeros(0, np.int64)
    state = np.repeat(np.arange(len(resting)), np.diff(_offsets_by_state(outcomes, len(resting))))
    moves = np.flatnonzero(resting[state])
    edges = outcomes.probability[moves], (state[moves], outcomes.landing[moves])
    label = graphs.closed_classes(scipy.sparse.csr_array(edges, (len(resting) + 1,) * 2))
    return moves[label[state[moves]] >= 0]


def _offsets_by_state(outcomes: Outcomes, n_states: int) -> NDArray[np.int64]:
    n_actions = (len(outcomes.offsets) - 1) // n_states
    return np.ascontiguousarray(outcomes.offsets[::n_actions])
