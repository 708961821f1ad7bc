"""`Agent`, and one file for each algorithm. A file that is added here is found by `catalog`."""

import functools
import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torchq.algorithms.agent import Agent


@functools.cache
def catalog() -> dict[str, type[Agent]]:
    """The algorithms in this folder, by the names in their traits."""
    found = {}
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        for kind in vars(importlib.import_module(module.name)).values():
            traits = vars(kind).get("traits") if isinstance(kind, type) else None
            if traits and traits.name:
                found[traits.name] = kind
    return dict(sorted(found.items()))
