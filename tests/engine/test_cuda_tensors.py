"""The torch back end and the read-outs, on mock CUDA tensors, and on real ones where there is a GPU."""

import contextlib

import numpy as np
import pytest
import torch

import torchq as tq

from support import algorithms_and_samplings, close, same_state, simulate, small_model
from support.mock_cuda import MockCuda
from support.simulators import drift

MDP = small_model()
FEATURES = np.random.default_rng(0).random((5, 2, 3))
CASES = {
    f"{name}-{sampling}": (kind, sampling, {"recentring": 1} if name == "vrq" else {})
    for name, kind, sampling in algorithms_and_samplings()
}
CASES |= {
    "averaged softmax": (
        tq.RelativeQ,
        "trajectory",
        {"exploration": tq.exploration.Softmax(), "averaging": tq.Averaging(3), "mu": "empirical"},
    ),
    "randomized": (tq.QLearning, "trajectory", {"exploration": tq.exploration.Randomized([[0.3, 0.7]] * 5)}),
    "features": (tq.RelativeQ, "trajectory", {"features": tq.bases.Fourier(2)}),
    "blocks": (tq.RelativeZapQ, "trajectory", {"features": FEATURES, "block": 1}),
}


@pytest.fixture(autouse=True, params=["mock", pytest.param("real", marks=pytest.mark.gpu)])
def cuda(request):
    """The tests of the mock itself run on both, which shows that it refuses what a GPU does."""
    with MockCuda() if request.param == "mock" else contextlib.nullcontext():
        yield


def read_outs(agent, *observations):
    values = [
        agent.estimate(*observations),
        agent.q_values(*observations),
        agent.policy(*observations),
        agent.weights(),
    ]
    values += [agent.average_reward()] if agent.options.delta else []
    assert all(value.device == agent.stream.device for value in values)
    return torch.cat([value.double().cpu().flatten() for value in values])


@pytest.fixture
def twos(cuda):
    return torch.ones(2).cuda() * torch.tensor(2.0)


def test_the_mock_takes_a_scalar_from_the_cpu(twos):
    assert twos.is_cuda
    assert twos.cpu().numpy().tolist() == [2, 2]


def test_the_mock_refuses_numpy(twos):
    with pytest.raises(TypeError, match="to numpy"):
        np.asarray(twos)


def test_the_mock_refuses_arithmetic_across_devices(twos):
    with pytest.raises(RuntimeError, match="same device"):
        twos + torch.ones(2)


def test_the_mock_refuses_to_index_a_cpu_tensor(twos):
    with pytest.raises(RuntimeError, match="same device"):
        torch.ones(2)[twos.long() - 1]


@pytest.mark.parametrize("name", CASES)
def test_training_gives_the_cpus_result(name):
    kind, sampling, options = CASES[name]
    results = []
    for device in "cpu", "cuda":
        agent = kind(MDP, 0.8, runs=2, init="random", **options).to(device)
        history = tq.train(agent, MDP, 12 if sampling == "trajectory" else 2, sampling=sampling, backend="torch")
        results.append([*read_outs(agent), history["sup"][-1]])
    assert agent.values_weights.is_cuda
    close(*results, 1e-12)


def test_a_checkpoint_after_a_users_loop_and_a_log_holds_the_cpus_state(tmp_path):
    agents = [tq.Sarsa(tq.Space(5, 2), 0.8, runs=2).to(device) for device in ("cpu", "cuda")]
    for agent in agents:
        action = agent.act(torch.tensor([0, 1], device=agent.stream.device), [True, True])
        agent.update(0, action, torch.ones(2, device=agent.stream.device), 1, next_mask=[True, False])
        tq.train(agent, simulate(MDP, 200, 0), 5, backend="torch")
    tq.save(agents[1], tmp_path / "agent")
    assert same_state(agents[0], tq.load(tmp_path / "agent"))


def test_a_bare_agent_gets_a_prediction():
    agent = tq.RelativeQ(tq.Space(6, 4), 0.9).cuda()
    assert tq.theory.predict(agent, tq.problems.six_state()).rate > 0


def test_a_bare_agent_takes_on_a_mask_where_it_is():
    agent = tq.RelativeQ(tq.Space(6, 4), 0.9).cuda()
    tq.theory.predict(agent, tq.problems.six_state())  # it must not move the agent either
    tq.train(agent, tq.problems.six_state(), 3, backend="torch")
    assert agent.estimate().is_cuda
    assert agent.estimate()[0, 0, 3] == -np.inf


def test_options_may_be_cuda_tensors():
    arrays = {"features": FEATURES, "matrix_gain": np.eye(3) / 4, "init": np.ones((5, 2))}
    results = []
    for device in "cpu", "cuda":
        agent = tq.QLearning(MDP, 0.8, **{name: torch.tensor(array, device=device) for name, array in arrays.items()})
        tq.train(agent.to(device), MDP, 5, backend="torch")
        results.append([*read_outs(agent), *tq.theory.predict(agent, MDP).A.flatten()])
    close(*results, 1e-12)


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("scale", torch.ones(4))

    def forward(self, observations):
        return observations * self.scale


SCALE = torch.ones(4)
CALLABLES = {
    "closure": lambda: lambda observations: observations * SCALE,
    "module": lambda: torch.nn.Linear(4, 3),
    "module on the GPU": lambda: torch.nn.Linear(4, 3).cuda(),
    "buffers on the GPU": lambda: Scaled().cuda(),
    "basis": lambda: tq.bases.Tiles(1, 2),
}


@pytest.mark.parametrize("name", CALLABLES)
def test_a_feature_callable_works_wherever_the_agent_is(name):
    environment = tq.Environment("CartPole-v1")
    features = CALLABLES[name]()
    results = []
    for device in "cpu", "cuda":
        agent = tq.RelativeQ(environment, 0.9, features=features).to(device)
        tq.train(agent, environment, 5, backend="torch")
        results.append([*read_outs(agent, np.ones((2, 4))), *environment.returns(agent, 1)[0]])
    close(*results, 1e-12)


def test_reviews_give_the_cpus_result():
    """The runs switch their exploration, and take Newton steps on the constant."""
    mdp = tq.MDP.from_outcomes(
        [0, 0, 0, 1], [0] * 4, [0, 1, 0, 0], [0.955, 0.04, 0.005, 1], rewards=[1] * 4, terminated=[0, 0, 1, 0]
    )
    agents = [tq.RelativeQ(mdp, 1, runs=8).to(device) for device in ("cpu", "cuda")]
    for agent in agents:
        tq.train(agent, mdp, 850, backend="torch" if agent.stream.is_cuda else "fused", record=False)
    assert agents[1].exploration_seeks.any()
    assert agents[1].tuner_past_leaks.any()
    close(read_outs(agents[1]), read_outs(agents[0]), 1e-8)


def test_a_simulator_with_tiles_and_traces_gives_the_cpus_result():
    results = []
    for device in "cpu", "cuda":
        agent = tq.RelativeQLambda(drift(), 0.9, runs=2, features=tq.bases.Tiles(2, 2)).to(device)
        history = tq.train(agent, drift(), 20, backend="torch")
        results.append(
            [*read_outs(agent, np.ones((2, 2))), *agent.episode_point.cpu()[0], history["greedy_return"][-1]]
        )
    close(*results, 1e-12)
