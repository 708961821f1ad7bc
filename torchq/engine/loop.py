"""What the three back ends have in common."""

import abc
from typing import ClassVar

import torch

from torchq.engine.samplers import Sampler
from torchq.rules.rule import Rule


class Loop(abc.ABC):
    """Runs a rule on a sampler's transitions, in place on their tensors. Making one compiles, if that is needed."""

    name: ClassVar[str]
    fused: ClassVar[bool] = True

    @abc.abstractmethod
    def __init__(self, rule: Rule, sampler: Sampler, keys: torch.Tensor) -> None:
        """`keys` has each run's random key."""

    @abc.abstractmethod
    def __call__(self, done: int, until: int) -> None:
        """Takes the steps `done + 1` to `until`."""
