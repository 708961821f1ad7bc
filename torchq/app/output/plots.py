"""Figures that set a run beside the theory."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from torchq.display.style import COLOURS
from torchq.hints import Floats
from torchq.theory import Prediction

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BINS = 41
DEVIATIONS_SHOWN = 4


def histogram(axis: Axes, scaled_errors: Floats, variance: float) -> None:
    """The runs' errors, under the density of a Gaussian with the predicted variance."""
    deviation = variance**0.5
    low = min(scaled_errors.min(), -DEVIATIONS_SHOWN * deviation)
    high = max(scaled_errors.max(), DEVIATIONS_SHOWN * deviation)
    heights, edges = np.histogram(scaled_errors, BINS, (low, high), density=True)
    axis.stairs(heights, edges, fill=True, color=COLOURS[5], label=f"{len(scaled_errors):,} runs")
    grid = np.union1d(np.linspace(low, high, 50), np.linspace(-DEVIATIONS_SHOWN, DEVIATIONS_SHOWN, 100) * deviation)
    density = np.exp(-(grid**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance)
    axis.plot(grid, density, color="black", label="Predicted")
    axis.set(xlabel="√n × error", ylabel="Density")
    axis.locator_params(nbins=5)


def spectrum(axis: Axes, prediction: Prediction, matrix: str) -> NDArray[np.complex128]:
    """Draws and returns the eigenvalues of "PS", or of "A" with the edge of the eigenvalue test."""
    if matrix == "PS":
        values = np.append(1, prediction.chain_eigenvalues.numpy())
        angle = np.linspace(0, 2 * np.pi, 200)
        axis.plot(np.cos(angle), np.sin(angle), color="grey", linewidth=0.8, label="Unit circle")
        axis.set_aspect("equal", "datalim")
    else:
        values = prediction.eigenvalues.numpy()
        axis.axvline(0, color="grey", linewidth=0.8)
        height = max(1.2 * values.imag.max(), 0.5 * np.abs(values).max())
        axis.set_ylim(-height, height)
        if prediction.modes_apply:
            edge = -0.5 / prediction.gain
            axis.axvline(edge, color=COLOURS[1], linestyle="--", linewidth=1, label="Eigenvalue test, −1/(2g)")
    axis.scatter(values.real, values.imag, s=22, color=COLOURS[0], zorder=3)
    axis.set(xlabel="Real part", ylabel="Imaginary part")
    axis.locator_params(nbins=5)
    return values
