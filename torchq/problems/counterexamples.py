"""Small models, each made to show one weakness of Q-learning."""

import statistics

import numpy as np
import torch

from torchq import checks
from torchq.mdp.model import MDP
from torchq.problems.rows import from_rows

PRIZES = 16  # that a gamble can pay
MAX_GAMBLES = 10**5
OUTER_STATES = 6  # of Baird's star; they come first
CENTRE = OUTER_STATES  # the star's last state
STAR_STATES = OUTER_STATES + 1
DASHED = 0  # the star's action that leads to an outer state
SOLID = 1  # the one that leads to the centre


def wainwright(gamma: float, *, reward_noise: float = 0.0) -> MDP:
    """The hard model of Wainwright (arXiv 1905.06265) for a discount, meant for synchronous sampling.

    State 1 moves to 2 or 3 by its action. Those pay 1, and stay with probability (4 gamma - 1) / (3 gamma)
    or fall into the absorbing 4 and 5. Zhao et al. add `reward_noise=0.5`: plus or minus that, by a fair coin.
    """
    gamma = checks.number("gamma, for the wainwright model,", gamma, 0.25, 1)  # so that `stay` is a probability
    noise = checks.number("reward_noise", reward_noise, 0)
    stay = (4 * gamma - 1) / (3 * gamma)
    outcomes = []
    for action in range(2):
        moves = [  # state, next state, probability, reward
            (0, 1 + action, 1.0, 0),
            (1, 1, stay, 1),
            (1, 3, 1 - stay, 1),
            (2, 2, stay, 1),
            (2, 4, 1 - stay, 1),
            (3, 3, 1.0, 0),
            (4, 4, 1.0, 0),
        ]
        outcomes += [
            (state, action, to, p / 2, reward + shock, False)
            for state, to, p, reward in moves
            for shock in (noise, -noise)
        ]
    return from_rows(outcomes, states=range(1, 6), start=0)


def maximization_bias(n_gambles: int = 8, *, mean: float = -0.1, spread: float = 1.0) -> MDP:
    """From A, action 0 ends with nothing and action 1 leads to B, where every gamble ends with a small expected loss.

    After Sutton and Barto's Example 6.7. A gamble pays one of 16 equally likely normal quantiles.
    """
    quantiles = np.array([statistics.NormalDist().inv_cdf((k + 0.5) / PRIZES) for k in range(PRIZES)])
    prizes = checks.number("mean", mean) + checks.number("spread", spread, 0) * quantiles / quantiles.std()
    n_gambles = checks.whole("n_gambles", n_gambles, high=MAX_GAMBLES)
    from_a = [(0, 0, 0, 1.0, 0.0, True), (0, 1, 1, 1.0, 0.0, False)]
    from_b = [(1, action, 1, 1 / PRIZES, prize, True) for action in range(n_gambles) for prize in prizes]
    return from_rows(from_a + from_b, states=["A", "B"], start=0)


def baird() -> MDP:
    """Baird's star (1995): `dashed` goes to one of six outer states, `solid` to the seventh, and nothing is paid.

    Q* is 0, yet with `baird_features`, exploration that takes `solid` one time in seven, and a start
    away from 0, Galerkin Q(0) diverges for gamma near 1.
    """
    states = range(STAR_STATES)
    dashed = [(state, DASHED, to, 1 / OUTER_STATES, 0.0, False) for state in states for to in range(OUTER_STATES)]
    solid = [(state, SOLID, CENTRE, 1.0, 0.0, False) for state in states]
    return from_rows(dashed + solid, states=range(1, STAR_STATES + 1), actions=["dashed", "solid"])


def baird_features() -> torch.Tensor:
    """The features [7,2,15] of Baird's star: his eight overlapping ones for `solid`, and one per state for `dashed`."""
    common = STAR_STATES  # the feature of `solid` that all states share, which follows their own
    features = torch.zeros(STAR_STATES, 2, 2 * STAR_STATES + 1, dtype=torch.float64)
    features[:OUTER_STATES, SOLID, :OUTER_STATES] = 2 * torch.eye(OUTER_STATES)
    features[:OUTER_STATES, SOLID, common] = 1
    features[CENTRE, SOLID, CENTRE] = 1
    features[CENTRE, SOLID, common] = 2
    features[:, DASHED, common + 1 :] = torch.eye(STAR_STATES)
    return features
