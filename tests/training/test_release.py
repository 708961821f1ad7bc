"""What release 0.1.0 stored opens with the values that it had, and trains on as it would have."""

import json
import types
from pathlib import Path

import pytest

import torchq as tq
from torchq.algorithms import catalog

from support import close, rules
from support.commands import (
    run,
    summary,
)

STORED = Path(__file__).parents[1] / "data" / "release-0.1.0"
EXPECTED = json.loads((STORED / "expected.json").read_text())
every_checkpoint = pytest.mark.parametrize("name", EXPECTED)


def opened(name):
    return tq.load(STORED / name if name.startswith("command-line") else STORED / f"{name}.safetensors")


def assert_learned(agent, expected, tolerance):
    close(agent.q_values(), expected["q_values"], tolerance)
    assert agent.policy().tolist() == expected["policy"]


def test_every_released_algorithm_and_a_users_own_are_stored():
    released = [catalog()[name] for name in EXPECTED if name in catalog()]
    assert len(released) == 13
    assert {type(opened(name)) for name in EXPECTED} == {*released, rules.CautiousQ}


@every_checkpoint
def test_it_opens_as_its_algorithm_at_its_step(name):
    agent = opened(name)
    assert (type(agent).__name__, agent.steps) == (EXPECTED[name]["algorithm"], EXPECTED[name]["steps"])


@every_checkpoint
def test_it_opens_with_its_values(name):
    assert_learned(opened(name), EXPECTED[name], 1e-6 if name == "float32" else 1e-12)


@every_checkpoint
def test_it_trains_on_as_the_release_did(name):
    agent = opened(name)
    tq.train(agent, tq.MDP.load(STORED / f"model-{EXPECTED[name]['model']}.npz"), 200)
    assert_learned(agent, EXPECTED[name]["after_200_more"], 1e-4 if name == "float32" else 1e-8)


@pytest.fixture(scope="module", params=["command-line", "command-line-gym"])
def resumed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("resumed")
    run(folder, f"resume={STORED / request.param} steps=1200")
    return types.SimpleNamespace(name=request.param, folder=folder)


def test_a_run_resumes_from_the_command_line(resumed):
    assert_learned(tq.load(resumed.folder), EXPECTED[resumed.name]["after_200_more"], 1e-8)


def test_a_summary_still_has_the_releases_keys(resumed):
    assert set(summary(STORED / resumed.name)) <= set(summary(resumed.folder))
