"""All that the theory knows of a learner."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch

from torchq.hints import Floats
from torchq.mdp.model import MDP
from torchq.rules.exploration import Exploration
from torchq.rules.gains import Preconditioner
from torchq.rules.steps import Schedule
from torchq.solvers.optimum import optimum
from torchq.theory.own_update import OwnUpdate
from torchq.values.layout import Layout


class Exact(NamedTuple):
    """What a table converges to: the Q-function `q + level / (1 - gamma)`, to be maximised, of an [S,A] policy."""

    policy: Floats
    q: Floats
    level: float


def optimal(mdp: MDP, gamma: float) -> Exact:
    """Q*, with an optimal policy."""
    best = optimum(mdp, gamma)
    return mdp.cached("exact", gamma, lambda: Exact(mdp.policy_table(best.policy), best.q, best.level))


def exploring_policy(exploration: Exploration, mdp: MDP, scores: Floats) -> Floats:
    """[S,A], the exploration's probabilities at the given values."""
    fixed = exploration.fixed_policy(mdp)
    return exploration.probabilities(torch.from_numpy(scores)).numpy() if fixed is None else fixed


@dataclass(frozen=True)
class Recursion:
    """weights += alpha(n) * K @ psi * (r + gamma * next value - delta * <mu, H> - H), on a model's samples.

    psi is the visited pair's feature vector, and H its value. The next value is the best one or, on policy, that of
    the exploring action.
    """

    name: str  # the algorithm's, for messages
    mdp: MDP  # the model that it samples
    synchronous: bool
    gamma: float
    delta: float
    mu: Floats | None  # [S,A]; None for the empirical law, or if delta is 0
    layout: Layout  # psi
    schedule: Schedule  # alpha
    preconditioner: Preconditioner  # K
    given_matrix: Floats | None  # K, if it is the user's
    exploration: Exploration
    on_policy: bool
    samples_next_action: bool  # as SARSA does
    lam: float  # of the eligibility trace
    tables: int  # 2 for double Q-learning
    reports_one_table: bool  # instead of their mean
    averaging_power: int  # p, if a mean is reported in which the first n iterates weigh n^p together; else 0
    lifts: bool  # whether a Newton step moves the constant that all values share, where episodes are long
    linearised: bool  # whether the equation above is the whole rule near its limit
    has_target: bool  # whether `exact` is known to be the limit of a table
    initial: Floats  # the mean initial value, in the user's sign: one number, or [S,A]
    solve: Callable[[MDP], Exact]
    scores: Callable[[], torch.Tensor] | None = None  # the runs' present values, [runs,S,A], if there are runs
    settled: Callable[[], Recursion] | None = None  # with fixed ones for a gain and an exploration that adapt
    assumed: tuple[str, ...] = ()  # in that one, what was put in, as sentences
    update: OwnUpdate | None = None  # that takes the place of the bracket above
    not_differentiated: str = ""  # why a rule that is not known has none

    @property
    def averaged(self) -> bool:
        """Whether a mean of the iterates is reported."""
        return self.averaging_power > 0

    @cached_property
    def exact(self) -> Exact:
        """The limit of a table. It is found on first use, so that a model that is too large can be refused first."""
        return self.solve(self.mdp)

    def exploring_policy(self, scores: Floats) -> Floats:
        """[S,A], the exploration's probabilities at the given values."""
        return exploring_policy(self.exploration, self.mdp, scores)

    def why_no_target(self) -> str:
        """For a user's rule that does not have one."""
        return (
            f"{self.name} does not say what it converges to, and autograd cannot tell, "
            f"since {self.not_differentiated}; define its `exact`"
        )
