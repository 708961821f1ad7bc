"""The neural learner as an object: its options, its runs, and its checkpoints."""

import copy

import pytest
import safetensors
import safetensors.torch
import torch
from torch import nn

import torchq as tq
from torchq.errors import InputError, TooLargeError
from torchq.training import shards

from support import close, same_state, simulators
from support.networks import QUICK, linear, remembered, trained

QUEUE = tq.problems.queue()
SOURCES = {
    "model": lambda: QUEUE,
    "episodes": simulators.ladder_model,
    "simulator": simulators.drift,
    "live": lambda: tq.Environment("CartPole-v1"),
    "log": lambda: tq.simulate(QUEUE, None, 500),
}


@pytest.mark.parametrize("name", SOURCES)
def test_a_run_split_by_save_and_load_equals_the_unbroken_one(name, tmp_path):
    options = QUICK | {"replay_size": 100, "double": name == "model"}
    agent = tq.RelativeDeepQ(SOURCES[name](), 0.9, runs=2, **options)
    for steps in 0, 7, 54, 90, 149:
        tq.train(agent, SOURCES[name](), steps)
        tq.save(agent, tmp_path / "agent")
        agent = tq.load(tmp_path / "agent")
    assert agent.updates > 70
    assert same_state(agent, trained(SOURCES[name](), 300, **options))


def test_the_tape_changes_nothing():
    taped = trained(QUEUE, 100, **QUICK)
    plain = taped.remade()
    assert tq.train(plain, QUEUE, 100, backend="torch").backend == "torch-cpu"
    close(plain.ensemble.weights, taped.ensemble.weights, 1e-6)


def test_runs_differ_and_are_independent():
    together = trained(QUEUE, 200, runs=3, **QUICK)
    parts = [trained(QUEUE, 200, runs=runs, first_run=first, **QUICK) for first, runs in ((0, 1), (1, 2))]
    merged = shards.merged(parts)
    assert len(together.ensemble.weights.unique(dim=0)) == 3
    assert torch.equal(remembered(merged, 2), remembered(together, 2))
    close(merged.q_values(), together.q_values(), 1e-4)


def test_the_seed_decides_the_first_weights_and_torchs_own_is_left_alone():
    before = torch.random.get_rng_state()
    first, same, other = (tq.DeepQ(QUEUE, 0.9, seed=seed).ensemble.weights for seed in (1, 1, 2))
    assert torch.equal(first, same)
    assert not torch.equal(first, other)
    assert torch.equal(torch.random.get_rng_state(), before)


def test_a_copy_goes_its_own_way():
    agent = tq.DeepQ(QUEUE, 0.9, **QUICK)
    minibatch = [0, 1], [0, 1], [1, 2], [1, 0]
    agent.act(0)
    agent.update(*minibatch)
    twin = copy.deepcopy(agent)
    tq.train(twin, QUEUE, 50, record=False)
    twin.update(*minibatch)
    assert agent.updates == 1
    tq.train(agent, QUEUE, 50, record=False)
    agent.update(*minibatch)
    assert same_state(agent, twin)


def test_a_runs_module_gives_its_q_values():
    agent = trained(QUEUE, 200, **QUICK)
    close(agent.module(1)(torch.arange(15.0)[:, None]).detach(), agent.q_values()[1], 1e-5)


def test_a_simulator_plays_the_greedy_policy():
    source = tq.problems.cart_pole()
    agent = trained(source, 300, **QUICK)
    by_hand = source.returns(lambda state: int(agent.policy([state])[0]), 3)
    assert torch.equal(source.returns(agent, 3)[:1], by_hand)


def test_plain_and_relative_can_be_compared():
    agents = [kind(QUEUE, 0.9, runs=2, **QUICK) for kind in (tq.DeepQ, tq.RelativeDeepQ)]
    assert {"span", "reward"} <= set(tq.compare(agents, QUEUE, 200).measures)


@pytest.fixture
def own_network(tmp_path):
    agent = trained(QUEUE, 200, network=linear, features=torch.arange(30).view(15, 2) ** 2).double()
    tq.save(agent, tmp_path / "agent")
    return agent, tmp_path / "agent"


def test_a_users_network_is_passed_again_to_load(own_network):
    agent, path = own_network
    assert torch.equal(tq.load(path, network=linear).q_values(), agent.q_values())
    with pytest.raises(InputError, match=r"tq.load\(path, network=...\)"):
        tq.load(path)
    with pytest.raises(InputError, match="its weights do not fit this network"):
        tq.load(path, network=lambda: nn.Linear(2, 2, bias=False))


def test_a_checkpoint_whose_memory_has_no_such_state_is_refused(own_network):
    _, path = own_network
    with safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
    tensors = safetensors.torch.load(path.read_bytes())
    tensors["state.experience.transitions"][5, 0, 4] = 15
    safetensors.torch.save_file(tensors, path, metadata)
    with pytest.raises(InputError, match="the replay memory's states"):
        tq.load(path, network=linear)


def test_frozen_parameters_stay_as_they_are():
    def make(inputs, actions):
        return nn.Sequential(nn.Linear(inputs, 4).requires_grad_(False), nn.Linear(4, actions))

    agent = trained(QUEUE, 200, network=make)
    now, before = (each.module(1).network for each in (agent, agent.remade()))
    assert torch.equal(now[0].weight, before[0].weight)
    assert not torch.equal(now[1].weight, before[1].weight)


SHARED = nn.Linear(1, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": SHARED}, "network=lambda"),
        ({"network": lambda: SHARED}, "a new module at each call"),
        ({"network": lambda: "net"}, "must return an nn.Module; got str"),
        ({"network": lambda inputs: SHARED}, r"must take \(inputs, actions\), or nothing"),
        ({"network": nn.ReLU}, "no parameter to train"),
        ({"network": lambda: nn.Linear(1, 3)}, r"into \[batch, 2\] values; for a batch of 3 it gave \[3, 3\]"),
        ({"network": lambda: nn.Linear(4, 2)}, r"must turn \[batch, 1\] scaled inputs"),
        ({"network": lambda: nn.LSTM(1, 2)}, "under torch.func.vmap"),
        ({"network": linear, "width": 8}, "do not go with network="),
        ({"features": [[1], [2]]}, r"must have shape \[15, k\]"),
        ({"learning_rate": [0.1, 0.2]}, "one learning_rate for all its runs"),
        ({"learningrate": 0.1}, "did you mean learning_rate"),
        ({"batch_size": 0}, "batch_size must be a whole number"),
        ({"exploration": tq.exploration.LeastVisited()}, "explores by EpsilonGreedy"),
    ],
)
def test_a_bad_option_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        tq.DeepQ(QUEUE, 0.9, **options)


def test_a_memory_that_cannot_fit_is_refused():
    with pytest.raises(TooLargeError, match="lower replay_size or runs"):
        tq.DeepQ(QUEUE, 0.9, runs=1000, replay_size=2e9)


def test_many_states_need_coordinates_or_features():
    with pytest.raises(InputError, match="have no coordinates"):
        tq.DeepQ(tq.Space(5000, 2), 0.9)


def test_an_option_cannot_be_assigned():
    with pytest.raises(InputError, match=r"agent.remade\(gamma=...\)"):
        tq.DeepQ(QUEUE, 0.9).gamma = 0.5


@pytest.mark.parametrize(
    ("gamma", "sampling", "message"), [(0.9, "sync", "learns from a trajectory"), (1, None, "use RelativeDeepQ")]
)
def test_training_that_cannot_work_is_refused(gamma, sampling, message):
    with pytest.raises(InputError, match=message):
        tq.train(tq.DeepQ(QUEUE, gamma), QUEUE, 10, sampling=sampling)


@pytest.mark.gpu
@pytest.mark.parametrize("name", SOURCES)
def test_cuda_gives_the_cpus_result(name, tmp_path):
    on_cpu, on_gpu = (tq.RelativeDeepQ(SOURCES[name](), 0.9, runs=2, **QUICK).double() for _ in range(2))
    for agent in on_cpu, on_gpu.cuda():
        tq.train(agent, SOURCES[name](), 200)
    tq.save(on_gpu, tmp_path / "agent")
    close(tq.load(tmp_path / "agent").ensemble.average, on_cpu.ensemble.average, 1e-5)


@pytest.mark.filterwarnings("ignore:There is a performance drop")
def test_a_transformer_trains():
    def make(inputs=99, actions=99):
        attention = nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        return nn.Sequential(
            nn.Linear(inputs, 8), nn.Unflatten(1, (2, 4)), attention, nn.Flatten(), nn.Linear(8, actions)
        )

    agent = trained(QUEUE, 24, network=make, batch_size=16)
    plain = agent.remade()
    tq.train(plain, QUEUE, 24, backend="torch", record=False)
    assert agent.updates == 3
    close(agent.q_values(), plain.q_values(), 1e-4)


def test_a_state_dict_that_is_assigned_keeps_the_memory():
    agent = trained(QUEUE, 50, **QUICK)
    twin = agent.remade()
    twin.load_state_dict(copy.deepcopy(agent.state_dict()), assign=True)
    for each in agent, twin:
        tq.train(each, QUEUE, 50, record=False)
    assert same_state(agent, twin)


def test_a_full_memory_is_not_loaded_into_a_larger_one():
    agent = trained(QUEUE, 50, **QUICK | {"replay_size": 20})
    with pytest.raises(InputError, match="another agent's"):
        agent.remade(replay_size=100).load_state_dict(agent.state_dict())


def test_a_module_takes_observations_in_their_own_shape():
    agent = tq.DeepQ(tq.Space(None, 2, bounds=(torch.zeros(2, 2), torch.ones(2, 2))), 0.5, **QUICK)
    images = torch.arange(12.0).view(3, 2, 2) ** 2
    agent.update(images, [0, 1, 0], [1, 2, 4], images)
    close(agent.module()(images).detach(), agent.q_values(images)[0], 1e-5)


def test_the_masks_of_a_minibatch_hold_for_the_policy():
    agent = tq.DeepQ(tq.Space(2, 2), 0.5, **QUICK)
    agent.update([0], [1], [1], [1], mask=[0, 1], next_mask=[1, 0])
    assert agent.q_values().isfinite().tolist() == [[[False, True], [True, False]]]


def test_a_log_that_never_ends_has_no_q_at_gamma_1():
    log = SOURCES["log"]()
    with pytest.raises(InputError, match="the log never ends"):
        tq.train(tq.DeepQ(log, 1), log, 10)
