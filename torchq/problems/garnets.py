"""Random sparse models."""

import numpy as np

from torchq import checks, memory
from torchq.mdp.model import MDP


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
    n_states, n_actions = checks.whole("n_states", n_states), checks.whole("n_actions", n_actions)
    branching = checks.whole("branching", branching, high=n_states)
    noise, ending = checks.number("reward_noise", reward_noise, 0), checks.number("termination", termination, 0, 1)
    coins = [(0.5, noise), (0.5, -noise)] if noise else [(1.0, 0.0)]
    variants = [(p * q, shock, ended) for p, shock in coins for q, ended in [(1 - ending, False), (ending, True)] if q]
    pairs = n_states * n_actions
    shape = pairs, branching, len(variants)
    memory.require(
        100 * pairs * branching * len(variants),
        f"a garnet of {pairs * branching:,} outcomes",
        "lower n_states, n_actions or branching",
    )

    random = np.random.default_rng(checks.seed(seed))
    # Sorted draws from a shorter range, spread apart, are distinct; a random turn makes every state equally likely.
    spread = np.sort(random.integers(n_states - branching + 1, size=shape[:2]), 1) + np.arange(branching)
    next_state = (spread + random.integers(n_states, size=(pairs, 1))) % n_states
    probability, reward = random.dirichlet(np.ones(branching), pairs), random.random(pairs)
    weight, shock, ended = map(np.array, zip(*variants, strict=True))
    state, action = np.divmod(np.arange(pairs)[:, None, None], n_actions)
    columns = (
        state,
        action,
        next_state[..., None],
        probability[..., None] * weight,
        reward[:, None, None] + shock,
        ended,
    )
    *moves, rewards, terminated = (np.broadcast_to(column, shape).ravel() for column in columns)
    return MDP.from_outcomes(*moves, rewards=rewards, terminated=terminated)
