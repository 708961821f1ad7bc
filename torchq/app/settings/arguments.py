"""Prepares the command line for Hydra."""

import argparse
import os
import re
from pathlib import Path

from hydra.core.config_store import ConfigStore

from torchq import checks
from torchq.app.settings.overrides import key_of, quoted, values_by_key, with_own_code
from torchq.app.settings.own_files import OwnFiles
from torchq.app.settings.schema import CONFIG_FOLDER, GROUPS, MAX_SHARDS, defaults, flat
from torchq.errors import InputError

PRIMARY = "torchq_job"  # the name under which Hydra is given the primary config
PATH_KEYS = "log", "resume", "mdp.path", "algo.network", "hydra.run.dir", "hydra.sweep.dir"
TEXT_KEYS = *PATH_KEYS, "decimal", "sheet", "end_states"
LIST_KEYS = "columns.state", "columns.next_state", "columns.id", "columns.time", "end_states"
PLAIN_LIST = re.compile(r"""\[([^]['"]+)\]""")  # with no quotes, and no list inside
SWEEP_FLAGS = "-m", "--multirun"


def prepared(arguments: list[str]) -> tuple[Path, list[str]]:
    """Stores the primary config, and returns the first folder of configs and the arguments to go with it."""
    places, arguments = _without_config_flags(arguments)
    sweeping = any(argument in SWEEP_FLAGS for argument in arguments)
    arguments = [_with_text_quoted(argument, sweeping) for argument in arguments if argument not in SWEEP_FLAGS]
    folders = places.config_path, CONFIG_FOLDER, places.config_dir  # in Hydra's order
    own = OwnFiles([Path(folder).absolute() for folder in folders if folder])
    if places.config_name not in (None, "config") or places.config_path:
        own.read(own.find(places.config_name or "config"))
    arguments = with_own_code(own.typed_before(arguments))
    ConfigStore.instance().store(PRIMARY, own.primary_config(), replace=True)
    for argument in arguments:
        _check(argument, own)
    arguments = _sharded(arguments)
    if sweeping or "range(" in values_by_key(arguments).get("shard", ""):
        arguments.insert(0, "--multirun")  # Hydra takes no flag between overrides
    return own.folders[0], arguments


def _without_config_flags(arguments: list[str]) -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    for flag in "name", "path", "dir":
        parser.add_argument(f"--config-{flag}", f"-c{flag[0]}")
    parser.add_argument("--cfg", "-c")  # known here only so that -c is not taken for one of those
    places, rest = parser.parse_known_args(arguments)
    return places, [*rest, "--cfg", places.cfg] if places.cfg else rest


def _with_text_quoted(argument: str, sweeping: bool) -> str:
    """Hydra's grammar would trip on characters that paths and column names often hold."""
    key, _, value = argument.partition("=")
    is_text = (key in TEXT_KEYS or key.startswith("columns.")) and value != "null"
    if key in LIST_KEYS and value.startswith("[") and value.endswith("]"):
        names = PLAIN_LIST.fullmatch(value)
        return f"{key}=[{','.join(quoted(name.strip()) for name in names[1].split(','))}]" if names else argument
    if not is_text or re.match(r"""['"]|\$\{""", value) or (sweeping and "," in value):
        return argument
    return f"{key}={quoted(os.path.expanduser(value))}"


def _check(argument: str, own: OwnFiles) -> None:
    """Refuses what Hydra would answer with a traceback, or with a poor message."""
    key = key_of(argument)
    if argument.startswith("~") and key in {*GROUPS, *defaults(), *flat(defaults())}:
        raise InputError(f"{key} cannot be removed; leave {argument} out, to get its default")
    _, equals, name = argument.partition("=")
    several = not name.startswith("[") and ("," in name or "(" in name)
    if key in GROUPS and equals and not several:
        checks.choice(key, name.strip("'\""), own.names(key))


def _sharded(arguments: list[str]) -> list[str]:
    """Turns `shards=n` into a sweep over the shards."""
    typed = values_by_key(arguments)
    shards = typed.get("shards", str(defaults()["shards"]))
    if shards == "1" or typed.get("shard", "null") != "null":
        return arguments
    if not shards.isdigit() or not 0 < int(shards) <= MAX_SHARDS:
        raise InputError(f"shards must be one whole number from 1 to {MAX_SHARDS:,}; got {shards}")
    arguments = [argument for argument in arguments if key_of(argument) != "shard"]
    if "hydra.sweep.dir" not in typed:
        arguments = [re.sub(r"^hydra\.run\.dir=", "hydra.sweep.dir=", argument) for argument in arguments]
    return [f"shard=range({shards})", *arguments]
