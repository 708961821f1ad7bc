"""Sets the finished jobs of a sweep side by side, in one table and one figure."""

import csv
import json
from pathlib import Path

import numpy as np

from torchq.app.output import console, figures
from torchq.app.output.folder import Folder
from torchq.app.output.tables import Table, first_rows, write_table
from torchq.app.settings.schema import Tree, flat
from torchq.display import curves as marks
from torchq.hints import Floats
from torchq.training.comparing import difference
from torchq.training.history import MAIN_MEASURES

MAX_NAME = 70  # letters, in the legend
COLUMNS = {  # and where summary.json has them
    "sup": "errors.sup.mean",
    "predicted_sup": "prediction.errors.sup",
    "span": "errors.span.mean",
    "mse": "errors.mse.mean",
    "optimal_share": "policy.optimal_share",
    "start_value": "start_value",
    "average": "average.mean",
    "return": "return.mean",
    "reward": "reward.mean",
    "return_while_learning": "while_learning.return.mean",
    "reward_while_learning": "while_learning.reward.mean",
    "regret": "while_learning.regret.mean",
    "updates_per_second": "speed.updates_per_second",
}


def write(root: Folder, folders: list[Path], failures: list[str]) -> None:
    """Prints the comparison, and writes it to the sweep's folder."""
    summaries = [json.loads((folder / "summary.json").read_text("utf-8")) for folder in folders]
    varied = _varied([flat(summary["settings"]) for summary in summaries])
    table: Table = {"job": [folder.name for folder in folders], **varied, **_measured(list(map(flat, summaries)))}
    table = {**table, **_differences(folders, summaries[0]["settings"].get("confidence", 0.95))}
    write_table(root / "comparison.csv", table)
    print("\n" + console.aligned(list(table), first_rows(table)))
    for failure in failures:
        print(f"Failed: {failure}")
    curves = {}
    for k, folder in enumerate(folders):
        name = ", ".join(f"{key}={values[k]}" for key, values in varied.items()) or f"job {folder.name}"
        curves[name] = _curves(folder / "curves.csv")
    _draw(root, curves, all(flat(summary).get("model.minimize") for summary in summaries))
    print(f"Comparison: {root}")


def _varied(settings: list[Tree]) -> dict[str, list[str]]:
    """The settings in which the jobs differ, with each job's value."""
    first = settings[0]
    keys = [key for key in first if len({repr(each.get(key, first[key])) for each in settings}) > 1]
    return {key.removesuffix(".name"): [str(each.get(key, "")) for each in settings] for key in keys}


def _measured(summaries: list[Tree]) -> dict[str, list[float | None]]:
    columns = {name: [summary.get(key) for summary in summaries] for name, key in COLUMNS.items()}
    return {name: values for name, values in columns.items() if any(value is not None for value in values)}


def _differences(folders: list[Path], level: float) -> dict[str, Floats]:
    """Each job's main measure less the first job's, run by run."""
    by_run = [_curves(folder / "runs.csv") for folder in folders]
    shared = [name for name in MAIN_MEASURES if all(not np.isnan(job.get(name, np.nan)).all() for job in by_run)]
    if not shared or len(folders) < 2:
        return {}
    differences = np.array([difference(job[shared[0]], by_run[0][shared[0]], level) for job in by_run])
    return dict(zip((f"{shared[0]}_less_first", "low", "high"), differences.T, strict=True))


def _curves(path: Path) -> dict[str, Floats]:
    """A training job's curves. A study's and a grid's, which begin with the names of several, are left out."""
    if not path.exists():
        return {}
    with path.open(newline="", encoding="utf-8") as file:
        columns = {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}
    if next(iter(columns)) not in ("step", "run"):
        return {}
    return {name: np.array([cell or "nan" for cell in cells], float) for name, cells in columns.items()}


def _draw(root: Folder, curves: dict[str, dict[str, Floats]], minimize: bool) -> None:
    known = {name for job in curves.values() for name, values in job.items() if not np.isnan(values).all()}
    measures = marks.main_measures(known, ("sup", "span"))
    if not measures:
        return
    with figures.drawing("comparison", len(measures), legend_below=True) as drawing:
        for axis, measure in zip(drawing.axes, measures, strict=True):
            for k, (name, job) in enumerate(curves.items()):
                if measure in job:
                    marks.curve(axis, job["step"], marks.Series(job[measure], job[f"{measure}_se"]), name[:MAX_NAME], k)
            marks.label(axis, "steps", measure, minimize)
    drawing.save(root.path)
