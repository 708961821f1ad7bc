"""Which policies end, and which can go on for ever."""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph

from torchq.hints import Flags, Floats, Ints
from torchq.kernel.compiler import jit
from torchq.mdp import graphs
from torchq.solvers.model import Model, Policy, Rows

MAX_WAIT = 1e6  # steps; a rarer move counts as this long, so that no sum of lengths rounds a step away


def may_end(model: Model, policy: Policy) -> Flags:
    """[S]: where the policy has some chance of ending."""
    chain = model.following(policy).rows
    return graphs.reaching(chain.offsets, chain.landing, np.arange(model.n_states + 1) == model.n_states)[:-1]


def ending_policy(model: Model) -> Policy:
    """A policy that is sure to end, and soon, from every state where one is; -1 elsewhere.

    Among the actions that can bring the end nearer it takes the one that leaves it nearest on average, where a move of
    probability p has the length 1/p. Merely being able to end, as by slipping, can take 1e18 steps.
    """
    moves = model.transitions()
    moves.sum_duplicates()
    allowed = model.admissible.ravel()
    while True:
        distance = _distances_to_the_end(model, moves, allowed)
        safe = staying_pairs(model, allowed & np.isfinite(distance[:-1]).repeat(model.n_actions), may_end=True)
        if (safe == allowed).all():
            break
        allowed = safe
    pair = np.repeat(np.arange(len(allowed)), np.diff(moves.indptr))
    nearer = distance[moves.indices] < distance[pair // model.n_actions]
    helps = allowed & (np.bincount(pair, nearer, len(allowed)) > 0)
    expected = np.where(helps, moves @ distance, np.inf).reshape(model.shape)
    return np.where(np.isfinite(distance[:-1]), expected.argmin(1), -1)


def staying_pairs(model: Model, allowed: Flags, may_end: bool) -> Flags:
    """The largest subset of the allowed pairs that leads only to states with a pair in that subset."""
    choices = np.append(allowed.reshape(model.shape).sum(1), may_end)
    allowed = allowed.copy()
    if allowed.any() and not choices.all():
        sources = model.transitions().tocsc()
        _trim(sources.indptr, sources.indices, allowed, choices, model.n_actions)
    return allowed


def stranded(rows: Rows, policies: Policy, finished: Flags, may_rest: Flags) -> Flags:
    """[policies, S]: where a policy can neither reach a `finished` state (the end is last) nor come to rest.

    It is at rest where it stays among states that `may_rest`, and is never paid again.
    """
    return _stranded(rows, np.ascontiguousarray(policies), finished, may_rest)


def _distances_to_the_end(model: Model, moves: scipy.sparse.csr_array, allowed: Flags) -> Floats:
    lengths = moves.copy()
    lengths.data = np.minimum(1 / moves.data, MAX_WAIT)
    lengths.data[~allowed.repeat(np.diff(moves.indptr))] = np.inf
    starts = np.append(lengths.indptr[:: model.n_actions], lengths.nnz).astype(np.int32)
    size = model.n_states + 1
    forwards = scipy.sparse.csr_array((lengths.data, lengths.indices, starts), (size, size))
    return scipy.sparse.csgraph.dijkstra(forwards.T.tocsr(), indices=model.n_states)


@jit
def _trim(offsets: Ints, sources: Ints, allowed: Flags, choices: Ints, n_actions: int) -> None:
    """Disallows each pair that can lead to a state with no choices left, until there is no such pair."""
    lost = list(np.flatnonzero(choices == 0))
    while lost:
        state = lost.pop()
        for pair in sources[offsets[state] : offsets[state + 1]]:
            if allowed[pair]:
                allowed[pair] = False
                choices[pair // n_actions] -= 1
                if choices[pair // n_actions] == 0:
                    lost.append(pair // n_actions)


@jit
def _stranded(rows: Rows, policies: Policy, finished: Flags, may_rest: Flags) -> Flags:
    count, n_states = policies.shape
    result = np.empty((count, n_states), np.bool_)
    for k in range(count):
        pairs = np.arange(n_states) * (len(rows.reward) // n_states) + policies[k]
        first = rows.offsets[pairs]
        last = rows.offsets[pairs + 1]
        restless = np.append(~may_rest | (rows.reward[pairs] != 0), False)
        resting = ~graphs.search_backwards(first, last, rows.landing, restless)
        result[k] = ~graphs.search_backwards(first, last, rows.landing, finished | resting)[:-1]
    return result
