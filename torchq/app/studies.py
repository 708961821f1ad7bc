"""Runs a study: trials that its config lists as command lines, then the panels that it names."""

import itertools
from typing import Any

import hydra
import torch
from tqdm import tqdm

from torchq import checks
from torchq.app import build, console, devices, figures, report, resources, results, settings
from torchq.app.arguments import PRIMARY
from torchq.app.folder import Folder
from torchq.app.forecast import Forecast
from torchq.app.panels import PANELS, Trial
from torchq.app.settings import Options
from torchq.app.tracking import Tracker
from torchq.errors import DivergenceError, InputError
from torchq.mdp.columns import ignored_note
from torchq.mdp.model import MDP
from torchq.theory import predict
from torchq.training.record import History
from torchq.training.train import train

PER_RUN_PANELS = {"histogram", "envelope", "bias"}
MAX_KEPT = 1_000_000  # errors per recorded step, for those panels


def run(options: Options, folder: Folder, given: list[str]) -> None:
    study, notes = options["experiment"], []
    trials = _trials(study, [override for override in given if not settings.names([override], "experiment")])
    drawn = [checks.choice("a panel's draw", panel.get("draw"), PANELS) for panel in study["panels"]]
    keep_runs = any(kind in PER_RUN_PANELS for kind in drawn)
    folder.claim(options)
    for trial in tqdm(list(trials), unit=" trials", leave=False, disable=None):
        try:
            _train(trial, keep_runs, trains=not any(map(trial.matches, study.get("untrained", []))))
        except DivergenceError as error:
            trials.remove(trial)
            notes.append(f"{trial.name()}: {error}.")
    rows: list[dict[str, Any]] = []
    images: list[Any] = []
    with figures.drawing(folder / study["name"], len(study["panels"]), images, legend_below=True) as axes:
        for axis, panel in zip(axes, study["panels"], strict=True):
            where = panel.get("where", {})
            chosen = [trial for trial in trials if trial.matches(where)]
            figures.title(axis, panel.get("title") or Trial.describe(where))
            rows += PANELS[panel["draw"]](axis, chosen, panel) if chosen else []
    notes += dict.fromkeys(
        note for trial in trials for note in trial.forecast.notes if not note.startswith("The eigenvalue test")
    )
    notes += ignored_note(trials[0].mdp.ignored_columns) if trials else []
    table = {key: [row.get(key) for row in rows] for key in dict.fromkeys(key for row in rows for key in row)}
    summary = {"experiment": study["name"], "results": rows, "notes": notes, "settings": options}
    text = "\n".join(
        [
            console.table(list(table), [[console.number(row.get(key)) for key in table] for row in rows]),
            *console.notes(summary),
        ]
    )
    print(text)
    folder.write_summary(summary)
    results.write_columns(folder / "results.csv", table)
    results.write_columns(folder / "curves.csv", _curves(trials))
    report.write(folder, f"Study: {study['name']}", text, options, images, {})
    with Tracker(options, folder) as tracker:
        tracker.log_results(summary, images)
    print(f"Results: {folder}")


def predict_only(options: Options, folder: Folder) -> None:
    source = _model(options)
    agent = build.agent(options, source)
    runs, steps = resources.sizes(options, agent, source)
    predict(agent := agent.remade(), source, options["sampling"])  # here a refusal is an error, not a note
    forecast, options = Forecast(agent, source, options["sampling"]), options | {"runs": runs, "steps": max(steps, 1)}
    prediction, numbers, study = forecast.prediction, forecast.numbers(options["steps"]), options["experiment"]
    assert prediction and numbers
    epsilon = (
        study["epsilon"]
        if study["epsilon"] is not None
        else prediction.action_gap / 2
        if 0 < prediction.action_gap < torch.inf
        else 1.0
    )
    if needed := prediction.samples_needed(epsilon, study["delta"], every_pair=True):
        numbers["samples_needed"] = {"epsilon": float(epsilon), "delta": study["delta"]} | needed._asdict()
    notes = forecast.notes + ignored_note(source.ignored_columns)
    summary = results.describe(options, agent, source) | {"prediction": numbers, "notes": notes}
    folder.claim(options)
    print(console.prediction(summary))
    folder.write_summary(summary)
    (state, action), covariance = prediction.pairs.nonzero().T, prediction.covariance
    pairs: dict[str, Any] = {
        "state": [source.states[k] for k in state.tolist()],
        "action": agent.space.action_labels(action),
    }
    pairs |= {
        "target": prediction.target[prediction.pairs],
        "share_of_samples": prediction.stationary_law[prediction.pairs],
    }
    pairs |= (
        {}
        if covariance is None
        else {"standard_deviation": (covariance.diagonal().clamp(min=0) / options["steps"]).sqrt()}
    )
    results.write_columns(folder / "pairs.csv", pairs)
    report.write(
        folder,
        console.title(summary),
        console.prediction(summary),
        options,
        results.spectrum(forecast, folder),
        pairs,
        "Pairs",
    )
    print(f"Results: {folder}")


def _model(options: Options) -> MDP:
    source = build.problem(options)
    if not isinstance(source, MDP):
        raise InputError(
            f"experiment={options['experiment']['name']} needs a model, and this environment publishes none"
        )
    return source


def _trials(study: Options, given: list[str]) -> list[Trial]:
    """Every arm at every value that varies.

    The command line overrides the study's settings, and pins a key that it varies.
    """
    pinned = {settings.key_of(override) for override in given}
    vary = {key: values for key, values in study.get("vary", {}).items() if key not in pinned}
    trials, models = [], {}
    for (arm, line), values in itertools.product(
        study.get("arms", {None: ""}).items(), itertools.product(*vary.values())
    ):
        place = dict(zip(vary, values, strict=True))
        overrides = [
            *study.get("common", "").split(),
            *line.split(),
            *given,
            *(f"{key}={value}" for key, value in place.items()),
        ]
        overrides = list({settings.key_of(override): override for override in overrides}.values())
        options = settings.checked(hydra.compose(PRIMARY, overrides), overrides)
        if (model := repr(options["mdp"])) not in models:
            models[model] = _model(options)
        trials.append(
            Trial(
                ({} if arm is None else {"arm": arm}) | place,
                options,
                models[model],
                build.agent(options, models[model]),
            )
        )
    if not trials:
        raise InputError(f"experiment={study['name']} has nothing to run")
    runs, steps = map(
        min, zip(*(resources.sizes(trial.options, trial.agent, trial.mdp) for trial in trials), strict=True)
    )
    for trial in trials:  # equal samples, wherever the size is left to us
        trial.options |= {key: size for key, size in [("runs", runs), ("steps", steps)] if trial.options[key] == "auto"}
    return trials


def _train(trial: Trial, keep_runs: bool, trains: bool) -> None:
    options, agent = trial.options, trial.agent.remade(runs=trial.options["runs"])
    trial.forecast = Forecast(trial.agent, trial.mdp, options["sampling"])
    if keep_runs and agent.runs * agent.space.admissible.size > MAX_KEPT:
        raise InputError(
            f"this study keeps every run's error, so runs x pairs must be at most {MAX_KEPT:,}; lower runs"
        )

    def keep(history: History) -> None:
        if keep_runs and history.points and history.points[-1]["step"] == agent.steps:
            trial.estimates[agent.steps] = agent.estimate().cpu()

    agent.to(devices.chosen(options, agent, trial.mdp, options["steps"]))
    trial.history = train(
        agent,
        trial.mdp,
        options["steps"] * trains,
        sampling=options["sampling"],
        backend=options["backend"],
        progress=keep,
    )


def _curves(trials: list[Trial]) -> dict[str, Any]:
    columns: dict[str, Any] = {"trial": [trial.name() for trial in trials for _ in trial.history.points]}
    for name in "step", "seconds":
        columns[name] = torch.tensor(
            [point[name] for trial in trials for point in trial.history.points],
            dtype=torch.long if name == "step" else torch.float64,
        )
    for name in "sup", "span", "mse":
        columns[name] = torch.tensor(
            [point.get(name, [torch.nan])[0] for trial in trials for point in trial.history.points], dtype=torch.float64
        )
    return columns
