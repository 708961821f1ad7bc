"""The numbers of a finished training job."""

import contextlib
import math

import numpy as np
import scipy.special
import torch

from torchq.algorithms.agent import Agent
from torchq.algorithms.empirical import EmpiricalQ
from torchq.app.jobs import network_summary
from torchq.app.jobs.build import Trainable
from torchq.app.jobs.predicting import agent_summary
from torchq.app.jobs.resume import TrainingJob
from torchq.app.output.console import ERROR_NAMES
from torchq.app.output.forecast import Forecast
from torchq.app.output.summary import (
    Approximation,
    Exploring,
    Interval,
    Policies,
    Settling,
    Speed,
    Spread,
    StepSize,
    TrainingSummary,
)
from torchq.errors import TorchqError
from torchq.hints import Ints
from torchq.mdp.columns import ignored_note
from torchq.mdp.model import MDP
from torchq.neural.deep_q import DeepQ
from torchq.offline.fit import Fit
from torchq.rules.gains import Preconditioner
from torchq.runtime import adapted
from torchq.runtime.assembly import MAX_MATRIX
from torchq.runtime.papers_gain import NO_DECAY
from torchq.sources.gym.environment import Environment
from torchq.sources.interactive import Interactive
from torchq.theory.recursion import optimal
from torchq.training.history import DEVIATION, MEAN, History
from torchq.training.losses import losses

NO_LOSS = 1e-9  # relative to the best value
NEAR_BEST = 0.01
SETTLED_SHARE = 0.02  # of the states whose action still changes, and of the pairs that are hardly visited
FEW_VISITS = 100
PLAYED_RUNS = 100
PLAYED_EPISODES = 250  # for each run, at most
PLAYED_STEPS = 40_000  # of all runs, after which no episode starts
SIMULATED_STEPS = 4_000_000  # the same, where they are compiled
LONG_EPISODES = 5  # into which a run's steps may be cut, where that is affordable or no episode ends


def summarise(job: TrainingJob, forecast: Forecast, mdp: MDP | None, policies: Ints | None) -> TrainingSummary:
    """`mdp` is the model that the agent sampled, and `policies` are its runs' greedy ones, where there are such."""
    agent = job.agent
    history = job.history
    level = job.settings.confidence
    last = history.points[-1]
    notes = [*history.notes, *forecast.notes]
    summary: TrainingSummary = {
        **agent_summary(job.settings, agent, job.source.space, forecast.numbers(agent.steps), notes),
        "confidence": level,
        "errors": {
            name: _interval(last[name][MEAN], last[name][DEVIATION], agent.runs, level)
            for name in history.measures
            if name in ERROR_NAMES
        },
        "exploration": Exploring(name=type(agent.exploration).__name__, least_visited_share=0.0),
        "while_learning": {
            name: _interval(last[name][MEAN], last[name][DEVIATION], agent.runs, level)
            for name in ("reward", "return", "length", "regret")
            if name in last and not math.isnan(last[name][MEAN])
        },
        "speed": speed(history),
    }
    if "changed" in last:
        summary["settling"] = _settling(agent, last, level)
    if mdp and policies is not None and "optimal" in last:
        summary["policy"] = _policies(mdp, agent.gamma, policies, last["optimal"][MEAN])
    if mdp and agent.options.delta and agent.gamma == 1 and not mdp.episodic:
        summary["average"] = {
            **_of_sample(agent.average_reward(), level),
            "exact": _exact_average(agent, mdp, forecast),
        }
    can_be_played = job.settings.mdp["name"] == "gym" or isinstance(job.source, Interactive)
    if can_be_played and agent.options.followed_policy() is None:
        _add_earnings(summary, job, episodic=mdp is not None and mdp.episodic)
    if isinstance(agent, DeepQ):
        summary["network"] = network_summary.network(agent)
        summary["notes"] += network_summary.notes(agent, from_a_log=bool(job.settings.log))
    else:
        _add_what_a_rule_has(summary, agent, forecast, job.source.can_sweep())
    ignored = getattr(job.source.model or job.source, "ignored_columns", ())
    summary["notes"] += ignored_note(ignored)
    return summary


def speed(history: History) -> Speed:
    """That of the training."""
    return Speed(
        updates_per_second=history.updates_per_second,
        seconds=history.seconds,
        backend=history.backend,
        threads=torch.get_num_threads(),
    )


def _interval(mean: float, deviation: float, count: int, level: float) -> Interval:
    """Student's interval for a mean, from the population standard deviation of `count` values."""
    if count == 1:
        return Interval(mean=mean, low=None, high=None)
    half = float(scipy.special.stdtrit(count - 1, 0.5 + level / 2)) * deviation / math.sqrt(count - 1)
    return Interval(mean=mean, low=mean - half, high=mean + half)


def _of_sample(values: torch.Tensor, level: float) -> Interval:
    return _interval(float(values.mean()), float(values.std(correction=0)), values.numel(), level)


def _exact_average(agent: Trainable, mdp: MDP, forecast: Forecast) -> float:
    if forecast.prediction:
        return mdp.sign * forecast.prediction.recursion.exact.level
    return mdp.sign * (agent.exact(mdp) if isinstance(agent, Agent) else optimal(mdp, agent.gamma)).level


def _add_what_a_rule_has(summary: TrainingSummary, agent: Agent, forecast: Forecast, can_sweep: bool) -> None:
    summary["exploration"]["least_visited_share"] = adapted.seeking_share(agent.rule_state)
    _add_gains(summary["step_size"], agent, forecast)
    if not agent.space.finite:
        summary["approximation"] = _approximation(agent)
    summary["notes"] += _advice(summary, agent, can_sweep)


def _add_gains(step: StepSize, agent: Agent, forecast: Forecast) -> None:
    """The gain that the runs settled on, and the paper's where that needs no model or the theory has rho*."""
    gains = adapted.gains(agent.rule_state)
    if gains is None:
        return
    low, median, high = np.quantile(gains, [0.05, 0.5, 0.95]).tolist()
    step["gain"] = Spread(median=median, low=low, high=high)
    prediction = forecast.prediction
    if agent.resolved.preconditioner is Preconditioner.PAIR and (prediction or not agent.options.delta):
        rate = 1 - agent.gamma * (prediction.rho_star if prediction and agent.options.delta else 1)
        step["papers_gain"] = 1 / rate if rate > NO_DECAY else None


def _approximation(agent: Agent) -> Approximation:
    options = agent.resolved.options
    return Approximation(
        features=repr(options.features),
        weights=agent.resolved.layout.size,
        exploration=repr(options.exploration),
        lam=options.trace_decay(),
        delta=options.delta,
    )


def _settling(agent: Trainable, last: dict[str, list[float]], level: float) -> Settling:
    changed = last["changed"][MEAN]
    rare = last["rare"][MEAN] if "rare" in last else None
    settling = Settling(settled=max(changed, rare or 0) <= SETTLED_SHARE, changed=changed, rare=rare)
    if isinstance(agent, EmpiricalQ):
        with contextlib.suppress(TorchqError):  # too many states for intervals, or too few samples for a solution
            settling["undecided_states"] = int(Fit(agent.log(), agent.gamma).undecided(level).sum())
    return settling


def _policies(mdp: MDP, gamma: float, policies: Ints, optimal_share: float) -> Policies:
    best, lost = losses(mdp, gamma, policies)
    worse = lost[lost > NO_LOSS * abs(best)]
    return Policies(
        optimal_share=optimal_share,
        optimal_value=best,
        evaluated_runs=len(lost),
        within_1_percent_share=float(np.mean(lost <= NEAR_BEST * abs(best))),
        losing_runs=len(worse),
        mean_loss=float(worse.mean()) if len(worse) else 0.0,
        worst_loss=float(lost.max(initial=0)),
    )


def _add_earnings(summary: TrainingSummary, job: TrainingJob, episodic: bool) -> None:
    """The greedy policies' return in the simulator or the real environment; or else their reward per step.

    It plays one episode for each run, and more if they are short. Runs differ more than episodes do, so the interval
    is over the runs' means, unless there is only one.
    """
    source = job.source
    if not isinstance(source, Interactive):  # it was trained on its published model
        source = Environment(job.settings.mdp["id"], **job.settings.mdp["options"])
    runs = min(job.agent.runs, PLAYED_RUNS)
    is_interpreted = source.calls_python() or (isinstance(job.agent, DeepQ) and not source.space.finite)
    budget = (PLAYED_STEPS if is_interpreted else SIMULATED_STEPS) / runs
    cut_at = source.episode_steps
    never_ends = "greedy_return" in job.history.measures and job.history["greedy_return"].isnan().all()
    if never_ends or not (source.time_limit or is_interpreted):
        cut_at = max(cut_at, int(budget / LONG_EPISODES))
    totals, lengths, ended = source.play(job.agent, PLAYED_EPISODES, runs, cut_at, budget, job.settings.seed)
    has_returns = episodic or ended.any()
    earned = totals if has_returns else totals / lengths
    independent = torch.from_numpy(earned.mean(1) if runs > 1 else earned[0])
    summary["return" if has_returns else "reward"] = {
        **_of_sample(independent, job.settings.confidence),
        "runs": runs,
        "episodes": totals.size,
        "cut_episodes": int((~ended).sum()),
        "cut_at": cut_at,
    }


def _advice(summary: TrainingSummary, agent: Agent, can_sweep: bool) -> list[str]:
    """It names only settings that this job would accept."""
    progress = agent.rule_state.progress
    remedies = ["more steps"]
    if can_sweep and not progress.synchronous and "sync" not in agent.traits.unsupported:
        remedies.append("sampling=sync")
    notes = []
    aims_at_the_best = agent.resolved.known_rule and not (agent.traits.on_policy or agent.traits.differentiated)
    if aims_at_the_best and "policy" in summary and summary["policy"]["within_1_percent_share"] < 0.5:
        layout = agent.resolved.layout
        has_a_solver = layout.tabular or layout.width <= MAX_MATRIX
        would_help = has_a_solver and agent.resolved.preconditioner is not Preconditioner.NEWTON
        stronger = [*remedies, "algo=empirical" if layout.tabular else "algo=relzap"] if would_help else remedies
        notes.append(f"Most runs are more than 1% short of the best value; try {', or '.join(stronger)}.")
    visits = progress.steps / progress.steps_per_sweep
    if agent.space.finite and visits < FEW_VISITS:
        notes.append(f"Each pair had only {visits:.3g} updates on average; try {', or '.join(remedies)}.")
    return notes
