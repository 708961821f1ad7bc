"""The Lyapunov equation of a linear recursion, solved for many gains from one Schur decomposition."""

from functools import cached_property

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from torchq.hints import Floats

LEAF = 64  # rows, up to which LAPACK solves a Sylvester equation whole


class Lyapunov:
    """For the recursion x += alpha * (drift @ x + noise), where the noise has the given covariance."""

    def __init__(self, drift: Floats, noise: Floats) -> None:
        self.drift = drift
        self.noise = noise

    @cached_property
    def _schur(self) -> tuple[Floats, Floats, Floats]:
        triangle, rotation = scipy.linalg.schur(self.drift)
        return triangle, rotation, rotation.T @ self.noise @ rotation

    @cached_property
    def eigenvalues(self) -> NDArray[np.complex128]:
        """The eigenvalues of the drift, slowest first."""
        triangle = self._schur[0]
        imaginary = np.sqrt(np.abs(np.diag(triangle, 1) * np.diag(triangle, -1)))  # of the 2 x 2 blocks
        values = np.diag(triangle) + 1j * (np.append(imaginary, 0) - np.append(0, imaginary))
        return values[np.argsort(-values.real, kind="stable")]

    @property
    def slowest(self) -> float:
        """The least decay rate; negative if the recursion is unstable."""
        return float(-self.eigenvalues[0].real)

    def solve(self, gain: float, shift: float) -> Floats:
        """X such that F X + X F' + gain^2 noise = 0, with F = gain * drift + shift * I. A shift of 1/2 gives (30)."""
        triangle, rotation, noise = self._schur
        shifted = gain * triangle + shift * np.eye(len(triangle))
        solution = rotation @ _sylvester(shifted, shifted, -(gain**2) * noise) @ rotation.T
        return (solution + solution.T) / 2


def _sylvester(left: Floats, right: Floats, target: Floats) -> Floats:
    """X with left @ X + X @ right' = target, for quasi-triangular matrices.

    Halving puts the work in matrix products.
    """
    if len(left) < len(right):
        return _sylvester(right, left, target.T).T
    if len(left) <= LEAF:
        solution, scale, _ = scipy.linalg.lapack.dtrsyl(left, right, target, tranb="T")
        return solution / scale
    cut = len(left) // 2
    if left[cut, cut - 1] != 0:  # never through a 2 x 2 block
        cut += 1
    lower = _sylvester(left[cut:, cut:], right, target[cut:])
    return np.vstack([_sylvester(left[:cut, :cut], right, target[:cut] - left[:cut, cut:] @ lower), lower])
