"""Built-in models."""

from torchq.problems.counterexamples import baird, baird_features, maximization_bias, wainwright
from torchq.problems.garnets import garnet
from torchq.problems.grids import gridworld
from torchq.problems.queues import queue
from torchq.problems.shortest_path import six_state

__all__ = ["baird", "baird_features", "garnet", "gridworld", "maximization_bias", "queue", "six_state", "wainwright"]
