"""How much value the learned policies lose against the optimal one."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from torchq.errors import NoSolutionError
from torchq.mdp import undiscounted
from torchq.mdp.evaluation import Evaluator
from torchq.mdp.iteration import followed
from torchq.mdp.model import MDP
from torchq.mdp.solve import optimum

BUDGET = 2_000_000  # states, summed over the policies that are evaluated


class Losses(NamedTuple):
    """From the start distribution; for a continuing model at gamma = 1, in average reward per step."""

    best: float  # the optimal value, in the user's sign
    lost: NDArray[np.floating]  # by each of the first runs: all of them, unless the model is large


def losses(mdp: MDP, gamma: float, policies: NDArray[np.int64]) -> Losses:
    policies = np.maximum(policies[: max(1, BUDGET // (mdp.n_states + 1000))], 0)
    averaged = gamma == 1 and not mdp.episodic
    best, evaluate = optimum(mdp, gamma), Evaluator(undiscounted.PATIENT if averaged else gamma, mdp.episodic)
    weight = 1 - evaluate.gamma if averaged else 1.0

    def worth(policy: NDArray[np.int64]) -> float:
        if evaluate.gamma < 1:
            values = evaluate(*followed(mdp, policy), best.values)[0]
            return weight * float(mdp.initial @ values.relative + values.level / (1 - evaluate.gamma))
        try:
            return float(mdp.initial[mdp.initial > 0] @ undiscounted.policy_totals(mdp.under(policy))[mdp.initial > 0])
        except NoSolutionError:
            return -np.inf

    known = {policy.tobytes(): policy for policy in [best.policy, *policies]}
    worths = {key: worth(policy) for key, policy in known.items()}
    top = worths[best.policy.tobytes()]
    return Losses(mdp.sign * top, np.maximum(top - np.array([worths[policy.tobytes()] for policy in policies]), 0))
