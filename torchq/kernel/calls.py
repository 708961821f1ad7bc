"""Calls a compiled function of parts from the host, on the CPU."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import torch

from torchq.kernel.compiler import specialise
from torchq.kernel.parts import pack


def prepared(function: Callable[..., Any], *arguments: Any, later: tuple[Any, ...] = ()) -> Callable[..., Any]:
    """The function with its first arguments given. `later` has examples of the others. Python may be called back."""
    packed = pack(arguments, torch.Tensor.numpy)
    kernel = specialise(function, tuple(map(numba.typeof, (*packed, *later))), aliased=True)
    return functools.partial(kernel, *packed)
