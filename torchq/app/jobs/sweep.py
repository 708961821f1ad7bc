"""What follows a sweep: its shards are merged, and its jobs are set side by side."""

import collections
import json
from collections.abc import Collection
from pathlib import Path

from torchq.app.jobs import build, comparison, own_code, resume, training
from torchq.app.jobs.resume import SavedJob, TrainingJob
from torchq.app.output.folder import Folder
from torchq.app.output.tracking import Tracker
from torchq.app.settings.overrides import is_code
from torchq.app.settings.schema import Settings
from torchq.errors import TorchqError
from torchq.training import checkpoint, shards
from torchq.training.history import History


def conclude(root: Path, earlier: Collection[Path] = ()) -> None:
    """Finishes the sweep in this folder. It raises at the end if any job failed.

    Checkpoints that were there `earlier` are not this command's, so the code that they name is never run.
    """
    folders = [path for path in root.iterdir() if path.is_dir() and not path.name.startswith(".")]
    folders = [
        folder for folder in folders if folder / checkpoint.FILE_NAME not in earlier or not _has_no_outcome(folder)
    ]
    folders.sort(key=lambda path: (len(path.name), path.name))
    records = [json.loads(path.read_text()) for folder in folders for path in folder.glob("failure.json")]
    failures = [f"{' '.join(record['overrides'])}: {record['error']}" for record in records]
    merged = _merge_shards(root, [folder for folder in folders if _has_no_outcome(folder)], failures)
    finished = [folder for folder in [*folders, *merged] if (folder / "summary.json").exists()]
    if len(finished) > 1 or (finished and not merged):
        comparison.write(Folder(root), finished, failures)
    if failures:
        raise TorchqError(
            f"{len(failures)} of the sweep's jobs failed, and the others' results are in {root}. The first: "
            f"{failures[0]}"
        )


def _has_no_outcome(folder: Path) -> bool:
    """True of a shard, and of a job that was killed."""
    concluded = (folder / "summary.json").exists() or (folder / "failure.json").exists()
    return (folder / "config.yaml").exists() and not concluded


def _merge_shards(root: Path, folders: list[Path], failures: list[str]) -> list[Path]:
    """Each complete set of shards becomes one ordinary result. Returns their folders, and adds to `failures`."""
    groups: dict[str, list[SavedJob]] = collections.defaultdict(list)  # by the whole job's settings
    for folder in folders:
        job = _saved(folder) if (folder / checkpoint.FILE_NAME).exists() else None
        if job is None or job.agent.steps < job.settings["steps"] or job.settings["shard"] is None:
            failures.append(f"the job in {folder} did not finish")
        else:
            groups[json.dumps(job.settings | {"shard": None, "shards": 1})].append(job)
    merged = []
    for k, (whole, parts) in enumerate(groups.items()):
        expected = parts[0].settings["shards"]
        if len(parts) < expected:
            failures.append(f"only {len(parts)} of {expected} shards finished, so they are not merged")
        else:
            merged.append(root if len(groups) == 1 else root / f"merged{k}")
            _publish_merged(Settings.of(json.loads(whole)), parts, Folder(merged[-1]))
    return merged


def _saved(folder: Path) -> SavedJob:
    algo = resume.saved_settings(folder)["algo"]
    if is_code(algo["name"]):
        own_code.algorithm(algo["name"])
    return resume.saved(folder, own_code.network(algo))


def _publish_merged(settings: Settings, parts: list[SavedJob], folder: Folder) -> None:
    parts = sorted(parts, key=lambda part: part.settings["shard"])
    agent = shards.merged([part.agent for part in parts])
    job = TrainingJob(settings, build.source(settings), agent, History.merged([part.history for part in parts]))
    folder.claim(settings.tree())
    job.save(folder)
    print()
    with Tracker(settings.tree(), folder) as tracker:
        training.conclude(job, folder, tracker)
