"""Whole commands, imports and figures included."""

import functools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import torchq as tq
from benchmarks import plain
from benchmarks.timing import header, median_seconds, row, seconds

RUN = Path(__file__).parents[1] / "run.py"
COMMANDS = (
    "gamma=0.9999",
    "gamma=0.9999 steps=1e7",
    "gamma=1.5",
    "sampling=sync",
    "algo=double exploration=softmax mdp=queue",
    "algo=relzap mdp=garnet",
    "features=fourier mdp=queue",
    "mdp=gym mdp.id=Taxi-v4 gamma=0.99",
    "mdp=garnet mdp.n_states=250 mdp.n_actions=4",
    "mdp=garnet mdp.n_states=1000000 mdp.n_actions=5",
    "algo=empirical mdp=garnet mdp.n_states=1000000 mdp.n_actions=4 runs=1 steps=1e8",
    "experiment=predict",
)
COMPILING = "runs=1 steps=3e5"  # far enough for the loops of every phase


def commands() -> None:
    header("python run.py ...", "runs x steps", "wall time (s)", "training (s)", "peak memory (GB)")
    with tempfile.TemporaryDirectory() as cache:
        row("gamma=0.9999, cold", *_run(COMMANDS[0], {"NUMBA_CACHE_DIR": cache}))
    for command in COMMANDS:
        _run(f"{command.replace('1000000', '1000')} {COMPILING}")
        row(command, *_run(command))
    mdp = tq.problems.six_state()
    job = plain.table(mdp, 0.9999, 1000)
    job(1)()
    row("plain Numba's loop alone", "1,000 x 1e+06", seconds(job(10**6)), "-", "-")
    with tempfile.TemporaryDirectory() as folder:
        agent = tq.RelativeQ(mdp, 0.9999, runs=1000)
        row(
            "one checkpoint of that job",
            "-",
            median_seconds(lambda: tq.save(agent, Path(folder) / "agent"), 9),
            "-",
            "-",
        )


def sources() -> None:
    """A user's own model, log and simulator, small and large. The first of two runs compiles."""
    header("python run.py ...", "runs x steps", "wall time (s)", "training (s)", "peak memory (GB)")
    examples = RUN.parent / "examples"
    with tempfile.TemporaryDirectory() as folder:
        for states, rows in (12, 5000), (3000, 2_000_000):
            table = np.random.default_rng(61).integers((states, 3, 10, states), size=(rows, 4))
            heading = "state,action,reward,next_state"
            np.savetxt(f"{folder}/{rows}_rows.csv", table, "%d", ",", header=heading, comments="")
        lines = [
            f"mdp=file mdp.path={examples}/inventory.csv horizon=52",
            "algo=exact mdp=garnet mdp.n_states=200000",
            "algo=exact mdp=garnet mdp.n_states=20000 horizon=52",
            f"log={folder}/5000_rows.csv",
            f"log={folder}/2000000_rows.csv",
            f"mdp={examples}/lead_time.py:shop",
            "mdp=mountain_car",
            "algo=reldqn mdp=access_control steps=20000",
        ]
        for line in lines:
            _run(line)
            row(line.replace(f"{folder}/", "").replace(f"{RUN.parent}/", ""), *_run(line))


def _run(command: str, environment: dict[str, str] | None = None) -> list[object]:
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, RUN, *command.split(), f"hydra.run.dir={folder}/run"],
            env=os.environ | (environment or {}),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        peak = _peak_memory(process)
        wall = time.perf_counter() - started
        path = Path(folder) / "run" / "summary.json"
        summary = json.loads(path.read_text()) if path.exists() else {}
    size = f"{summary['runs']:,} x {summary['steps']:.0e}" if "speed" in summary else "-"
    return [
        size if summary else "refused",
        wall,
        summary.get("speed", {}).get("seconds", "-"),
        peak / 1e9,
    ]


def _peak_memory(process: subprocess.Popen[bytes]) -> int:
    """Linux's high-water mark, read until the process ends. Its rusage would count the parent's memory too."""
    peak = 0
    while process.poll() is None:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        peak = max([peak, *(1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
        time.sleep(0.02)
    return peak


def start_up() -> None:
    """Commands that train for next to nothing, in turns with a bare import, once their loops are cached."""
    header("python run.py steps=1000 runs=1 ...", "seconds", "x `import torch`")
    lines = "gamma=0.9999", *(f"mdp=garnet mdp.n_states={states}" for states in (100, 1000, 10_000))
    program = [sys.executable, str(RUN), "steps=1000", "runs=1"]
    calls = [[sys.executable, "-c", "import torch"], *([*program, *line.split()] for line in lines)]
    with tempfile.TemporaryDirectory() as folder:
        run = functools.partial(subprocess.run, cwd=folder, check=True, capture_output=True)
        rounds = [[seconds(functools.partial(run, call)) for call in calls] for _ in range(4)]
    bare, *taken = map(statistics.median, zip(*rounds[1:], strict=True))
    for line, each in zip(lines, taken, strict=True):
        row(line, each, each / bare)


def reports() -> None:
    """What follows the training: the time from the last checkpoint to the finished report."""
    header("python run.py ...", "pairs", "training (s)", "prediction and report (s)")
    garnet = "mdp=garnet mdp.n_actions=4 runs=32 mdp.n_states="
    lines = ["gamma=0.9999", "algo.gain=[1,2,4,8,16,32,64,128] runs=32", "mdp=gym mdp.id=Taxi-v4 gamma=0.99 algo=relq"]
    lines += [f"{garnet}{states}" for states in (25, 75, 125, 250, 10_000)]
    lines += [f"{garnet}125 algo.gain=[1,2,4,8,16,32,64,128]", "mdp=garnet mdp.n_states=1000000"]
    for line in lines:
        with tempfile.TemporaryDirectory() as parent:
            for folder in Path(parent) / "compiling", Path(parent) / "timed":
                command = [sys.executable, str(RUN), *line.split(), f"hydra.run.dir={folder}"]
                subprocess.run(command, check=True, capture_output=True)
            summary = json.loads((folder / "summary.json").read_text())
            trained, reported = ((folder / name).stat().st_mtime for name in ("checkpoint.safetensors", "report.html"))
        row(line, f"{summary['model']['pairs']:,}", summary["speed"]["seconds"], reported - trained)
