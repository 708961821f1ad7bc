"""What follows a sweep: its shards are merged, and its jobs are set side by side."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from torchq.app import build, console, figures, plots, results, resume
from torchq.app.folder import Folder
from torchq.app.settings import flat
from torchq.app.tracking import Tracker
from torchq.errors import TorchqError
from torchq.training import checkpoint
from torchq.training.record import History

COLUMNS = {
    "sup": "errors.sup.mean",
    "predicted_sup": "prediction.errors.sup",
    "span": "errors.span.mean",
    "mse": "errors.mse.mean",
}
COLUMNS |= {
    "optimal_share": "policy.optimal_share",
    "average": "average.mean",
    "return": "return.mean",
    "reward": "reward.mean",
    "updates_per_second": "speed.updates_per_second",
}


def conclude(root: Path) -> None:
    folders = sorted(
        (path for path in root.iterdir() if path.is_dir() and not path.name.startswith(".")),
        key=lambda path: (len(path.name), path.name),
    )
    failures = [json.loads(path.read_text()) for folder in folders for path in folder.glob("failure.json")]
    failures = [f"{' '.join(failure['overrides'])}: {failure['error']}" for failure in failures]
    unfinished = [
        folder
        for folder in folders
        if (folder / "config.yaml").exists()
        and not (folder / "summary.json").exists()
        and not (folder / "failure.json").exists()
    ]
    merged = _merge_shards(root, unfinished, failures)
    finished = [folder for folder in [*folders, *merged] if (folder / "summary.json").exists()]
    if len(finished) > 1 or (finished and not merged):
        _compare(Folder(root), finished, failures)
    if failures:
        raise TorchqError(
            f"{len(failures)} of the sweep's jobs failed, and the others' results are in {root}. The first: "
            f"{failures[0]}"
        )


def _merge_shards(root: Path, folders: list[Path], failures: list[str]) -> list[Path]:
    """Each complete set of shards becomes one ordinary result."""
    groups: dict[str, list[Any]] = {}
    for folder in folders:
        agent, state = resume.stored(folder) if (folder / checkpoint.FILE_NAME).exists() else (None, {})
        if agent is None or agent.steps < state["options"]["steps"] or state["options"]["shard"] is None:
            failures.append(f"the job in {folder} did not finish")
        else:
            groups.setdefault(json.dumps(state["options"] | {"shard": None, "shards": 1}), []).append(
                (state["options"]["shard"], agent, state)
            )
    merged = []
    for k, (key, members) in enumerate(groups.items()):
        _, agents, states = zip(*sorted(members, key=lambda member: member[0]), strict=True)
        if len(agents) < states[0]["options"]["shards"]:
            failures.append(
                f"only {len(agents)} of {states[0]['options']['shards']} shards finished, so they are not merged"
            )
            continue
        options, target = json.loads(key), Folder(root if len(groups) == 1 else root / f"merged{k}")
        run = resume.Run(
            options,
            build.problem(options),
            checkpoint.merged(list(agents)),
            History.merged([History(**state["history"]) for state in states]),
            None,
        )
        target.claim(options)
        run.save(target)
        print()
        with Tracker(options, target) as tracker:
            results.publish(run, target, tracker)
        merged.append(target.path)
    return merged


def _compare(root: Folder, folders: list[Path], failures: list[str]) -> None:
    summaries = [json.loads((folder / "summary.json").read_text("utf-8")) for folder in folders]
    settings, numbers = [flat(summary["settings"]) for summary in summaries], [flat(summary) for summary in summaries]
    varied = [key for key in settings[0] if len({repr(each.get(key, settings[0][key])) for each in settings}) > 1]
    table: dict[str, Any] = {"job": [folder.name for folder in folders]} | {
        key.removesuffix(".name"): [str(each.get(key, "")) for each in settings] for key in varied
    }
    names = [
        ", ".join(f"{key}={values[k]}" for key, values in list(table.items())[1:]) or f"job {folder.name}"
        for k, folder in enumerate(folders)
    ]
    table |= _measured(numbers)
    results.write_columns(root / "comparison.csv", table)
    print(
        "\n"
        + console.table(
            list(table), [[console.number(cell) for cell in row] for row in zip(*table.values(), strict=True)]
        )
    )
    print(*(f"Failed: {failure}" for failure in failures), sep="\n", end="\n" * bool(failures))
    curves = {name: _curves(folder) for name, folder in zip(names, folders, strict=True)}
    known = {name for each in curves.values() for name, values in each.items() if not np.isnan(values).all()}
    measures = [measure for measure in ("sup", "span", "return" if "return" in known else "reward") if measure in known]
    if measures:
        with figures.drawing(root / "comparison", len(measures), [], legend_below=True) as axes:
            for axis, measure in zip(axes, measures, strict=True):
                for k, (name, each) in enumerate(curves.items()):
                    if measure in each:
                        plots.curve(axis, each["step"], each[measure], each[f"{measure}_se"], None, name[:70], k)
                plots.label(axis, "steps", measure)
    print(f"Comparison: {root}")


def _measured(numbers: list[dict[str, Any]]) -> dict[str, list[Any]]:
    columns = {name: [each.get(key) for each in numbers] for name, key in COLUMNS.items()}
    return {name: values for name, values in columns.items() if any(value is not None for value in values)}


def _curves(folder: Path) -> dict[str, Any]:
    if not (folder / "curves.csv").exists():
        return {}
    with (folder / "curves.csv").open(newline="", encoding="utf-8") as file:
        columns = {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
    return (
        {}
        if "trial" in columns
        else {name: np.array([cell or "nan" for cell in cells], float) for name, cells in columns.items()}
    )
