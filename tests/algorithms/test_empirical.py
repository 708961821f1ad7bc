"""Counting outcomes, and solving the counts."""

import collections

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.errors import InputError
from torchq.rules import counting
from torchq.training import shards

from support import SIGMAS, assert_mse_matches, close, same_state, simulate, small_model

SIX = tq.problems.six_state()
WIDE = tq.problems.garnet(200, 3, 6, seed=5)  # its outcomes are hashed, and outgrow the first table


def fed(transitions, space, gamma, **options):
    agent = tq.EmpiricalQ(space, gamma, **options)
    for transition in transitions:
        agent.update(*transition)
    return agent


def test_it_solves_its_counts_by_hand():
    """From state 0, half the moves stay and pay 2 on average, and half end and pay 6."""
    agent = fed([(0, 0, 1, 0), (0, 0, 3, 0), (0, 0, 6, 0, True), (0, 0, 6, 0, True)], tq.Space(1, 1), 0.5)
    close(agent.q_values(), 4 / (1 - 0.25))


def test_on_a_continuing_problem_it_gives_h_and_the_average():
    agent = fed([(0, 0, 1, 1), (1, 0, 5, 0)], tq.Space(2, 1), 1)
    close(agent.average_reward(), 3)
    close(agent.estimate().flatten(), [2, 4])


def test_an_untried_action_is_never_preferred():
    agent = fed([(0, 1, -5, 0)], tq.Space(2, 3), 0.9)
    assert agent.policy()[0, 0] == 1
    assert agent.estimate().isfinite().all()


def test_a_move_into_a_state_with_no_future_is_left_out():
    close(fed([(0, 0, 1, 0), (0, 0, 1, 1)], tq.Space(2, 1), 0.9).q_values()[0, 0], 10)


def test_at_gamma_one_counts_with_no_single_average_still_give_a_policy():
    agent = fed([(0, 0, 1, 0), (1, 0, 2, 1), (1, 1, 3, 1)], tq.Space(2, 2), 1)
    assert agent.policy().tolist() == [[0, 1]]


@pytest.mark.parametrize("mdp", [small_model(), tq.problems.queue(5), WIDE], ids=["episodic", "costs", "wide"])
def test_it_agrees_with_fit_on_the_same_rows(mdp):
    log = simulate(mdp, 30_000, seed=2)
    agent = tq.EmpiricalQ(log, 0.99, runs=2)
    tq.train(agent, log)
    direct = tq.fit(log, 0.99)
    counted = tq.fit(agent.log(1), 0.99)
    close(agent.q_values()[1], direct.q)
    assert torch.equal(counted.visits, direct.visits)
    close(torch.stack(counted.q_interval()), torch.stack(direct.q_interval()))


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(counting, "SPARE_PER_RUN", (8, 8))


@pytest.mark.parametrize("backend", ["fused", "torch"])
@pytest.mark.parametrize("seed", range(3))
def test_the_counts_are_those_of_a_dictionary(seed, backend, little_room):
    random = np.random.default_rng(seed)
    state, next_state = random.integers(40, size=(2, 300)) ** 2 % 97
    reward = random.normal(1e6, 1, 300)
    log = tq.Log(np.append(state, range(97)), [0] * 397, np.append(reward, [0] * 97), np.append(next_state, [0] * 97))
    agent = tq.EmpiricalQ(log, 0.5)
    tq.train(agent, log, 300, backend=backend, record=False)
    paid = collections.defaultdict(list)
    for here, there, amount in zip(state, next_state, reward, strict=True):
        paid[here, there].append(amount)
    rows = agent.log().columns
    assert list(zip(rows.state, rows.next_state, strict=True)) == list(paid)
    assert rows.counts.tolist() == list(map(len, paid.values()))
    close(rows.reward.tolist(), list(map(np.mean, paid.values())), 1e-14)
    close(rows.scatter.tolist(), [len(amounts) * np.var(amounts) for amounts in paid.values()], 1e-7)


@pytest.fixture(scope="module")
def wide():
    agent = tq.EmpiricalQ(WIDE, 0.99, runs=6)
    tq.train(agent, WIDE, 5000, record=False)
    return agent


def test_the_room_in_the_table_changes_nothing(wide, little_room, tmp_path):
    agent = wide.remade()
    for steps in 700, 4300:
        tq.train(agent, WIDE, steps)
        tq.save(agent, tmp_path / "agent")
        agent = tq.load(tmp_path / "agent")
    assert same_state(agent, wide)


def test_shards_merge(wide):
    parts = [wide.remade(runs=runs, first_run=first) for first, runs in ((0, 1), (1, 5))]
    for part in parts:
        tq.train(part, WIDE, 5000, record=False)
    assert same_state(shards.merged(parts), wide)


def test_what_is_saved_grows_with_the_outcomes_seen(wide):
    seen = max(len(wide.log(run)) for run in range(wide.runs))
    assert wide.state_dict()["gain_entries"].shape == (wide.runs, seen + 1, 4)


@pytest.mark.parametrize(
    ("name", "place", "value"),
    [("gain_used", 0, 10**6), ("gain_entries", (0, 1, 0), 1e12), ("gain_entries", (0, 0, 0), 5), ("gain_used", 0, 3)],
)
def test_damaged_counts_are_refused(wide, name, place, value):
    state = {key: tensor.clone() for key, tensor in wide.state_dict().items()}
    state[name][place] = value
    with pytest.raises(InputError, match=r"gain_used|counts"):
        wide.remade().load_state_dict(state)


@pytest.fixture(scope="module")
def many():
    agent = tq.EmpiricalQ(SIX, 0.9999, runs=500)
    tq.train(agent, SIX, 30_000, record=False)
    return agent


def test_its_error_is_the_least_possible(many):
    assert_mse_matches(many, tq.theory.predict(many, SIX), trace=9.046397e5)


def test_its_intervals_cover_the_truth_with_no_model(many):
    exact = tq.solve(SIX, 0.9999)
    truth = float(exact.q[3, 1] - exact.v[3])
    intervals = [tq.fit(many.log(run), 0.9999).advantage_interval(0.8) for run in range(200)]
    covered = np.mean([low[3, 1] <= truth <= high[3, 1] for low, high in intervals])
    assert abs(covered - 0.8) < SIGMAS * (0.8 * 0.2 / 200) ** 0.5


def test_greedy_exploration_follows_the_counts_and_does_not_depend_on_reading_them():
    bandit = tq.MDP.from_arrays(np.ones((1, 2, 1)), rewards=[[0.0, 1.0]])
    agents = [tq.EmpiricalQ(bandit, 0.5, runs=4, exploration=tq.exploration.EpsilonGreedy(0.2)) for _ in range(2)]
    tq.train(agents[0], bandit, 5000, record=False)
    tq.train(agents[1], bandit, 5000, record=range(1, 100))
    assert same_state(*agents)
    share = tq.fit(agents[0].log(), 0.5).visits[0, 1] / 5000
    assert abs(share - 0.9) < SIGMAS * (0.9 * 0.1 / 5000) ** 0.5


@pytest.mark.parametrize("options", [{"gain": 2}, {"step": 0.1}, {"averaging": True}, {"features": np.ones((6, 2))}])
def test_options_that_mean_nothing_here_are_refused(options):
    with pytest.raises(InputError, match="does not take the option"):
        tq.EmpiricalQ(SIX, 0.9, **options)


def test_an_untrained_agent_has_no_log():
    with pytest.raises(InputError, match="counted nothing"):
        tq.EmpiricalQ(SIX, 0.9).log()
