"""`gain="paper"`, the one step size that comes from the true model."""

import pytest

import torchq as tq

SIX = tq.problems.six_state()


@pytest.mark.parametrize("gamma", [0.99, 0.999, 0.9999])
def test_the_papers_gain_comes_from_the_models_second_eigenvalue(gamma):
    tuning = tq.RelativeQ(SIX, gamma, runs=300, gain="paper").resolved.tuning
    assert tuning.trajectory.gain == pytest.approx(1 / (1 - gamma * 0.3463174))
    assert tuning.source == "from the true model"


def test_the_papers_gain_is_too_small_for_a_long_path():
    mdp = tq.problems.gridworld()
    agent = tq.RelativeQ(mdp, 0.99, runs=8, gain="paper", mu="uniform", exploration=tq.exploration.Uniform())
    assert tq.train(agent, mdp, 1e6)["optimal"][-1] == 0
