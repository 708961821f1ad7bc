"""Summaries as text for the terminal and the report."""

import textwrap
from pathlib import Path
from typing import Any

from torchq.algorithms import steps

Summary = dict[str, Any]
MEASURE_NAMES = {
    "sup": "sup error of {}",
    "span": "span error of {}",
    "mse": "mean square error of {}",
    "q_sup": "sup error of recovered Q",
}


def schedule(step: steps.Schedule) -> str:
    match step:
        case steps.Harmonic():
            return f"{step.gain:.5g}/(n + {step.offset:.5g})"
        case steps.Polynomial():
            return f"{step.scale:.3g}/n^{step.exponent:g}"
        case steps.Constant():
            return f"{step.alpha:g}"
        case steps.Switch():
            return f"{schedule(step.first)}, then {schedule(step.then)} from n = {step.at:,}"
    return repr(step)


def title(summary: Summary) -> str:
    return f"{summary['algorithm']} on {Path(summary['model']['name']).name}, gamma = {summary['gamma']:.15g}"


def training(summary: Summary) -> str:
    lines = _heading(summary, f"{summary['runs']:,} runs of {summary['steps']:,} steps")
    predicted = (summary["prediction"] or {}).get("errors", {})
    rows = [
        [
            MEASURE_NAMES[name].format(summary["estimates"]),
            number(value["mean"]),
            _interval(value),
            number(predicted.get(name)),
        ]
        for name, value in summary["errors"].items()
        if name != "q_sup"
        or summary["estimates"] == "H"
        or summary["settings"]["features"]["name"] != "auto"
        or "sup" not in summary["errors"]
    ]
    if rows:
        lines += ["", table(["", "measured", f"{100 * summary['confidence']:g}% interval", "predicted"], rows), ""]
    if summary["prediction"]:
        lines += _theory(summary["prediction"], summary["steps"] * summary["errors"]["mse"]["mean"])
    if policy := summary.get("policy"):
        lines.append(
            f"Policy: optimal in {policy['optimal_share']:.1%} of runs, and within 1% of the best value "
            f"({number(policy['optimal_value'])}) in {policy['within_1_percent_share']:.1%}."
        )
        if policy["losing_runs"]:
            lines.append(
                f"  {policy['losing_runs']:,} of {policy['evaluated_runs']:,} evaluated runs lose value from the "
                f"start: {number(policy['mean_loss'])} on average, {number(policy['worst_loss'])} at worst."
            )
    if average := summary.get("average"):
        lines.append(
            f"Long-run average: {number(average['mean'], 6)} {_interval(average, 6)}; "
            f"exactly {number(average['exact'], 6)}."
        )
    if played := summary.get("return"):
        cut = f" {played['cut_episodes']:,} were cut at {played['cut_at']:,} steps." if played["cut_episodes"] else ""
        lines.append(
            f"Return in the real environment: {number(played['mean'])} {_interval(played)}, "
            f"over {played['episodes']:,} episodes of {played['runs']} runs' greedy policies.{cut}"
        )
    if played := summary.get("reward"):
        lines.append(
            f"Reward per step in the real environment, which did not end: {number(played['mean'])} "
            f"{_interval(played)}, over {played['runs']} runs' greedy policies."
        )
    speed = summary["speed"]
    lines.append(
        f"Speed: {speed['updates_per_second'] / 1e6:.3g} million updates per second ({speed['backend']}, "
        f"{speed['seconds']:.2f} s)."
    )
    return "\n".join([*lines, *notes(summary)])


def prediction(summary: Summary) -> str:
    lines, numbers = _heading(summary, f"predicted for {summary['steps']:,} steps"), summary["prediction"]
    errors = numbers["errors"]
    rows = [
        [
            MEASURE_NAMES[name].format(summary["estimates"]),
            *(number(errors.get(part + name)) for part in ("", "noise_", "transient_")),
        ]
        for name in ("sup", "span", "mse")
    ]
    lines += ["", table(["", "predicted", "from noise", "from the start"], rows), ""] * bool(errors) + _theory(
        numbers, None
    )
    if needed := numbers.get("samples_needed"):
        lines.append(
            f"Steps for every pair to be within {number(needed['epsilon'])} with probability "
            f"{1 - needed['delta']:g} (asymptotic estimates, not guarantees):"
        )
        lines.append(
            f"  {number(needed['central_limit'])} by the CLT, {number(needed['large_deviations'])} by large "
            f"deviations, {number(needed['chebyshev'])} by Chebyshev."
        )
    return "\n".join([*lines, *notes(summary)])


def notes(summary: Summary) -> list[str]:
    return [textwrap.fill(f"Note: {note}", 110, subsequent_indent="  ") for note in summary["notes"]]


def number(value: Any, digits: int = 4) -> str:
    return (
        "-"
        if value is None or value != value
        else f"{value:.{digits}g}"
        if isinstance(value, float)
        else "".join(char if char.isprintable() else "?" for char in str(value))
    )


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows])


def _heading(summary: Summary, size: str) -> list[str]:
    step = summary["step_size"]
    return [f"{title(summary)}: {size} ({summary['sampling']})", f"Step size: {step['rule']} ({step['source']})"]


def _interval(value: Summary, digits: int = 4) -> str:
    return "-" if value["low"] is None else f"[{number(value['low'], digits)}, {number(value['high'], digits)}]"


def _theory(numbers: Summary, measured: float | None) -> list[str]:
    facts = [f"rho* = {number(numbers['rho_star'])}"]
    if numbers["rate"] is not None:
        facts.append(
            f"the MSE falls like steps^-{numbers['rate']:.3g}" if numbers["rate"] else "the MSE does not fall to 0"
        )
    if numbers.get("best_gain"):
        facts.append(f"the best gain is {number(numbers['best_gain'])}")
    if numbers["distance"]:
        facts.append(f"the features' limit is {number(numbers['distance'])} from the exact Q")
    lines = [f"Theory: {'; '.join(facts)}."]
    errors = numbers["errors"]
    if errors.get("transient_mse", 0) > errors.get("noise_mse", 1e-20):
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
