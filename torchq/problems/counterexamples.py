"""Small models, each made to show one weakness of Q-learning."""

import statistics
from typing import Any

import numpy as np
import torch

from torchq import checks
from torchq.mdp.model import MDP


def wainwright(gamma: float, *, reward_noise: float = 0.0) -> MDP:
    """The hard model of Wainwright (arXiv 1905.06265) for a discount, meant for synchronous sampling.

    State 1 moves to 2 or 3 by its action. Those pay 1, and stay with probability (4 gamma - 1) / (3 gamma)
    or fall into the absorbing 4 and 5. Zhao et al. add `reward_noise=0.5`: plus or minus that, by a fair coin.
    """
    gamma, noise = (
        checks.number("gamma, for the wainwright model,", gamma, 0.25, 1),
        checks.number("reward_noise", reward_noise, 0),
    )
    stay = (4 * gamma - 1) / (3 * gamma)
    outcomes = []
    for action in range(2):
        moves = [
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
    return _from_rows(outcomes, states=range(1, 6), start=0)


def maximization_bias(n_gambles: int = 8, *, mean: float = -0.1, spread: float = 1.0) -> MDP:
    """From A, action 0 ends with nothing and action 1 leads to B, where every gamble ends with a small expected loss.

    After Sutton and Barto's Example 6.7. A gamble pays one of 16 equally likely normal quantiles.
    """
    quantiles = np.array([statistics.NormalDist().inv_cdf((k + 0.5) / 16) for k in range(16)])
    prizes = checks.number("mean", mean) + checks.number("spread", spread, 0) * quantiles / quantiles.std()
    gambles = [
        (1, action, 1, 1 / 16, prize, True)
        for action in range(checks.whole("n_gambles", n_gambles, high=10**5))
        for prize in prizes
    ]
    return _from_rows([(0, 0, 0, 1.0, 0.0, True), (0, 1, 1, 1.0, 0.0, False), *gambles], states=["A", "B"], start=0)


def baird() -> MDP:
    """Baird's star (1995): `dashed` goes to one of six outer states, `solid` to the seventh, and nothing is paid.

    Q* is 0, yet with `baird_features`, exploration that takes `solid` one time in seven, and a start
    away from 0, Galerkin Q(0) diverges for gamma near 1.
    """
    dashed = [(state, 0, to, 1 / 6, 0.0, False) for state in range(7) for to in range(6)]
    return _from_rows(
        [*dashed, *((state, 1, 6, 1.0, 0.0, False) for state in range(7))],
        states=range(1, 8),
        actions=["dashed", "solid"],
    )


def baird_features() -> torch.Tensor:
    """[7,2,15]: Baird's eight overlapping features for `solid`, and one per state for `dashed`."""
    features = torch.zeros(7, 2, 15, dtype=torch.float64)
    features[:, 0, 8:] = torch.eye(7)
    features[:6, 1, :6], features[:6, 1, 7] = 2 * torch.eye(6), 1
    features[6, 1, 6], features[6, 1, 7] = 1, 2
    return features


def _from_rows(outcomes: list[Any], **options: Any) -> MDP:
    state, action, next_state, probability, rewards, terminated = zip(*outcomes, strict=True)
    moves = state, action, next_state, probability
    return MDP.from_outcomes(*moves, rewards=rewards, terminated=terminated, indexed=True, **options)
