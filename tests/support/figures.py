"""Catches a job's figures as they are saved, and checks the files."""

import contextlib
import re
import zlib
from unittest import mock

import matplotlib.image
from matplotlib.figure import Figure

LEAST_INK = 0.005  # the share of an image that is darker than the grid


def unsaved():
    """A context in which figures become empty files. Rendering them is most of a small job's time."""
    return mock.patch.object(Figure, "savefig", lambda _, path, **__: path.touch())


@contextlib.contextmanager
def captured():
    """Yields a list, to which each figure is added when it is first saved."""
    saved = []
    save = Figure.savefig

    def recording(figure, *arguments, **options):
        if figure not in saved:
            saved.append(figure)
        save(figure, *arguments, **options)

    with mock.patch.object(Figure, "savefig", recording):
        yield saved


def assert_png_is_drawn(path, figure=None):
    """The file decodes and is not blank. Given its figure, neither is the inside of any panel."""
    inked = matplotlib.image.imread(path, "png")[::-1, :, :3].min(2) < 0.8
    assert LEAST_INK < inked.mean() < 0.5
    height, width = inked.shape
    for k, axis in enumerate(figure.axes if figure else []):
        box = axis.get_position().expanded(0.95, 0.95)  # without the spines
        inside = inked[int(box.y0 * height) : int(box.y1 * height), int(box.x0 * width) : int(box.x1 * width)]
        assert inside.any(), f"panel {k} is blank"


def assert_pdf_is_drawn(path):
    """The file is whole, and has one page on which lines are stroked and text is set."""
    content = path.read_bytes()
    assert content.startswith(b"%PDF")
    assert content.rstrip().endswith(b"%%EOF")
    (number,) = re.findall(rb"/Contents (\d+) 0 R", content)
    stream = re.search(rb"\n" + number + rb" 0 obj.*?stream\n(.*?)\nendstream", content, re.DOTALL)[1]
    assert {b"l", b"S", b"BT"} <= set(zlib.decompress(stream).split())
