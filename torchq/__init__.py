"""Q-learning that stays accurate as the discount nears 1.

The names load on first use, so the command line can answer before torch is imported. `__init__.pyi` lists them, and
any other algorithm in `torchq.algorithms` is found by its class's name.
"""

import lazy_loader

from torchq import algorithms

__version__ = "0.1.0"
_listed, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name not in __all__ and name[:1].isupper():
        for kind in algorithms.catalog().values():
            if kind.__name__ == name:
                return kind
    return _listed(name)
