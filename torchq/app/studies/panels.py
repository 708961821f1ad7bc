"""The panels that a study can name. Each draws its trials, and returns its numbers as rows."""

import math
from typing import TYPE_CHECKING

import numpy as np
import torch

from torchq.app.output import figures, plots
from torchq.app.output.summary import Row
from torchq.app.settings.schema import flat
from torchq.app.studies.control_panels import episodes, policy, values
from torchq.app.studies.study import Panel
from torchq.app.studies.trial import Trial
from torchq.display import curves as marks
from torchq.display import style
from torchq.hints import Floats
from torchq.training.comparing import difference

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NUMBERS = "measured", "standard_error", "predicted"  # a row's names for the fields of a series
SETTLED_STEP = 100  # from which paths and biases are shown
SHOWN_PATHS = 30
LATE = 1000  # a path's maximum is taken over the steps from the last one divided by this


def curves(axis: Axes, trials: list[Trial], panel: Panel) -> list[Row]:
    """`measure` against `x`, which is steps or seconds. `slope` names a range of steps over which to fit its power."""
    measure = _measure(trials, panel)
    if measure != panel.measure:
        figures.title(
            axis, f"{'Error' if measure == 'mse' else 'Progress'} against {'steps' if panel.x == 'steps' else 'time'}"
        )
    rows = []
    for k, trial in enumerate(trials):
        series = trial.series(measure)
        if series is None:
            continue
        row = _row(trial, measure)
        if panel.x == "steps":
            marks.curve(axis, trial.history.steps.numpy(), series, trial.name(*panel.where), k)
        else:
            seconds = np.array([point["seconds"] for point in trial.history.points])
            marks.curve(axis, seconds, series._replace(predicted=None), trial.name(*panel.where), k)
            row["seconds"] = trial.history.seconds
        if panel.slope:
            row |= _slopes(trial, measure, series.mean, *map(float, panel.slope))
        rows.append(row)
    marks.label(axis, panel.x, measure, trials[0].history.minimize)
    return rows


def scan(axis: Axes, trials: list[Trial], panel: Panel) -> list[Row]:
    """`measure` at `step` against the setting `x`, or against the horizon, for each arm."""
    key = "gamma" if panel.x == "horizon" else panel.x
    rows = []
    for k, arm in enumerate(dict.fromkeys(trial.name(key, *panel.where) for trial in trials)):
        members = [trial for trial in trials if trial.name(key, *panel.where) == arm]
        x = np.array([(flat(trial.settings.tree()) | dict(trial.place))[key] for trial in members], float)
        if panel.x == "horizon":
            x = 1 / (1 - x)
        found = [_row(trial, panel.measure, panel.step) for trial in members]
        mean, error, predicted = np.array([[row[name] for row in found] for name in NUMBERS], float)
        marks.points(axis, x, marks.Series(mean, error, None if np.isnan(predicted).all() else predicted), arm, k)
        rows += [row | {"slope": _slope(x, mean), "predicted_slope": _slope(x, predicted)} for row in found]
    marks.label(axis, panel.x, panel.measure)
    if panel.x != "horizon":
        axis.set_xticks(x, [f"{value:g}" for value in x])
    return rows


def histogram(axis: Axes, trials: list[Trial], panel: Panel) -> list[Row]:
    """The noisiest pair's scaled error, at the recorded step nearest to `step`."""
    trial = trials[0]
    wanted = min(panel.step, max(trial.estimates))
    step = min(trial.estimates, key=lambda recorded: abs(recorded - wanted))
    pair = int(trial.covariance.diagonal().argmax())
    variance = float(trial.covariance[pair, pair])
    errors = trial.scaled_errors(step)[:, pair]
    plots.histogram(axis, errors.numpy(), variance)
    figures.title(axis, f"n = {step:,}")
    row: Row = {
        "step": step,
        "mean": float(errors.mean()),
        "deviation": float(errors.std(correction=0)),
        "predicted_deviation": variance**0.5,
        "share_in_95_percent_band": float((errors.abs() < marks.Z_95 * variance**0.5).double().mean()),
    }
    return [row]


def spectrum(axis: Axes, trials: list[Trial], panel: Panel) -> list[Row]:
    """The eigenvalues of `matrix`, which is PS or A."""
    parts = sorted(plots.spectrum(axis, trials[0].prediction, panel.matrix).real.tolist(), reverse=True)
    if panel.matrix == "A":
        axis.set(xlim=(min(-2.1, parts[-1] - 0.1), 0.1))  # the same range for Q-learning and relative Q-learning
    return [{"matrix": panel.title, "largest_real_part": parts[0], "next": parts[min(1, len(parts) - 1)]}]


def envelope(axis: Axes, trials: list[Trial], panel: Panel) -> list[Row]:
    """Paths of sqrt(n / (2 log log n)) * |error|.

    Their limit superior is the root of the covariance's largest eigenvalue.
    """
    trial = trials[0]
    edge = float(torch.linalg.eigvalsh(trial.covariance)[-1]) ** 0.5
    steps = np.array([step for step in trial.estimates if step >= min(SETTLED_STEP, max(trial.estimates))])
    norms = np.array([trial.scaled_errors(step).norm(dim=1).numpy() for step in steps])
    paths = norms / np.sqrt(2 * np.log(np.log(np.maximum(steps, 3))))[:, None]  # log log n is positive from 3 on
    axis.plot(steps, paths[:, :SHOWN_PATHS], color=figures.COLOURS[5], linewidth=0.5, alpha=0.6)
    name = f"Median of {paths.shape[1]:,} runs ({SHOWN_PATHS} shown)"
    axis.plot(steps, np.median(paths, 1), color=figures.COLOURS[0], label=name)
    axis.axhline(edge, color="black", linestyle="--", label="Limit superior, √λmax(Σ)")
    axis.set(
        xscale="log",
        xlabel=marks.AXIS_LABELS["steps"],
        ylabel=r"$\sqrt{n / (2 \log \log n)}\ \|\mathrm{error}\|$",
        ylim=(0, 2.5 * edge),
    )
    row: Row = {
        "envelope": edge,
        "median_of_path_maxima": float(np.median(paths[steps >= steps[-1] / LATE].max(0))),
        "share_inside_at_end": float((paths[-1] <= edge).mean()),
    }
    return [row]


def bias(axis: Axes, trials: list[Trial], panel: Panel) -> list[Row]:
    """The mean error in the estimate of the pair (`state`, `action`). Its rows are at the powers of ten."""
    rows: list[Row] = []
    for k, trial in enumerate(trials):
        estimates = torch.stack([estimate[:, panel.state, panel.action] for estimate in trial.estimates.values()])
        errors = estimates - trial.prediction.target[panel.state, panel.action]
        mean = errors.mean(1).numpy()
        error = errors.std(1, correction=0).numpy() / errors.shape[1] ** 0.5
        marks.curve(axis, np.array(list(trial.estimates)), marks.Series(mean, error), trial.name(), k)
        rows += [
            {"trial": trial.name(), "step": step, "bias": float(mean[point]), "standard_error": float(error[point])}
            for point, step in enumerate(trial.estimates)
            if step >= SETTLED_STEP and np.log10(step) % 1 == 0
        ]
    axis.axhline(0, color="black", linewidth=0.8)
    marks.label(axis, "steps", "Mean error of the move's value")
    return rows


def differences(axis: Axes, trials: list[Trial], panel: Panel) -> list[Row]:
    """Each trial's `measure` at the last point less the first trial's, paired run by run."""
    measure = _measure(trials, panel)
    first, *others = [trial for trial in trials if measure in trial.history.measures] or [trials[0]]
    rows: list[Row] = []
    for k, trial in enumerate(others, 1):
        own, firsts = (each.history.last(measure).numpy() for each in (trial, first))
        value, low, high = difference(own, firsts, trial.settings.confidence)
        axis.errorbar(
            value,
            k,
            xerr=[[value - low], [high - value]],
            fmt="o",
            color=figures.COLOURS[k % len(figures.COLOURS)],
            capsize=3,
        )
        rows.append({"trial": trial.name(), "measure": measure, "less_first": value, "low": low, "high": high})
    axis.axvline(0, color="black", linewidth=0.8)
    axis.set_yticks(range(1, len(others) + 1), [style.short(trial.name()) for trial in others], parse_math=False)
    axis.set(xlabel=marks.name_of(measure, first.history.minimize), ylim=(len(others) + 1, 0))
    figures.title(axis, panel.title or f"Paired difference from {first.name()}")
    return rows


PANELS = {
    panel.__name__: panel
    for panel in (curves, scan, histogram, spectrum, envelope, bias, differences, episodes, policy, values)
}
NEED_EVERY_RUN = {"histogram", "envelope", "bias"}


def _measure(trials: list[Trial], panel: Panel) -> str:
    """Learners that act on what they learn have different limits, so they are compared by what they earn."""
    history = trials[0].history
    if panel.measure in ("efficiency", "span") and all("reward" in trial.history.measures for trial in trials):
        return history.main_measure()
    if panel.measure == "efficiency" and not any(trial.series(panel.measure) for trial in trials):
        return "mse"  # the least possible error is 0 or unknown, as with ties or with no noise
    return panel.measure


def _row(trial: Trial, measure: str, step: float = math.inf) -> Row:
    """The numbers at the last recorded step up to `step`. A trial that was not trained has only its limit."""
    row: Row = {"trial": trial.name(), "measure": measure, "step": None, **dict.fromkeys(NUMBERS)}
    series = trial.series(measure)
    if series is None:
        return row | {"predicted": trial.prediction.trace if measure == "scaled_mse" else None}
    point = max(int((trial.history.steps <= step).sum()) - 1, 0)
    numbers = {name: float(values[point]) for name, values in zip(NUMBERS, series, strict=True) if values is not None}
    return row | {"step": int(trial.history.steps[point])} | numbers


def _slopes(trial: Trial, measure: str, mean: Floats, first: float, last: float) -> Row:
    steps = trial.history.steps.numpy()
    fitted = (steps >= first) & (steps <= last)
    rate = trial.forecast.prediction.rate if trial.forecast.prediction else None
    power = 1 if measure == "mse" else 1 / 2
    return {"slope": _slope(steps[fitted], mean[fitted]), "predicted_slope": -rate * power if rate else None}


def _slope(x: Floats, y: Floats) -> float | None:
    """On logarithmic axes."""
    known = y > 0
    return float(np.polyfit(np.log(x[known]), np.log(y[known]), 1)[0]) if known.sum() > 1 else None
