"""The main job: train, keep checkpoints, and report."""

import dataclasses
import sys
import time
from pathlib import Path

from tqdm import tqdm

from torchq.app.jobs import build, choosing, devices, grid_result, resources, resume, training_result
from torchq.app.jobs.resume import TrainingJob
from torchq.app.output.folder import Folder
from torchq.app.output.result import publish
from torchq.app.output.tracking import Tracker
from torchq.app.settings.schema import Settings
from torchq.errors import InputError, StorageError
from torchq.training.checkpoint import FILE_NAME
from torchq.training.history import History
from torchq.training.points import chosen_steps
from torchq.training.train import train

CHECKPOINT_SHARE = 0.01  # of the time, at most, unless checkpoint_seconds is 0
LOGGED_PROGRESS_SECONDS = 10  # between two lines of the progress bar, where they go to a file


def run(settings: Settings, folder: Folder, given: list[str]) -> None:
    """Starts or resumes a job. A shard only leaves its checkpoint, for the end of its sweep."""
    job = _prepared(settings, folder, given)
    settings = job.settings
    own_paths = folder.path.resolve(), (folder / FILE_NAME).resolve()
    folder.claim(settings.tree(), resuming_here=bool(settings.resume and Path(settings.resume).resolve() in own_paths))
    job.save(folder)
    with Tracker(settings.tree(), folder, enabled=settings.shard is None) as tracker:
        job = dataclasses.replace(job, tracking_id=tracker.start(job.tracking_id, len(job.history.points)))
        try:
            _train(job, folder, tracker)
        except KeyboardInterrupt:
            job.save(folder)
            raise KeyboardInterrupt(f"Step {job.agent.steps:,} is saved; go on with resume={folder}") from None
        except SystemExit:  # submitit's answer to preemption
            _try_to_save(job, folder)
            raise
        failure = _try_to_save(job, folder)
        if settings.shard is None:
            conclude(job, folder, tracker)
    if failure:
        raise failure


def conclude(job: TrainingJob, folder: Folder, tracker: Tracker) -> None:
    """Publishes a job that has taken all its steps."""
    tracker.log_curves(job.history)
    publish((grid_result if job.history.settings else training_result).result(job), folder, tracker)


def recorded_steps(settings: Settings, done: int) -> bool | list[int]:
    """`train`'s `record`, for the steps that are left. The last step is always among them."""
    total = int(settings.steps)
    if settings.record == "auto":
        return True
    if isinstance(settings.record, list) and max(settings.record, default=0) > total:
        raise InputError(f"record has the step {max(settings.record):,}, which is past steps={total:,}")
    return [step for step in sorted({*(chosen_steps(settings.record, 0, total) or ()), total}) if step > done]


def _prepared(asked: Settings, folder: Folder, given: list[str]) -> TrainingJob:
    """The job on its device. All that can be refused is refused here, before anything is written."""
    command = resume.command_digest(asked)
    if folder.requeued and resume.left_by(folder, command):
        asked = dataclasses.replace(asked, resume=str(folder.path))
    job = resume.continued(asked, given) if asked.resume else _new(asked)
    if job.steps == 0:
        raise InputError("steps must be a whole number, at least 1; got 0")
    settings = job.settings
    job.agent.to(devices.chosen(settings, job.agent, job.source.model, job.steps))
    recorded_steps(settings, job.agent.steps)
    train(job.agent, job.source, 0, sampling=settings.sampling, backend=settings.backend)
    job.history.follow(job.agent)
    return dataclasses.replace(job, command=command)


def _new(settings: Settings) -> TrainingJob:
    source = build.source(settings)
    template = build.learner(settings, source)
    runs, steps = resources.size(settings, template, source)
    if settings.shards > runs:
        raise InputError(f"shards={settings.shards} is more than the {runs} runs")
    shard = settings.shard or 0
    first = runs * shard // settings.shards
    last = runs * (shard + 1) // settings.shards
    agent = build.sized(template, first, last)
    name = choosing.algorithm(settings, source)
    notes = [choosing.WHY[name]] if name in choosing.WHY and settings.algo["name"] == "auto" else []
    chosen = dataclasses.replace(settings, runs=runs, steps=steps, algo=settings.algo | {"name": name})
    return TrainingJob(chosen, source, agent, History(agent.runs, notes=notes))


def _train(job: TrainingJob, folder: Folder, tracker: Tracker) -> None:
    agent = job.agent
    interval = job.settings.checkpoint_seconds
    due = time.monotonic() + interval
    pace = {} if sys.stderr.isatty() else {"mininterval": LOGGED_PROGRESS_SECONDS}
    with tqdm(total=job.steps, initial=agent.steps, unit=" steps", unit_scale=True, leave=False, **pace) as bar:

        def progress(history: History) -> None:
            nonlocal due
            bar.update(agent.steps - bar.n)
            tracker.log_curves(history)
            started = time.monotonic()
            if started >= due:
                failure = _try_to_save(job, folder)
                if failure:
                    bar.write(f"warning: {failure}; training goes on, and the last checkpoint is kept", file=sys.stderr)
                finished = time.monotonic()
                due = finished + (max(interval, (finished - started) / CHECKPOINT_SHARE) if interval else 0)

        steps = job.steps - agent.steps
        train(
            agent,
            job.source,
            steps,
            backend=job.settings.backend,
            record=recorded_steps(job.settings, agent.steps),
            earnings=job.settings.earnings,
            history=job.history,
            progress=progress,
        )


def _try_to_save(job: TrainingJob, folder: Folder) -> StorageError | None:
    try:
        job.save(folder)
    except StorageError as error:
        return error
    return None
