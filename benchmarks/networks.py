"""How fast the neural learners are, and what their default settings learn."""

import runpy
import statistics
import time
from typing import Any

import numpy as np

import torchq as tq
from benchmarks import control, network_peers
from benchmarks.network_peers import EVERY, GAMMA, SCAN
from benchmarks.timing import Job, header, row, seconds
from torchq.app.jobs.resources import NETWORK_STEPS
from torchq.neural.updating import Updater
from torchq.training.losses import losses

RUNS = 8
ROUNDS = 5


def _ours(runs: int, acting: bool, device: str = "cpu", **options: Any) -> Job:
    source = tq.problems.cart_pole()
    agent = tq.RelativeDeepQ(source, GAMMA, runs=runs, **options).to(device)
    tq.train(agent, source, 1000, record=False)
    if acting:
        return lambda updates: lambda: tq.train(agent, source, updates * EVERY, record=False)
    update = Updater(agent.ensemble, agent.experience, agent.experience.memory(), agent.options.batch_size)
    return lambda updates: lambda: [update(1 + k) for k in range(updates)]


def _rates(jobs: list[tuple[Job, int]], updates: int) -> list[float]:
    """Updates of one network a second, for jobs of so many networks each."""
    for job, _ in jobs:
        job(SCAN)()
    times = [[seconds(job(updates)) for job, _ in jobs] for _ in range(ROUNDS)]
    columns = zip(jobs, zip(*times, strict=True), strict=True)
    return [runs * updates / statistics.median(column) for (_, runs), column in columns]


def speed() -> None:
    header("network updates a second", "runs", "torchq", "SB3", "JAX", "x SB3", "x JAX")
    for acting in True, False:
        for runs, updates in (1, 2000), (RUNS, 2000), (64, 300):
            peers = (network_peers.stable_baselines(acting), 1), (network_peers.jax_scan(runs, acting), runs)
            ours, baselines, jax = _rates([(_ours(runs, acting), runs), *peers], updates)
            name = "learning CartPole" if acting else "updates alone"
            row(name, runs, ours, baselines, jax, ours / baselines, ours / jax)


def on_a_gpu() -> None:
    header("network updates a second, learning CartPole", "runs", "CPU", "CUDA")
    for runs, width in (RUNS, 64), (64, 64), (512, 64), (RUNS, 512):
        jobs = [(_ours(runs, True, device, width=width, replay_size=10_000), runs) for device in ("cpu", "cuda")]
        row(f"width {width}", runs, *_rates(jobs, SCAN))


def _trained(source: Any, gamma: float) -> tuple[tq.DeepQ, float]:
    """With a seed that no default was chosen on."""
    started = time.perf_counter()
    agent = tq.RelativeDeepQ(source, gamma, runs=RUNS, seed=2027)
    tq.train(agent, source, NETWORK_STEPS)
    return agent, time.perf_counter() - started


def learning() -> None:
    header(f"{RUNS} runs of {NETWORK_STEPS:,} steps", "gamma", "mean", "each run", "seconds")
    for make in tq.problems.cart_pole, tq.problems.acrobot:
        for gamma in 0.99, control.GAMMA:
            agent, taken = _trained(make(), gamma)
            _show(f"{make.__name__}: return", gamma, make().returns(agent).mean(1).numpy(), taken)
    for make in tq.problems.access_control, tq.problems.queue:
        for gamma in 0.99, 0.999, 0.9999:
            agent, taken = _trained(make(), gamma)
            best, lost = losses(make(), gamma, agent.policy().numpy())
            _show(f"{make.__name__}: % lost", gamma, 100 * lost / abs(best), taken)
    simulators = {
        "queue_network.py: cost": runpy.run_path(str(control.EXAMPLES / "queue_network.py"))["network"],
        "lead_time.py: cost": runpy.run_path(str(control.EXAMPLES / "lead_time.py"))["shop"],
        "a wearing machine: cost": control.MACHINE,
        "a fishery: reward": control.SEA,
    }
    for name, source in simulators.items():
        agent, taken = _trained(source, 0.9999)
        _show(name, 0.9999, control.per_step(source, agent).numpy(), taken)


def _show(name: str, gamma: float, by_run: np.ndarray, taken: float) -> None:
    row(name, f"{gamma:g}", f"{by_run.mean():.4g}", " ".join(f"{value:.4g}" for value in np.sort(by_run)), taken)
