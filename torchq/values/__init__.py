"""Tables and linear features: where the values lie among the weights, and how a rule reads and changes them."""

import lazy_loader

__getattr__ = lazy_loader.attach(__name__, submodules=["bases"])[0]  # `torchq` offers these
