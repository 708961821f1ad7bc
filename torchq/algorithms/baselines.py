"""The term delta * <mu, H> that relative rules subtract, kept up to date as H changes."""

from typing import Any

import torch

from torchq.kernel.parts import Part, derived
from torchq.kernel.primitives import Array, Num, accumulate, index, where
from torchq.kernel.vectors import blend, dot


class NoBaseline(Part):
    """Subtracts nothing. Its methods are the interface of the others."""

    def level(self, lane: Num) -> Num:
        return 0.0

    def nudged(self, values: Any, lane: Num, pair: Num, change: Num) -> None:
        """Follows weights += change * psi."""

    def shifted(self, lane: Num, amount: Num, vector: Num) -> None:
        """Follows weights += amount * vector."""

    def visited(self, values: Any, lane: Num, pair: Num) -> None:
        """Hears of each pair after its update."""

    def add_gradient(self, rows: Array, lane: Num) -> None:
        """rows[lane] += the level's gradient in the weights."""


class FixedBaseline(NoBaseline):
    levels: Array  # [lanes]
    gradient: Array = derived()  # [1, width]: delta times the features' mean under mu
    contended: Any = ()

    def level(self, lane: Num) -> Num:
        return self.levels[index(lane)]

    def nudged(self, values: Any, lane: Num, pair: Num, change: Num) -> None:
        accumulate(self.levels, lane, change * values.read(self.gradient, 0, pair), self.contended)

    def shifted(self, lane: Num, amount: Num, vector: Num) -> None:
        accumulate(self.levels, lane, amount * dot(self.gradient[0], vector), self.contended)

    def add_gradient(self, rows: Array, lane: Num) -> None:
        blend(rows, lane, 1.0, 1.0, self.gradient[0])


class EmpiricalBaseline(NoBaseline):
    """mu is the distribution of the pairs visited so far, the end state included."""

    delta: float
    total: Array  # [lanes]: the sum of H over all visits, at today's weights
    visits: Array  # [lanes]
    mass: Array  # [lanes, width]: the sum of psi over all visits
    contended: Any = ()

    def share(self, lane: Num) -> Num:
        visits = self.visits[index(lane)]
        return self.delta / where(visits > 1.0, visits, 1.0)

    def level(self, lane: Num) -> Num:
        return self.share(lane) * self.total[index(lane)]

    def nudged(self, values: Any, lane: Num, pair: Num, change: Num) -> None:
        accumulate(self.total, lane, change * values.read(self.mass, lane, pair), self.contended)

    def shifted(self, lane: Num, amount: Num, vector: Num) -> None:
        accumulate(self.total, lane, amount * dot(self.mass[index(lane)], vector), self.contended)

    def visited(self, values: Any, lane: Num, pair: Num) -> None:
        value = values.of(lane, pair)
        values.add(self.mass, lane, pair, 1.0)
        accumulate(self.total, lane, value, self.contended)
        accumulate(self.visits, lane, 0.0 * value + 1.0, self.contended)

    def add_gradient(self, rows: Array, lane: Num) -> None:
        blend(rows, lane, 1.0, self.share(lane), self.mass[index(lane)])


def gradients(baseline: NoBaseline, like: torch.Tensor) -> torch.Tensor:
    """[lanes, width], every lane's gradient."""
    rows = torch.zeros_like(like)
    baseline.add_gradient(rows, torch.arange(len(like), device=like.device))
    return rows
