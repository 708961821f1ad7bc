"""A history as a checkpoint keeps it: JSON, and arrays by name."""

import dataclasses
from typing import Any

import numpy as np
import torch

from torchq.engine.ledger import Ledger
from torchq.training.history import History

BY_RUN = "history.by_run."
LEDGER = "history.ledger."


def encoded(history: History) -> tuple[dict[str, object], dict[str, torch.Tensor]]:
    """Its description, and its arrays."""
    described = {field.name: getattr(history, field.name) for field in dataclasses.fields(history)}
    described["by_run"] = {name: list(kept) for name, kept in history.by_run.items() if kept}
    described["ledger"] = history.ledger.steps
    arrays = {
        BY_RUN + name: torch.from_numpy(np.stack(list(kept.values()))) for name, kept in history.by_run.items() if kept
    }
    return described, arrays | {LEDGER + name: tensor for name, tensor in history.ledger.trimmed().items()}


def decoded(described: dict[str, Any], arrays: dict[str, torch.Tensor]) -> History:
    """Undoes `encoded`."""
    by_run = {
        name: dict(zip(points, arrays[BY_RUN + name].numpy(), strict=True))
        for name, points in described.get("by_run", {}).items()
    }
    accounts = {name.removeprefix(LEDGER): tensor for name, tensor in arrays.items() if name.startswith(LEDGER)}
    history = History(**described)
    history.by_run = by_run
    history.ledger = Ledger(accounts, described.get("ledger", 0))
    history.ledger.check(history.runs)
    return history
