"""Where states lie in a drawing: by their coordinates, or else by what their labels say."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from torchq.display import reading
from torchq.display.order import natural_ranks, picked
from torchq.display.style import short
from torchq.hints import Flags, Floats, Ints, Labels

if TYPE_CHECKING:
    from matplotlib.axis import Axis

MAX_CATEGORIES = 30
MAX_ODD_STATES = 5  # such as "sold" among prices, which a drawing may leave out
MAX_TICKS = 30
LETTERS_ACROSS = 70  # that fit side by side under the axes
LATTICE_ROUNDING = 1e-3  # of a cell


class Scale(NamedTuple):
    """One dimension of the states."""

    values: Floats  # for each state
    title: str = ""
    names: Labels | None = None  # of 0, 1, 2, ..., if the values only number categories

    def of(self, chosen: Ints | Flags) -> Scale:
        """The scale for some of the states."""
        return self._replace(values=self.values[chosen])

    def evenly_spaced(self) -> tuple[Scale, float]:
        """The scale and the width of its cells. Values that lie on no even lattice become categories."""
        levels, ranks = np.unique(self.values, return_inverse=True)
        width = float(np.diff(levels).min()) if len(levels) > 1 else 1.0
        cells = (levels - levels[0]) / width
        if self.names or (cells[-1] < 4 * len(levels) and np.abs(cells - cells.round()).max() < LATTICE_ROUNDING):
            return self, width
        return Scale(ranks.astype(float), self.title, levels.tolist()), 1.0

    def label(self, axis: Axis) -> None:
        """Gives a figure's x or y axis its title and ticks."""
        from matplotlib.ticker import MaxNLocator

        axis.set_label_text(short(self.title, 2 * MAX_TICKS), parse_math=False)
        if self.names is None:
            if (self.values == self.values.round()).all():
                axis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
            return
        across = axis is axis.axes.xaxis
        ticks = range(0, len(self.names), -(-len(self.names) // (MAX_TICKS if across else MAX_TICKS // 2)))
        names = [short(self.names[tick]) for tick in ticks]
        axis.set_ticks(ticks, names, parse_math=False)
        if across and len(names) * (max(map(len, names)) + 1) > LETTERS_ACROSS:
            for text in axis.get_ticklabels():
                text.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")


class Positions(NamedTuple):
    """The states that have a place, and the scales on which they have it."""

    states: Ints
    scales: list[Scale]


def positions(states: Labels, coordinates: Floats | None) -> Positions | None:
    """None if the labels say nothing about places, and are too many to be listed."""
    everything = np.arange(len(states))
    if not len(states):
        return None
    if coordinates is not None:
        columns = np.asarray(coordinates, float).reshape(len(states), -1).T
        titles = getattr(states[0], "_fields", ())  # a named tuple's
        titles = titles if len(titles) == len(columns) else [""] * len(columns)
        return Positions(everything, list(map(Scale, columns, titles, strict=True)))
    numbers = reading.as_numbers(states)
    if numbers is not None:
        return Positions(everything, [Scale(numbers.astype(float))])
    labels = reading.as_tuples(states)
    lengths = np.array([len(label) if isinstance(label, tuple) else 0 for label in labels])
    usual = np.flatnonzero(lengths == np.bincount(lengths).argmax())
    if lengths[usual[0]] and len(states) - len(usual) <= MAX_ODD_STATES:
        scales = _of_tuples(picked(labels, usual))
        return None if scales is None else Positions(usual, scales)
    return _of_text(states)


def _of_tuples(labels: Labels) -> list[Scale] | None:
    tuples = [label for label in labels if isinstance(label, tuple)]
    scales = []
    for k, title in enumerate(getattr(tuples[0], "_fields", [""] * len(tuples[0]))):
        entries = [label[k] for label in tuples]
        numbers = None if isinstance(entries[0], bool) else reading.as_numbers(entries)
        if numbers is not None:
            scales.append(Scale(numbers.astype(float), title))
            continue
        ranks, names = natural_ranks(entries)
        if len(names) > MAX_CATEGORIES and reading.NUMBER_OR_END.search(str(names[0])) is None:
            return None
        scales.append(Scale(ranks.astype(float), title, names))
    return scales


def _of_text(labels: Labels) -> Positions | None:
    """Labels that differ only in their numbers lie at those. A few of any other kind are categories."""
    texts, before, numbers = reading.pieces(labels)
    sample = before[:: max(1, len(labels) // 100)].tolist()
    pattern = Counter(map(tuple, sample)).most_common(1)[0][0]
    usual = np.flatnonzero((before == pattern).all(1) & ~np.isnan(numbers[:, 0]))
    scales = [
        Scale(column, texts[text].strip(" ,;:=_-#|/([{"))
        for column, text in zip(numbers[usual].T, pattern, strict=True)
        if len(usual) > 1 and np.isfinite(column).all() and np.ptp(column) > 0
    ]
    are_ranges = len(scales) > 1 and len(np.unique(scales[0].values)) == len(usual)  # "0-9", "10-19", ...
    odd = len(labels) - len(usual)
    if len(labels) <= MAX_CATEGORIES and (are_ranges or not scales or (odd and len(scales) == 1)):
        ranks, names = natural_ranks(labels)
        return Positions(np.arange(len(labels)), [Scale(ranks.astype(float), "", names)])
    if not scales or odd > MAX_ODD_STATES:
        return None
    return Positions(usual, scales[:1] if are_ranges else scales)
