"""An incomplete factorisation of I - gamma P, which lets a Krylov method solve a lattice in few steps.

With the rows scaled by their pivots, the matrix is diagonal - lower - upper, and (I - lower)(I - upper) is near it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchq.hints import Floats, Ints
from torchq.kernel.compiler import jit, shared
from torchq.kernel.primitives import index
from torchq.solvers.model import Rows

COMPENSATION = 0.95  # the share of the dropped fill that is taken from the pivot (Gustafsson)
LEAST_PIVOT = 1e-4  # of the diagonal; a chain that never ends may have one of 0


class Triangle(NamedTuple):
    """The moves to earlier states, or those to later ones, by rows."""

    offsets: Ints
    landing: NDArray[np.int32]
    weight: Floats

    @classmethod
    def with_room_for(cls, chain: Rows) -> Triangle:
        """With none written yet."""
        return cls(np.zeros_like(chain.offsets), np.empty_like(chain.landing), np.empty_like(chain.probability))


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
def _product(triangle: Triangle, state: int, x: Floats) -> float:
    total = 0.0
    for move in range(index(triangle.offsets[index(state)]), index(triangle.offsets[index(state + 1)])):
        total += triangle.weight[move] * x[index(triangle.landing[move])]
    return total


@jit
def solve_lower(lower: Triangle, b: Floats) -> Floats:
    """x = b + lower x"""
    x = np.empty_like(b)
    for state in range(len(b)):
        x[state] = b[state] + _product(lower, state, x)
    return x


@jit
def solve_upper(upper: Triangle, b: Floats) -> Floats:
    """x = b + upper x"""
    x = np.empty_like(b)
    for state in range(len(b) - 1, -1, -1):
        x[state] = b[state] + _product(upper, state, x)
    return x


@jit
def preconditioned(found: Factors, border: Floats, y: Floats, x: Floats, rest: Floats) -> Floats:
    """(I - lower)^-1 (the matrix) x + border * (the mean of x), where x = y + upper x; `x` and `rest` are scratch.

    It takes one pass over each triangle, and none over the matrix (Eisenstat).
    """
    total = 0.0
    for state in range(len(y) - 1, -1, -1):
        x[state] = y[state] + _product(found.upper, state, x)
        total += x[state]
    mean = total / len(y)
    result = np.empty_like(y)
    for state in range(len(y)):
        rest[state] = y[state] + (found.diagonal[state] - 2) * x[state] + _product(found.lower, state, rest)
        result[state] = x[state] + rest[state] + border[state] * mean
    return result


@jit
def _factorise(chain: Rows, gamma: float, found: Factors) -> None:
    lower, upper, diagonal, pivots = found
    size = len(diagonal)
    for state in range(size):
        below = lower.offsets[state]
        above = upper.offsets[state]
        pivot = diagonal[state]
        for outcome in range(chain.offsets[state], chain.offsets[state + 1]):
            landing = chain.landing[outcome]
            weight = gamma * chain.probability[outcome]
            if landing < state:
                lower.landing[below] = landing
                lower.weight[below] = weight
                below += 1
                for move in range(upper.offsets[landing], upper.offsets[landing + 1]):
                    pivot -= weight * upper.weight[move] * (1.0 if upper.landing[move] == state else COMPENSATION)
            elif state < landing < size:
                upper.landing[above] = landing
                upper.weight[above] = weight
                above += 1
        pivot = max(pivot, LEAST_PIVOT * diagonal[state]) or 1.0
        for move in range(lower.offsets[state], below):
            lower.weight[move] /= pivot
        for move in range(upper.offsets[state], above):
            upper.weight[move] /= pivot
        lower.offsets[state + 1] = below
        upper.offsets[state + 1] = above
        diagonal[state] /= pivot
        pivots[state] = pivot
