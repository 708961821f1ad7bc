"""The built-in bases as compiled code: from a point to its features. The host calls the same code through `encode`."""

import abc
import math

import numba
import numpy as np
import torch

from torchq.kernel import Array, Num, Part, cells, derived, index, integer, length
from torchq.kernel.compiler import compiled_as, specialise
from torchq.kernel.host import as_arrays
from torchq.kernel.parts import pack
from torchq.kernel.primitives import Count, clipped


class UnitBox(Part):
    """Scales each coordinate to [0, 1]. What lies outside the bounds is clipped, to 0 or to `top`."""

    scales: Array = derived()  # for each axis in turn, its lowest value and 1 over its range
    dimensions: Count

    def at(self, points: Array, run: Num, axis: int, top: float) -> float:
        """One scaled coordinate of a run's point."""
        scaled = (points[index(run), index(axis)] - self.scales[index(2 * axis)]) * self.scales[index(2 * axis + 1)]
        return clipped(scaled, 0.0, top)


class Encoder(Part):
    """Its methods run only compiled."""

    @abc.abstractmethod
    def write(self, points: Array, run: Num, out: Array, row: Num) -> None:
        """Writes the features of `points[run]` at the start of `out[row]`. The rest of that row is scratch space."""


class WrittenByTheHost(Encoder):
    """Stands for a user's function of the observations."""

    def write(self, points: Array, run: Num, out: Array, row: Num) -> None:
        pass


class Grids(Encoder):
    """Writes the column of the one cell that the point lights in each grid. `out` has a row for each pair."""

    box: UnitBox
    reals: Array = derived()  # as `cells.add_axis` has them
    wholes: Array = derived()
    top: float  # of a coordinate: just under 1, if 1 would lie past the last cell
    registers: Count
    actions: Count
    spacing: Count  # from the columns of one cell to those of the next
    action_stride: int  # likewise for actions

    def write(self, points: Array, run: Num, out: Array, row: Num) -> None:
        first = row * length(self.actions)
        numbers = out[index(first)]
        for axis in range(length(self.box.dimensions)):
            unit = self.box.at(points, run, axis, self.top)
            cells.add_axis(numbers, axis, unit, self.reals, self.wholes, self.registers)
        for action in range(length(self.actions) - 1, -1, -1):
            offset = action * self.action_stride
            cells.place(out[index(first + action)], numbers, length(self.spacing), offset, self.wholes, self.registers)


class Monomials(Encoder):
    """Products of coordinates that are scaled to [-1, 1]."""

    box: UnitBox
    factors: Array = derived()  # [size, degree]: 0 for the factor 1, or 1 + an axis

    def write(self, points: Array, run: Num, out: Array, row: Num) -> None:
        line = out[index(row)]
        size, degree = self.factors.shape
        line[index(size)] = 1.0
        for axis in range(length(self.box.dimensions)):
            line[index(size + 1 + axis)] = 2 * self.box.at(points, run, axis, 1.0) - 1
        for k in range(size):
            product = 1.0
            for place in range(degree):
                product *= line[index(size + self.factors[index(k), index(place)])]
            line[index(k)] = product


class Cosines(Encoder):
    """Each wave is the last one turned by an axis's angle, so a point costs one sine and cosine for each axis."""

    box: UnitBox
    order: int
    size: int

    def write(self, points: Array, run: Num, out: Array, row: Num) -> None:
        cosines = out[index(row), : self.size]
        sines = out[index(row), self.size :]
        cosines[0] = 1.0
        sines[0] = 0.0
        done = 1
        for axis in range(length(self.box.dimensions) - 1, -1, -1):
            angle = math.pi * self.box.at(points, run, axis, 1.0)
            cos = math.cos(angle)
            sin = math.sin(angle)
            for k in range(done * self.order):
                cosines[index(done + k)] = cosines[index(k)] * cos - sines[index(k)] * sin
                sines[index(done + k)] = sines[index(k)] * cos + cosines[index(k)] * sin
            done *= self.order + 1


class Bumps(Encoder):
    """A Gaussian bump on a grid is a product of one for each axis, and so is the sum that scales it."""

    box: UnitBox
    centers: int
    sharpness: float  # 1 / (2 width^2)
    size: int

    def write(self, points: Array, run: Num, out: Array, row: Num) -> None:
        line = out[index(row)]
        line[0] = 1.0
        done = 1
        for axis in range(length(self.box.dimensions) - 1, -1, -1):
            place = self.box.at(points, run, axis, 1.0) * (self.centers - 1)
            nearest = (place - integer(place + 0.5)) ** 2  # taken off, so that narrow bumps do not all round to 0
            total = 0.0
            for center in range(self.centers):
                line[index(self.size + center)] = math.exp(self.sharpness * (nearest - (place - center) ** 2))
                total += line[index(self.size + center)]
            for center in range(self.centers - 1, -1, -1):
                share = line[index(self.size + center)] / total
                for k in range(done):
                    line[index(center * done + k)] = share * line[index(k)]
            done *= self.centers


class PerAction(Encoder):
    """Gives each action of a state its own copy of the features. `out` has a row for each pair."""

    basis: Encoder
    scratch: Array = derived()  # a row for each run
    size: int  # of the basis
    actions: int

    def write(self, points: Array, run: Num, out: Array, row: Num) -> None:
        self.basis.write(points, run, self.scratch, run)
        for action in range(self.actions):
            for k in range(self.size):
                feature = self.scratch[index(run), index(k)]
                out[index(row * self.actions + action), index(action * self.size + k)] = feature


def encode(encoder: Encoder, points: Array, run: Num, out: Array, row: Num) -> None:
    """`encoder.write`, for tensors of runs and rows on any device."""
    packed = pack(encoder, lambda tensor: tensor.cpu().numpy())
    inputs = [np.ascontiguousarray(tensor.cpu().numpy()) for tensor in (points, *torch.broadcast_tensors(run, row))]
    with as_arrays(out) as (written,):
        arguments = packed, *inputs, written
        specialise(_encode_each, tuple(map(numba.typeof, arguments)))(*arguments)


@compiled_as(encode)
def _encode(encoder: Encoder, points: Array, run: Num, out: Array, row: Num) -> None:
    encoder.write(points, run, out, row)


def _encode_each(encoder: Encoder, points: Array, runs: Array, rows: Array, out: Array) -> None:
    for k in range(len(runs)):
        encoder.write(points, runs[k], out, rows[k])
