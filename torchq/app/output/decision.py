"""What a report leads with: what to do in each state, and what that is worth."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from torchq.app.output import figures
from torchq.app.output.figures import Drawing
from torchq.app.output.tables import Table
from torchq.display.policies import draw_policy, drawable
from torchq.display.style import PLOT_SIZE
from torchq.hints import ArrayLike, Labels

LABELS_HEIGHT = 0.4  # inches
MAX_HEIGHT = 4.6


@dataclass(frozen=True)
class Decision:
    """The first part of a report. The tables are shown in the order that they have."""

    headline: list[str]  # sentences, of which the first stands out
    table: Table
    figures: Iterable[Drawing] = ()
    highlighted: ArrayLike | None = None  # a flag for each row of the table
    cautions: list[str] = field(default_factory=list)
    highlighted_label: str = ""  # what a highlighted row means
    table_title: str = "What to do in each state"
    more_tables: Mapping[str, Table] = field(default_factory=dict)  # by title; they follow the cautions


def policy_figure(
    states: Labels,
    actions: Labels,
    policy: ArrayLike,
    *,
    coordinates: ArrayLike | None = None,
    axis_names: Sequence[str] | None = None,
    marked: ArrayLike | None = None,
    marked_label: str = "",
    caption: str = "",
) -> Iterator[Drawing]:
    """Yields what `draw_policy` makes of these arguments, unless the states cannot be drawn or only one acts."""
    if np.count_nonzero(np.asarray(policy) >= 0) < 2 or not drawable(states, coordinates):
        return
    with figures.drawing("policy", 1, caption) as drawing:
        draw_policy(
            drawing.axes[0],
            states,
            actions,
            policy,
            coordinates=coordinates,
            axis_names=axis_names,
            marked=marked,
            marked_label=marked_label,
        )
    fit_to_policy(drawing)
    yield drawing


def fit_to_policy(drawing: Drawing) -> None:
    """Makes room for a legend beside the axes, and leaves none above and below a flat grid."""
    (axis,) = drawing.axes
    width, height = PLOT_SIZE
    aspect = axis.get_aspect()
    if not isinstance(aspect, str):
        height = min(width * aspect * axis.get_data_ratio() + LABELS_HEIGHT, MAX_HEIGHT)
    drawing.figure.set_size_inches(width, height)
