"""What tables and plots call a group of settings, and the methods that ran in it.

A leader's name does not say which method ran: ``HiC()`` is not the published Hi-C.
"""

import re
from collections.abc import Iterable, Sequence

from stackelberg.core.text import words
from stackelberg.sweeps.reading.parameters import ROLES
from stackelberg.sweeps.storing.folder import Row
from stackelberg.sweeps.storing.saved import SavedSweep


def name(labels: Row, axes: Iterable[str]) -> str:
    """Some of a setting's parameters, as in ``HiC, dim=2``."""
    return ", ".join(str(labels[a]) if a in ROLES else f"{a}={labels[a]}" for a in axes)


def methods(sweep: SavedSweep, axes: Sequence[str]) -> dict[str, list[str]]:
    """The methods that ran in the settings of each ``name``."""
    found: dict[str, dict[str, None]] = {}
    for key, labels in sweep.settings.items():
        found.setdefault(name(labels, axes), {})[sweep.method(key)] = None
    return {group: list(filter(None, ran)) for group, ran in found.items()}


def with_methods(sweep: SavedSweep, axes: Sequence[str]) -> dict[str, str]:
    """Each setting's name in words, with its method below where that tells it from others."""
    ran, several = methods(sweep, axes), len(methods(sweep, []).get("", [])) > 1
    named = {}
    for key, labels in sweep.settings.items():
        own = ran[name(labels, axes)]
        text = ", ".join(f"{words(a)} = " * (a not in ROLES) + str(labels[a]) for a in axes)
        tells = "leader" in axes or (several and len(own) == 1)
        # By default a method has the name of its leader's class.
        if tells and not set(own) <= set(re.split(r"[:(,] ?", text)):
            text += f"\n[{' / '.join(own)}]"
        named[key] = text
    return named


def caption(sweep: SavedSweep) -> str:
    """A line for any picture of the whole sweep."""
    ran = methods(sweep, []).get("", [])
    if len(ran) < 2 or "leader" not in sweep.axes:
        return f"Method: {' / '.join(ran) or 'not recorded'}"
    # Those that a name does not give away come first, as a long caption is cut short.
    leaders = sorted(dict.fromkeys(with_methods(sweep, ["leader"]).values()), key=str.isprintable)
    return "Methods: " + ", ".join(leaders).replace("\n", " ")
