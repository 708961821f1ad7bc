"""The model of Devraj and Meyn's experiments."""

import numpy as np

from torchq.mdp.model import MDP

EDGES = (1, 5), (2, 4), (2, 6), (3, 4), (4, 5), (5, 6)


def six_state() -> MDP:
    """A shortest path to node 6 on six nodes ("Zap Q-learning", 2017). States are labelled 1 to 6.

    Action k aims at the k-th of the node's neighbours and itself, in rising order. It arrives with
    probability 0.8; otherwise the next node is uniform over those. Aiming at node 6 pays 100, another
    stay pays 0, the move from 4 to 5 pays -100, and any other move -5.
    """
    P, rewards = np.zeros((6, 4, 6)), np.full((6, 4), -np.inf)
    for node in range(1, 7):
        near = np.unique([node, *(end for edge in EDGES if node in edge for end in edge)])
        for action, aim in enumerate(near):
            P[node - 1, action, near - 1] = 0.2 / len(near) + 0.8 * (near == aim)
            rewards[node - 1, action] = 100 if aim == 6 else 0 if aim == node else -100 if (node, aim) == (4, 5) else -5
    return MDP.from_arrays(P, rewards, states=range(1, 7))
