"""Counting outcomes, and solving the counts."""

from dataclasses import dataclass

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.algorithms.q_learning import QRule
from torchq.errors import InputError
from torchq.rules.counting import Counting
from torchq.rules.gains import Preconditioner
from torchq.rules.steps import Harmonic
from torchq.runtime import counts
from torchq.runtime.options import Options
from torchq.runtime.traits import Traits
from torchq.sources.log import Log
from torchq.values.layout import Layout


@dataclass(frozen=True, kw_only=True, eq=False)
class EmpiricalOptions(Options):
    """To the theory, solving the counts is Newton's method with the step 1/n."""

    def counts_outcomes(self) -> bool:
        return True

    def preconditioner(self, layout: Layout) -> Preconditioner:
        return Preconditioner.NEWTON

    def own_step(self) -> Harmonic:
        return Harmonic(1.0)


class EmpiricalQ(Agent):
    """Counts what each action has led to, and solves the model that the counts describe. No estimator does better.

        N(x,u,y) += 1
        H(x,u) = mean of (r + gamma * max H(y,.)) - delta * <mu, H>

    where the mean is over the samples of action u in state x, each with its reward r and next state y, which N counts.
    gamma is the discount, and H is Q less a constant, as in `RelativeQ`. A sample costs O(1), and memory grows with the
    different outcomes seen. The counts are solved when values are read, and now and then for an exploration that needs
    them. An action that was never tried ranks just below its state's others.

    >>> import torchq as tq
    >>> agent = tq.EmpiricalQ(tq.Space(1, 1), gamma=0.5)
    >>> for reward in 1.0, 2.0, 6.0:
    ...     agent.update(0, 0, reward, 0)
    >>> round(agent.q_values().item(), 9)
    6.0

    Paper: Azar, Munos and Kappen, "Minimax PAC bounds on the sample complexity of reinforcement learning with a
    generative model", 2013.
    """

    rule_type = QRule
    traits = Traits(
        name="empirical",
        options=EmpiricalOptions,
        delta=1.0,
        unsupported=("features", "matrix_gain", "clock", "gain"),
        linearised=True,
    )

    def log(self, run: int = 0) -> Log:
        """A run's counts. `tq.fit(agent.log(), agent.gamma)` gives their intervals, and the states still undecided."""
        counting = self.rule_state.parts.gain
        assert isinstance(counting, Counting)
        run = checks.whole("run", run, 0, self.runs - 1)
        rows = counts.rows(counting, self.space, run)
        if not len(rows.state):
            raise InputError("the agent has counted nothing yet; train it first")
        labelled = rows._replace(
            reward=self.space.signed(rows.reward), states=self.space.states, actions=self.space.actions
        )
        return Log.of(labelled, self.space.minimize)
