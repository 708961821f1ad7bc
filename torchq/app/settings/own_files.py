"""A user's own YAML files, whose settings count as if they were typed."""

from pathlib import Path

import yaml
from omegaconf import DictConfig, OmegaConf

from torchq.app.settings.overrides import key_of, literal, values_by_key
from torchq.app.settings.schema import CONFIG_FOLDER, GROUPS, Tree, as_tree, defaults, flat
from torchq.errors import InputError

IN_A_WHOLE_COPY = {"gamma", "confidence", "checkpoint_seconds", "shard"}  # of our config.yaml, or of a run's


class OwnFiles:
    """What a user's primary config (`--config-name`) and experiment file set, with the files that they include."""

    def __init__(self, folders: list[Path]) -> None:
        self.folders = folders
        self.choices: Tree = {}  # by group
        self.other_choices: list[Tree] = []  # among groups of the user's own, which Hydra composes
        self.values: Tree = {}

    def find(self, name: str) -> Path:
        """The first folder's file of that name."""
        for folder in self.folders:
            path = folder / f"{name.removesuffix('.yaml')}.yaml"
            if path.is_file():
                return path
        raise InputError(f"{name}.yaml is not found; --config-dir gives the folder to look in")

    def names(self, group: str) -> list[str]:
        """The choices that all folders offer in a group."""
        files = [
            path.relative_to(folder / group) for folder in self.folders for path in (folder / group).rglob("*.yaml")
        ]
        return sorted({file.with_suffix("").as_posix() for file in files})

    def read(self, path: Path, including: tuple[Path, ...] = ()) -> None:
        """Adds a file's settings, in the order of its defaults list."""
        if path in including:
            raise InputError(f"{path} includes itself")
        content = _loaded(path)
        entries = content.pop("defaults", None) or []
        for entry in entries if "_self_" in entries else [*entries, "_self_"]:
            if entry == "_self_":
                self._add(content)
            elif isinstance(entry, dict):
                self._choose(entry)
            else:
                included = self._included(path, str(entry))
                if included != CONFIG_FOLDER / "config.yaml":
                    self.read(included, (*including, path))

    def typed_before(self, arguments: list[str]) -> list[str]:
        """The files' settings as overrides, and then the arguments, which win."""
        experiment = self._settings_file(values_by_key(arguments).get("experiment", self.choices.get("experiment")))
        if experiment:
            self.choices.pop("experiment", None)
            self.read(experiment)
            arguments = [argument for argument in arguments if key_of(argument) != "experiment"]
        typed = set(values_by_key(arguments))
        usual = flat(defaults())
        overrides = [f"{group}={literal(name)}" for group, name in self.choices.items()]
        for key, value in self._chosen_values(typed, usual).items():
            overrides.append(f"{'' if key in usual else '++'}{key}={literal(value)}")
        return [override for override in overrides if key_of(override) not in typed] + arguments

    def primary_config(self) -> DictConfig:
        """Ours, with the user's folders and the sections that have no form on the command line."""
        sections = {key: self.values[key] for key in ("hydra", "experiment") if key in self.values}
        config = OmegaConf.merge(OmegaConf.load(CONFIG_FOLDER / "config.yaml"), sections)
        assert isinstance(config, DictConfig)
        first_override = next(k for k, entry in enumerate(config.defaults) if "override" in str(entry))
        if "experiment" in self.values:
            config.defaults.insert(first_override, "_self_")  # after the groups, so that it wins
            config.defaults.remove("_self_")
        for choice in reversed(self.other_choices):
            config.defaults.insert(first_override, choice)
        listed = [f"file://{folder}" for folder in self.folders[1:]]
        config.hydra.searchpath = [*listed, *config.hydra.get("searchpath", [])]
        return config

    def _chosen_values(self, typed: set[str], usual: Tree) -> Tree:
        """By dotted key, without the defaults that a whole copy repeats, and what a typed choice replaces."""
        values = {key: value for key, value in self.values.items() if key not in ("hydra", "experiment")}
        chosen = {key: value for key, value in flat(values).items() if value != "???"}
        if values.keys() >= IN_A_WHOLE_COPY:
            chosen = {key: value for key, value in chosen.items() if value != usual.get(key, "???")}
        for group in typed.intersection(GROUPS):
            if "name" in values.get(group, ()):  # the file spells out another choice
                chosen = {key: value for key, value in chosen.items() if key in usual or key.split(".")[0] != group}
        folder = self.values.get("hydra", {}).get("run", {}).get("dir")
        return chosen | {"hydra.run.dir": folder} if folder else chosen

    def _settings_file(self, experiment: object) -> Path | None:
        """The file of an experiment that only collects settings, unlike a study, which has a name or panels."""
        paths = [folder / "experiment" / f"{experiment}.yaml" for folder in self.folders]
        path = next(filter(Path.is_file, paths), None)
        return None if path is None or {"name", "panels"} & set(_loaded(path)) else path

    def _included(self, path: Path, name: str) -> Path:
        beside = path.with_name(f"{Path(name).name}.yaml")
        return beside if "/" not in name and beside != path and beside.is_file() else self.find(name.lstrip("/"))

    def _choose(self, entry: Tree) -> None:
        for key, name in entry.items():
            group = key.split()[-1].lstrip("/")
            if group not in GROUPS and not group.startswith("hydra/"):
                self.other_choices.append({key: name})
            elif key.startswith("override") or entry not in defaults()["defaults"]:
                self.choices[group] = name

    def _add(self, content: Tree) -> None:
        named = {group: content[group] for group in GROUPS if isinstance(content.get(group), str)}
        self.choices |= named
        values = {key: value for key, value in content.items() if key not in named}
        for section in *GROUPS, "hydra":
            if not isinstance(values.get(section, {}), dict):
                raise InputError(f"{section} is a group of settings, so it cannot be {values[section]!r}")
        self.values = as_tree(OmegaConf.merge(self.values, values))


def _loaded(path: Path) -> Tree:
    try:
        content = OmegaConf.load(path)
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(content, DictConfig):
        raise InputError(f"{path} must hold settings, such as gamma: 0.99")
    return as_tree(content)
