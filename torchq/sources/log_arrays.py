"""Reads the rows of a log from arrays and lists."""

import itertools
from collections.abc import Collection, Hashable, Iterable, Sized
from typing import NamedTuple, NoReturn, cast

import numpy as np

from torchq import checks
from torchq.errors import InputError
from torchq.files import dates
from torchq.files.spellings import EMPTY
from torchq.hints import EndStates, Flags, Ints, Labels, LabelsLike, Numbers
from torchq.mdp import codes
from torchq.mdp.columns import checked_columns, is_numeric, sized_column
from torchq.mdp.labels import is_missing, listed
from torchq.sources.histories import Records
from torchq.sources.times import Times


class Arrays(NamedTuple):
    """The columns that `Log` was given."""

    state: object
    action: object
    paid: tuple[str, object]  # from `payments`
    next_state: object
    terminated: object
    truncated: object
    id: object
    time: object
    counts: object


def read_records(
    given: Arrays,
    states: LabelsLike | None,
    actions: LabelsLike | None,
    indexed: bool,
    end_states: EndStates | None,
    day_first: bool | None,
) -> Records:
    """The rows, checked and with their labels turned into indices."""
    linked = given.next_state is None
    if linked and given.id is None and given.time is None:
        raise InputError("give next_state, or else id or time, so that each row is linked to the next of its history")
    name, reward = given.paid
    action = given.action
    unpaid = None
    idle = None
    if linked or end_states is not None:  # a row that is no transition needs neither
        reward, unpaid = _filled(reward)
        action, idle = _filled(action)
    state, next_state, points = _points(given, states)
    labels = states if points is None else range(len(points))
    rows = checked_columns(state, action, next_state, (name, reward), given.terminated, labels, actions, indexed)
    size = len(rows.state)
    if points is not None:
        rows = rows._replace(states=points)
    if idle is not None and unpaid is not None:
        rows = rows._replace(action=np.where(idle, EMPTY, rows.action), reward=np.where(unpaid, np.nan, rows.reward))
    quoted = given._asdict() | {"reward": given.paid[1], "count": given.counts}

    def refuse(row: int, column: str, problem: str) -> NoReturn:
        value = next(itertools.islice(cast(Iterable[object], quoted[column]), row, None))
        raise InputError(f"{name if column == 'reward' else column}[{row}] is {value}, which {problem}")

    return Records(
        rows=rows if given.id is None else rows._replace(group=_ids(sized_column("id", given.id, size))),
        linked=linked,
        ends=codes.end_flags(end_states, rows.states),
        truncated=None if given.truncated is None else checks.flags("truncated", given.truncated, (size,)),
        time=None if given.time is None else _times(sized_column("time", given.time, size), day_first),
        counts=None if given.counts is None else checks.array("count", given.counts, (size,)),
        refuse=refuse,
        fixed_states=states is not None,
        fixed_actions=actions is not None,
    )


def _filled(column: object) -> tuple[object, Flags]:
    """The column with another of its entries in place of each None, NaN or "", and where those were."""
    if not isinstance(column, Collection) or not len(column):
        return column, np.zeros(1, bool)
    if hasattr(column, "dtype") and is_numeric(column):
        numbers = np.asarray(column) if hasattr(column, "isna") else checks.array("a column", column)
        missing = numbers != numbers
        return np.where(missing, numbers.flat[missing.argmin()], numbers), missing
    entries = listed(column)
    missing = np.array([is_missing(entry) or (isinstance(entry, str) and not entry) for entry in entries])
    other = entries[missing.argmin()]
    return [other if absent else entry for entry, absent in zip(entries, missing, strict=True)], missing


def _points(given: Arrays, states: LabelsLike | None) -> tuple[object, object, Labels | None]:
    """State and next state, and None; or, for continuous readings, their indices and the different points."""
    columns = {"state": given.state} | ({} if given.next_state is None else {"next_state": given.next_state})
    readings = [_readings(name, column) for name, column in columns.items()]
    arrays = [array for array in readings if array is not None]
    continuous = len(arrays) == len(columns) and any(array.ndim == 2 or _has_fractions(array) for array in arrays)
    if states is not None or not continuous:
        plain = [_rows_as_tuples(column) for column in columns.values()]
        return plain[0], plain[-1], None
    if arrays[0].shape != arrays[-1].shape:
        raise InputError(
            f"next_state must have the shape of state, {list(arrays[0].shape)}; got {list(arrays[-1].shape)}"
        )
    size = len(arrays[0])
    tables = [array.reshape(size, -1) for array in arrays]
    if len(tables) > 1 and given.terminated is not None:
        placeholder = checks.flags("terminated", given.terminated, (size,)) & np.isnan(tables[1]).any(1)
        tables[1] = np.where(placeholder[:, None], *tables)
    for name, table in zip(columns, tables, strict=True):
        checks.reals(name, table)
    stacked = np.concatenate(tables)
    index = codes.joined([np.unique(column, return_inverse=True)[1] for column in stacked.T])
    points = stacked[codes.first_rows(index, int(index.max()) + 1)]
    labels = list(map(tuple, points.tolist())) if arrays[0].ndim == 2 else points[:, 0].tolist()
    return index[:size], index[-size:], labels


def _readings(name: str, column: object) -> Numbers | None:
    """The column as an array of numbers with one or two dimensions, if it is one. Tuples are labels already."""
    if not isinstance(column, Sized) or (isinstance(column, list | tuple) and not is_numeric(column)):
        return None
    try:
        array = checks.array(name, column)
    except InputError:
        return None
    return array if array.size and array.ndim in (1, 2) else None


def _has_fractions(array: Numbers) -> bool:
    return array.dtype.kind == "f" and bool((np.abs(array - np.rint(array)) > 0).any())


def _rows_as_tuples(column: object) -> object:
    """A table as a list of tuples. Any other column stays as it is."""
    if getattr(column, "ndim", 1) == 2:
        return list(map(tuple, np.asarray(column).tolist()))
    if isinstance(column, list) and any(isinstance(row, list) for row in column):
        return [tuple(row) if isinstance(row, list) else row for row in column]
    return column


def _ids(column: Collection[Hashable]) -> Ints:
    """Codes in the order of the ids themselves."""
    numbers = _readings("id", column)
    if numbers is not None and numbers.ndim == 1:
        checks.reals("id", numbers)
        return np.unique(numbers, return_inverse=True)[1]
    entries = listed(sized_column("id", _rows_as_tuples(column), len(column)))
    ids = sorted(set(entries), key=lambda entry: (str(entry), type(entry).__name__))
    places = {entry: place for place, entry in enumerate(ids)}
    if any(is_missing(entry) or entry == "" for entry in ids):
        row = next(row for row, entry in enumerate(entries) if is_missing(entry) or entry == "")
        raise InputError(f"id[{row}] is missing")
    return np.array([places[entry] for entry in entries])


def _times(column: Collection[Hashable], day_first: bool | None) -> Times:
    """Dates and text are read as a file's cells are, and a span of time as its seconds."""
    time = np.asarray(column)
    if time.ndim != 1:
        raise InputError(f"time must be a 1-D array; got shape {list(time.shape)}")
    if time.dtype.kind == "M":
        if np.isnat(time).any():
            raise InputError(f"time[{np.isnat(time).argmax()}] is missing")
        return Times.of(time.astype("datetime64[us]"))
    if time.dtype.kind == "m":
        return Times.of(checks.reals("time", time / np.timedelta64(1, "s")))
    if time.dtype.kind in "biuf" and dates.are_numbers([str(time[0]).removesuffix(".0")]):
        return Times.of(checks.reals("time", time))
    places: dict[object, int] = {}
    index = np.array([places.setdefault(entry, len(places)) for entry in time.tolist()])
    cells = [str(getattr(entry, "start_time", entry)).strip().removesuffix(".0") for entry in places]

    def refuse(code: int, problem: str) -> NoReturn:
        raise InputError(f"time[{(index == code).argmax()}] is {cells[code]!r}, which {problem}")

    if not dates.are_numbers(cells):
        return Times.of(dates.read(cells, day_first, refuse), index)
    try:
        numbers = np.array(cells, float)
    except ValueError:
        raise InputError("time has text that is neither a date nor a plain number") from None
    return Times.of(checks.reals("time", numbers[index]))
