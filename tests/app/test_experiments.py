"""Grids, earnings and a user's own code, from the command line."""

import json
import shutil
import types

import numpy as np
import pytest
import torch

import torchq as tq

from support import close, same_state
from support.commands import ROOT, assert_one_line, call, rows, run

pytestmark = pytest.mark.usefixtures("unsaved_figures")

CLIFF = "algo=sarsa mdp=gridworld gamma=1 step=constant exploration=epsilon_greedy"
GRID = f"{CLIFF} step.alpha=[0.1,0.5] exploration.epsilon=[0.05,0.2]"
OWN = "algo.caution=0.5 gamma=0.8 algo.gain=5 runs=4"


@pytest.fixture(scope="module")
def grid(tmp_path_factory, unsaved_figures):
    folder = tmp_path_factory.mktemp("grid")
    return types.SimpleNamespace(folder=folder, summary=run(folder, f"{GRID} runs=5 steps=6000 record=3"))


def test_lists_make_every_combination_and_each_equals_its_own_job(grid, tmp_path):
    alone = run(tmp_path, f"{GRID} runs=5 steps=6000 record=3 step.alpha=0.5 exploration.epsilon=0.05")
    results = grid.summary["results"]
    assert [(row["step_size"], row["epsilon"]) for row in results] == [(0.1, 0.05), (0.1, 0.2), (0.5, 0.05), (0.5, 0.2)]
    close(results[2]["return"], alone["while_learning"]["return"]["mean"])


def test_the_differences_are_from_the_best_setting_run_by_run(grid):
    returns = np.array([float(row["return"]) for row in rows(grid.folder / "runs.csv")]).reshape(4, 5)
    close([row["difference"] for row in grid.summary["results"]], returns.mean(1) - returns.mean(1).max())


def test_a_grids_curves_are_by_setting(grid):
    assert [row["step"] for row in rows(grid.folder / "curves.csv")] == ["2000", "4000", "6000"] * 4
    assert {row["epsilon"] for row in rows(grid.folder / "episodes.csv")} == {"0.05", "0.2"}


def test_a_grid_in_shards_or_resumed_equals_the_one_job(grid, tmp_path):
    run(tmp_path / "shards", f"{GRID} runs=5 steps=6000 record=3 shards=2")
    run(tmp_path / "first", f"{GRID} runs=5 steps=2000 record=1")
    run(tmp_path / "resumed", f"resume={tmp_path / 'first'} steps=6000 record=3")
    for name in "shards", "resumed":
        assert same_state(tq.load(grid.folder), tq.load(tmp_path / name))
        close(tq.load_history(tmp_path / name).per_run("regret"), tq.load_history(grid.folder).per_run("regret"))


def test_epsilon_takes_a_schedule(tmp_path):
    run(
        tmp_path,
        CLIFF,
        "exploration.epsilon={name:Linear,first:1,last:0.1,until:50}",
        "steps=100",
        "runs=2",
    )
    assert repr(tq.load(tmp_path).exploration.epsilon) == repr(tq.steps.Linear(1, 0.1, 50))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("record=[5,200] steps=100", "record has the step 200, which is past steps=100"),
        ("record=0", "record, if it is not auto or a list of steps, must be a whole number"),
        ("experiment=predict algo.gain=[1,2]", "takes one setting"),
        ("algo.gain=[2,2]", "lists a value twice"),
        ("algo=nowhere.py:Q", "there is no Python file at"),
        (f"mdp=file mdp.path={ROOT}/examples/own_rule.py", "mdp=file runs no code"),
        (f"algo={ROOT}/examples/own_rule.py:Cautious", "its agent classes are CautiousQ"),
        (f"algo={ROOT}/examples/own_rule.py algo.cation=1", "no setting algo.cation"),
    ],
)
def test_a_mistake_gets_one_line(line, message, tmp_path):
    assert_one_line(call(*line.split(), f"hydra.run.dir={tmp_path}"), message)


def test_a_comparison_gives_each_learner_the_same_exploration(tmp_path):
    line = "experiment=compare experiment.algos=[q,sarsa] mdp=gridworld gamma=1 step=constant step.alpha=0.5"
    found = run(tmp_path, f"{line} runs=40 steps=20000")
    q, sarsa, *_, paired = found["results"]
    assert q["measured"] < -45 < -32 < sarsa["measured"]
    assert 0 < paired["low"] < sarsa["measured"] - q["measured"] < paired["high"]
    assert not any("explored in different ways" in note for note in found["notes"])


@pytest.fixture
def logged(monkeypatch):
    """What a job gives to W&B."""
    entries = []
    mock = types.SimpleNamespace(
        id="x", log=entries.append, summary={}, define_metric=lambda *_, **__: None, finish=lambda **_: None
    )
    monkeypatch.setattr("wandb.init", lambda **_: mock)
    monkeypatch.setattr("wandb.Image", str)
    return entries


def test_wandb_gets_curves_by_setting_and_on_request_by_run(logged, tmp_path):
    run(tmp_path, "algo.gain=[2,5] runs=3 steps=100 record=2 wandb.per_run=2 wandb.mode=offline")
    history = tq.load_history(tmp_path)
    assert logged[1]["curves/sup/gain = 5"] == history["sup"][1, 1]
    assert logged[0]["runs/sup/gain = 5/1"] == history.per_run("sup")[4, 0]
    assert "runs/sup/gain = 5/2" not in logged[0]


@pytest.fixture(scope="module")
def own(tmp_path_factory, unsaved_figures):
    """A job with a rule and a model from one file."""
    folder = tmp_path_factory.mktemp("own")
    file = shutil.copy(ROOT / "examples" / "own_rule.py", folder)
    named = f"algo={file}:CautiousQ mdp={file}:machine"
    summary = run(folder / "out", f"{named} {OWN} steps=2000")
    return types.SimpleNamespace(file=file, named=named, folder=folder / "out", summary=summary)


def test_a_users_rule_gets_a_prediction_and_a_report(own):
    assert own.summary["prediction"]["rate"] == 1
    assert "CautiousQ on own_rule.py:machine" in (own.folder / "report.html").read_text()


def test_a_users_model_is_solved_by_default(own, tmp_path):
    assert run(tmp_path, f"mdp={own.file}:machine")["algorithm"] == "Exact solution"


@pytest.mark.parametrize(("given", "asked"), [("", "add algo="), ("algo={}:CautiousQ", "add mdp=own mdp.path=")])
def test_a_checkpoint_alone_runs_neither_file(own, given, asked, tmp_path):
    assert_one_line(call(f"resume={own.folder}", *given.format(own.file).split(), f"hydra.run.dir={tmp_path}"), asked)


def test_a_users_rule_in_shards_or_resumed_equals_the_one_job(own, tmp_path):
    run(tmp_path / "shards", f"{own.named} {OWN} steps=2000 shards=2")
    run(tmp_path / "first", f"{own.named} {OWN} steps=500")
    run(tmp_path / "resumed", f"{own.named} resume={tmp_path / 'first'} steps=2000")
    for name in "shards", "resumed":
        assert torch.equal(tq.load(tmp_path / name).estimate(), tq.load(own.folder).estimate())


def test_a_sweep_sets_a_users_rule_beside_ours_with_their_paired_difference(own, tmp_path):
    line = f"-m algo=q,{own.file}:CautiousQ gamma=0.8 steps=500 runs=4 wandb.mode=disabled hydra.sweep.dir={tmp_path}"
    assert call(*line.split()) is None
    ours, theirs = rows(tmp_path / "comparison.csv")
    close(float(theirs["sup_less_first"]), float(theirs["sup"]) - float(ours["sup"]))
    assert float(theirs["low"]) < float(theirs["sup_less_first"]) < float(theirs["high"])


def test_a_sweep_runs_no_code_that_a_checkpoint_in_its_folder_names(own, tmp_path):
    shard = tmp_path / "sweep" / "planted"
    file = tmp_path / "own_rule.py"
    shutil.copy(own.file, file)
    run(tmp_path / "made", f"algo={file} gamma=0.8 steps=10 runs=2 shards=2")
    shutil.copytree(tmp_path / "made" / "0", shard)
    file.write_text(f"open({json.dumps(str(tmp_path / 'ran'))}, 'w')")
    assert (
        call("-m", "seed=1,2", "steps=10", "runs=2", "wandb.mode=disabled", f"hydra.sweep.dir={shard.parent}") is None
    )
    assert not (tmp_path / "ran").exists()


def test_a_mistake_in_a_users_rule_gets_one_line_at_its_place(own, tmp_path):
    broken = tmp_path / "broken.py"
    broken.write_text((ROOT / "examples" / "own_rule.py").read_text().replace("self.caution * ", "self.cation * "))
    said = call(f"algo={broken}", "steps=10", "wandb.mode=disabled", f"hydra.run.dir={tmp_path / 'out'}")
    assert_one_line(said, f"{broken}, line ")
    assert "cation" in said


def test_a_users_rule_may_have_an_option_named_network(tmp_path):
    text = (ROOT / "examples" / "own_rule.py").read_text()
    (tmp_path / "rule.py").write_text(
        text.replace("caution: float = 0.25", 'caution: float = 0.25\n    network: str = ""')
    )
    summary = run(tmp_path / "out", f"algo={tmp_path}/rule.py algo.network=north steps=10 runs=1 backend=torch")
    assert summary["settings"]["algo"]["network"] == "north"
