"""Approximate solvers of a chain's equations x = b + gamma P x, in plain floats. `refinement` makes them exact.

In a chain that never ends, x comes as `change + level / (1 - gamma)`, so that nothing is lost as gamma nears 1.
The change is then 0 in one state, the anchor.
"""

from collections.abc import Callable

import numpy as np
import scipy.linalg.lapack
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg

from torchq.hints import Floats
from torchq.kernel.compiler import jit
from torchq.kernel.pool import shared_out
from torchq.kernel.primitives import index
from torchq.solvers import incomplete
from torchq.solvers.bicgstab import bicgstab
from torchq.solvers.model import MAX_BAND, Model, Rows

# From b, and the error that is small enough, to (change, level); or None if the method does not work on this chain.
Correction = Callable[[Floats, float], tuple[Floats, float] | None]

NEARLY_ONE = 1 - 1e-11  # the largest discount at which a chain that never ends is safe to factorise
MAX_DENSE = 300  # states, up to which a dense LU is quick
PATIENCE = 12  # sweeps over which progress is measured
SHRINKAGE = 0.3  # the share of the error that may be left after that many

# For one correction by a Krylov method.
KRYLOV_TOLERANCE = 1e-9  # relative to the residual, at least
KRYLOV_MARGIN = 0.1  # of the goal, since it measures the residual in another norm
BICGSTAB_STEPS = 300
GCROT = {"maxiter": 30, "m": 20, "k": 10}

# When a sparse LU stays small.
FEW_STATES = 2000  # so few that any fill is affordable
TREE_MOVES = 1.1  # per state, in a chain that is nearly a tree
HUB_MOVES = 10  # times the root of the number of states: the moves into a state that make it a hub
GRID_BAND = 4  # times that root: the bandwidth of a chain that is as local as a 2-D grid


def by_sweeps(chain: Model, gamma: float, anchor: int) -> Correction:
    """A correction by relative value iteration, which gives up unless it converges quickly."""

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
            term, following = following, term  # the old term's memory takes the next one

    return correct


def by_krylov(chain: Model, gamma: float, anchor: int) -> Correction:
    """A correction by a Krylov method, for a large chain that mixes slowly. It may give way to a sparse LU."""
    size = chain.n_states
    factors = incomplete.factors(chain.rows, gamma, _diagonal(chain.rows, gamma))
    border = 0.0 if chain.episodic else 1.0  # times the mean of x, it moves the eigenvalue 1 - gamma away from 0
    arguments = factors, incomplete.solve_lower(factors.lower, border / factors.pivots)
    scratch = np.empty(size), np.empty(size)

    def multiply(y: Floats) -> Floats:
        return incomplete.preconditioned(*arguments, y, *scratch)

    def correct(residual: Floats, goal: float) -> tuple[Floats, float] | None:
        largest = np.abs(residual).max()
        target = incomplete.solve_lower(factors.lower, residual / largest / factors.pivots)
        tolerance = max(KRYLOV_MARGIN * goal / largest, KRYLOV_TOLERANCE)
        solution = bicgstab(multiply, target, tolerance, BICGSTAB_STEPS)
        if solution is None and fills_little(chain.transitions()[:, :-1]):
            return None
        if solution is None:  # this one is slower, but cannot break down
            operator = scipy.sparse.linalg.LinearOperator((size, size), multiply, dtype=float)
            solution, _ = scipy.sparse.linalg.gcrotmk(operator, target, rtol=tolerance, **GCROT)
        change = largest * incomplete.solve_upper(factors.upper, solution)
        common = border * change[anchor]
        return change - common, border * float(change.mean()) + (1 - gamma) * common

    return correct


def by_factors(chain: Model, gamma: float, anchor: int | None) -> Correction:
    """A correction by LU factorisation. With an anchor, it also serves a discount that is a little above gamma."""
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
    """Whether a chain is so small, or so narrowly banded, that no iterative method is worth trying."""
    return chain.n_states <= MAX_DENSE or chain.bandwidth <= MAX_BAND


def factorises_cheaply(chain: Model) -> bool:
    """Whether a sparse LU is quicker than a Krylov method: the chain is small, or nearly a tree."""
    return chain.n_states <= FEW_STATES or len(chain.rows.landing) <= TREE_MOVES * chain.n_states


def fills_little(moves: scipy.sparse.csr_array) -> bool:
    """Whether a sparse LU stays small, since the chain is as local as a 2-D grid once reordered."""
    size = moves.shape[0]
    usual = np.bincount(moves.indices, minlength=size) < HUB_MOVES * np.sqrt(size)  # hubs are eliminated last
    local = moves[usual][:, usual]
    place = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(local))
    row, column = local.nonzero()
    return bool(np.abs(place[row] - place[column]).max(initial=0) <= GRID_BAND * np.sqrt(size))


def _factorise(chain: Model, gamma: float) -> Callable[[Floats], Floats]:
    """A direct solver of (I - gamma P) x = b."""
    size = chain.n_states
    band = chain.bandwidth
    diagonal = _diagonal(chain.rows, gamma)
    if band <= MAX_BAND:
        return _factorise_banded(_bands(chain.rows, gamma, diagonal, band).T, diagonal, band)
    moves = chain.transitions()[:, :-1]
    others = moves - scipy.sparse.diags_array(moves.diagonal())
    matrix = scipy.sparse.diags_array(diagonal) - gamma * others
    if size > MAX_DENSE:
        return scipy.sparse.linalg.splu(matrix.tocsc()).solve
    factors, pivots, _ = scipy.linalg.lapack.dgetrf(matrix.toarray())
    return lambda b: scipy.linalg.lapack.dgetrs(factors, pivots, b)[0]


def _factorise_banded(bands: Floats, diagonal: Floats, band: int) -> Callable[[Floats], Floats]:
    if band == 1 and len(diagonal) > 2:
        below = bands[3, :-1]
        above = bands[1, 1:]
        tridiagonal = scipy.linalg.lapack.dgttrf(below, diagonal, above)[:-1]
        return lambda b: scipy.linalg.lapack.dgttrs(*tridiagonal, b)[0]
    factors, pivots, _ = scipy.linalg.lapack.dgbtrf(bands, band, band, overwrite_ab=True)
    return lambda b: scipy.linalg.lapack.dgbtrs(factors, band, band, b, pivots)[0]


@jit
def _add_term(change: Floats, term: Floats, common: float) -> float:
    """Takes the common part out of the term, adds the rest to the change, and returns its size."""
    size = 0.0
    for state in range(len(change)):
        term[state] -= common
        change[state] += term[state]
        size = max(size, abs(term[state]))
    return size


@jit
def _next_term(rows: Rows, gamma: float, term: Floats, following: Floats, first: int, last: int) -> None:
    for state in range(first, last):
        expected = 0.0
        for outcome in range(index(rows.offsets[state]), index(rows.offsets[index(state + 1)])):
            expected += rows.probability[outcome] * term[index(rows.landing[outcome])]
        following[state] = gamma * expected


@jit
def _diagonal(rows: Rows, gamma: float) -> Floats:
    """The diagonal of I - gamma P, from the chance of leaving, which is exact even if that of staying rounds to 1."""
    diagonal = np.full(len(rows.reward), 1 - gamma)
    for state in range(len(diagonal)):
        for outcome in range(index(rows.offsets[state]), index(rows.offsets[state + 1])):
            if rows.landing[outcome] != state:
                diagonal[state] += gamma * rows.probability[outcome]
    return diagonal


@jit
def _bands(rows: Rows, gamma: float, diagonal: Floats, band: int) -> Floats:
    """I - gamma P in the transpose of LAPACK's band storage."""
    bands = np.zeros((len(diagonal), 3 * band + 1))
    for state in range(len(diagonal)):
        bands[state, 2 * band] = diagonal[state]
        for outcome in range(index(rows.offsets[state]), index(rows.offsets[state + 1])):
            landing = rows.landing[outcome]
            if landing != state and landing < len(diagonal):
                bands[index(landing), index(2 * band + state - landing)] -= gamma * rows.probability[outcome]
    return bands
