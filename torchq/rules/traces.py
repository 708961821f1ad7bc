"""Eligibility traces, and the rule that spreads each temporal difference along one.

A trace z is a vector like the weights. It carries each visit's own step size, and is cleared when an episode ends or
is cut.
"""

import abc
import math
from collections.abc import Mapping

import torch

from torchq import checks
from torchq.kernel import Array, Num, Part, blend, clear, index, integer, real, where, zeros_like
from torchq.kernel.primitives import happens, largest, narrow, only
from torchq.kernel.simd import SIMD_WIDTH
from torchq.rules.rule import VECTOR_OVERHEAD, Rule
from torchq.rules.transition import Moment, Transition
from torchq.values.functions import Tabular, ValueFunction

PRUNED_EVERY = 8  # visits
ENTRIES_PER_UPDATE = 4  # of a sparse trace, that pass in the time of one update of a table


class Trace(Part):
    """One for each lane."""

    decay: float  # gamma * lambda

    @abc.abstractmethod
    def visit(self, values: ValueFunction, lane: Num, pair: Num, alpha: Num) -> None:
        """z += alpha * psi"""

    @abc.abstractmethod
    def spread(self, rule: Rule, now: Moment, error: Num) -> None:
        """weights += error * z, and then z *= decay"""

    @abc.abstractmethod
    def clear(self, lane: Num) -> None:
        """z = 0"""

    # On the host.

    @abc.abstractmethod
    def cost(self) -> float:
        """As a rule's."""

    @abc.abstractmethod
    def state_for(self, vectors: torch.Tensor) -> dict[str, torch.Tensor]:
        """The tensors, by field, that stand for [lanes, width] values of z."""

    def check_state(self, state: Mapping[str, torch.Tensor]) -> None:
        """As a rule's."""


class DenseTrace(Trace):
    """For features that are seldom 0, and for a table so small that a list would be slower."""

    vector: Array

    def visit(self, values: ValueFunction, lane: Num, pair: Num, alpha: Num) -> None:
        values.add(self.vector, lane, pair, alpha)

    def spread(self, rule: Rule, now: Moment, error: Num) -> None:
        rule.shift(now, error, self.vector[index(now.run)])
        blend(self.vector, now.run, self.decay, 0.0, self.vector[index(now.run)])

    def clear(self, lane: Num) -> None:
        clear(self.vector, lane)

    def cost(self) -> float:
        return VECTOR_OVERHEAD + self.vector.shape[1] / SIMD_WIDTH

    def state_for(self, vectors: torch.Tensor) -> dict[str, torch.Tensor]:
        return {"vector": vectors}


class Columns(Part):
    """Lets a baseline or a mean follow the change of a single weight, as if its column were a table's pair."""

    read = Tabular.read
    add = Tabular.add


class SparseTrace(Trace):
    """For a table or tiles: a list of the entries that are alive. One dies `lifetime` visits after its last.

    A list starts at place 1. Past its end the sizes are 0.
    """

    columns: Array  # [lanes, capacity]
    sizes: Array
    visited: Array  # when, by `visits`
    alive: Array  # [lanes]: the last place
    visits: Array  # [lanes]
    places: Array  # [lanes, width]: where a column is in the list, or 0
    single: Columns
    lifetime: int
    replacing: bool  # whether a visit sets the entries that it touches, and does not add to them

    def visit(self, values: ValueFunction, lane: Num, pair: Num, alpha: Num) -> None:
        row = index(lane)
        self.visits[row] += 1
        is_due = self.visits[row] % PRUNED_EVERY == 0
        if happens(is_due):
            self.prune(only(lane, is_due))
        for k in range(values.active_count()):
            column = values.column(pair, k)
            place = integer(self.places[row, index(column)])
            self.alive[row] += (place == 0) & (self.alive[row] + 1 < self.sizes.shape[1])
            place = where(place == 0, self.alive[row], place)
            self.places[row, index(column)] = narrow(place)
            self.columns[row, index(place)] = narrow(column)
            self.visited[row, index(place)] = self.visits[row]
            self.sizes[row, index(place)] *= 1.0 - self.replacing
            self.sizes[row, index(place)] += alpha * values.entry(pair)

    def spread(self, rule: Rule, now: Moment, error: Num) -> None:
        row = index(now.run)
        for place in range(1, largest(self.alive[row]) + 1):
            column = integer(self.columns[row, index(place)])
            size = self.sizes[row, index(place)]
            self.sizes[row, index(place)] = self.decay * size
            rule.nudge_along(self.single, now, real(now.time), column, error * size)

    def clear(self, lane: Num) -> None:
        row = index(lane)
        for place in range(1, largest(self.alive[row]) + 1):
            self.places[row, index(self.columns[row, index(place)])] = 0
            self.forget(row, place)
        self.alive[row] = 0

    def prune(self, lane: Num) -> None:
        """Moves the entries that are still alive to the front, in order."""
        row = index(lane)
        kept = zeros_like(self.alive[row])
        for place in range(1, largest(self.alive[row]) + 1):
            column = self.columns[row, index(place)]
            size = self.sizes[row, index(place)]
            visited = self.visited[row, index(place)]
            is_listed = place <= self.alive[row]
            lives = is_listed & (self.visits[row] - visited < self.lifetime)
            kept = kept + lives
            target = where(lives, kept, 0)
            self.forget(row, place)
            self.columns[row, index(target)] = column
            self.sizes[row, index(target)] = size
            self.visited[row, index(target)] = visited
            self.places[row, index(column)] = narrow(where(is_listed, target, self.places[row, index(column)]))
        self.forget(row, 0)
        self.alive[row] = kept

    def forget(self, row: Num, place: int) -> None:
        self.columns[row, index(place)] = 0
        self.sizes[row, index(place)] = 0
        self.visited[row, index(place)] = 0

    def cost(self) -> float:
        return self.sizes.shape[1] / ENTRIES_PER_UPDATE

    def state_for(self, vectors: torch.Tensor) -> dict[str, torch.Tensor]:
        capacity = self.sizes.shape[1]
        sizes, columns = vectors.topk(min(capacity - 1, vectors.shape[1]))
        listed = sizes > 0
        room = 1, capacity - 1 - sizes.shape[1]
        places = torch.zeros_like(vectors, dtype=torch.int32)
        return {
            "columns": torch.nn.functional.pad(columns * listed, room).int(),
            "sizes": torch.nn.functional.pad(sizes, room),
            "visited": torch.zeros_like(self.visited),
            "alive": listed.sum(1),
            "visits": torch.zeros_like(self.visits),
            "places": places.scatter_(1, columns, (listed.cumsum(1) * listed).int()),
        }

    def check_state(self, state: Mapping[str, torch.Tensor]) -> None:
        capacity = self.sizes.shape[1]
        for name, limit in ("columns", self.places.shape[1]), ("places", capacity), ("alive", capacity):
            for value in state[f"trace_{name}"].aminmax() if f"trace_{name}" in state else ():
                checks.whole(f"trace_{name}", value, 0, limit - 1)


def lifetime(decay: float, cutoff: float) -> int:
    """The visits after which a trace has decayed to the cutoff."""
    if decay >= 1:
        return checks.MAX_WHOLE
    return math.ceil(math.log(cutoff) / math.log(decay)) if decay else 1


class Traced(Rule):
    """Gives a trace to the rule that follows it among a class's bases."""

    trace: Trace

    def correct(self, now: Moment, step: Transition, target: Num) -> None:
        error = self.temporal_difference(now, step, target)
        alpha = self.step_size(now, self.gain.count(self.values, now, step))
        self.trace.visit(self.values, now.run, step.pair, alpha)
        self.trace.spread(self, now, error)
        self.tuner.note_error(self, now.run, step, error)
        self.baseline.after_visit(self.values, now.run, step.pair)

    def interrupt(self, now: Moment) -> None:
        self.trace.clear(now.run)

    def check_state(self, state: Mapping[str, torch.Tensor]) -> None:
        super().check_state(state)
        self.trace.check_state(state)

    def cost(self) -> float:
        return super().cost() + self.trace.cost()
