"""Default learners, made with no knowledge of the model, on models where they are easily wrong."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.runtime.planning import bare
from torchq.training.losses import losses

from support import SIGMAS, close
from support import learning_models as models

KINDS = [tq.RelativeQ, tq.EmpiricalQ, tq.RelativeZapQ]
every_kind = pytest.mark.parametrize("kind", KINDS)


def trained(kind, mdp, gamma, runs=16):
    agent = kind(bare(mdp), gamma, runs=runs)
    tq.train(agent, mdp, 1e6, record=False)
    return agent


def values(agent):
    return agent.q_values().amax(2)


def worth(agent, mdp):
    best, lost = losses(mdp, agent.gamma, agent.policy().numpy())
    return best - lost


def assert_mean(sample, expected, most_error):
    error = float(sample.std()) / len(sample) ** 0.5
    assert error < most_error
    assert abs(float(sample.mean()) - expected) <= SIGMAS * error


@every_kind
def test_a_gamblers_chance_to_win(kind):
    chances = values(trained(kind, models.gambler(0.6), 1)).mean(1)
    assert (chances - 0.9661).abs().max() < 0.005


@pytest.mark.parametrize("kind", [tq.EmpiricalQ, tq.RelativeZapQ, tq.RelativeDoubleQ])
def test_a_gambler_plays_boldly_against_the_odds(kind):
    """The best policy is worth 0.3477. With 30 close and noisy bets, the bias of a maximum misleads `RelativeQ`."""
    mdp = models.gambler(0.35)
    assert worth(trained(kind, mdp, 1), mdp).mean() > 0.33


@every_kind
def test_a_long_patrol(kind):
    assert_mean(values(trained(kind, models.patrol(), 1, runs=32))[:, 0], 3992, 120)


@every_kind
@pytest.mark.parametrize("ending", [1e-3, 2e-5])
def test_rooms_that_are_seldom_left(kind, ending):
    assert_mean(values(trained(kind, models.rooms(3, ending), 1, runs=32))[:, 0], 1 / ending - 1, 0.07 / ending)


@every_kind
@pytest.mark.parametrize(("sure", "toll"), [(0.6, 0), (0.3, 0.5)])
def test_a_sure_amount_beats_a_gamble_that_may_absorb(kind, sure, toll):
    agent = trained(kind, models.sure_or_gamble(sure, toll), 0.999)
    assert (agent.policy()[:, 0] == 1).all()
    close(values(agent), [sure, 0])


@every_kind
def test_the_gamble_alone(kind):
    assert_mean(values(trained(kind, models.sure_or_gamble(None), 1))[:, 0], 0.5, 5e-4)


@every_kind
@pytest.mark.parametrize(("penalty", "added"), [(-1e6, 0), (0, 1e6)])
def test_a_huge_penalty_or_constant_leaves_the_small_differences(kind, penalty, added):
    agent = trained(kind, models.with_a_penalty(penalty, added), 0.8)
    assert (agent.policy() == 1).all()
    assert (values(agent) - 5 * added - torch.tensor([7.75, 8.25])).abs().max() < 0.03


@every_kind
def test_an_ending_that_comes_once_in_100_000_steps(kind):
    assert (values(trained(kind, models.rarely_ending(), 0.9)) - 9.9991).abs().max() < 0.002


@pytest.mark.parametrize("steps", [2000, 30_000, 100_000, 300_000])
def test_its_value_is_right_before_the_first_ending_and_just_after(steps):
    mdp = models.rarely_ending()
    agent = tq.RelativeQ(tq.Space(1, 1), 0.9, runs=200)
    tq.train(agent, mdp, steps, record=False)
    assert (values(agent) - 10).abs().max() < 0.2


@pytest.mark.parametrize("sampling", ["trajectory", "sync"])
def test_with_short_episodes_a_relative_rule_is_q_learning(sampling):
    mdp = tq.MDP.from_gymnasium("FrozenLake-v1")
    agents = [kind(mdp, 0.99, runs=8) for kind in (tq.RelativeQ, tq.QLearning)]
    for agent in agents:
        tq.train(agent, mdp, 100_000 if sampling == "trajectory" else 1500, sampling=sampling, record=False)
    close(agents[0].estimate(), agents[1].estimate(), 0 if sampling == "trajectory" else 1e-14)  # sweeps reorder sums


def test_a_policy_that_loops_by_mistake_does_not_wreck_the_values():
    """On the cliff the first episode is long, and the early greedy policies never end."""
    mdp = tq.problems.gridworld()
    agent = trained(tq.RelativeQ, mdp, 0.9999, runs=200)
    assert (values(agent)[:, mdp.initial.argmax()] + 12.992).abs().max() < 0.5


@pytest.mark.parametrize("kind", KINDS[:2])
@pytest.mark.parametrize(
    "mdp", [tq.problems.river(30), tq.problems.deep_sea(20), tq.problems.forest()], ids=["river", "sea", "forest"]
)
def test_a_distant_reward_is_found(kind, mdp):
    best = float(mdp.start @ tq.solve(mdp, 0.999).v)
    assert np.min(worth(trained(kind, mdp, 0.999), mdp)) > 0.99 * best


@pytest.mark.parametrize("gamma", [0.99, 0.9999, 1])
@pytest.mark.parametrize("name", ["cliff", "queue", "garnet"])
def test_defaults_find_the_optimal_policy(name, gamma):
    mdp = {"cliff": tq.problems.gridworld(), "queue": tq.problems.queue(), "garnet": tq.problems.garnet(seed=1)}[name]
    agent = tq.RelativeQ(mdp, gamma, runs=48)
    assert tq.train(agent, mdp, 1e6)["optimal"][-1] >= 0.9
    best, lost = losses(mdp, gamma, agent.policy().numpy())
    assert lost.max() < 0.01 * abs(best)


@pytest.mark.parametrize(("slippery", "gamma"), [(False, 0.99), (True, 0.999)])
def test_a_free_loop_does_not_hold_the_values_up(slippery, gamma):
    mdp = tq.MDP.from_gymnasium("FrozenLake-v1", is_slippery=slippery)
    assert tq.train(tq.RelativeQ(mdp, gamma, runs=16), mdp, 1e6)["optimal"][-1] > 0.9
