"""gamma = 1 in a model that can end: the total reward."""

import dataclasses
import functools
from collections.abc import Iterator

import numpy as np

from torchq.errors import ConvergenceError, NoSolutionError
from torchq.hints import Flags, Floats, Ints
from torchq.mdp import graphs
from torchq.solvers import endings
from torchq.solvers.iteration import Proof, chain_values, policy_iteration, require_finite
from torchq.solvers.model import Model, Policy, Rows

CANCELLED = 1e-13  # a long-run average this small, beside the rewards that make it up, is 0


def total_reward(model: Model) -> tuple[Proof, Flags]:
    """The policy with the best total reward, and the states in which going on for ever at no reward is optimal.

    The policy ends wherever ending is as good as that. To this end, a state that can idle gets an action that quits.
    """
    free = model.admissible.ravel() & (model.rows.reward == 0)
    idle = endings.staying_pairs(model, free, may_end=False).reshape(model.shape)
    quitting = _with_quit_action(model, np.asarray(idle.any(1)))
    policy = endings.ending_policy(model)
    if (policy < 0).any():
        policy = np.where(policy >= 0, policy, endings.ending_policy(quitting))
    if (policy < 0).any():
        raise NoSolutionError(
            f"at gamma = 1 state {model.name(policy.argmin())} has no finite total: "
            "no policy is sure to end from it, or to stop paying; use a gamma below 1"
        )
    proof = policy_iteration(quitting, 1.0, policy, functools.partial(_ends, quitting))

    may_rest = proof.tied[:, -1]
    policy = np.where(proof.policy == model.n_actions, idle.argmax(1), proof.policy)
    policy = np.where(may_rest & ~endings.may_end(model, policy), idle.argmax(1), policy)
    end = np.arange(model.n_states + 1) == model.n_states
    stranded = endings.stranded(model.rows, policy[None], end, may_rest)[0]
    if stranded.any():
        raise ConvergenceError(f"the policy that was found does not end from state {model.name(stranded.argmax())}")
    return proof._replace(policy=policy, tied=proof.tied[:, :-1]), may_rest


def chain_totals(chain: Model, floats_only: bool = False) -> tuple[Floats, float]:
    """A chain's total rewards, infinite where it can get caught in a class that gains or loses, and their residual."""
    offsets, _, landing, _ = chain.rows
    label = graphs.closed_classes(chain.graph())[:-1]
    signs = np.zeros(chain.n_states + 1)
    for members, sign in _paying_classes(chain, label, floats_only):
        if not sign:
            raise NoSolutionError(
                f"at gamma = 1 the policy has no total from state {chain.name(members[0])}: "
                "it never ends, and its rewards only cancel out"
            )
        signs[members] = sign
    gains = graphs.reaching(offsets, landing, signs > 0)[:-1]
    loses = graphs.reaching(offsets, landing, signs < 0)[:-1]
    both = gains & loses
    if both.any():
        raise NoSolutionError(
            f"at gamma = 1 the policy has no total from state {chain.name(both.argmax())}: "
            "it can gain and lose for ever without ending"
        )
    totals = np.select([gains, loses], [np.inf, -np.inf], 0.0)
    passing = ~gains & ~loses & (label < 0)
    if not passing.any():
        return totals, 0.0
    proof = chain_values(chain.restricted(passing), 1.0, floats_only)
    require_finite(chain.restricted(passing), proof.high)
    totals[passing] = proof.high
    return totals, proof.residual


def _ends(model: Model, policy: Policy) -> bool:
    """Whether an improved policy still ends. If it does not, either it gains for ever or a tie was misjudged."""
    if endings.may_end(model, policy).all():
        return True
    chain = model.following(policy)
    for members, sign in _paying_classes(chain, graphs.closed_classes(chain.graph())[:-1]):
        if sign > 0:
            raise NoSolutionError(
                f"at gamma = 1 the total is unbounded: from state {model.name(members[0])} a policy can "
                "gain for ever without ending; use a gamma below 1"
            )
    return False


def _paying_classes(chain: Model, label: Ints, floats_only: bool = False) -> Iterator[tuple[Ints, int]]:
    """Recurrent states whose class has some reward, in groups that share the sign of their long-run average."""
    reward = chain.rows.reward
    recurrent = label >= 0
    gaining = np.isin(label, label[recurrent & (reward > 0)])
    losing = np.isin(label, label[recurrent & (reward < 0)])
    for members, sign in (gaining & ~losing, 1), (losing & ~gaining, -1):
        if members.any():
            yield np.flatnonzero(members), sign
    for mixed in np.unique(label[gaining & losing]):
        cycle = dataclasses.replace(chain.restricted(label == mixed), episodic=False)
        average = chain_values(cycle, 1.0, floats_only).average
        size = chain_values(cycle.paying(np.abs(cycle.rows.reward)), 1.0, floats_only).average
        sign = 0 if abs(average) <= CANCELLED * size else int(np.sign(average))
        yield np.flatnonzero(label == mixed), sign


def _with_quit_action(model: Model, may_quit: Flags) -> Model:
    """Adds a last action, which ends with no reward."""
    offsets, probability, landing, reward = model.rows
    counts = np.column_stack([np.diff(offsets).reshape(model.shape), may_quit])
    places = offsets[model.n_actions :: model.n_actions][may_quit]
    rows = Rows(
        np.append(0, counts.cumsum()),
        np.insert(probability, places, 1.0),
        np.insert(landing, places, model.n_states),
        np.column_stack([reward.reshape(model.shape), np.zeros(model.n_states)]).ravel(),
    )
    return dataclasses.replace(model, rows=rows, n_actions=model.n_actions + 1)
