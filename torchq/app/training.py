"""The main job: train, keep checkpoints, and report."""

import dataclasses
import sys
import time
from pathlib import Path

from tqdm import tqdm

from torchq.app import build, devices, resources, results, resume
from torchq.app.folder import Folder
from torchq.app.resume import Run
from torchq.app.settings import Options
from torchq.app.tracking import Tracker
from torchq.errors import InputError, StorageError
from torchq.training.record import History
from torchq.training.train import train

CHECKPOINT_SHARE = 0.01  # of the time, at most, unless checkpoint_seconds is 0


def run(options: Options, folder: Folder, given: list[str]) -> None:
    command = resume.command_digest(options)
    if folder.requeued and resume.left_by(folder, command):
        options = options | {"resume": str(folder.path)}
    job = resume.continued(options, given) if options["resume"] else new(options)
    job = dataclasses.replace(job, command=command)
    options, is_shard = job.options, job.options["shard"] is not None
    job.agent.to(devices.chosen(options, job.agent, job.source, options["steps"]))
    if options["steps"] == 0:
        raise InputError("steps must be a whole number, at least 1; got 0")
    train(
        job.agent, job.source, 0, sampling=options["sampling"], backend=options["backend"], history=job.history
    )  # refuses what it cannot do
    folder.claim(
        options,
        resuming_here=bool(options["resume"])
        and Path(options["resume"]).resolve() in (folder.path.resolve(), (folder / resume.FILE_NAME).resolve()),
    )
    job.save(folder)
    with Tracker(options, folder, job.tracking_id, enabled=not is_shard) as tracker:
        job = dataclasses.replace(job, tracking_id=tracker.online_id)
        tracker.start_at(len(job.history.points))
        try:
            _train(job, folder, tracker)
        except KeyboardInterrupt:
            job.save(folder)
            raise KeyboardInterrupt(f"Step {job.agent.steps:,} is saved; go on with resume={folder}") from None
        except SystemExit:  # submitit's answer to preemption
            _try_to_save(job, folder)
            raise
        failure = _try_to_save(job, folder)
        if not is_shard:
            results.publish(job, folder, tracker)
    if failure:
        raise failure


def new(options: Options) -> Run:
    source = build.problem(options)
    template = build.agent(options, source)
    runs, steps = resources.sizes(options, template, source)
    if options["shards"] > runs:
        raise InputError(f"shards={options['shards']} is more than the {runs} runs")
    first, last = (runs * shard // options["shards"] for shard in (options["shard"] or 0, (options["shard"] or 0) + 1))
    agent = template.remade(runs=last - first, first_run=first)
    return Run(options | {"runs": runs, "steps": steps}, source, agent, History(agent.runs), None)


def _train(job: Run, folder: Folder, tracker: Tracker) -> None:
    options, agent = job.options, job.agent
    interval = options["checkpoint_seconds"]
    due = time.monotonic() + interval
    slow = {} if sys.stderr.isatty() else {"mininterval": 10}
    with tqdm(total=options["steps"], initial=agent.steps, unit=" steps", unit_scale=True, leave=False, **slow) as bar:

        def progress(history: History) -> None:
            nonlocal due
            bar.update(agent.steps - bar.n)
            tracker.log_curves(history)
            if (started := time.monotonic()) >= due:
                if failure := _try_to_save(job, folder):
                    bar.write(f"warning: {failure}; training goes on, and the last checkpoint is kept", file=sys.stderr)
                due = time.monotonic() + max(interval, bool(interval) * (time.monotonic() - started) / CHECKPOINT_SHARE)

        train(
            agent,
            job.source,
            options["steps"] - agent.steps,
            backend=options["backend"],
            history=job.history,
            progress=progress,
        )


def _try_to_save(job: Run, folder: Folder) -> StorageError | None:
    try:
        job.save(folder)
    except StorageError as error:
        return error
    return None
