"""The learning rules, one per file, and the parts they share."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, submodules=["exploration", "steps"])[0]  # `torchq` offers these
