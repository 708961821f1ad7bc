"""Standard errors for the solution of an empirical model, by the delta method.

An error e in the pairs' mean targets moves Q by e + gamma P Z e[policy], with Z the inverse of
I - gamma P[policy]. The entries of e are uncorrelated, however the log was collected.
"""

import numpy as np
import scipy.sparse

from torchq import memory
from torchq.errors import TooLargeError
from torchq.hints import Floats, Ints
from torchq.mdp.model import MDP

MAX_STATES = 6000
BYTES_PER_ENTRY = 32  # of a dense matrix over the states, with its working copies
NEARLY_ONE = 1 - 1e-12  # stands in for gamma = 1
ENTRIES_AT_ONCE = 2**22


def standard_errors(mdp: MDP, gamma: float, policy: Ints, variance: Floats) -> tuple[Floats, Floats]:
    """[S,A] standard errors of Q and of the advantage. At gamma = 1, a continuing model's Q has long-run mean 0."""
    _require_small(mdp.n_states)
    if not np.isfinite(variance).all():
        return np.full(mdp.shape, np.inf), np.full(mdp.shape, np.inf)
    size = mdp.n_states
    memory.require(BYTES_PER_ENTRY * size**2, f"intervals for {size:,} states", "merge some states")
    chain = _chain(mdp, policy)
    moves = mdp.transitions()[:, :-1]
    # Adding a distribution to every row keeps the matrix well conditioned as gamma nears 1.
    border = np.zeros(size) if mdp.episodic else mdp.active / mdp.active.sum()
    inverse = np.linalg.inv(np.eye(size) - min(gamma, NEARLY_ONE) * chain.toarray() + border)
    level = border @ inverse
    common = level / (1 - gamma) if gamma < 1 else -level @ inverse
    chosen = np.arange(size) * mdp.n_actions + policy
    q_errors = np.empty(variance.size)
    advantage_errors = np.empty(variance.size)
    for pairs in np.array_split(np.arange(variance.size), 1 + variance.size * size // ENTRIES_AT_ONCE):
        state = pairs // mdp.n_actions
        is_chosen = pairs == chosen[state]
        own = np.where(is_chosen, 0.0, variance[pairs])
        # How each pair's Q and advantage move with the mean target of each state's chosen pair.
        on_q = gamma * (moves[pairs] @ inverse + common)
        on_q[is_chosen, state[is_chosen]] += 1
        on_advantage = gamma * ((moves[pairs] - chain[state]) @ inverse)
        on_advantage[~is_chosen, state[~is_chosen]] -= 1
        q_errors[pairs] = np.sqrt(on_q**2 @ variance[chosen] + own)
        advantage_errors[pairs] = np.sqrt(on_advantage**2 @ variance[chosen] + own)
    return q_errors.reshape(mdp.shape), advantage_errors.reshape(mdp.shape)


def _chain(mdp: MDP, policy: Ints) -> scipy.sparse.csr_array:
    """The policy's moves among the states, without those that end."""
    return mdp.transitions(np.arange(mdp.n_states) * mdp.n_actions + policy)[:, :-1]


def _require_small(states: int) -> None:
    if states > MAX_STATES:
        raise TooLargeError(
            f"intervals are given for at most {MAX_STATES:,} states, and the log has {states:,}; "
            "whole numbers given to tq.Log are indices, so pass ids as text"
        )
