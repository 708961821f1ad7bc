"""Model files: a table of outcomes, or NumPy arrays (.npz). The formats are in docs/formats.md."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import duckdb
import numpy as np
from numpy.typing import NDArray

from torchq import checks, memory
from torchq.errors import InputError
from torchq.files import loading, tables, writing
from torchq.files.database import connect
from torchq.files.spellings import EMPTY
from torchq.hints import EndStates, FilePath, Floats, Ints, Labels, Numbers, TableLike, TableOptions
from torchq.mdp.arguments import Start
from torchq.mdp.arrays import LAYOUTS
from torchq.mdp.labels import label_from_json
from torchq.mdp.outcomes import Outcomes
from torchq.mdp.space import Space
from torchq.mdp.state_columns import read_states

NPZ_VERSION = 1
NPZ_MEMORY_PER_BYTE = 4  # of the unpacked arrays, while the model is built
NPZ_SYNONYMS = {"R": "rewards", "C": "costs", "reward": "rewards", "cost": "costs"}
OUTCOME_ARRAYS = "state", "action", "next_state", "probability"
SHARED_COLUMNS = "reward", "cost", "terminated", "duration"  # optional in both models and logs
COMMON_ARRAYS = "rewards", "costs", "terminated", "start", "states", "actions", "coordinates"


class ModelFile(NamedTuple):
    """What a model file holds, before it is checked as a model."""

    path: str  # or what messages call a data frame
    arguments: dict[str, Any]  # of `MDP.from_arrays` if they include P, and otherwise of `MDP.from_outcomes`
    ignored_columns: list[str]


def read_model(
    path: TableLike,
    start: Start | None = None,
    layout: str | None = None,
    end_states: EndStates | None = None,
    **table_options: Unpack[TableOptions],
) -> ModelFile:
    """Reads a model from a file or a data frame. `start` and `layout`, if given, replace the file's own."""
    if layout is not None:
        checks.choice("layout", layout, LAYOUTS)
    if isinstance(path, str | os.PathLike) and Path(path).suffix.lower() == ".npz":
        if end_states is not None:
            raise InputError(f"end_states is for tables; in {path}, mark the outcomes that end as terminated")
        file = _read_npz(loading.existing_file(path), layout)
    else:
        file = _read_table(path, end_states, table_options)
    if start is not None:
        file.arguments["start"] = start
    return file


def write_model(path: FilePath, space: Space, outcomes: Outcomes, initial: Floats) -> None:
    """Writes a model's outcomes and start distribution as .csv, .parquet or .npz, by the path's ending."""
    suffix = checks.choice("the file's ending", Path(path).suffix.lower(), (".csv", ".parquet", ".npz"))
    state, action = np.divmod(outcomes.pair, space.n_actions)
    paid = "cost" if space.minimize else "reward"
    columns: dict[str, Numbers] = {
        "state": state,
        "action": action,
        "next_state": outcomes.next_state,
        "probability": outcomes.probability,
        paid: space.signed(outcomes.reward),
        "terminated": outcomes.landing == space.n_states,
    }
    if suffix == ".npz":
        _write_npz(path, space, columns, initial)
        return
    states = _label_cells(space.states, suffix)
    actions = _label_cells(space.actions, suffix)
    labelled = {"state": states[state], "action": actions[action], "next_state": states[outcomes.next_state]}
    _write_table(path, suffix, {**columns, **labelled, "start": initial[state]})


def payment_column(table: tables.Table) -> str:
    """Which of `reward` and `cost` to read. One that the user mapped comes before the other."""
    present = [name for name in ("reward", "cost") if name in table]
    if not present:
        raise InputError(
            f"{table.origin} has no column reward or cost; rename one, or map it with columns={{reward: ...}}"
        )
    chosen = [name for name in present if name in table.mapped] or present
    if len(chosen) > 1:
        raise InputError(
            f"{table.origin} has both a reward and a cost column; keep one, or choose with columns={{cost: null}}"
        )
    return chosen[0]


def _read_table(source: TableLike, end_states: EndStates | None, options: TableOptions) -> ModelFile:
    with tables.open_table(source, OUTCOME_ARRAYS, (*SHARED_COLUMNS, "start"), **options) as table:
        paid = payment_column(table)
        terminated = table.flags("terminated") if "terminated" in table else None
        state, next_state, states, ends = read_states(table, terminated, end_states)
        (action,), actions = table.labels("action")
        table.refuse_any(action == EMPTY, "action", "is empty")
        amounts, probability = table.numbers(paid, "probability")
        outside = (probability < 0) | (probability > 1 + checks.SUM_TOLERANCE)
        table.refuse_any(outside, "probability", "is not from 0 to 1")
        if ends.any():
            problem = "is paid in an end state, where nothing follows; pay it on the rows that lead there"
            table.refuse_any(ends[state] & (amounts != 0), paid, problem)
            terminated = ends[state] | ends[next_state] | (False if terminated is None else terminated)
        arguments = {
            "state": state,
            "action": action,
            "next_state": next_state,
            "probability": probability,
            f"{paid}s": amounts,
            "terminated": terminated,
            "states": states,
            "actions": actions,
            "indexed": True,
        }
        if "start" in table:
            arguments["start"] = _read_start(table, state, len(states))
        return ModelFile(table.origin, arguments, table.ignored)


def _read_start(table: tables.Table, state: Ints, n_states: int) -> Floats:
    """The start distribution. A state's weight may be on any of its rows, with the others blank or 0."""
    (weights,) = table.numbers("start", blank=0)
    given = weights != 0
    start = np.zeros(n_states)
    start[state[given]] = weights[given]
    table.refuse_any(given & (weights != start[state]), "start", "differs from another row of the same state")
    return start


def _read_npz(path: Path, layout: str | None) -> ModelFile:
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        memory.require(
            NPZ_MEMORY_PER_BYTE * size, f"reading {path}", "store the model as outcomes, not as dense arrays"
        )
        with np.load(path, allow_pickle=False) as file:
            arguments = {NPZ_SYNONYMS.get(name, name): file[name] for name in file}
        labels = json.loads(str(arguments.pop("labels", "{}")))
    except InputError:
        raise
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        reason = "it holds Python objects, which are never unpickled" if "pickle" in str(error) else error
        raise InputError(f"{path} is not a readable .npz file of plain arrays: {reason}") from None
    if checks.whole("the file's version", arguments.pop("version", NPZ_VERSION)) > NPZ_VERSION:
        raise InputError(f"{path} was written by a newer torchq; upgrade to read it")
    _require_model_arrays(path, list(arguments))
    if "P" in arguments:
        arguments["layout"] = layout or str(arguments.get("layout", "sas"))
    else:
        arguments["indexed"] = True
    for name, saved in labels.items():
        arguments[name] = range(saved) if isinstance(saved, int) else list(map(label_from_json, saved))
    return ModelFile(str(path), arguments, [])


def _require_model_arrays(path: Path, names: list[str]) -> None:
    required = {"P"} if "P" in names else set(OUTCOME_ARRAYS)
    optional = {"mask", "layout", *COMMON_ARRAYS} if "P" in names else set(COMMON_ARRAYS)
    if not required <= set(names) <= required | optional:
        raise InputError(
            f"{path} holds {', '.join(names) or 'nothing'}; expected P or {', '.join(OUTCOME_ARRAYS)}, "
            f"and optionally {', '.join(COMMON_ARRAYS)}"
        )


def _write_npz(path: FilePath, space: Space, columns: dict[str, Numbers], initial: Floats) -> None:
    """Labels are kept as JSON, in which a count stands for the labels 0, 1, 2 and so on."""
    description = space.description()
    labels = {"states": description["states"] or space.n_states, "actions": description["actions"] or space.n_actions}
    arrays: dict[str, Any] = {
        **columns,
        "version": NPZ_VERSION,
        "start": initial,
        "labels": json.dumps(labels, default=str),
    }
    if space.coordinates is not None:
        arrays["coordinates"] = space.coordinates
    with writing.replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def _write_table(path: FilePath, suffix: str, columns: dict[str, Numbers | NDArray[np.object_]]) -> None:
    with writing.replacing(path, duckdb.Error) as temporary, connect() as database:
        database.register("model", columns)
        if suffix == ".csv":
            database.table("model").write_csv(str(temporary.resolve()))
        else:
            database.table("model").write_parquet(str(temporary.resolve()))


def _label_cells(labels: Labels, suffix: str) -> NDArray[np.object_]:
    """Labels as text. Parquet needs no guard against formulas, but a label's own apostrophe must survive reading."""
    cells = [
        writing.as_text(label) if suffix == ".csv" or str(label).startswith("'") else str(label) for label in labels
    ]
    return np.array(cells, object)
