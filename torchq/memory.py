"""Refuses a job that cannot fit in memory, before it allocates."""

from pathlib import Path

import numpy as np
import psutil
from numpy.typing import NDArray

from torchq.errors import TooLargeError

CACHE_LINE = 64
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available() -> int:
    """Bytes that this process can still take, within its container's limit if it has one."""
    free = psutil.virtual_memory().available
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    return int(free if limit == "max" else min(free, int(limit) - psutil.Process().memory_info().rss))


def require(size: float, job: str, remedy: str) -> None:
    if size > 2**24 and size > (free := available()):
        raise TooLargeError(f"{job} needs {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; {remedy}")


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    """Memory that starts on a cache line.

    NumPy asks the system for huge pages, which torch does not, and large tables need them.
    """
    block = np.empty(size + CACHE_LINE, np.uint8)
    start = -block.ctypes.data % CACHE_LINE
    return block[start : start + size]
