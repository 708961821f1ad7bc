"""gamma = 1 in a model that never ends: the best long-run average."""

import contextlib
from decimal import Decimal

import numpy as np

from torchq.errors import ConvergenceError, NoSolutionError
from torchq.hints import Floats
from torchq.mdp import graphs
from torchq.solvers import elimination
from torchq.solvers.bellman import EPSILON
from torchq.solvers.iteration import Proof, chain_values, policy_iteration
from torchq.solvers.model import Model, Policy

PATIENT = 1 - 1e-9  # a discount whose optimal policy nearly always has the best average from every state
SPARE_NINES = 20  # in a nearer discount 0.99...9, beyond the digits of the model's longest horizon
MAX_NINES = 200
AVERAGE_ROUNDINGS = 64  # of the largest reward, by which two averages may differ and still be the same


def average_reward(model: Model) -> Proof:
    """The policy with the best long-run average, and its relative values.

    It starts from a policy that is optimal at a discount near 1, and if that is not near enough, at a nearer one.
    """
    policy = _patient_policy(model, PATIENT, None)
    with contextlib.suppress(ConvergenceError):
        return policy_iteration(model, 1.0, policy)
    nearer = Decimal("0." + "9" * min(elimination.horizon_digits(model) + SPARE_NINES, MAX_NINES))
    return policy_iteration(model, 1.0, _patient_policy(model, nearer, policy))


def long_run_averages(chain: Model, floats_only: bool) -> Floats:
    """[S]: a chain's average reward from each state, which is that of the recurrent classes it can end up in."""
    label = graphs.closed_classes(chain.graph())[:-1]
    averages = np.zeros(chain.n_states + 1)
    for one in np.unique(label[label >= 0]):
        averages[:-1][label == one] = chain_values(chain.restricted(label == one), 1.0, floats_only).average
    transient = label < 0
    if transient.any():
        on_arrival = chain.paying(chain.transitions() @ averages).restricted(transient)
        averages[:-1][transient] = chain_values(on_arrival, 1.0, floats_only).high
    return averages[:-1]


def _patient_policy(model: Model, gamma: float | Decimal, policy: Policy | None) -> Policy:
    """The optimal policy at a discount, unless its values prove that the best average depends on the start.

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
    rounding = AVERAGE_ROUNDINGS * EPSILON * np.abs(chain.rows.reward[recurrent & (from_low | from_high)]).max()
    if per_step[from_high].min() > per_step[from_low].max() + rounding:
        low_average, high_average = model.sign * per_step[[low, high]] + 0.0  # adding 0 turns -0.0 into 0.0
        raise NoSolutionError(
            f"at gamma = 1 there is no single long-run average: it is about {low_average:.6g} from state "
            f"{model.name(low)} and {high_average:.6g} from state {model.name(high)}; use a gamma below 1"
        )
    return proof.policy
