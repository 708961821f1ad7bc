"""The tables and figures of a finished training job."""

import itertools
from collections.abc import Iterator

from torchq.algorithms.agent import Agent
from torchq.app.jobs import training_decision
from torchq.app.jobs.build import Trainable
from torchq.app.jobs.resume import TrainingJob
from torchq.app.jobs.training_summary import summarise
from torchq.app.output import console, figures, learning_curves, plots
from torchq.app.output.decision import Decision
from torchq.app.output.figures import Drawing
from torchq.app.output.forecast import Forecast
from torchq.app.output.result import Result
from torchq.mdp.model import MDP
from torchq.theory import Prediction
from torchq.theory.dynamics import MAX_WEIGHTS

QUICK_PAIRS = 500  # that are predicted in about a second
HISTOGRAM_RUNS = 30  # at least
NO_NOISE = 1e-12  # a pair's variance, relative to the trace


def result(job: TrainingJob) -> Result:
    """All that the job has to show. It moves the agent to the CPU."""
    agent = job.agent.cpu()
    sampled = agent.options.sampled(job.source.space)
    mdp = sampled if isinstance(sampled, MDP) else None
    policies = agent.policy().numpy() if agent.space.finite else None
    forecast = _forecast(agent, job.source.model, job.history.updates)
    predicted = forecast.curves(job.history.steps.tolist())
    summary = summarise(job, forecast, mdp, policies)
    tables = learning_curves.tables(job.history, predicted)
    decision: Decision | None
    if policies is None:
        decision = training_decision.on_continuous_states(agent, summary, getattr(job.source, "masked", False))
    else:
        decision = training_decision.on_finite_states(agent, summary, mdp, policies)
        tables["policy"] = decision.table
    drawings = itertools.chain(
        learning_curves.drawings(job.history, predicted),
        _histograms(agent, forecast.prediction),
        forecast.spectrum(),
    )
    return Result(console.title(summary), console.training(summary), summary, tables, drawings, decision=decision)


def _forecast(agent: Trainable, mdp: MDP | None, updates: int) -> Forecast:
    """A prediction takes about as long as pairs^3 updates. A slow one is made only if the training took longer."""
    if mdp is None or not isinstance(agent, Agent):
        return Forecast(None, [])
    pairs = agent.space.n_pairs
    if QUICK_PAIRS < pairs <= MAX_WEIGHTS and pairs**3 > updates:
        reason = f"for {pairs:,} pairs it would take longer than the training; experiment=predict makes one"
        return Forecast(None, [f"No prediction: {reason}."])
    return Forecast.where_possible(agent, mdp)


def _histograms(agent: Trainable, prediction: Prediction | None) -> Iterator[Drawing]:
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
