"""Lets a compiled routine of the CPU work on tensors of any device."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from numpy.typing import NDArray


@contextlib.contextmanager
def as_arrays(*tensors: torch.Tensor) -> Iterator[list[NDArray[Any]]]:
    """The tensors as NumPy arrays. What is written to those reaches the tensors, by a copy if they are on a GPU."""
    copies = [tensor.cpu() for tensor in tensors]
    yield [copy.numpy() for copy in copies]
    for tensor, copy in zip(tensors, copies, strict=True):
        if not tensor.is_cpu:
            tensor.copy_(copy)
