"""One update, against hand-computed errors and against a plain loop on torch.optim.Adam."""

import copy

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.errors import InputError
from torchq.neural.ensemble import TARGET_STEP

from support import close
from support.networks import QUICK, Constant

SPACE = tq.Space(2, 2)
# The rewards' mean is 4 and their deviation is 3, so they become -1 and 1.
# The network's outputs are 1 and 2, which stand for the values 1.6 and 2.
BATCH = {"state": [0, 1], "action": [0, 1], "reward": [1, 7], "next_state": [1, 0]}


def first_loss(kind=tq.DeepQ, space=SPACE, options=None, **changes):
    return kind(space, 0.5, network=Constant, **options or {}).update(**BATCH | changes)


def mean_square(unit, *errors):
    return unit**2 * np.mean(np.square(errors))


def test_the_plain_error():
    close(first_loss(), mean_square(3, -1 + 0.5 * 2 - 1.6, 1 + 0.5 * 2 - 2), 1e-6)


def test_the_relative_error_subtracts_delta_times_the_mean_value():
    loss = first_loss(tq.RelativeDeepQ, options={"delta": 2})
    close(loss, mean_square(3, -1 + 1 - 2 * 1.8 - 1.6, 1 + 1 - 2 * 1.8 - 2), 1e-6)


def test_a_masked_action_counts_in_neither_state():
    loss = first_loss(mask=[[1, 0], [1, 1]], next_mask=[[1, 0], [1, 1]])
    close(loss, mean_square(3, -1 + 0.5 * 1 - 1, 0), 1e-6)


def test_nor_does_one_that_the_space_forbids():
    space = tq.Space(2, 2, mask=[[1, 0], [1, 1]])
    close(first_loss(space=space), mean_square(3, -1 + 0.5 * 2 - 1, 1 + 0.5 * 1 - 2), 1e-6)


def test_costs_are_minimised():
    close(first_loss(space=tq.Space(2, 2, minimize=True)), mean_square(3, 1 + 1 - 1.6, -1 + 1 - 2), 1e-6)


def test_a_termination_ends_the_sum_the_centring_and_the_relative_term():
    loss = first_loss(tq.RelativeDeepQ, terminated=[True, False])
    close(loss, mean_square(5, 1 / 5 - 1.6, 7 / 5 + 0.5 * 2 - 2), 1e-6)  # 5 is the rewards' root mean square


def test_a_truncation_ends_nothing():
    close(first_loss(tq.RelativeDeepQ, truncated=[True, True]), first_loss(tq.RelativeDeepQ))


@pytest.mark.parametrize(
    ("target", "double", "ahead"),
    [([3, 2], False, 3), ([3, 2], True, 2.6), ([9, 2], False, 4)],
    ids=[
        "the target's best",
        "the target's value of the network's best",
        "clipped to the rewards' range over 1 - gamma",
    ],
)
def test_the_next_states_value(target, double, ahead):
    agent = tq.DeepQ(SPACE, 0.5, network=Constant, double=double)
    agent.ensemble.target[0, :2] = torch.tensor(target)
    close(agent.update(**BATCH), mean_square(3, -1 + 0.5 * ahead - 1.6, 1 + 0.5 * ahead - 2), 1e-6)


def test_rewards_that_say_nothing_make_the_tried_action_look_worse_and_leave_q_right():
    agent = tq.DeepQ(SPACE, 0.5, network=Constant, learning_rate=0.1)
    for _ in range(20):
        agent.update(state=[0], action=[1], reward=[7], next_state=[0])
    assert agent.ensemble.weights[0, 1] < agent.ensemble.weights[0, 0] == 1
    close(agent.q_values(), 14)


def value_of(outputs, action):
    return 0.6 * outputs.amax(1) + 0.4 * outputs[range(len(action)), action]


@pytest.mark.parametrize("double", [False, True])
def test_updates_equal_a_plain_loop_for_each_run(double):
    random = np.random.default_rng(0)
    runs, size, gamma, delta = 3, 50, 0.9, 0.3
    space = tq.Space(None, 3, bounds=([-9, -9], [9, 9]))
    agent = tq.RelativeDeepQ(space, gamma, runs=runs, width=8, delta=delta, double=double, learning_rate=0.01).double()
    networks = [agent.module(run).network for run in range(runs)]
    batch = random.normal(2, 3, (runs, size, 2)), random.integers(3, size=(runs, size))
    batch += random.normal(5, 2, (runs, size)), random.normal(2, 3, (runs, size, 2))
    for _ in range(10):
        agent.update(*batch)

    for run, network in enumerate(networks):
        state, action, reward, after = (torch.tensor(column[run]) for column in batch)
        inputs, next_inputs = ((points - state.mean(0)) / state.std(0, correction=0) for points in (state, after))
        reward = (reward - reward.mean()) / reward.std(correction=0)
        size_of_output = torch.zeros((), dtype=torch.float64, requires_grad=True)
        weights = [*network.parameters(), size_of_output]
        target = copy.deepcopy(network)
        slow = [*target.parameters(), size_of_output.detach().clone()]
        optimiser = torch.optim.Adam(weights, float(np.float32(0.01)))
        for _ in range(10):
            outputs = network(inputs) * size_of_output.exp()
            with torch.no_grad():
                values = value_of(outputs, action)
                best = (network if double else target)(next_inputs).argmax(1)
                ahead = value_of(target(next_inputs) * slow[-1].exp(), best)
                wanted = reward + gamma * ahead - delta * values.mean()
            optimiser.zero_grad()
            outputs[range(size), action].backward(values - wanted)
            optimiser.step()
            for old, new in zip(slow, weights, strict=True):
                old.detach().lerp_(new.detach(), TARGET_STEP)
        close(agent.ensemble.weights[run], torch.nn.utils.parameters_to_vector(weights).detach(), 1e-7)


def test_a_minibatch_for_all_runs_is_each_runs_own():
    shared, apart = (tq.DeepQ(SPACE, 0.5, runs=2, **QUICK) for _ in range(2))
    shared.update(**BATCH)
    apart.update(**{name: [column, column] for name, column in BATCH.items()})
    assert torch.equal(shared.ensemble.weights, apart.ensemble.weights)


def test_a_users_own_loop_learns():
    """Action 1 pays where the observation is positive, and action 0 elsewhere."""
    random = np.random.default_rng(0)
    agent = tq.DeepQ(tq.Space(None, 2, bounds=([-1], [1])), 0, runs=2, width=16)
    for _ in range(60):
        states = random.uniform(-1, 1, (16, 2, 1))
        actions = np.array([agent.act(state).numpy() for state in states]).T
        states = states.swapaxes(0, 1)
        agent.update(states, actions, (2 * actions - 1) * states[..., 0], states)
    assert agent.policy([[-0.6], [0.6]]).tolist() == [[0, 1]] * 2
    assert (agent.steps, agent.updates) == (960, 60)


def test_act_heeds_a_mask_and_explores_among_the_rest():
    agent = tq.DeepQ(tq.Space(1, 3), 0.5, runs=50, exploration=tq.exploration.Uniform(), **QUICK)
    assert set(agent.act(0, [True, False, True]).tolist()) == {0, 2}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action": 0}, r"action must have shape \[batch\] or \[1, batch\]"),
        ({"action": [0, 2]}, r"action\[1\] must be an index from 0 to 1"),
        ({"state": [0, 1, 1]}, r"state must have shape \[1, 2\]; got \[3\]"),
        ({"reward": [1, np.nan]}, r"reward\[1\] must be a finite number"),
        ({"mask": [1, 1], "next_mask": [[0, 0], [1, 1]]}, "next_state 1 has no admissible action"),
        ({"mask": [1, 0], "next_mask": [1, 1]}, "action 1 is not allowed in state 1"),
        ({"next_mask": [1, 1]}, "both mask and next_mask"),
    ],
)
def test_a_bad_minibatch_is_refused_and_changes_nothing(changes, message):
    agent = tq.DeepQ(SPACE, 0.5, network=Constant)
    with pytest.raises(InputError, match=message):
        agent.update(**BATCH | changes)
    assert agent.updates == 0 == agent.experience.samples
