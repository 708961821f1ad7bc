"""Picks the loop that runs a rule."""

import importlib.util
from typing import Any

import torch

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.engine.cpu import FusedCpu
from torchq.engine.eager import Eager
from torchq.errors import InputError


def loop_for(agent: Agent, backend: str) -> Any:
    checks.choice("backend", backend, ("auto", "fused", "torch"))
    weights = agent.parts().values.weights
    if backend != "torch" and weights.dtype in (torch.float64, torch.float32):
        if weights.is_cpu:
            return FusedCpu
        if weights.is_cuda and has_cuda_compiler():
            from torchq.engine.cuda import FusedCuda

            return FusedCuda
    if backend == "fused":
        raise InputError(
            f"there is no fused loop for {weights.dtype} on {weights.device}; it takes float64 or float32, "
            "on the CPU or (with the cuda extra) on CUDA"
        )
    return Eager


def has_cuda_compiler() -> bool:
    return importlib.util.find_spec("numba_cuda") is not None
