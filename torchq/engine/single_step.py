"""Takes one step at a time on the CPU, at the least cost for each call."""

import numba
import numpy as np
import torch
from numba.core import types
from numba.core.registry import cpu_target

from torchq.engine.loop import Loop
from torchq.engine.samplers import Sampler
from torchq.kernel import Array, index
from torchq.kernel.bits import mix, tick
from torchq.kernel.compiler import specialise
from torchq.kernel.parts import pack
from torchq.kernel.varying import fixed
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment


def keep(kept: Array, arguments: object) -> None:
    """Stores the arguments in their machine form."""
    kept[0] = arguments


def walk(kept: Array, done: int, until: int) -> None:
    """The compiled loop."""
    rule, sampler, keys = kept[0]
    for time in range(done + 1, until + 1):
        for run in range(len(keys)):
            sampler.step(fixed(rule, run, time), Moment(run, time, mix(keys[index(run)] + tick(time))))


class SingleStep(Loop):
    """Converting a rule's arrays takes ten times as long as a step, so it is done once, into an array of one entry."""

    name = "fused-cpu"

    def __init__(self, rule: Rule, sampler: Sampler, keys: torch.Tensor) -> None:
        self.arguments = *pack((rule, sampler), torch.Tensor.numpy), keys.numpy().view(np.uint64)  # they own the memory
        kind = numba.typeof(self.arguments)
        array = types.Array(kind, 1, "C")
        self.kernel = specialise(walk, (array, types.int64, types.int64), aliased=True)
        context = cpu_target.target_context
        self.kept = np.zeros(1, (np.void, context.get_abi_sizeof(context.get_data_type(kind))))
        specialise(keep, (array, kind), aliased=True)(self.kept, self.arguments)

    def __call__(self, done: int, until: int) -> None:
        self.kernel(self.kept, done, until)
