"""What a checkpoint keeps, and what survives a failure."""

import json
import pickle
import subprocess
import sys

import pytest
import torch

import torchq as tq
from torchq.errors import StorageError

from support import same_state
from support.checkpoints import edited

SIX = tq.problems.six_state()
GRID = tq.problems.gridworld(["S.", ".G"])


@pytest.fixture
def elaborate():
    """A trained agent with every kind of setting."""
    agent = tq.RelativeQ(
        GRID,
        0.9,
        runs=2,
        step=tq.steps.Switch(tq.steps.Polynomial(0.6), 0.01, 50),
        exploration=tq.exploration.Randomized([[0.1, 0.2, 0.3, 0.4]] * 4),
        mu=(0, 1),
        features=tq.bases.Tiles(1, 2),
        averaging=True,
        init=(0, 1),
    ).float()
    tq.train(agent, GRID, 30, seed=9)
    return agent


@pytest.fixture(params=["saved", "pickled"])
def copy(request, elaborate, tmp_path):
    if request.param == "pickled":
        return pickle.loads(pickle.dumps(elaborate))
    tq.save(elaborate, tmp_path / "agent")
    return tq.load(tmp_path / "agent")


def test_a_copy_has_the_labels(copy):
    assert copy.space.states == GRID.states


def test_a_copy_has_the_state(elaborate, copy):
    assert same_state(copy, elaborate)


def test_a_copy_trains_on_with_every_kind_of_setting(elaborate, copy):
    for agent in elaborate, copy:
        tq.train(agent, GRID, 100)
    assert same_state(copy, elaborate)


def test_read_outs_keep_their_dtype_in_a_checkpoint(tmp_path):
    tq.save(tq.RelativeQ(SIX, 0.9).float(), tmp_path / "agent")
    assert tq.load(tmp_path / "agent").q_values().dtype == torch.float32


def test_a_checkpoint_has_the_mode_of_any_other_file(tmp_path):
    tq.save(tq.RelativeQ(SIX, 0.9), tmp_path / "agent")
    (tmp_path / "other").touch()
    assert (tmp_path / "agent").stat().st_mode == (tmp_path / "other").stat().st_mode


def test_labels_that_outgrow_the_header_are_saved(tmp_path):
    states = [f"{k:080}" for k in range(1_500_000)]
    tq.save(tq.QLearning(tq.Space(len(states), 1, states=states), 0.9), tmp_path / "agent")
    assert tq.load(tmp_path / "agent").space.states == states


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "cut off"),
        (lambda path: path.write_bytes(pickle.dumps({})), "cut off"),
        (lambda path: edited(path, lambda metadata, _: metadata.update(version="99")), "version 99"),
        (lambda path: edited(path, lambda _, tensors: tensors.pop("state.gain_visits")), "damaged"),
        (lambda path: edited(path, lambda _, tensors: tensors["state.gain_visits"].fill_(-1)), "gain_visits"),
        (lambda path: edited(path, lambda _, tensors: tensors["state.gain_visits"][0, 0].fill_(2**47)), "gain_visits"),
        (lambda path: edited(path, lambda _, tensors: tensors["state.steps_taken"].fill_(2**47)), "steps_taken"),
        (
            lambda path: edited(
                path,
                lambda metadata, _: metadata.update(
                    agent=json.dumps(json.loads(metadata["agent"])).replace("Agent:RelativeQ", "Agent:os.system")
                ),
            ),
            "not defined",
        ),
    ],
)
def test_a_damaged_file_gets_a_clear_error(damage, message, tmp_path):
    tq.save(tq.RelativeQ(SIX, 0.9), tmp_path / "agent")
    damage(tmp_path / "agent")
    with pytest.raises(ValueError, match=message):
        tq.load(tmp_path / "agent")


REPLACING = """
import itertools, os
for name in itertools.cycle(["40", "3"]):
    os.link(name, "next")
    os.replace("next", "checkpoint")
"""


def test_a_checkpoint_loads_whole_while_a_job_keeps_replacing_it(tmp_path):
    for name, size in ("3", 3), ("40", 40), ("checkpoint", 3):
        tq.save(tq.QLearning(tq.Space(size, 2), 0.5, init=size), tmp_path / name)
    seen = []
    with subprocess.Popen([sys.executable, "-c", REPLACING], cwd=tmp_path) as job:
        try:
            while seen.count(40) < 50:
                assert job.poll() is None
                agent = tq.load(tmp_path / "checkpoint")
                seen.append(agent.space.n_states)
                assert (agent.estimate() == seen[-1]).all()
        finally:
            job.kill()


def test_a_write_that_fails_halfway_keeps_the_last_checkpoint(tmp_path):
    resource = pytest.importorskip("resource")
    tq.save(tq.RelativeQ(SIX, 0.9), tmp_path / "agent")
    larger = tq.RelativeQ(SIX, 0.9, runs=1000)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(StorageError, match=r"cannot write .*agent: .*too large"):
            tq.save(larger, tmp_path / "agent")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert tq.load(tmp_path / "agent").runs == 1
    assert [path.name for path in tmp_path.iterdir()] == ["agent"]
