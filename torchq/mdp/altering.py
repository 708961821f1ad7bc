"""A model with other rewards, or more ways to end."""

import numpy as np

from torchq.hints import Floats
from torchq.mdp.columns import Columns
from torchq.mdp.model import MDP


def altered(mdp: MDP, bonus: Floats | float = 0.0, ending: Floats | float = 0.0) -> MDP:
    """The model in which each pair pays a `bonus`, signed to be maximised, and ends with a further chance."""
    if not (np.any(bonus) or np.any(ending)):
        return mdp
    outcomes = mdp.outcomes
    chance = np.broadcast_to(ending, mdp.shape).ravel()[outcomes.pair]
    reward = outcomes.reward + np.broadcast_to(bonus, mdp.shape).ravel()[outcomes.pair]
    rows = np.append(np.arange(len(chance)), np.flatnonzero(chance))
    is_added = np.arange(len(rows)) >= len(chance)
    columns = Columns(
        *np.divmod(outcomes.pair[rows], mdp.n_actions),
        next_state=outcomes.next_state[rows],
        reward=mdp.sign * reward[rows],
        terminated=is_added | (outcomes.landing[rows] == mdp.n_states),
        states=mdp.states,
        actions=mdp.actions,
    )
    probability = outcomes.probability[rows] * np.where(is_added, chance[rows], 1 - chance[rows])
    return MDP(columns, probability, minimize=mdp.minimize, start=mdp.initial, coordinates=mdp.coordinates)
