"""Built-in features.

Each describes a state by its coordinates, scaled to [0, 1], and gives every action its own copy.
"""

import abc
import itertools
import math
from dataclasses import dataclass

import torch

from torchq import checks
from torchq.errors import InputError
from torchq.mdp.space import Space


@dataclass(frozen=True)
class Basis(abc.ABC):
    """Features of a state's coordinates. Pass one as `features=` to an algorithm."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "width":
                vars(self)[name] = checks.number(name, value, 0, above=True)
            else:
                vars(self)[name] = checks.whole(name, value, 0 if name in ("degree", "order") else 1)

    @abc.abstractmethod
    def size(self, space: Space) -> int:
        """The number of features per action."""

    @abc.abstractmethod
    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        """[batch, size] features of [batch, D] points in the unit cube."""


@dataclass(frozen=True)
class OneHot(Basis):
    """One feature per admissible pair: the table, as features."""

    def size(self, space: Space) -> int:
        if not space.finite:
            raise InputError(
                "one-hot features need a finite set of states; for continuous ones use Tiles or Aggregation"
            )
        return space.n_states

    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        raise InputError("one-hot features belong to states, not to their coordinates; pass them as features=")


@dataclass(frozen=True)
class Tiles(Basis):
    """`tilings` shifted grids of `tiles` cells along each coordinate; a point lights one cell in each."""

    tiles: int = 4
    tilings: int = 4

    def size(self, space: Space) -> int:
        return self.tilings * (self.tiles + 1) ** dimensions(space)

    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        tiling = torch.arange(self.tilings, device=points.device)
        axis = torch.arange(points.shape[1], device=points.device)
        # Odd multiples keep the tilings from lining up along the diagonal.
        shifts = (tiling[:, None] * (2 * axis + 1) % self.tilings) / self.tilings
        return _cell_indicators(points[:, None] * self.tiles + shifts, self.tiles + 1).flatten(1)


@dataclass(frozen=True)
class Aggregation(Basis):
    """States in the same one of `groups` equal ranges of each coordinate share a value."""

    groups: int = 4

    def size(self, space: Space) -> int:
        return self.groups ** dimensions(space)

    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        return _cell_indicators(points * self.groups, self.groups)


@dataclass(frozen=True)
class Polynomial(Basis):
    """All monomials up to a total degree, in coordinates scaled to [-1, 1]."""

    degree: int = 3

    def size(self, space: Space) -> int:
        return math.comb(self.degree + dimensions(space), self.degree)

    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        factors = torch.cat([torch.ones_like(points[:, :1]), 2 * points - 1], 1)
        products = list(itertools.combinations_with_replacement(range(factors.shape[1]), self.degree))
        return factors[:, torch.tensor(products, dtype=torch.long)].prod(-1)


@dataclass(frozen=True)
class Fourier(Basis):
    """cos(pi c . x) for every vector c of whole numbers from 0 to `order` (Konidaris et al., 2011)."""

    order: int = 3

    def size(self, space: Space) -> int:
        return (self.order + 1) ** dimensions(space)

    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        return torch.cos(math.pi * points @ _lattice(self.order + 1, points).T)


@dataclass(frozen=True)
class Radial(Basis):
    """Gaussian bumps on a grid of `centers` per coordinate, `width` grid steps wide, scaled to sum to 1."""

    centers: int = 4
    width: float = 0.6

    def size(self, space: Space) -> int:
        return self.centers ** dimensions(space)

    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        offsets = points[:, None] * (self.centers - 1) - _lattice(self.centers, points)
        return torch.softmax(-offsets.square().sum(-1) / (2 * self.width**2), -1)


def dimensions(space: Space) -> int:
    """The number of coordinates of a state or an observation."""
    if space.bounds is not None:
        return int(space.bounds[0].size)
    return 1 if space.coordinates is None else space.coordinates.shape[1]


def unit_points(space: Space, observations: torch.Tensor) -> torch.Tensor:
    """Observations (or state indices) as points in the unit cube. What lies outside the bounds is clipped."""
    if space.bounds is not None:
        points = observations.reshape(len(observations), -1).double()
        low, high = points.new_tensor(space.bounds.reshape(2, -1))
    else:
        indices = torch.arange(space.n_states).double()[:, None]
        grid = indices if space.coordinates is None else torch.tensor(space.coordinates)
        points = grid[observations]
        low = grid.amin(0)
        high = grid.amax(0)
    return ((points - low) / torch.where(high > low, high - low, 1)).clamp(0, 1)


def _lattice(count: int, points: torch.Tensor) -> torch.Tensor:
    axis = torch.arange(count).to(points)
    return torch.cartesian_prod(*[axis] * points.shape[1]).reshape(-1, points.shape[1])


def _cell_indicators(scaled: torch.Tensor, count: int) -> torch.Tensor:
    strides = count ** torch.arange(scaled.shape[-1], device=scaled.device)
    cell = (scaled.long().clamp(max=count - 1) * strides).sum(-1)
    return torch.nn.functional.one_hot(cell, count ** scaled.shape[-1]).to(scaled.dtype)
