"""A job's output folder, which no other job may share."""

import contextlib
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
from omegaconf import OmegaConf

from torchq.errors import InputError, StorageError
from torchq.files.writing import write_text

SUMMARY_VERSION = 2
REQUEUE_WAIT = 120  # seconds, for the job that was preempted to write its last checkpoint
RESULTS = "config.yaml", "summary.json", "curves.csv", "policy.csv", "report.html", "checkpoint.safetensors"


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.requeued = False  # whether what the folder holds may come from this same job, before it was stopped

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    def __str__(self) -> str:
        return str(self.path.relative_to(Path.cwd()) if self.path.is_relative_to(Path.cwd()) else self.path)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps every other job out for as long as this one lives."""
        lock = filelock.FileLock(self / ".lock", timeout=REQUEUE_WAIT if self.requeued else 0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"another job is running in {self}; wait for it, or choose another hydra.run.dir"
            ) from None
        except OSError as error:
            raise StorageError(f"cannot write to {self}: {error.strerror}") from None
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                (self / ".lock").unlink()
            lock.release()

    def claim(self, options: dict[str, Any], resuming_here: bool = False) -> None:
        """Takes the folder by creating config.yaml, which only one process can do."""
        settings = OmegaConf.to_yaml(options)
        if self.requeued and (self / "config.yaml").exists():
            resuming_here |= (self / "config.yaml").read_text("utf-8") in (settings, "")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if not resuming_here:
                if any((self / name).exists() for name in RESULTS):
                    raise FileExistsError
                (self / "config.yaml").touch(exist_ok=False)
        except FileExistsError:
            raise InputError(
                f"{self} holds an earlier run's results; choose another hydra.run.dir, "
                f"or add resume={self} to continue that run"
            ) from None
        except OSError as error:
            raise StorageError(f"cannot write to {self}: {error.strerror}") from None
        write_text(self / "config.yaml", settings)

    def write_summary(self, summary: dict[str, Any]) -> None:
        write_text(
            self / "summary.json",
            json.dumps(
                strict({"format_version": SUMMARY_VERSION} | summary), indent=2, allow_nan=False, ensure_ascii=False
            )
            + "\n",
        )

    def record_failure(self, given: list[str], message: str) -> None:
        print(f"error in {' '.join(given)}: {message}")
        with contextlib.suppress(OSError):
            write_text(self / "failure.json", json.dumps({"overrides": given, "error": message}))

    def remove_if_empty(self) -> None:
        with contextlib.suppress(OSError):
            self.path.rmdir()


def strict(value: Any) -> Any:
    """Plain JSON values: null takes the place of a number that is not finite."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, dict):
        return {str(key): strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
