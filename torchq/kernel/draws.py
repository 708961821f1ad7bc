"""The `rng` that a compiled simulator gets. Its k-th word is a hash of the step's bits and k, so nothing is saved."""

import math
from typing import Any

from numba.core import cgutils, types
from numba.extending import intrinsic

from torchq.kernel.bits import GOLDEN, mix, shift, word
from torchq.kernel.parts import Part, numba_type
from torchq.kernel.primitives import Array, Num, integer, real

LARGE_MEAN = 10  # from which a count is drawn by rejection, and not by adding up its probabilities
MAX_MEAN = 1e15  # of a count, which must stay exact as a float


class Random(Part):
    """Some of the methods of NumPy's `Generator`, for one number at a time. It is SplitMix64, started at the bits."""

    counter: Array  # of one word

    def random(self) -> float:
        """Uniform between 0 and 1, and never either."""
        self.counter[0] = word(self.counter[0] + word(GOLDEN))
        return (real(integer(shift(mix(self.counter[0]), 12))) + 0.5) * 2.0**-52

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return low + (high - low) * self.random()

    def integers(self, low: int, high: int | None = None) -> int:
        """From `low` to `high - 1`, or from 0 to `low - 1`."""
        if high is None:
            return self.below(low)
        return integer(low) + self.below(high - low)

    def below(self, count: int) -> int:
        if not count >= 1:
            raise ValueError("rng.integers needs low < high")
        return integer(self.random() * integer(count))

    def exponential(self, scale: float = 1.0) -> float:
        if not scale >= 0:
            raise ValueError("rng.exponential needs scale >= 0")
        return -scale * math.log(self.random())

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        """By Marsaglia's polar method."""
        if not scale >= 0:
            raise ValueError("rng.normal needs scale >= 0")
        while True:
            x = 2 * self.random() - 1
            y = 2 * self.random() - 1
            square = x * x + y * y
            if square < 1:
                return loc + scale * x * math.sqrt(-2 * math.log(square) / square)

    def poisson(self, lam: float = 1.0) -> int:
        if not 0 <= lam <= MAX_MEAN:
            raise ValueError("rng.poisson needs lam from 0 to 1e15")
        if lam >= LARGE_MEAN:
            return self.large_poisson(real(lam))
        chance = math.exp(-real(lam))
        left = self.random() - chance
        count = 0
        while left > 0 and chance > 0:
            count += 1
            chance *= lam / count
            left -= chance
        return count

    def binomial(self, n: int, p: float) -> int:
        if not (0 <= n <= MAX_MEAN and 0 <= p <= 1):
            raise ValueError("rng.binomial needs n from 0 to 1e15, and p from 0 to 1")
        trials = integer(n)
        rarer = real(1 - p if p > 0.5 else p)
        is_large = trials * rarer >= LARGE_MEAN
        count = self.large_binomial(trials, rarer) if is_large else self.small_binomial(trials, rarer)
        return trials - count if p > 0.5 else count

    def small_binomial(self, n: int, p: float) -> int:
        chance = math.exp(n * math.log1p(-p))
        odds = p / (1 - p)
        left = self.random() - chance
        count = 0
        while left > 0 and count < n and chance > 0:
            chance *= odds * (n - count) / (count + 1)
            count += 1
            left -= chance
        return count

    # Both are Hörmann's transformed rejection with a squeeze (1993), with his constants a and b.

    def large_poisson(self, mean: float) -> int:
        b = 0.931 + 2.53 * math.sqrt(mean)
        a = -0.059 + 0.02483 * b
        while True:
            u = self.random() - 0.5
            v = self.random()
            margin = 0.5 - abs(u)
            drawn = (2 * a / margin + b) * u + mean + 0.43
            if 0 <= drawn < 2 * MAX_MEAN:
                count = integer(drawn)
                if margin >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
                    return count
                height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)
                if math.log(height) <= count * math.log(mean) - mean - math.lgamma(count + 1.0):
                    return count

    def large_binomial(self, n: int, p: float) -> int:
        deviation = math.sqrt(n * p * (1 - p))
        b = 1.15 + 2.53 * deviation
        a = -0.0873 + 0.0248 * b + 0.01 * p
        mode = integer((n + 1) * p)
        while True:
            u = self.random() - 0.5
            v = self.random()
            margin = 0.5 - abs(u)
            drawn = (2 * a / margin + b) * u + n * p + 0.5
            if 0 <= drawn < n + 1:
                count = integer(drawn)
                if margin >= 0.07 and v <= 0.92 - 4.2 / b:
                    return count
                height = v * (2.83 + 5.1 / b) * deviation / (a / (margin * margin) + b)
                at_mode = math.lgamma(mode + 1.0) + math.lgamma(n - mode + 1.0)
                at_count = math.lgamma(count + 1.0) + math.lgamma(n - count + 1.0)
                if math.log(height) <= at_mode - at_count + (count - mode) * math.log(p / (1 - p)):
                    return count


def generator(bits: Num) -> Random:
    """The draws that follow from the bits, the same in Python and compiled."""
    return Random([word(bits)])


_ON_THE_STACK = numba_type(Random, [types.CPointer(types.uint64)])


@intrinsic
def on_the_stack(_: Any, bits: Any) -> Any:
    """`generator`, compiled. Its counter lasts until the function that calls this returns."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return context.make_tuple(builder, _ON_THE_STACK, [cgutils.alloca_once_value(builder, values[0])])

    return _ON_THE_STACK(types.uint64), build
