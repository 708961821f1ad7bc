"""Solves one policy's equations, by whichever method suits its chain.

Values are kept as V = relative + level / (1 - gamma), so that nothing is lost as gamma nears 1, and
at gamma = 1 the level is the average reward. In an episodic model the level is 0.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg.lapack
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
from numpy.typing import NDArray

from torchq.errors import ConvergenceError

Vector = NDArray[np.floating]
EPSILON = float(np.finfo(float).eps)
ACCEPTED = 1e-12  # the largest residual that is ever returned, relative to the values
NEARLY_ONE = 1 - 1e-11  # the largest discount that is safe to factorise
MAX_BAND, MAX_DENSE = 40, 300


class Values(NamedTuple):
    relative: Vector
    level: float

    @property
    def scale(self) -> float:
        return float(np.abs(self.relative).max() + abs(self.level))


Correction = Callable[[Vector], Values]  # approximately solves the equations for a given reward


class Evaluator:
    """Iterative refinement around an approximate solver. It remembers when iterating proved too slow."""

    def __init__(self, gamma: float, episodic: bool) -> None:
        self.gamma, self.episodic = gamma, episodic
        self.mixes_fast = self.krylov_works = True

    def __call__(
        self, chain: scipy.sparse.csr_array, reward: Vector, guess: Values, rough: bool = False
    ) -> tuple[Values, bool]:
        """The values of a chain, and whether they are exact. `rough` allows an early stop where that saves time."""
        if not reward.any():
            return Values(np.zeros(len(reward)), 0.0), True
        direct = len(reward) <= MAX_DENSE or _bandwidth(chain) <= MAX_BAND
        if self.mixes_fast and not direct:
            guess, exact = self._sweep(chain, reward, guess, rough)
            if self.mixes_fast:
                return guess, exact
        for correction in self._corrections(chain, direct):
            values, residual = self._refine(chain, reward, guess, correction)
            if residual <= ACCEPTED * max(values.scale, EPSILON * guess.scale):  # the answer may be exactly 0
                return values, True
        raise ConvergenceError(
            f"a policy's equations could not be solved at gamma = {self.gamma!r}: "
            "they are singular to working precision"
        )

    def _residual(self, chain: scipy.sparse.csr_array, reward: Vector, values: Values) -> Vector:
        return self.gamma * (chain @ values.relative) - values.relative + reward - values.level

    def _sweep(self, chain: scipy.sparse.csr_array, reward: Vector, values: Values, rough: bool) -> tuple[Values, bool]:
        """Relative value iteration, for as long as it converges quickly."""
        sizes: list[float] = []
        while True:
            residual = self._residual(chain, reward, values)
            common = 0.0 if self.episodic else float(residual[0])
            residual -= common
            values = Values(values.relative + residual, values.level + common)
            sizes.append(float(np.abs(residual).max()))
            if sizes[-1] <= 4 * EPSILON * values.scale:
                return values, True
            if rough and sizes[-1] < 0.03 * sizes[0]:
                return values, False
            if len(sizes) > 12 and not sizes[-1] < 0.3 * sizes[-13]:
                self.mixes_fast = sizes[-1] <= 64 * EPSILON * values.scale
                return values, self.mixes_fast

    def _refine(
        self, chain: scipy.sparse.csr_array, reward: Vector, values: Values, correction: Correction
    ) -> tuple[Values, float]:
        best, least = values, np.inf
        for attempt in range(200):
            residual = self._residual(chain, reward, values)
            size = float(np.abs(residual).max())
            if attempt > 2 and not size < 0.7 * least:
                break
            if attempt:
                best, least = values, size
                if size <= 4 * EPSILON * values.scale:
                    break
            change = correction(residual)
            values = Values(values.relative + change.relative, values.level + change.level)
        return best, least

    def _corrections(self, chain: scipy.sparse.csr_array, direct: bool) -> Iterator[Correction]:
        if self.krylov_works and not direct and not _fills_little(chain):
            yield self._krylov(chain)
            self.krylov_works = False
        if self.gamma > NEARLY_ONE and not self.episodic:
            yield self._factorised(chain, NEARLY_ONE)
        if self.gamma < 1 or self.episodic:
            with contextlib.suppress(RuntimeError):  # SuperLU's word for a singular matrix
                yield self._factorised(chain, self.gamma)

    def _krylov(self, chain: scipy.sparse.csr_array) -> Correction:
        border = 0.0 if self.episodic else 1.0  # moves the eigenvalue 1 - gamma away from 0
        operator = scipy.sparse.linalg.LinearOperator(
            chain.shape, lambda x: x - self.gamma * (chain @ x) + border * x.mean(), dtype=float
        )

        def correct(residual: Vector) -> Values:
            size = np.abs(residual).max() or 1.0
            change = size * scipy.sparse.linalg.gcrotmk(operator, residual / size, rtol=1e-8, maxiter=30, m=20, k=10)[0]
            return Values(change, border * float(change.mean()))

        return correct

    def _factorised(self, chain: scipy.sparse.csr_array, gamma: float) -> Correction:
        solve = factorise(chain, gamma)

        def correct(residual: Vector) -> Values:
            change = solve(residual)
            return Values(change, 0.0) if self.episodic else Values(change - change[0], (1 - gamma) * float(change[0]))

        return correct


def factorise(chain: scipy.sparse.csr_array, gamma: float) -> Callable[[Vector], Vector]:
    """A direct solver of (I - gamma * chain) x = b."""
    size, band = chain.shape[0], _bandwidth(chain)
    if band > MAX_BAND and size <= MAX_DENSE:
        factors, pivots, _ = scipy.linalg.lapack.dgetrf(np.eye(size) - gamma * chain.toarray())
        return lambda b: scipy.linalg.lapack.dgetrs(factors, pivots, b)[0]
    if band > MAX_BAND:
        return scipy.sparse.linalg.splu((scipy.sparse.eye_array(size) - gamma * chain).tocsc()).solve
    row, height = np.repeat(np.arange(size), np.diff(chain.indptr)), 3 * band + 1
    bands: Any = np.bincount(chain.indices * np.int64(height - 1) + row + 2 * band, -gamma * chain.data, size * height)
    bands = bands.astype(np.float64, copy=False).reshape(size, height).T  # LAPACK's band storage
    bands[2 * band] += 1
    if band == 1 and size > 2:
        tridiagonal = scipy.linalg.lapack.dgttrf(bands[3, :-1], bands[2], bands[1, 1:])[:-1]
        return lambda b: scipy.linalg.lapack.dgttrs(*tridiagonal, b)[0]
    factors, pivots, _ = scipy.linalg.lapack.dgbtrf(bands, band, band, overwrite_ab=True)
    return lambda b: scipy.linalg.lapack.dgbtrs(factors, band, band, b, pivots)[0]


def _bandwidth(chain: scipy.sparse.csr_array) -> int:
    first = chain.indices[: chain.indptr[1]]
    if first.size and first.max() > MAX_BAND:  # settles most large chains without a pass over them
        return int(first.max())
    return int(
        np.abs(np.repeat(np.arange(chain.shape[0], dtype=np.int32), np.diff(chain.indptr)) - chain.indices).max(
            initial=0
        )
    )


def _fills_little(chain: scipy.sparse.csr_array) -> bool:
    """Whether a sparse LU stays small: the chain is nearly a tree, or is as local as a 2-D grid once reordered."""
    size = chain.shape[0]
    if size <= 2000 or chain.nnz <= 1.1 * size:
        return True
    usual = np.bincount(chain.indices, minlength=size) < 10 * np.sqrt(
        size
    )  # hubs, such as a reset state, are eliminated last
    local = chain[usual][:, usual]
    place = np.argsort(scipy.sparse.csgraph.reverse_cuthill_mckee(local))
    row, column = local.nonzero()
    return bool(np.abs(place[row] - place[column]).max(initial=0) <= 4 * np.sqrt(size))
