"""A run as it is kept in a checkpoint, and the rules for going on with it."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

from torchq.algorithms.agent import Agent
from torchq.app import build, settings
from torchq.app.folder import Folder
from torchq.app.settings import Options, flat, key_of
from torchq.errors import InputError
from torchq.mdp.model import MDP
from torchq.training import checkpoint
from torchq.training.checkpoint import FILE_NAME
from torchq.training.record import History

FREE = "steps", "backend", "threads", "checkpoint_seconds", "confidence"  # they leave the steps so far as they are
READING = "mdp.path", "columns", "decimal", "encoding", "exact_labels"  # free too: a model is known by its content
TODAYS = "device", "resume", "wandb"  # a checkpoint has no say in these


@dataclasses.dataclass(frozen=True)
class Run:
    options: Options  # with runs and steps as numbers
    source: build.Problem
    agent: Agent
    history: History
    tracking_id: str | None
    command: str | None = None  # `command_digest` of the job that is running it

    def save(self, folder: Folder) -> None:
        state = {
            "options": self.options,
            "history": dataclasses.asdict(self.history),
            "model": _fingerprint(self.source),
            "tracking_id": self.tracking_id,
            "command": self.command,
        }
        checkpoint.save(self.agent, folder / FILE_NAME, state)


def stored(path: str | Path) -> tuple[Agent, dict[str, Any]]:
    agent, state = checkpoint.load_with_attachment(path)
    if not isinstance(state, dict) or "options" not in state:
        raise InputError(
            f"{path} was saved from Python, with no settings for the command line; "
            "continue it with tq.load and tq.train"
        )
    return agent, state


def command_digest(asked: Options) -> str:
    return hashlib.sha256(repr(asked).encode()).hexdigest()


def left_by(folder: Folder, command: str) -> bool:
    """Whether the folder's checkpoint comes from an earlier try of this same command."""
    return (folder / FILE_NAME).exists() and stored(folder.path)[1].get("command") == command


def continued(asked: Options, given: list[str]) -> Run:
    agent, state = stored(asked["resume"])
    options = _over(settings.defaults(), state["options"])
    keys = [key_of(override) for override in given]
    before, now = flat(options), flat(asked)
    for key in keys:
        section, _, inner = key.partition(".")
        name = f"{key}.name" if f"{key}.name" in now else key
        if section in (*FREE, *READING) or key in READING:
            holder = options[section] if inner else options
            holder[inner or key] = now.get(key, asked[section])
        elif section not in TODAYS and now.get(name) != before.get(name) and (key, now.get(key)) != ("runs", "auto"):
            raise InputError(
                f"{key}={now.get(name)} contradicts the checkpoint, which has {key}={before.get(name)}; "
                "leave it out, or start a new run"
            )
    env_id = str(options["mdp"].get("id"))
    if ":" in env_id and "mdp.id" not in keys:
        raise InputError(
            f"the checkpoint's environment would import the module {env_id.partition(':')[0]}; "
            f"if you trust it, add mdp=gym mdp.id={env_id}"
        )
    same_project = all(options["wandb"][key] == asked["wandb"][key] for key in ("project", "entity"))
    options |= {key: asked[key] for key in TODAYS}
    options["steps"] = before["steps"] if asked["steps"] == "auto" else asked["steps"]
    if options["steps"] < agent.steps:
        raise InputError(
            f"steps={options['steps']:,} contradicts the checkpoint, which has taken {agent.steps:,} already; "
            "steps is the total"
        )
    source = build.problem(options)
    if _fingerprint(source) != state["model"]:
        raise InputError(
            f"the model ({options['mdp'].get('path') or options['mdp']['name']}) has changed since the "
            "checkpoint was written"
        )
    return Run(options, source, agent, History(**state["history"]), state["tracking_id"] if same_project else None)


def _over(defaults: Options, stored: Options) -> Options:
    """Stored settings, with the defaults of those that were added since."""
    options = {key: value for key, value in defaults.items() if key not in ("defaults", "hydra")}
    for key, value in stored.items():
        options[key] = options[key] | value if isinstance(options.get(key), dict) else value
    return options


def _fingerprint(source: build.Problem) -> str | None:
    def digest(mdp: MDP) -> str:
        total = hashlib.sha256()
        for array in *mdp.outcomes, mdp.initial:
            total.update(
                (array.astype("f4") if array.dtype.kind == "f" else array).data
            )  # the last bits may differ between machines
        return total.hexdigest()

    return source.cached("fingerprint", None, lambda: digest(source)) if isinstance(source, MDP) else None
