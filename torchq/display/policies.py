"""Draws a policy whose states lie on a line or a plane."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from torchq import checks
from torchq.display import style
from torchq.display.lines import draw_line
from torchq.display.marks import Choices
from torchq.display.planes import are_moves, draw_plane
from torchq.display.scales import MAX_CATEGORIES, Positions, Scale, positions
from torchq.errors import InputError
from torchq.hints import ArrayLike, Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def drawable(states: Labels, coordinates: ArrayLike | None = None) -> bool:
    """Whether `draw_policy` can place these states."""
    return placed_states(states, coordinates, None) is not None


def draw_policy(
    axis: Axes,
    states: Labels,
    actions: Labels,
    policy: ArrayLike,
    *,
    coordinates: ArrayLike | None = None,
    axis_names: Sequence[str] | None = None,
    marked: ArrayLike | None = None,
    marked_label: str = "",
) -> None:
    """Draws steps on a line, and a heat map, arrows or a scatter on a plane.

    Args:
        axis: where to draw.
        states, actions: labels.
        policy: [S] indices into `actions`, with -1 for none.
        coordinates: [S,D]. By default the states lie where their labels say.
        axis_names: one for each dimension. Arrows take them for (row, column), with row 0 on top, unless they are
            named "x" and "y", or "column" and "row".
        marked: [S] flags of the states to highlight.
        marked_label: what the legend calls those.
    """
    placed = placed_states(states, coordinates, axis_names)
    if placed is None:
        raise InputError(
            "these states lie on no line or plane, so the policy cannot be drawn; that takes one or two coordinates, "
            f"labels that hold one or two numbers, or at most {MAX_CATEGORIES} states"
        )
    policy = checks.array("policy", policy, (len(states),)).astype(np.int64)
    flags = np.zeros(len(states), bool) if marked is None else checks.flags("marked", marked, (len(states),))
    acting = policy[placed.states] >= 0
    shown = placed.states[acting]
    if not len(shown):
        axis.text(0.5, 0.5, "No state has an action", horizontalalignment="center", transform=axis.transAxes)
        axis.set_axis_off()
        return
    choices = Choices.of(actions, policy[shown], flags[shown])
    scales = [scale.of(acting) for scale in placed.scales]
    if len(scales) == 1:
        entries = draw_line(axis, _titled(scales[0], "State"), choices, marked_label)
    elif are_moves(actions):
        across, down = scales if scales[0].title.casefold() in ("x", "column") else reversed(scales)
        entries = draw_plane(axis, _titled(across, "Column"), _titled(down, "Row"), choices, marked_label, moves=True)
        axis.yaxis.set_inverted(down.title.casefold() != "y")
    else:
        x = _titled(scales[0], "State, first entry")
        y = _titled(scales[1], "State, second entry")
        entries = draw_plane(axis, x, y, choices, marked_label, moves=False)
    style.legend(axis, entries)
    left_out = policy >= 0
    left_out[shown] = False
    if left_out.any():
        names = [
            f"{style.short(states[k])}: {style.short(actions[policy[k]])}" for k in np.flatnonzero(left_out).tolist()
        ]
        axis.set_title(f"Not drawn: {'; '.join(names)}", loc="right", fontsize=8, color="#555555", parse_math=False)


def placed_states(states: Labels, coordinates: ArrayLike | None, names: Sequence[str] | None) -> Positions | None:
    """The states on the one or two scales along which they differ, or None."""
    found = positions(states, None if coordinates is None else checks.array("coordinates", coordinates))
    if found is None:
        return None
    scales = found.scales
    if names is not None and len(names) == len(scales):
        scales = [scale._replace(title=str(name)) for scale, name in zip(scales, names, strict=True)]
    elif len(scales) > 2:
        scales = [_titled(scale, f"State, entry {k}") for k, scale in enumerate(scales, 1)]
    varied = [scale for scale in scales if np.ptp(scale.values) > 0] or scales[:1]
    return found._replace(scales=varied) if 1 <= len(varied) <= 2 else None


def _titled(scale: Scale, default: str) -> Scale:
    return scale._replace(title=scale.title or default)
