"""Checks a job's settings, as far as that is possible without torch."""

import re
from pathlib import Path

from omegaconf import DictConfig, OmegaConf

from torchq import checks
from torchq.app.settings.overrides import is_code, sets_any
from torchq.app.settings.schema import GROUPS, MAX_SHARDS, Settings, Tree, as_tree
from torchq.errors import InputError

MAX_CONFIDENCE = 0.999999
MAX_TRACKED_RUNS = 1000
KEPT_BY_A_CHECKPOINT = {"mdp.path", "mdp.id"}


def checked(config: DictConfig, given: list[str]) -> Settings:
    """The settings that Hydra composed from the overrides `given`."""
    missing = OmegaConf.missing_keys(config) - (KEPT_BY_A_CHECKPOINT if config.resume else set())
    if missing:
        raise InputError(f"{min(missing)} is needed; add {min(missing)}=...")
    tree = as_tree(config, resolve=True)
    tree.setdefault("experiment", {})  # a user's experiment file may set only other keys
    for section in *GROUPS, "wandb", "columns":
        if not isinstance(tree.get(section), dict):
            raise InputError(f"{section} is a group of settings, so it cannot be {tree.get(section)!r}")
    _check_values(tree)
    _name_the_experiment(tree["experiment"])
    for holder, key in (tree, "log"), (tree, "resume"), (tree["mdp"], "path"):
        if holder.get(key) not in (None, "???"):
            holder[key] = str(Path(str(holder[key])).expanduser().absolute())
    for key in "name", "network":
        if is_code(tree["algo"].get(key)):
            tree["algo"][key] = str(Path(tree["algo"][key]).expanduser().absolute())
    settings = Settings.of(tree)
    _check_together(settings, given)
    return settings


def _check_values(tree: Tree) -> None:
    """This comes before the schema, which would refuse steps=1e6 and let gamma=nan pass."""
    tree["gamma"] = checks.discount(tree["gamma"])
    tree["seed"] = checks.seed(tree["seed"])
    for key, least in ("steps", 0), ("runs", 1), ("threads", 1):
        if tree[key] != "auto":
            tree[key] = checks.whole(key, tree[key], least)
    tree["shards"] = checks.whole("shards", tree["shards"], high=MAX_SHARDS)
    if tree["shard"] is not None:
        tree["shard"] = checks.whole("shard", tree["shard"], 0, tree["shards"] - 1)
    if isinstance(tree["record"], list):
        tree["record"] = sorted({checks.whole("each step in record", step) for step in tree["record"]})
    elif tree["record"] != "auto":
        tree["record"] = checks.whole(
            "record, if it is not auto or a list of steps,", tree["record"], high=checks.MAX_POINTS
        )
    tree["wandb"]["per_run"] = checks.whole("wandb.per_run", tree["wandb"].get("per_run", 0), 0, MAX_TRACKED_RUNS)
    checks.choice("sampling", tree["sampling"], ("trajectory", "sync"))
    checks.choice("backend", tree["backend"], ("auto", "fused", "torch"))
    checks.choice("device", re.sub(r"(?<=^cuda):\d+$", "", str(tree["device"])), ("auto", "cpu", "cuda"))
    checks.choice("wandb.mode", tree["wandb"]["mode"], ("offline", "online", "disabled", "dryrun", "run", "shared"))
    checks.number("confidence", tree["confidence"], 0, MAX_CONFIDENCE, above=True)
    checks.number("checkpoint_seconds", tree["checkpoint_seconds"], 0)


def _name_the_experiment(experiment: Tree) -> None:
    if experiment.setdefault("name", "none") != "none":
        return
    if "panels" in experiment:
        experiment["name"] = "study"
    elif len(experiment) > 1:
        raise InputError(
            "the experiment has settings but no panels; to sweep over files of settings, "
            "begin each with the line # @package _global_"
        )


def _check_together(settings: Settings, given: list[str]) -> None:
    is_experiment = settings.experiment_name != "none"
    if settings.shards > 1 and settings.shard is None:
        raise InputError("shards must be typed, or be set in the file that --config-name or experiment names")
    if settings.shard is not None and (settings.log or settings.resume or is_experiment):
        raise InputError("shards cut up the runs of one training job, so they do not go with log, resume or experiment")
    if settings.log and (sets_any(given, "mdp") or is_experiment):
        raise InputError("log takes the place of a model, so it does not go with mdp or experiment")
    if not settings.log and (settings.period is not None or settings.day_first is not None):
        raise InputError("period and day_first say how to read the times of a log, so they need log=...")
    reads_a_table = settings.log or settings.resume or settings.mdp.get("name") == "file"
    if not reads_a_table and (settings.end_states is not None or settings.sheet is not None):
        raise InputError("end_states and sheet say how to read a table, so they need log=... or mdp=file")
    if settings.resume and is_experiment:
        raise InputError("resume continues a training run, so it does not go with experiment")
    if settings.experiment_name not in ("none", "predict") and not settings.experiment.get("panels"):
        raise InputError(f"the study {settings.experiment_name} has no panels; conf/experiment has examples")
