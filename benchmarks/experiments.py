"""What a researcher's experiment costs: grids, earnings and schedules. And what autograd predicts."""

import runpy
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import torchq as tq
from benchmarks.timing import header, row, seconds

GAMMA = 0.9999
RUNS = 1024
UNIFORM = tq.exploration.Uniform()
GREEDY = tq.exploration.EpsilonGreedy(0.1)


def _job(kind: type, mdp: tq.MDP, steps: int, earnings: bool = False, **options: Any) -> Callable[[], object]:
    """Making the agent counts too."""
    gamma = 1 if mdp.episodic else GAMMA
    return lambda: tq.train(kind(mdp, gamma, **{"runs": RUNS} | options), mdp, steps, earnings=earnings)


def _compare(name: str, job: Callable[[], object], beside: Callable[[], object]) -> None:
    for each in job, beside:
        each()
    rounds = [(seconds(job), seconds(beside)) for _ in range(5)]
    row(
        name,
        *(statistics.median(column) for column in zip(*rounds, strict=True)),
        statistics.median(a / b for a, b in rounds),
    )


def batches() -> None:
    six = tq.problems.six_state()
    garnet = tq.problems.garnet(30, 4, 5, seed=21)
    cliff = tq.problems.gridworld()
    sixteen = np.geomspace(1, 100, 16)
    sarsa = {"step": 0.5, "exploration": GREEDY}
    header("1,024 runs", "seconds", "with one setting", "ratio")
    for name, mdp, steps in ("six_state", six, 10**6), ("six_state", six, 10**5), ("garnet 30 x 4", garnet, 3 * 10**5):
        grid = _job(tq.RelativeQ, mdp, steps, **tq.grid(64, gain=sixteen))
        _compare(f"16 gains, {name}, {steps:,} steps", grid, _job(tq.RelativeQ, mdp, steps, gain=10))
    every = _job(tq.RelativeQ, six, 10**6, gain=np.geomspace(1, 100, RUNS))
    _compare("1,024 gains, six_state, 1,000,000 steps", every, _job(tq.RelativeQ, six, 10**6, gain=10))
    deltas = _job(tq.RelativeQ, six, 10**6, **tq.grid(64, delta=sixteen / 25))
    _compare("16 deltas that tune their gains, likewise", deltas, _job(tq.RelativeQ, six, 10**6))
    epsilons = tq.grid(64, exploration=tq.exploration.EpsilonGreedy(sixteen / 200))
    plain = _job(tq.Sarsa, cliff, 10**5, **sarsa)
    _compare(
        "16 epsilons, SARSA on the cliff, 100,000 steps", _job(tq.Sarsa, cliff, 10**5, step=0.5, **epsilons), plain
    )
    falling = tq.exploration.EpsilonGreedy(tq.steps.Linear(0.2, 0.1, 50_000))
    _compare("A falling epsilon, likewise", _job(tq.Sarsa, cliff, 10**5, step=0.5, exploration=falling), plain)
    print()
    header("1,024 runs", "with earnings (s)", "without", "ratio")
    cells = [
        ("`relq`, six_state, 1,000,000 steps", tq.RelativeQ, six, 10**6, {"gain": 10, "exploration": UNIFORM}),
        ("`relq` by default, likewise", tq.RelativeQ, six, 10**6, {}),
        ("0.1-greedy `relq`, garnet 30 x 4, 200,000 steps", tq.RelativeQ, garnet, 200_000, {"exploration": GREEDY}),
        ("SARSA on the cliff, 100,000 steps", tq.Sarsa, cliff, 10**5, sarsa),
    ]
    for name, kind, mdp, steps, options in cells:
        _compare(name, _job(kind, mdp, steps, True, **options), _job(kind, mdp, steps, **options))


def autograd() -> None:
    """Steps times the MSE. A rule that is not relative starts at its target."""
    cautious = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "own_rule.py"))["CautiousQ"]
    six = tq.problems.six_state()
    queue = tq.problems.queue(8)
    header("2,000 runs of 1e6 steps", "model", "gamma", "predicted", "measured", "standard error", "predict (s)")
    cells = [
        ("`CautiousQ`", six, cautious, 0.8, {"gain": 5, "delta": 0}),
        ("relative `CautiousQ`", six, cautious, GAMMA, {"gain": 3}),
        ("relative `CautiousQ`", queue, cautious, GAMMA, {"gain": 30}),
        ("`SoftQ`, temperature 30", six, tq.SoftQ, 0.8, {"gain": 5, "temperature": 30}),
        ("`RelativeSoftQ`, temperature 30", six, tq.RelativeSoftQ, GAMMA, {"gain": 3, "temperature": 30}),
        ("`RelativeSoftQ`, temperature 1", queue, tq.RelativeSoftQ, GAMMA, {"gain": 30}),
    ]
    for name, mdp, kind, gamma, options in cells:
        agent = kind(mdp, gamma, runs=2000, exploration=UNIFORM, **options)
        taken = seconds(lambda agent=agent, mdp=mdp: tq.theory.predict(agent, mdp).trace)
        prediction = tq.theory.predict(agent, mdp)
        agent = agent if agent.options.delta else agent.remade(init=prediction.target)
        history = tq.train(agent, mdp, 10**6, record=1, earnings=False)
        measured = 1e6 * history["mse"].item(), 1e6 * history.standard_error("mse").item()
        row(name, "six_state" if mdp is six else "queue 8", str(gamma), prediction.trace, *measured, taken)
