"""End states that a model does not mark as such: rows of zeros, and loops that pay nothing."""

import numpy as np
import scipy.sparse

from torchq.hints import Flags, Ints, Numbers
from torchq.mdp import graphs
from torchq.mdp.columns import Columns
from torchq.mdp.outcomes import Outcomes


def zero_rows_ended(columns: Columns, probability: Numbers, admissible: Flags) -> tuple[Columns, Numbers]:
    """The outcomes and their probabilities, with one added that terminates for each action of an end state.

    An end state is one whose actions all have no outcome and no reward.
    """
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


def in_free_loops(outcomes: Outcomes, resting: Flags) -> Ints:
    """The indices of the outcomes of resting states that form a closed class."""
    if not resting.any():
        return np.zeros(0, np.int64)
    state = np.repeat(np.arange(len(resting)), np.diff(_offsets_by_state(outcomes, len(resting))))
    moves = np.flatnonzero(resting[state])
    edges = outcomes.probability[moves], (state[moves], outcomes.landing[moves])
    size = len(resting) + 1
    label = graphs.closed_classes(scipy.sparse.csr_array(edges, (size, size)))
    return moves[label[state[moves]] >= 0]


def _offsets_by_state(outcomes: Outcomes, n_states: int) -> Ints:
    n_actions = (len(outcomes.offsets) - 1) // n_states
    return np.ascontiguousarray(outcomes.offsets[::n_actions])
