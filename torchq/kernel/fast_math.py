"""A power and an exponential whose compiled forms have no call and no branch."""

import math
from typing import Any

import numpy as np
import torch
from numba.core import types
from numba.extending import intrinsic

from torchq.kernel.compiler import compiled_as
from torchq.kernel.primitives import Array, Num, index

MANTISSA_BITS = 52  # of a float64
EXPONENT_BIAS = 1023
KNOT_BITS = 8  # the leading bits of the mantissa, which pick a knot
OCTAVES = 48
SERIES_TERMS = 5
LEAST_EXPONENT = -700.0  # below it, exp(x) counts as 0
ROUNDER = 1.5 * 2.0**MANTISSA_BITS  # adding it leaves the nearest whole number in the low bits
LN2 = math.log(2)


def _reinterpretation(source: Any, target: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(target))

    return intrinsic(lambda _, value: (target(source), build))


_bits_of = _reinterpretation(types.float64, types.int64)
_float_of = _reinterpretation(types.int64, types.float64)


def power_knots(exponent: float) -> torch.Tensor:
    """The table for `power`: the first series coefficients of (1 + x)^exponent, then n^exponent at each knot."""
    series = np.cumprod([(exponent - k) / (k + 1) for k in range(SERIES_TERMS)])
    knots = np.outer(2.0 ** np.arange(OCTAVES), 1 + np.arange(2**KNOT_BITS) / 2**KNOT_BITS)
    return torch.from_numpy(np.concatenate([series, knots.ravel() ** exponent]))


def power(n: Num, exponent: float, knots: Array) -> Num:
    """n^exponent for 1 <= n < 2^48.

    The compiled form expands about the nearest knot, to 1e-14, at a tenth of pow's cost.
    """
    return n**exponent


@compiled_as(power)
def _power(n: Num, exponent: float, knots: Array) -> Num:
    knot = _bits_of(n) >> (MANTISSA_BITS - KNOT_BITS)
    x = n / _float_of(knot << (MANTISSA_BITS - KNOT_BITS)) - 1.0
    series = 1.0 + x * (knots[0] + x * (knots[1] + x * (knots[2] + x * (knots[3] + x * knots[4]))))
    return series * knots[index(knot - (EXPONENT_BIAS << KNOT_BITS) + SERIES_TERMS)]


def exp_of_negative(x: Num) -> Num:
    """exp(x) for x <= 0. The compiled form is exact to 3e-10, the grain of one random draw."""
    return torch.exp(x)


@compiled_as(exp_of_negative)
def _exp_of_negative(x: Num) -> Num:
    """exp(x) = 2^k * exp(r), with k whole, and exp(r) from its Taylor series."""
    clipped = x if x > LEAST_EXPONENT else LEAST_EXPONENT
    shifted = clipped * (1 / LN2) + ROUNDER
    r = clipped - (shifted - ROUNDER) * LN2
    square = r * r
    high = (1 / 24 + r * (1 / 120)) + square * ((1 / 720 + r * (1 / 5040)) + square * (1 / 40320))
    series = (1.0 + r) + square * ((1 / 2 + r * (1 / 6)) + square * high)
    return _float_of(_bits_of(series) + (_bits_of(shifted) << MANTISSA_BITS)) if x > LEAST_EXPONENT else 0.0


def rough_log2(x: Num) -> Num:
    """log2(x) for x > 0, exact at the powers of 2 and linear between them."""
    return (x.view(torch.int64) - (EXPONENT_BIAS << MANTISSA_BITS)).double() * 2.0**-MANTISSA_BITS


@compiled_as(rough_log2)
def _rough_log2(x: Num) -> Num:
    return np.float64(_bits_of(x) - (EXPONENT_BIAS << MANTISSA_BITS)) * 2.0**-MANTISSA_BITS
