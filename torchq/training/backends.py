"""Picks the loop that runs a rule."""

import importlib.util
from typing import Any

from torchq import checks
from torchq.algorithms.agent import Agent
from torchq.engine.cpu import FusedCpu
from torchq.engine.eager import Eager
from torchq.errors import InputError


def loop_for(agent: Agent, backend: str) -> Any:
    checks.choice("backend", backend, ("auto", "fused", "torch"))
    if backend != "torch" and agent.device.type == "cpu":
        return FusedCpu
    if backend != "torch" and agent.device.type == "cuda" and has_cuda_compiler():
        from torchq.engine.cuda import FusedCuda

        return FusedCuda
    if backend == "fused":
        raise InputError(
            f"there is no fused loop on {agent.device}; it runs on the CPU, or on CUDA with the cuda extra"
        )
    return Eager


def has_cuda_compiler() -> bool:
    return importlib.util.find_spec("numba_cuda") is not None
