"""A learner near its limit, as a linear recursion: error += alpha(n) * K @ (A @ error + noise)."""

from functools import cached_property

import numpy as np
import scipy.linalg

from torchq.hints import Floats
from torchq.rules.gains import Preconditioner
from torchq.theory.dynamics import Dynamics
from torchq.theory.lyapunov import Lyapunov


def preconditioning(dynamics: Dynamics, slope: Floats, exponent: float) -> Floats:
    """K: what the clock or the matrix gain multiplies the mean update by. Each of two tables gets half the samples.

    `slope` is A, and the step falls like 1 / n^exponent.
    """
    recursion = dynamics.recursion
    psi = dynamics.features
    match recursion.preconditioner:
        case Preconditioner.PAIR:
            return np.diag((dynamics.rates @ psi / recursion.tables) ** -exponent) / recursion.tables
        case Preconditioner.COVARIANCE:
            return np.linalg.inv((psi.T * dynamics.rates) @ psi)
        case Preconditioner.NEWTON:
            return -np.linalg.inv(slope)
        case Preconditioner.NONE:
            return dynamics.embedding.T @ dynamics.embedding / recursion.tables
        case _:  # the user's matrix
            given = scipy.linalg.block_diag(recursion.given_matrix, 1.0)
            return dynamics.embedding.T @ given @ dynamics.embedding / recursion.tables


class Linearisation:
    """One such recursion. `noise` has a last row and column for the empirical mu, as in `theory.noise`."""

    def __init__(self, dynamics: Dynamics, slope: Floats, noise: Floats, exponent: float) -> None:
        self.dynamics = dynamics
        self.slope = slope
        self.noise = noise
        self.exponent = exponent
        self.gain = preconditioning(dynamics, slope, exponent)
        self.lyapunov = Lyapunov(self.gain @ slope, self.gain @ noise[:-1, :-1] @ self.gain.T)

    def covariance(self, scale: float, power: int) -> Floats:
        """The limit of n^exponent * Cov(iterate), or of n * Cov(mean of the iterates). It must be finite.

        `power` is `Recursion.averaging_power`.
        """
        if self.exponent < 1 and power:  # it then behaves as Newton's method does, with that gain
            return self._with_step_one_over_n(power * self._newton, power=0)
        if self.exponent < 1:
            return scale * self.lyapunov.solve(1.0, 0.0)
        if power or self.noise[-1, -1] > 0:
            return self._with_step_one_over_n(scale * self.gain, power)
        return self.lyapunov.solve(scale, 0.5)

    def least_covariance(self) -> Floats:
        """That of the root of the empirical equations."""
        influence = self._newton @ np.column_stack([np.eye(len(self.slope)), -self._mean_features])
        return influence @ self.noise @ influence.T

    @cached_property
    def _newton(self) -> Floats:
        return -np.linalg.inv(self.slope)

    @property
    def _mean_features(self) -> Floats:
        return self.dynamics.rates @ self.dynamics.features

    def _with_step_one_over_n(self, gain: Floats, power: int) -> Floats:
        """Joins the weights, the empirical mu and (if averaged) the running mean in one recursion."""
        size = len(gain)
        means = size if power else 0
        drift = -np.eye(size + 1 + means)
        drift[:size, :size] = gain @ self.slope
        drift[:size, size] = -gain @ self._mean_features
        drift[size + 1 :, :size] = power * np.eye(means, size)
        drift[size + 1 :, size + 1 :] *= power
        spread = scipy.linalg.block_diag(gain, 1.0)
        noise = np.zeros_like(drift)
        noise[: size + 1, : size + 1] = spread @ self.noise @ spread.T
        kept = slice(size + 1, None) if power else slice(size)
        return Lyapunov(drift, noise).solve(1.0, 0.5)[kept, kept]
