"""Zap Q-learning, plain and relative: a stochastic Newton step, which needs no tuning."""

from dataclasses import dataclass, replace
from typing import Self

import torch

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.errors import InputError
from torchq.kernel import Array, Num, blend, derived, index, integer
from torchq.rules.baselines import gradients
from torchq.rules.counting import Counting
from torchq.rules.gains import GlobalGain, InverseGain, Preconditioner, Updatable
from torchq.rules.rule import Rule
from torchq.rules.steps import Harmonic, Schedule
from torchq.rules.transition import Moment, Progress, Transition
from torchq.runtime.assembly import require_matrix
from torchq.runtime.options import Options
from torchq.runtime.traits import Traits
from torchq.runtime.tuning import Tuning
from torchq.values.layout import Layout

COUNTS = "counts"  # what `block` comes to for a table with the default gain
DEFAULT_GAIN = 1.2  # forgets the first, wrong greedy actions, for 3% more variance than 1
MAX_GAIN = 3
PRIOR = 1e-3  # in samples per pair, times 1 - gamma + delta
LEAST_DECAY = 1e-6  # stands in for 1 - gamma + delta where that is 0
MAX_BLOCKED = 16_384  # weights
AUTO_BLOCK = 64  # weights, above which blocks are the default
MAX_BATCHED = 128  # weights; from about 150, torch's batched LU fails on the CPU once set_num_threads was called
SOLVED_AT_ONCE = 2**22  # entries of the matrices
GROWTH = 20  # a block is at least 1/20 of the steps so far, so the number of solves grows like their logarithm


class Newton(InverseGain):
    """Keeps the inverse of M = prior + sum of w psi (psi - gamma psi' + delta mu)', at O(k^2) a sample."""

    mass: Array  # [lanes]: the sum of the samples' weights w
    samples: Array  # [lanes]
    slope: Array = derived()

    def absorb(self, rule: Updatable, now: Moment, step: Transition, next_pair: Num, error: Num) -> None:
        """Adds a sample to M, and takes the Newton step."""
        lane = now.run
        self.samples[index(lane)] += 1
        alpha = self.schedule.size(self.samples[index(lane)])
        self.mass[index(lane)] /= 1 - alpha
        weight = alpha * self.mass[index(lane)]
        self.load_features(rule.values, lane, step)
        blend(self.slope, lane, 0.0, 1.0, self.psi[index(lane)])
        rule.values.add(self.slope, lane, next_pair, -rule.gamma)
        rule.baseline.add_gradient(self.slope, lane)
        leverage = self.include(lane, weight, self.slope[index(lane)])
        rule.shift(now, weight / (1 + weight * leverage) * error, self.direction[index(lane)])


class BlockNewton(GlobalGain):
    """Only adds up M and the errors in the loop, and solves for the step once per block."""

    schedule: Harmonic
    matrix: Array  # M, scaled so that this block's samples weigh 1
    features: Array  # the block's sum of psi
    errors: Array  # the block's sum of psi * error
    prior: float
    least_block: int  # steps

    def absorb(self, rule: Updatable, now: Moment, step: Transition, next_pair: Num, error: Num) -> None:
        """Adds a sample to the sums."""
        rule.values.add_cross(self.matrix, now.run, step.pair, step.pair, 1.0)
        rule.values.add_cross(self.matrix, now.run, step.pair, next_pair, -rule.gamma)
        rule.values.add(self.features, now.run, step.pair, 1.0)
        rule.values.add(self.errors, now.run, step.pair, error)

    def next_block_end(self, progress: Progress) -> int:
        return self._block_at(progress.steps, progress).stop

    def finish_block(self, rule: Updatable, progress: Progress, layout: Layout) -> None:
        weight = self._weight(self._block_at(progress.steps - 1, progress))
        slopes = gradients(rule.baseline, rule.values.weights)
        whitener = None if layout.tabular else layout.whitener().to(slopes)
        for lanes in torch.arange(len(slopes), device=slopes.device).split(max(1, SOLVED_AT_ONCE // layout.width**2)):
            matrix = self.matrix[lanes[0] : lanes[-1] + 1]
            matrix.baddbmm_(self.features[lanes, :, None], slopes[lanes, None])
            change = _newton_step(matrix, self.errors[lanes], self.prior / weight, whitener)
            rule.shift(Moment(lanes, progress.steps, None), torch.ones_like(change[:, 0]), change)
        self.matrix.mul_(weight / self._weight(self._block_at(progress.steps, progress)))
        self.features.zero_()
        self.errors.zero_()

    def _weight(self, block: range) -> float:
        """That of a sample in the middle of the block. The step g/n weighs sample n like n^(g - 1)."""
        return ((block.start + block.stop + 1) / 2) ** (self.schedule.gain - 1)

    def _block_at(self, steps: int, progress: Progress) -> range:
        block = range(0)
        while block.stop <= steps:
            length = max(self.least_block, progress.steps_per_sweep, block.stop // GROWTH)
            block = range(block.stop, block.stop + length)
        return block


def _newton_step(
    matrices: torch.Tensor, errors: torch.Tensor, prior: float, whitener: torch.Tensor | None
) -> torch.Tensor:
    """Solves (matrices + prior) @ step = errors, in whitened coordinates if there are features."""
    if whitener is not None:
        return _newton_step(whitener.T @ matrices @ whitener, errors @ whitener, prior, None) @ whitener.T
    matrices = matrices.clone()
    matrices.diagonal(dim1=1, dim2=2).add_(prior)
    if matrices.is_cpu and matrices.shape[-1] > MAX_BATCHED:
        return torch.stack([torch.linalg.solve(*system) for system in zip(matrices, errors, strict=True)])
    return torch.linalg.solve(matrices, errors)


class ZapRule(Rule):
    """Its lookahead is the greedy next action, since the gain needs that pair's features as well as its value."""

    gain: Newton | BlockNewton | Counting

    def lookahead(self, now: Moment, next_state: Num) -> Num:
        return self.values.greedy(now.run, next_state)

    def learn(self, now: Moment, step: Transition, ahead: Num) -> None:
        next_pair = self.values.pair(step.next_state, integer(ahead))
        target = step.reward + self.gamma * self.values.of(now.run, next_pair) - self.baseline.level(now.run)
        self.gain.absorb(self, now, step, next_pair, self.temporal_difference(now, step, target))
        self.baseline.after_visit(self.values, now.run, step.pair)

    def pairs_are_independent(self) -> bool:
        return False


@dataclass(frozen=True, kw_only=True, eq=False)
class ZapOptions(Options):
    """Adds `block`."""

    block: int | str = "auto"

    automatic = (*Options.automatic, "block")

    def preconditioner(self, layout: Layout) -> Preconditioner:
        return Preconditioner.NEWTON

    def needs_a_matrix(self) -> bool:
        return True

    def own_step(self) -> Harmonic:
        return Harmonic(DEFAULT_GAIN if self.gain == "auto" and not self.counts_outcomes() else 1.0)

    def counts_outcomes(self) -> bool:
        left_to_us = self.block == "auto" and self.gain == "auto" and self.step is None and not self.averaging
        return self.features is None and (left_to_us or self.block == COUNTS)

    def with_own_choices(self, layout: Layout, tuning: Tuning) -> Self:
        if self.counts_outcomes():
            return replace(self, block=COUNTS)
        if self.block == "auto":
            return replace(self, block=0 if layout.size <= AUTO_BLOCK else 1)
        return replace(self, block=checks.whole("block, if it is not auto,", self.block, 0))

    def own_gain(self, layout: Layout, schedule: Schedule, lanes: int) -> Newton | BlockNewton | None:
        if self.counts_outcomes():
            return None
        if not isinstance(schedule, Harmonic) or schedule.size(1) >= 1 or schedule.gain > MAX_GAIN:
            raise InputError(
                f"Zap takes a step g/(n + offset) with g at most {MAX_GAIN} and a first step below 1; got {schedule}"
            )
        prior = PRIOR * max(1 - self.gamma + self.delta, LEAST_DECAY)
        zero = torch.zeros((), dtype=torch.float64)
        row = zero.expand(lanes, layout.width)
        if self.block:
            require_matrix(layout.width, MAX_BLOCKED)
            matrix = zero.expand(lanes, layout.width, layout.width)
            return BlockNewton(schedule, matrix, features=row, errors=row, prior=prior, least_block=int(self.block))
        require_matrix(layout.width)
        inverse = (layout.inverse_gram() / prior).expand(lanes, -1, -1)
        mass = torch.ones_like(zero).expand(lanes)
        samples = zero.expand(lanes)
        return Newton(schedule, inverse, psi=row, direction=row, image=row, mass=mass, samples=samples, slope=row)


class ZapQ(Agent):
    """Zap Q-learning, which comes close to the least possible error with no tuning.

        A += alpha * (psi (gamma psi' - psi)' - A)
        theta -= alpha * inverse(A) @ psi * (r + gamma * theta . psi' - theta . psi)

    where Q = theta . psi. psi is the visited pair's feature vector (one-hot for a table), psi' that of the greedy next
    pair, r the reward, gamma the discount, and alpha = g / (n + g) at the n-th sample. The matrix and the weights share
    that step, so theta always solves the samples' own Bellman equations and cannot blow up. `block` is the least number
    of steps between two solves, 0 for one at every sample, or "auto".

    For a table, A is the empirical model. So with the default gain and block it keeps only the counts, as `EmpiricalQ`
    does, and solves them with today's greedy actions.

    >>> import torchq as tq
    >>> agent = tq.ZapQ(tq.Space(1, 1), gamma=0.9)
    >>> agent.update(0, 0, 1.0, 0)
    >>> round(agent.estimate().item(), 1)  # 1 / (1 - gamma), from one sample
    10.0

    Paper: Devraj and Meyn, "Fastest Convergence for Q-learning", arXiv 1707.03770.
    """

    rule_type = ZapRule
    traits = Traits(name="zap", options=ZapOptions, unsupported=("matrix_gain", "clock"), linearised=True)


class RelativeZapQ(ZapQ):
    """Zap on relative Q-learning, whose error stays bounded as gamma nears 1.

        A += alpha * (psi (gamma psi' - psi - delta m)' - A)
        theta -= alpha * inverse(A) @ psi * (r + gamma * theta . psi' - delta * theta . m - theta . psi)

    where m is the features' mean under a distribution mu over the pairs, and delta is 1 by default. `ZapQ` explains the
    other symbols, and `block`.

    >>> import torchq as tq
    >>> agent = tq.RelativeZapQ(tq.Space(1, 1), gamma=1)
    >>> agent.update(0, 0, 3.0, 0)
    >>> round(agent.average_reward().item(), 1)
    3.0

    Papers: that of `ZapQ`, with the relative term of Devraj and Meyn, arXiv 2002.10301.
    """

    traits = Traits(name="relzap", delta=1.0)
