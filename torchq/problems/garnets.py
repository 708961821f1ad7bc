"""Random sparse models."""

import numpy as np

from torchq import checks, memory
from torchq.hints import Numbers
from torchq.mdp.model import MDP

BYTES_PER_OUTCOME = 100  # while the model is built


def garnet(
    n_states: int = 20,
    n_actions: int = 3,
    branching: int = 4,
    *,
    seed: int = 0,
    reward_noise: float = 0.0,
    termination: float = 0.0,
) -> MDP:
    """Each pair leads to `branching` different random states, with random probabilities and a mean reward in [0, 1).

    `reward_noise` adds plus or minus that much to each reward by a fair coin, and `termination` is the
    probability that any step ends the episode.
    """
    n_states = checks.whole("n_states", n_states)
    n_actions = checks.whole("n_actions", n_actions)
    branching = checks.whole("branching", branching, high=n_states)
    reward_noise = checks.number("reward_noise", reward_noise, 0)
    termination = checks.number("termination", termination, 0, 1)
    chance, shock, terminated = map(np.array, zip(*_variants(reward_noise, termination), strict=True))
    pairs = n_states * n_actions
    memory.require(
        BYTES_PER_OUTCOME * pairs * branching * len(chance),
        f"a garnet of {pairs * branching:,} outcomes",
        "lower n_states, n_actions or branching",
    )

    random = np.random.default_rng(checks.seed(seed))
    # Sorted draws from a shorter range, spread apart, are distinct; a random turn makes every state equally likely.
    spread = np.sort(random.integers(n_states - branching + 1, size=(pairs, branching)), 1) + np.arange(branching)
    next_state = (spread + random.integers(n_states, size=(pairs, 1))) % n_states
    probability = random.dirichlet(np.ones(branching), pairs)
    reward = random.random(pairs)
    state, action = np.divmod(np.arange(pairs)[:, None, None], n_actions)

    def per_outcome(values: Numbers) -> Numbers:
        return np.broadcast_to(values, (pairs, branching, len(chance))).ravel()

    return MDP.from_outcomes(
        per_outcome(state),
        per_outcome(action),
        per_outcome(next_state[..., None]),
        per_outcome(probability[..., None] * chance),
        rewards=per_outcome(reward[:, None, None] + shock),
        terminated=per_outcome(terminated),
    )


def _variants(reward_noise: float, termination: float) -> list[tuple[float, float, bool]]:
    """The ways in which any move can turn out, as (probability, what is added to the reward, terminated)."""
    shocks = [(0.5, reward_noise), (0.5, -reward_noise)] if reward_noise else [(1.0, 0.0)]
    endings = [(1 - termination, False), (termination, True)]
    return [(p * q, shock, terminated) for p, shock in shocks for q, terminated in endings if q]
