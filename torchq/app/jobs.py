"""Sends a job to the code for its kind."""

from pathlib import Path
from typing import NamedTuple

from torchq.app import devices, fitting, resources, studies, training
from torchq.app.folder import Folder
from torchq.app.settings import Options, names


class Context(NamedTuple):
    given: list[str]  # the command line's overrides
    sweep: Path | None
    launcher: str


def run(options: Options, folder: Folder, context: Context) -> None:
    devices.require(options["device"])
    if context.sweep:
        options["wandb"]["group"] = options["wandb"]["group"] or "-".join(context.sweep.absolute().parts[-2:])
        print(f"\n{' '.join(context.given)}")
    with resources.cores(options, context.launcher, context.sweep):
        if options["experiment"]["name"] == "predict":
            studies.predict_only(options, folder)
        elif options["experiment"]["name"] != "none":
            studies.run(options, folder, context.given)
        elif options["log"] and not options["resume"]:
            fitting.run(options, folder, replay=names(context.given, "algo", "step", "features"))
        else:
            training.run(options, folder, context.given)
