"""Refuses a job that cannot fit in memory, before it allocates."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray

from torchq.errors import TooLargeError

CACHE_LINE = 64  # bytes

ALWAYS_FITS = 2**24  # bytes; for so few, the system is not asked
SLURM_MEGABYTE = 2**20  # bytes
GIGABYTE = 1e9  # bytes
CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def available() -> int:
    """Bytes that this process can still take, within the limits of its container or Slurm job."""
    limit = min([*_cgroup_limits(), *_slurm_limits()], default=math.inf)
    return int(max(0, min(psutil.virtual_memory().available, limit - psutil.Process().memory_info().rss)))


def _cgroup_limits() -> Iterator[int]:
    """The limits of the process's own control group and of each above it, in cgroups versions 1 and 2."""
    if not OWN_CGROUPS.exists():
        return
    for line in OWN_CGROUPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            group = Path(path.lstrip("/"))
            for folder in group, *group.parents:
                file = CGROUPS / controllers / folder / ("memory.limit_in_bytes" if controllers else "memory.max")
                with contextlib.suppress(OSError, ValueError):  # a container shows only part of the tree; or "max"
                    yield int(file.read_text())


def _slurm_limits() -> Iterator[int]:
    """Slurm can enforce these with no control group. They are in megabytes, and 0 means all of the node."""
    per_node = os.environ.get("SLURM_MEM_PER_NODE", "")
    if per_node.isdigit() and int(per_node):
        yield int(per_node) * SLURM_MEGABYTE
    per_cpu = os.environ.get("SLURM_MEM_PER_CPU", "")
    cpus = os.environ.get("SLURM_CPUS_ON_NODE", "1")
    if per_cpu.isdigit() and cpus.isdigit() and int(per_cpu):
        yield int(per_cpu) * int(cpus) * SLURM_MEGABYTE


def require(size: float, job: str, remedy: str) -> None:
    """Raises `TooLargeError`, naming the job and the remedy, unless `size` bytes are free."""
    if size <= ALWAYS_FITS:
        return
    free = available()
    if size > free:
        raise TooLargeError(
            f"{job} needs {size / GIGABYTE:,.1f} GB of memory and {free / GIGABYTE:,.1f} GB is free; {remedy}"
        )


def aligned_zeros[Scalar: np.generic](shape: tuple[int, ...], dtype: type[Scalar]) -> NDArray[Scalar]:
    """An array that starts on a cache line, and takes memory only as it is written to.

    NumPy asks the system for huge pages, which torch does not, and large tables need them.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    block = np.zeros(size + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + size].view(dtype).reshape(shape)
