"""Learning curves: a mean over runs with its band, and the names of the axes."""

import re
from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchq.display.style import COLOURS, MARKERS
from torchq.hints import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AXIS_LABELS = {
    "steps": "Steps $n$",
    "episodes": "Episode",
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
    "length": "Steps per episode",
    "regret": "Regret",
    "lost": "Value lost (%)",
    "optimal": "Share of runs with an optimal policy",
}
EARNED = "greedy_return", "greedy_reward", "return", "reward"  # they are costs where the problem minimises
ON_A_LINEAR_AXIS = *EARNED, "regret", "optimal", "lost"
LINE_STYLES = "-", "-.", ":"
Z_95 = 1.96  # standard errors on each side of a 95% band
DEEPEST = 1e-18  # that a logarithmic axis reaches, relative to its top
MINOR_TICKS_UP_TO = 30  # the ratio of a logarithmic axis's ends


class Series(NamedTuple):
    """A measure at several points."""

    mean: Floats
    error: Floats  # the mean's standard error
    predicted: Floats | None = None

    @classmethod
    def of_runs(cls, values: Floats) -> Series:
        """From [runs, ...] values. With one run, the error is NaN."""
        return cls(values.mean(0), values.std(0) / ((len(values) - 1) ** 0.5 or np.nan))


def main_measures(known: Collection[str], errors: tuple[str, ...]) -> list[str]:
    """Those to draw: the errors, and what is earned, by the greedy policy first."""
    earned = "return" if "return" in known or "greedy_return" in known else "reward"
    return [name for name in (*errors, f"greedy_{earned}", earned, "regret") if name in known]


def name_of(measure: str, minimize: bool) -> str:
    """As an axis has it."""
    name = AXIS_LABELS.get(measure, measure)
    return re.sub("(?i)return|reward", "cost", name).capitalize() if minimize and measure in EARNED else name


def label(axis: Axes, x: str, y: str, minimize: bool = False) -> None:
    """Names the axes, and makes them logarithmic where the data allow. With `minimize`, what is earned is a cost."""
    from matplotlib.ticker import NullLocator

    axis.set(
        xlabel=AXIS_LABELS.get(x, x),
        ylabel=name_of(y, minimize),
        xscale="log" if _suits_a_log_scale(axis) else "linear",
    )
    axis.xaxis.set_minor_locator(NullLocator())
    drawn = np.concatenate([[], *(np.asarray(line.get_ydata(), float) for line in axis.lines)])
    positive = drawn[drawn > 0]
    if y in AXIS_LABELS and y not in ON_A_LINEAR_AXIS and positive.size:
        low = positive.min()
        high = positive.max()
        axis.set(yscale="log", ylim=(max(low, DEEPEST * high) / 2, high * 2))
        if high > MINOR_TICKS_UP_TO * low:
            axis.yaxis.set_minor_locator(NullLocator())


def _suits_a_log_scale(axis: Axes) -> bool:
    """Whether the places along the x axis are positive, and most lie in its first third."""
    x = np.unique(np.concatenate([[], *(np.asarray(line.get_xdata(), float) for line in axis.lines)]))
    return len(x) < 3 or bool(x[0] > 0 and np.median(x) - x[0] < (x[-1] - x[0]) / 3)


def curve(axis: Axes, x: Floats | Ints, series: Series, name: str, k: int, among: int = 1) -> None:
    """A mean over runs with its 95% band, and a dashed prediction, in the k-th style. Many get shades of one scale."""
    from matplotlib import colormaps, colors

    mean, error, predicted = series
    is_shaded = among > len(COLOURS)
    colour = colors.to_hex(colormaps["viridis"](0.92 * k / among)) if is_shaded else COLOURS[k % len(COLOURS)]
    axis.plot(
        x,
        mean,
        "-" if is_shaded else LINE_STYLES[k // len(COLOURS) % len(LINE_STYLES)],
        color=colour,
        label=name,
        marker=MARKERS[k % len(MARKERS)],
        markevery=0.15 + 0.01 * (k % 20),  # so that the markers of curves that coincide do not
        markersize=3.5,
    )
    axis.fill_between(x, mean - Z_95 * error, mean + Z_95 * error, color=colour, alpha=0.2, linewidth=0)
    _predicted(axis, x, predicted, colour)


def points(axis: Axes, x: Floats, series: Series, name: str, k: int) -> None:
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


def _predicted(axis: Axes, x: Floats | Ints, predicted: Floats | None, colour: str) -> None:
    if predicted is not None:
        axis.plot(x, predicted, "--", color=colour, linewidth=1)
        axis.plot([], [], "--", color="black", linewidth=1, label="Predicted")
