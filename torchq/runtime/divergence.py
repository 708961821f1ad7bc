"""Notices a run that diverges, and names the likely cause."""

import numpy as np
import torch

from torchq.errors import DivergenceError, TorchqError
from torchq.rules.gains import Preconditioner
from torchq.runtime import readout
from torchq.runtime.state import RuleState
from torchq.theory.dynamics import Dynamics
from torchq.theory.linearisation import preconditioning
from torchq.theory.recursion import Recursion
from torchq.values.continuous import DenseLayout
from torchq.values.functions import Linear

MARGIN = 1e6  # times the largest value that the rewards allow
MAX_HORIZON = 1e9  # stands in for 1 / (1 - gamma) at gamma = 1
ROUNDING = 1e-9


class DivergenceGuard:
    """Compares an agent's values with a bound that no converging run comes near."""

    def __init__(self, state: RuleState) -> None:
        plan = state.plan
        self.state = state
        self.largest_initial = float(np.abs(plan.options.initial_values(plan.space)).max())
        self.inadmissible = plan.layout.width - plan.layout.size - 1 if plan.layout.tabular else 0  # they hold -inf
        if state.steps and not state.largest_reward:  # it was loaded, and rewards may be rare from here on
            state.note_reward(float(self._values().nan_to_num(0, 0, 0).abs().max()) * self._leak())

    def check(self, recursion: Recursion | None) -> None:
        """Raises `DivergenceError` if a value is far past what the rewards allow. `recursion` helps say why."""
        plan = self.state.plan
        largest_value = self.state.largest_reward / self._leak()
        bound = MARGIN * (largest_value + self.largest_initial)
        if isinstance(plan.layout, DenseLayout):  # nearly dependent features can need large weights
            bound *= MARGIN / plan.layout.longest**0.5
        values = self._values()
        array = values.numpy() if values.is_cpu else values  # torch's own threads would spin while the fused loop runs
        too_low = np.count_nonzero(array < -bound) if values.is_cpu else int((values < -bound).sum())
        if not array.max() <= bound or too_low > self.inadmissible * len(values):
            sizes = values.nan_to_num(torch.inf, torch.inf, 0).abs().amax(1)
            run = int(sizes.argmax()) // plan.traits.tables
            cause = self._cause(run, recursion)
            raise DivergenceError(
                f"the run diverged by step {self.state.steps:,}: its values passed {bound:.1e}. {cause}"
            )

    def _leak(self) -> float:
        return max(1 - self.state.plan.options.gamma, 1 / MAX_HORIZON)

    def _values(self) -> torch.Tensor:
        """[lanes, n]: the pairs' values or, on a continuous space, the weights."""
        function = self.state.parts.values
        if isinstance(function, Linear) and self.state.plan.space.finite:
            return function.weights @ function.features.T
        return function.weights

    def _cause(self, run: int, recursion: Recursion | None) -> str:
        plan = self.state.plan
        layout = plan.layout
        first = float(self.state.schedule.size(1.0))
        scalar_gain = plan.preconditioner in (Preconditioner.PAIR, Preconditioner.TILE, Preconditioner.NONE)
        longest = 1 if plan.preconditioner is Preconditioner.TILE else layout.longest
        if scalar_gain and first * longest > 1 + ROUNDING:
            advice = "g/(n + g)"
            if not layout.tabular:
                advice = f"a step below {1 / longest:.3g}, or the default one"
            return f"The likely cause is the step size, which starts at {first:.3g} and overshoots; use {advice}"
        if not layout.tabular:
            evidence = ""
            if recursion and self._unstable(run, recursion):
                evidence = " (the mean update has an eigenvalue with a positive real part, so no step size helps)"
            return (
                f"The likely cause is off-policy learning with features{evidence}: "
                "the pairs are not sampled in the proportions in which the greedy policy visits them. "
                "Use Zap, richer features, or exploration nearer to greedy"
            )
        if plan.options.delta:
            return (
                f"The likely cause is delta = {plan.options.delta:g}: with this step size and mu, "
                "the correction delta * <mu, H> overshoots; lower delta or the step"
            )
        return "The likely cause is the step size; lower it, or leave the gain at auto"

    def _unstable(self, run: int, recursion: Recursion) -> bool:
        """Whether the model shows that the mean update grows at the run's greedy policy."""
        if not recursion.linearised:
            return False
        scores = readout.scores(self.state)[run].nan_to_num().cpu().numpy()
        try:
            dynamics = Dynamics.at_exact(recursion).at(np.where(recursion.mdp.admissible, scores, -np.inf))
            slope, _ = dynamics.mean_update()
            return np.linalg.eigvals(preconditioning(dynamics, slope, 1.0) @ slope).real.max() > 0
        except (TorchqError, np.linalg.LinAlgError):
            return False
