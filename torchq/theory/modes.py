"""The covariance along the left eigenvectors of the linearisation: (89) to (92) and (99), with their signs
corrected.
"""

from dataclasses import dataclass

import numpy as np
import torch

from torchq.theory.lyapunov import Lyapunov


@dataclass(frozen=True)
class Modes:
    """Slowest first, so entry [0,0] of `covariance` is (89), and entry 0 of `least_variance` is (90)."""

    constant: int  # the mode whose right eigenvector is nearest to constant; its variance is (92)
    eigenvalues: torch.Tensor  # [m]
    vectors: torch.Tensor  # [m,m]: column i is the left eigenvector v_i, of length 1
    noise: torch.Tensor  # [m,m]: v_i* N v_j
    covariance: torch.Tensor  # [m,m]: v_i* Sigma v_j, by (99); inf where the gain is too small for either mode
    best_gain: torch.Tensor  # [m]: for each mode alone
    least_variance: torch.Tensor  # [m]: at that gain


def modes(recursion: Lyapunov, gain: float) -> Modes:
    values, vectors = np.linalg.eig(recursion.drift.T)
    order = np.argsort(-values.real, kind="stable")
    values, vectors = values[order].astype(complex), vectors[:, order].astype(complex)
    noise, passes = vectors.conj().T @ recursion.noise @ vectors, -gain * values.real > 0.5
    finite = np.outer(passes, passes)
    covariance = np.where(
        finite, gain**2 * noise / np.where(finite, -1 - gain * np.add.outer(values.conj(), values), 1), np.inf
    )
    arrays = values, vectors, noise, covariance, -1 / values.real, noise.diagonal().real / values.real**2
    return Modes(int(np.abs(vectors.sum(0)).argmax()), *map(torch.tensor, arrays))
