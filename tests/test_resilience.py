"""Resuming, signals, failures, sweeps and launchers."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
import yaml

import torchq as tq
from torchq import memory
from torchq.errors import StorageError

from support import same_state
from support.commands import ROOT, RUN, call, run, spawn, summary

JOB = "algo=reldouble mdp=queue runs=50 gamma=0.99"
KILLS = int(os.environ.get("TORCHQ_TEST_KILLS", "3"))


def test_resume_extends_a_run_and_its_curves(tmp_path):
    whole = run(tmp_path / "whole", f"{JOB} steps=1e4")
    run(tmp_path / "first", f"{JOB} steps=1e3")
    resumed = run(tmp_path / "second", f"resume={tmp_path / 'first'} steps=1e4 gamma=0.99")
    assert (
        same_state(tq.load(tmp_path / "whole"), tq.load(tmp_path / "second")) and resumed["errors"] == whole["errors"]
    )
    assert (tmp_path / "second" / "curves.csv").read_text() == (tmp_path / "whole" / "curves.csv").read_text()
    assert summary(tmp_path / "first")["steps"] == 1000
    for change in "gamma=0.9", "algo=q", "runs=51", "seed=1", "algo.gain=3", "steps=10", "mdp=garnet", "sampling=sync":
        assert f"{change} contradicts" in call(
            f"resume={tmp_path / 'first'}", change, f"hydra.run.dir={tmp_path / 'third'}"
        )


def test_resume_refuses_a_changed_model(tmp_path):
    tq.problems.queue(3).save(tmp_path / "model.csv")
    run(tmp_path / "first", f"mdp=file mdp.path={tmp_path / 'model.csv'} steps=100 runs=1")
    tq.problems.queue(3, arrival=0.2).save(tmp_path / "model.csv")
    assert "has changed" in call(f"resume={tmp_path / 'first'}", f"hydra.run.dir={tmp_path / 'second'}")


def test_no_run_overwrites_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(tmp_path / "taken", f"{JOB} steps=100")
    before = {path: path.read_bytes() for path in (tmp_path / "taken").iterdir()}
    assert "holds an earlier run" in call("steps=200", "hydra.run.dir=taken")
    assert before == {path: path.read_bytes() for path in (tmp_path / "taken").iterdir()}
    assert "error: " in call("steps=200", "hydra.run.dir=taken/summary.json/below")
    jobs = [subprocess.Popen([*RUN, "experiment=predict"], stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [job.wait() for job in jobs] == [0, 0] and len(list(tmp_path.glob("outputs/*/*/summary.json"))) == 2


def started(folder, line):
    """A job that has just written a new checkpoint."""
    path = folder / "checkpoint.safetensors"
    before = path.exists() and path.stat().st_mtime_ns
    job = subprocess.Popen(
        [*RUN, *line.split(), "wandb.mode=disabled", f"hydra.run.dir={folder}"],
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
    )
    while not path.exists() or path.stat().st_mtime_ns == before:
        assert job.poll() is None, job.stderr.read()
        time.sleep(0.01)
    return job


def test_a_run_killed_at_random_moments_resumes_to_the_unbroken_result(tmp_path):
    line, moments = f"{JOB} steps=1e12 checkpoint_seconds=0", random.Random(0)
    for stop in [signal.SIGKILL] * KILLS + [signal.SIGTERM, signal.SIGINT]:
        job = started(tmp_path, line)
        time.sleep(moments.uniform(0.1, 1))
        job.send_signal(stop)
        message, line = job.communicate(timeout=60)[1], f"resume={tmp_path}"
        assert stop == signal.SIGKILL or (
            job.returncode == 130 and "is saved; go on with resume=" in message and "Traceback" not in message
        )
    mdp, steps = tq.problems.queue(), tq.load(tmp_path).steps + 10
    run(tmp_path, f"{line} steps={steps}")
    whole = tq.RelativeDoubleQ(mdp, 0.99, runs=50)
    tq.train(whole, mdp, steps)
    assert steps > 1000 and same_state(whole, tq.load(tmp_path))


def test_a_second_resume_into_a_folder_is_refused(tmp_path):
    run(tmp_path, f"{JOB} steps=100")
    job = started(tmp_path, f"resume={tmp_path} steps=1e12")
    try:
        assert "another job is running" in call(f"resume={tmp_path}", "steps=200", f"hydra.run.dir={tmp_path}")
    finally:
        job.kill()
        job.communicate()


def test_a_job_that_slurm_restarts_goes_on(tmp_path, monkeypatch):
    run(tmp_path, f"{JOB} steps=100")
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
    assert "holds an earlier run" in call("steps=100", "wandb.mode=disabled", f"hydra.run.dir={tmp_path}")
    assert run(tmp_path, f"{JOB} steps=100")["settings"]["resume"] == str(tmp_path)


def test_a_preempted_job_goes_on_from_its_checkpoint(tmp_path):
    pytest.importorskip("hydra_plugins.hydra_submitit_launcher")
    line = f"-m {JOB} steps=1e7 checkpoint_seconds=0 wandb.mode=disabled hydra/launcher=submitit_local"
    sweep = subprocess.Popen([*RUN, *line.split(), f"hydra.sweep.dir={tmp_path}"], stdout=subprocess.DEVNULL)
    while not ((tmp_path / "0" / "checkpoint.safetensors").exists() and tq.load(tmp_path / "0").steps):
        assert sweep.poll() is None
        time.sleep(0.01)
    (worker,) = [
        child for child in psutil.Process(sweep.pid).children(True) if "submitit.core._submit" in child.cmdline()
    ]
    worker.send_signal(signal.SIGUSR2)
    assert sweep.wait(200) == 0
    assert summary(tmp_path / "0")["settings"]["resume"] == str(tmp_path / "0")
    whole = tq.RelativeDoubleQ(tq.problems.queue(), 0.99, runs=50)
    tq.train(whole, tq.problems.queue(), 1e7, record=False)
    assert same_state(whole, tq.load(tmp_path / "0"))


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("4:cpu,memory:/slurm/job/step", "cpu,memory/slurm/job/memory.limit_in_bytes"),
        ("0::/job/step", "job/memory.max"),
    ],
    ids=["version 1", "version 2"],
)
def test_the_limit_of_a_control_group_refuses_in_time(groups, file, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(f"1:pids:/\n{groups}\n")
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(f"{psutil.Process().memory_info().rss + 10**8}\n")
    monkeypatch.setattr(memory, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    with pytest.raises(ValueError, match=r"0\.1 GB is free; lower runs"):
        tq.RelativeQ(tq.Space(1000, 5), 0.9, runs=10_000)


@pytest.mark.parametrize("name", ["SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU"])
def test_slurms_limit_refuses_in_time(name, monkeypatch):
    monkeypatch.setenv(name, "500")
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "1")
    with pytest.raises(ValueError, match="GB is free; "):
        tq.RelativeQ(tq.Space(1000, 5), 0.9, runs=10_000)


def test_a_failure_in_wandb_costs_nothing(tmp_path, monkeypatch, capsys):
    def broken(**_):
        raise RuntimeError("no service")

    monkeypatch.setattr("wandb.init", broken)
    assert run(tmp_path, f"{JOB} steps=100 wandb.mode=offline")["steps"] == 100
    assert "W&B failed, so this run goes on without it: no service" in capsys.readouterr().err


def test_a_full_disk_during_training_keeps_the_checkpoint_and_the_results(tmp_path, monkeypatch, capsys):
    from torchq.training import checkpoint

    def filling(agent, *arguments, save=checkpoint.save):
        if agent.steps > 100:
            raise StorageError("cannot write the checkpoint: No space left on device")
        save(agent, *arguments)

    monkeypatch.setattr(checkpoint, "save", filling)
    said = call(*JOB.split(), "steps=1000", "checkpoint_seconds=0", "wandb.mode=disabled", f"hydra.run.dir={tmp_path}")
    assert "No space left" in said and tq.load(tmp_path).steps == 100 and summary(tmp_path)["steps"] == 1000
    assert "training goes on" in capsys.readouterr().err


def test_a_sweep_compares_its_jobs_and_survives_a_failed_one(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    said = call("-m", "algo=q,relq", "gamma=1,0.9", "steps=500", "runs=3", f"hydra.sweep.dir={tmp_path}")
    assert "1 of the sweep's jobs failed" in said and "algo=q gamma=1" in said
    header, *lines = (tmp_path / "comparison.csv").read_text().splitlines()
    assert (
        {"algo", "gamma", "sup"} <= set(header.split(","))
        and len(lines) == 3
        and (tmp_path / "comparison.png").exists()
    )
    runs = list(tmp_path.glob("*/wandb/offline-run-*/*.wandb"))
    assert len(runs) == 3 and all(tmp_path.name.encode() in path.read_bytes() for path in runs)
    assert "earlier sweep" in call("-m", "gamma=0.5,0.6", f"hydra.sweep.dir={tmp_path}")


def test_the_wandb_sweep_file_fits_the_program(tmp_path):
    sweep = yaml.safe_load((ROOT / "wandb_sweep.yaml").read_text())
    result = run(
        tmp_path,
        " ".join(f"{key}={values['values'][0]}" for key, values in sweep["parameters"].items()) + " steps=100 runs=2",
    )
    for key in sweep["metric"]["name"].split("."):
        result = result[key]
    assert result > 0 and (ROOT / sweep["program"]).exists() and "${args_no_hyphens}" in sweep["command"]


LOOPBACK_ONLY = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
RAY = (
    "hydra/launcher=ray +hydra.launcher.ray.init.include_dashboard=false "
    "+hydra.launcher.ray.init._node_ip_address=127.0.0.1"
)


@pytest.mark.parametrize("launcher", ["", "hydra/launcher=submitit_local", RAY])
def test_shards_merge_to_the_one_process_result(launcher, tmp_path):
    if launcher:
        pytest.importorskip(f"hydra_plugins.hydra_{'ray' if launcher == RAY else 'submitit'}_launcher")
    prefix = LOOPBACK_ONLY if launcher == RAY else []  # Ray looks for its own address on any network it can find
    if prefix and not (
        shutil.which("unshare")
        and subprocess.run([*prefix, sys.executable, "-c", ""], capture_output=True).returncode == 0
    ):
        pytest.skip("Ray is tested only in a network namespace, which needs unshare and ip")
    done = spawn(tmp_path, f"{JOB} steps=1e4 shards=3 wandb.mode=disabled hydra.run.dir=sharded {launcher}", prefix)
    assert done.returncode == 0, done.stderr
    whole = run(tmp_path / "whole", f"{JOB} steps=1e4")
    assert same_state(tq.load(tmp_path / "whole"), tq.load(tmp_path / "sharded"))
    assert summary(tmp_path / "sharded")["errors"]["sup"] == pytest.approx(whole["errors"]["sup"], rel=1e-12)
