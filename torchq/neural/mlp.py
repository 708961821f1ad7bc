"""The default network."""

import math

import torch
from torch import nn


class MLP(nn.Module):
    """`depth` hidden layers of `width` rectified units, the last with layer normalisation.

    That bounds the values at inputs unlike any seen so far. Without it, the maximum over actions feeds on such values,
    and learning from another policy's samples diverges. The layers are written out, in the shapes that take the fewest
    operations under vmap.
    """

    def __init__(self, inputs: int, actions: int, width: int = 64, depth: int = 2) -> None:
        super().__init__()
        fan_ins = [inputs] + [width] * (depth - 1)
        self.weights = nn.ParameterList(_uniform(fan_in, width, fan_in=fan_in) for fan_in in fan_ins)
        self.biases = nn.ParameterList(_uniform(width, fan_in=fan_in) for fan_in in fan_ins)
        self.last = _uniform(actions, width, fan_in=width)
        self.last_bias = _uniform(actions, fan_in=width)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        """[batch, actions], from [batch, inputs]."""
        hidden = inputs @ self.weights[0] + self.biases[0]
        for k in range(1, len(self.weights)):
            hidden = hidden.relu_() @ self.weights[k] + self.biases[k]
        hidden = nn.functional.layer_norm(hidden, hidden.shape[1:]).relu_()
        return hidden @ self.last.mT + self.last_bias


def _uniform(*shape: int, fan_in: int) -> nn.Parameter:
    """As `nn.Linear` starts."""
    return nn.Parameter(torch.empty(shape).uniform_(-1, 1) / math.sqrt(fan_in))
