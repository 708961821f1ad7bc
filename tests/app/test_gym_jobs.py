"""The command line on Gymnasium environments."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec

import torchq as tq

from support import close
from support.commands import run
from support.own_environments import Dense, Endless, Reshaped


def run_own(folder, kind, **spec):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(gymnasium.registry, "Own-v0", EnvSpec("Own-v0", kind, **spec))
        return run(folder, "mdp=gym mdp.id=Own-v0 steps=50 runs=2")


@pytest.fixture(scope="module", params=[Reshaped, Dense])
def untrusted(request, tmp_path_factory):
    """The summary of a job on an environment whose table does not describe it."""
    return run_own(tmp_path_factory.mktemp("untrusted"), request.param, max_episode_steps=20)


def test_an_environment_with_a_wrong_table_is_trained_live_with_no_prediction(untrusted):
    assert untrusted["prediction"] is None


def test_a_short_live_job_is_advised_to_take_more_steps(untrusted):
    assert "try more steps" in untrusted["notes"][-1]


def test_a_live_job_is_not_advised_to_sample_synchronously(untrusted):
    assert "sync" not in " ".join(untrusted["notes"])


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("torchq.app.jobs.training_summary.PLAYED_STEPS", 1)
        return run_own(tmp_path_factory.mktemp("endless"), Endless)


def test_a_job_whose_episodes_never_end_reports_a_reward_per_step(endless):
    assert endless["reward"]["mean"] == 2


def test_a_job_whose_episodes_never_end_reports_no_return(endless):
    assert "return" not in endless


def test_the_returns_interval_is_over_runs(tmp_path):
    line = "algo=sarsa gamma=1 step=constant step.alpha=0.5 steps=12000 runs=100 seed=1"
    reported = run(tmp_path, f"mdp=gym mdp.id=CliffWalking-v1 {line}")["return"]
    returns = tq.Environment("CliffWalking-v1").returns(tq.load(tmp_path), 1)
    quantile = 1.984217  # of Student's t at 0.975, with 99 degrees of freedom
    half = quantile * returns.std() / 100**0.5
    close([reported[key] for key in ("low", "mean", "high")], returns.mean() + half * torch.tensor([-1, 0, 1]), 1e-6)


def test_the_share_of_optimal_runs_is_that_of_their_values(tmp_path):
    result = run(tmp_path, "mdp=gym mdp.id=FrozenLake-v1 gamma=1 runs=50")
    mdp = tq.MDP.from_gymnasium("FrozenLake-v1")
    best = tq.solve(mdp, 1).v
    optimal = [(tq.evaluate(mdp, policy, 1) > best - 1e-9).all() for policy in tq.load(tmp_path).policy()]
    assert result["policy"]["optimal_share"] == pytest.approx(np.mean(optimal))
