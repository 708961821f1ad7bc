"""The covariance of one step's noise at the limit.

The noise vector is psi * td and then one more entry: the step's push on delta * <mu, H> when mu is empirical.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from torchq.hints import Floats
from torchq.mdp import chains
from torchq.theory.dynamics import Dynamics
from torchq.theory.limit import Limit


class Noise(NamedTuple):
    """Two covariances of the noise vector."""

    long_run: Floats  # with the correlation along the trajectory
    one_step: Floats  # the second moment of a single step


class TemporalDifferences(NamedTuple):
    """Their distribution at the limit."""

    by_outcome: Floats  # averaged over the next action
    mean: Floats  # by pair
    mean_square: Floats  # by pair, with the next action's variance
    surprise: Floats  # by pair: what drawing it as the next action adds; zeros unless the rule draws one, as SARSA does
    action_variance: Floats  # of that, by landing


def noise(limit: Limit) -> Noise:
    """The noise of the recursion whose limit this is."""
    td = _temporal_differences(limit)
    if limit.dynamics.recursion.synchronous:
        covariance = _of_a_sweep(limit.dynamics, td)
        return Noise(covariance, covariance)
    return _of_a_trajectory(limit, td)


def _temporal_differences(limit: Limit) -> TemporalDifferences:
    dynamics = limit.dynamics
    recursion = dynamics.recursion
    mdp = dynamics.mdp
    if recursion.update:
        td = dynamics.own.by_outcome[:-1]
        no_draw = np.zeros(mdp.admissible.size), np.zeros(mdp.n_states + 1)
        return TemporalDifferences(td, mdp.outcomes.mean(td), mdp.outcomes.mean(td**2), *no_draw)
    if recursion.layout.tabular:  # the same differences, without the large constant
        _, q, level = recursion.exact
        values = np.append(np.where(mdp.admissible, q, 0), 0.0)
    else:
        values = limit.cells
        level = float(recursion.delta * dynamics.mu @ values)
    next_values = dynamics.choices @ values
    td = mdp.outcomes.targets(next_values, recursion.gamma) - level - values[mdp.outcomes.pair]
    surprise = np.zeros(mdp.admissible.size)
    if recursion.samples_next_action:
        surprise = recursion.gamma * (values[:-1] - next_values[:-1].repeat(mdp.n_actions))
    action_variance = dynamics.choices @ np.append(surprise**2, 0.0)
    mean_square = mdp.outcomes.mean(td**2) + dynamics.moves[:-1] @ action_variance
    return TemporalDifferences(td, mdp.outcomes.mean(td), mean_square, surprise, action_variance)


def _of_a_sweep(dynamics: Dynamics, td: TemporalDifferences) -> Floats:
    """Pairs are sampled independently, but one next action per state is drawn for all the pairs that land there."""
    psi = dynamics.features[:-1]
    moves = dynamics.moves[:-1]
    shared = psi.T @ moves
    merged = moves.copy()
    merged.sum_duplicates()
    own = td.mean_square - td.mean**2 - merged.power(2) @ td.action_variance
    return np.pad((psi.T * own) @ psi + (shared * td.action_variance) @ shared.T, (0, 1))


def _of_a_trajectory(limit: Limit, td: TemporalDifferences) -> Noise:
    dynamics = limit.dynamics
    outcomes = dynamics.mdp.outcomes
    psi = dynamics.features[:-1]
    rates = dynamics.rates[:-1]
    pushes = np.zeros(len(limit.cells))
    if dynamics.recursion.mu is None:
        pushes = dynamics.recursion.delta * (limit.cells - dynamics.mu @ limit.cells) / dynamics.rates.sum()
    push = pushes[outcomes.pair] + np.where(outcomes.landing == dynamics.mdp.n_states, pushes[-1], 0.0)
    mixed = psi.T @ (rates * outcomes.mean(td.by_outcome * push))
    one_step = np.block(
        [[(psi.T * (rates * td.mean_square)) @ psi, mixed[:, None]], [mixed, rates @ outcomes.mean(push**2)]]
    )
    if dynamics.recursion.layout.tabular and not pushes.any():  # a martingale difference
        return Noise(one_step, one_step)
    cross = _with_later_steps(dynamics, td, push)
    return Noise(one_step + cross + cross.T, one_step)


def _with_later_steps(dynamics: Dynamics, td: TemporalDifferences, push: Floats) -> Floats:
    """The covariance of one step's noise with the sum of all that follow, which Poisson's equation gives."""
    mdp = dynamics.mdp
    outcomes = mdp.outcomes
    psi = dynamics.features[:-1]
    rates = dynamics.rates[:-1]
    moves = dynamics.moves[:-1]
    visited, restart = chains.reachability(mdp, dynamics.exploring)
    states = np.flatnonzero(visited[:-1])
    explore = chains.selection(dynamics.exploring)
    means = np.column_stack([psi * td.mean[:, None], outcomes.mean(push)])
    law = rates.reshape(mdp.shape).sum(1)[states]
    poisson = np.eye(len(states)) - chains.exploring_chain(mdp, dynamics.exploring) + law
    future = np.zeros((mdp.n_states + 1, means.shape[1]))  # the noise still to come after landing in each state
    future[states] = np.linalg.solve(poisson, explore[states] @ means)
    future = (1 - restart[:, None]) * future + np.outer(restart, mdp.initial @ future[:-1])

    def mean_with_future(by_outcome: Floats) -> Floats:
        entries = outcomes.probability * by_outcome, (outcomes.pair, outcomes.landing)
        return scipy.sparse.csr_array(entries, moves.shape) @ future

    after_action = (1 - restart[:-1, None]) * (explore @ (td.surprise[:, None] * (means + moves @ future)))
    of_weights = (psi.T * rates) @ (mean_with_future(td.by_outcome) + moves[:, :-1] @ after_action)
    return np.vstack([of_weights, rates @ mean_with_future(push)])
