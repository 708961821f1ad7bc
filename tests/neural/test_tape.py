"""A tape gives what the function would, on values that it was not recorded with."""

import pytest
import torch
from torch import nn

from torchq.neural.mlp import MLP
from torchq.neural.networks import Architecture
from torchq.neural.tape import Tape


class Awkward(nn.Module):
    """It writes to a new constant, reshapes in place, has a random buffer, and ties two weights."""

    def __init__(self):
        super().__init__()
        self.register_buffer("waves", torch.randn(6, 6))
        self.first = nn.Linear(6, 6)
        self.second = nn.Linear(6, 6)
        self.second.weight = self.first.weight
        self.last = nn.Linear(6, 3)

    def forward(self, inputs):
        offset = torch.tensor([1.0, 2.0, 3.0], dtype=inputs.dtype).mul_(2)
        hidden = self.second(self.first((inputs @ self.waves).sin()).tanh()).clone()
        hidden.unsqueeze_(1)
        top = hidden.max(2).values
        return self.last(torch.where(hidden > 0, hidden, 0.1)[:, 0]) + offset - top


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(2, 4)
        self.last = nn.Linear(12, 3)

    def forward(self, inputs):
        tokens = self.embed(inputs.unflatten(1, (3, 2)))
        return self.last((torch.einsum("bik,bjk->bij", tokens, tokens).softmax(2) @ tokens).flatten(1))


NETWORKS = {
    "default": MLP,
    "norms": lambda: nn.Sequential(
        nn.Linear(6, 8), nn.LayerNorm(8), nn.GELU(), nn.Dropout(), nn.BatchNorm1d(8), nn.SiLU(), nn.Linear(8, 3)
    ),
    "convolution": lambda: nn.Sequential(
        nn.Unflatten(1, (1, 6)), nn.Conv1d(1, 4, 3), nn.ReLU(), nn.MaxPool1d(2), nn.Flatten(), nn.LazyLinear(3)
    ),
    "awkward": Awkward,
    "attention": Attending,
}


@pytest.mark.parametrize("name", NETWORKS)
def test_taped_gradients_equal_those_of_each_runs_own_module(name):
    architecture = Architecture(NETWORKS[name], 6, 3)
    rows, fixed = architecture.initial(torch.arange(3))
    random = torch.Generator().manual_seed(0)
    inputs = torch.zeros(3, 5, 6)
    gradients = torch.zeros_like(rows)

    def loss(rows):
        return architecture(rows.split(architecture.sizes, 1), fixed, inputs).square().sum()

    tape = Tape(lambda: gradients.copy_(torch.func.grad(loss)(rows)))
    for _ in range(2):
        inputs.normal_(generator=random)
        rows += 0.1 * torch.randn(rows.shape, generator=random)
        tape()
        for run in range(3):
            module = architecture.module(rows[run], {key: tensor[run] for key, tensor in fixed.items()})
            expected = torch.autograd.grad(module(inputs[run]).square().sum(), list(module.parameters()))
            torch.testing.assert_close(gradients[run], nn.utils.parameters_to_vector(expected), rtol=1e-4, atol=1e-4)


def test_recording_leaves_what_is_written_as_it_was():
    total = torch.ones(2)
    tape = Tape(lambda: total.add_(total * 2), [total])
    assert total.tolist() == [1, 1]
    tape()
    tape()
    assert total.tolist() == [9, 9]
