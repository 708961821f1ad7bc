"""One step of lookahead, r + gamma * E v(s'), on rows that may be sparse or dense."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchq.hints import Flags, Floats, Ints
from torchq.kernel import simd
from torchq.kernel.compiler import jit, shared
from torchq.kernel.pool import shared_out
from torchq.kernel.simd import SIMD_WIDTH
from torchq.mdp.model import MDP
from torchq.solvers.bellman import index
from torchq.solvers.model import Rows

LEAST_RUN = 2 * SIMD_WIDTH  # outcomes, for a row to be read as a dense vector
SPARSE_PER_UPDATE = 4  # outcomes that are read in the time that `shared_out` counts as one update
DENSE_PER_UPDATE = 20


class Spans(NamedTuple):
    """Like `Rows`, but with room between them: row k owns the outcomes `firsts[k]` to `lasts[k]`."""

    firsts: Ints
    lasts: Ints
    probability: Floats
    landing: NDArray[np.int32]
    reward: Floats
    dense: Flags  # by row: whether it lands on a long run of consecutive states


class Prepared(NamedTuple):
    """What is worked out once for a model."""

    pairs: Spans
    slots: Ints  # [S+1]: offsets that leave each state room for its longest row
    updates_per_outcome: float  # for `shared_out`


def prepared(mdp: MDP) -> Prepared:
    """The model caches it."""

    def prepare() -> Prepared:
        rows = Rows.of(mdp)
        dense, slots, dense_outcomes = _survey(rows, mdp.n_actions)
        pairs = Spans(rows.offsets[:-1], rows.offsets[1:], rows.probability, rows.landing, rows.reward, dense)
        share = dense_outcomes / len(rows.landing)
        return Prepared(pairs, slots, share / DENSE_PER_UPDATE + (1 - share) / SPARSE_PER_UPDATE)

    return mdp.cached("spans", None, prepare)


def action_values(mdp: MDP, gamma: float, later: Floats, wanted: Flags, otherwise: float) -> Floats:
    """[S,A]: r + gamma * E later(s') for the wanted pairs, signed to be maximised."""
    pairs, _, updates_per_outcome = prepared(mdp)
    q = np.full(mdp.shape, otherwise)
    arguments = pairs, gamma, np.append(later, 0.0), wanted.ravel(), q.ravel()
    shared_out(_fill, arguments, q.size, int(len(pairs.landing) * updates_per_outcome))
    return q


@shared
def lookahead(rows: Spans, row: int, gamma: float, later: Floats) -> float:
    """One row's value. `later` ends with a 0 for the end state."""
    first = rows.firsts[index(row)]
    last = rows.lasts[index(row)]
    expected = 0.0
    if last - first >= LEAST_RUN and rows.dense[index(row)]:
        expected = simd.dot(rows.probability[first:last], later[rows.landing[index(first)] :])
        first = last - (last - first) % SIMD_WIDTH
    for outcome in range(index(first), index(last)):
        expected += rows.probability[outcome] * later[index(rows.landing[outcome])]
    return rows.reward[index(row)] + gamma * expected


@shared
def length(rows: Spans, row: int) -> int:
    """A row's number of outcomes, which is 0 for an inadmissible pair."""
    return rows.lasts[index(row)] - rows.firsts[index(row)]


@shared
def copy_row(source: Spans, row: int, target: Spans, place: int) -> None:
    """The target has room for it."""
    first = source.firsts[index(row)]
    slot = target.firsts[index(place)]
    for k in range(length(source, row)):
        target.probability[index(slot + k)] = source.probability[index(first + k)]
        target.landing[index(slot + k)] = source.landing[index(first + k)]
    target.lasts[index(place)] = slot + length(source, row)
    target.reward[index(place)] = source.reward[index(row)]
    target.dense[index(place)] = source.dense[index(row)]


@jit
def _fill(pairs: Spans, gamma: float, later: Floats, wanted: Flags, q: Floats, first: int, last: int) -> None:
    for pair in range(first, last):
        if wanted[pair]:
            q[pair] = lookahead(pairs, pair, gamma, later)


@jit
def _survey(rows: Rows, n_actions: int) -> tuple[Flags, Ints, int]:
    """Which rows are dense, the slots, and how many outcomes the dense rows have."""
    dense = np.zeros(len(rows.reward), np.bool_)
    slots = np.zeros(len(dense) // n_actions + 1, np.int64)
    dense_outcomes = 0
    for state in range(len(slots) - 1):
        longest = 0
        for pair in range(state * n_actions, (state + 1) * n_actions):
            first = rows.offsets[pair]
            count = rows.offsets[pair + 1] - first
            longest = max(longest, count)
            if count >= LEAST_RUN and rows.landing[first + count - 1] - rows.landing[first] == count - 1:
                gaps = 0
                for k in range(count):
                    gaps |= rows.landing[index(first + k)] - rows.landing[index(first)] - k
                dense[pair] = gaps == 0
                dense_outcomes += count * (gaps == 0)
        slots[state + 1] = slots[state] + longest
    return dense, slots, dense_outcomes
