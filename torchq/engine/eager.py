"""Runs a rule as batched torch, on any device."""

import itertools

import torch

from torchq.engine.loop import Loop
from torchq.engine.samplers import Sampler, Sweep, Walk
from torchq.kernel.bits import fold_in, mix, tick
from torchq.kernel.mistakes import at_the_users_line
from torchq.kernel.varying import fixed, settings_of_runs, varying
from torchq.rules.rule import Rule
from torchq.rules.transition import Moment


class Eager(Loop):
    """Calls the rule's methods as they are, with a tensor over all runs for each index.

    The settings of a grid take turns.
    """

    name = "torch"
    fused = False

    def __init__(self, rule: Rule, sampler: Sampler, keys: torch.Tensor) -> None:
        self.rule = rule
        self.sampler = sampler
        self.keys = keys
        self.varying = list(varying(rule))
        setting = settings_of_runs(rule)
        setting = torch.zeros_like(keys) if setting is None else setting
        self.batches = [(setting == one).nonzero()[:, 0] for one in setting.unique()]

    def __call__(self, done: int, until: int) -> None:
        with at_the_users_line(type(self.rule)):
            for runs, time in itertools.product(self.batches, range(done + 1, until + 1)):
                rule = fixed(self.rule, int(runs[0]), time) if self.varying else self.rule
                now = Moment(runs, time, mix(self.keys[runs] + tick(time)))
                if isinstance(self.sampler, Sweep):
                    self._sweep(rule, self.sampler, now)
                else:
                    assert isinstance(self.sampler, Walk)
                    self.sampler.step(rule, now)

    def _sweep(self, rule: Rule, sampler: Sweep, now: Moment) -> None:
        runs = len(now.run)
        as_column = Moment(now.run[:, None], now.time, now.bits[:, None])
        states = torch.arange(len(sampler.states), device=self.keys.device)
        pairs = torch.arange(len(sampler.pairs), device=self.keys.device)
        lookaheads = rule.values.weights.new_empty(len(self.keys), sampler.lookahead_columns())
        like = sampler.example(rule, now)

        def visit(moment: Moment, k: torch.Tensor) -> None:
            sampler.visit(rule, moment, k, fold_in(moment.bits, k), lookaheads, moment.run, like)

        sampler.look(rule, as_column, states.expand(runs, -1), lookaheads, as_column.run)
        if rule.pairs_are_independent():
            visit(as_column, pairs.expand(runs, -1))
        else:
            for k in pairs:
                visit(now, k.expand(runs))
