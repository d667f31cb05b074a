"""The built-in strategies.

The public names are listed in ``__init__.pyi`` and imported on first use, so that a program loads
Numba, SciPy, pandas or Ray only if it needs them.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
