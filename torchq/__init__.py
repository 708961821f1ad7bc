"""Q-learning that stays accurate as the discount nears 1.

The names are listed in `__init__.pyi` and load on first use, so the command line can answer before torch is imported.
"""

import lazy_loader

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
