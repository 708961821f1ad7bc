"""How many samples an accuracy takes. None of these is a guarantee: the papers give no finite-n constants."""

import math
import statistics
from typing import NamedTuple

from torchq import checks


class SampleSizes(NamedTuple):
    """Asymptotic estimates of the steps at which P(|error| > epsilon) <= delta, by the three routes of section 1.2."""

    large_deviations: float  # (18), with the quadratic rate function (12) and b = 2
    chebyshev: float  # (20)
    central_limit: float  # (22), without the Berry-Esseen term


def sample_sizes(variance: float, epsilon: float, delta: float) -> SampleSizes:
    """The estimates for an error whose variance is `variance / steps`."""
    base = variance / checks.number("epsilon", epsilon, 0, above=True) ** 2
    delta = checks.number("delta", delta, 0, 1, above=True)
    return SampleSizes(
        large_deviations=2 * base * math.log(2 / delta),
        chebyshev=base / delta,
        central_limit=base * statistics.NormalDist().inv_cdf(delta / 2) ** 2,
    )


def double_q_step(epsilon: float, gamma: float) -> float:
    """The order of the constant step with which Zhao et al. bring double Q-learning within epsilon.

    It is epsilon^2 (1 - gamma)^6.
    """
    return checks.number("epsilon", epsilon, 0, above=True) ** 2 * (1 - checks.discount(gamma)) ** 6


def double_q_samples(
    epsilon: float, delta: float, gamma: float, pairs: int, covering_time: float | None = None
) -> float:
    """The order of double Q-learning's sample complexity by Zhao et al., for rewards in [0, 1].

    Its constant is unknown, so compare values only with each other.
    Synchronous: ln(pairs / delta) / ((1 - gamma)^7 epsilon^2) sweeps. On a trajectory that visits every
    pair within `covering_time` = L steps: L ln(1 / (epsilon (1 - gamma)^2)) / ((1 - gamma)^7 epsilon^2).
    """
    horizon = 1 / checks.number("1 - gamma", 1 - checks.discount(gamma), 0, above=True)
    base = horizon**7 / checks.number("epsilon", epsilon, 0, horizon, above=True) ** 2
    if covering_time is None:
        return base * math.log(checks.whole("pairs", pairs) / checks.number("delta", delta, 0, 1, above=True))
    return base * checks.number("covering_time", covering_time, 1) * math.log(horizon**2 / epsilon)
