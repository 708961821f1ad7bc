"""Model files: a table of outcomes (CSV or Parquet), or NumPy arrays (.npz). The formats are in docs/formats.md."""

import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from torchq import checks, memory
from torchq.errors import InputError
from torchq.files import tables, writing
from torchq.mdp.arrays import LAYOUTS
from torchq.mdp.model import MDP
from torchq.mdp.space import label_from_json

NPZ_VERSION = 1
OUTCOME_ARRAYS = "state", "action", "next_state", "probability"
SHARED_COLUMNS = "reward", "cost", "terminated", "duration"  # optional in both models and logs
COMMON_ARRAYS = "rewards", "costs", "terminated", "start", "states", "actions", "coordinates"


def read_model(
    cls: type[MDP], path: str | os.PathLike[str], start: Any = None, layout: str | None = None, **table_options: Any
) -> MDP:
    path = tables.existing_file(path)
    if layout is not None:
        checks.choice("layout", layout, LAYOUTS)
    ignored: list[str] = []
    if path.suffix.lower() == ".npz":
        arguments = _read_arrays(path, layout)
    else:
        arguments, ignored = _read_outcomes(path, table_options)
    if start is not None:
        arguments["start"] = start
    try:
        mdp = (cls.from_arrays if "P" in arguments else cls.from_outcomes)(**arguments)
    except InputError as error:
        raise type(error)(f"{path}: {error}") from None
    mdp.ignored_columns = ignored
    return mdp


def read_transitions(table: tables.Table, *other_numbers: str) -> dict[str, Any]:
    """The columns that models and logs share, as keyword arguments."""
    paid = [name for name in ("reward", "cost") if name in table]
    paid = [name for name in paid if name in table.mapped] or paid
    if len(paid) != 1:
        problem = (
            "both a reward and a cost column; keep one, or choose with columns={cost: null}"
            if paid
            else "no column reward or cost; rename one, or map it with columns={reward: ...}"
        )
        raise InputError(f"{table.path} has {problem}")
    terminated = table.flags("terminated") if "terminated" in table else None
    (state, next_state), states = table.labels("state", "next_state", optional=terminated is not None and terminated)
    (action,), actions = table.labels("action")
    numbers = dict(zip([f"{paid[0]}s", *other_numbers], table.numbers(paid[0], *other_numbers), strict=True))
    return {
        "state": state,
        "action": action,
        "next_state": next_state,
        "terminated": terminated,
        "states": states,
        "actions": actions,
        "indexed": True,
    } | numbers


def _read_outcomes(path: Path, options: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    with tables.open_table(path, OUTCOME_ARRAYS, (*SHARED_COLUMNS, "start"), **options) as table:
        arguments = read_transitions(table, "probability")
        if (bad := (arguments["probability"] < 0) | (arguments["probability"] > 1 + checks.SUM_TOLERANCE)).any():
            table.refuse(int(bad.argmax()), "probability", "is not from 0 to 1")
        if "start" in table:
            weights, arguments["start"] = table.numbers("start", blank=0)[0], np.zeros(len(arguments["states"]))
            arguments["start"][arguments["state"][weights != 0]] = weights[weights != 0]
            if (bad := (weights != 0) & (weights != arguments["start"][arguments["state"]])).any():
                table.refuse(int(bad.argmax()), "start", "differs from another row of the same state")
    return arguments, table.ignored


def _read_arrays(path: Path, layout: str | None) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            memory.require(
                4 * sum(member.file_size for member in archive.infolist()),
                f"reading {path}",
                "store the model as outcomes, not as dense arrays",
            )
        with np.load(path, allow_pickle=False) as file:
            arrays = {
                {"R": "rewards", "C": "costs", "reward": "rewards", "cost": "costs"}.get(name, name): file[name]
                for name in file
            }
        labels = json.loads(str(arrays.pop("labels", "{}")))
    except InputError:
        raise
    except (ValueError, OSError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        reason = "it holds Python objects, which are never unpickled" if "pickle" in str(error) else error
        raise InputError(f"{path} is not a readable .npz file of plain arrays: {reason}") from None
    if checks.whole("the file's version", arrays.pop("version", NPZ_VERSION)) > NPZ_VERSION:
        raise InputError(f"{path} was written by a newer torchq; upgrade to read it")
    allowed = ("P", "mask", "layout") if "P" in arrays else OUTCOME_ARRAYS
    if set(arrays) - {*allowed, *COMMON_ARRAYS} or not ("P" in arrays or set(OUTCOME_ARRAYS) <= set(arrays)):
        raise InputError(
            f"{path} holds {', '.join(arrays) or 'nothing'}; expected P or {', '.join(OUTCOME_ARRAYS)}, "
            f"and optionally {', '.join(COMMON_ARRAYS)}"
        )
    if "P" in arrays:
        arrays["layout"] = layout or str(arrays.get("layout", "sas"))
    else:
        arrays["indexed"] = True
    return arrays | {
        name: range(names) if isinstance(names, int) else list(map(label_from_json, names))
        for name, names in labels.items()
    }


def write_model(mdp: MDP, path: str | os.PathLike[str]) -> None:
    suffix, outcomes = (
        checks.choice("the file's ending", Path(path).suffix.lower(), (".csv", ".parquet", ".npz")),
        mdp.outcomes,
    )
    (state, action), paid = np.divmod(outcomes.pair, mdp.n_actions), "cost" if mdp.minimize else "reward"
    columns: dict[str, Any] = dict(
        zip(OUTCOME_ARRAYS, (state, action, outcomes.next_state, outcomes.probability), strict=True)
    )
    columns |= {paid: mdp.signed(outcomes.reward), "terminated": outcomes.landing == mdp.n_states}
    if suffix == ".npz":
        labels = {
            name: mdp.description()[name] or count
            for name, count in [("states", mdp.n_states), ("actions", mdp.n_actions)]
        }
        extras: Any = {"version": NPZ_VERSION, "start": mdp.initial, "labels": json.dumps(labels, default=str)}
        extras |= {} if mdp.coordinates is None else {"coordinates": mdp.coordinates}
        with writing.replacing(path) as temporary, temporary.open("wb") as file:
            np.savez(file, **columns, **extras)
        return
    states, actions = (
        np.array(
            [
                writing.as_text(label) if suffix == ".csv" or str(label).startswith("'") else str(label)
                for label in labels
            ],
            object,
        )
        for labels in (mdp.states, mdp.actions)
    )
    columns |= {
        "state": states[state],
        "action": actions[action],
        "next_state": states[outcomes.next_state],
        "start": mdp.initial[state],
    }
    with writing.replacing(path, tables.duckdb.Error) as temporary, tables.connect() as database:
        database.register("model", columns)
        (database.table("model").write_csv if suffix == ".csv" else database.table("model").write_parquet)(
            str(temporary.resolve())
        )
