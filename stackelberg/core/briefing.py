"""What an agent is told before the first round."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.core.validate import Array


class Briefing(SimpleNamespace):
    """The fields that a game hands one player, as attributes. Each kind of game declares them."""

    action_space: Box
    rounds: int

    if not TYPE_CHECKING:

        def __getattr__(self, name):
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


class LeaderBriefing(Briefing):
    """What every leader is told."""

    project: Callable[[ArrayLike], Array]
    """Maps one ``x``, or an axis of them, onto the game's limits, as the environment does."""


class FollowerBriefing(Briefing):
    """What a follower is told in every game with an exact referee."""

    best_response: Callable[[Array], Array]
    """Maps ``[seed, coordinate]`` announcements to the actions that the referee assumes."""


def _alike(one: object, other: object) -> bool:
    if isinstance(one, np.ndarray | float | int | str):
        return np.array_equal(one, other)  # type: ignore[arg-type]
    return type(one) is type(other)
