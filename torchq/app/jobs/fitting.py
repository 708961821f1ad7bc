"""The job for a log: what to do in each state, and what that is worth."""

from collections.abc import Iterator

import numpy as np
import torch

from torchq import __version__
from torchq.app.jobs import build
from torchq.app.output import advice, console, figures
from torchq.app.output.decision import Decision, policy_figure
from torchq.app.output.folder import Folder
from torchq.app.output.result import Result, publish
from torchq.app.output.summary import FitSummary, Interval, LogSize, Worth
from torchq.app.output.tables import Table, TableColumn, ordered_pairs
from torchq.app.output.tracking import Tracker
from torchq.app.settings.overrides import sets_any
from torchq.app.settings.schema import Settings, Tree
from torchq.display import style
from torchq.display.order import picked
from torchq.errors import TooLargeError
from torchq.offline.advice import CHANGED, Advice
from torchq.offline.estimates import Estimate
from torchq.offline.fit import Fit, refuse_readings, replayed
from torchq.offline.linear_fit import LinearFit
from torchq.training.checkpoint import FILE_NAME, save

SHOWN_PAIRS = 20
USEFUL_PAIRS = 5
NEGLIGIBLE = 1e-3  # a pair's worth, relative to the width of the policy's interval
TINY = 1e-300  # in place of a width of 0
UNUSED = {
    "mdp",
    "runs",
    "sampling",
    "exploration",
    "horizon",
    "record",
    "earnings",
}  # settings, which the output leaves out
ONLY_FOR_A_REPLAY = {"algo", "step", "steps", "seed"}


def run(settings: Settings, folder: Folder, given: list[str]) -> None:
    """Fits a table, or the features if there are any. If the command names an algorithm, the rows pass through it."""
    log = build.log(settings)
    replay = sets_any(given, "algo", "step")
    features = build.features(settings)
    agent = None
    fit: Advice
    if features is not None and not replay:
        fit = LinearFit(log, settings.gamma, features)
    else:
        refuse_readings(log)
        if replay:
            learner = build.one_setting(build.agent(settings, log), "a log")
            agent = replayed(learner, log, None if settings.steps == "auto" else int(settings.steps))
        fit = Fit(log, settings.gamma, agent)
    unused = UNUSED if replay else UNUSED | ONLY_FOR_A_REPLAY
    used = {key: value for key, value in settings.tree().items() if key not in unused}
    result = _result(fit, settings, used)
    folder.claim(used)
    if agent:
        save(agent, folder / FILE_NAME)
    with Tracker(used, folder) as tracker:
        publish(result, folder, tracker)


def _result(fit: Advice, settings: Settings, used: Tree) -> Result:
    summary = _summary(fit, settings, used)
    policy = fit.table(settings.confidence)
    tables: dict[str, Table] = {"policy": policy}
    diagnostics: Iterator[figures.Drawing] = iter(())
    if isinstance(fit, Fit):
        estimates = _add_counts(fit, summary, policy)
        tables["pairs"] = _pairs(fit, estimates)
        diagnostics = _advantages(fit, estimates)
    decision = Decision(
        headline=advice.headline(summary),
        table=advice.shown_columns(policy),
        figures=policy_figure(fit.states, *fit.choices, **fit.drawing_options),
        highlighted=np.asarray(policy["changed"]),
        highlighted_label=CHANGED,
        cautions=summary["notes"],
        more_tables={"Where more data would help most": advice.useful_pairs(summary)},
    )
    text = advice.text(summary, policy)
    return Result(console.title(summary), text, summary, tables, diagnostics, decision=decision)


def _summary(fit: Advice, settings: Settings, used: Tree) -> FitSummary:
    level = settings.confidence
    worths = {"per_step": _worth(fit, level, True)} if fit.per_step or fit.has_an_average else {}
    if not fit.per_step:
        worths["total"] = _worth(fit, level, False)
    no_average = Interval(mean=np.nan, low=None, high=None)
    return FitSummary(
        torchq_version=__version__,
        algorithm=_method(fit),
        gamma=fit.gamma,
        confidence=level,
        model=LogSize(
            name=str(settings.log),
            rows=len(fit.log),
            states=len(fit.states),
            actions=len(fit.actions),
            minimize=fit.log.minimize,
            episodic=fit.ends,
        ),
        changed_states=int(fit.changed.sum()),
        is_todays=torch.equal(fit.policy, fit.behaviour),
        worth=worths,
        average=worths["per_step"]["policy"] if "per_step" in worths else no_average,
        notes=fit.notes,
        settings=used,
    )


def _method(fit: Advice) -> str:
    if not isinstance(fit, Fit):
        return "Least-squares policy iteration"
    return type(fit.agent).__name__ if fit.agent else "The empirical model"


def _worth(fit: Advice, level: float, per_step: bool) -> Worth:
    def interval(estimate: Estimate) -> Interval:
        return Interval(mean=estimate.value, low=estimate.low, high=estimate.high)

    return Worth(
        policy=interval(fit.evaluate(level=level, per_step=per_step)),
        today=interval(fit.evaluate(fit.behaviour, level, per_step=per_step)),
        improvement=interval(fit.improvement(level=level, per_step=per_step)),
    )


def _add_counts(fit: Fit, summary: FitSummary, policy: Table) -> dict[str, torch.Tensor]:
    """Adds what only a table has to the summary. Returns the estimates by pair."""
    level = summary["confidence"]
    summary["unseen_pairs"] = int(fit.unseen.sum())
    summary["unknown_states"] = list(picked(fit.states, np.flatnonzero(fit.unknown)))
    needs = fit.most_useful_pairs(USEFUL_PAIRS)
    estimate = fit.evaluate(level=level)
    doubt = estimate.high - estimate.low
    summary["most_useful_pairs"] = [need._asdict() for need in needs if need.worth > NEGLIGIBLE * doubt]
    estimates = {"q": fit.q, "advantage": fit.advantage}
    try:
        estimates["q_low"], estimates["q_high"] = fit.q_interval(level)
        estimates["advantage_low"], estimates["advantage_high"] = fit.advantage_interval(level)
        summary["undecided_states"] = list(picked(fit.states, fit.order[~np.asarray(policy["decided"])]))
    except TooLargeError as reason:
        summary["notes"].append(f"No intervals for the pairs: {reason}.")
    return estimates


def _pairs(fit: Fit, estimates: dict[str, torch.Tensor]) -> Table:
    state, action = ordered_pairs(fit.states, fit.actions, ((fit.visits > 0) | fit.unseen | fit.incomplete).numpy())
    table: dict[str, TableColumn] = {
        "state": picked(fit.states, state),
        "action": picked(fit.actions, action),
        "rows": fit.visits[state, action],
        "today": fit.behaviour[state, action],
        "recommended": fit.policy[state, action],
    }
    for name in "q", "q_low", "q_high", "advantage", "advantage_low", "advantage_high":
        if name in estimates:
            table[name] = estimates[name].masked_fill(fit.visits == 0, torch.nan)[state, action]
    return table


def _advantages(fit: Fit, estimates: dict[str, torch.Tensor]) -> Iterator[figures.Drawing]:
    """The actions that come closest to the one that looks best, measured in the widths of their intervals."""
    if "advantage_low" not in estimates:
        return
    bars = np.stack([estimates[name] for name in ("advantage", "advantage_low", "advantage_high")])
    chosen = np.arange(len(fit.actions)) == fit.greedy.numpy()[:, None]
    states, actions = np.nonzero(~chosen & np.isfinite(bars).all(0))
    if not len(states):
        return
    centre, low, high = bars[:, states, actions]
    shown = np.argsort(np.abs(centre) / (high - low + TINY))[:SHOWN_PAIRS]
    names = [f"{style.short(fit.states[states[k]])}: {style.short(fit.actions[actions[k]])}" for k in shown]
    rows = range(len(shown))
    caption = (
        "How much worse each other action looks than the best one, with its interval. The closest calls come first."
    )
    with figures.drawing("advantages", 1, caption) as drawing:
        (axis,) = drawing.axes
        axis.hlines(rows, low[shown], high[shown], color=figures.COLOURS[0])
        axis.plot(centre[shown], rows, "o", color=figures.COLOURS[0], markersize=4)
        axis.axvline(0, color="black", linewidth=0.8)
        axis.set_yticks(rows, names, parse_math=False, fontsize=8)
        axis.set(
            xlabel=f"{'Cost' if fit.log.minimize else 'Reward'} against the best-looking action",
            ylabel="State: action",
            ylim=(len(shown) - 0.5, -0.5),
        )
    yield drawing
