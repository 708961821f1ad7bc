"""Approximate solvers of a chain's equations x = b + gamma P x, in plain floats. `refinement` makes them exact.

In a chain that never ends, x comes as `change + level / (1 - gamma)`, so that nothing is lost as gamma nears 1.
The change is then 0 in one state, the anchor.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg.lapack
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg

from torchq.kernel.compiler import jit
from torchq.kernel.pool import shared_out
from torchq.kernel.primitives import index
from torchq.solvers.model import MAX_BAND, Floats, Model

# From b, and the error that is small enough, to (change, level); or None if the method does not work on this chain.
Correction = Callable[[Floats, float], tuple[Floats, float] | None]

NEARLY_ONE = 1 - 1e-11  # the largest discount at which a chain that never ends is safe to factorise
MAX_DENSE = 300
PATIENCE = 12  # sweeps, in which the error must shrink by:
SHRINKAGE = 0.3


def by_sweeps(chain: Model, gamma: float, anchor: int) -> Correction:
    """Relative value iteration, for as long as it converges quickly."""

    def correct(residual: Floats, goal: float) -> tuple[Floats, float] | None:
        change = np.zeros(chain.n_states)
        level = 0.0
        term = np.append(residual, 0.0)  # of the series b + gamma P b + ..., with the end's 0
        following = np.zeros_like(term)
        sizes = [np.inf] * PATIENCE
        while True:
            common = 0.0 if chain.episodic else float(term[anchor])
            level += common
            size = _add_term(change, term, common)
            if size <= goal:
                return change, level
            if not size < SHRINKAGE * sizes[-PATIENCE]:
                return None
            sizes.append(size)
            shared_out(_next_term, (chain.rows, gamma, term, following), chain.n_states, len(chain.rows.landing))
            term, following = following, term

    return correct


def by_krylov(chain: Model, gamma: float, anchor: int) -> Correction:
    moves = chain.transitions()[:, :-1]
    border = 0.0 if chain.episodic else 1.0  # moves the eigenvalue 1 - gamma away from 0
    operator = scipy.sparse.linalg.LinearOperator(
        moves.shape, lambda x: x - gamma * (moves @ x) + border * x.mean(), dtype=float
    )

    def correct(residual: Floats, goal: float) -> tuple[Floats, float]:
        size = np.abs(residual).max()
        change = size * scipy.sparse.linalg.gcrotmk(operator, residual / size, rtol=1e-8, maxiter=30, m=20, k=10)[0]
        common = border * change[anchor]
        return change - common, border * float(change.mean()) + (1 - gamma) * common

    return correct


def by_factors(chain: Model, gamma: float, anchor: int | None) -> Correction:
    """An LU factorisation. With an anchor, it also serves a discount that is a little above gamma."""
    try:
        solve = _factorise(chain, gamma)
    except RuntimeError:  # SuperLU's word for a singular matrix
        return lambda residual, goal: None

    def correct(residual: Floats, goal: float) -> tuple[Floats, float]:
        change = solve(residual)
        if anchor is None:
            return change, 0.0
        return change - change[anchor], (1 - gamma) * float(change[anchor])

    return correct


def factorises_at_once(chain: Model) -> bool:
    return chain.n_states <= MAX_DENSE or chain.bandwidth <= MAX_BAND


def fills_little(chain: Model) -> bool:
    """Whether a sparse LU stays small: the chain is nearly a tree, or is as local as a 2-D grid once reordered."""
    size = chain.n_states
    moves = chain.transitions()[:, :-1]
    if size <= 2000 or moves.nnz <= 1.1 * size:
        return True
    usual = np.bincount(moves.indices, minlength=size) < 10 * np.sqrt(size)  # hubs are eliminated last
    local = moves[usual][:, usual]
    place = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(local))
    row, column = local.nonzero()
    return bool(np.abs(place[row] - place[column]).max(initial=0) <= 4 * np.sqrt(size))


def _factorise(chain: Model, gamma: float) -> Callable[[Floats], Floats]:
    """A direct solver of (I - gamma P) x = b."""
    size = chain.n_states
    band = chain.bandwidth
    diagonal = _diagonal(chain.rows, gamma)
    if band > MAX_BAND:
        moves = chain.transitions()[:, :-1]
        others = moves - scipy.sparse.diags_array(moves.diagonal())
        matrix = scipy.sparse.diags_array(diagonal) - gamma * others
        if size > MAX_DENSE:
            return scipy.sparse.linalg.splu(matrix.tocsc()).solve
        factors, pivots, _ = scipy.linalg.lapack.dgetrf(matrix.toarray())
        return lambda b: scipy.linalg.lapack.dgetrs(factors, pivots, b)[0]
    bands = _bands(chain.rows, gamma, diagonal, band).T
    if band == 1 and size > 2:
        tridiagonal = scipy.linalg.lapack.dgttrf(bands[3, :-1], diagonal, bands[1, 1:])[:-1]
        return lambda b: scipy.linalg.lapack.dgttrs(*tridiagonal, b)[0]
    factors, pivots, _ = scipy.linalg.lapack.dgbtrf(bands, band, band, overwrite_ab=True)
    return lambda b: scipy.linalg.lapack.dgbtrs(factors, band, band, b, pivots)[0]


@jit
def _add_term(change: Any, term: Any, common: float) -> float:
    """Takes the common part out of the term, adds the rest to the change, and returns its size."""
    size = 0.0
    for state in range(len(change)):
        term[state] -= common
        change[state] += term[state]
        size = max(size, abs(term[state]))
    return size


@jit
def _next_term(rows: Any, gamma: float, term: Any, following: Any, first: int, last: int) -> None:
    for state in range(first, last):
        expected = 0.0
        for outcome in range(index(rows.offsets[state]), index(rows.offsets[index(state + 1)])):
            expected += rows.probability[outcome] * term[index(rows.landing[outcome])]
        following[state] = gamma * expected


@jit
def _diagonal(rows: Any, gamma: float) -> Any:
    """That of I - gamma P, from the chance of leaving, which stays exact where the chance of staying rounds to 1."""
    diagonal = np.full(len(rows.reward), 1 - gamma)
    for state in range(len(diagonal)):
        for outcome in range(index(rows.offsets[state]), index(rows.offsets[state + 1])):
            if rows.landing[outcome] != state:
                diagonal[state] += gamma * rows.probability[outcome]
    return diagonal


@jit
def _bands(rows: Any, gamma: float, diagonal: Any, band: int) -> Any:
    """I - gamma P in the transpose of LAPACK's band storage."""
    bands = np.zeros((len(diagonal), 3 * band + 1))
    for state in range(len(diagonal)):
        bands[state, 2 * band] = diagonal[state]
        for outcome in range(index(rows.offsets[state]), index(rows.offsets[state + 1])):
            landing = rows.landing[outcome]
            if landing != state and landing < len(diagonal):
                bands[index(landing), index(2 * band + state - landing)] -= gamma * rows.probability[outcome]
    return bands
