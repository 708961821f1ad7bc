"""A sine and a cosine for compiled simulators, within two units of the last place.

The C library's take twice as long, and are not inlined.
"""

import math
from collections.abc import Callable

from torchq.kernel.compiler import compiled_as

LARGEST = 1e6  # past it, the C library reduces the angle
ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number
# pi / 2 in four parts. The first two are short, so their multiples are exact.
QUARTER_HIGH = math.ldexp(round(math.ldexp(math.pi / 2, 28)), -28)
QUARTER_MIDDLE = math.pi / 2 - QUARTER_HIGH
QUARTER_LOW = math.cos(math.pi / 2)
QUARTER_LEAST = -1.4973849048591698e-33
SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 9))
COSINE_SERIES = tuple((-1) ** k / math.factorial(2 * k) for k in range(1, 9))


def _fused[Function: Callable[..., object]](function: Function) -> Function:
    """Lets compiled code call it, with fused multiply-adds even where the caller has none."""
    return compiled_as(function, cpu_fastmath={"contract"})(function)


@_fused
def sin(angle: float) -> float:
    """As `math.sin`."""
    return _sine_ahead(float(angle), 0) if abs(angle) < LARGEST else math.sin(angle)


@_fused
def cos(angle: float) -> float:
    """As `math.cos`."""
    return _sine_ahead(float(angle), 1) if abs(angle) < LARGEST else math.cos(angle)


@_fused
def _sine_ahead(angle: float, quarters: int) -> float:
    """The sine of the angle plus so many quarter turns, from the Taylor series about the nearest quarter turn."""
    turns = (angle * (2 / math.pi) + ROUNDER) - ROUNDER
    rest = angle - turns * QUARTER_HIGH - turns * QUARTER_MIDDLE - turns * QUARTER_LOW - turns * QUARTER_LEAST
    quadrant = int(turns) + quarters
    square = rest * rest
    if quadrant & 1:
        value = 1 + square * _polynomial(COSINE_SERIES, square)
    else:
        value = rest + rest * square * _polynomial(SINE_SERIES, square)
    return -value if quadrant & 2 else value


@_fused
def _polynomial(c: tuple[float, ...], x: float) -> float:
    """Of eight coefficients, by Estrin's scheme."""
    square = x * x
    low = (c[0] + c[1] * x) + square * (c[2] + c[3] * x)
    high = (c[4] + c[5] * x) + square * (c[6] + c[7] * x)
    return low + square * square * high
