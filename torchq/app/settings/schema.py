"""The settings' types, as a structured config. Their defaults and meanings are in conf/config.yaml."""

import copy
import dataclasses
import difflib
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import ConfigKeyError, ValidationError

from torchq.errors import InputError

type Tree = dict[str, Any]  # nested settings as plain data, as YAML and JSON hold them
type Names = Any  # one, a list of them, or None; OmegaConf has no union with a list

_PACKAGE = Path(__file__).resolve().parents[2]
_INSTALLED = _PACKAGE / "conf"
CONFIG_FOLDER = _INSTALLED if _INSTALLED.is_dir() else _PACKAGE.parent / "conf"
GROUPS = "algo", "step", "exploration", "features", "mdp", "experiment"
MAX_SHARDS = 10_000
CLOSE_ENOUGH = 0.55  # for a misspelt key to get a suggestion, on difflib's scale


@dataclasses.dataclass
class ColumnNames:
    """A file's own name for each column: "auto" if it is ours, and None to ignore the column."""

    state: Names
    action: str | None
    next_state: Names
    probability: str | None
    reward: str | None
    cost: str | None
    terminated: str | None
    start: str | None
    count: str | None
    duration: str | None
    id: Names
    time: Names
    truncated: str | None


@dataclasses.dataclass
class Tracking:
    """Where W&B logs to."""

    mode: str
    project: str | None
    entity: str | None
    group: str | None
    per_run: int


@dataclasses.dataclass
class Settings:
    """One job's settings.

    Each of the `GROUPS` holds a `name` and the arguments of what is so named. Those are checked against that class or
    function when it is built, so that a new choice needs no schema.
    """

    gamma: float
    horizon: int | None
    steps: int | str  # or "auto"
    runs: int | str
    seed: int
    sampling: str
    record: Names  # "auto", a count of points, or a list of steps
    earnings: bool | None
    algo: Tree
    log: str | None
    columns: ColumnNames
    end_states: Names
    period: int | float | str | None
    day_first: bool | None
    sheet: str | None
    decimal: str | None
    encoding: str
    exact_labels: bool
    confidence: float
    device: str
    backend: str
    threads: int | str
    resume: str | None
    checkpoint_seconds: int | float
    shards: int
    shard: int | None
    wandb: Tracking
    step: Tree
    exploration: Tree
    features: Tree
    mdp: Tree
    experiment: Tree

    @classmethod
    def of(cls, tree: Tree) -> Settings:
        """Refuses unknown keys and wrong types. It resolves no `${...}`, so a stored tree is only data."""
        try:
            merged = OmegaConf.merge(OmegaConf.structured(cls), tree)
        except ConfigKeyError as error:
            raise InputError(unknown(str(error.full_key))) from None
        except ValidationError as error:
            raise InputError(f"{error.full_key} has the wrong type: {str(error).splitlines()[0]}") from None
        values = as_tree(merged)
        values.update(columns=ColumnNames(**values["columns"]), wandb=Tracking(**values["wandb"]))
        return cls(**values)

    def tree(self) -> Tree:
        """A copy as plain data."""
        return dataclasses.asdict(self)

    @property
    def experiment_name(self) -> str:
        """The name of a study, "predict", or "none"."""
        return self.experiment["name"]


def as_tree(config: object, resolve: bool = False) -> Tree:
    """An OmegaConf mapping as plain data."""
    tree: Any = OmegaConf.to_container(config, resolve=resolve)
    return tree


def defaults() -> Tree:
    """The content of config.yaml, without the groups' files."""
    return copy.deepcopy(_defaults())


@functools.cache
def _defaults() -> Tree:
    return as_tree(OmegaConf.load(CONFIG_FOLDER / "config.yaml"))


def unless_auto(value: int | str, default: int) -> int:
    """A count that may be "auto"."""
    return value if isinstance(value, int) else default


def flat(tree: Mapping[str, object], prefix: str = "") -> Tree:
    """Nested values under dotted keys."""
    result = {}
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            result.update(flat(value, f"{prefix}{key}."))
        else:
            result[f"{prefix}{key}"] = value
    return result


def unknown(key: str) -> str:
    """The message for a dotted key that does not exist."""
    group, dot, _ = key.partition(".")
    if dot and group in GROUPS:
        return f"the chosen {group} has no setting {key}; add --cfg job to list its settings"
    close = difflib.get_close_matches(key, [*flat(defaults()), *GROUPS], 1, CLOSE_ENOUGH)
    hint = f" (did you mean {close[0]}?)" if close else ""
    return f"there is no setting {key}{hint}; --help lists them"
