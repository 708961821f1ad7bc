"""Lays a job out on a grid of GPU threads."""

import abc
import math
from collections.abc import Callable

import torch

from torchq.engine import threads
from torchq.engine.loop import Loop
from torchq.engine.samplers import Sampler, Sweep
from torchq.engine.threads import LOOK, VISIT, Launch
from torchq.kernel.parts import with_setting
from torchq.kernel.primitives import static
from torchq.rules.rule import Rule


class Grid(Loop):
    """Chooses the threads and blocks. A subclass compiles and launches."""

    name = "fused-cuda"
    warp = 32
    widest_block = 256
    enough_threads = 2**16  # to keep a large GPU busy
    pairs_per_worker = 64  # past this, a run of a small batch gets several blocks

    def __init__(self, rule: Rule, sampler: Sampler, keys: torch.Tensor) -> None:
        self.runs = len(keys)
        self.workers = 1
        self.block = 2 * self.warp
        if isinstance(sampler, Sweep) and sampler.pairs_are_independent() and rule.pairs_are_independent():
            self._share_pairs(len(sampler.pairs))
        if self.workers > 1:
            rule = with_setting(rule, "contended", static(True))
        columns = sampler.lookahead_columns() if isinstance(sampler, Sweep) else 1
        self.arguments = rule, sampler, keys, rule.values.weights.new_empty(self.runs, columns)
        self.prepare(threads.sweep if isinstance(sampler, Sweep) else threads.walk)

    def __call__(self, done: int, until: int) -> None:
        blocks = math.ceil(self.runs * self.workers / self.block)
        if self.workers <= self.block:
            self.launch(blocks, Launch(done, until, self.workers, LOOK | VISIT))
        else:  # only the end of a launch makes several blocks wait for each other
            for time in range(done, until):
                for phase in LOOK, VISIT:
                    self.launch(blocks, Launch(time, time + 1, self.workers, phase))
        self.wait()

    @abc.abstractmethod
    def prepare(self, body: Callable[..., None]) -> None:
        """Compiles a function of `threads` for `self.arguments`."""

    @abc.abstractmethod
    def launch(self, blocks: int, launch: Launch) -> None:
        """Starts that many blocks of `self.block` threads."""

    def wait(self) -> None:
        """Returns when the launches have finished."""

    def _share_pairs(self, pairs: int) -> None:
        if self.runs < self.enough_threads or pairs > self.warp:
            self.block = min(self.widest_block, math.ceil(pairs / self.warp) * self.warp)
            blocks = min(self.enough_threads // (self.runs * self.block), pairs // (self.pairs_per_worker * self.block))
            self.workers = self.block * max(blocks, 1)
