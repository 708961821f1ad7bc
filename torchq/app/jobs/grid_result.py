"""The numbers, tables and figures of a job whose runs have different settings."""

import itertools
from collections.abc import Iterator

import numpy as np

from torchq import __version__
from torchq.algorithms.agent import Agent
from torchq.app.jobs.predicting import problem
from torchq.app.jobs.resume import TrainingJob
from torchq.app.jobs.training_summary import speed
from torchq.app.output import console, figures, learning_curves
from torchq.app.output.decision import Decision
from torchq.app.output.forecast import Forecast
from torchq.app.output.result import Result
from torchq.app.output.summary import GridSummary
from torchq.app.output.tables import TableColumn, first_rows
from torchq.display import curves
from torchq.hints import Floats
from torchq.training.comparing import Comparison
from torchq.training.history import History

MAX_PREDICTED_WEIGHTS = 2000  # of all settings together
SHOWN_SETTINGS = 40


def result(job: TrainingJob) -> Result:
    """The settings are ranked by the history's main measure, at the last point."""
    history = job.history
    level = job.settings.confidence
    comparison = Comparison(history)
    table: dict[str, TableColumn] = history.labelled(np.arange(len(history.settings)))
    headline = ["Nothing could be measured by which to rank the settings."]
    diagnostics = learning_curves.drawings(history, {})
    scan: Iterator[figures.Drawing] = iter(())
    is_best = np.zeros(len(history.settings), bool)
    measure = None
    if history.measures:
        measure = history.main_measure()
        best = _best(history, measure)
        is_best[best] = True
        ranking = comparison.table(measure, level, against=history.labels[best])
        predicted = _predicted(job, measure)
        table |= {name: column for name, column in ranking.items() if name != "name"}
        table |= {} if predicted is None else {"predicted": predicted}
        headline = _headline(history, measure, best, ranking, level)
        scan = _scan(history, measure, predicted)
    shown = dict(table)
    table |= {name: history[name][-1] for name in history.measures if name != measure}
    summary = GridSummary(
        torchq_version=__version__,
        algorithm=type(job.agent).__name__,
        model=problem(job.settings, job.source.space),
        gamma=job.settings.gamma,
        runs=int(job.settings.runs),
        steps=job.steps,
        seed=job.settings.seed,
        confidence=level,
        measure=measure,
        results=[dict(zip(table, row, strict=True)) for row in first_rows(table)],
        speed=speed(history),
        notes=list(history.notes),
        settings=job.settings.tree(),
    )
    decision = Decision(headline, shown, scan, is_best, summary["notes"], "The best", "The settings")
    tables = {"results": table, **learning_curves.tables(history, {})}
    return Result(
        console.title(summary), _text(summary, shown, headline), summary, tables, diagnostics, decision=decision
    )


def _best(history: History, measure: str) -> int:
    more_is_better = measure == "optimal" or (measure in curves.EARNED and not history.minimize)
    means = history[measure][-1].numpy()
    return int(np.nan_to_num(-means if more_is_better else means, nan=np.inf).argmin())


def _headline(history: History, measure: str, best: int, ranking: dict[str, TableColumn], level: float) -> list[str]:
    name = curves.name_of(measure, history.minimize)
    lines = [f"{name}: {console.number(float(history[measure][-1, best]))} at best, with {history.labels[best]}."]
    low = np.asarray(ranking["low"], float)
    if not np.isnan(low).all():
        close = int(((low <= 0) & (np.asarray(ranking["high"], float) >= 0)).sum()) - 1
        verdict = f"{close:,} of the others cannot be told from it" if close else "no other is as good"
        lines.append(f"The settings are compared run by run. At {console.percent(level)} confidence, {verdict}.")
    return lines


def _predicted(job: TrainingJob, measure: str) -> Floats | None:
    """The sup error by the theory, where that is quick."""
    assert isinstance(job.agent, Agent)
    agent = job.agent.cpu()
    is_small = len(job.history.settings) * agent.resolved.layout.size <= MAX_PREDICTED_WEIGHTS
    if measure != "sup" or not is_small or agent.resolved.tunes_itself:
        return None
    forecasts = [Forecast.where_possible(part, job.source.model).curves([job.steps]) for part in agent.split()]
    errors = np.array([forecast.get("sup", [np.nan])[0] for forecast in forecasts])
    return None if np.isnan(errors).all() else errors


def _scan(history: History, measure: str, predicted: Floats | None) -> Iterator[figures.Drawing]:
    """The measure against the first setting that varies, with a line for each value of the others."""
    key, *others = history.settings[0]
    if not all(isinstance(row[key], int | float) for row in history.settings):
        return
    x = np.array([row[key] for row in history.settings], float)
    names = [", ".join(f"{other} = {row[other]}" for other in others) or "Measured" for row in history.settings]
    mean = history[measure][-1].numpy()
    error = history.standard_error(measure)[-1].numpy()
    with figures.drawing("settings", 1, "At the last recorded point, with 95% bars.", bool(others)) as drawing:
        for k, name in enumerate(itertools.islice(dict.fromkeys(names), SHOWN_SETTINGS)):
            line = [number for number in np.argsort(x).tolist() if names[number] == name]
            series = curves.Series(mean[line], error[line], None if predicted is None else predicted[line])
            curves.points(drawing.axes[0], x[line], series, name, k)
        curves.label(drawing.axes[0], key, measure, history.minimize)
    yield drawing


def _text(summary: GridSummary, table: dict[str, TableColumn], headline: list[str]) -> str:
    count = len(summary["results"])
    more = [f"  ... and {count - SHOWN_SETTINGS:,} more in results.csv"] * (count > SHOWN_SETTINGS)
    each = console.job_size(summary["runs"], summary["steps"])
    heading = f"{console.title(summary)}: {count:,} settings, each with {each}"
    rows = console.aligned(list(table), first_rows(table, SHOWN_SETTINGS))
    return console.with_notes([heading, "", rows, *more, "", *headline, console.speed(summary["speed"])], summary)
