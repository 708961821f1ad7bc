"""Checks a job's settings, as far as that is possible without torch, and turns them into plain data."""

import copy
import difflib
import functools
import re
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from torchq import checks
from torchq.errors import InputError

Options = dict[str, Any]
_PACKAGE = Path(__file__).resolve().parents[1]
CONFIG_FOLDER = (
    _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
)  # installed, or a checkout
GROUPS = "algo", "step", "exploration", "features", "mdp", "experiment"
MAX_SHARDS = 10_000


def defaults() -> Options:
    """The content of config.yaml, without the groups' files."""
    return copy.deepcopy(_defaults())


@functools.cache
def _defaults() -> Any:
    return OmegaConf.to_container(OmegaConf.load(CONFIG_FOLDER / "config.yaml"))


def checked(config: DictConfig, given: list[str]) -> Options:
    if missing := sorted(OmegaConf.missing_keys(config) - ({"mdp.path", "mdp.id"} if config.resume else set())):
        raise InputError(f"{missing[0]} is needed; add {missing[0]}=...")
    options: Any = OmegaConf.to_container(config, resolve=True)
    options.setdefault("experiment", {})  # a user's experiment file may set only other keys
    for section in *GROUPS, "wandb", "columns":
        if not isinstance(options.get(section), dict):
            raise InputError(f"{section} is a group of settings, so it cannot be {options.get(section)!r}")
    usual = defaults()
    for section, known in ("", [*usual, *GROUPS]), ("wandb.", usual["wandb"]), ("columns.", usual["columns"]):
        for key in options[section[:-1]] if section else options:
            if key not in known:
                raise InputError(unknown(section + key))
    options["gamma"], options["seed"] = checks.discount(options["gamma"]), checks.seed(options["seed"])
    for key in "steps", "runs", "threads":
        if options[key] != "auto":
            options[key] = checks.whole(key, options[key], 0 if key == "steps" else 1)
    checks.choice("sampling", options["sampling"], ("trajectory", "sync"))
    checks.choice("backend", options["backend"], ("auto", "fused", "torch"))
    checks.choice("device", re.sub(r"(?<=^cuda):\d+$", "", str(options["device"])), ("auto", "cpu", "cuda"))
    checks.choice("wandb.mode", options["wandb"]["mode"], ("offline", "online", "disabled", "dryrun", "run", "shared"))
    checks.number("confidence", options["confidence"], 0, 0.999999, above=True)
    checks.number("checkpoint_seconds", options["checkpoint_seconds"], 0)
    options["experiment"].setdefault("name", "none")
    if "panels" in options["experiment"] and options["experiment"]["name"] == "none":
        options["experiment"]["name"] = "study"
    if options["experiment"]["name"] == "none" and len(options["experiment"]) > 1:
        raise InputError(
            "the experiment has settings but no panels; to sweep over files of settings, "
            "begin each with the line # @package _global_"
        )
    if checks.whole("shards", options["shards"], high=MAX_SHARDS) > 1 or options["shard"] is not None:
        if options["shard"] is None:
            raise InputError("shards must be typed, or be set in the file that --config-name or experiment names")
        checks.whole("shard", options["shard"], 0, options["shards"] - 1)
        if options["log"] or options["resume"] or options["experiment"]["name"] != "none":
            raise InputError(
                "shards cut up the runs of one training job, so they do not go with log, resume or experiment"
            )
    if options["log"] and (names(given, "mdp") or options["experiment"]["name"] != "none"):
        raise InputError("log takes the place of a model, so it does not go with mdp or experiment")
    if options["resume"] and options["experiment"]["name"] != "none":
        raise InputError("resume continues a training run, so it does not go with experiment")
    if options["experiment"]["name"] not in ("none", "predict") and not options["experiment"].get("panels"):
        raise InputError(f"the study {options['experiment']['name']} has no panels; conf/experiment has examples")
    for holder, key in (options, "log"), (options, "resume"), (options["mdp"], "path"):
        if holder.get(key) not in (None, "???"):
            holder[key] = str(Path(str(holder[key])).expanduser().absolute())
    return options


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def names(given: list[str], *sections: str) -> bool:
    """Whether the command line sets anything in these sections."""
    return any(key_of(override).split(".")[0] in sections for override in given)


def unknown(key: str) -> str:
    known = list(flat(defaults())) + list(GROUPS)
    close = difflib.get_close_matches(key, known, 1, 0.55)
    hint = f" (did you mean {close[0]}?)" if close else ""
    if "." in key and key.split(".")[0] in GROUPS:
        return f"the chosen {key.split('.')[0]} has no setting {key}; add --cfg job to list its settings"
    return f"there is no setting {key}{hint}; --help lists them"


def flat(options: Any, prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    result = {}
    for key, value in options.items():
        result.update(
            flat(value, f"{prefix}{key}.") if isinstance(value, dict) and value else {f"{prefix}{key}": value}
        )
    return result
