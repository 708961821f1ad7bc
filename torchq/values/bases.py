"""Built-in features.

Each describes a state by its coordinates, scaled to [0, 1], and gives every action its own copy. `encoders` has the
code that works them out.
"""

import abc
import itertools
import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import torch

from torchq import checks
from torchq.errors import InputError
from torchq.hints import Floats, Ints
from torchq.kernel.bits import fold_in, uniform
from torchq.kernel.primitives import length, unrolled
from torchq.kernel.simd import SIMD_WIDTH
from torchq.kernel.vectors import padded
from torchq.mdp.space import Space
from torchq.values import encoders
from torchq.values.encoders import Encoder, UnitBox

MAX_TILINGS = 1024
COORDINATES_SEEN = None, 3, None, 2  # by the tilings of `MixedTiles`, in turn; None is all


@dataclass(frozen=True)
class Basis(abc.ABC):
    """Features of a state's coordinates. Pass one as `features=` to an algorithm."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "width":
                vars(self)[name] = checks.number(name, value, 0, above=True)
            elif name == "tilings":
                vars(self)[name] = checks.whole(name, value, 1, MAX_TILINGS)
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
class CompiledBasis(Basis):
    """One that the fused loops can work out."""

    @abc.abstractmethod
    def count(self, axes: int) -> int:
        """`size`, for so many coordinates."""

    @abc.abstractmethod
    def encoder(self, box: UnitBox) -> Encoder:
        """The part that works out the features of a point in the box."""

    def size(self, space: Space) -> int:
        return self.count(dimensions(space))

    def room(self, axes: int) -> int:
        """The length of the row that the encoder writes in."""
        return 2 * self.count(axes) + axes + 1

    def __call__(self, points: torch.Tensor) -> torch.Tensor:
        axes = points.shape[1]
        return self.features(box_of(np.zeros(axes), np.ones(axes)), points).to(points.dtype)

    def features(self, box: UnitBox, points: torch.Tensor) -> torch.Tensor:
        """[batch, size] features of [batch, D] points in the box."""
        rows = points.new_empty(len(points), self.room(points.shape[1]), dtype=torch.float64)
        return encoded(self.encoder(box), points, rows)[:, : self.count(points.shape[1])]


class GridShapes(NamedTuple):
    """Each is [axes, grids]. A coordinate x lies in the cell x * scale + shift, rounded down, or 1 in the last."""

    scale: Floats
    shift: Floats
    cells: Ints


@dataclass(frozen=True)
class GridBasis(CompiledBasis):
    """A point lights one cell in each of some grids. On a continuous space, a step costs only in those."""

    actions_side_by_side: ClassVar[bool] = False  # among the weights, which spares a large basis cache misses

    @abc.abstractmethod
    def shapes(self, axes: int) -> GridShapes:
        """The grids over so many coordinates."""

    def sizes(self, axes: int) -> list[int]:
        """The number of features of each grid. One that has more cells is hashed, into a power of 2."""
        return [math.prod(cells) for cells in self.shapes(axes).cells.T.tolist()]

    def count(self, axes: int) -> int:
        return sum(self.sizes(axes))

    def encoder(self, box: UnitBox, actions: int = 1) -> encoders.Grids:
        """With several actions, it gives the columns of each one's copy."""
        axes = length(box.dimensions)
        scale, shift, cells = self.shapes(axes)
        sizes = np.array(self.sizes(axes))
        is_hashed = np.array([math.prod(column) for column in cells.T.tolist()]) > sizes
        in_order = np.cumprod(cells, 0, dtype=float) / cells
        at_random = 2 * (_fixed_noise("strides", cells.shape) * sizes / 2).astype(int) + 1
        wholes = [np.where(is_hashed, sizes - 1, -1), sizes.cumsum() - sizes, *np.where(is_hashed, at_random, in_order)]
        padding = (0, 0), (0, padded(len(sizes)) - len(sizes))
        return encoders.Grids(
            box=box,
            reals=torch.tensor(np.pad(np.stack([scale, shift], 1).reshape(2 * axes, -1), padding).ravel()),
            wholes=torch.tensor(np.pad(wholes, padding).ravel()).int(),
            top=1.0 if (scale + shift < cells).all() else float(np.nextafter(1, 0)),
            registers=unrolled(padded(len(sizes)) // SIMD_WIDTH),
            actions=unrolled(actions),
            spacing=unrolled(actions if self.actions_side_by_side else 1),
            action_stride=1 if self.actions_side_by_side else int(sizes.sum()),
        )

    def features(self, box: UnitBox, points: torch.Tensor) -> torch.Tensor:
        sizes = self.sizes(points.shape[1])
        lit = encoded(self.encoder(box), points, points.new_empty(len(points), padded(len(sizes)), dtype=torch.int32))
        return points.new_zeros(len(points), sum(sizes)).scatter_(1, lit[:, : len(sizes)].long(), 1)


@dataclass(frozen=True)
class Tiles(GridBasis):
    """`tilings` shifted grids of `tiles` cells along each coordinate; a point lights one cell in each."""

    tiles: int = 4
    tilings: int = 4

    def shapes(self, axes: int) -> GridShapes:
        # Odd multiples keep the tilings from lining up along the diagonal.
        shift = np.outer(2 * np.arange(axes) + 1, np.arange(self.tilings)) % self.tilings / self.tilings
        return GridShapes(np.full(shift.shape, self.tiles), shift, np.full(shift.shape, self.tiles + 1))


@dataclass(frozen=True)
class MixedTiles(GridBasis):
    """The default for continuous states: `tilings` grids, from `coarsest` to `finest` cells along each coordinate.

    Every second grid sees only two or three coordinates, so that it generalises however many there are. A grid of more
    than 2^`bits` cells is hashed into that many.
    """

    tilings: int = 16
    coarsest: int = 6
    finest: int = 20
    bits: int = 13

    actions_side_by_side = True

    def shapes(self, axes: int) -> GridShapes:
        shape = axes, self.tilings
        scale = np.tile(np.geomspace(self.coarsest, self.finest, self.tilings).round(3), (axes, 1))
        ties = _fixed_noise("axes", shape)
        uses = np.zeros(axes)
        for grid, seen in zip(range(self.tilings), itertools.cycle(COORDINATES_SEEN)):
            if seen:
                least_used_first = np.argsort(uses + ties[:, grid])
                uses[least_used_first[:seen]] += 1
                scale[least_used_first[seen:], grid] = 0
        shift = _fixed_noise("shifts", shape)
        return GridShapes(scale, shift, (scale + shift).astype(int) + 1)

    def sizes(self, axes: int) -> list[int]:
        return [min(size, 2 ** checks.whole("bits", self.bits, high=30)) for size in super().sizes(axes)]


@dataclass(frozen=True)
class Aggregation(GridBasis):
    """States in the same one of `groups` equal ranges of each coordinate share a value."""

    groups: int = 4

    def shapes(self, axes: int) -> GridShapes:
        return GridShapes(np.full((axes, 1), self.groups), np.zeros((axes, 1)), np.full((axes, 1), self.groups))


@dataclass(frozen=True)
class Polynomial(CompiledBasis):
    """All monomials up to a total degree, in coordinates scaled to [-1, 1]."""

    degree: int = 3

    def count(self, axes: int) -> int:
        return math.comb(self.degree + axes, self.degree)

    def encoder(self, box: UnitBox) -> Encoder:
        factors = list(itertools.combinations_with_replacement(range(length(box.dimensions) + 1), self.degree))
        return encoders.Monomials(box, torch.tensor(factors, dtype=torch.long))


@dataclass(frozen=True)
class Fourier(CompiledBasis):
    """cos(pi c . x) for every vector c of whole numbers from 0 to `order` (Konidaris et al., 2011)."""

    order: int = 3

    def count(self, axes: int) -> int:
        return (self.order + 1) ** axes

    def encoder(self, box: UnitBox) -> Encoder:
        return encoders.Cosines(box, self.order, self.count(length(box.dimensions)))


@dataclass(frozen=True)
class Radial(CompiledBasis):
    """Gaussian bumps on a grid of `centers` per coordinate, `width` grid steps wide, scaled to sum to 1."""

    centers: int = 4
    width: float = 0.6

    def count(self, axes: int) -> int:
        return self.centers**axes

    def encoder(self, box: UnitBox) -> Encoder:
        return encoders.Bumps(box, self.centers, 0.5 / self.width**2, self.count(length(box.dimensions)))


def dimensions(space: Space) -> int:
    """The number of coordinates of a state or an observation."""
    if not space.finite:
        return space.n_coordinates
    return 1 if space.coordinates is None else space.coordinates.shape[1]


def box_of(low: Floats, high: Floats) -> UnitBox:
    """The part that scales the points between these corners."""
    ranges = np.where(high > low, high - low, 1).ravel()
    return UnitBox(torch.tensor(np.column_stack([low.ravel(), 1 / ranges]).ravel()), unrolled(low.size))


def encoded(encoder: Encoder, points: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """Fills in the rows of each of the [batch, D] points, and returns them all."""
    each = torch.arange(len(points))
    encoders.encode(encoder, points.detach().double(), each, rows, each)
    return rows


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


def _fixed_noise(purpose: str, shape: tuple[int, ...]) -> Floats:
    """Uniform numbers that stay the same from release to release, since checkpoints depend on them."""
    key = int.from_bytes(purpose.encode())
    return uniform(fold_in(key, 1 + torch.arange(math.prod(shape)))).numpy().reshape(shape)
