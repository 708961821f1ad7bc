"""The model of Devraj and Meyn's experiments."""

import numpy as np

from torchq.mdp.model import MDP

EDGES = (1, 5), (2, 4), (2, 6), (3, 4), (4, 5), (5, 6)
NODES = range(1, 7)
N_ACTIONS = 4  # the most neighbours that a node has, with itself
GOAL = 6
COSTLY_MOVE = 4, 5
ARRIVAL = 0.8  # the probability of going straight to the node that was aimed at
SLIP = 0.2  # that of a uniform move; 1 - ARRIVAL would round differently


def six_state() -> MDP:
    """A shortest path to node 6 on six nodes ("Zap Q-learning", 2017). States are labelled 1 to 6.

    Action k aims at the k-th of the node's neighbours and itself, in rising order. It arrives with
    probability 0.8; otherwise the next node is uniform over those. Aiming at node 6 pays 100, another
    stay pays 0, the move from 4 to 5 pays -100, and any other move -5.
    """
    P = np.zeros((len(NODES), N_ACTIONS, len(NODES)))
    rewards = np.full((len(NODES), N_ACTIONS), -np.inf)
    for node in NODES:
        near = np.unique([node, *(end for edge in EDGES if node in edge for end in edge)])
        for action, target in enumerate(near):
            P[node - 1, action, near - 1] = SLIP / len(near)
            P[node - 1, action, target - 1] += ARRIVAL
            rewards[node - 1, action] = _reward(node, target)
    return MDP.from_arrays(P, rewards, states=NODES)


def _reward(node: int, target: int) -> float:
    if target == GOAL:
        return 100
    if target == node:
        return 0
    return -100 if (node, target) == COSTLY_MOVE else -5
