"""The panels that a study can name. Each draws its trials and returns its numbers as rows."""

import dataclasses
import math
from typing import Any

import numpy as np
import torch

from torchq.algorithms.agent import Agent
from torchq.app import figures, plots
from torchq.app.forecast import Forecast
from torchq.app.settings import Options, flat
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.theory import Prediction
from torchq.training.record import History

Rows = list[dict[str, Any]]
NUMBERS = "measured", "standard_error", "predicted"
SYMBOLS = {"gamma": "γ = ", "algo.delta": "δ = ", "step.alpha": "α = ", "arm": "", "algo": ""}


@dataclasses.dataclass(eq=False)
class Trial:
    place: dict[str, Any]  # its arm, and the values that vary
    options: Options
    mdp: MDP
    agent: Agent  # one untrained run
    forecast: Forecast = dataclasses.field(init=False)
    history: History = dataclasses.field(init=False)
    estimates: dict[int, torch.Tensor] = dataclasses.field(default_factory=dict)

    @staticmethod
    def describe(place: dict[str, Any]) -> str:
        return ", ".join(f"{SYMBOLS.get(key, f'{key} = ')}{value}" for key, value in place.items())

    def matches(self, place: dict[str, Any]) -> bool:
        """A key that the command line pinned matches anything."""
        return all(self.place.get(key, value) == value for key, value in place.items())

    def name(self, *without: str) -> str:
        return (
            self.describe({key: value for key, value in self.place.items() if key not in without})
            or type(self.agent).__name__
        )

    @property
    def prediction(self) -> Prediction:
        if self.forecast.prediction is None:
            raise InputError(f"this study needs a prediction. {self.forecast.notes[0]}")
        return self.forecast.prediction

    def scaled_errors(self, step: int) -> tuple[torch.Tensor, torch.Tensor]:
        """sqrt(step) times each run's error, and its predicted covariance."""
        if self.prediction.covariance is None:
            raise InputError(f"this study needs a finite covariance. {' '.join(self.forecast.notes)}")
        return (self.estimates[step] - self.prediction.target)[
            :, self.prediction.pairs
        ] * step**0.5, self.prediction.covariance

    def series(self, measure: str) -> tuple[Any, Any, Any] | None:
        """The mean, its standard error and the prediction at each recorded step.

        Scaled measures are set beside their limits.
        """
        steps, base = self.history.steps.numpy(), "mse" if measure in ("scaled_mse", "efficiency") else measure
        prediction = self.forecast.prediction
        least = prediction.optimal_covariance if prediction else None
        if base not in self.history.measures or (measure == "efficiency" and (least is None or not least.trace() > 0)):
            return None
        scale = (
            1
            if measure == base
            else steps / (float(least.trace()) if measure == "efficiency" and least is not None else 1)
        )
        predicted = self.forecast.curves(steps.tolist()).get(base if measure == base else "noise_mse")
        return (
            self.history[base].numpy() * scale,
            self.history.standard_error(base).numpy() * scale,
            None if predicted is None else predicted * scale,
        )


def curves(axis: Any, trials: list[Trial], panel: Options) -> Rows:
    """A measure against steps or seconds. `slope` names a range of steps over which to fit its power."""
    rows, x, measure = [], panel.get("x", "steps"), panel["measure"]
    if measure == "efficiency" and not any(trial.series(measure) for trial in trials):
        measure = "mse"  # the least possible error is 0 or unknown, as with ties or with no noise
        figures.title(axis, "Error against steps")
    for k, trial in enumerate(trials):
        if (series := trial.series(measure)) is None:
            continue
        (mean, error, predicted), steps = series, trial.history.steps.numpy()
        along = steps if x == "steps" else [point["seconds"] for point in trial.history.points]
        plots.curve(
            axis, along, mean, error, predicted if x == "steps" else None, trial.name(*panel.get("where", ())), k
        )
        rows.append(_row(trial, measure) | ({"seconds": trial.history.seconds} if x == "seconds" else {}))
        if "slope" in panel:
            fitted, prediction = (
                (steps >= float(panel["slope"][0])) & (steps <= float(panel["slope"][1])),
                trial.forecast.prediction,
            )
            rate = prediction and prediction.rate
            rows[-1] |= {
                "slope": _slope(steps[fitted], mean[fitted]),
                "predicted_slope": -rate / (1 if measure == "mse" else 2) if rate else None,
            }
    plots.label(axis, x, measure)
    return rows


def scan(axis: Any, trials: list[Trial], panel: Options) -> Rows:
    """A measure at the last step (or at `step`) against a setting, for each arm."""
    rows, x, measure = [], panel["x"], panel["measure"]
    key = "gamma" if x == "horizon" else x
    for k, arm in enumerate(dict.fromkeys(trial.name(key) for trial in trials)):
        members = [trial for trial in trials if trial.name(key) == arm]
        along = np.array([flat(trial.options)[key] for trial in members], float)
        along = 1 / (1 - along) if x == "horizon" else along
        found = [_row(trial, measure, panel.get("step", math.inf)) for trial in members]
        mean, error, predicted = np.array([[row[name] for row in found] for name in NUMBERS], float)
        plots.points(axis, along, mean, error, None if np.isnan(predicted).all() else predicted, arm, k)
        rows += [row | {"slope": _slope(along, mean), "predicted_slope": _slope(along, predicted)} for row in found]
    plots.label(axis, x, measure)
    if x != "horizon":
        axis.set_xticks(along, [f"{value:g}" for value in along])
    return rows


def histogram(axis: Any, trials: list[Trial], panel: Options) -> Rows:
    """The noisiest pair's scaled error at a step."""
    step = min(trials[0].estimates, key=lambda recorded: abs(recorded - panel["step"]))
    errors, covariance = trials[0].scaled_errors(step)
    pair = int(covariance.diagonal().argmax())
    plots.histogram(axis, errors[:, pair], float(covariance[pair, pair]))
    figures.title(axis, f"n = {step:,}")
    deviation = float(covariance[pair, pair]) ** 0.5
    inside = float((errors[:, pair].abs() < plots.Z * deviation).double().mean())
    return [
        {
            "step": step,
            "mean": float(errors[:, pair].mean()),
            "deviation": float(errors[:, pair].std(correction=0)),
            "predicted_deviation": deviation,
            "share_in_95_percent_band": inside,
        }
    ]


def spectrum(axis: Any, trials: list[Trial], panel: Options) -> Rows:
    values = sorted((value.real for value in plots.spectrum(axis, trials[0].prediction, panel["matrix"])), reverse=True)
    if panel["matrix"] == "A":
        axis.set(xlim=(min(-2.1, values[-1] - 0.1), 0.1))
    return [
        {
            "matrix": panel["title"],
            "largest_real_part": float(values[0]),
            "next": float(values[min(1, len(values) - 1)]),
        }
    ]


def envelope(axis: Any, trials: list[Trial], panel: Options) -> Rows:
    """Paths of sqrt(n / (2 log log n)) * |error|, whose limit superior is the root of the covariance's largest
    eigenvalue.
    """
    trial = trials[0]
    steps = np.array([step for step in trial.estimates if step >= min(100, max(trial.estimates))])
    paths = np.array(
        [trial.scaled_errors(step)[0].norm(dim=1).numpy() / np.sqrt(2 * np.log(np.log(max(step, 3)))) for step in steps]
    )
    edge = float(torch.linalg.eigvalsh(trial.scaled_errors(steps[-1])[1])[-1]) ** 0.5
    axis.plot(steps, paths[:, :30], color=figures.COLOURS[5], linewidth=0.5, alpha=0.6)
    axis.plot(
        steps, np.median(paths, 1), color=figures.COLOURS[0], label=f"Median of {paths.shape[1]:,} runs (30 shown)"
    )
    axis.axhline(edge, color="black", linestyle="--", label="Limit superior, √λmax(Σ)")
    axis.set(
        xscale="log",
        xlabel=plots.AXIS_LABELS["steps"],
        ylabel=r"$\sqrt{n / (2 \log \log n)}\ \|\mathrm{error}\|$",
        ylim=(0, 2.5 * edge),
    )
    late = paths[steps >= steps[-1] / 1000]
    return [
        {
            "envelope": edge,
            "median_of_path_maxima": float(np.median(late.max(0))),
            "share_inside_at_end": float((paths[-1] <= edge).mean()),
        }
    ]


def bias(axis: Any, trials: list[Trial], panel: Options) -> Rows:
    """The mean error of one pair's estimate."""
    rows, pair = [], (panel["state"], panel["action"])
    for k, trial in enumerate(trials):
        errors = (
            torch.stack([estimate[:, *pair] for estimate in trial.estimates.values()]) - trial.prediction.target[pair]
        )
        mean, error = errors.mean(1), errors.std(1, correction=0) / errors.shape[1] ** 0.5
        plots.curve(axis, list(trial.estimates), mean, error, None, trial.name(), k)
        decades = [(k, step) for k, step in enumerate(trial.estimates) if step >= 100 and np.log10(step) % 1 == 0]
        rows += [
            {"trial": trial.name(), "step": step, "bias": float(mean[k]), "standard_error": float(error[k])}
            for k, step in decades
        ]
    axis.axhline(0, color="black", linewidth=0.8)
    plots.label(axis, "steps", "Mean error of the move's value")
    return rows


def _row(trial: Trial, measure: str, step: float = math.inf) -> dict[str, Any]:
    """The numbers at the last recorded step up to `step`. A trial that was not trained has only its limit."""
    row, series = (
        {"trial": trial.name(), "measure": measure, "step": None} | dict.fromkeys(NUMBERS),
        trial.series(measure),
    )
    if series is None:
        return row | {"predicted": trial.prediction.trace if measure == "scaled_mse" else None}
    point = max(int((trial.history.steps <= step).sum()) - 1, 0)
    numbers = {name: float(values[point]) for name, values in zip(NUMBERS, series, strict=True) if values is not None}
    return row | {"step": int(trial.history.steps[point])} | numbers


def _slope(x: Any, y: Any) -> float | None:
    known = y > 0
    return float(np.polyfit(np.log(x[known]), np.log(y[known]), 1)[0]) if known.sum() > 1 else None


PANELS = {panel.__name__: panel for panel in (curves, scan, histogram, spectrum, envelope, bias)}
