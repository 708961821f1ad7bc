"""Policy iteration on outcome lists."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from torchq.kernel.compiler import jit
from torchq.mdp.evaluation import EPSILON, Evaluator, Values, Vector
from torchq.mdp.model import MDP

Policy = NDArray[np.int64]


class Optimum(NamedTuple):
    policy: Policy
    values: Values
    q: Vector  # [S,A] less the common level / (1 - gamma), and -inf where inadmissible


def policy_iteration(
    mdp: MDP, gamma: float, policy: Policy | None = None, inspect: Callable[[Policy], None] | None = None
) -> Optimum:
    """Improves a policy until no state gains more than rounding error.

    `inspect` sees each one before it is evaluated.
    """
    evaluate = Evaluator(gamma, mdp.episodic)
    values, q = Values(np.zeros(mdp.n_states), 0.0), np.empty(mdp.shape)
    if policy is None:
        policy = np.where(mdp.admissible, mdp.mean_reward.reshape(mdp.shape), -np.inf).argmax(1)
    policy, changed = policy.copy(), mdp.n_actions > 1
    seen: set[bytes] = set()
    while True:
        if inspect:
            inspect(policy)
        values, exact = evaluate(*followed(mdp, policy), values, rough=changed and gamma < 1 and len(seen) < 50)
        seen.add(_fingerprint(policy, exact))
        previous = policy.copy()
        changed = _improve_all(mdp, gamma, values, policy, q) > 0
        if exact and (not changed or _fingerprint(policy, exact) in seen):  # only ties, decided by rounding, can repeat
            return Optimum(previous, values, q)
        if (
            exact and len(seen) > 3
        ):  # news crosses a long path one state per round, but a whole sweep at a time in place
            _improve_all(mdp, gamma, values, policy, q, sweeps=min(len(seen), 20))


def followed(mdp: MDP, policy: Policy) -> tuple[scipy.sparse.csr_array, Vector]:
    """A policy's chain over states, without the moves that end, and its mean rewards."""
    pairs = np.arange(mdp.n_states) * mdp.n_actions + policy
    chain = mdp.transitions(pairs)
    chain = (
        chain[:, :-1]
        if mdp.episodic
        else scipy.sparse.csr_array((chain.data, chain.indices, chain.indptr), (mdp.n_states,) * 2)
    )
    return chain, mdp.mean_reward[pairs]


def _fingerprint(policy: Policy, exact: bool) -> bytes:
    return hashlib.sha1(policy.astype(np.uint32).data).digest() + bytes(exact)


def _improve_all(mdp: MDP, gamma: float, values: Values, policy: Policy, q: Vector, sweeps: int = 0) -> int:
    """One greedy step, or several that also raise the values in place, in alternating directions."""
    offsets, probability, _, _, landing = mdp.outcomes
    relative = np.append(values.relative, 0.0)
    settings = gamma, float(values.level), 16 * EPSILON * values.scale, sweeps > 0
    return sum(
        _improve(offsets, probability, landing, mdp.mean_reward, relative, policy, q, (*settings, sweep % 2 == 1))
        for sweep in range(max(sweeps, 1))
    )


@jit
def _improve(
    offsets: Any, probability: Any, landing: Any, reward: Any, relative: Any, policy: Any, q: Any, settings: Any
) -> int:
    gamma, level, tolerance, in_place, backwards = settings
    n_states, n_actions = q.shape
    changed = 0
    for position in range(n_states):
        state = n_states - 1 - position if backwards else position
        best, top = 0, -np.inf
        for action in range(n_actions):
            pair = state * n_actions + action
            expected = 0.0
            for outcome in range(np.uint64(offsets[pair]), np.uint64(offsets[pair + 1])):
                expected += probability[outcome] * relative[np.uint32(landing[outcome])]
            value = reward[pair] - level + gamma * expected if offsets[pair + 1] > offsets[pair] else -np.inf
            q[state, action] = value
            best, top = (action, value) if value > top else (best, top)
        if top > q[state, policy[state]] + tolerance:
            policy[state] = best
            changed += 1
        if in_place and top > -np.inf:
            relative[state] = max(relative[state], q[state, policy[state]])
    return changed
