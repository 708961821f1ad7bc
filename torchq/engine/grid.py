"""Lays a job out on a grid of GPU threads."""

import dataclasses
from typing import Any

import torch

from torchq.engine import threads
from torchq.engine.eager import shelf_width
from torchq.engine.samplers import Sweep
from torchq.engine.threads import LOOK, VISIT, Launch


class Grid:
    """A subclass compiles and launches."""

    name = "fused-cuda"
    warp, widest_block = 32, 256
    enough_threads = 2**16  # to keep a large GPU busy
    pairs_per_worker = 64  # past this, a run of a small batch gets several blocks

    def __init__(self, rule: Any, sampler: Any, keys: torch.Tensor) -> None:
        self.runs, self.workers, self.block = len(keys), 1, 2 * self.warp
        shelf = rule.values.weights.new_empty(self.runs, shelf_width(sampler) if isinstance(sampler, Sweep) else 1)
        if isinstance(sampler, Sweep) and rule.pairs_are_independent():
            self._share_pairs(len(sampler.pairs))
        if self.workers > 1 and hasattr(rule.baseline, "contended"):
            rule = dataclasses.replace(rule, baseline=dataclasses.replace(rule.baseline, contended=((),)))
        self.arguments = rule, sampler, keys, shelf
        self.prepare(threads.sweep if isinstance(sampler, Sweep) else threads.walk)

    def __call__(self, done: int, until: int) -> None:
        blocks = -(-self.runs * self.workers // self.block)
        if self.workers <= self.block:
            self.launch(blocks, Launch(done, until, self.workers, LOOK | VISIT))
        else:  # only the end of a launch makes several blocks wait for each other
            for time in range(done, until):
                for phase in LOOK, VISIT:
                    self.launch(blocks, Launch(time, time + 1, self.workers, phase))
        self.wait()

    def prepare(self, body: Any) -> None:
        raise NotImplementedError

    def launch(self, blocks: int, launch: Launch) -> None:
        raise NotImplementedError

    def wait(self) -> None:
        """Returns when the launches have finished."""

    def _share_pairs(self, pairs: int) -> None:
        if self.runs < self.enough_threads or pairs > self.warp:
            self.block = min(self.widest_block, -(-pairs // self.warp) * self.warp)
            blocks = min(self.enough_threads // (self.runs * self.block), pairs // (self.pairs_per_worker * self.block))
            self.workers = self.block * max(blocks, 1)
