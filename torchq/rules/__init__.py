"""A learning rule and its parts: step sizes, gains, baselines, averaging and exploration."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, submodules=["exploration", "steps"])[0]  # `torchq` offers these
