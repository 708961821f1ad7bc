"""Weights & Biases. It is offline unless asked, and its failures never cost a result."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from torchq.app.output.folder import Folder
from torchq.app.output.summary import Summary, as_json
from torchq.app.settings.schema import Tracking, Tree, flat
from torchq.training.history import MEAN, History

if TYPE_CHECKING:
    import wandb

LOCAL_MODES = "offline", "dryrun", "disabled"


class Tracker:
    """One job's W&B run. It starts when it is first used, and ends with the `with` block.

    An online run that is resumed goes on under its id. An offline one cannot, so the new one gets the whole history.
    """

    def __init__(self, settings: Tree, folder: Folder, enabled: bool = True) -> None:
        self.place = Tracking(**settings["wandb"])
        self.config = _as_logged(settings, without="wandb")
        self.folder = folder
        self.online = self.place.mode not in LOCAL_MODES
        self.to_be_started = enabled and self.place.mode != "disabled"
        self.run: wandb.Run | None = None
        self.logged_points = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.run and kind is not KeyboardInterrupt:  # finishing can take seconds
            with self._guard():
                self.run.finish(exit_code=0 if kind is None else 1)

    def start(self, earlier_id: str | None = None, earlier_points: int = 0) -> str | None:
        """Starts the run, or continues an earlier one. Returns the id under which a later job can go on online."""
        if not self.to_be_started:
            return earlier_id
        self.to_be_started = False
        continues = self.online and earlier_id is not None
        self.logged_points = earlier_points if continues else 0
        os.environ["WANDB_MODE"] = self.place.mode
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        with self._guard():
            import wandb

            quiet = wandb.Settings(
                silent=not self.online,
                console="off",
                x_disable_stats=not self.online,
                x_disable_meta=not self.online,
                disable_git=not self.online,
            )
            place = {"project": self.place.project, "entity": self.place.entity, "group": self.place.group}
            again = {"id": earlier_id, "resume": "allow", "allow_val_change": True} if continues else {}
            self.run = wandb.init(dir=self.folder.path, config=self.config, settings=quiet, **place, **again)
            self.run.define_metric("curves/*", step_metric="step")
            self.run.define_metric("runs/*", step_metric="step")
        return self.run.id if self.run and self.online else earlier_id

    def log_curves(self, history: History) -> None:
        """Logs the points that are new."""
        self.start()
        if self.run:
            with self._guard():
                for number in range(self.logged_points, len(history.points)):
                    self.run.log(_logged_point(history, number, self.place.per_run))
        self.logged_points = len(history.points)

    def log_results(self, summary: Summary, images: list[Path]) -> None:
        """Logs a finished job's numbers and figures."""
        self.start()
        if self.run:
            with self._guard():
                import wandb

                self.run.log({f"figures/{image.stem}": wandb.Image(str(image)) for image in images})
                self.run.summary.update(_as_logged(summary, without="settings"))

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            reason = " ".join(str(error).split())
            print(f"warning: W&B failed, so this run goes on without it: {reason:.300}", file=sys.stderr)
            if self.run:
                with contextlib.suppress(Exception):
                    self.run.finish(exit_code=1)  # or the next job of a sweep would be given this run
            self.run = None


def _logged_point(history: History, number: int, runs_shown: int) -> dict[str, object]:
    """Each measure's mean by setting, and the values of each setting's first runs."""
    point = history.points[number]
    logged = {"step": point["step"]}
    groups = np.array(history.setting_of_run or [0] * history.runs)
    labels = history.labels
    for name in filter(point.__contains__, history.measures):
        by_run = history.by_run.get(name, {}).get(number)
        for group, mean in enumerate(np.ravel(point[name][MEAN]).tolist()):
            key = f"{name}/{labels[group]}" if labels else name
            logged[f"curves/{key}"] = mean
            if runs_shown and by_run is not None:
                logged |= {
                    f"runs/{key}/{run}": value
                    for run, value in enumerate(by_run[groups == group][:runs_shown].tolist())
                }
    return logged


def _as_logged(tree: Mapping[str, object], without: str) -> dict[str, object]:
    """Under dotted keys, since a W&B sweep's `algo` would replace a nested one."""
    kept = {key: value for key, value in tree.items() if key != without}
    return {key: as_json(value) for key, value in flat(kept).items()}
