"""Policy evaluation by temporal differences. Following a policy turns a model into one with a single action."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch

from torchq.algorithms.agent import Agent
from torchq.algorithms.q_learning import QRule
from torchq.errors import InputError
from torchq.hints import ArrayLike, Floats, PolicyLike
from torchq.mdp.model import MDP, POLICY
from torchq.mdp.space import Space
from torchq.protocols import Session, Source
from torchq.rules.choice import evenly
from torchq.rules.exploration import Uniform
from torchq.rules.rule import Rule
from torchq.rules.traces import Traced
from torchq.runtime.options import Options
from torchq.runtime.planning import space_of
from torchq.runtime.tracing import TraceOptions, trace_for
from torchq.runtime.traits import Traits

NO_POLICY = np.zeros((0, 0))  # stands for the uniform policy on a model, and the logged one on a log


@dataclass(frozen=True, kw_only=True, eq=False)
class TDOptions(Options):
    """Adds the policy that is evaluated, as [S,A] probabilities."""

    evaluated: Floats

    def followed_policy(self) -> Floats | None:
        return self.evaluated

    def sampled(self, space: Space) -> Space:
        if space.actions == [POLICY]:
            return super().sampled(space)
        if isinstance(space, MDP):
            policy = self.evaluated if self.evaluated.size else evenly(space)
            return super().sampled(space.cached("followed", policy.tobytes(), lambda: space.under(policy)))
        description = space.description()
        description.update({"n_actions": 1, "actions": [POLICY], "mask": space.admissible.any(1, keepdims=True)})
        return Space(**description)


class TD(Agent):
    """TD(0), which learns the state values V of a given policy.

        V(x) += alpha * (r + gamma * V(y) - V(x))

    after the policy's move from state x has paid r and led to y. alpha is the step size, and gamma the discount.
    `policy` is [S] actions or [S,A] probabilities, and uniform by default. `state_values()` is [runs,S],
    `estimate()` is [runs,S,1], and features are [S,k]. `update` ignores the action.

    >>> import torchq as tq
    >>> agent = tq.TD(tq.Space(2, 3), gamma=0.5, step=0.5)
    >>> agent.update(0, 2, 4.0, 1)
    >>> agent.state_values().tolist()
    [[2.0, 0.0]]

    Paper: Sutton, "Learning to Predict by the Methods of Temporal Differences", 1988.
    """

    rule_type: ClassVar[type[Rule]] = QRule
    traits = Traits(name="td", options=TDOptions, exploration=Uniform(), linearised=True)
    options: TDOptions

    def __init__(
        self, space: Space | Source, gamma: float, *, policy: PolicyLike | None = None, **options: Any
    ) -> None:
        if not isinstance(options.get("exploration"), Uniform | None):
            raise InputError(
                f"{type(self).__name__} follows the policy it evaluates; pass policy= in place of exploration"
            )
        evaluated = options.pop("evaluated", NO_POLICY)  # as `remade` and `load` pass it on
        if policy is not None:
            evaluated = space_of(space).policy_table(policy)
        elif np.size(evaluated) and space_of(space).actions != [POLICY]:
            evaluated = space_of(space).policy_table(evaluated)
        super().__init__(space, gamma, evaluated=evaluated, **options)

    def state_values(self, observations: ArrayLike | None = None) -> torch.Tensor:
        """[runs,S], the estimate of V."""
        return self.q_values(observations)[..., 0]

    def update(
        self,
        state: ArrayLike,
        action: object,
        reward: ArrayLike,
        next_state: ArrayLike,
        terminated: ArrayLike = False,
        **others: Any,
    ) -> None:
        super().update(state, 0, reward, next_state, terminated, **others)

    def remade(self, **changes: Any) -> Self:
        if "policy" not in changes:
            return super().remade(**changes)
        if "space" not in changes and self.resolved.origin.actions == [POLICY]:
            raise InputError("a loaded agent knows only the policy it evaluates; give remade(space=mdp, policy=...)")
        return super().remade(**changes, evaluated=NO_POLICY)

    def session(self, source: Source, sampling: str | None, seed: int | None, backend: str) -> Session:
        if source.steps_per_pass() is not None and self.options.evaluated.size:
            raise InputError(
                f"on a log, {type(self).__name__} evaluates the behaviour that was logged; leave policy out, "
                "or evaluate it on tq.fit(log, gamma).model"
            )
        return super().session(source, sampling, seed, backend)


class RelativeTD(TD):
    """Relative TD(0), which learns a policy's state values less a constant, H.

        H(x) += alpha * (r + gamma * H(y) - delta * <mu, H> - H(x))

    after the policy's move from state x has paid r and led to y. alpha is the step size, gamma the discount, and
    <mu, H> the mean of H under a distribution mu; delta is 1 by default. With features it is stable for every gamma
    when mu is empirical, the default. `TD` explains `policy`.

    >>> import torchq as tq
    >>> agent = tq.RelativeTD(tq.Space(2, 1), gamma=0.5, step=0.5, init=2)
    >>> agent.update(0, 0, 5.0, 1)
    >>> agent.estimate().flatten().tolist()  # 2 + (5 + 1 - 2 - 2) / 2
    [3.0, 2.0]

    Papers: that of `TD`, with the relative term of Devraj and Meyn, arXiv 2002.10301.
    """

    traits = Traits(name="reltd", delta=1.0)


class TDLambdaRule(Traced, QRule):
    """With a single action, the best is the policy's."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TDLambdaOptions(TraceOptions, TDOptions):
    """Both kinds of options, with a shorter trace by default."""

    lam: float = 0.5


class TDLambda(TD):
    """TD(lambda), which learns the state values V = theta . psi of a given policy, on a trajectory only.

        z = gamma * lam * z + alpha * psi(x)
        theta += z * (r + gamma * V(y) - V(x))

    after the policy's move from state x has paid r and led to y. psi(x) is the state's feature vector, alpha the step
    size, and gamma the discount; `lam` is 0.5 by default. The trace z carries each visit's own step size, and is
    cleared when an episode ends or is cut. `TD` explains `policy`.

    >>> import torchq as tq
    >>> agent = tq.TDLambda(tq.Space(2, 1), gamma=1, lam=0.5, step=0.5)
    >>> agent.update(0, 0, 0.0, 1)
    >>> agent.update(1, 0, 8.0, 0)
    >>> agent.state_values().tolist()
    [[2.0, 4.0]]

    Paper: Sutton, "Learning to Predict by the Methods of Temporal Differences", 1988.
    """

    rule_type = TDLambdaRule
    traits = Traits(
        name="td_lambda",
        options=TDLambdaOptions,
        unsupported=("matrix_gain", "sync"),
        averages=False,
        linearised=False,
    )

    def own_fields(self, weights: torch.Tensor) -> dict[str, object]:
        return {"trace": trace_for(self.resolved)}


class RelativeTDLambda(TDLambda):
    """TD(lambda) with the relative term. It learns H, which is V less a constant.

        theta += z * (r + gamma * H(y) - delta * <mu, H> - H(x))

    `TDLambda` explains the trace z, and `RelativeTD` the other symbols.

    >>> import torchq as tq
    >>> agent = tq.RelativeTDLambda(tq.Space(2, 1), gamma=1, lam=0.5, step=0.5)
    >>> agent.update(0, 0, 4.0, 1)
    >>> agent.update(1, 0, 3.0, 0)
    >>> agent.estimate().flatten().tolist()  # the second error is 3 + 2 - 1 - 0
    [3.0, 2.0]

    Papers: that of `TDLambda`, with the relative term of Devraj and Meyn, arXiv 2002.10301.
    """

    traits = Traits(name="reltd_lambda", delta=1.0)
