"""What an agent is told before the first round."""

from types import SimpleNamespace
from typing import Any

import numpy as np


class Briefing(SimpleNamespace):
    """The fields that a game hands one player, as attributes.

    Every briefing has ``action_space`` and ``rounds``, and a leader's has ``project``. The rest
    depends on the game.
    """

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"this briefing has no {name!r}; it holds {', '.join(vars(self))}")

    def __contains__(self, name: str) -> bool:
        return name in vars(self)

    def __eq__(self, other: object) -> bool:
        """Equal in all numbers and arrays. Functions and models compare by their type alone."""
        return (
            isinstance(other, Briefing)
            and vars(self).keys() == vars(other).keys()
            and all(_alike(value, getattr(other, name)) for name, value in vars(self).items())
        )


def _alike(one: object, other: object) -> bool:
    if isinstance(one, np.ndarray | float | int | str):
        return np.array_equal(one, other)  # type: ignore[arg-type]
    return type(one) is type(other)
