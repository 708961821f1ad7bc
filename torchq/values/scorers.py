"""A learner's values at one moment, for playing its greedy policies."""

from functools import cached_property

import numpy as np
import torch

from torchq.hints import Floats, Ints
from torchq.values.continuous import ContinuousLayout
from torchq.values.functions import ValueFunction
from torchq.values.layout import FiniteLayout, Layout


class LinearScorer:
    """[runs, width] weights on the CPU. The host calls it, and compiled code takes its `function`."""

    def __init__(self, layout: Layout, weights: torch.Tensor) -> None:
        self.layout = layout
        self.weights = weights

    def __call__(self, observations: Floats | Ints) -> Floats:
        """[runs, A]: each run's values at its own observation."""
        if isinstance(self.layout, ContinuousLayout):
            return self.layout.own_values_at(self.weights, torch.tensor(observations)).numpy()
        return self._table[np.arange(len(self.weights)), np.asarray(observations, int)]

    def function(self) -> ValueFunction | None:
        """None if only the host can work out the features."""
        return self.layout.observing(self.weights, len(self.weights), masked=False) if self.layout.compiled else None

    @cached_property
    def _table(self) -> Floats:
        assert isinstance(self.layout, FiniteLayout)
        return self.layout.values_of(self.weights, self.layout.function(self.weights)).numpy()
