"""The step size that an agent picks for itself."""

import pytest

import torchq as tq
from torchq.training.losses import losses

SIX = tq.problems.six_state()


@pytest.mark.parametrize("gamma", [0.99, 0.999, 0.9999])
def test_the_default_gain_comes_from_the_models_second_eigenvalue(gamma):
    tuning = tq.RelativeQ(SIX, gamma, runs=300).resolved.tuning
    assert tuning.trajectory.gain == pytest.approx(1 / (1 - gamma * 0.3463174))
    assert tuning.source == "from the true model"


def test_with_no_model_the_step_needs_none():
    assert tq.RelativeQ(tq.Space(6, 4), 0.9999, runs=8).resolved.tuning.source == "needs no model"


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


@pytest.mark.parametrize(("slippery", "gamma"), [(False, 0.99), (True, 0.999)])
def test_a_free_loop_does_not_hold_the_values_up(slippery, gamma):
    mdp = tq.MDP.from_gymnasium("FrozenLake-v1", is_slippery=slippery)
    assert tq.train(tq.RelativeQ(mdp, gamma, runs=16), mdp, 1e6)["optimal"][-1] > 0.9
