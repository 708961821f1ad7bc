"""A queue whose service rate is controlled."""

from collections.abc import Sequence

import numpy as np

from torchq import checks, memory
from torchq.errors import InputError
from torchq.mdp.model import MDP

BYTES_PER_PAIR = 300  # while the model is built


def queue(
    n_states: int = 15,
    *,
    arrival: float = 0.3,
    service: Sequence[float] = (0.2, 0.5),
    service_cost: Sequence[float] = (0.0, 5.0),
    holding_cost: float = 1.0,
) -> MDP:
    """A queue whose state is its length, and whose action is a service rate. It mixes slowly, and has costs.

    In a step, a job arrives with probability `arrival` (and is lost if the queue is full), or one leaves
    with probability `service[action]`. The step costs `holding_cost` per job plus `service_cost[action]`.
    """
    n_states = checks.whole("n_states", n_states)
    arrival = checks.number("arrival", arrival, 0, 1)
    rates = checks.reals("service", service).ravel()
    fees = checks.reals("service_cost", service_cost, rates.shape)
    if not rates.size or rates.min() < 0 or arrival + rates.max() > 1:
        raise InputError(f"each service rate must be from 0 to 1 - arrival = {1 - arrival:g}; got {rates.tolist()}")
    memory.require(BYTES_PER_PAIR * n_states * len(rates), f"a queue of {n_states:,} states", "lower n_states")
    # The three moves: a job leaves, nothing happens, or a job arrives.
    length, action, move = np.indices((n_states, len(rates), 3)).reshape(3, -1)
    probability = np.choose(move, [rates[action], np.maximum(1 - arrival - rates[action], 0), arrival])
    costs = checks.number("holding_cost", holding_cost) * length + fees[action]
    next_length = np.clip(length + move - 1, 0, n_states - 1)
    return MDP.from_outcomes(length, action, next_length, probability, costs=costs, start=0)
