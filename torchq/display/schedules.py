"""Draws a policy that changes by period."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from torchq.display import style
from torchq.display.marks import Choices
from torchq.display.order import natural_ranks
from torchq.display.planes import draw_plane
from torchq.display.policies import draw_policy, placed_states
from torchq.display.scales import Positions, Scale
from torchq.hints import Floats, Ints, Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ACROSS = 600  # periods, and states; of more, every k-th is drawn


def draw_schedule(
    axis: Axes,
    states: Labels,
    actions: Labels,
    policy: Ints,
    period: int | None,
    coordinates: Floats | None,
    axis_names: Sequence[str] | None,
) -> None:
    """A heat map of [T,S] actions by period and state, or one period's policy. States on a plane leave no choice."""
    placed = placed_states(states, coordinates, axis_names)
    if period is not None or (placed and len(placed.scales) == 2):
        draw_policy(axis, states, actions, policy[period or 0], coordinates=coordinates, axis_names=axis_names)
        axis.set_title(f"Period {period or 0}", loc="left")
        return
    if placed is None or len(placed.states) < len(states):
        ranks, names = natural_ranks(states)
        placed = Positions(np.arange(len(states)), [Scale(ranks.astype(float), "", names)])
    (scale,) = placed.scales
    acting = np.flatnonzero((policy >= 0).any(0))
    rows = _spread(acting[np.argsort(scale.values[acting], kind="stable")])
    periods = _spread(np.arange(len(policy)))
    cells = policy[np.ix_(periods, rows)]
    across, down = np.nonzero(cells >= 0)
    x = Scale(periods[across].astype(float), "Period")
    y = scale.of(rows[down])._replace(title=scale.title or "State")
    choices = Choices.of(actions, cells[across, down], np.zeros(len(across), bool))
    style.legend(axis, draw_plane(axis, x, y, choices, "", moves=False))


def _spread(indices: Ints) -> Ints:
    return indices[:: -(-len(indices) // MAX_ACROSS)]
