"""The Bellman equation, written in differences of values so that each pair is judged on its own scale.

    advantage(s,a) = r - average - (1 - gamma) V(s) + gamma * sum of p * (V(s') - V(s))

If an advantage is within its `slack`, a few roundings of those terms, then it is exactly 0 in a model whose rewards
and probabilities differ from the given ones by a few roundings. That is what the solvers prove.

`values` has a row for each state, one of zeros for the end, and one for the average reward (0 unless gamma = 1 and
nothing ends). A row holds two numbers whose sum is the value, which gives floats 32 digits. The same functions run
compiled on floats, which their hints show, and as plain Python on decimals.
"""

from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from torchq.hints import Floats
from torchq.kernel import primitives
from torchq.kernel.compiler import jit, shared
from torchq.solvers.model import Policy, Rows

index: Callable[[int], int] = primitives.index  # never given a tensor here, so an indexed entry is one number

EPSILON = float(np.finfo(float).eps)
HIGH = 0  # the column of `values` that has each value's leading digits
LOW = 1  # the column that has the rest
AVERAGE = -1  # the row of `values` that has the average reward
STATES = slice(None, -2)  # the rows that belong to the states


class Terms[Number: (float, Decimal)](NamedTuple):
    """The constants of the equation and of its slack, all floats or all decimals."""

    gamma: Number
    rounding: Number  # of the model's own numbers
    resolution: Number  # relative to a value, the least difference that counts
    underflow: Number  # the least number that counts


@shared
def advantage(rows: Rows, values: Floats, terms: Terms[float], state: int, pair: int) -> tuple[float, float]:
    """A pair's advantage under the values, and the slack within which that counts as 0."""
    high = values[index(state), HIGH]
    low = values[index(state), LOW]
    first = rows.offsets[index(pair)]
    last = rows.offsets[index(pair + 1)]
    zero = 0 * terms.gamma  # a float or a decimal
    drift = zero
    spread = zero
    for outcome in range(index(first), index(last)):
        landing = index(rows.landing[outcome])
        rise = rows.probability[outcome] * ((values[landing, HIGH] - high) + (values[landing, LOW] - low))
        drift += rise
        spread += abs(rise)
    net = (rows.reward[index(pair)] - values[AVERAGE, HIGH]) - values[AVERAGE, LOW]
    decay = (1 - terms.gamma) * high
    # The sum over the outcomes rounds once for each of them, beyond the few roundings in every term.
    slack = terms.rounding * (2 * (abs(net) + abs(decay)) + (4 + last - first) * terms.gamma * spread)
    floor = terms.resolution * (abs(high) + abs(values[AVERAGE, HIGH])) + terms.underflow
    return (net - decay) + terms.gamma * drift, slack + floor


@shared
def add(values: Floats, row: int, amount: float) -> None:
    """Adds an amount to `values[row]`, keeping what the high part rounds off (Knuth's two-sum)."""
    high = values[row, HIGH]
    total = high + amount
    taken = total - high
    low = values[row, LOW] + ((high - (total - taken)) + (amount - taken))
    values[row, HIGH] = total + low
    values[row, LOW] = low - (values[row, HIGH] - total)


@jit
def add_to_all(values: Floats, change: Floats, constant: float, average: float) -> None:
    """Adds `change[state] + constant` to each state's value, and `average` to the average reward."""
    for state in range(len(change)):
        add(values, index(state), change[state])
        if constant != 0:
            add(values, index(state), constant)
    add(values, AVERAGE, average)


@jit
def residuals(
    rows: Rows, values: Floats, terms: Terms[float], residual: Floats, negligible: float, first: int, last: int
) -> tuple[float, float]:
    """Fills in a chain's residuals, with 0 for those below `negligible` times their slack.

    Of the states whose residual is past its slack, returns the largest residual (0 if there is none) and least slack.
    """
    largest = 0.0
    least_slack = np.inf
    for state in range(first, last):
        miss, slack = advantage(rows, values, terms, state, state)
        residual[state] = 0.0 if abs(miss) <= negligible * slack else miss
        if not (np.isfinite(miss) and np.isfinite(slack)):
            return np.inf, 0.0
        if abs(miss) > slack:
            largest = max(largest, abs(miss))
            least_slack = min(least_slack, slack)
    return largest, least_slack


@jit
def improve(
    rows: Rows,
    values: Floats,
    terms: Terms[float],
    policy: Policy,
    advantages: Floats,
    slacks: Floats,
    sweep: int,
    first: int,
    last: int,
) -> int:
    """Switches each state of a range to the best action that is surely better, and returns how many switched.

    It fills in the admissible entries of `advantages` and `slacks`. With a `sweep` of 1 (forwards) or -1 (backwards)
    it also raises the values as it goes, so that news can cross a long path at once.
    """
    n_actions = advantages.shape[1]
    switched = 0
    for position in range(first, last):
        state = first + last - 1 - position if sweep < 0 else position
        current = policy[state]
        best = current
        surest = -np.inf
        for action in range(n_actions):
            pair = state * n_actions + action
            if rows.offsets[index(pair + 1)] > rows.offsets[index(pair)]:
                gain, slack = advantage(rows, values, terms, state, pair)
                slack += terms.rounding * abs(rows.reward[index(pair)])
                advantages[index(state), index(action)] = gain
                slacks[index(state), index(action)] = slack
                best += (action - best) * (gain - slack > surest)  # with no branch, which would often be mispredicted
                surest = max(surest, gain - slack)
        # Under its own values the current action's advantage is 0. Its slack must not hide a gain on a finer scale.
        gain = advantages[index(state), index(current)]
        slack = slacks[index(state), index(current)]
        if surest > min(max(0, gain - slack), gain + slack):
            policy[state] = best
            switched += 1
        if sweep != 0 and surest > 0:
            add(values, index(state), advantages[index(state), index(best)])
    return switched
