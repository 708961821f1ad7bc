"""Sends a job to the code for its kind."""

from pathlib import Path

from torchq.app.jobs import choosing, devices, fitting, own_code, predicting, resources, solving, training
from torchq.app.output.folder import Folder
from torchq.app.settings.schema import Settings
from torchq.app.studies import running


def run(settings: Settings, folder: Folder, given: list[str], sweep: Path | None, launcher: str) -> None:
    """`given` has the command line's overrides, and `sweep` is the folder of the sweep that the job is part of."""
    own_code.forget()
    choosing.check_horizon(settings)
    devices.require(settings.device)
    if sweep:
        settings.wandb.group = settings.wandb.group or "-".join(sweep.absolute().parts[-2:])
        print(f"\n{' '.join(given)}")
    with resources.cores(settings, launcher, sweep):
        if settings.experiment_name == "predict":
            predicting.run(settings, folder)
        elif settings.experiment_name != "none":
            running.run(settings, folder, given)
        elif choosing.solves_exactly(settings, given):
            solving.run(settings, folder)
        elif settings.log and not (settings.resume or choosing.names_a_network(settings)):
            fitting.run(settings, folder, given)
        else:
            training.run(settings, folder, given)
