"""A training job as it is kept in a checkpoint, and the rules for going on with it."""

import dataclasses
import hashlib
from pathlib import Path
from typing import NamedTuple

from torchq.algorithms.agent import Agent
from torchq.app.jobs import build, own_code
from torchq.app.jobs.build import Trainable
from torchq.app.jobs.fingerprints import fingerprint
from torchq.app.output.folder import Folder
from torchq.app.settings.overrides import is_code, key_of
from torchq.app.settings.schema import Settings, Tree, defaults, flat, unless_auto
from torchq.errors import InputError
from torchq.neural.deep_q import DeepQ
from torchq.neural.networks import Factory
from torchq.protocols import Source
from torchq.training import checkpoint
from torchq.training.checkpoint import FILE_NAME
from torchq.training.history import History

# They leave the steps so far as they are.
FREE = "steps", "backend", "threads", "checkpoint_seconds", "confidence", "record", "earnings"
# Free too, since a model is known by its content.
READING = "mdp.path", "log", "columns", "decimal", "encoding", "exact_labels", "sheet", "end_states"
TODAYS = "device", "resume", "wandb"  # a checkpoint has no say in these

FILE_CHANGED = {
    "file": (
        "The simulator's file changed before this job was resumed. A sample of its steps is the same; if rarer ones "
        "are not, start a new run."
    ),
    "rule_file": "The rule's file changed before this job was resumed. If the rule itself did, start a new run.",
    "network_file": "The network's file changed before this job was resumed. If the network did, start a new run.",
}


@dataclasses.dataclass(frozen=True)
class TrainingJob:
    """An agent on its way to `steps`."""

    settings: Settings  # with runs and steps as numbers
    source: Source
    agent: Trainable
    history: History
    tracking_id: str | None = None
    command: str | None = None  # `command_digest` of the job that is running it

    @property
    def steps(self) -> int:
        """How many steps each run is to have taken in the end."""
        return int(self.settings.steps)

    def save(self, folder: Folder) -> None:
        """Writes the checkpoint."""
        attachment = {
            "options": self.settings.tree(),
            "model": fingerprint(self.source),
            **own_code.digests(self.settings),
            "tracking_id": self.tracking_id,
            "command": self.command,
        }
        checkpoint.save(self.agent, folder / FILE_NAME, attachment, history=self.history)


class SavedJob(NamedTuple):
    """What `TrainingJob.save` wrote."""

    agent: Trainable
    settings: Tree
    history: History
    model: str | None  # its fingerprint
    tracking_id: str | None
    files: dict[str, str | None]  # the digests of a user's code


def saved(path: str | Path, network: Factory | None = None) -> SavedJob:
    """Reads a job's checkpoint, or its folder's. A user's rule must be defined already, and their network given."""
    settings = saved_settings(path)
    agent, kept = checkpoint.load_with_attachment(path, network=network)
    assert isinstance(agent, Agent | DeepQ)
    files = {key: kept.get(key) for key in FILE_CHANGED}
    return SavedJob(agent, settings, checkpoint.load_history(path), kept["model"], kept["tracking_id"], files)


def saved_settings(path: str | Path) -> Tree:
    """Those in a job's checkpoint."""
    kept = checkpoint.load_attachment(path)
    if not (isinstance(kept, dict) and "options" in kept):
        raise InputError(
            f"{path} was saved from Python, with no settings for the command line; "
            "continue it with tq.load and tq.train"
        )
    return _over_the_defaults(kept["options"])


def command_digest(asked: Settings) -> str:
    """By which a job that is started again knows its own checkpoint."""
    return hashlib.sha256(repr(asked.tree()).encode()).hexdigest()


def left_by(folder: Folder, command: str) -> bool:
    """Whether the folder's checkpoint comes from an earlier try of this same command."""
    kept = checkpoint.load_attachment(folder.path) if (folder / FILE_NAME).exists() else None
    return isinstance(kept, dict) and kept.get("command") == command


def continued(asked: Settings, given: list[str]) -> TrainingJob:
    """The job in the checkpoint that `asked.resume` names, with the changes that the overrides may make."""
    stored = saved_settings(str(asked.resume))
    keys = [key_of(override) for override in given]
    algo = stored["algo"]
    for key, what, typed in ("name", "rule", "algo"), ("network", "network", f"algo={algo['name']} algo.network"):
        path = algo.get(key)
        if is_code(path) and f"algo.{key}" not in keys:
            raise InputError(
                f"the checkpoint's {what} is in a Python file, which would be run; if you trust it, add {typed}={path}"
            )
        if is_code(path) and Path(path).name == Path(str(asked.algo[key])).name:  # the file may have moved
            algo[key] = asked.algo[key]
    settings = Settings.of(_with_overrides(stored, asked.tree(), keys))
    settings.steps = unless_auto(asked.steps, stored["steps"])
    env_id = str(settings.mdp.get("id"))
    if ":" in env_id and "mdp.id" not in keys:
        raise InputError(
            f"the checkpoint's environment would import the module {env_id.partition(':')[0]}; "
            f"if you trust it, add mdp=gym mdp.id={env_id}"
        )
    if settings.mdp["name"] in own_code.MDPS_IN_CODE and "mdp.path" not in keys:
        raise InputError(
            f"the checkpoint's problem is in a Python file, which would be run; "
            f"if you trust it, add mdp={settings.mdp['name']} mdp.path={settings.mdp.get('path')}"
        )
    if is_code(settings.algo["name"]):
        own_code.algorithm(asked.algo["name"])
    earlier = saved(str(asked.resume), own_code.network(asked.algo))
    if settings.steps < earlier.agent.steps:
        raise InputError(
            f"steps={settings.steps:,} contradicts the checkpoint, which has taken {earlier.agent.steps:,} already; "
            "steps is the total"
        )
    source = build.source(settings)
    if fingerprint(source) != earlier.model:
        name = settings.log or settings.mdp.get("path") or settings.mdp["name"]
        kind = "log" if settings.log else "model"
        raise InputError(f"the {kind} ({name}) has changed since the checkpoint was written")
    changed = [key for key, digest in own_code.digests(settings).items() if digest != earlier.files[key]]
    is_exact = source.model is not None  # and so its fingerprint says all
    earlier.history.add_notes([FILE_CHANGED[key] for key in changed if not (key == "file" and is_exact)])
    place = earlier.settings["wandb"]
    same_project = all(str(place[key]) == str(getattr(asked.wandb, key)) for key in ("project", "entity"))
    return TrainingJob(settings, source, earlier.agent, earlier.history, earlier.tracking_id if same_project else None)


def _over_the_defaults(stored: Tree) -> Tree:
    """Stored settings, with the defaults of those that were added since."""
    tree = {key: value for key, value in defaults().items() if key not in ("defaults", "hydra")}
    for key, value in stored.items():
        tree[key] = tree[key] | value if isinstance(tree.get(key), dict) else value
    return tree


def _with_overrides(stored: Tree, asked: Tree, keys: list[str]) -> Tree:
    """Takes what may change from `asked`, and refuses any other of the dotted keys that differs."""
    tree = stored | {key: asked[key] for key in TODAYS}
    before = flat(stored)
    now = flat(asked)
    for key in keys:
        section, _, inner = key.partition(".")
        name = f"{key}.name" if f"{key}.name" in now else key
        left_open = key == "runs" and asked["runs"] == "auto"
        if section in (*FREE, *READING) or key in READING:
            tree[section] = tree[section] | {inner: now[key]} if inner else asked[section]
        elif section not in TODAYS and now.get(name) != before.get(name) and not left_open:
            raise InputError(
                f"{key}={now.get(name)} contradicts the checkpoint, which has {key}={before.get(name)}; "
                "leave it out, or start a new run"
            )
    return tree
