"""The covariance along the linearisation's left eigenvectors: (89) to (92) and (99), with their signs corrected."""

from dataclasses import dataclass

import numpy as np
import torch

from torchq.theory.lyapunov import Lyapunov


@dataclass(frozen=True)
class Modes:
    """A learner's error along each left eigenvector of A.

    The slowest comes first, so entry [0,0] of `covariance` is (89), and entry 0 of `least_variance` is (90).
    """

    constant: int  # the mode whose right eigenvector is nearest to constant; its variance is (92)
    eigenvalues: torch.Tensor  # [m]
    vectors: torch.Tensor  # [m,m]: column i is the left eigenvector v_i, of length 1
    noise: torch.Tensor  # [m,m]: v_i* N v_j
    covariance: torch.Tensor  # [m,m]: v_i* Sigma v_j, by (99); inf where the gain is too small for either mode
    best_gain: torch.Tensor  # [m]: for each mode alone
    least_variance: torch.Tensor  # [m]: at that gain


def modes(linear: Lyapunov, gain: float) -> Modes:
    """The modes of a linear recursion under the step gain / n."""
    values, vectors = np.linalg.eig(linear.drift.T)
    order = np.argsort(-values.real, kind="stable")
    values = values[order].astype(complex)
    vectors = vectors[:, order].astype(complex)
    noise = vectors.conj().T @ linear.noise @ vectors
    passes = -gain * values.real > 0.5
    finite = np.outer(passes, passes)
    decay = np.where(finite, -1 - gain * np.add.outer(values.conj(), values), 1)
    return Modes(
        constant=int(np.abs(vectors.sum(0)).argmax()),
        eigenvalues=torch.tensor(values),
        vectors=torch.tensor(vectors),
        noise=torch.tensor(noise),
        covariance=torch.tensor(np.where(finite, gain**2 * noise / decay, np.inf)),
        best_gain=torch.tensor(-1 / values.real),
        least_variance=torch.tensor(noise.diagonal().real / values.real**2),
    )
