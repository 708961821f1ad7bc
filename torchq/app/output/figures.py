"""A job's figures: their layout, and saving them as PNG and PDF."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from torchq.display.style import COLOURS as COLOURS
from torchq.display.style import styled
from torchq.files.writing import replacing

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.legend import Legend

PANEL_WIDTH = 4.0  # inches
PANEL_HEIGHT = 3.3
LEAST_WIDTH = 5.6
LEGEND_HEIGHT = 0.6
LEGEND_LETTERS_PER_INCH = 14
LEGEND_HANDLE_LETTERS = 8
MAX_TITLE = 60  # letters
DOTS_PER_INCH = 150


@dataclass(frozen=True)
class Drawing:
    """A figure, with the name of its files and its caption in the report."""

    name: str
    caption: str
    figure: Figure
    axes: list[Axes]

    def save(self, folder: Path) -> Path:
        """Writes both files, and returns the PNG's path."""
        with styled():
            for suffix in ".png", ".pdf":
                with replacing((folder / self.name).with_suffix(suffix)) as temporary:
                    self.figure.savefig(temporary, dpi=DOTS_PER_INCH)
                self.figure.set_layout_engine("none")  # laid out once
        return (folder / self.name).with_suffix(".png")


@contextlib.contextmanager
def drawing(name: str, panels: int, caption: str = "", legend_below: bool = False) -> Iterator[Drawing]:
    """A new figure to draw on. Its legends are added afterwards; panels with the same legend share it."""
    from matplotlib.figure import Figure

    columns = 2 if panels == 4 else min(panels, 3)
    rows = math.ceil(panels / columns)
    width = max(PANEL_WIDTH * columns, LEAST_WIDTH)
    height = PANEL_HEIGHT * rows + (LEGEND_HEIGHT if legend_below else 0)
    with styled():
        figure = Figure((width, height), layout="constrained")
        axes = [figure.add_subplot(rows, columns, k + 1) for k in range(panels)]
        yield Drawing(name, caption, figure, axes)
        for legend in _legend_below(figure, axes) if legend_below else _legends_inside(axes):
            for text in legend.get_texts():
                text.set_parse_math(False)


def title(axis: Axes, text: str) -> None:
    """Sets a panel's title, which may hold a user's label."""
    axis.set_title(text[:MAX_TITLE], parse_math=False)


def _entries(axis: Axes) -> dict[str, Artist]:
    handles, labels = axis.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


def _legend_below(figure: Figure, axes: list[Axes]) -> list[Legend]:
    entries = {label: handle for axis in axes for label, handle in _entries(axis).items()}
    if not entries:
        return []
    labels = sorted(entries, key=lambda label: label == "Predicted")
    letters = max(map(len, labels)) + LEGEND_HANDLE_LETTERS
    columns = max(1, int(LEGEND_LETTERS_PER_INCH * figure.get_figwidth() / letters))
    return [figure.legend([entries[label] for label in labels], labels, loc="outside lower center", ncols=columns)]


def _legends_inside(axes: list[Axes]) -> list[Legend]:
    legends = {}
    for axis in axes:
        entries = _entries(axis)
        if entries and tuple(entries) not in legends:
            legends[tuple(entries)] = axis.legend(entries.values(), entries)
    return list(legends.values())
