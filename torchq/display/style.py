"""The look of every figure, and users' labels in one."""

import contextlib
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # matplotlib takes half a second to import, which a job's first output need not wait for
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

# Okabe and Ito's, which are safe for colour-blind readers.
COLOURS = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"
MARKERS = "osD^vP*"
MAX_LABEL = 24  # letters
PLOT_SIZE = 6.6, 3.5  # inches
STYLE: dict[Any, object] = {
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
def styled() -> Iterator[None]:
    """A context in which to draw or save a figure."""
    import matplotlib

    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Data has no positive values")
        yield


@contextlib.contextmanager
def plotting(axis: Axes | None = None) -> Iterator[Axes]:
    """For a `plot` method: yields the given Axes, or those of a new pyplot figure, which a notebook shows."""
    if axis is not None:
        with styled():
            yield axis
        return
    from matplotlib import pyplot

    # A notebook's first figure turns on its interactive mode, which leaving `styled` would turn off again.
    figure = pyplot.figure(figsize=PLOT_SIZE, layout="constrained")
    try:
        with styled():
            yield figure.add_subplot()
    except BaseException:
        pyplot.close(figure)
        raise


def short(label: object, letters: int = MAX_LABEL) -> str:
    """A label as one printable line. A long one loses its middle, since labels often differ only at one end."""
    text = f"{label:.6g}" if isinstance(label, float) else str(label)
    if len(text) > letters:
        tail = letters // 3
        text = f"{text[: letters - tail - 1]}…{text[-tail:]}"
    return "".join(char if char.isprintable() else "?" for char in text)


def legend(axis: Axes, entries: Sequence[tuple[Artist, str]]) -> None:
    """A legend beside the axes, whose names stay text."""
    if not entries:
        return
    handles, names = zip(*entries, strict=True)
    blanks = [" "] * len(names)  # matplotlib would drop a name that starts with an underscore
    box = axis.legend(handles, blanks, loc="upper left", bbox_to_anchor=(1.01, 1))
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
