"""Files in version 1 of each format."""

import shutil
from pathlib import Path

import pytest

import torchq as tq

from support import close
from support.checkpoints import with_settings_changed
from support.commands import (
    run,
)

DATA = Path(__file__).parents[1] / "data"
AS_THEN = "algo.gain=paper exploration=uniform"  # what the defaults came to in the stored run


@pytest.fixture
def agent():
    return tq.load(DATA / "agent-v1.safetensors")


@pytest.fixture
def model():
    return tq.MDP.load(DATA / "model-v1.npz")


def test_an_agent_opens_with_its_settings(agent):
    assert (type(agent), agent.gamma, agent.steps) == (tq.RelativeQ, 0.5, 1)


def test_an_agent_opens_with_its_space(agent):
    assert (agent.space.states, agent.space.minimize) == (["a", "b"], True)


def test_an_agent_opens_with_its_values(agent):
    close(agent.estimate(), [[[0, 4], [0, 0]]])


def test_an_agent_goes_on_from_its_visits_and_baseline(agent):
    agent.update(0, 1, 8, 1)  # the second visit, with the step 1/3 and the baseline 1
    close(agent.estimate()[0, 0, 1], 4 + (8 - 1 - 4) / 3)


def test_a_run_resumes(tmp_path):
    resumed = run(tmp_path / "resumed", f"resume={DATA / 'run-v1.safetensors'} steps=300")
    whole = run(tmp_path / "whole", f"algo=double mdp=queue mdp.n_states=3 runs=2 steps=300 {AS_THEN}")
    assert resumed["errors"]["mse"] == pytest.approx(whole["errors"]["mse"])


def test_a_run_resumes_although_it_stored_null_for_how_to_read_files(tmp_path):
    shutil.copy(DATA / "run-v1.safetensors", tmp_path / "checkpoint.safetensors")
    with_settings_changed(tmp_path, lambda options: options.update(encoding=None, exact_labels=None))
    settings = run(tmp_path / "resumed", f"resume={tmp_path} steps=300")["settings"]
    assert (settings["encoding"], settings["exact_labels"]) == ("utf-8", False)


def test_a_model_opens_with_its_labels(model):
    assert model.states == [1, 2, 3, 4, 5, 6]


def test_a_model_opens_with_its_values(model):
    close(tq.solve(model, 0.8).v[0], 375.446478, 1e-8)
