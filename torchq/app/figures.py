"""The look of every figure, and saving it as PNG and PDF."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torchq.files.writing import replacing

COLOURS = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
)  # Okabe and Ito's, safe for colour-blind readers
MARKERS = "osD^vP*"
PANEL = 4.0, 3.3  # inches
STYLE: Any = {
    "font.size": 10,
    "axes.titlesize": 10,
    "legend.fontsize": 8.5,
    "legend.framealpha": 0.85,
    "legend.edgecolor": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "axes.axisbelow": True,
    "lines.linewidth": 1.6,
}


@contextlib.contextmanager
def drawing(stem: Path, panels: int, images: list[Path], legend_below: bool = False) -> Iterator[list[Any]]:
    """Yields the panels' axes, then saves the figure and adds its PNG to `images`.

    Panels with the same legend share it.
    """
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Data has no positive values")
        columns = 2 if panels == 4 else min(panels, 3)
        rows = -(-panels // columns)
        figure = Figure((max(PANEL[0] * columns, 5.6), PANEL[1] * rows + 0.6 * legend_below), layout="constrained")
        axes = [figure.add_subplot(rows, columns, k + 1) for k in range(panels)]
        yield axes
        _legends(figure, axes, legend_below)
        for suffix in ".png", ".pdf":
            with replacing(stem.with_suffix(suffix)) as temporary:
                figure.savefig(temporary, dpi=150)
            figure.set_layout_engine("none")  # laid out once
    images.append(stem.with_suffix(".png"))


def title(axis: Any, text: str) -> None:
    axis.set_title(text[:60], parse_math=False)  # it may hold a user's label


def _legends(figure: Any, axes: list[Any], below: bool) -> None:
    entries = [dict(zip(*axis.get_legend_handles_labels()[::-1], strict=True)) for axis in axes]
    legends = []
    if below:
        joined = {label: handle for entry in entries for label, handle in entry.items()}
        joined = dict(sorted(joined.items(), key=lambda item: item[0] == "Predicted"))
        width = max(map(len, joined), default=1) + 8
        legends = (
            [
                figure.legend(
                    joined.values(),
                    joined,
                    loc="outside lower center",
                    ncols=max(1, int(14 * figure.get_figwidth() / width)),
                )
            ]
            if joined
            else []
        )
    for k, (axis, entry) in enumerate(zip(axes, entries, strict=True)):
        if entry and not below and not any(list(entry) == list(earlier) for earlier in entries[:k]):
            legends.append(axis.legend(entry.values(), entry))
    for text in (text for legend in legends for text in legend.get_texts()):
        text.set_parse_math(False)
