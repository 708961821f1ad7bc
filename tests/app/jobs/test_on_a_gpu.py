"""Whole jobs on a real GPU give what they give on the CPU."""

import pytest

import torchq as tq
from torchq.app.jobs import devices

from support import close
from support.commands import ROOT, run

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("unsaved_figures")]

JOBS = {
    "defaults": "steps=30000 runs=70",
    "sweeps": "algo=reldouble mdp=queue sampling=sync steps=300 runs=5",
    "counts": "algo=empirical mdp=gridworld steps=5000 runs=3",
    "simulator": f"algo=relq mdp=simulator mdp.path={ROOT}/examples/lead_time.py:shop steps=5000 runs=3",
    "environment": "algo=relq mdp=gym mdp.id=FrozenLake-v1 mdp.live=true steps=300 runs=2",
    "log": f"algo=relq log={ROOT}/examples/maintenance.csv runs=2",
}


def learned(folder):
    return tq.load(folder / "checkpoint.safetensors").q_values()


@pytest.mark.parametrize("name", JOBS)
def test_a_job_learns_what_it_does_on_the_cpu(name, tmp_path):
    for device in "cpu", "cuda":
        run(tmp_path / device, JOBS[name], f"device={device}", "gamma=0.9")
    close(learned(tmp_path / "cuda"), learned(tmp_path / "cpu"), 1e-6)


def test_a_checkpoint_goes_on_where_another_device_stopped(tmp_path):
    mdp = tq.problems.six_state()
    agent = tq.RelativeQ(mdp, 0.9, runs=40)
    unbroken = agent.remade()
    tq.train(unbroken, mdp, 3000)
    for device in "cuda", "cpu", "cuda":
        tq.train(agent.to(device), mdp, 1000)
        tq.save(agent, tmp_path / "agent")
        agent = tq.load(tmp_path / "agent")
    close(agent.q_values(), unbroken.q_values(), 1e-7)


def test_auto_takes_the_gpu_for_a_wide_job_and_leaves_it_for_a_narrow_one(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "GPU_WORK", 0)
    assert run(tmp_path / "wide", "steps=100 runs=20000 threads=1")["speed"]["backend"] == "fused-cuda"
    assert run(tmp_path / "narrow", "steps=100 runs=20 threads=1")["speed"]["backend"] == "fused-cpu"
