"""The marks that figures are made of."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchq.display.style import COLOURS, MARKERS
from torchq.hints import Floats, Ints
from torchq.theory import Prediction

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
    "greedy_return": "Greedy policy's return",
    "greedy_reward": "Greedy policy's reward per step",
    "return": "Return per episode while exploring",
    "reward": "Reward per step while exploring",
}
SIGNED_MEASURES = "greedy_return", "greedy_reward", "return", "reward"
LINE_STYLES = "-", "-.", ":"
Z_95 = 1.96  # standard errors on each side of a 95% band
DEEPEST = 1e-18  # that a logarithmic axis reaches, relative to its top
MINOR_TICKS_UP_TO = 30  # the ratio of a logarithmic axis's ends
BINS = 41
DEVIATIONS_SHOWN = 4


class Series(NamedTuple):
    """A measure at several points."""

    mean: Floats
    error: Floats  # the mean's standard error
    predicted: Floats | None = None


def main_measures(known: Collection[str], errors: tuple[str, ...]) -> list[str]:
    """Those to draw: the errors, or with no model what is earned, by the greedy policy first."""
    earned = "return" if "return" in known or "greedy_return" in known else "reward"
    return [name for name in (*errors, f"greedy_{earned}", earned) if name in known]


def label(axis: "Axes", x: str, y: str, minimize: bool = False) -> None:
    """Names the axes, and makes them logarithmic where the data allow. With `minimize`, what is earned is a cost."""
    from matplotlib.ticker import NullLocator

    measure = AXIS_LABELS.get(y, y)
    if minimize and y in SIGNED_MEASURES:
        measure = re.sub("(?i)return|reward", "cost", measure).capitalize()
    axis.set(xlabel=AXIS_LABELS.get(x, x), ylabel=measure, xscale="log")
    axis.xaxis.set_minor_locator(NullLocator())
    drawn = np.concatenate([[], *(np.asarray(line.get_ydata(), float) for line in axis.lines)])
    positive = drawn[drawn > 0]
    if y in AXIS_LABELS and y not in SIGNED_MEASURES and positive.size:
        low = positive.min()
        high = positive.max()
        axis.set(yscale="log", ylim=(max(low, DEEPEST * high) / 2, high * 2))
        if high > MINOR_TICKS_UP_TO * low:
            axis.yaxis.set_minor_locator(NullLocator())


def curve(axis: "Axes", x: Floats | Ints, series: Series, name: str, k: int) -> None:
    """A mean over runs with its 95% band, and a dashed prediction, in the k-th style."""
    mean, error, predicted = series
    colour = COLOURS[k % len(COLOURS)]
    axis.plot(
        x,
        mean,
        LINE_STYLES[k // len(COLOURS) % len(LINE_STYLES)],
        color=colour,
        label=name,
        marker=MARKERS[k % len(MARKERS)],
        markevery=0.15 + 0.01 * k,  # so that the markers of curves that coincide do not
        markersize=3.5,
    )
    axis.fill_between(x, mean - Z_95 * error, mean + Z_95 * error, color=colour, alpha=0.2, linewidth=0)
    _predicted(axis, x, predicted, colour)


def points(axis: "Axes", x: Floats, series: Series, name: str, k: int) -> None:
    """Means with 95% error bars, and a dashed prediction, in the k-th style."""
    colour = COLOURS[k % len(COLOURS)]
    axis.errorbar(
        x,
        series.mean,
        Z_95 * series.error,
        color=colour,
        marker=MARKERS[k % len(MARKERS)],
        markersize=5,
        linestyle="-" if series.predicted is None else "none",
        linewidth=1,
        capsize=2,
        label=name,
    )
    _predicted(axis, x, series.predicted, colour)


def histogram(axis: "Axes", scaled_errors: Floats, variance: float) -> None:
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


def spectrum(axis: "Axes", prediction: Prediction, matrix: str) -> NDArray[np.complex128]:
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


def _predicted(axis: "Axes", x: Floats | Ints, predicted: Floats | None, colour: str) -> None:
    if predicted is not None:
        axis.plot(x, predicted, "--", color=colour, linewidth=1)
        axis.plot([], [], "--", color="black", linewidth=1, label="Predicted")
