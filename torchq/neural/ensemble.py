"""The runs' networks, on their device, and the update that trains them."""

import math
from typing import Any, NamedTuple

import torch
from torch.optim.adam import adam

from torchq import memory
from torchq.neural.minibatches import Minibatch
from torchq.neural.networks import Architecture
from torchq.neural.options import NetworkOptions

TARGET_STEP = 0.1  # of the way to the weights, at each update
GAP_SHARE = 0.4  # of the gaps between a network's outputs, which are those between the values
ADAM: dict[str, Any] = {  # torch's own defaults, in its fused form
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "weight_decay": 0,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}
ROWS_PER_RUN = 12  # of the weights' length: five buffers, and what an update makes


def narrowed(outputs: torch.Tensor, penalties: torch.Tensor | float = 0.0) -> torch.Tensor:
    """The values that a network's [..., actions] outputs stand for. The best allowed one is as it is.

    The outputs have wider gaps between the actions, as in advantage learning (Baird), so that an error of the network
    less often changes their order.
    """
    return (outputs + penalties).amax(-1, keepdim=True).lerp(outputs, GAP_SHARE)


class Rates(NamedTuple):
    """The numbers that change from one update to the next, as float32 tensors, which a `Tape` reads again."""

    learning_rate: torch.Tensor
    averaging_step: torch.Tensor
    updates: torch.Tensor  # so far


class Ensemble(torch.nn.Module):
    """Each buffer has a row for each run. Values are in the reward's units, as `Scales` has those.

    Values may be thousands of rewards. So a network's output is multiplied by exp(w), where w is the last weight.

    Attributes:
        weights: those that learn, and choose the exploring actions.
        target: their slow copy, which values the next state.
        average: their mean over the late updates, which the read-outs use.
        level: the same mean of <mu, H>, where mu is uniform on the minibatch.
    """

    weights: torch.Tensor
    target: torch.Tensor
    average: torch.Tensor
    level: torch.Tensor
    first_moment: torch.Tensor
    second_moment: torch.Tensor

    def __init__(self, architecture: Architecture, options: NetworkOptions, keys: torch.Tensor) -> None:
        super().__init__()
        self.architecture = architecture
        self.options = options
        job = f"training {options.runs:,} networks of {architecture.size:,} weights"
        memory.require(4 * ROWS_PER_RUN * options.runs * architecture.size, job, "lower runs, or use a smaller network")
        rows, fixed = architecture.initial(keys)
        weights = torch.nn.functional.pad(rows, (0, 1))
        for name in "weights", "target", "average":
            self.register_buffer(name, weights.clone())
        for name in "first_moment", "second_moment":
            self.register_buffer(name, torch.zeros_like(weights))
        self.register_buffer("level", weights.new_zeros(options.runs, 1, 1))
        self.fixed_names = list(fixed)
        for k, tensor in enumerate(fixed.values()):
            self.register_buffer(f"fixed{k}", tensor)

    def fixed(self) -> dict[str, torch.Tensor]:
        """The networks' tensors that are not trained, by their own names."""
        return {name: self.get_buffer(f"fixed{k}") for k, name in enumerate(self.fixed_names)}

    def forward(self, weights: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
        """[runs, batch, actions] outputs of the first runs, from [runs, batch, inputs] on any device."""
        *parts, size = weights.split([*self.architecture.sizes, 1], 1)
        fixed = {name: tensor[: len(weights)] for name, tensor in self.fixed().items()}
        return self.architecture(parts, fixed, inputs.to(weights)) * size[..., None].exp()

    def module(self, run: int) -> tuple[torch.nn.Module, float]:
        """A copy of the run's averaged network, and the factor of its output."""
        fixed = {name: tensor[run] for name, tensor in self.fixed().items()}
        return self.architecture.module(self.average[run, :-1], fixed), math.exp(self.average[run, -1])

    def learn(self, batch: Minibatch, rates: Rates) -> torch.Tensor:
        """One update of every run. Returns the [runs, batch, 1] temporal differences from before it."""
        options = self.options
        device = self.weights.device
        averaging_step = rates.averaging_step.to(self.weights)
        ahead = self._ahead(batch).clamp(batch.lowest.to(device), batch.highest.to(device))
        target = batch.reward.to(device).addcmul(batch.goes_on.to(device), ahead, value=options.gamma)

        taken = batch.action.to(device)
        outputs, gradient_along, *_ = torch.func.vjp(lambda weights: self(weights, batch.inputs), self.weights)
        values = (narrowed(outputs, batch.penalties.to(device)) * taken).sum(2, keepdim=True)
        excess = values - target
        if options.delta:
            level = batch.mu.to(device) * values.sum(1, keepdim=True)
            excess.add_(level, alpha=options.delta)
            self.level.lerp_(level, averaging_step)
        (gradient,) = gradient_along(excess * taken)  # each error moves its own action's output
        self._step(gradient, rates.learning_rate.to(device), rates.updates.to(device))
        self.target.lerp_(self.weights, TARGET_STEP)
        self.average.lerp_(self.weights, averaging_step)
        return excess

    def _ahead(self, batch: Minibatch) -> torch.Tensor:
        """[runs, batch, 1], the next states' values."""
        penalties = batch.next_penalties.to(self.weights.device)
        values = self(self.target, batch.next_inputs)
        if self.options.double:
            chosen = (self(self.weights, batch.next_inputs) + penalties).argmax(2, keepdim=True)
            return narrowed(values, penalties).gather(2, chosen)
        return (values + penalties).amax(2, keepdim=True)

    def _step(self, gradient: torch.Tensor, learning_rate: torch.Tensor, updates: torch.Tensor) -> None:
        """Adam treats each weight by itself, so the runs stay independent."""
        moments = [self.first_moment], [self.second_moment]
        adam([self.weights], [gradient], *moments, [], [updates], lr=learning_rate, **ADAM)
