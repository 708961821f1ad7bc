"""A learner near its limit, as a linear recursion: error += alpha(n) * K @ (A @ error + noise)."""

from functools import cached_property

import numpy as np
import scipy.linalg

from torchq.algorithms.steps import Constant, Harmonic, Polynomial, Schedule
from torchq.theory.limit import Floats, Setting
from torchq.theory.lyapunov import Lyapunov


def power_law(schedule: Schedule) -> tuple[float, float] | None:
    """(g, omega) such that the step is g / n^omega in the long run."""
    match schedule.final():
        case Harmonic(gain=gain):
            return gain, 1.0
        case Polynomial(scale=scale, exponent=exponent):
            return scale, exponent
        case Constant(alpha=alpha):
            return alpha, 0.0
    return None


def preconditioner(setting: Setting, slope: Floats, exponent: float) -> Floats:
    """K: what the clock or the matrix gain multiplies the mean update by. Each of two tables gets half the samples."""
    agent, psi = setting.agent, setting.features
    match agent.preconditioner:
        case "pair":
            return np.diag((setting.rates @ psi / agent.tables) ** -exponent) / agent.tables
        case "covariance":
            return np.linalg.inv((psi.T * setting.rates) @ psi)
        case "newton":
            return -np.linalg.inv(slope)
    embedding = setting.embedding
    if agent.preconditioner == "none":
        return embedding.T @ embedding / agent.tables
    given = scipy.linalg.block_diag(np.asarray(agent.options["matrix_gain"], float), 1.0)
    return embedding.T @ given @ embedding / agent.tables


class Linearisation:
    """`noise` has a last row and column for the empirical mu, as in `theory.noise`."""

    def __init__(self, setting: Setting, slope: Floats, noise: Floats, exponent: float) -> None:
        self.setting, self.slope, self.noise, self.exponent = setting, slope, noise, exponent
        self.gain = preconditioner(setting, slope, exponent)
        self.recursion = Lyapunov(self.gain @ slope, self.gain @ noise[:-1, :-1] @ self.gain.T)

    def covariance(self, scale: float, averaged: bool) -> Floats:
        """The limit of n^exponent * Cov(iterate), or of n * Cov(mean of the iterates). It must be finite."""
        if self.exponent < 1:
            return (
                self._with_step_one_over_n(self._newton, False) if averaged else scale * self.recursion.solve(1.0, 0.0)
            )
        if averaged or self.noise[-1, -1] > 0:
            return self._with_step_one_over_n(scale * self.gain, averaged)
        return self.recursion.solve(scale, 0.5)

    def least_covariance(self) -> Floats:
        """That of the root of the empirical equations."""
        influence = self._newton @ np.column_stack([np.eye(len(self.slope)), -self._mean_features])
        return influence @ self.noise @ influence.T

    @cached_property
    def _newton(self) -> Floats:
        return -np.linalg.inv(self.slope)

    @property
    def _mean_features(self) -> Floats:
        return self.setting.rates @ self.setting.features

    def _with_step_one_over_n(self, gain: Floats, averaged: bool) -> Floats:
        """Joins the weights, the empirical mu and (if averaged) the running mean in one recursion."""
        size = len(gain)
        drift, noise = -np.eye(size + 1 + averaged * size), np.zeros((size + 1 + averaged * size,) * 2)
        drift[:size, :size], drift[:size, size] = gain @ self.slope, -gain @ self._mean_features
        drift[size + 1 :, :size] = np.eye(averaged * size, size)
        spread = scipy.linalg.block_diag(gain, 1.0)
        noise[: size + 1, : size + 1] = spread @ self.noise @ spread.T
        kept = slice(size + 1, None) if averaged else slice(size)
        return Lyapunov(drift, noise).solve(1.0, 0.5)[kept, kept]
