"""Summaries as text, for the terminal and the report."""

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from torchq.app.output.summary import (
    AgentSummary,
    FitSummary,
    Interval,
    Policies,
    Predicted,
    Summary,
    TrainingSummary,
)
from torchq.app.output.tables import Table, first_rows

WIDTH = 110
SHOWN_STATES = 12
NO_NOISE = 1e-20  # a mean square error that is only rounding
ERROR_NAMES = {
    "sup": "sup error of {}",
    "span": "span error of {}",
    "mse": "mean square error of {}",
    "q_sup": "sup error of recovered Q",
}


def title(summary: AgentSummary | FitSummary) -> str:
    """The algorithm, the problem and the discount."""
    return f"{summary['algorithm']} on {Path(summary['model']['name']).name}, gamma = {summary['gamma']:.15g}"


def training(summary: TrainingSummary) -> str:
    """The text of a training job."""
    lines = _heading(summary, f"{summary['runs']:,} runs of {summary['steps']:,} steps") + _errors(summary)
    if summary["prediction"]:
        lines += _theory(summary["prediction"], summary["steps"] * summary["errors"]["mse"]["mean"])
    if "policy" in summary:
        lines += _policies(summary["policy"])
    if "average" in summary:
        average = summary["average"]
        lines.append(
            f"Long-run average: {number(average['mean'], 6)} {_interval(average, 6)}; "
            f"exactly {number(average['exact'], 6)}."
        )
    speed = summary["speed"]
    rate = f"{speed['updates_per_second'] / 1e6:.3g} million updates per second"
    lines += [*_earned(summary), f"Speed: {rate} ({speed['backend']}, {speed['seconds']:.2f} s)."]
    return with_notes(lines, summary)


def prediction(summary: AgentSummary) -> str:
    """The text of `experiment=predict`."""
    numbers = summary["prediction"]
    assert numbers
    lines = _heading(summary, f"predicted for {summary['steps']:,} steps")
    errors = numbers["errors"]
    if errors:
        rows = [
            [_measure(summary, name), *(errors.get(part + name) for part in ("", "noise_", "transient_"))]
            for name in ("sup", "span", "mse")
        ]
        lines += ["", aligned(["", "predicted", "from noise", "from the start"], rows), ""]
    lines += _theory(numbers, None)
    if "samples_needed" in numbers:
        needed = numbers["samples_needed"]
        lines += [
            f"Steps for every pair to be within {number(needed['epsilon'])} with probability "
            f"{1 - needed['delta']:g} (asymptotic estimates, not guarantees):",
            f"  {number(needed['central_limit'])} by the CLT, {number(needed['large_deviations'])} by large "
            f"deviations, {number(needed['chebyshev'])} by Chebyshev.",
        ]
    return with_notes(lines, summary)


def fit(summary: FitSummary, policy: Table) -> str:
    """The text of a job on a log."""
    log = summary["model"]
    level = _percent(summary["confidence"])
    lines = [
        f"{title(summary)}: {log['rows']:,} rows, {log['states']:,} states, {log['actions']:,} actions",
        "",
        aligned(list(policy), first_rows(policy, SHOWN_STATES), digits=7),
    ]
    if log["states"] > SHOWN_STATES:
        lines.append(f"  ... and {log['states'] - SHOWN_STATES:,} more in policy.csv")
    lines.append("")
    if "undecided_states" in summary:
        lines.append(
            f"At {level} confidence, the data cannot yet tell the best action in "
            f"{len(summary['undecided_states']):,} of {log['states']:,} states."
        )
    average = summary["average"]
    if average["mean"] is not None:
        bounds = ""
        if average.get("low") is not None:
            bounds = f", {level} interval [{average['low']:.6g}, {average['high']:.6g}]"
        paid = "cost" if log["minimize"] else "reward"
        lines.append(f"Long-run average {paid} of this policy: {average['mean']:.6g} per step{bounds}.")
    return with_notes(lines, summary)


def with_notes(lines: list[str], summary: Summary) -> str:
    """The lines, and then the summary's notes."""
    notes = [textwrap.fill(f"Note: {note}", WIDTH, subsequent_indent="  ") for note in summary["notes"]]
    return "\n".join([*lines, *notes])


def number(value: object, digits: int = 4) -> str:
    """A number or a label as text that a terminal shows as it is. What is missing becomes a dash."""
    if value is None or value != value:
        return "-"
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    return "".join(char if char.isprintable() else "?" for char in str(value))


def aligned(header: list[str], rows: Iterable[Sequence[object]], digits: int = 4) -> str:
    """A table in columns."""
    lines = [header, *([number(cell, digits) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  " + "   ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _heading(summary: AgentSummary, size: str) -> list[str]:
    step = summary["step_size"]
    return [f"{title(summary)}: {size} ({summary['sampling']})", f"Step size: {step['rule']} ({step['source']})"]


def _measure(summary: AgentSummary, name: str) -> str:
    return ERROR_NAMES[name].format(summary["estimates"])


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _interval(value: Interval, digits: int = 4) -> str:
    return "-" if value["low"] is None else f"[{number(value['low'], digits)}, {number(value['high'], digits)}]"


def _errors(summary: TrainingSummary) -> list[str]:
    errors = dict(summary["errors"])
    if summary["estimates"] == "Q" and summary["settings"]["features"]["name"] == "auto" and "sup" in errors:
        errors.pop("q_sup", None)  # it would repeat the sup error
    if not errors:
        return []
    predicted = summary["prediction"]["errors"] if summary["prediction"] else {}
    rows = [
        [_measure(summary, name), value["mean"], _interval(value), predicted.get(name)]
        for name, value in errors.items()
    ]
    return ["", aligned(["", "measured", f"{_percent(summary['confidence'])} interval", "predicted"], rows), ""]


def _theory(numbers: Predicted, measured: float | None) -> list[str]:
    facts = [f"rho* = {number(numbers['rho_star'])}"]
    if numbers["rate"]:
        facts.append(f"the MSE falls like steps^-{numbers['rate']:.3g}")
    elif numbers["rate"] is not None:
        facts.append("the MSE does not fall to 0")
    if numbers.get("best_gain"):
        facts.append(f"the best gain is {number(numbers['best_gain'])}")
    if numbers["distance"]:
        facts.append(f"the features' limit is {number(numbers['distance'])} from the exact Q")
    lines = [f"Theory: {'; '.join(facts)}."]
    errors = numbers["errors"]
    if errors.get("transient_mse", 0) > errors.get("noise_mse", NO_NOISE):
        lines.append(
            "  The start is not yet forgotten: by the mean ODE, "
            f"a sup error of about {number(errors['transient_sup'], 2)} is left of it."
        )
    if numbers["rate"] == 1:
        seen = "" if measured is None else f"{number(measured)} measured, "
        lines.append(
            f"  steps x MSE: {seen}{number(numbers['trace'])} in the limit, "
            f"and {number(numbers['least_trace'])} for the best possible estimator."
        )
    return lines


def _policies(policy: Policies) -> list[str]:
    lines = [
        f"Policy: optimal in {policy['optimal_share']:.1%} of runs, and within 1% of the best value "
        f"({number(policy['optimal_value'])}) in {policy['within_1_percent_share']:.1%}."
    ]
    if policy["losing_runs"]:
        lines.append(
            f"  {policy['losing_runs']:,} of {policy['evaluated_runs']:,} evaluated runs lose value from the "
            f"start: {number(policy['mean_loss'])} on average, {number(policy['worst_loss'])} at worst."
        )
    return lines


def _earned(summary: TrainingSummary) -> list[str]:
    if "return" in summary:
        played = summary["return"]
        cut = f" {played['cut_episodes']:,} were cut at {played['cut_at']:,} steps." if played["cut_episodes"] else ""
        return [
            f"Return in the real environment: {number(played['mean'])} {_interval(played)}, "
            f"over {played['episodes']:,} episodes of {played['runs']} runs' greedy policies.{cut}"
        ]
    if "reward" in summary:
        played = summary["reward"]
        return [
            f"Reward per step in the real environment, which did not end: {number(played['mean'])} "
            f"{_interval(played)}, over {played['runs']} runs' greedy policies."
        ]
    return []
