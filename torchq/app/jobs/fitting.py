"""The job for a log: the best policy that it supports, with intervals."""

from collections.abc import Iterator

import numpy as np
import torch

from torchq import __version__
from torchq.app.jobs import build
from torchq.app.output import console, figures
from torchq.app.output.folder import Folder
from torchq.app.output.result import Result, publish
from torchq.app.output.summary import FitSummary, LogSize
from torchq.app.output.tables import Table, TableColumn
from torchq.app.output.tracking import Tracker
from torchq.app.settings.schema import Settings, Tree
from torchq.errors import TooLargeError
from torchq.offline.fit import Fit, replayed
from torchq.training.checkpoint import FILE_NAME, save

SHOWN_PAIRS = 20
MAX_LABEL = 24  # letters
TINY = 1e-300  # in place of a width of 0
UNUSED = {"mdp", "runs", "sampling", "exploration"}  # settings, which the output leaves out
ONLY_FOR_A_REPLAY = {"algo", "step", "features", "steps", "seed"}


def run(settings: Settings, folder: Folder, replay: bool) -> None:
    """Solves the log's empirical model or, with `replay`, passes its rows through the algorithm."""
    log = build.log(settings)
    agent = None
    if replay:
        steps = None if settings.steps == "auto" else int(settings.steps)
        agent = replayed(build.agent(settings, log), log, steps)
    fit = Fit(log, settings.gamma, agent)
    unused = UNUSED if replay else UNUSED | ONLY_FOR_A_REPLAY
    used = {key: value for key, value in settings.tree().items() if key not in unused}
    folder.claim(used)
    if agent:
        save(agent, folder / FILE_NAME)
    with Tracker(used, folder) as tracker:
        publish(_result(fit, settings, used), folder, tracker)


def _result(fit: Fit, settings: Settings, used: Tree) -> Result:
    level = settings.confidence
    summary = _summary(fit, settings, used)
    policy: dict[str, TableColumn] = {
        "state": list(fit.states),
        "action": fit.model.action_labels(fit.policy),
        "value": fit.v,
        "rows": fit.visits.sum(1),
    }
    estimates = {"q": fit.q, "advantage": fit.advantage}
    try:
        estimates["q_low"], estimates["q_high"] = fit.q_interval(level)
        estimates["advantage_low"], estimates["advantage_high"] = fit.advantage_interval(level)
        undecided = fit.undecided(level)
        policy["decided"] = ~undecided
        summary["undecided_states"] = [fit.states[k] for k in np.flatnonzero(undecided).tolist()]
        summary["average"]["low"], summary["average"]["high"] = fit.average_interval(level) or (None, None)
    except TooLargeError as reason:
        summary["notes"].append(f"No intervals: {reason}.")
    tables = {"policy": policy, "pairs": _pairs(fit, estimates)}
    return Result(console.title(summary), console.fit(summary, policy), summary, tables, _advantages(fit, estimates))


def _summary(fit: Fit, settings: Settings, used: Tree) -> FitSummary:
    return FitSummary(
        torchq_version=__version__,
        algorithm=type(fit.agent).__name__ if fit.agent else "The empirical model",
        gamma=fit.gamma,
        confidence=settings.confidence,
        model=LogSize(
            name=str(settings.log),
            rows=len(fit.log),
            states=len(fit.states),
            actions=len(fit.actions),
            minimize=fit.log.minimize,
        ),
        unseen_pairs=int(fit.unseen.sum()),
        unknown_states=[fit.states[k] for k in np.flatnonzero(fit.unknown).tolist()],
        average={"mean": fit.average},
        notes=fit.notes,
        settings=used,
    )


def _pairs(fit: Fit, estimates: dict[str, torch.Tensor]) -> Table:
    listed = (fit.visits > 0) | fit.unseen | fit.incomplete
    state, action = listed.nonzero().T
    table: dict[str, TableColumn] = {
        "state": [fit.states[k] for k in state.tolist()],
        "action": fit.model.action_labels(action),
        "rows": fit.visits[listed],
    }
    for name in "q", "q_low", "q_high", "advantage", "advantage_low", "advantage_high":
        if name in estimates:
            table[name] = estimates[name].masked_fill(fit.visits == 0, torch.nan)[listed]
    return table


def _advantages(fit: Fit, estimates: dict[str, torch.Tensor]) -> Iterator[figures.Drawing]:
    """The actions that come closest to the chosen ones, measured in the widths of their intervals."""
    if "advantage_low" not in estimates:
        return
    bars = np.stack([estimates[name] for name in ("advantage", "advantage_low", "advantage_high")])
    chosen = np.arange(len(fit.actions)) == fit.policy.numpy()[:, None]
    states, actions = np.nonzero(~chosen & np.isfinite(bars).all(0))
    if not len(states):
        return
    centre, low, high = bars[:, states, actions]
    shown = np.argsort(np.abs(centre) / (high - low + TINY))[:SHOWN_PAIRS]
    names = [f"{_short(fit.states[states[k]])}: {_short(fit.actions[actions[k]])}" for k in shown]
    rows = range(len(shown))
    caption = (
        "How much worse each other action looks than the chosen one, with its interval. The closest calls come first."
    )
    with figures.drawing("advantages", 1, caption) as drawing:
        (axis,) = drawing.axes
        axis.hlines(rows, low[shown], high[shown], color=figures.COLOURS[0])
        axis.plot(centre[shown], rows, "o", color=figures.COLOURS[0], markersize=4)
        axis.axvline(0, color="black", linewidth=0.8)
        axis.set_yticks(rows, names, parse_math=False, fontsize=8)
        axis.set(
            xlabel=f"{'Cost' if fit.log.minimize else 'Reward'} against the chosen action",
            ylabel="State: action",
            ylim=(len(shown) - 0.5, -0.5),
        )
    yield drawing


def _short(label: object) -> str:
    return console.number(str(label))[:MAX_LABEL]
