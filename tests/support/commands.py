"""Runs the command line, in this process (fast) or in one of its own."""

import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import torch

from torchq.app import cli

ROOT = Path(__file__).parents[2]
RUN = [sys.executable, str(ROOT / "run.py")]
SMALL = "steps=2000 runs=4"
JOB = "algo=reldouble mdp=queue runs=50 gamma=0.99"  # one with much state to lose


def call(*arguments):
    """The exit message, or None after success."""
    threads = torch.get_num_threads()
    handler = signal.getsignal(signal.SIGTERM)
    cli.SweepStart.folder = None
    try:
        with mock.patch.object(sys, "argv", ["torchq", *arguments]):
            cli.main()
    except SystemExit as stop:
        return stop.code
    finally:
        torch.set_num_threads(threads)
        signal.signal(signal.SIGTERM, handler)


def run(folder, line, *more):
    """Runs a job that must succeed, and returns its summary."""
    assert call("wandb.mode=disabled", *line.split(), *more, f"hydra.run.dir={folder}") is None
    return summary(folder)


def summary(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads((Path(folder) / "summary.json").read_text("utf-8"), parse_constant=refuse)


def spawn(folder, line, prefix=()):
    return subprocess.run([*prefix, *RUN, *line.split()], cwd=folder, capture_output=True, text=True, timeout=300)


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


def assert_one_line(said, message):
    assert said.startswith("error: ")
    assert message in said
    assert "\n" not in said


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def cell(text):
    """A CSV cell as a number where it is one, and None where it is empty."""
    try:
        return float(text)
    except ValueError:
        return text or None


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}
