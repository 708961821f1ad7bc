"""The covariance of one step's noise at the limit.

The noise vector is psi * td and then one more entry: the step's push on delta * <mu, H> when mu is empirical.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from torchq.mdp import chains
from torchq.theory.limit import Floats, Limit


class Noise(NamedTuple):
    long_run: Floats  # with the correlation along the trajectory
    one_step: Floats  # the second moment of a single step


def noise(limit: Limit) -> Noise:
    setting, agent, mdp = limit.setting, limit.setting.agent, limit.setting.mdp
    outcomes, psi, rates = mdp.outcomes, setting.features[:-1], setting.rates[:-1]
    if agent.layout.tabular:  # the same differences, without the large constant
        _, q, level = agent.exact(mdp)
        values = np.append(np.where(mdp.admissible, q, 0), 0.0)
    else:
        values = limit.cells
        level = float(agent.delta * setting.mu @ values)
    ahead = setting.choices @ values
    td = outcomes.reward + agent.gamma * ahead[outcomes.landing] - level - values[outcomes.pair]
    mean_td, surprise = (
        outcomes.mean(td),
        agent.gamma * (values[:-1] - ahead[:-1].repeat(mdp.n_actions)) * agent.plans_actions,
    )
    action_variance, moves = (
        setting.choices @ np.append(surprise**2, 0.0),
        setting.moves[:-1],
    )  # SARSA samples the next action too
    square_td = outcomes.mean(td**2) + moves @ action_variance

    if setting.sampling == "sync":
        shared = psi.T @ moves  # a sweep draws one next action per state, for all the pairs that land there
        own = square_td - mean_td**2 - _squared(moves) @ action_variance
        covariance = np.pad((psi.T * own) @ psi + (shared * action_variance) @ shared.T, (0, 1))
        return Noise(covariance, covariance)

    pushes = agent.delta * (limit.cells - setting.mu @ limit.cells) / setting.rates.sum() * (agent.mu is None)
    push = pushes[outcomes.pair] + pushes[-1] * (outcomes.landing == mdp.n_states)
    mixed = psi.T @ (rates * outcomes.mean(td * push))
    one_step = np.block(
        [[(psi.T * (rates * square_td)) @ psi, mixed[:, None]], [mixed, rates @ outcomes.mean(push**2)]]
    )
    if agent.layout.tabular and not pushes.any():  # a martingale difference
        return Noise(one_step, one_step)

    # Poisson's equation gives the noise still to come after landing in each state.
    visited, restart = chains.reachability(mdp, setting.exploring)
    means, states = np.column_stack([psi * mean_td[:, None], outcomes.mean(push)]), np.flatnonzero(visited[:-1])
    explore, law = chains.selection(setting.exploring), rates.reshape(mdp.shape).sum(1)[states]
    future = np.zeros((mdp.n_states + 1, means.shape[1]))
    future[states] = np.linalg.solve(
        np.eye(len(states)) - chains.exploring_chain(mdp, setting.exploring) + law, explore[states] @ means
    )
    future = (1 - restart[:, None]) * future + np.outer(restart, mdp.initial @ future[:-1])

    def weighted(by: Floats) -> Floats:
        return (
            scipy.sparse.csr_array((outcomes.probability * by, (outcomes.pair, outcomes.landing)), moves.shape) @ future
        )

    after_action = (1 - restart[:-1, None]) * (explore @ (surprise[:, None] * (means + moves @ future)))
    cross = np.vstack([(psi.T * rates) @ (weighted(td) + moves[:, :-1] @ after_action), rates @ weighted(push)])
    return Noise(one_step + cross + cross.T, one_step)


def _squared(matrix: Any) -> Any:
    matrix = matrix.copy()
    matrix.sum_duplicates()
    return matrix.power(2)
