"""Where a policy spends its time."""

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
import torch

from torchq import checks
from torchq.errors import ConvergenceError
from torchq.hints import Floats, PolicyLike
from torchq.mdp import chains, graphs
from torchq.mdp.model import MDP
from torchq.solvers.corrections import fills_little
from torchq.solvers.optimum import require_model

DENSE_STATES = 500  # up to which elimination is the quickest method
MAX_ELIMINATED_STATES = 8000  # up to which it is the last resort
QUICK_RESTARTS = 4  # of GCROT, each of some tens of steps
PATIENT_RESTARTS = 300
KRYLOV_TOLERANCE = 1e-13
SHIFT = 1e-13  # of the inverse iteration, which settles chains that mix well within its reciprocal
INVERSE_ITERATIONS = 20
SETTLED = 1e-12  # in total variation


def occupancy(mdp: MDP, policy: PolicyLike, gamma: float = 1.0) -> torch.Tensor:
    """[S,A]: the long-run share of steps that a policy spends on each pair, from the model's start.

    After an episode ends, the next one starts. With a `gamma` below 1, step t of an episode counts gamma^t.

    >>> import torchq as tq
    >>> swap = tq.MDP.from_arrays([[[0, 1]], [[0.5, 0.5]]], [0, 0])
    >>> tq.occupancy(swap, [0, 0]).flatten().tolist() == [1 / 3, 2 / 3]
    True
    """
    table = require_model(mdp).policy_table(policy)
    moves = chains.selection(table) @ mdp.transitions()
    return torch.from_numpy(shares_of_steps(moves, mdp.initial, checks.discount(gamma))[:, None] * table)


def shares_of_steps(moves: scipy.sparse.csr_array, start: Floats, gamma: float) -> Floats:
    """[S]: `occupancy` by state, for the [S, S + 1] moves of a chain whose last column is the end.

    The discount is a chance of ending, and the end is one more state, which leads to the start.
    """
    size = len(start)
    starts = np.flatnonzero(start)
    states = np.arange(size)
    source = np.concatenate([states.repeat(np.diff(moves.indptr)), states, np.full(len(starts), size)])
    target = np.concatenate([moves.indices, np.full(size, size), starts])
    probability = np.concatenate([gamma * moves.data, np.full(size, 1 - gamma), start[starts]])
    chain = scipy.sparse.csr_array((probability, (source, target)), (size + 1, size + 1))
    chain.eliminate_zeros()
    if gamma < 1:
        law = _stationary(chain)
    else:
        reached = np.flatnonzero(graphs.reachable(chain, np.arange(size + 1) == size))
        law = np.zeros(size + 1)
        law[reached] = _limit(chain[reached][:, reached])
    return law[:-1] / law[:-1].sum()


def expected_visits(moves: scipy.sparse.csr_array, start: Floats, gamma: float) -> Floats:
    """[S]: the discounted visits to each state in one episode, for a gamma below 1."""
    shares = shares_of_steps(moves, start, gamma)
    ending = moves @ (np.arange(len(start) + 1) == len(start))
    return shares / (1 - gamma + gamma * (shares @ ending))


def _limit(chain: scipy.sparse.csr_array) -> Floats:
    """The long-run law of a chain that starts in its last state, from which it can reach all others."""
    label = graphs.closed_classes(chain)
    if label[-1] >= 0:
        return _stationary(chain)
    # A chain that starts again once it is caught is caught in each state in proportion to the chance of that.
    caught = np.flatnonzero(label >= 0)
    restarts = scipy.sparse.csr_array(
        (np.ones(len(caught)), (caught, np.full(len(caught), len(label) - 1))), chain.shape
    )
    passing = scipy.sparse.diags_array((label < 0).astype(float)) @ chain
    law = np.where(label >= 0, _stationary(scipy.sparse.csr_array(passing + restarts)), 0.0)
    by_class = caught[np.argsort(label[caught], kind="stable")]
    for members in np.split(by_class, np.flatnonzero(np.diff(label[by_class])) + 1):
        if len(members) > 1:
            law[members] = law[members].sum() * _stationary(chain[members][:, members])
    return law / law.sum()


def _stationary(chain: scipy.sparse.csr_array) -> Floats:
    """The stationary law of a chain whose last state can be reached from every other."""
    size = chain.shape[0]
    if size > DENSE_STATES:
        law = _by_krylov(chain, QUICK_RESTARTS)
        if law is None:
            law = _by_inverse_iteration(chain) if fills_little(chain[:-1, :-1]) else _by_krylov(chain, PATIENT_RESTARTS)
        if law is not None:
            return law.clip(min=0) / law.clip(min=0).sum()
    if size > MAX_ELIMINATED_STATES:
        raise ConvergenceError(f"the policy's chain of {size:,} states mixes too slowly for its occupancy to be found")
    backwards = chain.toarray()[::-1, ::-1]  # elimination ends with the first state
    return chains.stationary_law(backwards)[::-1]


def _by_krylov(chain: scipy.sparse.csr_array, restarts: int) -> Floats | None:
    """Quick for a chain that mixes quickly. Adding the law's total to each equation makes the solution unique."""
    size = chain.shape[0]
    uniform = np.full(size, 1 / size)
    inflow = chain.T.tocsr()
    system = scipy.sparse.linalg.LinearOperator(
        (size, size), lambda law: law - inflow @ law + law.sum() * uniform, dtype=float
    )
    with np.errstate(all="ignore"):
        law, _ = scipy.sparse.linalg.gcrotmk(system, uniform, rtol=KRYLOV_TOLERANCE, maxiter=restarts)
        return law if np.abs(system @ law - uniform).sum() < SETTLED else None


def _by_inverse_iteration(chain: scipy.sparse.csr_array) -> Floats | None:
    """For a chain that mixes slowly, such as on a line or a grid, whose factors stay sparse."""
    size = chain.shape[0]
    factors = scipy.sparse.linalg.splu(scipy.sparse.csc_array((1 + SHIFT) * scipy.sparse.eye_array(size) - chain))
    law = np.full(size, 1 / size)
    for _ in range(INVERSE_ITERATIONS):
        earlier = law
        law = factors.solve(law, "T")
        law /= law.sum()
        if np.abs(law - earlier).sum() < SETTLED:
            return law
    return None
