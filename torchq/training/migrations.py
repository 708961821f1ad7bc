"""Brings what earlier releases stored up to today's formats. Nothing else knows about old versions."""

from typing import Any

from torchq.algorithms.speedy import BALANCE_ABOVE
from torchq.rules.steps import Harmonic
from torchq.runtime import tuning

# Settings that came after version 1, at the values that do what it did.
SETTINGS_OF_VERSION_1 = {"columns": {"count": None, "duration": None}}
# Version 1 let these be null where no file was read.
IN_PLACE_OF_NULL = {"encoding": "utf-8", "exact_labels": False}


def agent_from_version_1(described: dict[str, Any], dtype: str) -> dict[str, Any]:
    """Version 1 kept only what the options were resolved to, and its state in its read-outs' dtype, even half."""
    settings = described["settings"]
    chosen = settings["step"]
    asked: dict[str, Any] = {"gain": "auto", "step": None}
    if chosen.source == tuning.FROM_USER:
        asked["step"] = chosen.trajectory
    elif chosen.source == tuning.MODEL_FREE and isinstance(chosen.trajectory, Harmonic):
        own_step = described["algorithm"] in ("Agent:ZapQ", "Agent:RelativeZapQ") and chosen.trajectory.gain != 1
        asked["gain"] = "auto" if own_step else "paper"
    if settings.get("balanced") == (settings["gamma"] > BALANCE_ABOVE):
        asked["balanced"] = None
    return described | {"asked": asked, "dtype": dtype if dtype == "torch.float64" else "torch.float32"}


def agent_from_version_2(described: dict[str, Any]) -> dict[str, Any]:
    """Up to version 2, the default mu did not give way to the end state, and no default averaged."""
    settings = described["settings"]
    if settings.get("averaging", "") is None:
        settings["averaging"] = False
    if settings.get("delta") and settings.get("mu", "") is None:
        settings["mu"] = "uniform" if settings.get("features") is None else "empirical"
    return described


def attachment_from_version_1(attachment: object) -> object:
    """Adds the later settings to those that the command line stored."""
    if isinstance(attachment, dict) and isinstance(attachment.get("options"), dict):
        options = attachment["options"]
        for section, added in SETTINGS_OF_VERSION_1.items():
            options[section] = added | options.get(section, {})
        options.update({key: value for key, value in IN_PLACE_OF_NULL.items() if options.get(key) is None})
    return attachment


def history_in(attachment: object) -> dict[str, Any] | None:
    """Up to version 3, the command line kept the curves in its attachment, and no run's own."""
    return attachment.get("history") if isinstance(attachment, dict) and "options" in attachment else None
