"""Linear features, from an array, a basis, a function or a module."""

import abc
import itertools
from collections.abc import Callable
from functools import cached_property

import torch
from torch.nn.functional import one_hot, pad

from torchq import checks, memory
from torchq.errors import InputError, TooLargeError
from torchq.hints import ArrayLike
from torchq.kernel.primitives import unrolled
from torchq.kernel.vectors import padded
from torchq.mdp.space import Space
from torchq.values import bases
from torchq.values.functions import Linear, ValueFunction
from torchq.values.layout import FiniteLayout, Layout, masks_for
from torchq.values.observed import MaskedLinear

type Features = ArrayLike | bases.Basis | Callable[[torch.Tensor], ArrayLike]

MAX_FEATURES = 20_000
RANK_TOLERANCE = 1e-12  # on the eigenvalues of the features' Gram matrix, scaled to a unit diagonal
PROBES = 256  # random observations, which stand in for the states of a continuous space
BYTES_PER_ENTRY = 32  # of the table of features, with its working copies


class FeatureLayout(Layout):
    """The weights of k features, then that of the end state. `sample` is [n, A, k], the features of n states."""

    tabular = False

    def __init__(self, space: Space, features: Features) -> None:
        self.space = space
        self.features = features
        if isinstance(features, bases.Basis):
            self._require_room(features.size(space) * space.n_actions)
        self.sample = self._tabulated()
        self.size = self.sample.shape[-1]
        self._require_room(self.size)
        self.end = self.size
        self.width = padded(self.size + 1)
        if not self.sample.any():
            raise InputError("the features are zero everywhere")

    @property
    def columns(self) -> torch.Tensor:
        return torch.arange(self.size)

    @property
    def longest(self) -> float:
        return float(self.sample.square().sum(-1).max())

    def of_observations(self, observations: torch.Tensor) -> torch.Tensor:
        """[batch, A, k], on the observations' device."""
        assert callable(self.features)
        if isinstance(self.features, bases.Basis):
            return self._per_pair(self.features(bases.unit_points(self.space, observations)), len(observations))
        with torch.no_grad():
            given = self.features(self._placed(observations))
        return self._per_pair(given, len(observations)).to(observations.device)

    @abc.abstractmethod
    def _tabulated(self) -> torch.Tensor:
        """Makes `sample`."""

    def _placed(self, observations: torch.Tensor) -> torch.Tensor:
        """A module gets observations where its tensors are. Any other callable gets them on the CPU."""
        if not isinstance(self.features, torch.nn.Module):
            return observations.cpu()
        tensors = itertools.chain(self.features.parameters(), self.features.buffers())
        own = next(tensors, torch.zeros((), dtype=torch.long))
        both_real = own.is_floating_point() and observations.is_floating_point()
        return observations.to(own.device, own.dtype if both_real else observations.dtype)

    def _per_pair(self, features: ArrayLike, count: int) -> torch.Tensor:
        """[count, A, k] as given, or from [count, k] with one copy per action."""
        if isinstance(features, torch.Tensor) and features.isfinite().all():
            given = features.detach().double()
        else:
            given = torch.tensor(checks.reals("features", features))
        actions = self.space.n_actions
        if given.ndim == 2 and len(given) == count:
            self._require_room(actions * given.shape[1])
            return (torch.eye(actions).to(given)[:, :, None] * given[:, None, None]).flatten(2)
        if given.shape[:-1] != (count, actions):
            raise InputError(
                f"features must have shape [{count}, {actions}, k], or [{count}, k] for a copy per action; "
                f"got {list(given.shape)}"
            )
        return given

    def _require_room(self, size: int) -> None:
        if size > MAX_FEATURES:
            raise TooLargeError(
                f"{size:,} features are past the limit of {MAX_FEATURES:,}; use a coarser basis, or a table"
            )
        entries = max(self.space.n_states, PROBES) * self.space.n_actions * size
        memory.require(BYTES_PER_ENTRY * entries, f"{size:,} features for every pair", "use a coarser basis")


class TabulatedLayout(FiniteLayout, FeatureLayout):
    """`sample` has every state. So a callable is called once, and a module that is trained later is not followed."""

    def function(self, weights: torch.Tensor) -> Linear:
        rows = pad(self.sample.to(weights), (0, self.width - self.size, 0, 0, 0, 1))
        penalties = pad(self.space.mask.to(weights).log(), (0, 0, 0, 1), value=-torch.inf)
        rows[-1, 0, self.end] = 1
        penalties[-1, 0] = 0
        return Linear(weights, unrolled(self.space.n_actions), rows.flatten(0, 1), penalties.flatten())

    def observing(self, weights: torch.Tensor, runs: int, masked: bool) -> Linear:
        plain = self.function(weights)
        masks = masks_for(weights, runs, self.space.n_actions, masked)
        return MaskedLinear(**vars(plain), masks=masks) if masked else plain

    def weights_for(self, tables: torch.Tensor) -> torch.Tensor:
        if not tables.any():
            return tables.new_zeros(len(tables), self.width)
        projection = torch.linalg.pinv(self.sample.flatten(0, 1), rtol=RANK_TOLERANCE**0.5)
        fitted = torch.stack([projection @ table.flatten() for table in tables])
        return pad(fitted, (0, self.width - self.size))

    def values_of(self, weights: torch.Tensor, function: ValueFunction) -> torch.Tensor:
        assert isinstance(function, Linear)
        scores = weights @ function.features.T + function.penalties
        return scores.unflatten(1, (-1, self.space.n_actions))[:, :-1]

    def mean_features(self, law: torch.Tensor) -> torch.Tensor:
        return pad(law.flatten() @ self.sample.flatten(0, 1), (0, self.width - self.size))

    def whitener(self) -> torch.Tensor:
        return self._whitener

    @cached_property
    def _whitener(self) -> torch.Tensor:
        rows = self.sample.flatten(0, 1)
        lengths = rows.norm(dim=0)
        scale = torch.where(lengths > 0, 1 / lengths, 0)
        eigenvalues, vectors = torch.linalg.eigh((rows * scale).T @ (rows * scale))
        kept = eigenvalues > RANK_TOLERANCE * eigenvalues[-1]
        basis = scale[:, None] * vectors[:, kept] / eigenvalues[kept].sqrt()
        whitener = torch.block_diag(basis / (rows @ basis).norm(dim=1).max(), rows.new_ones(1, 1))
        return pad(whitener, (0, 0, 0, self.width - self.size - 1))

    def _tabulated(self) -> torch.Tensor:
        space = self.space
        if isinstance(self.features, bases.OneHot):
            indicators = one_hot(torch.arange(space.admissible.size))[:, space.mask.flatten()]
            return indicators.double().unflatten(0, space.shape)
        if callable(self.features):
            return self.of_observations(torch.arange(space.n_states)) * space.mask[..., None]
        return self._per_pair(self.features, space.n_states) * space.mask[..., None]
