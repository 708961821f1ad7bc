"""Refuses a job that cannot fit in memory, before it allocates."""

from pathlib import Path

import psutil

from torchq.errors import TooLargeError

CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available() -> int:
    """Bytes that this process can still take, within its container's limit if it has one."""
    free = psutil.virtual_memory().available
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else "max"
    return int(free if limit == "max" else min(free, int(limit) - psutil.Process().memory_info().rss))


def require(size: float, job: str, remedy: str) -> None:
    if size > 2**24 and size > (free := available()):
        raise TooLargeError(f"{job} needs {size / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB is free; {remedy}")
