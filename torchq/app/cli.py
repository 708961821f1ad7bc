"""The Hydra program behind `torchq` and `run.py`. It imports torch only once the settings have passed their checks."""

import contextlib
import gc
import os
import re
import signal
import sys
from pathlib import Path
from typing import ClassVar

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from torchq import interruptions
from torchq.app.output.folder import Folder
from torchq.app.settings import arguments, checking, schema
from torchq.errors import TorchqError

EXPECTED = TorchqError, HydraException, OmegaConfBaseException, OSError, MemoryError
INTERRUPTED = 130  # the shell's exit status for Ctrl-C
OBJECTS_BETWEEN_COLLECTIONS = 200_000
TRUSTED = (f"{__name__}.SweepStart",)  # all that a config file may have Hydra call, besides its plugins
EXTRAS = {"ray": "ray", "submitit_local": "slurm", "submitit_slurm": "slurm"}  # by launcher


class SweepStart(Callback):
    """Tells `main` where a sweep's jobs will write, before any does."""

    folder: ClassVar[Path | None] = None
    earlier: ClassVar[set[Path]] = set()  # the files that were in its subfolders already

    def on_multirun_start(self, config: DictConfig, **_: object) -> None:
        folder = Path(config.hydra.sweep.dir)
        if (folder / "multirun.yaml").exists():
            sys.exit(f"error: {folder} holds an earlier sweep; choose another hydra.sweep.dir")
        SweepStart.folder = folder
        SweepStart.earlier = set(folder.glob("*/*"))


@interruptions.never_lost()
def task(config: DictConfig) -> None:
    """One job. In a sweep a failure is written down and not raised, so that it costs no other job."""
    run = HydraConfig.get()
    folder = Folder(Path(run.runtime.output_dir))
    swept = run.mode == RunMode.MULTIRUN
    given = list(run.overrides.task)
    # In a sweep only the launcher comes back to a job's folder, as when Slurm has preempted the job.
    folder.requeued = swept or os.environ.get("SLURM_RESTART_COUNT", "0") != "0"
    try:
        # Whatever hydra.job.chdir says, paths are meant from where the command was typed.
        with contextlib.chdir(run.runtime.cwd if run.job.chdir else "."), folder.locked():
            settings = checking.checked(config, given)
            from torchq.app import dispatch

            sweep = Path(run.sweep.dir) if swept else None
            dispatch.run(settings, folder, given, sweep, str(run.launcher._target_))
    except Exception as error:
        if not swept and isinstance(error, EXPECTED):
            sys.exit(f"error: {_one_line(error)}")  # Hydra would add a line of its own to an exception
        if not swept:
            raise
        folder.record_failure(given, _one_line(error))
    finally:
        folder.remove_if_empty()


def program() -> None:
    """`main`, as a process of its own.

    By default Python would spend a fifth of a short job looking for garbage among the libraries' objects.
    """
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        main()
    finally:
        if "triton" not in sys.modules:  # torch.func loads it, and it would list what was left as leaks
            gc.freeze()


def main() -> None:
    """Runs the command in `sys.argv`. An error that the user can mend ends it with one line."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra raises its errors, so that they can be put in one line
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(AttributeError):
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        configs, sys.argv[1:] = arguments.prepared(sys.argv[1:])
        try:
            hydra.main(str(configs), arguments.PRIMARY, execution_whitelist=TRUSTED)(task)()
        finally:
            if SweepStart.folder and SweepStart.folder.exists() and sys.exc_info()[0] is not KeyboardInterrupt:
                from torchq.app.jobs import sweep

                sweep.conclude(SweepStart.folder, SweepStart.earlier)
    except KeyboardInterrupt as stop:
        print(f"\nStopped. {stop}".rstrip(), file=sys.stderr, flush=True)
        sys.stdout.flush()
        os._exit(INTERRUPTED)  # unloading torch would take most of a second
    except EXPECTED as error:
        sys.exit(f"error: {_one_line(error)}")


def _one_line(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory; lower runs, or use a smaller model"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'the output folder'}: {error.strerror}"
    if isinstance(error, HydraException | OmegaConfBaseException):
        return _in_our_words(error)
    text = " ".join(str(error).split())
    return text if isinstance(error, TorchqError) else f"{type(error).__name__}: {text}"


def _in_our_words(error: Exception) -> str:
    """One of Hydra's errors."""
    text = str(error)
    no_choice = re.search(r"Could not find '([\w/]+)/([^/']+)'", text)
    if no_choice:
        group, name = no_choice.groups()
        extra = f"; it needs the {EXTRAS[name]} extra" if name in EXTRAS else ""
        return f"{group} must be one of {', '.join(getattr(error, 'options', None) or [])}; got {name!r}{extra}"
    comma = re.search(r"Ambiguous value for argument '(.*)'", text)
    if comma:
        return (
            f"{comma[1]} has a comma; write decimals with a point, a list as [a,b], or add -m to sweep over the values"
        )
    no_key = re.search(r"Could not override '([^']*)'", text)
    if no_key:
        return schema.unknown(no_key[1])
    return f"{getattr(error, 'override', '') or 'the settings'} could not be read: {text.splitlines()[0]}"
