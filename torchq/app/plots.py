"""The marks that figures are made of."""

from typing import Any

import numpy as np

from torchq.app.figures import COLOURS, MARKERS
from torchq.theory import Prediction

AXIS_LABELS = {
    "steps": "Steps $n$",
    "seconds": "Training time (s)",
    "horizon": r"Horizon $1/(1-\gamma)$",
    "algo.delta": r"$\delta$",
    "step.alpha": r"Step size $\alpha$",
    "sup": "Sup error",
    "span": "Span error",
    "mse": "Mean square error",
    "q_sup": "Sup error of $Q$",
    "scaled_mse": r"$n \times$ MSE",
    "efficiency": r"$n \times$ MSE / least possible",
    "return": "Return per episode while exploring",
    "reward": "Reward per step while exploring",
}
STYLES = "-", "-.", ":"
Z = 1.96


def label(axis: Any, x: str, y: str) -> None:
    """Names the axes, and makes them logarithmic where the data allow."""
    from matplotlib.ticker import NullLocator

    axis.set(xlabel=AXIS_LABELS.get(x, x), ylabel=AXIS_LABELS.get(y, y), xscale="log")
    axis.xaxis.set_minor_locator(NullLocator())
    drawn = np.concatenate([[], *(np.asarray(line.get_ydata(), float) for line in axis.lines)])
    if y in AXIS_LABELS and y not in ("return", "reward") and (drawn > 0).any():
        low, high = drawn[drawn > 0].min(), drawn[drawn > 0].max()
        axis.set(yscale="log", ylim=(max(low, 1e-18 * high) / 2, high * 2))
        if high > 30 * low:
            axis.yaxis.set_minor_locator(NullLocator())


def curve(axis: Any, x: Any, mean: Any, error: Any, predicted: Any, name: str, k: int) -> None:
    """A mean over runs with its 95% band, and a dashed prediction."""
    x, mean, error, colour = np.asarray(x), np.asarray(mean), np.asarray(error), COLOURS[k % len(COLOURS)]
    axis.plot(
        x,
        mean,
        STYLES[k // len(COLOURS) % 3],
        color=colour,
        label=name,
        marker=MARKERS[k % len(MARKERS)],
        markevery=0.15 + 0.01 * k,
        markersize=3.5,
    )
    axis.fill_between(x, mean - Z * error, mean + Z * error, color=colour, alpha=0.2, linewidth=0)
    _predicted(axis, x, predicted, colour)


def points(axis: Any, x: Any, mean: Any, error: Any, predicted: Any, name: str, k: int) -> None:
    colour, joined = COLOURS[k % len(COLOURS)], "-" if predicted is None else "none"
    axis.errorbar(
        x,
        mean,
        Z * np.asarray(error),
        color=colour,
        marker=MARKERS[k % len(MARKERS)],
        markersize=5,
        linestyle=joined,
        linewidth=1,
        capsize=2,
        label=name,
    )
    _predicted(axis, x, predicted, colour)


def histogram(axis: Any, scaled_errors: Any, variance: float) -> None:
    values, deviation = np.asarray(scaled_errors), variance**0.5
    low, high = min(values.min(), -4 * deviation), max(values.max(), 4 * deviation)
    axis.stairs(
        *np.histogram(values, 41, (low, high), density=True), fill=True, color=COLOURS[5], label=f"{len(values):,} runs"
    )
    grid = np.union1d(np.linspace(low, high, 50), np.linspace(-4, 4, 100) * deviation)
    axis.plot(
        grid, np.exp(-(grid**2) / (2 * variance)) / np.sqrt(2 * np.pi * variance), color="black", label="Predicted"
    )
    axis.set(xlabel="√n × error", ylabel="Density")
    axis.locator_params(nbins=5)


def spectrum(axis: Any, prediction: Prediction, matrix: str) -> list[complex]:
    """The eigenvalues of PS, or of A with the edge of the eigenvalue test."""
    values = np.append(1, prediction.chain_eigenvalues.numpy()) if matrix == "PS" else prediction.eigenvalues.numpy()
    if matrix == "PS":
        angle = np.linspace(0, 2 * np.pi, 200)
        axis.plot(np.cos(angle), np.sin(angle), color="grey", linewidth=0.8, label="Unit circle")
        axis.set_aspect("equal", "datalim")
    else:
        axis.axvline(0, color="grey", linewidth=0.8)
        height = max(1.2 * values.imag.max(), 0.5 * np.abs(values).max())
        axis.set_ylim(-height, height)
        if prediction.modes_apply:
            axis.axvline(
                -0.5 / prediction.gain, color=COLOURS[1], linestyle="--", linewidth=1, label="Eigenvalue test, −1/(2g)"
            )
    axis.scatter(values.real, values.imag, s=22, color=COLOURS[0], zorder=3)
    axis.set(xlabel="Real part", ylabel="Imaginary part")
    axis.locator_params(nbins=5)
    return list(values)


def _predicted(axis: Any, x: Any, predicted: Any, colour: str) -> None:
    if predicted is not None:
        axis.plot(x, predicted, "--", color=colour, linewidth=1)
        axis.plot([], [], "--", color="black", linewidth=1, label="Predicted")
