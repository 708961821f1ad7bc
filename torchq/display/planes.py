"""A policy on a plane: arrows, a heat map, or a scatter of points that lie on no lattice."""

import re
from typing import TYPE_CHECKING

import numpy as np

from torchq.display.marks import MAX_MARK_LABEL, MAX_RINGS, Choices, Legend, action_colours, rings, thinned
from torchq.display.scales import Scale
from torchq.display.style import COLOURS, short
from torchq.hints import Flags, Floats, Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_CELLS_PER_STATE = 8  # of a lattice; a sparser one is a scatter
MAX_ARROWS_ACROSS = 40
MAX_OUTLINED = 50  # cells across
FLOOR = 0.91, 0.94, 0.97, 1.0  # the colour under an arrow
MARKED_FLOOR = 1.0, 0.85, 0.5, 1.0
FAINT = 0.25  # opacity
_STRAIGHT = {
    "up north u n ↑": (0, 1),
    "down south d s ↓": (0, -1),
    "left west l w ←": (-1, 0),
    "right east r e →": (1, 0),
}
_WORDS = {word: step for words, step in _STRAIGHT.items() for word in words.split()}
DIRECTIONS = _WORDS | {  # to the right, and upwards
    first + second: (right, up)
    for first, (_, up) in _WORDS.items()
    for second, (right, _) in _WORDS.items()
    if up and right
}


def are_moves(actions: Labels) -> bool:
    """Whether some actions name a way up or down, and some a way to the side."""
    return bool(_directions(actions).any(0).all())


def grid_names(actions: Labels, shifts: Floats) -> tuple[str, str]:
    """Names for two coordinates, which each action shifts by [A,2], that make the arrows point the right way."""
    rightwards, upwards = _directions(actions).T @ shifts
    if abs(rightwards[0]) > abs(rightwards[1]):
        return ("x", "y") if upwards[1] > 0 else ("Column", "Row")
    return ("y", "x") if upwards[0] > 0 else ("Row", "Column")


def draw_plane(axis: Axes, x: Scale, y: Scale, choices: Choices, marked_label: str, moves: bool) -> Legend:
    """With `moves`, the actions are drawn as arrows where there is room for them."""
    from matplotlib.patches import Patch

    across = len(np.unique(x.values)), len(np.unique(y.values))
    on_a_lattice = across[0] * across[1] <= MAX_CELLS_PER_STATE * len(x.values) and min(across) < len(x.values)
    has_arrows = moves and max(across) <= MAX_ARROWS_ACROSS
    if has_arrows or on_a_lattice:
        x, width = x.evenly_spaced()
        y, height = y.evenly_spaced()
    x.label(axis.xaxis)
    y.label(axis.yaxis)
    if has_arrows:
        axis.set_aspect(width / height)
        _cells(axis, x.values, y.values, width, height, np.where(choices.marked[:, None], MARKED_FLOOR, FLOOR))
        entries = _arrows(axis, x.values, y.values, width, choices)
        is_named = marked_label and choices.marked.any()
        return [*entries, (Patch(color=MARKED_FLOOR), short(marked_label, MAX_MARK_LABEL))] if is_named else entries
    palette, entries = action_colours(axis, choices)
    if not on_a_lattice:
        return entries + _points(axis, x.values, y.values, palette[choices.taken], choices.marked, marked_label)
    _cells(axis, x.values, y.values, width, height, palette[choices.taken])
    return entries + rings(axis, x.values, y.values, choices.marked, marked_label)


def _points(axis: Axes, x: Floats, y: Floats, colours: Floats, marked: Flags, marked_label: str) -> Legend:
    """Many rings would hide the colours, so then the points that are not marked are made faint instead."""
    from matplotlib.patches import Patch

    is_crowded = marked.sum() > MAX_RINGS
    colours[~marked, 3] = FAINT if is_crowded else 1
    shown = thinned(np.arange(len(x)))
    axis.scatter(x[shown], y[shown], np.clip(20_000 / len(shown), 5, 36), colours[shown], linewidths=0, rasterized=True)
    if not is_crowded:
        return rings(axis, x, y, marked, marked_label)
    return [(Patch(color="none"), short(f"Strong: {marked_label.lower()}", MAX_MARK_LABEL))] if marked_label else []


def _directions(actions: Labels) -> Floats:
    """[A,2]: each action's way to the right and upwards, which is 0 if it names none."""
    words = [re.sub(r"^(move|go)|[\s_-]", "", str(action).casefold()) for action in actions]
    return np.array([DIRECTIONS.get(word, (0, 0)) for word in words], float)


def _cells(axis: Axes, x: Floats, y: Floats, width: float, height: float, colours: Floats) -> None:
    """Fills each state's cell, and leaves the other cells blank."""
    column = np.rint((x - x.min()) / width).astype(np.int64)
    row = np.rint((y - y.min()) / height).astype(np.int64)
    image = np.zeros((row.max() + 1, column.max() + 1, 4), np.uint8)
    image[row, column] = np.rint(255 * colours)
    left, right = _edges(x, width)
    bottom, top = _edges(y, height)
    axis.imshow(image, origin="lower", extent=(left, right, bottom, top), aspect="auto", interpolation="nearest")
    axis.grid(False)
    if max(image.shape[:2]) <= MAX_OUTLINED:
        axis.vlines(np.linspace(left, right, image.shape[1] + 1), bottom, top, "white", linewidth=0.6)
        axis.hlines(np.linspace(bottom, top, image.shape[0] + 1), left, right, "white", linewidth=0.6)
    axis.set(xlim=(left, right), ylim=(bottom, top))


def _edges(values: Floats, width: float) -> tuple[float, float]:
    return values.min() - width / 2, values.max() + width / 2


def _arrows(axis: Axes, x: Floats, y: Floats, width: float, choices: Choices) -> Legend:
    """An action that is no move, such as waiting, is a dot that the legend names."""
    directions = _directions(choices.actions)
    lengths = np.hypot(*directions.T)
    moving = lengths[choices.taken] > 0
    right, up = (directions / np.maximum(lengths, 1)[:, None])[choices.taken[moving]].T
    if moving.any():
        sizes = {"width": 0.07 * width, "scale": 1.6 / width, "headlength": 4, "headaxislength": 3.5}
        axis.quiver(x[moving], y[moving], right, up, color=COLOURS[0], pivot="mid", units="x", data=None, **sizes)
    entries: Legend = []
    for k, action in enumerate(np.flatnonzero(lengths == 0).tolist()):
        here = choices.taken == action
        (dots,) = axis.plot(x[here], y[here], "o", color=COLOURS[1 + k % (len(COLOURS) - 1)], markersize=5)
        entries.append((dots, short(choices.actions[action])))
    return entries
