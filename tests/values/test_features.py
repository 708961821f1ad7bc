"""A module as the features of continuous observations."""

import numpy as np
import pytest
import torch

import torchq as tq

from support import close


@pytest.fixture(scope="module")
def layer():
    """The features 1 and x."""
    layer = torch.nn.Linear(1, 2)
    with torch.no_grad():
        layer.weight[:] = torch.tensor([[0.0], [1.0]])
        layer.bias[:] = torch.tensor([1.0, 0.0])
    return layer


@pytest.fixture(scope="module", params=[tq.RelativeQ, tq.RelativeZapQ])
def agent(request, layer):
    """The value of x is linear in x, so it can be learned exactly."""
    agent = request.param(tq.Space(None, 2, bounds=([-1], [1])), 0.5, runs=2, features=layer, gain=3)
    generator = np.random.default_rng(0)
    for _ in range(500):
        x = generator.uniform(-1, 1, (2, 1))
        action = generator.integers(2, size=2)
        agent.update(x, action, 3 * x[:, 0] + action, x / 2)
    return agent


def test_a_linear_value_is_learned(agent):
    q = agent.q_values([[0.0], [1.0]])
    close(q - q[:, :1, :1], [[0, 1], [4, 5]], 0.05)
    close(q[:, 0, 0], 1, 0.2)  # the constant carries the noise of the empirical mu


def test_a_checkpoint_asks_for_the_module(agent, tmp_path):
    tq.save(agent, tmp_path / "agent")
    with pytest.raises(ValueError, match="pass it again"):
        tq.load(tmp_path / "agent")


def test_a_checkpoint_opens_given_the_module(agent, layer, tmp_path):
    tq.save(agent, tmp_path / "agent")
    assert tq.load(tmp_path / "agent", features=layer).policy([[0.3]]).tolist() == [[1], [1]]
