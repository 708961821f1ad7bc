"""Columns of labels as codes: joining several into one, numbering them anew, and finding labels by name."""

import difflib
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from torchq.errors import InputError
from torchq.files.dates import NUMERAL
from torchq.files.spellings import narrow
from torchq.hints import EndStates, Flags, Ints, Labels
from torchq.mdp.labels import listed

SLOTS_PER_ROW = 4  # up to which codes are numbered through a table, and not by sorting
LISTED_LABELS = 8  # in a message


def dense(codes: Ints) -> tuple[Ints, Ints]:
    """The codes that occur, in rising order, and each row's index among them. No code may be negative."""
    if int(codes.max()) >= SLOTS_PER_ROW * len(codes):
        return np.unique(codes, return_inverse=True)
    used = np.zeros(int(codes.max()) + 1, bool)
    used[codes] = True
    return np.flatnonzero(used), codes if used.all() else (used.cumsum() - 1).astype(codes.dtype)[codes]


def joined(parts: Sequence[Ints]) -> Ints:
    """One code for each combination of several codes, in their lexical order. It is dense if a single part is."""
    codes = parts[0]
    for part in parts[1:]:
        codes = dense(codes.astype(np.int64) * (int(part.max()) + 1) + part)[1]
    return codes


def first_rows(codes: Ints, size: int) -> Ints:
    """The first row with each code, or the number of rows for a code that none has."""
    first = np.full(size, len(codes))
    np.minimum.at(first, codes, np.arange(len(codes)))
    return first


def renumbered(labels: Labels, *columns: Ints) -> tuple[list[Ints], Labels]:
    """The columns, with only the labels that they use. Text is put in order of appearance, and numbers keep theirs."""
    if isinstance(labels, range):
        return list(columns), labels
    codes = np.concatenate(columns) if len(columns) > 1 else columns[0]
    first = first_rows(codes, len(labels))
    used = np.flatnonzero(first < len(codes))
    if any(isinstance(part, str) for code in used.tolist() for part in parts_of(labels[code])):
        used = used[np.argsort(first[used])]
    place = np.zeros(len(labels), narrow(len(labels)))
    place[used] = np.arange(len(used))
    return [place[column] for column in columns], [labels[code] for code in used.tolist()]


def parts_of(label: object) -> Sequence[Hashable]:
    """The entries of a tuple, or any other label alone."""
    return label if isinstance(label, tuple | list) else (label,)


def spelled(label: object) -> tuple[str, ...]:
    """A label as it is matched with one from a file, where 0.5 is text."""
    return tuple(map(str, parts_of(label)))


def end_flags(end_states: EndStates | None, labels: Labels) -> Flags:
    """[S]: the states that are named. Among tuples, a word names every state of which it is a part."""
    ends = np.zeros(len(labels), bool)
    if end_states is None:
        return ends
    codes: dict[tuple[str, ...], list[int]] = {}
    for code, label in enumerate(labels):
        words = [(part,) for part in parts_of(label) if isinstance(part, str) and part and not NUMERAL.fullmatch(part)]
        for key in {spelled(label), _loosely_spelled(label), *words}:
            codes.setdefault(key, []).append(code)
    for name in _names(end_states, labels):
        found = codes.get(spelled(name)) or codes.get(_loosely_spelled(name))
        if not found:
            raise InputError(f"end_states has {name!r}, which is not among the states ({_suggestion(name, codes)})")
        ends[found] = True
    return ends


def _loosely_spelled(label: object) -> tuple[str, ...]:
    """3.0 is 3, and a no-break space is a space."""
    return tuple(" ".join(part.removesuffix(".0").split()) for part in spelled(label))


def _names(end_states: object, labels: Labels) -> list[object]:
    """A tuple is one name if it is itself a state."""
    if isinstance(end_states, str) or not isinstance(end_states, Iterable):
        return [end_states]
    if isinstance(end_states, tuple) and len(end_states) > 1 and spelled(end_states) in map(spelled, labels):
        return [end_states]
    return listed(end_states)


def _suggestion(name: object, known: Iterable[tuple[str, ...]]) -> str:
    texts = [key[0] if len(key) == 1 else f"({', '.join(key)})" for key in known]
    by_lower = {text.lower(): text for text in texts}
    close = difflib.get_close_matches(str(name).lower(), by_lower, 1)
    return f"did you mean {by_lower[close[0]]}?" if close else f"they include {', '.join(texts[:LISTED_LABELS])}"
