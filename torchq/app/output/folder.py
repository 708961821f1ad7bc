"""A job's output folder, which no other job may share."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

import filelock
from omegaconf import OmegaConf

from torchq.app.settings.schema import Tree
from torchq.errors import InputError, StorageError
from torchq.files.writing import write_text

REQUEUE_WAIT = 120  # seconds, for the job that was preempted to write its last checkpoint
RESULTS = "config.yaml", "summary.json", "curves.csv", "policy.csv", "report.html", "checkpoint.safetensors"


class Folder:
    """`folder / name` is the path of one of its files."""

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

    def claim(self, settings: Tree, resuming_here: bool = False) -> None:
        """Takes the folder by creating config.yaml, which only one process can do."""
        content = OmegaConf.to_yaml(settings)
        if self.requeued and (self / "config.yaml").exists():
            resuming_here |= (self / "config.yaml").read_text("utf-8") in (content, "")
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
        write_text(self / "config.yaml", content)

    def record_failure(self, given: list[str], message: str) -> None:
        """Leaves word of a failed job, for the end of its sweep."""
        print(f"error in {' '.join(given)}: {message}")
        with contextlib.suppress(OSError):
            write_text(self / "failure.json", json.dumps({"overrides": given, "error": message}))

    def remove_if_empty(self) -> None:
        """So that a job that was refused leaves nothing."""
        with contextlib.suppress(OSError):
            self.path.rmdir()
