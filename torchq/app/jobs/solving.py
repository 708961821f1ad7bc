"""The job that solves a model exactly, for ever or over a finite horizon, and trains nothing."""

from collections.abc import Iterator

import numpy as np
import torch

from torchq import __version__
from torchq.app.jobs import build, choosing
from torchq.app.jobs.predicting import problem
from torchq.app.output import console, figures
from torchq.app.output.decision import Decision, fit_to_policy, policy_figure
from torchq.app.output.folder import Folder
from torchq.app.output.result import Result, publish
from torchq.app.output.summary import SolutionSummary
from torchq.app.output.tables import Table, ordered_pairs
from torchq.app.output.tracking import Tracker
from torchq.app.settings.schema import Settings
from torchq.display.frames import table_rows
from torchq.display.order import natural_order, picked
from torchq.errors import InputError
from torchq.hints import Ints
from torchq.mdp.columns import ignored_note
from torchq.mdp.model import MDP
from torchq.solvers.solutions import HorizonSolution, Solution, axis_names
from torchq.solvers.solve import solve

UNUSED = {"step", "exploration", "features", "steps", "runs", "sampling", "seed"}  # settings, left out of the output


def run(settings: Settings, folder: Folder) -> None:
    """Publishes the optimal policy and values."""
    mdp = None if settings.log or settings.resume or settings.shard is not None else build.source(settings).model
    if mdp is None:
        asked = "algo=exact" if settings.horizon is None else "horizon"
        raise InputError(f"{asked} solves a model, so it takes no log, live environment, simulator, resume or shards")
    if settings.horizon is None:
        result = _stationary(settings, solve(mdp, settings.gamma))
    else:
        result = _by_period(settings, solve(mdp, settings.gamma, horizon=settings.horizon))
    used = result.summary["settings"]
    folder.claim(used)
    with Tracker(used, folder) as tracker:
        publish(result, folder, tracker)


def _stationary(settings: Settings, solution: Solution) -> Result:
    mdp = solution.model
    summary = _summary(settings, mdp, solution.start_value, solution.average, solution.residual)
    columns = {**solution.table(), "value": solution.v.masked_fill(solution.policy < 0, torch.nan)}
    policy = table_rows(columns, natural_order(mdp.states))
    tables = {"policy": policy, "pairs": _pairs(solution)}
    drawings = policy_figure(
        mdp.states, mdp.actions, solution.policy, coordinates=mdp.coordinates, axis_names=axis_names(mdp)
    )
    decision = Decision([console.best_worth(summary)], policy, drawings)
    return Result(console.title(summary), console.solution(summary, policy), summary, tables, (), decision=decision)


def _by_period(settings: Settings, plan: HorizonSolution) -> Result:
    mdp = plan.models[0]
    summary = _summary(settings, mdp, plan.start_value, None, None)
    order = natural_order(mdp.states)
    policy = dict(plan.table(order))
    policy["value"] = plan.v[:-1].masked_fill(plan.policy < 0, torch.nan)[:, order].ravel()
    first = table_rows(policy, np.arange(mdp.n_states))
    del first["period"]
    changes = (plan.policy != plan.policy[0]).numpy()[:, order]
    first["changes_in_period"] = [period or None for period in changes.argmax(0).tolist()]
    headline = [console.best_worth(summary), _steadiness(np.flatnonzero(changes.any(1)))]
    decision = Decision(headline, first, _schedule(plan), table_title="What to do in period 0")
    text = console.solution(summary, policy)
    return Result(console.title(summary), text, summary, {"policy": policy}, (), decision=decision)


def _summary(
    settings: Settings, mdp: MDP, start_value: float | None, average: float | None, residual: float | None
) -> SolutionSummary:
    was_chosen = settings.algo["name"] == "auto" and settings.horizon is None
    return SolutionSummary(
        torchq_version=__version__,
        algorithm="Exact solution" if settings.horizon is None else "Backward induction",
        gamma=settings.gamma,
        horizon=settings.horizon,
        model=problem(settings, mdp),
        start_value=start_value,
        average={"mean": average},
        residual=residual,
        notes=([choosing.WHY_EXACT] if was_chosen else []) + ignored_note(mdp.ignored_columns),
        settings={key: value for key, value in settings.tree().items() if key not in UNUSED}
        | {"algo": {"name": "exact"}},
    )


def _pairs(solution: Solution) -> Table:
    state, action = ordered_pairs(solution.states, solution.actions, solution.model.admissible)
    q = solution.q[state, action]
    return {
        "state": picked(solution.states, state),
        "action": picked(solution.actions, action),
        "q": q,
        "advantage": q - solution.v[state],
    }


def _steadiness(differing: Ints) -> str:
    """From the periods whose policy differs from that of period 0."""
    if not len(differing):
        return "The policy is the same in every period."
    return f"Periods count from 0. The policy first changes in period {differing[0]:,}, and policy.csv has them all."


def _schedule(plan: HorizonSolution) -> Iterator[figures.Drawing]:
    with figures.drawing("policy", 1) as drawing:
        plan.plot(drawing.axes[0])
    fit_to_policy(drawing)
    yield drawing
