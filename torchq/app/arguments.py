"""Prepares the command line for Hydra. The settings in a user's own YAML files count as if they were typed."""

import argparse
import os
import re
from pathlib import Path
from typing import Any

import yaml
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf

from torchq import checks
from torchq.app import settings
from torchq.app.settings import CONFIG_FOLDER, GROUPS, flat, key_of
from torchq.errors import InputError

PRIMARY = "torchq_job"  # the name under which Hydra is given the primary config
PATH_KEYS = "log", "resume", "mdp.path", "hydra.run.dir", "hydra.sweep.dir", "decimal"
SWEEP_FLAGS = "-m", "--multirun"


def prepared(arguments: list[str]) -> tuple[Path, list[str]]:
    """Stores the primary config, and returns the first folder of configs and the arguments to go with it."""
    places, arguments = _without_config_flags(arguments)
    sweeping = any(argument in SWEEP_FLAGS for argument in arguments)
    arguments = [_with_path_quoted(argument, sweeping) for argument in arguments]
    folders = places.config_path, CONFIG_FOLDER, places.config_dir  # in Hydra's order
    own = OwnSettings([Path(folder).absolute() for folder in folders if folder])
    if places.config_name not in (None, "config") or places.config_path:
        own.read(own.find(places.config_name or "config"))
    arguments = own.typed_before(arguments)
    ConfigStore.instance().store(PRIMARY, own.primary_config())
    for argument in arguments:
        if argument.startswith("~") and key_of(argument) in _required_keys():
            raise InputError(f"{key_of(argument)} cannot be removed; leave {argument} out, to get its default")
        group, equals, name = argument.lstrip("+").partition("=")
        several = not name.startswith("[") and ("," in name or "(" in name)
        if group in GROUPS and equals and not several:
            checks.choice(group, name.strip("'\""), own.names(group))
    overrides = _sharded([argument for argument in arguments if argument not in SWEEP_FLAGS])
    sweeping |= any(key_of(override) == "shard" and "range(" in override for override in overrides)
    return own.folders[0], [*["--multirun"] * sweeping, *overrides]  # Hydra takes no flag between overrides


class OwnSettings:
    """What a user's primary config (`--config-name`) and experiment file set, with the files that they include."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders
        self.choices: dict[str, Any] = {}
        self.other_choices: list[dict[str, Any]] = []  # among groups of the user's own, which Hydra composes
        self.values: Any = OmegaConf.create()

    def find(self, name: str) -> Path:
        for folder in self.folders:
            if (path := folder / f"{name.removesuffix('.yaml')}.yaml").is_file():
                return path
        raise InputError(f"{name}.yaml is not found; --config-dir gives the folder to look in")

    def names(self, group: str) -> list[str]:
        files = [
            path.relative_to(folder / group) for folder in self.folders for path in (folder / group).rglob("*.yaml")
        ]
        return sorted({file.with_suffix("").as_posix() for file in files})

    def read(self, path: Path, including: tuple[Path, ...] = ()) -> None:
        if path in including:
            raise InputError(f"{path} includes itself")
        content = _loaded(path)
        entries = content.pop("defaults", None) or []
        for entry in entries if "_self_" in entries else [*entries, "_self_"]:
            if entry == "_self_":
                self._add(content)
            elif isinstance(entry, dict):
                self._choose(entry)
            elif (included := self._included(path, str(entry))) != CONFIG_FOLDER / "config.yaml":
                self.read(included, (*including, path))

    def typed_before(self, arguments: list[str]) -> list[str]:
        """The files' settings as overrides, and then the arguments, which win."""
        typed = {key_of(argument): argument.partition("=")[2] for argument in arguments}
        experiment = typed.get("experiment", self.choices.get("experiment"))
        if path := self._settings_file(experiment):
            self.choices.pop("experiment", None)
            self.read(path)
            arguments = [argument for argument in arguments if key_of(argument) != "experiment"]
            typed.pop("experiment", None)
        values: Any = OmegaConf.to_container(self.values)
        folder = values.pop("hydra", {}).get("run", {}).get("dir")
        values.pop("experiment", None)
        defaults = flat(settings.defaults())
        whole_copy = set(values) >= {"gamma", "confidence", "checkpoint_seconds", "shard"}  # of ours, or a run's
        ignored = {key for key, value in flat(values).items() if whole_copy and value == defaults.get(key, "???")}
        for group in set(GROUPS) & set(typed):
            if "name" in values.get(group, ()):  # the file spells out another choice
                ignored |= set(flat({group: values[group]})) - set(defaults)
        overrides = [f"{group}={_literal(name)}" for group, name in self.choices.items()]
        for key, value in (flat(values) | ({"hydra.run.dir": folder} if folder else {})).items():
            if value != "???" and key not in ignored:
                overrides.append(f"{'' if key in defaults else '++'}{key}={_literal(value)}")
        return [override for override in overrides if key_of(override) not in typed] + arguments

    def primary_config(self) -> Any:
        """Ours, with the user's folders and the sections that have no form on the command line."""
        config = OmegaConf.load(CONFIG_FOLDER / "config.yaml")
        config = OmegaConf.merge(config, OmegaConf.masked_copy(self.values, ["hydra", "experiment"]))
        first_override = next(k for k, entry in enumerate(config.defaults) if "override" in str(entry))
        if "experiment" in self.values:
            config.defaults.insert(first_override, "_self_")  # after the groups, so that it wins
            config.defaults.remove("_self_")
        for choice in reversed(self.other_choices):
            config.defaults.insert(first_override, choice)
        listed = [f"file://{folder}" for folder in self.folders[1:]]
        config.hydra.searchpath = [*listed, *config.hydra.get("searchpath", [])]
        return config

    def _settings_file(self, experiment: Any) -> Path | None:
        """The file of an experiment that only collects settings, unlike a study, which has a name or panels."""
        paths = [folder / "experiment" / f"{experiment}.yaml" for folder in self.folders]
        path = next(filter(Path.is_file, paths), None)
        return None if path is None or {"name", "panels"} & set(_loaded(path)) else path

    def _included(self, path: Path, name: str) -> Path:
        beside = path.with_name(f"{Path(name).name}.yaml")
        return beside if "/" not in name and beside != path and beside.is_file() else self.find(name.lstrip("/"))

    def _choose(self, entry: dict[str, Any]) -> None:
        for key, name in entry.items():
            group = key.split()[-1].lstrip("/")
            if group not in GROUPS and not group.startswith("hydra/"):
                self.other_choices.append({key: name})
            elif key.startswith("override") or entry not in settings.defaults()["defaults"]:
                self.choices[group] = name

    def _add(self, content: dict[str, Any]) -> None:
        named = {group: content[group] for group in GROUPS if isinstance(content.get(group), str)}
        self.choices |= named
        for section in *GROUPS, "hydra":
            if section in content and section not in named and not isinstance(content[section], dict):
                raise InputError(f"{section} is a group of settings, so it cannot be {content[section]!r}")
        self.values = OmegaConf.merge(self.values, {key: content[key] for key in content if key not in named})


def _without_config_flags(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in "name", "path", "dir":
        parser.add_argument(f"--config-{flag}", f"-c{flag[0]}")
    parser.add_argument("--cfg", "-c")  # known here only so that -c is not taken for one of those
    places, rest = parser.parse_known_args(arguments)
    return places, rest + ["--cfg", places.cfg] * bool(places.cfg)


def _loaded(path: Path) -> dict[str, Any]:
    try:
        content: Any = OmegaConf.to_container(OmegaConf.load(path))
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold settings, such as gamma: 0.99")
    return content


def _required_keys() -> set[str]:
    defaults = settings.defaults()
    return {*GROUPS, *defaults, *flat(defaults)}


def _literal(value: Any) -> str:
    """A value in the grammar of Hydra's overrides."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_literal, value))}]"
    if isinstance(value, str):
        return value if re.fullmatch(r"(?!(true|false|null|nan|inf)$)[a-z_][a-z\d_]*", value) else _quoted(value)
    return "null" if value is None else str(value).lower()


def _quoted(text: str) -> str:
    """Backslashes are doubled where they come before a quote, as the grammar asks."""
    return "'" + re.sub(r"(\\*)('|$)", lambda found: 2 * found[1] + "\\" * len(found[2]) + found[2], text) + "'"


def _with_path_quoted(argument: str, sweeping: bool) -> str:
    """Hydra's grammar would trip on characters that paths and column names often hold."""
    key, _, value = argument.partition("=")
    is_text = (key in PATH_KEYS or key.startswith("columns.")) and value != "null"
    if not is_text or re.match(r"""['"]|\$\{""", value) or (sweeping and "," in value):
        return argument
    return f"{key}={_quoted(os.path.expanduser(value))}"


def _sharded(arguments: list[str]) -> list[str]:
    """Turns `shards=n` into a sweep over the shards."""
    typed = {key_of(argument): argument.partition("=")[2] for argument in arguments}
    shards = typed.get("shards", str(settings.defaults()["shards"]))
    if shards == "1" or typed.get("shard", "null") != "null":
        return arguments
    if not shards.isdigit() or not 0 < int(shards) <= settings.MAX_SHARDS:
        raise InputError(f"shards must be one whole number from 1 to {settings.MAX_SHARDS:,}; got {shards}")
    arguments = [argument for argument in arguments if key_of(argument) != "shard"]
    if "hydra.sweep.dir" not in typed:
        arguments = [re.sub(r"^hydra\.run\.dir=", "hydra.sweep.dir=", argument) for argument in arguments]
    return [f"shard=range({shards})", *arguments]
