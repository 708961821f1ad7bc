"""gamma = 1: the total reward of an episodic model, and the average reward of a continuing one."""

from typing import Any

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
from numpy.typing import NDArray

from torchq.errors import ConvergenceError, NoSolutionError
from torchq.kernel.compiler import jit
from torchq.mdp import chains
from torchq.mdp.columns import Columns
from torchq.mdp.evaluation import Evaluator, Values
from torchq.mdp.iteration import Optimum, Policy, followed, policy_iteration
from torchq.mdp.model import MDP

PATIENT = 1 - 1e-9  # a discount whose optimal policy is as good as average-optimal
Flags = NDArray[np.bool_]


def average_reward(mdp: MDP) -> Optimum:
    """The level is the best average, and the relative values have mean 0 in the long run."""
    patient = policy_iteration(mdp, PATIENT)
    try:
        policy, values, q = policy_iteration(mdp, 1.0, patient.policy)
    except ConvergenceError:
        average = mdp.sign * (patient.values.level + (1 - PATIENT) * patient.values.relative)
        low, high = int(average.argmin()), int(average.argmax())
        raise NoSolutionError(
            "at gamma = 1 there is no single long-run average: "
            f"it is about {average[low]:.6g} from state {mdp.states[low]} "
            f"and {average[high]:.6g} from state {mdp.states[high]}; use a gamma below 1"
        ) from None
    chain, zero = followed(mdp, policy)[0], Values(np.zeros(mdp.n_states), 0.0)
    label = chains.closed_classes(chain)
    if len(np.unique(label[label >= 0])) == 1:
        mean = np.full(mdp.n_states, Evaluator(1.0, False)(chain, values.relative, zero)[0].level)
    else:  # each class has a mean of its own, which a discount this near 1 isolates
        limit = Evaluator(1 - 1e-13, False)(chain, values.relative, zero)[0]
        mean = limit.level + (1 - (1 - 1e-13)) * limit.relative
    return Optimum(
        policy, Values(values.relative - mean, values.level), q - (mdp.transitions()[:, :-1] @ mean).reshape(mdp.shape)
    )


def total_reward(mdp: MDP) -> Optimum:
    """The policy ends wherever ending is as good as going on for ever at no reward."""
    idle = _staying_pairs(mdp, mdp.admissible.ravel() & (mdp.mean_reward == 0), may_end=False).reshape(mdp.shape)
    quitting = _with_quit_action(mdp, idle.any(1))
    policy = _ending_policy(mdp)
    policy = np.where(policy >= 0, policy, _ending_policy(quitting))
    if (stuck := (policy < 0) & mdp.active).any():
        raise NoSolutionError(
            f"at gamma = 1 state {mdp.states[stuck.argmax()]} has no finite total: "
            "no policy is sure to end from it, or to stop paying; use a gamma below 1"
        )

    def refuse_endless_gain(policy: Policy) -> None:
        ends = chains.reachable(
            chains.state_chain(quitting, quitting.policy_table(policy)).T.tocsr(),
            np.arange(mdp.n_states + 1) == mdp.n_states,
        )
        if (endless := ~ends[:-1] & mdp.active).any():
            raise NoSolutionError(
                f"at gamma = 1 the total is unbounded: from state {mdp.states[endless.argmax()]} a policy can "
                "gain for ever without ending; use a gamma below 1"
            )

    policy, values, q = policy_iteration(quitting, 1.0, np.maximum(policy, 0), refuse_endless_gain)
    return Optimum(np.where(policy == mdp.n_actions, idle.argmax(1), policy), values, q[:, :-1])


def policy_totals(followed_model: MDP) -> NDArray[np.floating]:
    """The totals of a one-action model: infinite from states that can get caught in a class that keeps paying."""
    chain = chains.state_chain(followed_model, followed_model.admissible * 1.0)
    caught, reward = chains.closed_classes(chain) >= 0, np.append(followed_model.mean_reward, 0.0)
    gains, loses = (chains.reachable(chain.T.tocsr(), caught & paying)[:-1] for paying in (reward > 0, reward < 0))
    if (both := gains & loses).any():
        raise NoSolutionError(
            f"at gamma = 1 the policy has no total from state {followed_model.states[both.argmax()]}: "
            "it can gain and lose for ever without ending"
        )
    totals, passing = np.select([gains, loses], [np.inf, -np.inf], 0.0), np.flatnonzero(~(gains | loses | caught[:-1]))
    if passing.size:
        totals[passing] = Evaluator(1.0, True)(
            chain[passing][:, passing], reward[passing], Values(np.zeros(passing.size), 0.0)
        )[0].relative
    return totals


def _with_quit_action(mdp: MDP, idle: Any) -> MDP:
    """Adds an action that ends with reward 0 in the states that can earn 0 for ever."""
    (state, action), extra, outcomes = np.divmod(mdp.outcomes.pair, mdp.n_actions), np.flatnonzero(idle), mdp.outcomes

    def joined(column: NDArray[Any], value: Any) -> NDArray[Any]:
        return np.concatenate([column, np.broadcast_to(value, extra.shape)])

    moves = joined(state, extra), joined(action, mdp.n_actions), joined(outcomes.next_state, extra)
    columns = Columns(
        *moves,
        joined(outcomes.reward, 0.0),
        joined(outcomes.landing == mdp.n_states, True),
        mdp.states,
        range(mdp.n_actions + 1),
    )
    return MDP(columns, joined(outcomes.probability, 1.0), minimize=False)


def _ending_policy(mdp: MDP) -> Policy:
    """A policy that is sure to end from every state where one is; -1 elsewhere."""
    allowed, nodes = (
        mdp.admissible.ravel(),
        mdp.n_states + 1,
    )  # the graph's nodes are the states, the end, then the pairs
    pair = mdp.outcomes.pair
    while True:
        kept, pairs = allowed[pair], np.flatnonzero(allowed)
        edges = (
            np.concatenate([mdp.outcomes.landing[kept], nodes + pairs]),
            np.concatenate([nodes + pair[kept], pairs // mdp.n_actions]),
        )
        backwards = scipy.sparse.csr_array((np.ones(len(edges[0])), edges), (nodes + allowed.size,) * 2)
        via = scipy.sparse.csgraph.breadth_first_order(backwards, mdp.n_states)[1][: mdp.n_states].astype(np.int64)
        safe = _staying_pairs(mdp, allowed & np.repeat(via >= 0, mdp.n_actions), may_end=True)
        if (safe == allowed).all():
            return np.where(via >= 0, (via - nodes) % mdp.n_actions, -1)
        allowed = safe


def _staying_pairs(mdp: MDP, allowed: Flags, may_end: bool) -> Flags:
    """The largest subset of the allowed pairs that leads only to states with a pair in that subset."""
    sources, allowed = mdp.transitions().tocsc(), allowed.copy()
    _trim(
        sources.indptr, sources.indices, allowed, np.append(allowed.reshape(mdp.shape).sum(1), may_end), mdp.n_actions
    )
    return allowed


@jit
def _trim(offsets: Any, sources: Any, allowed: Any, choices: Any, n_actions: int) -> None:
    lost = list(np.flatnonzero(choices == 0))
    while lost:
        state = lost.pop()
        for pair in sources[offsets[state] : offsets[state + 1]]:
            if allowed[pair]:
                allowed[pair] = False
                choices[pair // n_actions] -= 1
                if choices[pair // n_actions] == 0:
                    lost.append(pair // n_actions)
