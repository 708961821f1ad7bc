"""Runs a rule as batched torch, on any device."""

import torch

from torchq.engine.loop import Loop
from torchq.engine.samplers import Sampler, Sweep, Walk
from torchq.kernel.bits import fold_in, mix, tick
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment


class Eager(Loop):
    """Calls the rule's methods as they are, with a tensor over all runs for each index."""

    name = "torch"
    fused = False

    def __init__(self, rule: Rule, sampler: Sampler, keys: torch.Tensor) -> None:
        self.rule = rule
        self.sampler = sampler
        self.keys = keys
        self.runs = torch.arange(len(keys), device=keys.device)

    def __call__(self, done: int, until: int) -> None:
        for time in range(done + 1, until + 1):
            now = Moment(self.runs, time, mix(self.keys + tick(time)))
            if isinstance(self.sampler, Sweep):
                self._sweep(self.sampler, now)
            else:
                assert isinstance(self.sampler, Walk)
                self.sampler.step(self.rule, now)

    def _sweep(self, sampler: Sweep, now: Moment) -> None:
        rule = self.rule
        runs = len(self.runs)
        as_column = Moment(now.run[:, None], now.time, now.bits[:, None])
        states = torch.arange(len(sampler.states), device=self.keys.device)
        pairs = torch.arange(len(sampler.pairs), device=self.keys.device)
        lookaheads = rule.values.weights.new_empty(runs, sampler.lookahead_columns())
        like = sampler.example(rule, now)

        def visit(moment: Moment, k: torch.Tensor) -> None:
            sampler.visit(rule, moment, k, fold_in(moment.bits, k), lookaheads, moment.run, like)

        sampler.look(rule, as_column, states.expand(runs, -1), lookaheads, as_column.run)
        if rule.pairs_are_independent():
            visit(as_column, pairs.expand(runs, -1))
        else:
            for k in pairs:
                visit(now, k.expand(runs))
