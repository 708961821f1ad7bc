"""How much value the learned policies lose against the optimal one."""

import hashlib
from typing import NamedTuple

import numpy as np

from torchq.errors import ConvergenceError, NoSolutionError
from torchq.hints import Floats, Ints
from torchq.mdp.model import MDP
from torchq.solvers.average import long_run_averages
from torchq.solvers.iteration import chain_values
from torchq.solvers.model import Model
from torchq.solvers.optimum import optimum
from torchq.solvers.total import chain_totals

BUDGET = 2_000_000  # states, summed over the policies that are evaluated
OVERHEAD = 1000  # of each evaluation, in states
MAX_DECIMAL_STATES = 50  # past this, decimals would take too long for so many policies
HORIZON = 2.0**40  # steps that count, of a policy that floats cannot evaluate at gamma = 1


class Losses(NamedTuple):
    """From the start distribution; for a continuing model at gamma = 1, in average reward per step."""

    best: float  # the optimal value, in the user's sign
    lost: Floats  # by each of the first runs (all, unless the model is large) that has a known value


def losses(mdp: MDP, gamma: float, policies: Ints) -> Losses:
    """The losses of [runs,S] policies."""
    model = Model.of(mdp)
    start = mdp.initial[mdp.active]
    exact = optimum(mdp, gamma)
    best = exact.policy[mdp.active]
    policies = np.maximum(policies[: max(1, BUDGET // (mdp.n_states + OVERHEAD)), mdp.active], 0)

    def worth(policy: Ints) -> float:
        try:
            return float(np.dot(start[start > 0], _values(model.following(policy), gamma)[start > 0]))
        except NoSolutionError:
            return -np.inf
        except ConvergenceError:
            return np.nan

    def known_at_once() -> dict[bytes, float]:
        return {_digest(best): float(np.dot(start, exact.v[mdp.active]))} if gamma < 1 else {}

    known = mdp.cached("worths", gamma, known_at_once)
    worths = []
    for policy in best, *policies:
        key = _digest(policy)
        if key not in known:
            known[key] = worth(policy)
        worths.append(known[key])
    top = worths[0]
    lost = np.maximum(top - np.array(worths[1:]), 0)
    return Losses(mdp.sign * top, lost[~np.isnan(lost)])


def _digest(policy: Ints) -> bytes:
    return hashlib.sha1(policy.astype(np.uint32).data).digest()


def _values(chain: Model, gamma: float) -> Floats:
    if gamma < 1:
        return chain_values(chain, gamma).high
    floats_only = chain.n_states > MAX_DECIMAL_STATES
    try:
        return chain_totals(chain, floats_only)[0] if chain.episodic else long_run_averages(chain, floats_only)
    except ConvergenceError:  # the policy takes practically for ever to end or to mix
        return chain_values(chain, 1 - 1 / HORIZON, floats_only=True).high / (1 if chain.episodic else HORIZON)
