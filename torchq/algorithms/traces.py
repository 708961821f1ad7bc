"""Q-learning and SARSA with eligibility traces, plain and relative."""

import torch

from torchq.algorithms.q_learning import QLearning, QRule
from torchq.algorithms.sarsa import Sarsa, SarsaRule
from torchq.kernel import Num
from torchq.kernel.primitives import happens, only
from torchq.rules.traces import Traced
from torchq.rules.transition import Moment, Transition
from torchq.runtime.tracing import TraceOptions, trace_for
from torchq.runtime.traits import Traits

NOT_WITH_A_TRACE = "matrix_gain", "sync"


class QLambdaRule(Traced, QRule):
    """What follows an action that is not greedy says nothing of the greedy policy, so that action cuts the trace."""

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        explored = self.values.score(now.run, step.state, step.action) < self.values.best(now.run, step.state)
        if happens(explored):
            self.trace.clear(only(now.run, explored))
        self.correct(now, step, step.reward + ahead)


class SarsaLambdaRule(Traced, SarsaRule):
    """An interruption drops the planned action too."""

    drop_plan = SarsaRule.interrupt

    def interrupt(self, now: Moment) -> None:
        self.drop_plan(now)
        self.trace.clear(now.run)


class QLambda(QLearning):
    """Watkins' Q(lambda), on a trajectory only. Q = theta . psi, where psi is a pair's features, or one-hot.

        z = gamma * lam * z + alpha * psi(x,u)
        theta += z * (r + gamma * max Q(y,.) - Q(x,u))

    after action u in state x has paid r and led to y. alpha is the step size, and gamma the discount; `lam` is 0.9 by
    default. The trace z is cleared first if u is not greedy. With `replacing`, a visit sets its entries of z to alpha.

    >>> import torchq as tq
    >>> agent = tq.QLambda(tq.Space(2, 2), gamma=1, lam=0.5, step=0.5)
    >>> agent.update(0, 0, 0.0, 1)
    >>> agent.update(1, 1, 8.0, 1, terminated=True)
    >>> agent.estimate()[0].tolist()
    [[2.0, 0.0], [0.0, 4.0]]

    Paper: Watkins, "Learning from Delayed Rewards", 1989.
    """

    rule_type = QLambdaRule
    traits = Traits(
        name="q_lambda", options=TraceOptions, unsupported=NOT_WITH_A_TRACE, averages=False, linearised=False
    )

    def own_fields(self, weights: torch.Tensor) -> dict[str, object]:
        return {"trace": trace_for(self.resolved)}


class RelativeQLambda(QLambda):
    """Q(lambda) with the relative term. It learns H, which is Q less a constant.

        theta += z * (r + gamma * max H(y,.) - delta * <mu, H> - H(x,u))

    `QLambda` explains the trace z, and `RelativeQ` the other symbols.

    >>> import torchq as tq
    >>> agent = tq.RelativeQLambda(tq.Space(2, 1), gamma=1, lam=0.5, step=0.5)
    >>> agent.update(0, 0, 4.0, 1)
    >>> agent.update(1, 0, 3.0, 0)
    >>> agent.estimate().flatten().tolist()  # the second error is 3 + 2 - 1 - 0
    [3.0, 2.0]

    Papers: that of `QLambda`, with the relative term of Devraj and Meyn, arXiv 2002.10301.
    """

    traits = Traits(name="relq_lambda", delta=1.0)


class SarsaLambda(Sarsa):
    """SARSA(lambda), on a trajectory only. Q = theta . psi, where psi is a pair's features, or one-hot.

        z = gamma * lam * z + alpha * psi(x,u)
        theta += z * (r + gamma * Q(y,v) - Q(x,u))

    after action u in state x has paid r and led to y, where action v is taken next. alpha is the step size, and gamma
    the discount; `lam` is 0.9 by default. With `replacing`, a visit sets its entries of the trace z to alpha.

    >>> import torchq as tq
    >>> agent = tq.SarsaLambda(tq.Space(2, 2), gamma=1, lam=0.5, step=0.5)
    >>> agent.update(0, 0, 0.0, 1, next_action=1)
    >>> agent.update(1, 1, 8.0, 1, terminated=True)
    >>> agent.estimate()[0].tolist()
    [[2.0, 0.0], [0.0, 4.0]]

    Papers: that of `Sarsa`; Singh and Sutton, "Reinforcement Learning with Replacing Eligibility Traces", 1996.
    """

    rule_type = SarsaLambdaRule
    traits = Traits(
        name="sarsa_lambda", options=TraceOptions, unsupported=NOT_WITH_A_TRACE, averages=False, linearised=False
    )

    def own_fields(self, weights: torch.Tensor) -> dict[str, object]:
        return super().own_fields(weights) | {"trace": trace_for(self.resolved)}


class RelativeSarsaLambda(SarsaLambda):
    """SARSA(lambda) with the relative term. It is the command line's default for continuous states.

        theta += z * (r + gamma * H(y,v) - delta * <mu, H> - H(x,u))

    `SarsaLambda` explains the trace z, and `RelativeQ` the other symbols.

    >>> import torchq as tq
    >>> car = tq.problems.mountain_car()
    >>> agent = tq.RelativeSarsaLambda(car, gamma=0.999)
    >>> history = tq.train(agent, car, steps=50_000)
    >>> bool(car.returns(agent).mean() > -130)
    True

    Papers: those of `SarsaLambda`, with the relative term of Devraj and Meyn, arXiv 2002.10301.
    """

    traits = Traits(name="relsarsa_lambda", delta=1.0)
