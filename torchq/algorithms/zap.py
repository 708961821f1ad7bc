"""Zap Q-learning (Devraj and Meyn, arXiv 1707.03770): a stochastic Newton step, which needs no tuning."""

from typing import Any

import torch

from torchq import checks
from torchq.algorithms import assembly, tuning
from torchq.algorithms.agent import Agent
from torchq.algorithms.baselines import gradients
from torchq.algorithms.gains import GlobalGain, MatrixGain
from torchq.algorithms.rule import Rule
from torchq.algorithms.steps import Harmonic
from torchq.engine.samplers import Moment, Transition
from torchq.errors import InputError
from torchq.kernel.parts import derived
from torchq.kernel.primitives import Array, Num, index, integer
from torchq.kernel.vectors import blend, dot, rank_one
from torchq.mdp.model import MDP

DEFAULT_GAIN = 1.2  # forgets the first, wrong greedy actions, for 3% more variance than 1
PRIOR = 1e-3  # in samples per pair, times 1 - gamma + delta
MAX_BLOCKED = 16_384  # weights
AUTO_BLOCK = 64  # weights, above which blocks are the default
MAX_BATCHED = 128  # weights; from about 150, torch's batched LU fails on the CPU once set_num_threads was called
GROWTH = 20  # a block is at least 1/20 of the steps so far, so the number of solves grows like their logarithm


class Newton(MatrixGain):
    """Keeps the inverse of M = prior + sum of w psi (psi - gamma psi' + delta mu)', at O(k^2) a sample."""

    mass: Array  # [lanes]: the sum of the weights w
    samples: Array  # [lanes]
    slope: Array = derived()

    def absorb(self, rule: Any, now: Moment, step: Transition, next_pair: Num, error: Num) -> None:
        lane = now.run
        self.samples[index(lane)] += 1
        alpha = self.schedule.size(self.samples[index(lane)])
        self.mass[index(lane)] /= 1 - alpha
        weight = alpha * self.mass[index(lane)]
        self.aim(rule.values, lane, step, lane)
        blend(self.slope, lane, 0.0, 1.0, self.psi[index(lane)])
        rule.values.add(self.slope, lane, next_pair, -rule.gamma)
        rule.baseline.add_gradient(self.slope, lane)
        slope, direction = self.slope[index(lane)], self.direction[index(lane)]
        size = weight / (1 + weight * dot(slope, direction))
        rank_one(self.transposed, lane, -size, slope, direction)
        rule.shift(now, size * error, direction)


class BlockNewton(GlobalGain):
    """Only adds up M and the errors. `ZapQ.pause` solves for the step once per block."""

    matrix: Array
    features: Array  # the block's sum of psi
    errors: Array  # the block's sum of psi * error

    def absorb(self, rule: Any, now: Moment, step: Transition, next_pair: Num, error: Num) -> None:
        values, lane = rule.values, now.run
        values.add_cross(self.matrix, lane, step.pair, step.pair, 1.0)
        values.add_cross(self.matrix, lane, step.pair, next_pair, -rule.gamma)
        values.add(self.features, lane, step.pair, 1.0)
        values.add(self.errors, lane, step.pair, error)


class ZapRule(Rule):
    def lookahead(self, now: Moment, next_state: Num) -> Num:
        return self.values.greedy(now.run, next_state)

    def learn(self: Any, now: Moment, step: Transition, ahead: Num) -> None:
        next_pair = self.values.pair(step.next_state, integer(ahead))
        target = step.reward + self.gamma * self.values.of(now.run, next_pair) - self.baseline.level(now.run)
        self.gain.absorb(self, now, step, next_pair, target - self.values.of(now.run, step.pair))
        self.baseline.visited(self.values, now.run, step.pair)

    def pairs_are_independent(self) -> bool:
        return False


class ZapQ(Agent):
    """A += alpha * (psi (gamma psi' - psi)' - A), then theta -= alpha * inverse(A) @ psi * td.

    psi' belongs to the greedy next pair, and alpha = g / (n + g) at the n-th sample. The matrix and the
    weights share that step, so theta always solves the samples' own Bellman equations and cannot blow up.
    `block` is the least number of steps between two solves, 0 for one at every sample, or "auto".
    """

    rule_type = ZapRule
    linearised = True
    own_options = ("block",)
    unsupported = "matrix_gain", "clock"

    def __init__(self, space: Any, gamma: float, *, block: int | str = "auto", **options: Any) -> None:
        self.block: Any = block if block == "auto" else checks.whole("block, if it is not auto,", block, 0)
        super().__init__(space, gamma, **options)
        self.asked["block"] = block

    def choose_preconditioner(self) -> str:
        return "newton"

    def choose_step(self, gain: str, mdp: MDP | None) -> tuning.Tuning:
        return tuning.Tuning.both(Harmonic(DEFAULT_GAIN if gain == "auto" else 1.0), tuning.MODEL_FREE)

    def make_gain(self) -> Any:
        schedule, width = self.tuning.trajectory, self.layout.width
        if not isinstance(schedule, Harmonic) or schedule.size(1) >= 1 or schedule.gain > 3:
            raise InputError(
                f"Zap takes a step g/(n + offset) with g at most 3 and a first step below 1; got {schedule}"
            )
        if self.block == "auto":
            self.block = 0 if self.layout.size <= AUTO_BLOCK else 1
        assembly.require_matrix(width, MAX_BLOCKED if self.block else assembly.MAX_MATRIX)
        if self.block:
            return BlockNewton(schedule, self.zeros(width, width), self.zeros(width), self.zeros(width))
        whitener, one = self.layout.whitener(), self.per_lane(torch.tensor(1.0).double())
        return Newton(
            schedule,
            self.per_lane(whitener[: self.layout.end + 1] @ whitener.T / self._prior()),
            self.zeros(width),
            self.zeros(width),
            one,
            self.zeros(),
            self.zeros(width),
        )

    def next_pause(self) -> int | None:
        return self._block_around(self.steps)[1] if self.block else None

    def pause(self) -> None:
        rule, (start, end) = self.parts(), self._block_around(self.steps - 1)
        gain, slopes = rule.gain, gradients(rule.baseline, rule.values.weights)
        whitener = None if self.layout.tabular else self.layout.whitener().to(slopes)
        for lanes in torch.arange(self.runs, device=self.device).split(max(1, 2**22 // self.layout.width**2)):
            matrix, errors = gain.matrix[lanes[0] : lanes[-1] + 1], gain.errors[lanes]
            matrix.baddbmm_(gain.features[lanes, :, None], slopes[lanes, None])
            matrix, errors = (
                (matrix.clone(), errors) if whitener is None else (whitener.T @ matrix @ whitener, errors @ whitener)
            )
            matrix.diagonal(dim1=1, dim2=2).add_(self._prior() / self._weight(start, end))
            change = _solved(matrix, errors)
            rule.shift(
                Moment(lanes, end, None), 1.0 + 0 * change[:, 0], change if whitener is None else change @ whitener.T
            )
        gain.matrix.mul_(
            self._weight(start, end) / self._weight(*self._block_around(end))
        )  # the next block's samples weigh 1
        gain.features.zero_()
        gain.errors.zero_()

    def _prior(self) -> float:
        return PRIOR * max(1 - self.gamma + self.delta, 1e-6)

    def _weight(self, start: int, end: int) -> float:
        """The step g/n weighs sample n like n^(g - 1)."""
        return ((start + end + 1) / 2) ** (self.parts().gain.schedule.gain - 1)

    def _block_around(self, steps: int) -> tuple[int, int]:
        start, end = 0, 0
        while end <= steps:
            start, end = end, end + max(self.block, self.steps_per_sweep, end // GROWTH)
        return start, end


def _solved(matrices: torch.Tensor, vectors: torch.Tensor) -> torch.Tensor:
    if matrices.is_cpu and matrices.shape[-1] > MAX_BATCHED:
        return torch.stack([torch.linalg.solve(*system) for system in zip(matrices, vectors, strict=True)])
    return torch.linalg.solve(matrices, vectors)


class RelativeZapQ(ZapQ):
    """Zap on relative Q-learning: gamma psi' - psi - delta mu takes the place of gamma psi' - psi."""

    default_delta = 1.0
