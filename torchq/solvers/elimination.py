"""Evaluates policies in decimal arithmetic, with as many digits as they need.

It serves the chains that floats cannot solve: those that take more than about 1e15 steps to end, or to mix.
"""

import decimal
import heapq
import inspect
from contextlib import AbstractContextManager
from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from torchq.errors import ConvergenceError
from torchq.hints import Floats
from torchq.solvers import bellman
from torchq.solvers.bellman import AVERAGE, EPSILON, HIGH, STATES, Terms
from torchq.solvers.evaluator import Evaluator
from torchq.solvers.model import DecimalRows, Model, Policy

Decimals = NDArray[np.object_]
SPARE_DIGITS = 60  # of precision, beyond those that a long horizon uses up
NOISY_DIGITS = 20  # the last ones of a value, in which a difference does not count
AVERAGE_ROUNDINGS = 8  # of the mean size of the rewards, by which a policy's long-run averages may differ
MAX_HORIZON_DIGITS = 330  # gains that would take longer than 1e330 steps to matter count as ties
MAX_OUTCOMES = 1_000_000  # of a model that is turned into decimals
MAX_UPDATES = 3_000_000  # in one elimination; a grid of 60 x 60 takes about that


def horizon_digits(model: Model) -> int:
    """A number k such that no policy takes over 10^k steps to end or mix, since no path needs a state twice."""
    offsets, probability, _, _ = model.rows
    rarest = np.minimum.reduceat(probability, offsets[: -1 : model.n_actions])
    return min(int(np.log10(model.n_states) - np.log10(rarest).sum()) + 1, MAX_HORIZON_DIGITS)


def context() -> AbstractContextManager[decimal.Context]:
    """The decimal context that `Elimination` must run in, since it sets the precision.

    The caller's own settings play no part.
    """
    traps: list[type[decimal.DecimalException]] = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow]
    return decimal.localcontext(
        decimal.Context(SPARE_DIGITS, decimal.ROUND_HALF_EVEN, decimal.MIN_EMIN, decimal.MAX_EMAX, traps=traps)
    )


class Elimination(Evaluator[Decimal]):
    """Evaluates policies by eliminating states in decimal arithmetic. It must run inside `context()`."""

    rows: DecimalRows
    number = Decimal
    improvement = staticmethod(inspect.unwrap(bellman.improve))

    def __init__(self, model: Model, gamma: float | Decimal, max_updates: int = MAX_UPDATES) -> None:
        offsets, probability, landing, reward = model.rows
        if len(probability) > MAX_OUTCOMES:
            raise _too_large(f"{MAX_OUTCOMES:,} outcomes")
        rows = DecimalRows(offsets.tolist(), _decimals(probability), landing.tolist(), _decimals(reward))
        super().__init__(model, gamma, rows)
        self.max_updates = max_updates
        decimal.getcontext().prec = SPARE_DIGITS + (horizon_digits(model) if gamma == 1 else 0)

    def float_values(self) -> Floats:
        high = self.values[:, HIGH].astype(float)
        return np.column_stack([high, (self.values[:, HIGH] - np.array(_decimals(high))).astype(float)])

    def terms(self) -> Terms[Decimal]:
        resolution = Decimal(self.caution).scaleb(NOISY_DIGITS - decimal.getcontext().prec)
        return Terms(self.gamma, self.caution * Decimal(EPSILON), resolution, Decimal(0))

    def evaluate(self, policy: Policy, rough: bool) -> bool:
        pairs = self.model.pairs(policy).tolist()
        factors = self._precise_factors(pairs)
        reward = np.array([self.rows.reward[pair] for pair in pairs])
        if not self.averaged:
            self.values[STATES, HIGH] = factors.total(reward)
            return True
        average = factors.mean(reward)
        if np.ptp(average) > AVERAGE_ROUNDINGS * Decimal(EPSILON) * factors.mean(np.abs(reward)).max():
            raise ConvergenceError("a policy has more than one long-run average")
        relative = factors.total(reward - average)
        self.values[STATES, HIGH] = relative - factors.mean(relative)
        self.values[AVERAGE, HIGH] = average[0]
        return True

    def _precise_factors(self, pairs: list[int]) -> Factors:
        """A chain that lasts 10^k steps costs k digits in the differences of its values, and k more in its average."""
        while True:
            factors = Factors(self.rows, pairs, self.gamma, self.max_updates)
            longest = factors.total(np.full(len(pairs), Decimal(1))).max()
            needed = SPARE_DIGITS + (2 if self.averaged else 1) * longest.adjusted()
            if needed <= decimal.getcontext().prec:
                return factors
            decimal.getcontext().prec = needed + SPARE_DIGITS // 2


class Factors:
    """A chain with its states eliminated one by one, the least connected first.

    As in the method of Grassmann, Taksar and Heyman, a state's chance of leaving is the sum of its moves, so nothing is
    subtracted. The last state of each recurrent class has no move left. It stays, as the class's anchor.
    """

    def __init__(self, rows: DecimalRows, pairs: list[int], gamma: Decimal, max_updates: int) -> None:
        self.end = len(pairs)
        self.moves: list[dict[int, Decimal]] = [{} for _ in pairs]
        self.sources: list[set[int]] = [set() for _ in range(self.end + 1)]
        self.steps: list[tuple[int, Decimal, dict[int, Decimal]]] = []  # state, chance of leaving, sources' shares
        self.anchors: list[int] = []
        for state, pair in enumerate(pairs):
            self._add_move(state, self.end, 1 - gamma)
            for outcome in range(rows.offsets[pair], rows.offsets[pair + 1]):
                self._add_move(state, rows.landing[outcome], gamma * rows.probability[outcome])
        self._eliminate_all(max_updates)

    def total(self, reward: Decimals) -> Decimals:
        """The expected sum of a reward until the chain ends or meets an anchor."""
        return self._substitute(self._gathered(reward), {})

    def mean(self, reward: Decimals) -> Decimals:
        """The long-run mean of a reward: over a cycle from an anchor to itself, the sum divided by the length."""
        sums = self._gathered(reward)
        lengths = self._gathered(np.full(self.end, Decimal(1)))
        means = {anchor: sums[anchor] / lengths[anchor] for anchor in self.anchors}
        return self._substitute([Decimal(0)] * self.end, means)

    def _add_move(self, state: int, landing: int, chance: Decimal) -> None:
        if chance and landing != state:
            self.moves[state][landing] = self.moves[state].get(landing, 0) + chance
            self.sources[landing].add(state)

    def _cost(self, state: int) -> int:
        return len(self.sources[state]) * len(self.moves[state])

    def _eliminate_all(self, max_updates: int) -> None:
        left = set(range(self.end))
        queue = sorted((self._cost(state), state) for state in left)
        updates = 0
        while queue:
            cost, state = heapq.heappop(queue)
            if state not in left or cost != self._cost(state):
                continue
            updates += cost
            if updates > max_updates:
                raise _too_large(f"{max_updates:,} steps of elimination")
            left.remove(state)
            if not self.moves[state]:
                self.anchors.append(state)
                continue
            self._eliminate(state)
            for neighbour in left & (self.sources[state] | self.moves[state].keys()):
                heapq.heappush(queue, (self._cost(neighbour), neighbour))

    def _eliminate(self, state: int) -> None:
        moves = self.moves[state]
        leaving = sum(moves.values(), Decimal(0))
        shares = {source: self.moves[source].pop(state) / leaving for source in self.sources[state]}
        for landing, chance in moves.items():
            self.sources[landing].remove(state)
            for source, share in shares.items():
                self._add_move(source, landing, share * chance)
        self.steps.append((state, leaving, shares))

    def _gathered(self, reward: Decimals) -> list[Decimal]:
        """Each state's reward, with what it earns on the way through those eliminated before it."""
        gathered = reward.tolist()
        for state, _, shares in self.steps:
            for source, share in shares.items():
                gathered[source] += share * gathered[state]
        return gathered

    def _substitute(self, gathered: list[Decimal], at_anchors: dict[int, Decimal]) -> Decimals:
        values = [at_anchors.get(state, Decimal(0)) for state in range(self.end + 1)]
        for state, leaving, _ in reversed(self.steps):
            onward = sum(chance * values[landing] for landing, chance in self.moves[state].items())
            values[state] = (gathered[state] + onward) / leaving
        return np.array(values[:-1])


def _decimals(numbers: Floats) -> list[Decimal]:
    return [Decimal(number) for number in numbers.tolist()]


def _too_large(limit: str) -> ConvergenceError:
    return ConvergenceError(
        "a policy takes too long to end or to mix for float64 to find its values, and the model is past the limit "
        f"of {limit} for higher precision; use a gamma further below 1"
    )
