"""Weights & Biases. It is offline unless asked, and its failures never cost a result."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torchq.app.folder import Folder, strict
from torchq.app.settings import Options, flat
from torchq.training.record import History


class Tracker:
    """An online run that is resumed goes on under its id.

    An offline one cannot, so the new one gets the whole history.
    """

    def __init__(self, options: Options, folder: Folder, earlier_id: str | None = None, enabled: bool = True) -> None:
        self.run: Any = None
        self.logged, mode = 0, options["wandb"]["mode"]
        self.online = mode not in ("offline", "dryrun", "disabled")
        self.online_id, self.continues = earlier_id, self.online and earlier_id is not None
        if not enabled or mode == "disabled":
            return
        os.environ["WANDB_MODE"] = mode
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
            place: Any = {
                key: options["wandb"][key] and str(options["wandb"][key]) for key in ("project", "entity", "group")
            }
            again: Any = {"id": earlier_id, "resume": "allow", "allow_val_change": True} if self.continues else {}
            config = strict(flat({key: value for key, value in options.items() if key != "wandb"}))
            self.run = wandb.init(dir=folder.path, config=config, settings=quiet, **place, **again)
            self.run.define_metric("curves/*", step_metric="step")
            self.online_id = self.run.id if self.online else earlier_id

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: Any) -> None:
        if self.run and kind is not KeyboardInterrupt:  # finishing can take seconds
            with self._guard():
                self.run.finish(exit_code=int(kind is not None))

    def start_at(self, earlier_points: int) -> None:
        self.logged = earlier_points if self.continues else 0

    def log_curves(self, history: History) -> None:
        points, self.logged = history.points[self.logged :], len(history.points)
        for point in points:
            if self.run:
                with self._guard():
                    self.run.log(
                        {"step": point["step"]} | {f"curves/{name}": point[name][0] for name in history.measures}
                    )

    def log_results(self, summary: dict[str, Any], images: list[Path]) -> None:
        if self.run:
            with self._guard():
                import wandb

                self.run.log({f"figures/{image.stem}": wandb.Image(str(image)) for image in images})
                self.run.summary.update(
                    flat(strict({key: value for key, value in summary.items() if key != "settings"}))
                )

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            print(
                f"warning: W&B failed, so this run goes on without it: {' '.join(str(error).split())[:300]}",
                file=sys.stderr,
            )
            run, self.run = self.run, None
            with contextlib.suppress(Exception):
                run.finish(exit_code=1)  # or the next job of a sweep would be given this run
