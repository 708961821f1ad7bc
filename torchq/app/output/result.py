"""A job's result, and the one place that publishes it."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from torchq.app.output import report, report_tables
from torchq.app.output.decision import Decision
from torchq.app.output.figures import Drawing
from torchq.app.output.folder import Folder
from torchq.app.output.summary import VERSION, Summary, as_json
from torchq.app.output.tables import Table, write_table
from torchq.app.output.tracking import Tracker
from torchq.files.writing import write_text


@dataclass(frozen=True)
class Result:
    """All that a finished job has to show."""

    title: str
    text: str  # for the terminal and the report
    summary: Summary
    tables: dict[str, Table]  # by the names of their files
    figures: Iterable[Drawing]  # a generator may put off the drawing until the numbers are safe on disk
    reported_table: str = "policy"  # the one that the report shows, if there is one of that name and no decision
    decision: Decision | None = None


def publish(result: Result, folder: Folder, tracker: Tracker) -> None:
    """Prints the result, writes its files and its report, and logs it to W&B."""
    print(result.text)
    summary = as_json({"format_version": VERSION, **result.summary})
    write_text(folder / "summary.json", json.dumps(summary, indent=2, allow_nan=False, ensure_ascii=False) + "\n")
    for name, table in result.tables.items():
        write_table(folder / f"{name}.csv", table)
    decision = result.decision
    images = _saved(result.figures, folder)
    decision_images = _saved(decision.figures if decision else (), folder)
    name = result.reported_table
    shown = None if decision else report_tables.shown(name.capitalize(), result.tables.get(name, {}))
    page = report.page(result.title, decision, decision_images, result.text, images, shown, result.summary["settings"])
    write_text(folder / "report.html", page)
    tracker.log_results(result.summary, [*decision_images, *images])
    print(f"Results: {folder}")


def _saved(figures: Iterable[Drawing], folder: Folder) -> dict[Path, str]:
    """The caption of each image."""
    return {drawing.save(folder.path): drawing.caption for drawing in figures}
