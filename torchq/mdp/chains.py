"""The structure of Markov chains: what can be reached, what recurs, and how fast the start is forgotten."""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from numpy.typing import NDArray

from torchq.errors import TooLargeError
from torchq.hints import Flags, Floats
from torchq.kernel.compiler import jit
from torchq.mdp.graphs import closed_classes, reachable
from torchq.mdp.model import MDP

MAX_DENSE_STATES = 1500  # up to which cubic work on a dense chain is quick
REDUCTION_BLOCK = 96  # states that a larger chain loses at a time
TINY = 1e-300  # in place of a divisor of 0
VISITS_WHILE_CAUGHT = 4  # per state of a closed class, on average, before a restart

# ARPACK's search for the rightmost eigenvalues of a large chain.
ARPACK_EIGENVALUES = 3
ARPACK_TOLERANCE = 1e-3
ARPACK_VECTORS = 30
ARPACK_ITERATIONS = 60

EULER_STEP = 0.25  # the time that `forgetting_time` starts from, and then doubles
MAX_FORGETTING_TIME = 2.0**40
NEGLIGIBLE = 1e-100  # smaller entries are set to 0, since subnormal numbers slow matrix products


def selection(policy: Floats) -> scipy.sparse.csr_array:
    """The sparse matrix from states to pairs of a policy given as [S,A] probabilities."""
    pairs = np.flatnonzero(policy)
    return scipy.sparse.csr_array(
        (policy.ravel()[pairs], (pairs // policy.shape[1], pairs)), (len(policy), policy.size)
    )


def state_chain(mdp: MDP, policy: Floats) -> scipy.sparse.csr_array:
    """A policy's chain over the states and, last, the absorbing end state."""
    end = scipy.sparse.csr_array(([1.0], [mdp.n_states], [0, 1]), (1, mdp.n_states + 1))
    return scipy.sparse.vstack([selection(policy) @ mdp.transitions(), end], "csr")


class Reachability(NamedTuple):
    """Where a trajectory goes. Both arrays cover the states and the end state."""

    visited: Flags
    restart: Floats  # the probability of going back to the start on landing in a state


def reachability(mdp: MDP, policy: Floats) -> Reachability:
    """The states that a policy's trajectory visits, and where it restarts.

    A trajectory restarts when it ends. If it can get caught in a closed class, such as an absorbing state, it also
    restarts from there now and then, so that it keeps visiting every state it can reach.
    """

    def find() -> Reachability:
        chain = state_chain(mdp, policy)
        visited = reachable(chain, np.append(mdp.initial > 0, False))
        label = np.where(visited, closed_classes(chain), -1)
        class_size = np.bincount(label + 1)[label + 1]
        caught = (label >= 0) & (class_size < visited.sum())
        restart = np.where(caught, 1 / (VISITS_WHILE_CAUGHT * class_size), 0.0)
        restart[-1] = 1
        return Reachability(visited, restart)

    return mdp.cached("reachability", np.packbits(policy > 0).tobytes(), find)


def exploring_chain(mdp: MDP, policy: Floats) -> Floats:
    """The dense chain of a trajectory's positions, restarts included, over the states it visits."""
    visited, restart = reachability(mdp, policy)
    kept = np.flatnonzero(visited[:-1])
    moves = state_chain(mdp, policy)[kept]
    return moves[:, kept].toarray() * (1 - restart[kept]) + np.outer(moves @ restart, mdp.initial[kept])


def stationary_law(chain: Floats) -> Floats:
    """The stationary law of a dense, irreducible chain.

    State reduction (Grassmann, Taksar and Heyman) subtracts nothing, so tiny entries stay exact. A large chain loses
    its states a block at a time, which puts the work in matrix products.
    """
    work = np.array(chain, order="C")
    remaining = len(work)
    while remaining:
        first = remaining - REDUCTION_BLOCK if remaining > MAX_DENSE_STATES else 0
        _eliminate_states(work, first, remaining)
        work[:first, :first] += work[:first, first:remaining] @ work[first:remaining, :first]
        remaining = first
    law = _unnormalised_law(work)
    return law / law.sum()


@jit
def _eliminate_states(work: Floats, first: int, remaining: int) -> None:
    """Removes the states from `first` on. It leaves the moves among the earlier ones for the caller to update."""
    for state in range(remaining - 1, max(first - 1, 0), -1):
        leaving = 0.0
        for column in range(state):  # plain loops compile several times faster than slices
            leaving += work[state, column]
        leaving = max(leaving, TINY)
        for row in range(state):
            work[row, state] /= leaving
            share = work[row, state]
            if share > 0:
                for column in range(np.uint64(first if row < first else 0), np.uint64(state)):
                    work[row, column] += share * work[state, column]


@jit
def _unnormalised_law(work: Floats) -> Floats:
    law = np.ones(len(work))
    for state in range(1, len(work)):
        inflow = 0.0
        for source in range(state):
            inflow += law[source] * work[source, state]
        law[state] = inflow
        for source in range(state + 1):  # so that no entry overflows
            law[source] /= max(inflow, 1.0)
    return law


def visit_rates(mdp: MDP, policy: Floats) -> Floats:
    """Long-run visits per step to each pair and, last, to the end state."""
    law = np.zeros(mdp.n_states)
    law[reachability(mdp, policy).visited[:-1]] = stationary_law(exploring_chain(mdp, policy))
    rates = (law[:, None] * policy).ravel()
    return np.append(rates, rates @ mdp.outcomes.mean(mdp.outcomes.landing == mdp.n_states))


def other_eigenvalues(chain: scipy.sparse.csr_array, every: bool = False) -> NDArray[np.complex128]:
    """A stochastic matrix's eigenvalues without one copy of 1. For a large one, only the rightmost, unless `every`."""
    if every or chain.shape[0] <= MAX_DENSE_STATES:
        values = np.linalg.eigvals(chain.toarray())
    else:
        try:
            values = scipy.sparse.linalg.eigs(
                chain,
                ARPACK_EIGENVALUES,
                which="LR",
                tol=ARPACK_TOLERANCE,
                ncv=ARPACK_VECTORS,
                maxiter=ARPACK_ITERATIONS,
                v0=np.cos(np.arange(chain.shape[0])),
                return_eigenvectors=False,
            )
        except scipy.sparse.linalg.ArpackNoConvergence:
            raise TooLargeError(
                f"rho* could not be found for {chain.shape[0]:,} states; give the gain as a number, or leave it at auto"
            ) from None
    return np.delete(values, np.abs(values - 1).argmin()).astype(complex)


def forgetting_time(chain: Floats, gamma: float, centred: bool) -> float:
    """How long x' = (gamma * chain - I) x takes to shrink by 1/e: in span if `centred`, else in sup norm.

    Eigenvalues miss this on a long deterministic path, where they are all 0.
    """
    time = EULER_STEP
    flow = (1 - time) * np.eye(len(chain)) + time * gamma * chain  # takes x(0) to x(time)
    earlier_size = 1.0
    while time < MAX_FORGETTING_TIME:
        size = np.abs(flow - np.median(flow, 0)).sum(1).max() if centred else flow.sum(1).max(initial=0)
        if size <= 1 / np.e:  # interpolate between time / 2 and time
            return time / 2 * (1 + (earlier_size - 1 / np.e) / (earlier_size - size))
        earlier_size = size
        time *= 2
        flow = flow @ flow
        flow[flow < NEGLIGIBLE] = 0
    return time
