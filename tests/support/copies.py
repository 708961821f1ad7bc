"""Copies of the package, which a test may edit and run in a process of their own."""

import shutil
import subprocess
import sys

from support.commands import ROOT


def copy_of_the_package(folder):
    """Returns the copy's `torchq`. Its `conf` lies beside it, as in a checkout."""
    for name in "torchq", "conf":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    return folder / "torchq"


def output_of(folder, *arguments):
    """What Python prints when it is run in the folder."""
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
