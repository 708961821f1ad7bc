"""The step size of `gain="auto"`, as the plan and the theory know it. `tuners` has what the runs do."""

import math

import numpy as np

from torchq.kernel import Num
from torchq.rules.steps import Polynomial, PowerLaw, Schedule

AIM = 2.0  # a self-tuning gain times the slowest rate of decay; the eigenvalue test asks for more than 1/2
LEAST_GAIN = 3.0  # so that a start that is far off is soon forgotten
CAP = 4  # times the polynomial step, which a self-tuning one stays below

OUT_OF_REACH = 3  # times the cap: a wish for a larger gain comes from a rate that is too small to measure
HELD_STEP = 0.1  # the cap's floor, where the gain that is needed is known


class SelfTuning(Polynomial):
    """What `gain="auto"` comes to: g / (n + g / scale), with each run's own g, but at most 4 * scale / n^exponent.

    The cap limits the bias that noise gives a maximum. A rule that asks this schedule itself for a step gets
    scale / n^exponent, which is safe on any model.
    """

    def cap(self, n: Num) -> Num:
        """The largest g at n."""
        return CAP * self.scale * n ** (1 - self.exponent)

    def formula(self) -> str:
        return f"g/(n + {'g' if self.scale == 1 else f'{1 / self.scale:.3g} g'})"


def known_gain(gamma: float) -> float:
    """What a rule that is not relative needs on a problem that never ends. Its slowest rate is 1 - gamma."""
    return AIM / (1 - gamma)


class Settled(Schedule):
    """For the theory: the steps of a run of `SelfTuning` whose probe asks for the gain `wanted`, which may be inf."""

    tuning: SelfTuning
    wanted: float
    held_step: float  # below which the cap does not push the step

    def gain_at(self, n: Num) -> Num:
        """g at n."""
        ceiling = np.maximum(self.tuning.cap(np.asarray(n)), self.held_step * np.asarray(n))
        return np.maximum(np.minimum(self.wanted, ceiling), LEAST_GAIN * self.tuning.scale)

    def size(self, n: Num) -> Num:
        gain = self.gain_at(n)
        return gain / (np.asarray(n) + gain / self.tuning.scale)

    def in_the_long_run(self) -> PowerLaw:
        if self.wanted == math.inf:
            return PowerLaw(CAP * self.tuning.scale, self.tuning.exponent)
        return PowerLaw(max(self.wanted, LEAST_GAIN * self.tuning.scale), 1.0)
