"""Leader-follower learning.

The public names are listed in ``__init__.pyi`` and imported on first use, so that a program loads
Numba, SciPy, pandas or Ray only if it needs them.
"""

import os as _os
import time as _time

import lazy_loader

_IMPORTED = _time.time()
"""A source file that is edited after this may no longer be the code that runs."""

# Where git cannot make symbolic links, as on Windows, it leaves plain files in place of the links
# to agents/ and scenarios/. Those are then found beside this package.
if _os.path.isfile(_os.path.join(__path__[0], "agents")):
    __path__.append(_os.path.dirname(__path__[0]))

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
