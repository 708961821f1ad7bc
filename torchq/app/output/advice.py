"""The words and tables in which a job on a log gives its advice."""

import math
import textwrap

import numpy as np

from torchq.app.output import console
from torchq.app.output.summary import FitSummary, Interval, Worth
from torchq.app.output.tables import Table, TableColumn, cells

FAR_SIGHTED = 0.99  # a discount from which the average per step says more than the discounted sum
DIGITS = 4


def headline(summary: FitSummary) -> list[str]:
    """What to change, and what that gains."""
    kinds = sorted(summary["worth"], key=lambda kind: (kind == "per_step") != (summary["gamma"] >= FAR_SIGHTED))
    worths = [_worth(summary, kind, summary["worth"][kind]) for kind in kinds]
    changed = summary["changed_states"]
    if summary["is_todays"]:
        return ["The log supports no change from today's practice.", *worths]
    what = f"Change what is done in {changed:,} of {summary['model']['states']:,} states."
    what = what if changed else "Keep to the usual actions, with fewer exceptions."
    gain = summary["worth"][kinds[0]]["improvement"]
    doubt = [] if (gain["low"] or 0) > 0 else ["The log does not yet prove a gain, so try this on a small scale first."]
    return [f"{what} {_gain(summary, kinds[0], gain)}", *doubt, *worths]


def text(summary: FitSummary, policy: Table) -> str:
    """For the terminal."""
    log = summary["model"]
    lines = [
        f"{console.title(summary)}: {log['rows']:,} rows, {log['states']:,} states, {log['actions']:,} actions",
        *console.first_states(shown_columns(policy), log["states"]),
        *headline(summary),
    ]
    if summary.get("undecided_states"):
        lines.append(
            f"At {console.percent(summary['confidence'])} confidence, the data cannot yet tell the best action in "
            f"{len(summary['undecided_states']):,} of {log['states']:,} states."
        )
    if summary.get("most_useful_pairs"):
        pairs = [f"action {need['action']} in state {need['state']}" for need in summary["most_useful_pairs"]]
        lines.append(f"More data would help most for: {console.number('; '.join(pairs))}.")
    return console.with_notes([line if "\n" in line else _wrapped(line) for line in lines], summary)


def shown_columns(policy: Table) -> Table:
    """Those of policy.csv that a decision needs, under plainer headings."""
    shares = cells(policy["today_share"])
    columns: dict[str, TableColumn] = {
        "state": policy["state"],
        "action": policy["action"],
        "today": [
            None if action is None else f"{action} ({share:.0%})"
            for action, share in zip(cells(policy["today"]), shares, strict=True)
        ],
        "changed": ["yes" if flag else "" for flag in cells(policy["changed"])],
        "rows behind it": policy["action_rows"],
        "rows of the state": policy["rows"],
    }
    if "decided" in policy:
        columns["best is clear"] = [
            None if action is None else "yes" if flag else "no"
            for action, flag in zip(cells(policy["action"]), cells(policy["decided"]), strict=True)
        ]
    return columns


def useful_pairs(summary: FitSummary) -> Table:
    """The pairs of which more rows would help most."""
    needs = summary.get("most_useful_pairs", [])
    return {
        "state": [need["state"] for need in needs],
        "action": [need["action"] for need in needs],
        "rows so far": np.array([need["rows"] for need in needs]),
        f"expected gain from knowing it, {_unit(summary, _default_kind(summary))}": np.array(
            [need["worth"] for need in needs]
        ),
    }


def _default_kind(summary: FitSummary) -> str:
    return "total" if "total" in summary["worth"] else "per_step"


def _unit(summary: FitSummary, kind: str) -> str:
    if kind == "per_step":
        return "per step"
    if summary["model"]["episodic"]:
        return "per episode" if summary["gamma"] == 1 else "per episode, discounted"
    return "in discounted total"


def _gain(summary: FitSummary, kind: str, gain: Interval) -> str:
    name = "saving" if summary["model"]["minimize"] else "gain"
    return f"Estimated {name} {_unit(summary, kind)}: {_estimate(summary, gain)}."


def _worth(summary: FitSummary, kind: str, worth: Worth) -> str:
    paid = "Cost" if summary["model"]["minimize"] else "Reward"
    start = f"{paid} {_unit(summary, kind)}: {_estimate(summary, worth['policy'])}"
    return f"{start}." if summary["is_todays"] else f"{start}, against {_amount(worth['today']['mean'])} today."


def _estimate(summary: FitSummary, estimate: Interval) -> str:
    low = estimate["low"]
    high = estimate["high"]
    if math.isnan(estimate["mean"]):
        return "unknown"
    if low is None or high is None or math.isinf(high - low):
        return f"{_amount(estimate['mean'])} (too few rows for an interval)"
    level = console.percent(summary["confidence"])
    return f"{_amount(estimate['mean'])} ({level} interval {_amount(low)} to {_amount(high)})"


def _amount(value: float) -> str:
    return f"{value:,.0f}" if 10 ** (DIGITS - 1) <= abs(value) < 1e15 else console.number(float(value), DIGITS)


def _wrapped(line: str) -> str:
    return textwrap.fill(line, console.WIDTH, subsequent_indent="  ")
