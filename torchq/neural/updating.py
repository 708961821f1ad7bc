"""Feeds minibatches to an ensemble."""

import functools
from collections.abc import Callable

import torch

from torchq import memory
from torchq.kernel.calls import prepared
from torchq.neural.ensemble import Ensemble, Rates
from torchq.neural.experience import Experience
from torchq.neural.minibatches import Minibatch, fill
from torchq.neural.rows import Rows
from torchq.neural.tape import Tape
from torchq.rules.steps import as_schedule

LATENESS = 20  # the average is over about the last 1/20 of the updates
MARGIN = 100  # times the largest value that the rewards allow
LONGEST_HORIZON = 1e6  # steps, which stands in for that of gamma = 1
BYTES_PER_UNIT = 48  # of a layer, for each sample: what a tape keeps of the passes through it


class Updater:
    """Makes updates from some rows, in minibatches of one size."""

    errors: torch.Tensor  # [runs, size, 1]: the last minibatch's, in the reward's units

    def __init__(self, ensemble: Ensemble, experience: Experience, rows: Rows, size: int, taped: bool = True) -> None:
        runs = ensemble.options.runs
        units = experience.n_inputs + sum(shape[0] for shape in ensemble.architecture.shapes.values() if len(shape) > 1)
        job = f"minibatches of {size:,} transitions for each of {runs:,} runs"
        memory.require(BYTES_PER_UNIT * runs * size * units, job, "lower batch_size or runs")
        self.ensemble = ensemble
        self.batch = Minibatch.new(runs, size, experience.n_inputs, experience.space.n_actions, ensemble.weights.dtype)
        horizon = 1 / (1 - ensemble.options.gamma) if ensemble.options.gamma < 1 else LONGEST_HORIZON
        drawn_from = experience.scales(), experience.inputs, rows, experience.keys()
        self._fill = prepared(fill, self.batch, *drawn_from, horizon, later=(0,))
        self._schedule = as_schedule("learning_rate", ensemble.options.learning_rate)
        self._updates = experience.updates.numpy()
        rates = torch.zeros(len(Rates._fields), dtype=torch.float32)
        self._rates = rates.numpy()
        self._learn: Callable[[], None] = functools.partial(self._learn_at, Rates(*rates))
        if taped:
            self._learn = Tape(self._learn, list(ensemble.buffers()))

    def __call__(self, time: int) -> None:
        """Draws the minibatch with that step's random bits; at 0 it takes the first rows as they are."""
        self._fill(time)
        done = int(self._updates)
        self._rates[:] = self._schedule.size(done + 1.0), LATENESS / (LATENESS + done), done
        self._learn()
        self._updates[...] = done + 1

    def diverged_run(self) -> int | None:
        """The first whose values at the last minibatch are far past what its rewards allow."""
        limit = MARGIN * (self.batch.highest - self.batch.lowest).flatten()
        values = self.ensemble(self.ensemble.weights, self.batch.inputs).abs().amax((1, 2)).cpu()
        diverged = (~(values <= limit) & (limit > 0)).nonzero()
        return int(diverged[0]) if len(diverged) else None

    def _learn_at(self, rates: Rates) -> None:
        self.errors = self.ensemble.learn(self.batch, rates)
