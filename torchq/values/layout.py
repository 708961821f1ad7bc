"""Where a space's values lie among the weights: the host's side of `functions`."""

import abc

import numpy as np
import torch
from torch.nn.functional import one_hot, pad

from torchq.errors import InputError
from torchq.kernel.primitives import unrolled
from torchq.kernel.vectors import padded
from torchq.mdp.space import Space
from torchq.values.functions import Tabular, ValueFunction
from torchq.values.observed import LastTwoMasks, MaskedTabular, Masks


class Layout(abc.ABC):
    """A lane's `width` weights hold the user's `size` parameters, the end state's weight at `end`, and padding."""

    tabular: bool
    space: Space
    size: int
    end: int
    width: int
    active: int = 0  # for a table or tiles, how many of a pair's features are not 0
    compiled: bool = True  # whether a fused loop can get a state's features with no help from the host

    @property
    @abc.abstractmethod
    def columns(self) -> torch.Tensor:
        """[size], where the user's parameters lie among the weights."""

    @property
    @abc.abstractmethod
    def longest(self) -> float:
        """The largest squared length of a pair's features."""

    @abc.abstractmethod
    def function(self, weights: torch.Tensor) -> ValueFunction:
        """The part through which a rule reads and changes the weights."""

    @abc.abstractmethod
    def observing(self, weights: torch.Tensor, runs: int, masked: bool) -> ValueFunction:
        """`function`, with room to be shown each run's observations and, if it is `masked`, their action masks."""

    @abc.abstractmethod
    def whitener(self) -> torch.Tensor:
        """[width, rank], a W such that the features `psi @ W` are independent, equally scaled, and at most 1 long."""

    def inverse_gram(self) -> torch.Tensor:
        """W @ W', without the rows of the padding. Matrix gains start from a multiple of it."""
        whitener = self.whitener()
        return whitener[: self.end + 1] @ whitener.T


class FiniteLayout(Layout):
    """One whose values make a table."""

    @abc.abstractmethod
    def weights_for(self, tables: torch.Tensor) -> torch.Tensor:
        """[n, width] weights whose values are (closest to) [n, S, A] tables, with the end state at 0."""

    @abc.abstractmethod
    def values_of(self, weights: torch.Tensor, function: ValueFunction) -> torch.Tensor:
        """The [n, S, A] tables of [n, width] weights. `function` holds the features on the weights' device."""

    @abc.abstractmethod
    def mean_features(self, law: torch.Tensor) -> torch.Tensor:
        """[width], the features' mean under an [S, A] distribution."""


def masks_for(weights: torch.Tensor, runs: int, actions: int, masked: bool) -> Masks:
    """For `Layout.observing`."""
    return LastTwoMasks.new(weights, runs, actions) if masked else Masks()


class TableLayout(FiniteLayout):
    """Column `state * n_actions + action` holds that pair's value."""

    tabular = True
    active = 1

    def __init__(self, space: Space) -> None:
        if not space.finite:
            raise InputError("continuous observations need features, so they need an algorithm that takes those")
        self.space = space
        self.size = space.n_pairs
        self.end = space.admissible.size
        self.width = padded(self.end + space.n_actions)

    @property
    def columns(self) -> torch.Tensor:
        return torch.from_numpy(np.flatnonzero(self.space.admissible))

    @property
    def longest(self) -> float:
        return 1.0

    def function(self, weights: torch.Tensor) -> Tabular:
        return Tabular(weights, unrolled(self.space.n_actions))

    def observing(self, weights: torch.Tensor, runs: int, masked: bool) -> Tabular:
        if not masked:
            return self.function(weights)
        actions = self.space.n_actions
        return MaskedTabular(weights, unrolled(actions), masks_for(weights, runs, actions, masked))

    def weights_for(self, tables: torch.Tensor) -> torch.Tensor:
        weights = tables.new_full((len(tables), self.width), -torch.inf)
        weights[:, : self.end] = tables.masked_fill(~self.space.mask, -torch.inf).flatten(1)
        weights[:, self.end] = 0
        return weights

    def values_of(self, weights: torch.Tensor, function: ValueFunction) -> torch.Tensor:
        return weights[:, : self.end].unflatten(1, self.space.shape)

    def mean_features(self, law: torch.Tensor) -> torch.Tensor:
        return pad(law.flatten(), (0, self.width - self.end))

    def whitener(self) -> torch.Tensor:
        kept = torch.cat([self.columns, torch.tensor([self.end])])
        return one_hot(kept, self.width).T.double()
