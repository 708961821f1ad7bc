"""Going on from a checkpoint: what may change, and what the checkpoint has no say in."""

import sys

import pytest

import torchq as tq

from support import same_state
from support.checkpoints import with_settings_changed
from support.commands import JOB, assert_one_line, call, run, summary

pytestmark = pytest.mark.usefixtures("unsaved_figures")


@pytest.fixture(scope="module")
def jobs(tmp_path_factory, unsaved_figures):
    """A folder with a `whole` run, and the same run in two parts, `first` and `second`."""
    folder = tmp_path_factory.mktemp("jobs")
    run(folder / "whole", f"{JOB} steps=1e4")
    run(folder / "first", f"{JOB} steps=1e3")
    run(folder / "second", f"resume={folder / 'first'} steps=1e4 gamma=0.99")
    return folder


def test_a_resumed_run_has_the_unbroken_ones_state(jobs):
    assert same_state(tq.load(jobs / "whole"), tq.load(jobs / "second"))


def test_a_resumed_run_has_the_unbroken_ones_errors(jobs):
    assert summary(jobs / "second")["errors"] == summary(jobs / "whole")["errors"]


def test_a_resumed_run_has_the_unbroken_ones_curves(jobs):
    assert (jobs / "second" / "curves.csv").read_text() == (jobs / "whole" / "curves.csv").read_text()


def test_the_earlier_run_stays_as_it_was(jobs):
    assert summary(jobs / "first")["steps"] == 1000


@pytest.mark.parametrize(
    "change", ["gamma=0.9", "algo=q", "runs=51", "seed=1", "algo.gain=3", "steps=10", "mdp=garnet", "sampling=sync"]
)
def test_a_setting_that_contradicts_the_checkpoint_is_refused(change, jobs, tmp_path):
    assert f"{change} contradicts" in call(f"resume={jobs / 'first'}", change, f"hydra.run.dir={tmp_path}")


def test_resume_refuses_a_changed_model(tmp_path):
    tq.problems.queue(3).save(tmp_path / "model.csv")
    run(tmp_path / "first", f"mdp=file mdp.path={tmp_path / 'model.csv'} steps=100 runs=1")
    tq.problems.queue(3, arrival=0.2).save(tmp_path / "model.csv")
    assert "has changed" in call(f"resume={tmp_path / 'first'}", f"hydra.run.dir={tmp_path / 'second'}")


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


@pytest.fixture
def importing(tmp_path, monkeypatch):
    """A run whose stored environment names a module that could be imported."""
    (tmp_path / "own_lake.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    run(tmp_path / "old", "mdp=gym mdp.id=FrozenLake-v1 steps=10 runs=1")
    with_settings_changed(tmp_path / "old", lambda options: options["mdp"].update(id="own_lake:FrozenLake-v1"))
    yield tmp_path / "old"
    sys.modules.pop("own_lake", None)


def test_a_checkpoint_never_causes_an_import(importing, tmp_path):
    said = call(f"resume={importing}", f"hydra.run.dir={tmp_path / 'new'}")
    assert "add mdp=gym mdp.id=own_lake:FrozenLake-v1" in said
    assert "own_lake" not in sys.modules


def test_the_suggested_settings_allow_the_import(importing, tmp_path):
    suggested = call(f"resume={importing}", f"hydra.run.dir={tmp_path / 'new'}").partition(" add ")[2]
    assert run(tmp_path / "new", f"resume={importing} steps=20 {suggested}")["steps"] == 20


# A checkpoint may come from someone else, so it must not be able to read the environment.
INTERPOLATION = "${oc.env:TORCHQ_TEST_VARIABLE}"
VARIABLES_VALUE = "only-in-the-environment"


@pytest.fixture(scope="module")
def variable():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TORCHQ_TEST_VARIABLE", VARIABLES_VALUE)
        yield


@pytest.fixture(scope="module")
def interpolating(variable, tmp_path_factory):
    """The folder of a run that was resumed from settings which name the variable."""
    folder = tmp_path_factory.mktemp("interpolation")
    run(folder / "old", "steps=10 runs=1")

    def name_the_variable(options):
        options["encoding"] = INTERPOLATION
        options["columns"]["state"] = INTERPOLATION

    with_settings_changed(folder / "old", name_the_variable)
    run(folder / "new", f"resume={folder / 'old'} steps=20 wandb.mode=offline")
    return folder / "new"


def test_a_stored_interpolation_stays_text(interpolating):
    settings = summary(interpolating)["settings"]
    assert (settings["encoding"], settings["columns"]["state"]) == (INTERPOLATION, INTERPOLATION)


def test_a_stored_interpolation_brings_its_variable_into_no_file(interpolating):
    files = [path for path in interpolating.rglob("*") if path.is_file()]
    assert [path for path in files if VARIABLES_VALUE.encode() in path.read_bytes()] == []


def test_a_stored_interpolation_is_taken_literally_as_a_models_path(variable, tmp_path):
    tq.problems.queue(3).save(tmp_path / "model.csv")
    run(tmp_path / "old", f"mdp=file mdp.path={tmp_path / 'model.csv'} steps=10 runs=1")
    with_settings_changed(tmp_path / "old", lambda options: options["mdp"].update(path=f"{INTERPOLATION}.csv"))
    said = call(f"resume={tmp_path / 'old'}", f"hydra.run.dir={tmp_path / 'new'}")
    assert_one_line(said, f"{INTERPOLATION}.csv is not found")
