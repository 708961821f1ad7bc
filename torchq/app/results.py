"""Everything that a finished run leaves: summary, tables, figures and report."""

import math
from typing import Any

import numpy as np
import scipy.special
import torch

from torchq import __version__
from torchq.algorithms.agent import Agent
from torchq.algorithms.assembly import MAX_MATRIX
from torchq.app import console, figures, plots, report
from torchq.app.folder import Folder
from torchq.app.forecast import Forecast
from torchq.app.resume import Run
from torchq.app.tracking import Tracker
from torchq.files.writing import as_text, write_csv
from torchq.mdp.columns import ignored_note
from torchq.mdp.model import MDP
from torchq.solvers.solve import solve
from torchq.training.live import Environment
from torchq.training.losses import losses
from torchq.training.record import History

PLAYED_RUNS = 100
PLAYED_EPISODES = 250  # for each run, at most
PLAYED_STEPS = 40_000  # of all runs, after which no episode starts
EPISODE_STEPS = 1000
FEW_VISITS = 100


def publish(run: Run, folder: Folder, tracker: Tracker) -> None:
    agent, history = run.agent.cpu(), run.history
    forecast, policies = Forecast(agent, run.source), agent.policy().numpy() if agent.space.finite else None
    summary, predicted = summarise(run, forecast, policies), forecast.curves(history.steps.tolist())
    print(console.training(summary))
    folder.write_summary(summary)
    write_curves(folder, history, predicted)
    policy = _policy_table(agent, run.source, policies) if policies is not None else {}
    if policy:
        write_columns(folder / "policy.csv", policy)
    images = _draw(run, forecast, predicted, folder)
    report.write(folder, console.title(summary), console.training(summary), run.options, images, policy)
    tracker.log_curves(history)
    tracker.log_results(summary, images)
    print(f"Results: {folder}")


def describe(options: dict[str, Any], agent: Agent, source: Any) -> dict[str, Any]:
    space = getattr(source, "space", source)
    name = options["log"] or options["mdp"].get("path") or options["mdp"].get("id") or options["mdp"]["name"]
    return {
        "torchq_version": __version__,
        "algorithm": type(agent).__name__,
        "estimates": "H" if agent.delta else "Q",
        "model": {
            "name": name,
            "states": space.n_states or None,
            "actions": space.n_actions,
            "pairs": space.n_pairs or None,
            "minimize": space.minimize,
        },
        **{key: options[key] for key in ("gamma", "runs", "steps", "seed", "sampling")},
        "step_size": {
            "rule": console.schedule(getattr(agent.tuning, options["sampling"])),
            "source": agent.tuning.source,
        },
        "settings": options,
    }


def summarise(run: Run, forecast: Forecast, policies: Any) -> dict[str, Any]:
    agent, history, source, level = run.agent, run.history, run.source, run.options["confidence"]
    last, notes = history.points[-1], [*history.notes, *forecast.notes]
    summary = describe(run.options, agent, source) | {"confidence": level}
    summary["errors"] = {
        name: interval(last[name][0], last[name][1], agent.runs, level)
        for name in history.measures
        if name not in ("optimal", "return", "reward")
    }
    summary["prediction"] = forecast.numbers(agent.steps)
    source = agent.problem(source) if isinstance(source, MDP) else source
    if isinstance(source, MDP) and "optimal" in last:
        best, lost = losses(source, agent.gamma, policies)
        worse = lost[lost > 1e-9 * abs(best)]
        summary["policy"] = {
            "optimal_share": last["optimal"][0],
            "optimal_value": best,
            "evaluated_runs": len(lost),
            "within_1_percent_share": np.mean(lost <= 0.01 * abs(best)),
        }
        summary["policy"] |= {
            "losing_runs": len(worse),
            "mean_loss": worse.mean() if len(worse) else 0.0,
            "worst_loss": lost.max(initial=0),
        }
    if isinstance(source, MDP) and agent.delta and agent.gamma == 1 and not source.episodic:
        summary["average"] = sample_interval(agent.average_reward(), level) | {
            "exact": source.sign * agent.exact(source).level
        }
    if run.options["mdp"]["name"] == "gym" and agent.space.n_actions > 1:
        live = (
            source
            if isinstance(source, Environment)
            else Environment(run.options["mdp"]["id"], **run.options["mdp"]["options"])
        )
        summary |= _played(live, agent, level, isinstance(source, MDP) and source.episodic)
    notes += _advice(summary, agent, source) + ignored_note(getattr(run.source, "ignored_columns", ()))
    speed = {
        "updates_per_second": history.updates_per_second,
        "seconds": history.seconds,
        "backend": history.backend,
        "threads": torch.get_num_threads(),
    }
    return summary | {"speed": speed, "notes": notes}


def interval(mean: float, spread: float, count: int, level: float) -> dict[str, float | None]:
    """Student's interval for a mean, from the population standard deviation of `count` values."""
    half = (
        float(scipy.special.stdtrit(count - 1, 0.5 + level / 2)) * spread / math.sqrt(count - 1) if count > 1 else None
    )
    return {"mean": mean, "low": None if half is None else mean - half, "high": None if half is None else mean + half}


def sample_interval(values: torch.Tensor, level: float) -> dict[str, Any]:
    return interval(float(values.mean()), float(values.std(correction=0)), values.numel(), level)


def write_curves(folder: Folder, history: History, predicted: dict[str, Any]) -> None:
    columns: dict[str, Any] = {"step": history.steps}
    for name in history.measures:
        columns |= {name: history[name], f"{name}_se": history.standard_error(name)} | (
            {f"{name}_predicted": predicted[name]} if name in predicted else {}
        )
    write_columns(folder / "curves.csv", columns)


def write_columns(path: Any, columns: dict[str, Any]) -> None:
    """Lists hold labels, which stay text. A number that is NaN becomes an empty cell."""

    def cells(column: Any) -> Any:
        if isinstance(column, list | range):
            safe = {label: "" if label is None else as_text(label) for label in set(column)}
            return map(safe.get, column)
        return (value if value == value else "" for value in column.tolist())

    write_csv(path, list(columns), zip(*map(cells, columns.values()), strict=True))


def _played(environment: Environment, agent: Agent, level: float, episodic: bool) -> dict[str, Any]:
    """The greedy policies' return; or, where no episode ends, their reward per step.

    It plays one episode for each run, and more if they are short. Runs differ more than episodes do, so the interval
    is over the runs' means, unless there is only one.
    """
    runs = min(agent.runs, PLAYED_RUNS)
    budget = PLAYED_STEPS / runs
    totals, lengths, ended = environment.play(agent, PLAYED_EPISODES, runs, EPISODE_STEPS, budget, agent.seed)
    name, values = ("return", totals) if episodic or ended.any() else ("reward", totals / lengths)
    units = torch.from_numpy(values.mean(1) if runs > 1 else values[0])
    counts = {"runs": runs, "episodes": totals.size, "cut_episodes": int((~ended).sum()), "cut_at": EPISODE_STEPS}
    return {name: sample_interval(units, level) | counts}


def _advice(summary: dict[str, Any], agent: Agent, source: Any) -> list[str]:
    """It names only settings that this job would accept."""
    remedies = ["more steps"]
    if isinstance(source, MDP) and agent.sampling != "sync" and "sync" not in agent.unsupported:
        remedies.append("sampling=sync")
    notes = []
    if summary.get("policy", {}).get("within_1_percent_share", 1) < 0.5:
        zap = ["algo=relzap"] * (agent.preconditioner != "newton" and agent.layout.width <= MAX_MATRIX)
        notes.append(f"Most runs are more than 1% short of the best value; try {', or '.join(remedies + zap)}.")
    if agent.space.finite and agent.steps < FEW_VISITS * agent.steps_per_sweep:
        visits = agent.steps / agent.steps_per_sweep
        notes.append(f"Each pair had only {visits:.3g} updates on average; try {', or '.join(remedies)}.")
    return notes


def _policy_table(agent: Agent, source: Any, policies: Any) -> dict[str, Any]:
    space = agent.space
    votes = np.stack([(policies == action).sum(0) for action in range(space.n_actions)], 1)
    chosen = np.where(votes.any(1), votes.argmax(1), -1)
    values = (
        agent.q_values().mean(0)[np.arange(space.n_states), chosen].masked_fill(torch.tensor(chosen < 0), torch.nan)
    )
    table = {
        "state": list(space.states),
        "action": space.action_labels(chosen),
        "share_of_runs": votes.max(1) / agent.runs,
        "value": values,
    }
    if isinstance(source, MDP):
        exact = solve(agent.problem(source), agent.gamma)
        table |= {"exact_action": space.action_labels(exact.policy), "exact_value": exact.v}
    return table


def _draw(run: Run, forecast: Forecast, predicted: dict[str, Any], folder: Folder) -> list[Any]:
    agent, history, prediction = run.agent, run.history, forecast.prediction
    images: list[Any] = []
    known = [name for name in history.measures if not history[name].isnan().all()]
    measures = [name for name in ("sup", "span", "mse", "return") if name in known] or known[:1]
    if measures:
        with figures.drawing(folder / "error", len(measures), images) as axes:
            for axis, name in zip(axes, measures, strict=True):
                plots.curve(
                    axis, history.steps, history[name], history.standard_error(name), predicted.get(name), "Measured", 0
                )
                plots.label(axis, "steps", name)
    if prediction and prediction.covariance is not None and prediction.covariance.trace() > 0 and agent.runs >= 30:
        errors, order = (
            (agent.estimate() - prediction.target)[:, prediction.pairs],
            prediction.covariance.diagonal().argsort(descending=True),
        )
        noisy = order[: int((prediction.covariance.diagonal() > 1e-12 * prediction.covariance.trace()).sum())].tolist()
        shown = list(dict.fromkeys([noisy[0], noisy[len(noisy) // 2], noisy[-1]]))
        with figures.drawing(folder / "histograms", len(shown), images) as axes:
            for axis, k in zip(axes, shown, strict=True):
                plots.histogram(axis, errors[:, k] * agent.steps**0.5, float(prediction.covariance[k, k]))
                figures.title(axis, agent.space.pair_name(int(prediction.pairs.flatten().nonzero()[k])))
    return images + spectrum(forecast, folder)


def spectrum(forecast: Forecast, folder: Folder) -> list[Any]:
    images: list[Any] = []
    if forecast.prediction and forecast.has_spectrum:
        with figures.drawing(folder / "eigenvalues", 2, images) as axes:
            for axis, matrix, title in zip(axes, ("PS", "A"), ("Pair transitions PS", "Linearisation A"), strict=True):
                plots.spectrum(axis, forecast.prediction, matrix)
                figures.title(axis, title)
    return images
