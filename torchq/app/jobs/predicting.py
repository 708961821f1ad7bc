"""The job that predicts an agent's error, and trains nothing."""

import dataclasses
import math

from torchq import __version__
from torchq.app.jobs import build, choosing, network_summary, resources
from torchq.app.jobs.build import Trainable
from torchq.app.output import console
from torchq.app.output.folder import Folder
from torchq.app.output.forecast import Forecast
from torchq.app.output.result import Result, publish
from torchq.app.output.summary import AgentSummary, Predicted, Problem, SamplesNeeded, StepSize
from torchq.app.output.tables import Table, TableColumn, ordered_pairs
from torchq.app.output.tracking import Tracker
from torchq.app.settings.schema import Settings
from torchq.display.order import picked
from torchq.errors import InputError
from torchq.mdp.columns import ignored_note
from torchq.mdp.space import Space
from torchq.neural.deep_q import DeepQ
from torchq.sources.model import ModelSource
from torchq.theory import Prediction, predict


def run(settings: Settings, folder: Folder) -> None:
    """Here a model that is too hard to predict is an error, not a note."""
    if choosing.names_a_network(settings):
        raise InputError("the theory predicts tables and linear features, not networks")
    mdp = build.model(settings)
    source = ModelSource(mdp)
    agent = build.one_setting(build.agent(settings, source), "experiment=predict")
    size = resources.size(settings, agent, source)
    steps = max(size.steps, 1)
    settings = dataclasses.replace(settings, runs=size.runs, steps=steps)
    prediction = predict(agent, mdp, settings.sampling)
    forecast = Forecast(prediction, prediction.notes)
    numbers = forecast.numbers(steps)
    needed = _samples_needed(prediction, settings.experiment["epsilon"], settings.experiment["delta"])
    if numbers and needed:
        numbers["samples_needed"] = needed
    summary = agent_summary(settings, agent, mdp, numbers, forecast.notes + ignored_note(mdp.ignored_columns))
    tables = {"pairs": _pairs(prediction, steps)}
    result = Result(console.title(summary), console.prediction(summary), summary, tables, forecast.spectrum(), "pairs")
    folder.claim(summary["settings"])
    publish(result, folder, Tracker(summary["settings"], folder, enabled=False))


def agent_summary(
    settings: Settings, agent: Trainable, space: Space, prediction: Predicted | None, notes: list[str]
) -> AgentSummary:
    """What can be said of an agent before it trains. `settings` has runs and steps as numbers."""
    takes_the_end = isinstance(agent, DeepQ) or agent.resolved.takes_the_end_as_reference
    has_ended = takes_the_end and getattr(agent.options.sampled(space), "episodic", False)
    return AgentSummary(
        torchq_version=__version__,
        algorithm=type(agent).__name__,
        estimates="H" if agent.options.delta and not has_ended else "Q",
        model=problem(settings, space),
        gamma=settings.gamma,
        runs=int(settings.runs),
        steps=int(settings.steps),
        seed=settings.seed,
        sampling=settings.sampling,
        step_size=_step_size(settings, agent),
        prediction=prediction,
        notes=notes,
        settings=settings.tree(),
    )


def problem(settings: Settings, space: Space) -> Problem:
    """The source, as a summary has it."""
    return Problem(
        name=settings.log or settings.mdp.get("path") or settings.mdp.get("id") or settings.mdp["name"],
        states=space.n_states or None,
        actions=space.n_actions,
        pairs=space.n_pairs or None,
        minimize=space.minimize,
    )


def _step_size(settings: Settings, agent: Trainable) -> StepSize:
    if isinstance(agent, DeepQ):
        return network_summary.step_size(agent)
    if agent.resolved.options.counts_outcomes():
        return StepSize(rule="none", source="the counts are solved")
    tuning = agent.resolved.tuning
    return StepSize(rule=tuning.schedule(settings.sampling == "sync").formula(), source=tuning.source)


def _samples_needed(prediction: Prediction, epsilon: float | None, delta: float) -> SamplesNeeded | None:
    if epsilon is None:
        epsilon = prediction.action_gap / 2 if 0 < prediction.action_gap < math.inf else 1.0
    sizes = prediction.samples_needed(epsilon, delta, every_pair=True)
    if sizes is None:
        return None
    return SamplesNeeded(
        epsilon=float(epsilon),
        delta=delta,
        large_deviations=sizes.large_deviations,
        chebyshev=sizes.chebyshev,
        central_limit=sizes.central_limit,
    )


def _pairs(prediction: Prediction, steps: int) -> Table:
    mdp = prediction.mdp
    state, action = ordered_pairs(mdp.states, mdp.actions, prediction.pairs.numpy())
    table: dict[str, TableColumn] = {
        "state": picked(mdp.states, state),
        "action": picked(mdp.actions, action),
        "target": prediction.target[state, action],
        "share_of_samples": prediction.stationary_law[state, action],
    }
    if prediction.covariance is not None:
        variances = prediction.covariance.new_zeros(prediction.pairs.shape)
        variances[prediction.pairs] = prediction.covariance.diagonal().clamp(min=0)
        table["standard_deviation"] = (variances[state, action] / steps).sqrt()
    return table
