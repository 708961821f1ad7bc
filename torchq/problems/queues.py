"""A queue whose service rate is controlled."""

from collections.abc import Sequence

import numpy as np

from torchq import checks, memory
from torchq.errors import InputError
from torchq.mdp.model import MDP


def queue(
    n_states: int = 15,
    *,
    arrival: float = 0.3,
    service: Sequence[float] = (0.2, 0.5),
    service_cost: Sequence[float] = (0.0, 5.0),
    holding_cost: float = 1.0,
) -> MDP:
    """The state is the queue's length. It mixes slowly, and its costs are minimised.

    In a step, a job arrives with probability `arrival` (and is lost if the queue is full), or one leaves
    with probability `service[action]`. The step costs `holding_cost` per job plus `service_cost[action]`.
    """
    n_states, arrival = checks.whole("n_states", n_states), checks.number("arrival", arrival, 0, 1)
    rates = checks.reals("service", service).ravel()
    fees = checks.reals("service_cost", service_cost, rates.shape)
    if not rates.size or rates.min() < 0 or arrival + rates.max() > 1:
        raise InputError(f"each service rate must be from 0 to 1 - arrival = {1 - arrival:g}; got {rates.tolist()}")
    memory.require(300 * n_states * len(rates), f"a queue of {n_states:,} states", "lower n_states")
    length, action, move = np.indices((n_states, len(rates), 3)).reshape(3, -1)
    probability = np.choose(move, [rates[action], np.maximum(1 - arrival - rates[action], 0), arrival])
    costs = checks.number("holding_cost", holding_cost) * length + fees[action]
    return MDP.from_outcomes(
        length, action, np.clip(length + move - 1, 0, n_states - 1), probability, costs=costs, start=0
    )
