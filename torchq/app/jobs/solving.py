"""The job that solves a model exactly, and trains nothing."""

import torch

from torchq import __version__
from torchq.app.jobs import build, choosing
from torchq.app.jobs.predicting import problem
from torchq.app.output import console
from torchq.app.output.decision import Decision, policy_figure
from torchq.app.output.folder import Folder
from torchq.app.output.result import Result, publish
from torchq.app.output.summary import SolutionSummary
from torchq.app.output.tables import Table, ordered_pairs
from torchq.app.output.tracking import Tracker
from torchq.app.settings.schema import Settings
from torchq.display.frames import table_rows
from torchq.display.order import natural_order, picked
from torchq.errors import InputError
from torchq.mdp.columns import ignored_note
from torchq.mdp.model import MDP
from torchq.solvers.solve import Solution, solve

UNUSED = {"step", "exploration", "features", "steps", "runs", "sampling", "seed"}  # settings, left out of the output


def run(settings: Settings, folder: Folder) -> None:
    """Publishes the optimal policy and values."""
    mdp = None if settings.log or settings.resume or settings.shard is not None else build.source(settings).model
    if mdp is None:
        raise InputError("algo=exact solves a model, so it takes no log, live environment, resume or shards")
    solution = solve(mdp, settings.gamma)
    used = {key: value for key, value in settings.tree().items() if key not in UNUSED} | {"algo": {"name": "exact"}}
    why = [choosing.WHY_EXACT] if settings.algo["name"] == "auto" else []
    summary = SolutionSummary(
        torchq_version=__version__,
        algorithm="Exact solution",
        gamma=settings.gamma,
        model=problem(settings, mdp),
        start_value=float(mdp.start @ solution.v) if solution.average is None else None,
        average={"mean": solution.average},
        residual=solution.residual,
        notes=why + ignored_note(mdp.ignored_columns),
        settings=used,
    )
    columns: Table = {
        "state": mdp.states,
        "action": mdp.action_labels(solution.policy),
        "value": solution.v.masked_fill(solution.policy < 0, torch.nan),
    }
    policy = table_rows(columns, natural_order(mdp.states))
    tables = {"policy": policy, "pairs": _pairs(mdp, solution)}
    figures = policy_figure(mdp.states, mdp.actions, solution.policy, coordinates=mdp.coordinates)
    decision = Decision([console.best_worth(summary)], policy, figures)
    result = Result(console.title(summary), console.solution(summary, policy), summary, tables, (), decision=decision)
    folder.claim(used)
    with Tracker(used, folder) as tracker:
        publish(result, folder, tracker)


def _pairs(mdp: MDP, solution: Solution) -> Table:
    state, action = ordered_pairs(mdp.states, mdp.actions, mdp.admissible)
    q = solution.q[state, action]
    return {
        "state": picked(mdp.states, state),
        "action": picked(mdp.actions, action),
        "q": q,
        "advantage": q - solution.v[state],
    }
