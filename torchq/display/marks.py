"""What drawings of a policy share: the colours of its actions, and the rings around marked states."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchq.display import reading
from torchq.display.order import natural_order, picked
from torchq.display.scales import Scale
from torchq.display.style import COLOURS, short
from torchq.hints import Flags, Floats, Ints, Labels

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

Legend = list[tuple["Artist", str]]

MAX_POINTS = 5000
MAX_RINGS = 150  # more marks are dots
FEW_ACTIONS = len(COLOURS) - 1  # black is kept for the marks
MAX_LEGEND = 14  # entries
MAX_MARK_LABEL = 40  # letters
OTHERS = "#999999"


class Choices(NamedTuple):
    """What a policy does in the states that are drawn."""

    actions: Labels  # those that it takes, in natural order
    taken: Ints  # for each state, an index into those
    marked: Flags  # for each state

    @classmethod
    def of(cls, actions: Labels, policy: Ints, marked: Flags) -> Choices:
        """From an index into all the actions for each state."""
        order = natural_order(actions)
        used = order[np.bincount(policy, minlength=len(actions))[order] > 0]
        place = np.zeros(len(actions), np.int64)
        place[used] = np.arange(len(used))
        return cls(picked(actions, used), place[policy], marked)

    def scale(self) -> Scale:
        """Many numeric actions lie at their values, and any others side by side."""
        numbers = reading.as_numbers(self.actions) if len(self.actions) > FEW_ACTIONS else None
        if numbers is None:
            return Scale(self.taken.astype(float), "Action", self.actions)
        return Scale(numbers[self.taken].astype(float), "Action")


def action_colours(axis: Axes, choices: Choices) -> tuple[Floats, Legend]:
    """[actions, 4], and their entries in the legend. Many numeric actions get a colour bar instead."""
    from matplotlib import cm, colormaps, colors, patches

    count = len(choices.actions)
    numbers = reading.as_numbers(choices.actions)
    if numbers is not None and count > FEW_ACTIONS:
        shades = cm.ScalarMappable(colors.Normalize(numbers.min(), numbers.max()), "viridis")
        bar = axis.figure.colorbar(shades, cax=axis.inset_axes((1.03, 0, 0.03, 0.8)))
        Scale(numbers.astype(float), "Action").label(bar.ax.yaxis)
        return shades.to_rgba(numbers), []
    named = np.sort(np.argsort(-np.bincount(choices.taken), kind="stable")[:MAX_LEGEND])
    palette = colors.to_rgba_array([OTHERS] * count)
    if numbers is not None and count > 2:
        palette[:] = colormaps["viridis"](np.linspace(0.15, 0.95, count))
    elif count <= FEW_ACTIONS:
        palette[:] = colors.to_rgba_array(COLOURS[:count])
    else:
        palette[named] = colormaps["tab20"](np.arange(len(named)))
    prefix = "" if numbers is None else "Action "
    entries: Legend = [
        (patches.Patch(color=tuple(palette[k])), prefix + short(choices.actions[k])) for k in named.tolist()
    ]
    if count > len(named):
        entries.append((patches.Patch(color=OTHERS), f"{count - len(named):,} others"))
    return palette, entries


def rings(axis: Axes, x: Floats, y: Floats, marked: Flags, name: str) -> Legend:
    """Draws the marks, and returns their entry in the legend if they have a name."""
    shown = thinned(np.flatnonzero(marked))
    if not len(shown):
        return []
    size = 10 if len(shown) <= MAX_RINGS and len(x) <= 4 * MAX_RINGS else 2.5
    for colour, width in ("white", 2.2), ("black", 1.0):  # a path effect would draw each ring by itself
        (line,) = axis.plot(x[shown], y[shown], "o", ms=size, mew=width, color=colour, fillstyle="none", zorder=4)
    return [(line, short(name, MAX_MARK_LABEL))] if name else []


def thinned(indices: Ints) -> Ints:
    """At most `MAX_POINTS` of them. They are drawn at random, since every k-th could follow a pattern."""
    if len(indices) <= MAX_POINTS:
        return indices
    return np.sort(np.random.default_rng(0).choice(indices, MAX_POINTS, replace=False))
