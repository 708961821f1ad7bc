"""Stored formats, and what survives a failure."""

import json
import pickle
import sys
from pathlib import Path

import pytest
import safetensors
import safetensors.torch

import torchq as tq
from torchq.errors import StorageError
from torchq.training.shards import merged as merged_agents

from support import close, same_state, small_model
from support.commands import call, run, summary

DATA = Path(__file__).parent / "data"
SIX = tq.problems.six_state()


def test_version_1_agent_opens_whole():
    agent = tq.load(DATA / "agent-v1.safetensors")
    assert (type(agent), agent.gamma, agent.steps, agent.space.states, agent.space.minimize) == (
        tq.RelativeQ,
        0.5,
        1,
        ["a", "b"],
        True,
    )
    close(agent.estimate(), [[[0, 4], [0, 0]]])
    agent.update(0, 1, 8, 1)  # the second visit, with the step 1/3 and the baseline 1
    close(agent.estimate()[0, 0, 1], 4 + (8 - 1 - 4) / 3)


def test_version_1_run_resumes(tmp_path):
    resumed = run(tmp_path / "resumed", f"resume={DATA / 'run-v1.safetensors'} steps=300")
    whole = run(tmp_path / "whole", "algo=double mdp=queue mdp.n_states=3 runs=2 steps=300")
    assert resumed["errors"]["mse"] == pytest.approx(whole["errors"]["mse"])


def test_version_1_model_opens_whole():
    mdp = tq.MDP.load(DATA / "model-v1.npz")
    assert mdp.states == [1, 2, 3, 4, 5, 6]
    close(tq.solve(mdp, 0.8).v[0], 375.446478, 1e-8)


def test_every_kind_of_setting_is_kept(tmp_path):
    mdp = tq.problems.gridworld(["S.", ".G"])
    step = tq.steps.Switch(tq.steps.Polynomial(0.6), 0.01, 50)
    exploration = tq.exploration.Randomized([[0.1, 0.2, 0.3, 0.4]] * 4)
    agent = tq.RelativeQ(
        mdp,
        0.9,
        runs=2,
        step=step,
        exploration=exploration,
        mu=(0, 1),
        features=tq.bases.Tiles(1, 2),
        averaging=True,
        init=(0, 1),
    ).float()
    tq.train(agent, mdp, 30, seed=9)
    tq.save(agent, tmp_path / "agent")
    for copy in tq.load(tmp_path / "agent"), pickle.loads(pickle.dumps(agent)):
        assert copy.space.states == mdp.states and same_state(copy, agent)
    copy = tq.load(tmp_path / "agent")
    for each in agent, copy:
        tq.train(each, mdp, 100)
    assert same_state(copy, agent)


@pytest.mark.parametrize("kind", [tq.DoubleQ, tq.Sarsa, tq.RelativeZapQ, tq.RelativeTD])
def test_merged_shards_equal_one_process(kind):
    mdp = small_model()
    whole, *shards = (
        kind(mdp, 0.9, runs=runs, first_run=first, init="random") for runs, first in [(5, 0), (1, 0), (4, 1)]
    )
    expected, *histories = (tq.train(agent, mdp, 500) for agent in (whole, *shards))
    merged = tq.History.merged(histories)
    assert same_state(whole, merged_agents(shards))
    close(
        [merged["mse"], merged.standard_error("mse")],
        [expected["mse"].tolist(), expected.standard_error("mse").tolist()],
    )


def test_a_checkpoint_has_the_mode_of_any_other_file(tmp_path):
    tq.save(tq.RelativeQ(SIX, 0.9), tmp_path / "agent")
    (tmp_path / "other").touch()
    assert (tmp_path / "agent").stat().st_mode == (tmp_path / "other").stat().st_mode


def test_labels_that_outgrow_the_header_are_saved(tmp_path):
    states = [f"{k:080}" for k in range(1_500_000)]
    tq.save(tq.QLearning(tq.Space(len(states), 1, states=states), 0.9), tmp_path / "agent")
    assert tq.load(tmp_path / "agent").space.states == states


def edited(path, change):
    with safetensors.safe_open(path, "pt") as file:
        metadata, tensors = file.metadata(), {name: file.get_tensor(name) for name in list(file.keys())}
    change(metadata, tensors)
    safetensors.torch.save_file(tensors, path, metadata)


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


def with_settings_changed(path, change):
    def rewrite(metadata, _):
        attachment = json.loads(metadata["attachment"])
        change(attachment["options"])
        metadata["attachment"] = json.dumps(attachment)

    edited(path / "checkpoint.safetensors", rewrite)


def test_a_run_from_before_a_setting_existed_resumes(tmp_path):
    tq.problems.queue(3).save(tmp_path / "model.csv")
    run(tmp_path / "old", f"mdp=file mdp.path={tmp_path / 'model.csv'} steps=10 runs=1")

    def forget(options):
        del options["exact_labels"], options["confidence"], options["wandb"]["entity"], options["mdp"]["layout"]

    with_settings_changed(tmp_path / "old", forget)
    assert run(tmp_path / "new", f"resume={tmp_path / 'old'} steps=20")["confidence"] == 0.95


def test_todays_call_decides_what_is_sent(tmp_path, monkeypatch):
    run(tmp_path / "old", "steps=10 runs=1")
    with_settings_changed(tmp_path / "old", lambda options: options["wandb"].update(mode="offline", entity="another"))
    monkeypatch.setenv("WANDB_MODE", "disabled")
    assert call(f"resume={tmp_path / 'old'}", "steps=20", f"hydra.run.dir={tmp_path / 'new'}") is None
    sent = summary(tmp_path / "new")["settings"]["wandb"]
    assert (sent["mode"], sent["entity"], (tmp_path / "new" / "wandb").exists()) == ("disabled", None, False)


def test_a_checkpoint_never_causes_an_import(tmp_path, monkeypatch):
    (tmp_path / "own_lake.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    run(tmp_path / "old", "mdp=gym mdp.id=FrozenLake-v1 steps=10 runs=1")
    with_settings_changed(tmp_path / "old", lambda options: options["mdp"].update(id="own_lake:FrozenLake-v1"))
    said = call(f"resume={tmp_path / 'old'}", f"hydra.run.dir={tmp_path / 'new'}")
    assert "add mdp=gym mdp.id=own_lake:FrozenLake-v1" in said and "own_lake" not in sys.modules
    assert run(tmp_path / "new", f"resume={tmp_path / 'old'} steps=20 {said.partition(' add ')[2]}")["steps"] == 20


def test_a_write_that_fails_halfway_keeps_the_last_checkpoint(tmp_path):
    resource = pytest.importorskip("resource")
    tq.save(tq.RelativeQ(SIX, 0.9), tmp_path / "agent")
    larger, limits = tq.RelativeQ(SIX, 0.9, runs=1000), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(StorageError, match=r"cannot write .*agent: .*too large"):
            tq.save(larger, tmp_path / "agent")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert tq.load(tmp_path / "agent").runs == 1 and [path.name for path in tmp_path.iterdir()] == ["agent"]
