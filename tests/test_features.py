"""Bases, matrix gains and Zap."""

import numpy as np
import pytest
import torch

import torchq as tq
from torchq.errors import DivergenceError

from support import SIGMAS, close, dense

SIX = tq.problems.six_state()
POINTS = torch.tensor([[0.0], [0.5], [1.0]]).double()


@pytest.mark.parametrize(
    ("basis", "expected"),
    [
        (tq.bases.Polynomial(2), [[1, -1, 1], [1, 0, 0], [1, 1, 1]]),
        (tq.bases.Fourier(2), [[1, 1, 1], [1, 0, -1], [1, -1, 1]]),
        (tq.bases.Aggregation(2), [[1, 0], [0, 1], [0, 1]]),
        (tq.bases.Tiles(1, 2), [[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 0, 1]]),
        (tq.bases.Radial(2, (2 * np.log(3)) ** -0.5), [[0.75, 0.25], [0.5, 0.5], [0.25, 0.75]]),
    ],
)
def test_bases(basis, expected):
    close(basis(POINTS), expected)
    grid = tq.problems.gridworld()
    assert tq.QLearning(grid, 0.9, features=basis).weights().shape == (1, 4 * basis.size(grid))


@pytest.mark.parametrize(("matrix_gain", "direction"), [("none", [1, 2]), ([[1, 1], [0, 3]], [3, 6])])
def test_linear_steps_by_hand(matrix_gain, direction):
    agent = tq.QLearning(tq.Space(2, 1), 0.5, features=[[[1, 2]], [[0, 1]]], step=0.01, matrix_gain=matrix_gain)
    agent.update(0, 0, 100, 1)
    close(agent.weights()[0], direction)
    agent.update(0, 0, 0, 1)
    close(agent.weights()[0], np.array(direction) * (1 + 0.01 * (0.5 * direction[1] - direction[0] - 2 * direction[1])))


def test_the_covariance_gain_with_g_over_n_is_the_per_pair_step():
    table, linear = (
        tq.QLearning(SIX, 0.9, step=tq.steps.Harmonic(1, 0), **options)
        for options in ({}, {"features": tq.bases.OneHot(), "matrix_gain": "covariance"})
    )
    for agent in table, linear:
        tq.train(agent, SIX, 2000)
    close(linear.estimate(), table.estimate(), 1e-6)


@pytest.mark.parametrize("kind", [tq.RelativeQ, tq.RelativeZapQ])
def test_a_module_on_continuous_observations(kind, tmp_path):
    """The value of x is linear in x, so it can be learned exactly."""
    layer = torch.nn.Linear(1, 2)
    with torch.no_grad():
        layer.weight[:], layer.bias[:] = torch.tensor([[0.0], [1.0]]), torch.tensor([1.0, 0.0])
    agent, random = (
        kind(tq.Space(None, 2, bounds=([-1], [1])), 0.5, runs=2, features=layer, gain=3),
        np.random.default_rng(0),
    )
    for _ in range(500):
        x, action = random.uniform(-1, 1, (2, 1)), random.integers(2, size=2)
        agent.update(x, action, 3 * x[:, 0] + action, x / 2)
    q = agent.q_values([[0.0], [1.0]])
    close(q - q[:, :1, :1], [[0, 1], [4, 5]], 0.05)
    close(q[:, 0, 0], 1, 0.2)  # the constant carries the noise of the empirical mu
    tq.save(agent, tmp_path / "agent")
    with pytest.raises(ValueError, match="pass it again"):
        tq.load(tmp_path / "agent")
    assert tq.load(tmp_path / "agent", features=layer).policy([[0.3]]).tolist() == [[1], [1]]


def test_td_lambda_moves_from_the_td_root_to_the_projection():
    mdp, psi = tq.problems.garnet(6, 1, 2, seed=3), torch.linspace(0.2, 1, 6)[:, None].double()
    exact, law = tq.solve(mdp, 0.8).v, tq.theory.predict(tq.TD(mdp, 0.8), mdp).stationary_law[:, 0]
    close(
        tq.theory.predict(tq.TDLambda(mdp, 0.8, lam=1, features=psi), mdp).target,
        psi * ((law * exact) @ psi) / (law @ psi**2),
    )
    agent = tq.TDLambda(mdp, 0.8, lam=0.7, features=psi, runs=8)
    apart = (
        (tq.theory.predict(agent, mdp).target - tq.theory.predict(tq.TD(mdp, 0.8, features=psi), mdp).target)
        .abs()
        .max()
    )
    assert tq.train(agent, mdp, 1e6)["sup"][-1] < 0.1 * apart


def test_baird_diverges_and_says_why_while_zap_converges():
    mdp = tq.problems.baird()
    options = {
        "features": tq.problems.baird_features(),
        "init": (0, 10),
        "exploration": tq.exploration.Randomized([[6 / 7, 1 / 7]] * 7),
        "runs": 8,
    }
    with pytest.raises(DivergenceError, match=r"off-policy .* positive real part"):
        tq.train(tq.QLearning(mdp, 0.99, matrix_gain="none", **options), mdp, 1e6)
    assert tq.train(tq.ZapQ(mdp, 0.99, **options), mdp, 1e4)["q_sup"][-1] < 1e-2


@pytest.mark.parametrize(("mdp", "block"), [(SIX, 0), (tq.problems.garnet(6, 2, 3, seed=104), 0), (SIX, 1)])
def test_relative_zap_is_near_the_statistical_limit(mdp, block):
    agent = tq.RelativeZapQ(tq.Space(*mdp.shape), 0.9999, runs=200, block=block)
    history, least = tq.train(agent, mdp, 50_000), tq.theory.predict(agent, mdp).optimal_covariance.trace()
    assert 50_000 * (history["mse"][-1] - SIGMAS / 2 * history.standard_error("mse")[-1]) < 1.25 * least


@pytest.mark.parametrize("kind", [tq.ZapQ, tq.RelativeZapQ])
def test_zap_is_stable_with_rare_pairs_and_a_long_horizon(kind):
    rare = np.where(SIX.admissible, 1.0, 0) * [0.02, 1, 1, 1]
    agent = kind(SIX, 0.99999, runs=64, exploration=tq.exploration.Randomized(rare / rare.sum(1, keepdims=True)))
    history = tq.train(agent, SIX, 100_000)
    assert (
        history["q_sup"].max() < 2 * 100 / 1e-5
        and (agent.q_values()[:, 5, 2] / tq.solve(SIX, 0.99999).v[5] - 1).abs().median() < 0.01
    )


def test_zap_takes_blocks_for_large_tables():
    mdp = tq.problems.garnet(100, 3, 4)
    agent = tq.RelativeZapQ(mdp, 0.9999)
    assert agent.resolved.options.block and tq.train(agent, mdp, 1e6)["sup"][-1] < 0.03
    P, R = dense(mdp)
    close(
        agent.estimate()[0], R + 0.9999 * P @ agent.estimate()[0].numpy().max(1) - agent.average_reward().item(), 0.03
    )
