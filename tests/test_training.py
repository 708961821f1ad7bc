"""Accuracy with default settings, recording, and failure."""

import math
import signal

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.errors import DivergenceError
from torchq.runtime.state import RuleState
from torchq.training.losses import losses

from support import SIGMAS, assert_mse_matches, close, same_state

SIX = tq.problems.six_state()


@pytest.mark.parametrize(
    ("gamma", "trace", "q_error"), [(0.99, 1.476843e6, 17), (0.999, None, 1.6e3), (0.9999, 1.566415e6, 1.4e5)]
)
def test_relative_error_is_flat_in_gamma_while_q_learnings_grows(gamma, trace, q_error):
    agent = tq.RelativeQ(SIX, gamma, runs=300)
    history = tq.train(agent, SIX, 1e6)
    assert (
        agent.resolved.tuning.trajectory.gain == pytest.approx(1 / (1 - gamma * 0.3463174))
        and agent.resolved.tuning.source == "from the true model"
    )
    assert abs(history["sup"][-1] - 0.56) < 0.03 + SIGMAS * history.standard_error("sup")[-1]
    assert_mse_matches(agent, tq.theory.predict(agent, SIX), trace)
    assert tq.train(tq.QLearning(SIX, gamma, runs=20), SIX, 1e6)["sup"][-1] == pytest.approx(q_error, rel=0.3)


@pytest.mark.parametrize("gamma", [0.99, 0.9999, 1])
@pytest.mark.parametrize("name", ["cliff", "queue", "garnet"])
def test_defaults_find_the_optimal_policy(name, gamma):
    mdp = {"cliff": tq.problems.gridworld(), "queue": tq.problems.queue(), "garnet": tq.problems.garnet(seed=1)}[name]
    agent = tq.RelativeQ(mdp, gamma, runs=48)
    assert tq.train(agent, mdp, 1e6)["optimal"][-1] >= 0.9
    best, lost = losses(mdp, gamma, agent.policy().numpy())
    assert lost.max() < 0.01 * abs(best)


def test_the_papers_gain_is_too_small_for_a_long_path():
    mdp = tq.problems.gridworld()
    assert tq.train(tq.RelativeQ(mdp, 0.99, runs=8, gain="paper"), mdp, 1e6)["optimal"][-1] == 0


def test_with_no_model_the_step_needs_none_and_the_mask_is_taken_on():
    mdp, agent = tq.problems.queue(5), tq.RelativeQ(tq.Space(6, 4), 0.9999, runs=8)
    assert agent.resolved.tuning.source == "needs no model"
    assert tq.train(agent, SIX, 1e5)["optimal"][-1] == 1 and agent.estimate()[0, 0, 3] == -math.inf
    with pytest.raises(ValueError, match="6 states and 4 actions"):
        tq.train(agent, mdp, 10)


def test_balanced_speedy_survives_uneven_visits():
    mdp = tq.problems.garnet(10, 2, 2, seed=2)
    assert tq.train(tq.SpeedyQ(mdp, 0.99, runs=8), mdp, 1e6)["sup"][-1] < 3
    with pytest.raises(DivergenceError):
        tq.train(tq.SpeedyQ(mdp, 0.99, runs=48, balanced=False), mdp, 1e6)


def test_the_history_measures_what_it_says():
    agent = tq.RelativeQ(SIX, 0.9, runs=50)
    history, exact = tq.train(agent, SIX, 150), tq.solve(SIX, 0.9)
    error = (agent.estimate() - (exact.q - exact.q[SIX.mask].mean() / 1.1))[:, SIX.mask]
    expected = {
        "sup": error.abs().amax(1),
        "span": error.amax(1) - error.amin(1),
        "mse": error.square().sum(1),
        "optimal": (agent.policy() == exact.policy).all(1).double(),
    }
    for name, values in expected.items():
        close([history[name][-1], history.standard_error(name)[-1]], [values.mean(), values.std() / 50**0.5])
    close(
        losses(SIX, 0.9, agent.policy().numpy()).lost,
        [(exact.v - tq.evaluate(SIX, policy, 0.9)).mean() for policy in agent.policy()],
    )
    assert 0 < history["optimal"][-1] < 1 and history.updates == 50 * 150


def test_unreachable_pairs_count_in_the_limit_but_not_in_the_error():
    mdp = tq.MDP.from_arrays([[[1, 0]], [[1, 0]]], rewards=[[1], [5]], start=0)
    agent = tq.RelativeQ(mdp, 0.5, runs=3, init=(0, 100), step=0.5)
    assert tq.train(agent, mdp, 200)["sup"][-1] < 1e-9 and agent.estimate()[:, 0].std() > 1


def test_seeds():
    agents = [tq.RelativeQ(SIX, 0.9, runs=2) for _ in range(3)]
    for agent, seed in zip(agents, [1, 1, 2], strict=True):
        tq.train(agent, SIX, 100, seed=seed)
    assert (
        same_state(*agents[:2])
        and len(torch.cat([agent.estimate() for agent in agents[1:]]).flatten(1).unique(dim=0)) == 4
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"step": 2.5}, "step size, which starts at 2.5"), ({"step": 0.9, "delta": 80}, "delta = 80")],
)
def test_a_diverging_run_stops_and_names_the_cause(options, cause):
    agent = tq.RelativeQ(SIX, 0.99, **options)
    with pytest.raises(DivergenceError, match=cause):
        tq.train(agent, SIX, 1e9)
    assert agent.steps < 1e5


def test_ctrl_c_leaves_the_agent_whole(monkeypatch):
    stopped, whole, advanced = tq.RelativeQ(SIX, 0.9), tq.RelativeQ(SIX, 0.9), RuleState.count_steps

    def interrupted(state, steps):  # after the loop has changed the tables, and before the steps are counted
        signal.raise_signal(signal.SIGINT)
        return advanced(state, steps)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(RuleState, "count_steps", interrupted)
        tq.train(stopped, SIX, 1000)
    tq.train(stopped, SIX, 1000 - stopped.steps)
    tq.train(whole, SIX, 1000)
    assert same_state(stopped, whole)


def test_many_actions_and_uneven_outcome_counts():
    random = np.random.default_rng(0)
    P = np.eye(40)[random.integers(40, size=(40, 11))]
    P[0] = 1 / 40
    mdp = tq.MDP.from_arrays(P, rewards=random.random((40, 11)))
    assert tq.train(tq.RelativeQ(mdp, 0.9, gain=5), mdp, 2e6)["sup"][-1] < 0.02


@pytest.mark.parametrize(("slippery", "gamma"), [(False, 0.99), (True, 0.999)])
def test_a_free_loop_does_not_hold_the_values_up(slippery, gamma):
    mdp = tq.MDP.from_gymnasium("FrozenLake-v1", is_slippery=slippery)
    assert tq.train(tq.RelativeQ(mdp, gamma, runs=16), mdp, 1e6)["optimal"][-1] > 0.9
    never_ends = losses(mdp, gamma, np.array([[3, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 0, 0]]))
    close(never_ends.lost, never_ends.best)


@pytest.mark.parametrize(("gamma", "ending"), [(0.9, 1e-3), (0.9, 1e-5)])
def test_q_is_recovered_when_episodes_rarely_end(gamma, ending):
    mdp = tq.MDP.from_outcomes([0, 0], [0, 0], [0, 0], [1 - ending, ending], rewards=[1, 1], terminated=[0, 1])
    agent = tq.RelativeQ(mdp, gamma, runs=8)
    tq.train(agent, mdp, 1e6)
    close(agent.q_values() * (1 - gamma * (1 - ending)), 1, 0.05)


def test_labels_in_another_order_are_refused():
    first, second = (
        tq.MDP.from_outcomes(["s"] * 2, actions, ["s"] * 2, [1, 1], rewards=[1, 0])
        for actions in (["a", "b"], ["b", "a"])
    )
    with pytest.raises(ValueError, match="action 0 is 'a', but in the model it is 'b'"):
        tq.train(tq.QLearning(first, 0.5), second, 1)


def test_only_exploration_can_change():
    agent = tq.QLearning(tq.Space(1, 2), 0.5, runs=50, init=[[0, 1]], exploration=tq.exploration.EpsilonGreedy(1))
    assert not agent.act(0).all()
    agent.exploration = tq.exploration.EpsilonGreedy(0)
    assert agent.act(0).all()
    with pytest.raises(ValueError, match="gamma is fixed"):
        agent.gamma = 0.9
