"""What was resolved from an agent's options and its space. `planning` does the resolving."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from torchq import checks
from torchq.errors import InputError, NoSolutionError
from torchq.hints import Floats
from torchq.mdp.model import MDP
from torchq.mdp.space import Space
from torchq.rules.averaging import TAIL_POWER
from torchq.rules.gains import Preconditioner
from torchq.rules.steps import InverseRoot, Polynomial
from torchq.runtime.options import Options
from torchq.runtime.traits import Traits
from torchq.runtime.tuning import FROM_SAMPLES, FROM_USER, Tuning
from torchq.theory.recursion import Exact, Recursion
from torchq.values.layout import FiniteLayout, Layout


@dataclass(frozen=True, eq=False)
class Plan[OwnOptions: Options]:
    """All that is fixed about an agent. `agent.resolved` holds it."""

    algorithm: str  # the class's name
    traits: Traits
    known_rule: bool  # false once a user's class changes the rule, which the traits then no longer describe
    has_target: bool  # whether `exact` is what the rule converges to
    options: OwnOptions  # with nothing left to choose
    origin: Space  # what the agent was made from
    space: Space  # on which the rule learns, with no model
    layout: Layout
    preconditioner: Preconditioner
    mu: Floats | None  # [S,A]; None for the empirical law, or if delta is 0
    tuning: Tuning
    # In a grid these are the largest of all settings, since one loop needs the same parts for all.
    largest_delta: float
    largest_lam: float

    @property
    def lanes(self) -> int:
        """The number of tables in all runs together. Run i owns the lanes from `i * traits.tables` on."""
        return self.options.runs * self.traits.tables

    @property
    def finite_layout(self) -> FiniteLayout:
        """`layout`, for a caller that knows the space to be finite."""
        assert isinstance(self.layout, FiniteLayout)
        return self.layout

    @property
    def tunes_itself(self) -> bool:
        """Whether each run sets its own gain."""
        return self.tuning.source == FROM_SAMPLES

    @property
    def averages_the_tail(self) -> bool:
        """Whether the read-outs give the mean that goes with such a gain, and with the other automatic steps."""
        step = self.tuning.trajectory
        gains_by_it = isinstance(step, InverseRoot) or (isinstance(step, Polynomial) and self.traits.averages)
        return gains_by_it and self.tuning.source != FROM_USER and self.options.averaging is None

    @property
    def takes_the_end_as_reference(self) -> bool:
        """Whether `mu` gives way to the end state once a run terminates."""
        return self.options.delta > 0 and self.watches_for_the_end

    @property
    def watches_for_the_end(self) -> bool:
        """Whether the rule has the part that does that. Zap's matrix makes the reference moot."""
        keeps_a_matrix = self.preconditioner is Preconditioner.NEWTON and not self.options.counts_outcomes()
        return self.largest_delta > 0 and self.options.mu is None and not keeps_a_matrix

    def per_lane(self, tensor: torch.Tensor) -> torch.Tensor:
        """The tensor once for each lane, as a view that takes no memory yet."""
        return tensor.expand(self.lanes, *tensor.shape)

    def zeros(self, *shape: int, dtype: torch.dtype = torch.float64) -> torch.Tensor:
        """[lanes, *shape] zeros, as a view that takes no memory yet."""
        return self.per_lane(torch.zeros((), dtype=dtype).expand(shape))

    def filled(self, value: float) -> torch.Tensor:
        """[lanes] of one number, likewise."""
        return self.per_lane(torch.tensor(value, dtype=torch.float64))

    def is_synchronous(self, sampling: str) -> bool:
        """Checks a sampling's name, and that the algorithm takes it."""
        if checks.choice("sampling", sampling, ("trajectory", "sync")) in self.traits.unsupported:
            raise InputError(f"{self.algorithm} needs a trajectory, so it does not take sampling={sampling}")
        return sampling == "sync"

    def require_fit(self, problem: Space, kind: str) -> None:
        """Refuses a problem that this agent cannot learn. `kind` names it in the message."""
        self.space.require_same(problem, kind)
        self.require_finite_q(problem)

    def require_finite_q(self, problem: Space) -> None:
        """Refuses a model on which the rule's values would grow without bound."""
        if self.options.gamma == 1 and not self.options.delta and isinstance(problem, MDP) and not problem.episodic:
            raise NoSolutionError(
                f"at gamma = 1 a model that never ends has no finite Q for {self.algorithm} to learn; "
                "a relative rule (relq) learns its average reward"
            )

    def recursion(
        self,
        mdp: MDP,
        synchronous: bool,
        solve: Callable[[MDP], Exact],
        scores: Callable[[], torch.Tensor] | None = None,
    ) -> Recursion:
        """The agent on the model that it samples, as the theory sees it."""
        options = self.options
        initial = options.initial_values(self.space)
        given = self.preconditioner is Preconditioner.GIVEN
        from_the_end = self.takes_the_end_as_reference and mdp.episodic  # the update is then Q-learning's
        return Recursion(
            name=self.algorithm,
            mdp=mdp,
            synchronous=synchronous,
            gamma=options.gamma,
            delta=0.0 if from_the_end else options.delta,
            mu=self.mu if options.delta and not from_the_end else None,
            layout=self.layout,
            schedule=self.tuning.schedule(synchronous),
            preconditioner=self.preconditioner,
            given_matrix=checks.reals("matrix_gain", options.matrix_gain) if given else None,
            exploration=options.exploration.in_the_end(),
            on_policy=self.traits.on_policy,
            samples_next_action=self.traits.samples_next_action,
            lam=options.trace_decay(),
            tables=self.traits.tables,
            reports_one_table=options.reported_table() is not None,
            averaging_power=TAIL_POWER if self.averages_the_tail else int(bool(options.averaging)),
            lifts=from_the_end and self.tunes_itself and self.preconditioner is Preconditioner.PAIR,
            linearised=self.traits.linearised and self.known_rule,
            has_target=self.has_target,
            initial=np.asarray(initial.mean()) if initial.ndim == 1 else initial,
            solve=solve,
            scores=scores,
        )
