"""The Hydra program behind `torchq` and `run.py`. It imports torch only once the settings have passed their checks."""

import contextlib
import os
import re
import signal
import sys
from pathlib import Path
from typing import Any, ClassVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from torchq.app import settings
from torchq.app.folder import Folder
from torchq.errors import InputError, TorchqError

PATH_KEYS = "log", "resume", "mdp.path", "hydra.run.dir", "hydra.sweep.dir", "decimal"
EXPECTED = TorchqError, HydraException, OmegaConfBaseException, OSError, MemoryError
INTERRUPTED = 130


class SweepStart(Callback):
    """Tells `main` where a sweep's jobs will write, before any does."""

    folder: ClassVar[Path | None] = None

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        folder = Path(config.hydra.sweep.dir)
        if (folder / "multirun.yaml").exists():
            sys.exit(f"error: {folder} holds an earlier sweep; choose another hydra.sweep.dir")
        SweepStart.folder = folder


def task(config: DictConfig) -> None:
    """One job. In a sweep a failure is written down and not raised, so that it costs no other job."""
    run = HydraConfig.get()
    folder, swept = Folder(Path(run.runtime.output_dir)), run.mode == RunMode.MULTIRUN
    given = list(run.overrides.task)
    try:
        options = settings.checked(config, given)
        from torchq.app import jobs

        jobs.run(
            options, folder, jobs.Context(given, Path(run.sweep.dir) if swept else None, str(run.launcher._target_))
        )
    except Exception as error:
        if not swept and isinstance(error, EXPECTED):
            sys.exit(f"error: {_one_line(error)}")  # Hydra would add a line of its own to an exception
        if not swept:
            raise
        folder.record_failure(given, _one_line(error))
    finally:
        folder.remove_if_empty()


def main() -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra raises its errors, so that they can be put in one line
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(AttributeError):
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        sys.argv[1:] = _prepared(sys.argv[1:])
        try:
            hydra.main(str(settings.CONFIG_FOLDER), "config", "1.3")(task)()
        finally:
            if SweepStart.folder and SweepStart.folder.exists() and sys.exc_info()[0] is not KeyboardInterrupt:
                from torchq.app import sweep

                sweep.conclude(SweepStart.folder)
    except KeyboardInterrupt as stop:
        print(f"\nStopped. {stop}".rstrip(), file=sys.stderr, flush=True)
        sys.stdout.flush()
        os._exit(INTERRUPTED)  # unloading torch would take most of a second
    except EXPECTED as error:
        sys.exit(f"error: {_one_line(error)}")


def _prepared(arguments: list[str]) -> list[str]:
    """Quotes paths, which Hydra's grammar would trip on, and turns `shards=n` into a sweep."""
    sweeping, prepared = bool({"-m", "--multirun"} & set(arguments)), []
    for argument in arguments:
        key, _, value = argument.partition("=")
        if (
            (key in PATH_KEYS or key.startswith("columns."))
            and value != "null"
            and not re.match(r"""['"]|\$\{""", value)
            and not (sweeping and "," in value)
        ):
            argument = (
                key
                + "='"
                + re.sub(
                    r"(\\*)('|$)",
                    lambda found: 2 * found[1] + "\\" * len(found[2]) + found[2],
                    os.path.expanduser(value),
                )
                + "'"
            )
        prepared.append(argument)
    prepared.sort(key=lambda argument: argument not in ("-m", "--multirun"))  # Hydra takes no flag between overrides
    shards = next((argument[7:] for argument in arguments if argument.startswith("shards=")), "1")
    if shards != "1" and not any(argument.startswith("shard=") for argument in arguments):
        if not shards.isdigit() or not 0 < int(shards) <= settings.MAX_SHARDS:
            raise InputError(f"shards must be one whole number from 1 to {settings.MAX_SHARDS:,}; got {shards}")
        prepared = [
            re.sub(r"^hydra\.run\.dir=", "hydra.sweep.dir=", argument)
            for argument in prepared
            if argument not in ("-m", "--multirun")
        ]
        prepared = [f"shard=range({shards})", *prepared, "--multirun"]
    return prepared


def _one_line(error: BaseException) -> str:
    text = str(error)
    if isinstance(error, MemoryError):
        return "out of memory; lower runs, or use a smaller model"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'the output folder'}: {error.strerror}"
    if found := re.search(r"Could not find '(.+)/([^/]+)'", text):
        extra = {
            "ray": "; it needs the ray extra",
            "submitit_local": "; it needs the slurm extra",
            "submitit_slurm": "; it needs the slurm extra",
        }.get(found[2], "")
        return f"{found[1]} must be one of {', '.join(getattr(error, 'options', None) or [])}; got {found[2]!r}{extra}"
    if found := re.search(r"Ambiguous value for argument '(.*)'", text):
        return (
            f"{found[1]} has a comma; write decimals with a point, a list as [a,b], or add -m to sweep over the values"
        )
    if found := re.search(r"Could not override '([^']*)'", text):
        return settings.unknown(found[1])
    if isinstance(error, HydraException | OmegaConfBaseException):
        return f"{getattr(error, 'override', '') or 'the settings'} could not be read: {text.splitlines()[0]}"
    return (
        " ".join(text.split())
        if isinstance(error, TorchqError)
        else f"{type(error).__name__}: {' '.join(text.split())}"
    )
