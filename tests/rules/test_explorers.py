"""Exploration that keeps a table of its own."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.errors import InputError
from torchq.runtime import adapted, readout

from support import SIGMAS, assert_mse_matches, close, same_state

LEAST = tq.exploration.LeastVisited()
OPTIMISTIC = tq.exploration.Optimistic()
UNIFORM = tq.exploration.Uniform()
RIVER = tq.problems.river(12)
BORDERLINE = tq.problems.queue(12)  # on which the counts of some runs are lopsided, and those of others are not


def trained(mdp, steps, kind=tq.RelativeQ, **options):
    agent = kind(mdp, 0.999, **options)
    tq.train(agent, mdp, steps, record=False)
    return agent


def visits(agent):
    return readout.visits(agent.rule_state).double()


def test_least_visited_takes_each_arm_of_a_bandit_equally_often():
    bandit = tq.MDP.from_arrays(np.ones((1, 5, 1)), rewards=[[0, 1, 2, 3, 4]])
    counts = visits(trained(bandit, 50_000, exploration=LEAST, runs=4))
    assert (counts / 10_000 - 1).abs().max() < 0.05


@pytest.mark.parametrize("exploration", [LEAST, OPTIMISTIC])
def test_untried_actions_come_first_and_at_random(exploration):
    space = tq.Space(1, 4, mask=[[True, False, True, True]])
    shares = tq.QLearning(space, 0.9, runs=3000, exploration=exploration).act(0).bincount() / 3000
    assert (shares - torch.tensor([1, 0, 1, 1]) / 3).abs().max() < SIGMAS * (2 / 9 / 3000) ** 0.5


@pytest.mark.parametrize("exploration", [LEAST, OPTIMISTIC])
def test_a_live_mask_is_kept(exploration):
    agent = tq.DoubleQ(tq.Space(1, 3), 0.9, runs=20, exploration=exploration)
    mask = [False, True, True]
    for _ in range(10):
        action = agent.act(0, mask)
        assert action.min() >= 1
        agent.update(0, action, 1.0, 0, next_mask=mask)


def test_the_default_finds_a_treasure_that_uniform_exploration_never_does():
    sea = tq.problems.deep_sea(20)
    assert visits(trained(sea, 100_000, runs=8))[:, -1, 1].min() > 10
    assert visits(trained(sea, 100_000, runs=8, exploration=UNIFORM))[:, -1, 1].max() == 0


def test_the_default_is_uniform_bit_for_bit_where_the_counts_are_even():
    mdp = tq.problems.six_state()
    default = trained(mdp, 40_000, runs=16)
    assert adapted.seeking_share(default.rule_state) == 0
    assert torch.equal(default.estimate(), trained(mdp, 40_000, runs=16, exploration=UNIFORM).estimate())


@pytest.fixture(scope="module")
def mixed():
    agent = trained(BORDERLINE, 40_000, runs=64)
    assert 0 < adapted.seeking_share(agent.rule_state) < 1
    return agent


@pytest.mark.parametrize("seeks", [False, True])
def test_a_run_is_the_same_alone_as_among_runs_that_explore_otherwise(mixed, seeks):
    run = int((mixed.exploration_seeks == seeks).nonzero()[0])
    alone = trained(BORDERLINE, 40_000, first_run=run).state_dict()
    for name, tensor in mixed.state_dict().items():
        assert len(tensor.shape) == 0 or len(tensor) != mixed.runs or torch.equal(tensor[run], alone[name][0]), name


def test_runs_that_switch_resume_bit_for_bit(mixed, tmp_path):
    agent = mixed.remade()
    for steps in 2500, 9999, 27_501:
        tq.train(agent, BORDERLINE, steps)
        tq.save(agent, tmp_path / "agent")
        agent = tq.load(tmp_path / "agent")
    assert same_state(agent, mixed)


@pytest.mark.parametrize("exploration", [None, LEAST, OPTIMISTIC])
def test_torch_equals_fused(exploration):
    mdp = tq.MDP.from_outcomes([0, 0, 1], [0, 0, 0], [0, 1, 0], [0.98, 0.02, 1], rewards=[1, 0, 3], start=0)
    mdp = mdp if exploration is None else tq.problems.deep_sea(3)
    fused = trained(mdp, 300, runs=6, exploration=exploration)
    eager = fused.remade()
    tq.train(eager, mdp, 300, backend="torch", record=False)
    assert exploration or adapted.seeking_share(eager.rule_state)
    close(eager.exploration_scores, fused.exploration_scores)
    close(eager.estimate(), fused.estimate())


def test_the_theory_predicts_runs_that_seek_from_their_shares_of_visits():
    agent = trained(RIVER, 300_000, tq.EmpiricalQ, runs=400)
    prediction = tq.theory.predict(agent, RIVER)
    assert "shares of visits" in prediction.notes[0]
    close(prediction.stationary_law, visits(agent).mean(0) / agent.steps, 1e-3)
    assert_mse_matches(agent, prediction)


def regrets(mdp, steps, exploration):
    earned = visits(trained(mdp, steps, runs=32, exploration=exploration)).flatten(1).numpy() @ mdp.mean_reward
    return steps * tq.solve(mdp, 1).average - earned


@pytest.mark.parametrize("size", [6, 12])
def test_optimism_loses_far_less_on_the_river_than_epsilon_greedy(size):
    river = tq.problems.river(size)
    best = min(regrets(river, 100_000, tq.exploration.EpsilonGreedy(epsilon)).mean() for epsilon in (0.1, 0.5, 0.9))
    assert regrets(river, 100_000, OPTIMISTIC).mean() < best / 10


def test_optimism_does_not_depend_on_the_unit_of_the_rewards():
    moves = np.array([[[0.9, 0.1], [0.2, 0.8]], [[0.5, 0.5], [0.05, 0.95]]])
    rewards = np.array([[1.0, 0.0], [2.0, 1.5]])
    models = [tq.MDP.from_arrays(moves, rewards=unit * rewards) for unit in (1, 2.0**20)]
    assert torch.equal(*(visits(trained(mdp, 5000, runs=4, exploration=OPTIMISTIC)) for mdp in models))


def test_no_covariance_is_claimed_under_optimism():
    prediction = tq.theory.predict(tq.RelativeQ(RIVER, 0.9, exploration=OPTIMISTIC), RIVER)
    assert prediction.covariance is None
    assert any("Optimistic" in note for note in prediction.notes)


@pytest.mark.parametrize("exploration", [LEAST, OPTIMISTIC])
def test_it_is_refused_on_policy_and_on_continuous_observations(exploration):
    with pytest.raises(InputError, match="values of its exploring policy"):
        tq.Sarsa(RIVER, 0.9, exploration=exploration)
    with pytest.raises(InputError, match="continuous observations"):
        tq.QLearning(tq.Space(None, 2, bounds=([0], [1])), 0.9, features=tq.bases.Fourier(), exploration=exploration)


def test_with_features_the_default_stays_uniform():
    assert type(tq.RelativeQ(RIVER, 0.9, features=tq.bases.Fourier()).exploration) is tq.exploration.Uniform


def test_a_state_whose_last_pair_is_out_of_range_is_refused():
    agent = tq.RelativeQ(RIVER, 0.9)
    with pytest.raises(InputError, match="exploration_last"):
        agent.load_state_dict(agent.state_dict() | {"exploration_last": torch.tensor([10**6])})
