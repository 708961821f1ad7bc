"""Settings in a user's own YAML files count as if they were typed."""

import shutil

import pytest

import torchq as tq
from torchq.app.settings.schema import CONFIG_FOLDER

from support import same_state
from support.commands import (
    ROOT,
    call,
    run,
    summary,
)

pytestmark = pytest.mark.usefixtures("unsaved_figures")

INCLUDING = "defaults:\n  - config\n  - _self_\n"
MINE = "--config-dir mine --config-name job"
LOG = f"""log: {ROOT / "examples" / "maintenance.csv"}
columns: {{state: condition, action: decision, next_state: next week}}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine" / "experiment").mkdir(parents=True)


@pytest.fixture
def write(tmp_path):
    return lambda name, text: (tmp_path / "mine" / f"{name}.yaml").write_text(text)


@pytest.mark.parametrize("head", [INCLUDING, ""], ids=["including ours", "alone"])
@pytest.mark.parametrize("flags", [MINE, "-cp mine -cn job.yaml"])
def test_a_file_resumes_a_run_to_more_steps(flags, head, write):
    run("first", "gamma=0.9 steps=100 runs=2")
    write("job", f"{head}resume: first\nsteps: 3e2\n")
    result = run("second", flags)
    assert (result["steps"], result["gamma"]) == (300, 0.9)


def test_a_setting_that_contradicts_the_checkpoint_is_refused_even_if_it_is_the_default(write):
    run("first", "gamma=0.9 steps=100 runs=2")
    write("job", "resume: first\ngamma: 0.999\n")
    assert "gamma=0.999 contradicts" in call(*MINE.split(), "hydra.run.dir=second")


@pytest.mark.parametrize(
    ("choice", "algorithm"),
    [
        ("", "The empirical model"),
        ("algo: relq\n", "RelativeQ"),
        ("defaults:\n  - config\n  - override algo: relq\n", "RelativeQ"),
    ],
)
def test_a_files_log_is_replayed_only_if_it_names_an_algorithm(choice, algorithm, write):
    write("job", choice + LOG)
    assert run("out", MINE)["algorithm"] == algorithm


def test_a_file_cuts_a_job_into_shards(write):
    write("job", f"{INCLUDING}shards: 2\nruns: 4\nsteps: 100\nhydra:\n  run:\n    dir: sharded\n")
    assert call(*MINE.split(), "wandb.mode=disabled") is None
    run("whole", "runs=4 steps=100")
    assert same_state(tq.load("sharded"), tq.load("whole"))


def test_what_is_typed_wins(write):
    write("base", "seed: 5\nsteps: 7\n")
    write("job", "defaults: [base]\nalgo: q\ngamma: 0.5\nsteps: 10\nruns: ${steps}\nmdp: {n_states: 4}\n")
    result = run("out", f"{MINE} algo=double gamma=0.8 mdp=queue")
    assert [result[key] for key in ("algorithm", "gamma", "seed", "runs")] == ["DoubleQ", 0.8, 5, 10]
    assert result["model"]["states"] == 4


@pytest.mark.parametrize("choice", ["experiment=trial", "+experiment=trial"])
def test_an_experiment_file_may_hold_only_settings(choice, write):
    write("experiment/trial", "# @package _global_\ndefaults:\n  - override /algo: double\ngamma: 0.5\nsteps: 10\n")
    result = run("out", f"--config-dir mine {choice} runs=2")
    assert [result[key] for key in ("algorithm", "gamma", "steps")] == ["DoubleQ", 0.5, 10]


def test_a_study_of_ones_own_runs_its_trials(write):
    write("experiment/race", "vary: {algo: [q, double]}\npanels: [{draw: curves, measure: sup}]\n")
    write("job", "experiment: race\nsteps: 30\nruns: 2\n")
    assert [(row["trial"], row["step"]) for row in run("out", MINE)["results"]] == [("q", 30), ("double", 30)]


@pytest.mark.parametrize("line", ["algo=double mdp=gridworld step=switch", "experiment=delta_mu"])
def test_a_runs_own_config_repeats_it(line):
    first = run("first", f"{line} steps=50 runs=2")
    second = run("second", "--config-path first --config-name config")
    assert second["settings"] == first["settings"]


def test_a_typed_choice_replaces_one_that_a_file_spells_out():
    run("first", "algo=double mdp=queue algo.gain=3 steps=50 runs=2")
    result = run("second", "--config-path first --config-name config algo=q mdp=gridworld")
    assert (result["algorithm"], result["model"]["name"]) == ("QLearning", "gridworld")
    assert result["settings"]["algo"]["gain"] == 3, "a setting that every choice takes was lost"


def sweep_over_files(write, head):
    write("experiment/a", f"{head}gamma: 0.5\n")
    write("experiment/b", f"{head}gamma: 0.6\n")
    line = "--config-dir mine -m experiment=a,b steps=10 runs=1 wandb.mode=disabled hydra.sweep.dir=out"
    return call(*line.split())


def test_a_sweep_takes_each_experiment_files_settings(write):
    assert sweep_over_files(write, "# @package _global_\n") is None
    assert [summary(f"out/{k}")["gamma"] for k in range(2)] == [0.5, 0.6]


def test_a_sweep_over_files_with_no_package_line_asks_for_it(write):
    assert "@package _global_" in sweep_over_files(write, "")


def test_a_group_of_ones_own_is_read(write, tmp_path):
    (tmp_path / "mine" / "site").mkdir()
    write("site/a", "# @package _global_\nseed: 7\n")
    write("job", "defaults: [config, site: a, optional local: absent]\nsteps: 10\nruns: 1\n")
    assert run("out", MINE)["seed"] == 7


def test_a_default_value_pins_what_a_study_varies(write):
    write("experiment/race", "vary: {gamma: [0.5, 0.6]}\npanels: [{draw: curves, measure: sup}]\n")
    write("job", "experiment: race\ngamma: 0.999\nsteps: 30\nruns: 2\n")
    assert len(run("out", MINE)["results"]) == 1


def test_an_edited_copy_of_our_folder_is_read(tmp_path):
    shutil.copytree(CONFIG_FOLDER, "copy")
    (tmp_path / "copy" / "mdp" / "queue.yaml").write_text("name: queue\nn_states: 3\n")
    assert run("out", "--config-path copy mdp=queue steps=10 runs=1")["model"]["states"] == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gama: 0.9\n", "did you mean gamma"),
        ("gamma: [0.9\n", "job.yaml is not valid YAML"),
        ("hydra: null\n", "hydra is a group of settings"),
        ("- 1\n", "job.yaml must hold settings"),
        ("algo: nope\n", "algo must be one of"),
        ("experiment: {name: mine}\n", "has no panels"),
        ("experiment: {panels: [{draw: pie}]}\nsteps: 1\n", "a panel's draw must be one of"),
        ("experiment: {panels: [{draw: curves, measrue: mse}]}\n", "did you mean measure"),
    ],
)
def test_mistakes_get_one_line(text, message, write):
    write("job", text)
    said = call(*MINE.split(), "hydra.run.dir=out")
    assert message in said
    assert "\n" not in said


@pytest.mark.parametrize("sweep", [False, True])
def test_paths_are_meant_from_where_the_command_was_typed(sweep):
    tq.problems.queue(3).save("model.csv")
    place = "-m hydra.sweep.dir=out" if sweep else "hydra.run.dir=out/0"
    line = f"{place} hydra.job.chdir=true mdp=file mdp.path=model.csv steps=10 runs=1 wandb.mode=disabled"
    assert call(*line.split()) is None
    assert summary("out/0")["model"]["states"] == 3


def test_a_config_file_cannot_have_hydra_call_code(tmp_path):
    marker = tmp_path / "called"
    callback = {"_target_": "os.mkdir", "_args_": [str(marker)]}
    (tmp_path / "job.yaml").write_text(f"hydra: {{callbacks: {{mine: {callback}}}}}")
    said = call("--config-dir", str(tmp_path), "--config-name", "job", "steps=10", f"hydra.run.dir={tmp_path / 'out'}")
    assert said.startswith("error: ")
    assert not marker.exists()
