"""Picks the loop that runs a rule."""

import importlib.util

import torch

from torchq import checks
from torchq.engine.cpu import FusedCpu
from torchq.engine.eager import Eager
from torchq.engine.loop import Loop
from torchq.errors import InputError


def loop_for(device: torch.device, backend: str) -> type[Loop]:
    """The fused loop of the device, unless it has none or `backend` is "torch"."""
    if checks.choice("backend", backend, ("auto", "fused", "torch")) == "torch":
        return Eager
    if device.type == "cpu":
        return FusedCpu
    if device.type == "cuda" and has_cuda_compiler():
        from torchq.engine.cuda import FusedCuda

        return FusedCuda
    if backend == "fused":
        raise InputError(f"there is no fused loop on {device}; it runs on the CPU, or on CUDA with the cuda extra")
    return Eager


def has_cuda_compiler() -> bool:
    """Whether the cuda12 or cuda13 extra is installed."""
    return importlib.util.find_spec("numba_cuda") is not None
