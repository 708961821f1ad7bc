"""How a space's values are laid out as weights: the host's side of `parts`."""

import itertools
from functools import cached_property
from typing import Any

import numpy as np
import torch

from torchq import checks, memory
from torchq.errors import InputError, TooLargeError
from torchq.kernel.primitives import unrolled
from torchq.kernel.vectors import padded
from torchq.mdp.space import Space
from torchq.values import bases
from torchq.values.parts import Linear, Table, Values

MAX_FEATURES = 20_000
RANK_TOLERANCE = 1e-12  # on the eigenvalues of the features' Gram matrix, scaled to a unit diagonal


class TableLayout:
    """Column `state * n_actions + action` holds that pair's value."""

    tabular = True

    def __init__(self, space: Space) -> None:
        if not space.finite:
            raise InputError("continuous observations need features, such as features=tq.bases.Fourier()")
        self.space, self.end, self.size = space, space.admissible.size, space.n_pairs
        self.width = padded(self.end + space.n_actions)

    @property
    def columns(self) -> torch.Tensor:
        """Where the user's `size` parameters lie among the weights. The end state's weight is at `end`."""
        return torch.from_numpy(np.flatnonzero(self.space.admissible))

    @property
    def longest(self) -> float:
        """The largest squared length of a pair's features."""
        return 1.0

    def part(self, weights: torch.Tensor) -> Values:
        return Table(weights, unrolled(self.space.n_actions))

    def weights_for(self, tables: torch.Tensor) -> torch.Tensor:
        """[n, width] weights whose values are (closest to) [n, S, A] tables, with the end state at 0."""
        weights = tables.new_full((len(tables), self.width), -torch.inf)
        weights[:, : self.end], weights[:, self.end] = tables.masked_fill(~self.space.mask, -torch.inf).flatten(1), 0
        return weights

    def values_of(self, weights: torch.Tensor, part: Any) -> torch.Tensor:
        """The [n, S, A] tables of [n, width] weights."""
        return weights[:, : self.end].unflatten(1, self.space.shape)

    def mean_features(self, pmf: torch.Tensor) -> torch.Tensor:
        """[width], the features' mean under an [S, A] distribution."""
        return torch.nn.functional.pad(pmf.flatten(), (0, self.width - self.end))

    def whitener(self) -> torch.Tensor:
        """[width, rank], a W such that the features `psi @ W` are independent, equally scaled, and at most 1 long."""
        kept = torch.cat([self.columns, torch.tensor([self.end])])
        return torch.nn.functional.one_hot(kept, self.width).T.double()


class FeatureLayout(TableLayout):
    """The weights of k features, then that of the end state.

    On a finite space the features are tabulated once, so they train fused; a module that is trained
    later is not followed.
    """

    tabular = False

    def __init__(self, space: Space, features: Any) -> None:
        self.space, self.source = space, features
        if isinstance(features, bases.Basis):
            self._require(features.size(space) * space.n_actions)
        if space.bounds is not None:
            if not callable(features):
                raise InputError("with continuous observations, features must be a basis, a callable or an nn.Module")
            probes = np.random.default_rng(0).uniform(space.bounds[0], space.bounds[1], (256, *space.bounds.shape[1:]))
            sample = self.of_observations(torch.from_numpy(probes))
        elif isinstance(features, bases.OneHot):
            sample = (
                torch.nn.functional.one_hot(torch.arange(space.admissible.size))[:, space.mask.flatten()]
                .double()
                .unflatten(0, space.shape)
            )
        else:
            sample = (
                self.of_observations(torch.arange(space.n_states))
                if callable(features)
                else self._per_pair(features, space.n_states)
            )
        self.size = self.end = sample.shape[-1]
        self._require(self.size)
        self.width = padded(self.size + 1)
        self.sample = (
            sample * space.mask[..., None] if space.finite else sample
        )  # every state's features, or some random observations'
        if not self.sample.any():
            raise InputError("the features are zero everywhere")

    def of_observations(self, observations: torch.Tensor) -> torch.Tensor:
        """[batch, A, k], on the observations' device."""
        if isinstance(self.source, bases.Basis):
            return self._per_pair(self.source(bases.unit_points(self.space, observations)), len(observations))
        with torch.no_grad():
            return self._per_pair(self.source(self._for_source(observations)), len(observations)).to(
                observations.device
            )

    def _for_source(self, observations: torch.Tensor) -> torch.Tensor:
        """A module gets observations where its tensors are. Any other callable gets them on the CPU."""
        if not isinstance(self.source, torch.nn.Module):
            return observations.cpu()
        own = next(itertools.chain(self.source.parameters(), self.source.buffers()), torch.zeros((), dtype=torch.long))
        both_real = own.is_floating_point() and observations.is_floating_point()
        return observations.to(own.device, own.dtype if both_real else observations.dtype)

    @property
    def columns(self) -> torch.Tensor:
        return torch.arange(self.size)

    @property
    def longest(self) -> float:
        return float(self.sample.square().sum(-1).max())

    def part(self, weights: torch.Tensor) -> Linear:
        return self.linear(weights, self.sample if self.space.finite else self.sample[:0], self.space.mask)

    def linear(self, weights: torch.Tensor, features: torch.Tensor, mask: torch.Tensor) -> Linear:
        """The part for the given [n, A, k] features and [n, A] mask, with the end state as state n."""
        rows = torch.nn.functional.pad(features.to(weights), (0, self.width - self.size, 0, 0, 0, 1))
        penalties = torch.nn.functional.pad(mask.to(weights).log(), (0, 0, 0, 1), value=-torch.inf)
        rows[-1, 0, self.end], penalties[-1, 0] = 1, 0
        return Linear(weights, unrolled(self.space.n_actions), rows.flatten(0, 1), penalties.flatten())

    def weights_for(self, tables: torch.Tensor) -> torch.Tensor:
        if not tables.any():
            return tables.new_zeros(len(tables), self.width)
        fit = torch.linalg.pinv(self.sample.flatten(0, 1), rtol=RANK_TOLERANCE**0.5)
        return torch.nn.functional.pad(
            torch.stack([fit @ table.flatten() for table in tables]), (0, self.width - self.size)
        )

    def values_of(self, weights: torch.Tensor, part: Any) -> torch.Tensor:
        return (weights @ part.features.T + part.penalties).unflatten(1, (-1, self.space.n_actions))[:, :-1]

    def mean_features(self, pmf: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.pad(pmf.flatten() @ self.sample.flatten(0, 1), (0, self.width - self.size))

    def whitener(self) -> torch.Tensor:
        return self._whitener

    @cached_property
    def _whitener(self) -> torch.Tensor:
        rows = self.sample.flatten(0, 1)
        if self.space.finite:
            scale = rows.norm(dim=0)
            scale = torch.where(scale > 0, 1 / scale, 0)
            eigenvalues, vectors = torch.linalg.eigh((rows * scale).T @ (rows * scale))
            kept = eigenvalues > RANK_TOLERANCE * eigenvalues[-1]
            basis = scale[:, None] * vectors[:, kept] / eigenvalues[kept].sqrt()
        else:  # a sample may miss directions, so none is dropped
            basis = torch.eye(self.size, dtype=rows.dtype)
        whitener = torch.block_diag(basis / (rows @ basis).norm(dim=1).max(), rows.new_ones(1, 1))
        return torch.nn.functional.pad(whitener, (0, 0, 0, self.width - self.size - 1))

    def _per_pair(self, features: Any, count: int) -> torch.Tensor:
        """[count, A, k] as given, or from [count, k] with one copy per action."""
        given = (
            features.detach().double()
            if isinstance(features, torch.Tensor)
            else torch.tensor(checks.reals("features", features))
        )
        if not given.isfinite().all():
            checks.reals("features", given)
        actions = self.space.n_actions
        if given.ndim == 2 and len(given) == count:
            self._require(actions * given.shape[1])
            return (torch.eye(actions).to(given)[:, :, None] * given[:, None, None]).flatten(2)
        if given.shape[:-1] != (count, actions):
            raise InputError(
                f"features must have shape [{count}, {actions}, k], or [{count}, k] for a copy per action; "
                f"got {list(given.shape)}"
            )
        return given

    def _require(self, size: int) -> None:
        if size > MAX_FEATURES:
            raise TooLargeError(
                f"{size:,} features are past the limit of {MAX_FEATURES:,}; use a coarser basis, or a table"
            )
        memory.require(
            32 * max(self.space.n_states, 256) * self.space.n_actions * size,
            f"{size:,} features for every pair",
            "use a coarser basis",
        )
