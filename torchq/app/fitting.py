"""The job for a log: the best policy that it supports, with intervals."""

from typing import Any

import numpy as np
import torch

from torchq import __version__
from torchq.app import build, console, figures, report
from torchq.app.folder import Folder
from torchq.app.results import write_columns
from torchq.app.settings import Options
from torchq.app.tracking import Tracker
from torchq.data.fit import Fit, replayed
from torchq.data.log import Log
from torchq.errors import TooLargeError
from torchq.training.checkpoint import FILE_NAME, save

SHOWN_STATES, SHOWN_PAIRS = 12, 20


def run(options: Options, folder: Folder, replay: bool) -> None:
    log, level = build.problem(options), options["confidence"]
    assert isinstance(log, Log)
    agent = (
        replayed(build.agent(options, log), log, None if options["steps"] == "auto" else options["steps"])
        if replay
        else None
    )
    fit = Fit(log, options["gamma"], agent)
    unused = {"mdp", "runs", "sampling", "exploration"} | (
        set() if replay else {"algo", "step", "features", "steps", "seed"}
    )
    options = {key: value for key, value in options.items() if key not in unused}
    folder.claim(options)
    policy: dict[str, Any] = {
        "state": list(fit.states),
        "action": fit.model.action_labels(fit.policy),
        "value": fit.v,
        "rows": fit.visits.sum(1),
    }
    listed = (fit.visits > 0) | fit.unseen | fit.incomplete
    state, action = listed.nonzero().T
    pairs: dict[str, Any] = {
        "state": [fit.states[k] for k in state.tolist()],
        "action": fit.model.action_labels(action),
        "rows": fit.visits[listed],
    }
    columns, notes = {"q": fit.q, "advantage": fit.advantage}, fit.notes
    summary = {
        "torchq_version": __version__,
        "algorithm": type(agent).__name__ if agent else "The empirical model",
        "gamma": fit.gamma,
        "confidence": level,
    }
    summary["model"] = {
        "name": options["log"],
        "rows": len(log),
        "states": len(fit.states),
        "actions": len(fit.actions),
        "minimize": log.minimize,
    }
    summary |= {
        "unseen_pairs": int(fit.unseen.sum()),
        "unknown_states": [fit.states[k] for k in np.flatnonzero(log.unknown)],
        "average": {"mean": fit.average},
    }
    try:
        for name, (low, high) in ("q", fit.q_interval(level)), ("advantage", fit.advantage_interval(level)):
            columns |= {f"{name}_low": low, f"{name}_high": high}
        policy["decided"] = ~fit.undecided(level)
        summary["undecided_states"] = [fit.states[k] for k in fit.undecided(level).nonzero()[:, 0].tolist()]
        summary["average"] |= dict(zip(("low", "high"), fit.average_interval(level) or (None, None), strict=True))
    except TooLargeError as reason:
        notes.append(f"No intervals: {reason}.")
    pairs |= {
        name: column.masked_fill(fit.visits == 0, torch.nan)[listed]
        for name, column in sorted(columns.items(), key=lambda item: (item[0][0] != "q", len(item[0])))
    }
    summary |= {"notes": notes, "settings": options}

    text = _text(summary, policy)
    print(text)
    folder.write_summary(summary)
    write_columns(folder / "policy.csv", policy)
    write_columns(folder / "pairs.csv", pairs)
    if agent:
        save(agent, folder / FILE_NAME)
    images = _draw(fit, pairs, (action != fit.policy[state]).numpy(), folder) if "advantage_low" in pairs else []
    report.write(folder, console.title(summary), text, options, images, policy)
    with Tracker(options, folder) as tracker:
        tracker.log_results(summary, images)
    print(f"Results: {folder}")


def _text(summary: dict[str, Any], policy: dict[str, Any]) -> str:
    model, average, level = summary["model"], summary["average"], f"{100 * summary['confidence']:g}%"
    shown = [
        column[:SHOWN_STATES] if isinstance(column, list) else column[:SHOWN_STATES].tolist()
        for column in policy.values()
    ]
    rows = [[console.number(None if cell != cell else cell, 7) for cell in row] for row in zip(*shown, strict=True)]
    lines = [
        f"{console.title(summary)}: {model['rows']:,} rows, {model['states']:,} states, {model['actions']:,} actions",
        "",
        console.table(list(policy), rows),
    ]
    lines += [f"  ... and {model['states'] - SHOWN_STATES:,} more in policy.csv"] * (model["states"] > SHOWN_STATES) + [
        ""
    ]
    if "undecided_states" in summary:
        lines.append(
            f"At {level} confidence, the data cannot yet tell the best action in "
            f"{len(summary['undecided_states']):,} of {model['states']:,} states."
        )
    if average["mean"] is not None:
        bounds = (
            f", {level} interval [{average['low']:.6g}, {average['high']:.6g}]"
            if average.get("low") is not None
            else ""
        )
        lines.append(
            f"Long-run average {'cost' if model['minimize'] else 'reward'} of this policy: "
            f"{average['mean']:.6g} per step{bounds}."
        )
    return "\n".join([*lines, *console.notes(summary)])


def _draw(fit: Fit, pairs: dict[str, Any], rivals: Any, folder: Folder) -> list[Any]:
    centre, low, high = (pairs[name].numpy() for name in ("advantage", "advantage_low", "advantage_high"))
    drawn = np.flatnonzero(rivals & np.isfinite(centre) & np.isfinite(low) & np.isfinite(high))
    drawn = drawn[np.argsort(np.abs(centre[drawn]) / (high[drawn] - low[drawn] + 1e-300))][:SHOWN_PAIRS]
    images: list[Any] = []
    if len(drawn):
        with figures.drawing(folder / "advantages", 1, images) as (axis,):
            axis.hlines(range(len(drawn)), low[drawn], high[drawn], color=figures.COLOURS[0])
            axis.plot(centre[drawn], range(len(drawn)), "o", color=figures.COLOURS[0], markersize=4)
            axis.axvline(0, color="black", linewidth=0.8)
            names = [
                f"{console.number(str(pairs['state'][k]))[:24]}: {console.number(str(pairs['action'][k]))[:24]}"
                for k in drawn
            ]
            axis.set_yticks(range(len(drawn)), names, parse_math=False, fontsize=8)
            axis.set(
                xlabel=f"{'Cost' if fit.log.minimize else 'Reward'} against the chosen action",
                ylabel="State: action",
                ylim=(len(drawn) - 0.5, -0.5),
            )
    return images
