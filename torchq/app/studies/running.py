"""Runs a study: trains its trials, and then draws its panels."""

import dataclasses
import itertools
from typing import NamedTuple

import hydra
import numpy as np
import torch
from tqdm import tqdm

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.app.jobs import build, devices, resources
from torchq.app.jobs.build import Trainable
from torchq.app.jobs.training import recorded_steps
from torchq.app.output import console, figures
from torchq.app.output.folder import Folder
from torchq.app.output.forecast import Forecast
from torchq.app.output.result import Result, publish
from torchq.app.output.summary import Row, StudySummary
from torchq.app.output.tables import Table, TableColumn, first_rows
from torchq.app.output.tracking import Tracker
from torchq.app.settings.arguments import PRIMARY
from torchq.app.settings.checking import checked
from torchq.app.settings.overrides import key_of, sets_any, with_own_code
from torchq.app.settings.schema import Settings, unless_auto
from torchq.app.studies.panels import NEED_EVERY_RUN, PANELS
from torchq.app.studies.study import Place, Study, describe
from torchq.app.studies.trial import Trial, matches
from torchq.errors import DivergenceError, InputError
from torchq.mdp.columns import ignored_note
from torchq.protocols import Source
from torchq.training.comparing import unequal_terms
from torchq.training.history import MEAN, History
from torchq.training.train import train

MAX_KEPT = 1_000_000  # estimates per recorded step, for the panels that need every run
NO_THEORY = "There is no prediction for a network."
ABOUT_ONE_TRIAL = "The eigenvalue test", "The prediction assumes the gain"  # notes; studies fail that test on purpose


class Setup(NamedTuple):
    """A trial before it is trained."""

    place: Place
    settings: Settings
    source: Source
    agent: Trainable  # one run of each setting


def run(settings: Settings, folder: Folder, given: list[str]) -> None:
    """A trial that diverges is left out, with a note."""
    study = Study.of(settings.experiment)
    setups = _setups(study, [override for override in given if not sets_any([override], "experiment")])
    drawn = {checks.choice("a panel's draw", panel.draw, PANELS) for panel in study.panels}
    folder.claim(settings.tree())
    trials = []
    notes = unequal_terms({describe(setup.place): setup.agent for setup in setups}) if study.same_exploration else []
    for setup in tqdm(_with_equal_samples(setups), unit=" trials", leave=False, disable=None):
        untrained = any(matches(setup.place, place) for place in study.untrained)
        try:
            trials += _trials(setup, 0 if untrained else int(setup.settings.steps), bool(drawn & NEED_EVERY_RUN))
        except DivergenceError as error:
            notes.append(f"{describe(setup.place) or type(setup.agent).__name__}: {error}.")
    from_theory = dict.fromkeys(note for trial in trials for note in trial.forecast.notes)
    notes += [note for note in from_theory if not note.startswith(ABOUT_ONE_TRIAL)]
    notes += dict.fromkeys(note for trial in trials for note in trial.history.notes)
    notes += ignored_note(getattr(setups[0].source.model, "ignored_columns", ()))
    with Tracker(settings.tree(), folder) as tracker:
        publish(_result(study, settings, trials, notes), folder, tracker)


def _setups(study: Study, given: list[str]) -> list[Setup]:
    """The command line overrides the study's settings, and pins a key that it varies."""
    pinned = {key_of(override).removesuffix(".name") for override in given}
    vary = {key: values for key, values in study.vary.items() if key not in pinned}
    sources: dict[str, Source] = {}  # shared, with the solutions that they keep
    setups = []
    for arm, values in itertools.product(study.arms, itertools.product(*vary.values())):
        varied = dict(zip(vary, values, strict=True))
        lines = [*study.common.split(), *study.arms[arm].split(), *given]
        lines += [f"{key}={value}" for key, value in varied.items()]
        overrides = list({key_of(line): line for line in with_own_code(lines)}.values())
        settings = checked(hydra.compose(PRIMARY, overrides), overrides)
        if repr(settings.mdp) not in sources:
            sources[repr(settings.mdp)] = build.source(settings)
        source = sources[repr(settings.mdp)]
        place = varied if arm is None else {"arm": arm, **varied}
        setups.append(Setup(place, settings, source, build.learner(settings, source)))
    if not setups:
        raise InputError(f"experiment={study.name} has nothing to run")
    return _with_the_same_exploration(setups) if study.same_exploration else setups


def _with_the_same_exploration(setups: list[Setup]) -> list[Setup]:
    """The default of an on-policy rule is part of what it learns, so the others take that one."""
    rules = [setup.agent for setup in setups if isinstance(setup.agent, Agent)]
    leader = next((agent for agent in rules if agent.traits.on_policy), None)
    if leader is None or setups[0].settings.exploration["name"] != "auto":
        return setups
    return [setup._replace(agent=setup.agent.remade(exploration=leader.exploration)) for setup in setups]


def _with_equal_samples(setups: list[Setup]) -> list[Setup]:
    """Where runs or steps are left to us, every trial gets the least that any would."""
    sizes = [resources.size(setup.settings, setup.agent, setup.source) for setup in setups]

    def sized(settings: Settings) -> Settings:
        runs = unless_auto(settings.runs, min(size.runs for size in sizes))
        steps = unless_auto(settings.steps, min(size.steps for size in sizes))
        return dataclasses.replace(settings, runs=runs, steps=steps)

    return [setup._replace(settings=sized(setup.settings)) for setup in setups]


def _trials(setup: Setup, steps: int, keep_runs: bool) -> list[Trial]:
    """One, or one for each setting of a grid, which train together."""
    place, settings, source, template = setup
    agent = build.sized(template, 0, int(settings.runs))
    if keep_runs and agent.runs * agent.space.admissible.size > MAX_KEPT:
        raise InputError(
            f"this study keeps every run's error, so runs x pairs must be at most {MAX_KEPT:,}; lower runs"
        )
    estimates: dict[int, torch.Tensor] = {}

    def keep(history: History) -> None:
        if keep_runs and history.points and history.points[-1]["step"] == agent.steps:
            estimates[agent.steps] = agent.estimate().cpu()

    agent.to(devices.chosen(settings, agent, source.model, steps))
    history = train(
        agent,
        source,
        steps,
        sampling=settings.sampling,
        backend=settings.backend,
        record=recorded_steps(settings, 0) if steps else True,
        earnings=settings.earnings,
        progress=keep,
    )
    if not isinstance(agent, Agent):
        return [Trial(place, agent.cpu(), source.model, settings, Forecast(None, [NO_THEORY]), history, estimates)]
    trials = []
    parts = zip(history.settings or [{}], agent.split() if history.settings else [agent], history.split(), strict=True)
    for number, (setting, part, own_history) in enumerate(parts):
        forecast = Forecast.where_possible(part, source.model, settings.sampling)
        own = {step: estimate.split(part.runs)[number] for step, estimate in estimates.items()}
        trials.append(Trial({**place, **setting}, part.cpu(), source.model, settings, forecast, own_history, own))
    return trials


def _result(study: Study, settings: Settings, trials: list[Trial], notes: list[str]) -> Result:
    rows: list[Row] = []
    with figures.drawing(study.name, len(study.panels), legend_below=True) as drawing:
        for axis, panel in zip(drawing.axes, study.panels, strict=True):
            figures.title(axis, panel.title or describe(panel.where))
            chosen = [trial for trial in trials if matches(trial.place, panel.where)]
            if chosen:
                rows += PANELS[panel.draw](axis, chosen, panel)
            if panel.limits:
                axis.set_ylim(panel.limits)
    table = {key: [row.get(key) for row in rows] for key in dict.fromkeys(key for row in rows for key in row)}
    summary = StudySummary(experiment=study.name, results=rows, notes=notes, settings=settings.tree())
    text = console.with_notes([console.aligned(list(table), first_rows(table))], summary)
    return Result(f"Study: {study.name}", text, summary, {"results": table, "curves": _curves(trials)}, [drawing])


def _curves(trials: list[Trial]) -> Table:
    points = [point for trial in trials for point in trial.history.points]
    table: dict[str, TableColumn] = {"trial": [trial.name() for trial in trials for _ in trial.history.points]}
    for name in "step", "seconds":
        table[name] = np.array([point[name] for point in points])
    for name in dict.fromkeys(["sup", "span", "mse", *(name for trial in trials for name in trial.history.measures)]):
        table[name] = np.array([point[name][MEAN] if name in point else np.nan for point in points])
    return table
