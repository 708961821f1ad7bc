"""gamma = 1 in a model that never ends: the best long-run average."""

import contextlib
from decimal import Decimal

import numpy as np

from torchq.errors import ConvergenceError, NoSolutionError
from torchq.mdp import graphs
from torchq.solvers import elimination
from torchq.solvers.bellman import EPSILON
from torchq.solvers.iteration import Proof, chain_values, policy_iteration
from torchq.solvers.model import Floats, Model, Policy

PATIENT = 1 - 1e-9  # a discount whose optimal policy nearly always has the best average from every state


def average_reward(model: Model) -> Proof:
    """Starts from a policy that is optimal at a discount near 1, and if that is not near enough, at a nearer one."""
    policy = _patient_policy(model, PATIENT, None)
    with contextlib.suppress(ConvergenceError):
        return policy_iteration(model, 1.0, policy)
    nearer = Decimal("0." + "9" * min(elimination.horizon_digits(model) + 20, 200))
    return policy_iteration(model, 1.0, _patient_policy(model, nearer, policy))


def long_run_averages(chain: Model, floats_only: bool) -> Floats:
    """[S]: a chain's average reward from each state, which is that of the recurrent classes it can end up in."""
    label = graphs.closed_classes(chain.graph())[:-1]
    averages = np.zeros(chain.n_states + 1)
    for one in np.unique(label[label >= 0]):
        averages[:-1][label == one] = chain_values(chain.restricted(label == one), 1.0, floats_only).average
    if (transient := label < 0).any():
        on_arrival = chain.paying(chain.transitions() @ averages).restricted(transient)
        averages[:-1][transient] = chain_values(on_arrival, 1.0, floats_only).high
    return averages[:-1]


def _patient_policy(model: Model, gamma: float | Decimal, policy: Policy | None) -> Policy:
    """Refuses a model whose discounted values prove that the best average depends on the start.

    Among states that no action leaves, no policy averages more than the largest (1 - gamma) V. Among states that the
    optimal policy does not leave, it averages at least the smallest.
    """
    proof = policy_iteration(model, gamma, policy)
    per_step = float(1 - gamma) * proof.high
    chain = model.following(proof.policy)
    recurrent = graphs.closed_classes(chain.graph())[:-1] >= 0
    low = int(np.where(recurrent, per_step, np.inf).argmin())
    high = int(np.where(recurrent, per_step, -np.inf).argmax())
    states = np.arange(model.n_states + 1)
    from_low = graphs.reachable(model.graph(), states == low)[:-1]
    from_high = graphs.reachable(chain.graph(), states == high)[:-1]
    rounding = 64 * EPSILON * np.abs(chain.rows.reward[recurrent & (from_low | from_high)]).max()
    if per_step[from_high].min() > per_step[from_low].max() + rounding:
        low_average, high_average = model.sign * per_step[[low, high]] + 0.0
        raise NoSolutionError(
            f"at gamma = 1 there is no single long-run average: it is about {low_average:.6g} from state "
            f"{model.name(low)} and {high_average:.6g} from state {model.name(high)}; use a gamma below 1"
        )
    return proof.policy
