"""Summaries as text, for the terminal and the report."""

import math
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path

from torchq.app.output.summary import (
    AgentSummary,
    FitSummary,
    GridSummary,
    Interval,
    Policies,
    Predicted,
    Settling,
    SolutionSummary,
    Speed,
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


def title(summary: AgentSummary | FitSummary | GridSummary | SolutionSummary) -> str:
    """The algorithm, the problem and the discount."""
    return f"{summary['algorithm']} on {Path(summary['model']['name']).name}, gamma = {summary['gamma']:.15g}"


def training(summary: TrainingSummary) -> str:
    """The text of a training job."""
    lines = _heading(summary, job_size(summary["runs"], summary["steps"]))
    lines += _adapted(summary) + _errors(summary) + _while_learning(summary) + earned(summary)
    if summary["prediction"]:
        lines += _theory(summary["prediction"], summary["steps"] * summary["errors"]["mse"]["mean"])
    if "policy" in summary:
        lines += _policies(summary["policy"])
    if "settling" in summary:
        lines += _settling(summary["settling"], summary["confidence"])
    if "average" in summary:
        average = summary["average"]
        lines.append(
            f"Long-run average: {number(average['mean'], 6)} {_interval(average, 6)}; "
            f"exactly {number(average['exact'], 6)}."
        )
    return with_notes([*lines, speed(summary["speed"], of_a_network="network" in summary)], summary)


def speed(numbers: Speed, of_a_network: bool = False) -> str:
    """That of the training. A network's update is a minibatch, so its steps are counted."""
    count = numbers["updates_per_second"]
    rate = f"{count:,.0f} steps" if of_a_network else f"{count / 1e6:.3g} million updates"
    return f"Speed: {rate} per second ({numbers['backend']}, {numbers['seconds']:.2f} s)."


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


def solution(summary: SolutionSummary, policy: Table) -> str:
    """The text of `algo=exact`."""
    model = summary["model"]
    heading = f"{title(summary)}: {model['states']:,} states, {model['actions']:,} actions"
    return with_notes([heading, *first_states(policy, len(policy["state"])), best_worth(summary)], summary)


def best_worth(summary: SolutionSummary) -> str:
    """What the optimal policy earns."""
    paid = "cost" if summary["model"]["minimize"] else "reward"
    if summary["start_value"] is None:
        return f"Best long-run average {paid}: {number(summary['average']['mean'], 7)} per step. Values are relative."
    periods = f" over {summary['horizon']:,} periods" if summary["horizon"] else ""
    return f"Best expected {paid}{periods} from the start: {number(summary['start_value'], 7)}."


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


def amount(value: float) -> str:
    """A reward or a cost in a sentence."""
    return f"{value:,.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:z,.6g}"


def aligned(header: list[str], rows: Iterable[Sequence[object]], digits: int = 4) -> str:
    """A table in columns."""
    lines = [header, *([number(cell, digits) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  " + "   ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)


def first_states(policy: Table, states: int) -> list[str]:
    """The top of a policy's table, between blank lines."""
    more = [f"  ... and {states - SHOWN_STATES:,} more in policy.csv"] if states > SHOWN_STATES else []
    return ["", aligned(list(policy), first_rows(policy, SHOWN_STATES), digits=7), *more, ""]


def _heading(summary: AgentSummary, size: str) -> list[str]:
    step = summary["step_size"]
    return [f"{title(summary)}: {size} ({summary['sampling']})", f"Step size: {step['rule']} ({step['source']})"]


def _adapted(summary: TrainingSummary) -> list[str]:
    """What the gain and the exploration came to."""
    lines = []
    step = summary["step_size"]
    if "gain" in step:
        gain = step["gain"]
        spread = f" (90% from {gain['low']:.3g} to {gain['high']:.3g})" if gain["low"] < gain["high"] else ""
        papers = f"; the paper's is {number(step['papers_gain'] or math.inf, 3)}" if "papers_gain" in step else ""
        lines.append(f"  The runs' median g is {gain['median']:.3g}{spread}{papers}.")
    if "approximation" in summary:
        used = summary["approximation"]
        lines.append(f"Features: {used['features']}, {used['weights']:,} weights")
        lines.append(f"Exploration: {used['exploration']}; lambda = {used['lam']:g}, delta = {used['delta']:g}")
    if "network" in summary:
        network = summary["network"]
        lines.append(
            f"Network: {network['module']}, {network['weights']:,} weights; "
            f"inputs: {network['inputs']:,} ({network['input_kind']})"
        )
        lines.append(
            f"Updates: {network['updates']:,} of {network['batch_size']:,} transitions each; "
            f"delta = {network['delta']:g}{', double' if network['double'] else ''}"
        )
    exploring = summary["exploration"]
    if exploring["name"] == "UniformUntilLopsided" and exploring["least_visited_share"]:
        share = exploring["least_visited_share"]
        lines.append(f"Exploration: {share:.0%} of runs had lopsided counts, and went for the least visited pairs.")
    return lines


def signs_of_settling(settling: Settling) -> str:
    """The facts by which a policy counts as settled, or not."""
    facts = f"the greedy action changed in {settling['changed']:.1%} of the visited states since half-way or before"
    if settling["rare"] is not None:
        facts += f", and {settling['rare']:.1%} of their pairs have under 10 samples"
    return facts


def _settling(settling: Settling, level: float) -> list[str]:
    verdict = "Settled" if settling["settled"] else "Not settled"
    lines = [textwrap.fill(f"{verdict}: {signs_of_settling(settling)}.", WIDTH, subsequent_indent="  ")]
    if "undecided_states" in settling:
        lines.append(
            f"  At {percent(level)} confidence, the first run's counts cannot yet tell the best action in "
            f"{settling['undecided_states']:,} states."
        )
    return lines


def _measure(summary: AgentSummary, name: str) -> str:
    return ERROR_NAMES[name].format(summary["estimates"])


def percent(share: float) -> str:
    """A confidence level."""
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
    return ["", aligned(["", "measured", f"{percent(summary['confidence'])} interval", "predicted"], rows), ""]


def _while_learning(summary: TrainingSummary) -> list[str]:
    found = summary["while_learning"]
    paid = "cost" if summary["model"]["minimize"] else "earned"
    amounts = [
        f"{number(found[name]['mean'])} {_interval(found[name])} {unit}"
        for name, unit in (("return", "an episode"), ("reward", "a step"))
        if name in found
    ]
    lines = [f"At the end, exploring {paid} {' and '.join(amounts)}."] if amounts else []
    if "regret" in found:
        lines.append(f"Regret over all the steps: {number(found['regret']['mean'])} {_interval(found['regret'])}.")
    return lines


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


def job_size(runs: int, steps: int) -> str:
    """In words."""
    return f"{runs:,} {'run' if runs == 1 else 'runs'} of {steps:,} {'step' if steps == 1 else 'steps'}"


def _policies(policy: Policies) -> list[str]:
    lines = [
        f"Policy: optimal in {policy['optimal_share']:.1%} of runs, and within 1% of the best value "
        f"({number(policy['optimal_value'])}) in {policy['within_1_percent_share']:.1%}."
    ]
    if policy["losing_runs"]:
        losing = f"{policy['losing_runs']:,} of {policy['evaluated_runs']:,} evaluated runs"
        amount = f"{number(policy['mean_loss'])} on average, {number(policy['worst_loss'])} at worst"
        if policy["worst_loss"] == math.inf:
            amount = "some without bound, since their greedy policies may never end"
        lines.append(f"  {losing} lose value from the start: {amount}.")
    return lines


def earned(summary: TrainingSummary) -> list[str]:
    """What the greedy policies earned when they were played, if they were."""
    place = "the real environment" if summary["settings"]["mdp"]["name"] == "gym" else "the simulator"
    minimize = summary["model"]["minimize"]
    if "return" in summary:
        played = summary["return"]
        cut = f" {played['cut_episodes']:,} were cut at {played['cut_at']:,} steps." if played["cut_episodes"] else ""
        name = "Cost of an episode" if minimize else "Return"
        return [
            f"{name} in {place}: {number(played['mean'])} {_interval(played)}, "
            f"over {played['episodes']:,} episodes of {played['runs']} runs' greedy policies.{cut}"
        ]
    if "reward" in summary:
        played = summary["reward"]
        return [
            f"{'Cost' if minimize else 'Reward'} per step in {place}, which did not end: {number(played['mean'])} "
            f"{_interval(played)}, over {played['runs']} runs' greedy policies."
        ]
    return []
