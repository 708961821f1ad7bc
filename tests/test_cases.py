"""Small inputs of the kinds that break MDP libraries, each with its answer worked out by hand."""

import math

import gymnasium
import numpy as np
import pytest
import torch

import torchq as tq
from torchq.algorithms import catalog

from support import close

CONTROL = [kind for name, kind in catalog().items() if "td" not in name and "sarsa" not in name]


@pytest.mark.parametrize("sampling", ["trajectory", "sync"])
@pytest.mark.parametrize("kind", [tq.RelativeQ, tq.RelativeDoubleQ, tq.RelativeZapQ])
def test_episodes_under_a_relative_rule(kind, sampling):
    mdp = tq.MDP.from_outcomes(
        [0, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 1], rewards=[1, 0, 1.5], terminated=[True, False, True], start=0
    )
    agent = kind(mdp, 0.9)
    tq.train(agent, mdp, 100_000, sampling=sampling)
    close(tq.solve(mdp, 0.9).q[0], [1, 1.35])
    close(agent.q_values()[0, 0], [1, 1.35], 1e-2)
    assert agent.policy()[0, 0] == 1


def test_values_are_not_short_of_a_constant():
    mdp = tq.MDP.from_arrays([[[0.5, 0.5]], [[0.25, 0.75]]], rewards=[[1], [3]])
    close(tq.solve(mdp, 0.99).v, [231.561461794, 234.219269103], 1e-11)


@pytest.mark.parametrize("gamma", [0, 0.999, 1 - 1e-9, 1 - 1e-15])
def test_no_iteration_cap(gamma):
    close(tq.solve(tq.MDP.from_arrays([[[1]]], rewards=[[1]]), gamma).v, [1 / (1 - gamma)], 1e-12)


@pytest.mark.parametrize("states", [4, 400])
def test_ties_end_policy_iteration(states):
    for seed in range(40 if states == 4 else 2):
        P = np.random.default_rng(seed).dirichlet(np.ones(states), (states, 3))
        exact = tq.solve(tq.MDP.from_arrays(P, rewards=np.ones((states, 3))), 0.9)
        close(exact.v, 10, 1e-12)
        assert not exact.policy.any()


MASKED = {"P": [[[0, 1], [1, 0]], [[0, 1], [0, 0]]], "rewards": [[-1, -3], [-2, 0]]}
MASKED_Q = [[-3, -4.5], [-4, -math.inf]]


def test_inadmissible_actions_in_the_solver():
    close(tq.solve(tq.MDP.from_arrays(**MASKED, mask=[[1, 1], [1, 0]]), 0.5).q, MASKED_Q)
    close(tq.solve(tq.MDP.from_arrays(MASKED["P"], costs=[[1, 3], [2, math.inf]]), 0.5).q, -np.array(MASKED_Q))
    with pytest.raises(ValueError, match=r"\(1,1\)"):
        tq.MDP.from_arrays(**MASKED)


@pytest.mark.parametrize("kind", CONTROL)
def test_no_learner_uses_an_inadmissible_action(kind):
    mdp = tq.MDP.from_arrays(**MASKED, mask=[[1, 1], [1, 0]])
    agent = kind(mdp, 0.5)
    tq.train(agent, mdp, 100_000)  # state 1 absorbs, so this also needs the trajectory to restart
    close(agent.q_values()[0], MASKED_Q, 1e-2)
    with pytest.raises(ValueError, match=r"\(1,1\) is inadmissible"):
        agent.update(1, 1, 0.0, 0)


@pytest.mark.parametrize("row", [[0.7, 0.2, 0.1], np.float32([0.1, 0.2, 0.7]), [0.333333] * 3])
def test_rounded_rows_are_renormalised(row):
    mdp = tq.MDP.from_arrays(np.tile(row, (3, 1, 1)), rewards=np.ones((3, 1)))
    close(mdp.outcomes.probability.sum(), 3, 1e-14)
    close(tq.solve(mdp, 0.9999).v, 1e4)


@pytest.mark.parametrize("row", [[0.5, 0.49, 0], [1.2, -0.2, 0], [math.nan, 0.5, 0.5], [math.inf, 0, 0]])
def test_wrong_rows_are_named(row):
    with pytest.raises(ValueError, match=r"\(2,0\)"):
        tq.MDP.from_arrays([[[1, 0, 0]], [[1, 0, 0]], [row]], rewards=np.ones((3, 1)))


def test_layout_is_never_guessed():
    P, R = np.array([np.eye(2), np.eye(2)]), [[1, 4], [2, 0]]
    close(tq.solve(tq.MDP.from_arrays(P, rewards=R), 0.5).v, [20 / 3, 16 / 3])
    close(tq.solve(tq.MDP.from_arrays(P.transpose(1, 0, 2), rewards=R, layout="ass"), 0.5).v, [20 / 3, 16 / 3])
    with pytest.raises(ValueError, match='layout="ass"'):
        tq.MDP.from_arrays(np.full((2, 3, 3), 1 / 3), rewards=np.ones((3, 2)))


def test_repeated_outcomes_keep_their_noise():
    mdp = tq.MDP.from_outcomes([0] * 3, [0] * 3, [0, 0, 1], [0.25, 0.25, 0.5], rewards=[0, 4, 2], terminated=[0, 0, 1])
    close(tq.solve(mdp, 0.5).v, [8 / 3, 0])
    targets = np.array([4 / 3, 16 / 3, 2])
    close(tq.theory.predict(tq.QLearning(mdp, 0.5), mdp).noise_covariance, [0.25, 0.25, 0.5] @ (targets - 8 / 3) ** 2)


def test_termination_belongs_to_the_transition():
    mdp = tq.MDP.from_outcomes([0, 1], [0, 0], [1, 0], [1, 1], rewards=[5, 1], terminated=[True, False])
    close(tq.solve(mdp, 0.5).v, [5, 3.5])
    for kind in tq.QLearning, tq.RelativeQ:
        agent = kind(mdp, 0.5)
        tq.train(agent, mdp, 100_000)
        close(agent.q_values().flatten(), [5, 3.5], 1e-3)


class Forever(gymnasium.Env):
    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 1.0, False, False, {}


@pytest.mark.parametrize("kind", [tq.QLearning, tq.RelativeQ])
def test_truncation_is_not_termination(kind):
    environment = tq.Environment(lambda: gymnasium.wrappers.TimeLimit(Forever(), 5))
    agent = kind(environment, 0.9, step=0.5)
    history = tq.train(agent, environment, 400)
    close(agent.q_values(), 10, 1e-6)
    assert history["return"][-1] == 5


@pytest.mark.parametrize("backend", ["fused", "torch"])
def test_greedy_exploration_breaks_ties_at_random(backend):
    mdp = tq.MDP.from_arrays(np.ones((1, 4, 1)), rewards=np.ones((1, 4)))
    agent = tq.QLearning(mdp, 0.5, runs=4000, exploration=tq.exploration.EpsilonGreedy(0))
    assert not agent.policy().any()
    tq.train(agent, mdp, 1, backend=backend)
    assert ((agent.estimate() > 0).sum((0, 1)) - 1000).abs().max() < 4 * math.sqrt(4000 * 0.25 * 0.75)


def test_periodic_chain():
    mdp = tq.MDP.from_arrays([[[0, 1]], [[1, 0]]], rewards=[[0], [6]])
    exact, agent = tq.solve(mdp, 1), tq.RelativeQ(mdp, 1)
    close([exact.average, *exact.v], [3, -1.5, 1.5])
    tq.train(agent, mdp, 100_000)
    close([agent.average_reward().item(), agent.estimate().flatten().diff().item()], [3, 3], 1e-3)


def test_saving_twice(tmp_path):
    agent = tq.QLearning(tq.Space(1, 1), 0, step=tq.steps.Harmonic(1, offset=0))
    for reward, expected in (2, 2), (4, 3), (9, 5):
        agent.update(0, 0, reward, 0)
        tq.save(agent, tmp_path / "agent")
        agent = tq.load(tmp_path / "agent")
        close(agent.estimate(), expected)


@pytest.mark.parametrize("kind", [tq.RelativeQ, tq.ZapQ])
def test_dependent_features(kind):
    mdp, generator = tq.problems.garnet(6, 2, 3), torch.Generator().manual_seed(0)
    independent = torch.randn(6, 2, 4, generator=generator).double()
    dependent = torch.cat([independent, independent @ torch.randn(4, 2, generator=generator).double()], -1)
    agents = [kind(mdp, 0.5, features=psi) for psi in (independent, dependent)]
    for agent in agents:
        tq.train(agent, mdp, 20_000)
    close(agents[1].q_values(), agents[0].q_values(), 1e-6)
    close(*(tq.theory.predict(agent, mdp).covariance for agent in agents), 1e-6)
