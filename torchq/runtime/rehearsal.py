"""Looks for a user's rule indexing past the end of a table, which compiled code would not notice."""

import torch

from torchq.engine.eager import Eager
from torchq.engine.samplers import ModelSweep, ModelWalk, Sampler
from torchq.errors import InputError
from torchq.kernel.parts import Part, rebind, tensors
from torchq.rules.rule import Rule

STEPS = 20
MAX_BYTES = 2**27  # that are copied for it


def rehearse(rule: Rule, sampler: Sampler, keys: torch.Tensor) -> None:
    """Takes a few steps in a model under torch, on copies. A rule that only runs compiled passes."""
    size = sum(tensor.nbytes for part in (rule, sampler) for _, tensor, _ in tensors(part))
    if not isinstance(sampler, ModelWalk | ModelSweep) or size > MAX_BYTES:
        return

    def copied[Copied: Part](part: Copied) -> Copied:
        return rebind(part, lambda _, tensor: tensor.to("cpu", copy=True))

    steps = STEPS if isinstance(sampler, ModelWalk) else 1
    try:
        Eager(copied(rule), copied(sampler), keys.cpu())(0, steps)
    except Exception as error:  # a user's code can fail in any way
        if isinstance(error, InputError) and isinstance(error.__cause__, IndexError):
            raise
