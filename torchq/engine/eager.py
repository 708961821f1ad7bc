"""Runs a rule as batched torch, on any device: each index is a tensor over all runs."""

from typing import Any

import torch

from torchq.engine.samplers import Moment, Sweep
from torchq.kernel.bits import branch, mix, tick


class Eager:
    name = "torch"

    def __init__(self, rule: Any, sampler: Any, keys: torch.Tensor) -> None:
        self.rule, self.sampler, self.keys = rule, sampler, keys
        self.runs = torch.arange(len(keys), device=keys.device)

    def __call__(self, done: int, until: int) -> None:
        for time in range(done + 1, until + 1):
            now = Moment(self.runs, time, mix(self.keys + tick(time)))
            if isinstance(self.sampler, Sweep):
                self._sweep(self.sampler, now)
            else:
                self.sampler.advance(self.rule, now, self.sampler.aim(self.rule, now))

    def _sweep(self, sampler: Sweep, now: Moment) -> None:
        rule, wide = self.rule, Moment(now.run[:, None], now.time, now.bits[:, None])
        states, pairs = (
            torch.arange(len(column), device=self.keys.device) for column in (sampler.states, sampler.pairs)
        )
        shelf, like = rule.values.weights.new_empty(len(self.runs), shelf_width(sampler)), sampler.example(rule, now)
        sampler.look(rule, wide, states.expand(len(self.runs), -1), shelf, wide.run)
        for moment, k in (
            [(wide, pairs.expand(len(self.runs), -1))]
            if rule.pairs_are_independent()
            else [(now, k.expand(len(self.runs))) for k in pairs]
        ):
            sampler.visit(rule, moment, k, branch(moment.bits, k), shelf, moment.run, like)


def shelf_width(sampler: Sweep) -> int:
    return 2 * (int(sampler.states[-1]) + 1)
