"""An incomplete factorisation of I - gamma P, which lets a Krylov method solve a lattice in few steps.

With the rows scaled by their pivots, the matrix is diagonal - lower - upper, and (I - lower)(I - upper) is near it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchq.hints import Floats
from torchq.kernel.compiler import jit, shared
from torchq.solvers.bellman import index
from torchq.solvers.model import Rows

COMPENSATION = 0.95  # the share of the dropped fill that is taken from the pivot (Gustafsson)
LEAST_PIVOT = 1e-4  # of the diagonal; a chain that never ends may have one of 0


class Triangle(NamedTuple):
    """The moves to earlier states, or those to later ones, by rows.

    The move to the adjacent state is kept apart. A pass then has that state's value at hand, and need not wait for it.
    """

    adjacent: Floats  # [S]
    offsets: NDArray[np.uint32]
    landing: NDArray[np.int32]
    weight: Floats

    @classmethod
    def with_room_for(cls, chain: Rows) -> Triangle:
        """With none written yet."""
        offsets = np.zeros(len(chain.offsets), np.uint32)
        return cls(np.zeros_like(chain.reward), offsets, np.empty_like(chain.landing), np.empty_like(chain.probability))


class Factors(NamedTuple):
    """What `factors` gives."""

    lower: Triangle
    upper: Triangle
    diagonal: Floats
    pivots: Floats


def factors(chain: Rows, gamma: float, diagonal: Floats) -> Factors:
    """`diagonal` is that of I - gamma P."""
    found = Factors(Triangle.with_room_for(chain), Triangle.with_room_for(chain), diagonal.copy(), diagonal.copy())
    _factorise(chain, gamma, found)
    return found


@shared
def _solved(triangle: Triangle, state: int, b: float, x: Floats, adjacent: float) -> float:
    """The state's entry of b + triangle x, given the adjacent state's entry of x."""
    total = b
    for move in range(index(triangle.offsets[index(state)]), index(triangle.offsets[index(state + 1)])):
        total += triangle.weight[move] * x[index(triangle.landing[move])]
    return total + triangle.adjacent[index(state)] * adjacent


@jit
def solve_lower(lower: Triangle, b: Floats) -> Floats:
    """x = b + lower x"""
    x = np.empty_like(b)
    last = 0.0
    for state in range(len(b)):
        last = _solved(lower, state, b[state], x, last)
        x[state] = last
    return x


@jit
def solve_upper(upper: Triangle, b: Floats) -> Floats:
    """x = b + upper x"""
    x = np.empty_like(b)
    last = 0.0
    for state in range(len(b) - 1, -1, -1):
        last = _solved(upper, state, b[state], x, last)
        x[state] = last
    return x


@jit
def preconditioned(found: Factors, border: Floats, y: Floats, x: Floats, rest: Floats) -> Floats:
    """(I - lower)^-1 (the matrix) x + border * (the mean of x), where x = y + upper x; `x` and `rest` are scratch.

    It takes one pass over each triangle, and none over the matrix (Eisenstat).
    """
    total = 0.0
    last = 0.0
    for state in range(len(y) - 1, -1, -1):
        last = _solved(found.upper, state, y[index(state)], x, last)
        x[index(state)] = last
        total += last
    mean = total / len(y)
    result = np.empty_like(y)
    last = 0.0
    for state in range(len(y)):
        last = _solved(found.lower, state, y[state] + (found.diagonal[state] - 2) * x[state], rest, last)
        rest[state] = last
        result[state] = x[state] + last + border[state] * mean
    return result


@shared
def _append(triangle: Triangle, state: int, landing: int, weight: float) -> None:
    """Adds a move to the last row."""
    if abs(landing - state) == 1:
        triangle.adjacent[state] += weight
    else:
        triangle.landing[triangle.offsets[state + 1]] = landing
        triangle.weight[triangle.offsets[state + 1]] = weight
        triangle.offsets[state + 1] += 1


@shared
def _fill(upper: Triangle, earlier: int, state: int) -> float:
    """What the state's pivot loses for each unit of its move to an earlier state."""
    lost = upper.adjacent[earlier] * (1.0 if earlier + 1 == state else COMPENSATION)
    for move in range(upper.offsets[earlier], upper.offsets[earlier + 1]):
        lost += upper.weight[move] * (1.0 if upper.landing[move] == state else COMPENSATION)
    return lost


@jit
def _factorise(chain: Rows, gamma: float, found: Factors) -> None:
    lower, upper, diagonal, pivots = found
    size = len(diagonal)
    for state in range(size):
        for triangle in lower, upper:
            triangle.offsets[state + 1] = triangle.offsets[state]
        pivot = diagonal[state]
        for outcome in range(chain.offsets[state], chain.offsets[state + 1]):
            landing = chain.landing[outcome]
            weight = gamma * chain.probability[outcome]
            if landing < state:
                _append(lower, state, landing, weight)
                pivot -= weight * _fill(upper, landing, state)
            elif state < landing < size:
                _append(upper, state, landing, weight)
        pivot = max(pivot, LEAST_PIVOT * diagonal[state]) or 1.0
        for triangle in lower, upper:
            triangle.adjacent[state] /= pivot
            for move in range(triangle.offsets[state], triangle.offsets[state + 1]):
                triangle.weight[move] /= pivot
        diagonal[state] /= pivot
        pivots[state] = pivot
