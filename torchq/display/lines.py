"""A policy on a line: steps with their thresholds, or a strip of points if it changes too often."""

from typing import TYPE_CHECKING

import numpy as np

from torchq.display.marks import Choices, Legend, rings, thinned
from torchq.display.scales import Scale
from torchq.display.style import COLOURS, short
from torchq.hints import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_STEPS = 150
MAX_DOTS = 80  # states
MAX_NAMED = 6  # stretches; of more, only the wide ones are named
WIDE = 0.15  # of the line


def draw_line(axis: Axes, scale: Scale, choices: Choices, marked_label: str) -> Legend:
    """The action against the state."""
    height = choices.scale()
    order = np.argsort(scale.values, kind="stable")
    x = scale.values[order]
    y = height.values[order]
    firsts = np.flatnonzero(np.diff(y, prepend=np.nan))  # of each stretch of states with one action
    if len(firsts) > MAX_STEPS:
        shown = thinned(np.arange(len(x)))
        axis.plot(x[shown], y[shown], "|", color=COLOURS[0], alpha=0.4, markersize=9)
    else:
        edges = np.concatenate([x[:1], (x[firsts[1:] - 1] + x[firsts[1:]]) / 2, x[-1:]])
        axis.stairs(y[firsts], edges, baseline=None, color=COLOURS[0], linewidth=1.6)
        if len(x) <= MAX_DOTS:
            axis.plot(x, y, "o", color=COLOURS[0], markersize=4.5)
        if scale.names is None and len(firsts) > 1:
            _name_stretches(axis, x, y[firsts], firsts)
    scale.label(axis.xaxis)
    height.label(axis.yaxis)
    margin = 0.5 if height.names else 0.12 * np.ptp(y)
    axis.set_ylim(y.min() - margin, y.max() + margin)
    return rings(axis, scale.values, height.values, choices.marked, marked_label)


def _name_stretches(axis: Axes, x: Floats, heights: Floats, firsts: Ints) -> None:
    """Writes the states that each step covers above it."""
    lows = x[firsts]
    highs = np.append(x[firsts[1:] - 1], x[-1])
    for k, (low, high) in enumerate(zip(lows.tolist(), highs.tolist(), strict=True)):
        is_crowded = len(firsts) > MAX_NAMED and high - low < WIDE * (x[-1] - x[0])
        if is_crowded or (low == high and len(firsts) > MAX_NAMED // 2):
            continue
        if low == high:
            name = _number(low)
        elif k == 0:
            name = f"up to {_number(high)}"
        elif k == len(firsts) - 1:
            name = f"from {_number(low)}"
        else:
            name = f"{_number(low)} to {_number(high)}"
        place = (low + high) / 2, heights[k]
        axis.annotate(name, place, (0, 8), textcoords="offset points", horizontalalignment="center", fontsize=9)


def _number(value: float) -> str:
    return short(int(value) if value.is_integer() else value)
