"""Elementary functions of a `Num`, for the authors of rules: the torch form, then the compiled form."""

import math

import torch

from torchq.kernel.compiler import compiled_as, shared
from torchq.kernel.primitives import Num, where


def _tensor(value: Num) -> torch.Tensor:
    return torch.as_tensor(value, dtype=torch.float64)


def exp(value: Num) -> Num:
    """e to that power, which is 0 for an inadmissible action's score."""
    return _tensor(value).exp()


@compiled_as(exp)
def _exp(value: Num) -> Num:
    return math.exp(value)


def log(value: Num) -> Num:
    """The natural logarithm."""
    return _tensor(value).log()


@compiled_as(log)
def _log(value: Num) -> Num:
    return math.log(value)


def sqrt(value: Num) -> Num:
    """The square root."""
    return _tensor(value).sqrt()


@compiled_as(sqrt)
def _sqrt(value: Num) -> Num:
    return math.sqrt(value)


def tanh(value: Num) -> Num:
    """The hyperbolic tangent."""
    return _tensor(value).tanh()


@compiled_as(tanh)
def _tanh(value: Num) -> Num:
    return math.tanh(value)


@shared
def maximum(first: Num, second: Num) -> Num:
    """The larger of the two."""
    return where(second > first, second, first)


@shared
def minimum(first: Num, second: Num) -> Num:
    """The smaller of the two."""
    return where(second < first, second, first)


@shared
def admissible(score: Num) -> Num:
    """Whether the action that has this score may be taken."""
    return score > -math.inf
