"""Runs the command line, in this process (fast) or in one of its own."""

import json
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import torch

from torchq.app import cli

ROOT = Path(__file__).parents[2]
RUN = [sys.executable, str(ROOT / "run.py")]


def call(*arguments):
    """The exit message, or None after success."""
    threads, handler = torch.get_num_threads(), signal.getsignal(signal.SIGTERM)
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
