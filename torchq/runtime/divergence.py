"""Notices a run that diverges, and names the likely cause."""

from collections.abc import Callable

import numpy as np
import torch

from torchq.errors import DivergenceError, TorchqError
from torchq.hints import Floats
from torchq.kernel import index
from torchq.kernel.compiler import jit
from torchq.kernel.pool import shared_out
from torchq.kernel.varying import fixed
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
COMPARED_PER_UPDATE = 10  # values, in the time that `shared_out` counts as one


class DivergenceGuard:
    """Compares an agent's values with a bound that no converging run comes near."""

    def __init__(self, state: RuleState, recursion_of: Callable[[int], Recursion | None]) -> None:
        """`recursion_of` each part of `state.by_setting()` helps to say why."""
        plan = state.plan
        self.state = state
        self.recursion_of = recursion_of
        self.reasons: dict[int, str] = {}
        self.largest_bonus = max(fixed(part.parts, 0, 1).largest_bonus() for part in state.by_setting())
        self.largest_initial = float(np.abs(plan.options.initial_values(plan.space)).max())
        self.inadmissible = plan.layout.width - plan.layout.size - 1 if plan.layout.tabular else 0  # they hold -inf
        if state.steps and not state.largest_reward:  # it was loaded, and rewards may be rare from here on
            state.note_reward(float(self._values().nan_to_num(0, 0, 0).abs().max()) * self._leak())

    def diverged(self) -> dict[int, str]:
        """For each setting in which a value is far past what the rewards allow, its first run and the likely cause.

        If that is every setting, it raises `DivergenceError`.
        """
        plan = self.state.plan
        largest_value = (self.state.largest_reward + self.largest_bonus) / self._leak()
        bound = MARGIN * (largest_value + self.largest_initial)
        if isinstance(plan.layout, DenseLayout):  # nearly dependent features can need large weights
            bound *= MARGIN / plan.layout.longest**0.5
        values = self._values()
        too_low, too_high = _count_outside(values, bound)
        if not too_high and too_low <= self.inadmissible * len(values):
            return self.reasons
        sizes = values.nan_to_num(torch.inf, torch.inf, 0).abs().amax(1)
        sizes[(values < -bound).sum(1) > self.inadmissible] += bound
        parts = self.state.by_setting()
        blocks = sizes.view(plan.options.runs, -1).amax(1).split([part.plan.options.runs for part in parts])
        first = 0
        for number, (part, block) in enumerate(zip(parts, blocks, strict=True)):
            if block.max() >= bound and block.max() > 0 and first not in self.reasons:
                cause = _cause(part, int(block.argmax()), self.recursion_of(number))
                self.reasons[first] = f"diverged by step {part.steps:,}: its values passed {bound:.1e}. {cause}"
            first += len(block)
        if len(self.reasons) == len(parts):
            raise DivergenceError(f"the run {self.reasons[0]}")
        return self.reasons

    def _leak(self) -> float:
        return max(1 - self.state.plan.options.gamma, 1 / MAX_HORIZON)

    def _values(self) -> torch.Tensor:
        """[lanes, n]: the pairs' values or, on a continuous space, the weights."""
        function = self.state.parts.values
        if isinstance(function, Linear) and self.state.plan.space.finite:
            return function.weights @ function.features.T
        return function.weights


def _count_outside(values: torch.Tensor, bound: float) -> tuple[int, int]:
    """How many values are below -bound, and how many are above the bound or NaN."""
    if not values.is_cpu:
        return int((values < -bound).sum()), int((~(values <= bound)).sum())
    flat = values.numpy().ravel()  # torch's own threads would go on spinning while the fused loop runs
    too_low, too_high = zip(
        *shared_out(_count, (flat, bound), len(flat), len(flat) // COMPARED_PER_UPDATE), strict=True
    )
    return sum(too_low), sum(too_high)


@jit
def _count(values: Floats, bound: float, first: int, last: int) -> tuple[int, int]:
    too_low = 0
    too_high = 0
    for place in range(index(first), index(last)):
        too_low += values[place] < -bound
        too_high += not values[place] <= bound
    return too_low, too_high


def _cause(state: RuleState, run: int, recursion: Recursion | None) -> str:
    plan = state.plan
    layout = plan.layout
    first = float(state.schedule.size(1.0))
    scalar_gain = plan.preconditioner in (Preconditioner.PAIR, Preconditioner.TILE, Preconditioner.NONE)
    longest = 1 if plan.preconditioner is Preconditioner.TILE else layout.longest
    if scalar_gain and first * longest > 1 + ROUNDING:
        advice = "g/(n + g)"
        if not layout.tabular:
            advice = f"a step below {1 / longest:.3g}, or the default one"
        return f"The likely cause is the step size, which starts at {first:.3g} and overshoots; use {advice}"
    if not layout.tabular:
        evidence = ""
        if recursion and _unstable(state, run, recursion):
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


def _unstable(state: RuleState, run: int, recursion: Recursion) -> bool:
    """Whether the model shows that the mean update grows at the run's greedy policy."""
    if not recursion.linearised:
        return False
    scores = readout.scores(state)[run].nan_to_num().cpu().numpy()
    try:
        dynamics = Dynamics.at_exact(recursion).at(np.where(recursion.mdp.admissible, scores, -np.inf))
        slope, _ = dynamics.mean_update()
        return np.linalg.eigvals(preconditioning(dynamics, slope, 1.0) @ slope).real.max() > 0
    except TorchqError, np.linalg.LinAlgError:
        return False
