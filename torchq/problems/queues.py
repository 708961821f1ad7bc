"""Queues whose service or admission is controlled."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.special

from torchq import checks, memory
from torchq.errors import InputError
from torchq.mdp.model import MDP

BYTES_PER_PAIR = 300  # while a model is built
BYTES_PER_OUTCOME = 150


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
    lengths = np.arange(n_states)[:, None]
    return MDP.from_outcomes(length, action, next_length, probability, costs=costs, start=0, coordinates=lengths)


def access_control(servers: int = 10, *, priorities: Sequence[float] = (1, 2, 4, 8), release: float = 0.06) -> MDP:
    """The access-control queue of Sutton and Barto's Example 10.2.

    The customer at the head of the queue has one of the `priorities`, each as likely, and pays that much if accepted,
    which takes a free server. Then each busy server comes free with probability `release`. States are labelled
    `free servers:priority`, and with no free server the customer can only be rejected.
    """
    servers = checks.whole("servers", servers)
    release = checks.number("release", release, 0, 1)
    fees = checks.reals("priorities", priorities).ravel()
    kinds = len(fees)
    if not 0 < len(set(fees)) == kinds:
        raise InputError(f"priorities must be one or more different numbers; got {fees.tolist()}")
    shape = servers + 1, kinds, 2, servers + 1, kinds
    job = f"a queue with {servers:,} servers"
    memory.require(BYTES_PER_OUTCOME * math.prod(shape), job, "use fewer servers or priorities")
    cases = np.indices(shape).reshape(len(shape), -1)
    free, _, accepts, next_free, _ = cases
    free, kind, accepts, next_free, next_kind = cases[:, (accepts <= free) & (next_free >= free - accepts)]
    busy = servers - free + accepts
    released = next_free - free + accepts
    chance = scipy.special.binom(busy, released) * release**released * (1 - release) ** (busy - released)
    places = [(count, fee) for count in range(servers + 1) for fee in fees]
    return MDP.from_outcomes(
        free * kinds + kind,
        accepts,
        next_free * kinds + next_kind,
        chance / kinds,
        rewards=accepts * fees[kind],
        start=[(count == servers) / kinds for count, _ in places],
        states=[f"{count}:{fee:.15g}" for count, fee in places],
        actions=["reject", "accept"],
        coordinates=np.array(places),
        indexed=True,
    )
