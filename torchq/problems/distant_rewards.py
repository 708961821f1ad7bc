"""Models whose best reward lies where uniform exploration hardly ever gets."""

import numpy as np

from torchq import checks, memory
from torchq.mdp.model import MDP

BYTES_PER_STATE = 600  # while a model is built
SWIM = 0.05, 0.6, 0.35  # the chances of being carried back, of staying, and of getting on
BANK_REWARD = 0.005
DIVING_COST = 0.01  # of all the moves to the right in one episode


def river(n_states: int = 6) -> MDP:
    """RiverSwim, after Strehl and Littman (2008): a current runs against the way to the reward.

    Drifting leads one state downstream, and pays 0.005 in the first. Swimming gets one state upstream with probability
    0.35 and is carried back with 0.05, and pays 1 in the last. A move past either end stays there.
    """
    n_states = checks.whole("n_states", n_states, 2)
    memory.require(BYTES_PER_STATE * n_states, f"a river of {n_states:,} states", "lower n_states")
    state, swims, move = np.indices((n_states, 2, 3)).reshape(3, -1)
    probability = np.array([(1, 0, 0), SWIM])[swims, move]
    rewards = np.where(swims, state == n_states - 1, BANK_REWARD * (state == 0))
    next_state = np.clip(state + move - 1, 0, n_states - 1)
    return MDP.from_outcomes(
        state, swims, next_state, probability, rewards=rewards, start=0, actions=["drift", "swim"], indexed=True
    )


def deep_sea(depth: int = 10) -> MDP:
    """Deep sea, after Osband et al. (2019). Only one of the 2^depth ways down finds the treasure.

    Each step sinks one row, and moves one column left or right. A move to the right costs 0.01 / depth, and pays 1 more
    in the last column of the last row. The episode ends below that row. States are labelled `row:column`.
    """
    depth = checks.whole("depth", depth)
    memory.require(BYTES_PER_STATE * depth * depth // 2, f"a sea of depth {depth:,}", "lower depth")
    rows, columns = np.tril_indices(depth)
    state, right = np.indices((len(rows), 2)).reshape(2, -1)
    below = rows[state] + 1
    column = columns[state]
    ends = below == depth
    next_state = below * (below + 1) // 2 + np.where(right, column + 1, np.maximum(column - 1, 0))
    return MDP.from_outcomes(
        state,
        right,
        np.where(ends, 0, next_state),
        np.ones(len(state)),
        rewards=right * ((column == depth - 1) - DIVING_COST / depth),
        terminated=ends,
        start="0:0",
        states=[f"{row}:{column}" for row, column in zip(rows, columns, strict=True)],
        actions=["left", "right"],
        indexed=True,
    )


def forest(n_states: int = 20, *, fire: float = 0.1, old_reward: float = 4.0, old_harvest: float = 2.0) -> MDP:
    """Forest management, as in the MDP toolbox of Chadès et al. (2014). The state is the forest's age.

    Waiting makes it a year older, unless it burns down, and pays `old_reward` at the greatest age. Cutting it pays
    `old_harvest` at that age, 0 at age 0, and otherwise 1.
    """
    n_states = checks.whole("n_states", n_states, 2)
    fire = checks.number("fire", fire, 0, 1)
    memory.require(BYTES_PER_STATE * n_states, f"a forest of {n_states:,} states", "lower n_states")
    paid = np.zeros((n_states, 2))
    paid[1:, 1] = 1
    paid[-1] = checks.number("old_reward", old_reward), checks.number("old_harvest", old_harvest)
    age, cuts, grows = np.indices((n_states, 2, 2)).reshape(3, -1)
    probability = np.array([(fire, 1 - fire), (1, 0)])[cuts, grows]
    next_age = np.where(grows, np.minimum(age + 1, n_states - 1), 0)
    return MDP.from_outcomes(
        age, cuts, next_age, probability, rewards=paid[age, cuts], actions=["wait", "cut"], indexed=True
    )
