"""algo=exact, and what is done when no algo is named."""

import csv

import pytest

import torchq as tq

from support.commands import assert_one_line, call, rows, run

pytestmark = pytest.mark.usefixtures("unsaved_figures")


@pytest.fixture
def file(tmp_path):
    (tmp_path / "model.csv").write_text(
        "state,action,next_state,probability,cost\n"
        "new,run,new,0.9,0\nnew,run,worn,0.1,0\nworn,run,worn,1,4\nworn,replace,new,1,22\n"
    )
    return f"mdp=file mdp.path={tmp_path / 'model.csv'}"


def test_a_model_file_is_solved_with_no_training(file, tmp_path):
    result = run(tmp_path / "run", f"{file} gamma=1")
    assert result["average"]["mean"] == pytest.approx(2)
    assert "solved exactly" in result["notes"][0]
    assert not (tmp_path / "run" / "checkpoint.safetensors").exists()
    with (tmp_path / "run" / "policy.csv").open() as table:
        assert [row["action"] for row in csv.DictReader(table)] == ["run", "replace"]


def test_a_horizon_is_solved_by_period(file, tmp_path):
    result = run(tmp_path / "run", f"{file} gamma=1 horizon=2")
    assert (result["horizon"], result["start_value"]) == (2, pytest.approx(4.2))
    assert [tuple(row.values()) for row in rows(tmp_path / "run" / "policy.csv")] == [
        ("0", "new", "run", "0.4"),
        ("0", "worn", "run", "8.0"),
        ("1", "new", "run", "0.0"),
        ("1", "worn", "run", "4.0"),
    ]
    assert (tmp_path / "run" / "policy.png").exists()


@pytest.mark.parametrize(
    "line", ["horizon=0", "algo=relq", "experiment=predict", "log=any.csv", "mdp=mountain_car", "resume=earlier"]
)
def test_a_horizon_is_refused_where_it_would_be_ignored(line, tmp_path):
    assert_one_line(call("horizon=5", line, "wandb.mode=disabled", f"hydra.run.dir={tmp_path / 'run'}"), "horizon")


def test_a_built_in_model_is_solved_on_request(tmp_path):
    assert run(tmp_path, "algo=exact mdp=deep_sea gamma=1")["start_value"] == pytest.approx(0.99)


def test_a_model_file_is_learned_if_the_command_speaks_of_training(file, tmp_path):
    assert run(tmp_path / "run", f"{file} steps=100")["algorithm"] == "RelativeQ"


@pytest.mark.parametrize(
    ("line", "kind"),
    [("", tq.EmpiricalQ), ("algo.gain=3", tq.RelativeQ), ("step=constant", tq.RelativeQ), ("algo=q", tq.QLearning)],
)
def test_an_environment_is_counted_unless_the_settings_need_a_step(line, kind, tmp_path):
    run(tmp_path, f"mdp=gym mdp.id=FrozenLake-v1 steps=100 runs=2 {line}")
    assert type(tq.load(tmp_path)) is kind


def test_an_environment_whose_counts_would_not_fit_gets_relq(tmp_path, monkeypatch):
    monkeypatch.setattr("torchq.app.jobs.choosing.COUNTS_MEMORY", 1000)
    assert run(tmp_path, "mdp=gym mdp.id=FrozenLake-v1 steps=100 runs=2")["algorithm"] == "RelativeQ"


def test_a_job_whose_algorithm_was_chosen_resumes(tmp_path):
    line = "mdp=gym mdp.id=FrozenLake-v1 runs=2"
    run(tmp_path / "first", f"{line} steps=100")
    resumed = run(tmp_path / "second", f"resume={tmp_path / 'first'} steps=3000")
    assert resumed["errors"] == run(tmp_path / "whole", f"{line} steps=3000")["errors"]
