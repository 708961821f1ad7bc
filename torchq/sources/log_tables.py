"""Reads the rows of a log from a file or a data frame."""

import contextlib
from typing import NoReturn

import numpy as np

from torchq.errors import InputError
from torchq.files import headers
from torchq.files.spellings import MISSING_WORDS, narrow
from torchq.files.tables import Table
from torchq.hints import EndStates, Flags, Ints, LabelsLike
from torchq.mdp import codes
from torchq.mdp.columns import Columns
from torchq.mdp.files import SHARED_COLUMNS, payment_column
from torchq.mdp.state_columns import in_order_given, read_states
from torchq.sources.histories import Records
from torchq.sources.times import Times

REQUIRED = "state", "action"
OPTIONAL = "next_state", *SHARED_COLUMNS, "count"
ON_REQUEST = "id", "time", "truncated"


def read_records(
    table: Table,
    states: LabelsLike | None,
    actions: LabelsLike | None,
    end_states: EndStates | None,
    day_first: bool | None,
) -> Records:
    """The rows of a table that was opened with `REQUIRED`, `OPTIONAL` and `ON_REQUEST`."""
    linked = "next_state" not in table
    if linked:
        _take_history_columns(table)
    paid = payment_column(table)
    terminated = table.flags("terminated") if "terminated" in table else None
    state, next_state, labels, ends = read_states(table, terminated, end_states, states)
    coded, action_labels = table.labels("action", missing=MISSING_WORDS if linked or ends.any() else ())
    if actions is not None:
        coded, action_labels = in_order_given(table.origin, "actions", coded, action_labels, actions)
    reward, *count = table.numbers(paid, *table.parts("count"), unchecked=[paid])
    group = _ids(table) if "id" in table else None
    truncated = table.flags("truncated") if "truncated" in table else None
    if not linked:
        group = _incidental_ids(table) if group is None else group
        truncated = _incidental_truncation(table) if truncated is None and group is not None else truncated
    ended = np.zeros(len(state), bool) if terminated is None else terminated

    def refuse(row: int, name: str, problem: str) -> NoReturn:
        table.refuse(row, paid if name == "reward" else name, problem)

    return Records(
        rows=Columns(state, coded[0], next_state, reward, ended, labels, action_labels, group=group),
        linked=linked,
        ends=ends,
        truncated=truncated,
        time=Times.of(*table.times("time", day_first)) if "time" in table else None,
        counts=count[0] if count else None,
        refuse=refuse,
        fixed_states=states is not None,
        fixed_actions=actions is not None,
    )


def _take_history_columns(table: Table) -> None:
    """Finds the columns that link rows, and refuses a table in which one seems to go unread."""
    for name in ON_REQUEST:
        table.take(name, name, as_content=True)
    if "time" not in table:
        table.take("time", "date", as_content=True)
    elif "time" not in table.mapped and "date" in map(headers.plain, table.ignored):
        raise InputError(
            f"{table.origin} has both a date and a time column; choose one with columns={{time: date}}, "
            "or join them with columns={time: [date, time]}"
        )
    if "id" not in table and "time" not in table and "id" not in table.mapped:
        likely = list(filter(headers.names_an_id, table.ignored))
        raise InputError(
            f"{table.origin} has no column next_state, nor an id or a time by which to link its rows; "
            f"its other columns are: {headers.listing(table.ignored)}. Map the one that says whose history a row is "
            f"part of, with columns={{id: {likely[0] if len(likely) == 1 else '...'}}}, or map next_state or time. "
            "If all rows are one history, in order, give columns={id: null}"
        )
    table.refuse_misnamed(*ON_REQUEST)
    table.refuse_misnamed("terminated", like="departure")


def _ids(table: Table) -> Ints:
    group = codes.joined([codes.dense(table.ids(name))[1] for name in table.parts("id")])
    return group.astype(narrow(int(group.max())))


def _incidental_ids(table: Table) -> Ints | None:
    """Beside `next_state`, a column that happens to be named id groups the rows if it can, and is otherwise ignored."""
    with contextlib.suppress(InputError):
        table.take("id", "id", as_content=False)
        if "id" in table:
            group = _ids(table)
            if int(group.max()) + 1 < len(group):  # or else it numbers the rows
                return group
    table.release("id")
    return None


def _incidental_truncation(table: Table) -> Flags | None:
    """Beside `next_state`, truncation only says where episodes start, so a column that is no flag is ignored."""
    with contextlib.suppress(InputError):
        table.take("truncated", "truncated", as_content=False)
        if "truncated" in table:
            return table.flags("truncated")
    table.release("truncated")
    return None
