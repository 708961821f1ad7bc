"""Tables and linear features: read a value, find the best, add along a feature."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, submodules=["bases"])[0]  # `torchq` offers these
