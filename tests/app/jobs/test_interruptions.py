"""A training job that is killed, preempted, or left with no disk."""

import contextlib
import io
import os
import random
import signal
import subprocess
import time
import types

import psutil
import pytest

import torchq as tq
from torchq.errors import StorageError
from torchq.training import checkpoint

from support import same_state
from support.commands import (
    JOB,
    RUN,
    call,
    contents,
    run,
    started,
    summary,
)

pytestmark = pytest.mark.usefixtures("unsaved_figures")

KILLS = int(os.environ.get("TORCHQ_TEST_KILLS", "3"))


def unbroken(steps, **options):
    """The agent of `JOB`, trained from Python."""
    mdp = tq.problems.queue()
    agent = tq.RelativeDoubleQ(mdp, 0.99, runs=50)
    tq.train(agent, mdp, steps, **options)
    return agent


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """One run, stopped at random moments and resumed in turn. It has the last status and stderr for each signal."""
    run(tmp_path_factory.mktemp("compiled"), f"{JOB} steps=100")  # or every job is stopped while it compiles
    folder = tmp_path_factory.mktemp("stopped")
    line = f"{JOB} steps=1e12 checkpoint_seconds=0"
    moments = random.Random(0)
    endings = {}
    for stop in [signal.SIGKILL] * KILLS + [signal.SIGTERM, signal.SIGINT]:
        job = started(folder, line)
        time.sleep(moments.uniform(0.1, 1))
        job.send_signal(stop)
        said = job.communicate(timeout=60)[1]
        endings[stop] = types.SimpleNamespace(status=job.returncode, said=said)
        line = f"resume={folder}"
    return types.SimpleNamespace(folder=folder, endings=endings)


every_polite_signal = pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])


@every_polite_signal
def test_a_signal_ends_the_job_with_the_status_of_ctrl_c(stop, stopped):
    assert stopped.endings[stop].status == 130


@every_polite_signal
def test_a_signal_gets_the_way_to_resume_and_no_traceback(stop, stopped):
    assert "is saved; go on with resume=" in stopped.endings[stop].said
    assert "Traceback" not in stopped.endings[stop].said


def test_a_run_killed_at_random_moments_resumes_to_the_unbroken_result(stopped):
    steps = tq.load(stopped.folder).steps + 10
    assert steps > 1000, "it was stopped too early for the check to mean anything"
    run(stopped.folder, f"resume={stopped.folder} steps={steps}")
    assert same_state(unbroken(steps), tq.load(stopped.folder))


@pytest.fixture
def restarted(tmp_path, monkeypatch):
    """The folder of a job that Slurm has started again."""
    run(tmp_path, f"{JOB} steps=100")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    return tmp_path


def test_a_job_that_slurm_restarts_goes_on(restarted):
    assert run(restarted, f"{JOB} steps=100")["settings"]["resume"] == str(restarted)


def test_a_restart_does_not_take_over_another_commands_folder(restarted):
    before = contents(restarted)
    assert "holds an earlier run" in call("steps=100", "wandb.mode=disabled", f"hydra.run.dir={restarted}")
    assert contents(restarted) == before


def test_a_preempted_job_goes_on_from_its_checkpoint(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    line = f"-m {JOB} steps=1e7 checkpoint_seconds=0 wandb.mode=disabled hydra/launcher=submitit_local"
    folder = tmp_path / "0"
    sweep = subprocess.Popen([*RUN, *line.split(), f"hydra.sweep.dir={tmp_path}"], stdout=subprocess.DEVNULL)
    while not ((folder / "checkpoint.safetensors").exists() and tq.load(folder).steps):
        assert sweep.poll() is None
        time.sleep(0.01)
    children = psutil.Process(sweep.pid).children(True)
    (worker,) = [child for child in children if "submitit.core._submit" in child.cmdline()]
    worker.send_signal(signal.SIGUSR2)
    assert sweep.wait(200) == 0
    assert summary(folder)["settings"]["resume"] == str(folder)
    assert same_state(unbroken(1e7, record=False), tq.load(folder))


@pytest.fixture(scope="module")
def full_disk(tmp_path_factory):
    """A job whose disk fills after 100 steps."""
    folder = tmp_path_factory.mktemp("full")
    save = checkpoint.save

    def filling(agent, *arguments, **keywords):
        if agent.steps > 100:
            raise StorageError("cannot write the checkpoint: No space left on device")
        save(agent, *arguments, **keywords)

    line = f"{JOB} steps=1000 checkpoint_seconds=0 wandb.mode=disabled"
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stderr(io.StringIO()) as stderr:
        patch.setattr(checkpoint, "save", filling)
        error = call(*line.split(), f"hydra.run.dir={folder}")
    return types.SimpleNamespace(folder=folder, error=error, warnings=stderr.getvalue())


def test_a_full_disk_gets_a_warning_and_training_goes_on(full_disk):
    assert "training goes on" in full_disk.warnings


def test_a_full_disk_keeps_the_last_checkpoint(full_disk):
    assert tq.load(full_disk.folder).steps == 100


def test_a_full_disk_keeps_the_results(full_disk):
    assert summary(full_disk.folder)["steps"] == 1000


def test_a_full_disk_ends_the_job_with_its_error(full_disk):
    assert "No space left" in full_disk.error
