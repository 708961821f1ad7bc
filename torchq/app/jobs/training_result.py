"""The tables and figures of a finished training job."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import torch

from torchq.algorithms.agent import Agent
from torchq.app.jobs.resume import TrainingJob
from torchq.app.jobs.training_summary import summarise
from torchq.app.output import console, figures, plots
from torchq.app.output.figures import Drawing
from torchq.app.output.forecast import Forecast
from torchq.app.output.result import Result
from torchq.app.output.tables import Table, TableColumn
from torchq.hints import Floats, Ints
from torchq.mdp.model import MDP
from torchq.solvers.solve import solve
from torchq.theory import Prediction
from torchq.training.history import History

HISTOGRAM_RUNS = 30  # at least
NO_NOISE = 1e-12  # a pair's variance, relative to the trace


def result(job: TrainingJob) -> Result:
    """All that the job has to show. It moves the agent to the CPU."""
    agent = job.agent.cpu()
    sampled = agent.options.sampled(job.source.space)
    mdp = sampled if isinstance(sampled, MDP) else None
    policies = agent.policy().numpy() if agent.space.finite else None
    forecast = Forecast.where_possible(agent, job.source.model)
    predicted = forecast.curves(job.history.steps.tolist())
    summary = summarise(job, forecast, mdp, policies)
    tables = {"curves": _curves_table(job.history, predicted)}
    if policies is not None:
        tables["policy"] = _policy_table(agent, mdp, policies)
    drawings = itertools.chain(
        _curves_figure(job.history, predicted, agent.space.minimize and mdp is None),
        _histograms(agent, forecast.prediction),
        forecast.spectrum(),
    )
    return Result(console.title(summary), console.training(summary), summary, tables, drawings)


def _curves_table(history: History, predicted: dict[str, Floats]) -> Table:
    table: dict[str, TableColumn] = {"step": history.steps}
    for name in history.measures:
        table[name] = history[name]
        table[f"{name}_se"] = history.standard_error(name)
        if name in predicted:
            table[f"{name}_predicted"] = predicted[name]
    return table


def _policy_table(agent: Agent, mdp: MDP | None, policies: Ints) -> Table:
    space = agent.space
    votes = np.stack([(policies == action).sum(0) for action in range(space.n_actions)], 1)
    chosen = np.where(votes.any(1), votes.argmax(1), -1)
    values = agent.q_values().mean(0)[np.arange(space.n_states), chosen]
    table: dict[str, TableColumn] = {
        "state": list(space.states),
        "action": space.action_labels(chosen),
        "share_of_runs": votes.max(1) / agent.runs,
        "value": values.masked_fill(torch.tensor(chosen < 0), torch.nan),
    }
    if mdp:
        exact = solve(mdp, agent.gamma)
        table["exact_action"] = space.action_labels(exact.policy)
        table["exact_value"] = exact.v
    return table


def _curves_figure(history: History, predicted: dict[str, Floats], minimize: bool) -> Iterator[Drawing]:
    known = [name for name in history.measures if not history[name].isnan().all()]
    measures = plots.main_measures(known, ("sup", "span", "mse")) or known[:1]
    if not measures:
        return
    caption = "Means over runs, with 95% bands." + " A dashed line is the prediction." * bool(predicted)
    with figures.drawing("error", len(measures), caption) as drawing:
        for axis, name in zip(drawing.axes, measures, strict=True):
            series = plots.Series(history[name].numpy(), history.standard_error(name).numpy(), predicted.get(name))
            plots.curve(axis, history.steps.numpy(), series, "Measured", 0)
            plots.label(axis, "steps", name)
            if minimize:
                axis.set_ylabel(re.sub("(?i)return|reward", "cost", axis.get_ylabel()).capitalize())
    yield drawing


def _histograms(agent: Agent, prediction: Prediction | None) -> Iterator[Drawing]:
    if prediction is None or prediction.covariance is None or agent.runs < HISTOGRAM_RUNS:
        return
    variances = prediction.covariance.diagonal()
    if not variances.sum() > 0:
        return
    noisy = variances.argsort(descending=True)[: int((variances > NO_NOISE * variances.sum()).sum())].tolist()
    shown = list(dict.fromkeys([noisy[0], noisy[len(noisy) // 2], noisy[-1]]))
    scaled_errors = (agent.estimate() - prediction.target)[:, prediction.pairs].numpy() * agent.steps**0.5
    pairs = prediction.pairs.flatten().nonzero()
    caption = (
        "The final error of the noisiest, a middling and the quietest pair, "
        "with the density that the central limit theorem predicts."
    )
    with figures.drawing("histograms", len(shown), caption) as drawing:
        for axis, k in zip(drawing.axes, shown, strict=True):
            plots.histogram(axis, scaled_errors[:, k], float(variances[k]))
            figures.title(axis, agent.space.pair_name(int(pairs[k])))
    yield drawing
