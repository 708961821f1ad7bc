"""Built-in models and simulators."""

from torchq.problems.control import acrobot, cart_pole, mountain_car
from torchq.problems.counterexamples import baird, baird_features, maximization_bias, wainwright
from torchq.problems.distant_rewards import deep_sea, forest, river
from torchq.problems.garnets import garnet
from torchq.problems.grids import gridworld
from torchq.problems.queues import access_control, queue
from torchq.problems.shortest_path import six_state

__all__ = [
    "access_control",
    "acrobot",
    "baird",
    "baird_features",
    "cart_pole",
    "deep_sea",
    "forest",
    "garnet",
    "gridworld",
    "maximization_bias",
    "mountain_car",
    "queue",
    "river",
    "six_state",
    "wainwright",
]
