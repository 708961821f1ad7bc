"""Where the values of a continuous space lie among the weights."""

import abc

import numpy as np
import torch
from torch.nn.functional import pad

from torchq import memory
from torchq.errors import InputError, TooLargeError
from torchq.kernel.parts import rebind
from torchq.kernel.primitives import static, unrolled
from torchq.kernel.vectors import padded
from torchq.mdp.space import Space
from torchq.values import bases
from torchq.values.encoders import Encoder, PerAction, WrittenByTheHost
from torchq.values.features import PROBES, FeatureLayout, Features
from torchq.values.functions import ValueFunction
from torchq.values.layout import Layout, masks_for
from torchq.values.observed import END, SLOTS, Dense, Sparse

MAX_UNROLLED_TILINGS = 32
MAX_TILES = 2**30  # of all actions together; compiled loops number them with 32 bits
READ_AT_ONCE = 2**22  # features or weights, when the values of many observations are read


class ContinuousLayout(Layout):
    """There is no table. The values are read at points, and a rule is shown the points one at a time."""

    features: Features

    @abc.abstractmethod
    def values_at(self, weights: torch.Tensor, observations: torch.Tensor) -> torch.Tensor:
        """[runs, batch, A]: every run's values at each observation."""

    @abc.abstractmethod
    def own_values_at(self, weights: torch.Tensor, observations: torch.Tensor) -> torch.Tensor:
        """[runs, A]: each run's values at its own observation."""

    def function(self, weights: torch.Tensor) -> ValueFunction:
        """It knows only the end state."""
        return self.observing(weights, 0, masked=False)


class DenseLayout(ContinuousLayout, FeatureLayout):
    """`sample` has the features of some random observations."""

    def __init__(self, space: Space, features: Features) -> None:
        self.compiled = _is_compiled(features)
        super().__init__(space, features)

    def observing(self, weights: torch.Tensor, runs: int, masked: bool) -> Dense:
        actions = self.space.n_actions
        size = weights.element_size() * SLOTS * runs * actions * self.width
        memory.require(size, f"{self.size:,} features for each action of {runs:,} runs", "lower runs, or use tiles")
        rows = weights.new_zeros(1 + SLOTS * runs, actions, self.width)
        penalties = weights.new_zeros(rows.shape[:2])
        rows[END, 0, self.end] = 1
        penalties[END, 1:] = -torch.inf
        return Dense(
            weights=weights,
            actions=unrolled(actions),
            features=rows.flatten(0, 1),
            penalties=penalties.flatten(),
            masks=masks_for(weights, runs, actions, masked),
            encoder=_moved(self._encoder(runs), weights.device),
            kept=weights.new_zeros(runs, actions),
        )

    def values_at(self, weights: torch.Tensor, observations: torch.Tensor) -> torch.Tensor:
        parts = observations.split(max(1, READ_AT_ONCE // (self.space.n_actions * self.size)))
        own = weights[:, : self.size]
        return torch.cat([torch.einsum("rk,bak->rba", own, self.of_observations(part)) for part in parts], 1)

    def own_values_at(self, weights: torch.Tensor, observations: torch.Tensor) -> torch.Tensor:
        return (self.of_observations(observations) * weights[:, None, : self.size]).sum(-1)

    def whitener(self) -> torch.Tensor:
        """A sample may miss directions, so none is dropped."""
        return _scaled_identity(self)

    def _tabulated(self) -> torch.Tensor:
        assert self.space.bounds is not None
        if not callable(self.features):
            raise InputError("with continuous observations, features must be a basis, a callable or an nn.Module")
        low, high = self.space.bounds
        probes = np.random.default_rng(0).uniform(low, high, (PROBES, *low.shape))
        return self.of_observations(torch.from_numpy(probes))

    def _encoder(self, runs: int) -> Encoder:
        if not self.compiled or not runs:
            return WrittenByTheHost()
        assert isinstance(self.features, bases.CompiledBasis)
        assert self.space.bounds is not None
        scratch = torch.zeros(runs, padded(self.features.room(bases.dimensions(self.space))), dtype=torch.float64)
        encoder = self.features.encoder(bases.box_of(*self.space.bounds))
        return PerAction(encoder, scratch, self.features.size(self.space), self.space.n_actions)


class SparseLayout(ContinuousLayout):
    """The weights of tiles, then that of the end state."""

    tabular = False
    features: bases.GridBasis

    def __init__(self, space: Space, features: bases.GridBasis) -> None:
        assert space.bounds is not None
        self.space = space
        self.features = features
        self.size = features.size(space) * space.n_actions
        if self.size > MAX_TILES:
            raise TooLargeError(
                f"{self.size:,} tiles are past the limit of {MAX_TILES:,}; use fewer, or MixedTiles, which hashes them"
            )
        self.end = self.size
        self.width = padded(self.size + 1)
        self._encoder = features.encoder(bases.box_of(*space.bounds), space.n_actions)
        self.active = len(features.sizes(space.n_coordinates))

    @property
    def columns(self) -> torch.Tensor:
        in_order = torch.arange(self.size)
        return in_order.view(-1, self.space.n_actions).T.flatten() if self.features.actions_side_by_side else in_order

    @property
    def longest(self) -> float:
        return float(self.active)

    def observing(self, weights: torch.Tensor, runs: int, masked: bool) -> Sparse:
        actions = self.space.n_actions
        return Sparse(
            weights=weights,
            actions=unrolled(actions),
            masks=masks_for(weights, runs, actions, masked),
            encoder=_moved(self._encoder, weights.device) if runs else WrittenByTheHost(),
            kept=weights.new_zeros(runs, actions),
            active=weights.new_zeros((1 + SLOTS * runs) * actions, padded(self.active), dtype=torch.int32),
            count=static(self.active) if self.active <= MAX_UNROLLED_TILINGS else self.active,
            end=self.end,
        )

    def values_at(self, weights: torch.Tensor, observations: torch.Tensor) -> torch.Tensor:
        parts = observations.split(max(1, READ_AT_ONCE // (len(weights) * self.space.n_actions * self.active)))
        return torch.cat([weights[:, self._lit(part)].sum(-1) for part in parts], 1)

    def own_values_at(self, weights: torch.Tensor, observations: torch.Tensor) -> torch.Tensor:
        lit = self._lit(observations)
        return weights.gather(1, lit.flatten(1)).view(lit.shape).sum(-1)

    def whitener(self) -> torch.Tensor:
        return _scaled_identity(self)

    def _lit(self, observations: torch.Tensor) -> torch.Tensor:
        """[batch, A, active] columns."""
        shape = len(observations), self.space.n_actions, padded(self.active)
        rows = observations.new_empty(shape, dtype=torch.int32)
        bases.encoded(self._encoder, observations.reshape(len(rows), self.space.n_coordinates), rows.flatten(0, 1))
        return rows[..., : self.active].long()


def continuous_layout(space: Space, features: Features) -> ContinuousLayout:
    """The layout for these features of a continuous space."""
    if isinstance(features, bases.GridBasis) and _is_compiled(features):
        return SparseLayout(space, features)
    return DenseLayout(space, features)


def _is_compiled(features: Features) -> bool:
    """A user's subclass of a built-in basis may have redefined its features."""
    return isinstance(features, bases.CompiledBasis) and type(features).__call__ is bases.CompiledBasis.__call__


def _moved(encoder: Encoder, device: torch.device) -> Encoder:
    return rebind(encoder, lambda _, tensor: tensor.to(device))


def _scaled_identity(layout: Layout) -> torch.Tensor:
    scales = torch.full((layout.size + 1,), layout.longest**-0.5, dtype=torch.float64)
    scales[layout.end] = 1
    return pad(scales.diag(), (0, 0, 0, layout.width - layout.size - 1))
