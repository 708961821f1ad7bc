"""Standard errors for the solution of an empirical model, by the delta method.

An error e in the pairs' mean targets moves Q by e + gamma P Z e[policy], with Z the inverse of
I - gamma P[policy]. The entries of e are uncorrelated, however the log was collected.
"""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from torchq import memory
from torchq.errors import TooLargeError
from torchq.mdp import chains, graphs
from torchq.mdp.model import MDP
from torchq.solvers.optimum import Optimum, optimum

Floats = NDArray[np.floating]
MAX_STATES = 6000


def target_variances(pair: NDArray[np.int64], squares: Floats, visits: NDArray[np.int64]) -> Floats:
    """The variance of each pair's mean target, from each row's squared residual times its count.

    Each counts one extra row of the pooled variance, so that a pair seen once is not certain.
    """
    sums = np.bincount(pair, squares, visits.size)
    spare = visits.sum() - np.count_nonzero(visits)
    pooled = sums.sum() / spare if spare else np.inf
    return np.where(visits.ravel() > 0, (sums + pooled) / np.maximum(visits.ravel(), 1) ** 2.0, 0.0)


def standard_errors(mdp: MDP, gamma: float, policy: NDArray[np.int64], variance: Floats) -> tuple[Floats, Floats]:
    """[S,A] standard errors of Q and of the advantage. At gamma = 1, a continuing model's Q has long-run mean 0."""
    _require_small(mdp.n_states)
    if not np.isfinite(variance).all():
        return np.full(mdp.shape, np.inf), np.full(mdp.shape, np.inf)
    memory.require(32 * mdp.n_states**2, f"intervals for {mdp.n_states:,} states", "merge some states")
    chain, moves, size = _chain(mdp, policy), mdp.transitions()[:, :-1], mdp.n_states
    border = mdp.active / mdp.active.sum() * (not mdp.episodic)  # keeps the matrix well conditioned as gamma nears 1
    inverse = np.linalg.inv(np.eye(size) - min(gamma, 1 - 1e-12) * chain.toarray() + border)
    level = border @ inverse
    common = level / (1 - gamma) if gamma < 1 else -level @ inverse
    chosen = np.arange(size) * mdp.n_actions + policy
    errors = np.empty((2, variance.size))
    for pairs in np.array_split(np.arange(variance.size), 1 + variance.size * size // 2**22):
        state, rows = pairs // mdp.n_actions, np.arange(len(pairs))
        own = np.where(pairs == chosen[state], 0.0, variance[pairs])
        for k, weights in enumerate(
            [gamma * (moves[pairs] @ inverse + common), gamma * ((moves[pairs] - chain[state]) @ inverse)]
        ):
            weights[rows, state] += (pairs == chosen[state]) - k
            errors[k, pairs] = np.sqrt(weights**2 @ variance[chosen] + own)
    return errors[0].reshape(mdp.shape), errors[1].reshape(mdp.shape)


def long_run_average(mdp: MDP, policy: NDArray[np.int64]) -> Optimum | None:
    """The policy's average reward (the level) and relative values, if it has a single average."""
    if mdp.episodic or graphs.count_classes(graphs.closed_classes(_chain(mdp, policy))[mdp.active]) > 1:
        return None
    return optimum(mdp.under(policy), 1.0)


def average_error(mdp: MDP, policy: NDArray[np.int64], variance: Floats) -> float:
    """The standard error of that average: each chosen pair's error counts by its long-run frequency."""
    chain = _chain(mdp, policy)
    kept = np.flatnonzero((graphs.closed_classes(chain) >= 0) & mdp.active)
    _require_small(len(kept))
    law = chains.stationary_law(chain[kept][:, kept].toarray())
    return float(np.sqrt(law**2 @ variance[kept * mdp.n_actions + policy[kept]]))


def _chain(mdp: MDP, policy: NDArray[np.int64]) -> scipy.sparse.csr_array:
    """The policy's moves among the states, without those that end."""
    return mdp.transitions(np.arange(mdp.n_states) * mdp.n_actions + policy)[:, :-1]


def _require_small(states: int) -> None:
    if states > MAX_STATES:
        raise TooLargeError(
            f"intervals are given for at most {MAX_STATES:,} states, and the log has {states:,}; "
            "whole numbers given to tq.Log are indices, so pass ids as text"
        )
