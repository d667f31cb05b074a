"""One of a simulator's agents as a follower: its spaces, and what it is shown."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, Space

from stackelberg.core.agent import Observation
from stackelberg.core.errors import InputError
from stackelberg.core.roster import follower_id
from stackelberg.simulated import spaces

NO, YES = np.int64(0), np.int64(1)
_MOST_TYPED = 10_000
"""So many observations are kept ready. Further ones stay plain ints, which the space admits too."""


def _numbers(space: Space[Any]) -> range:
    """The points of a ``Discrete`` space, which are checked far faster than any others."""
    return range(space.start, space.start + space.n) if isinstance(space, Discrete) else range(0)


class Place:
    def __init__(self, index: int, agent: Any, actions: Space[Any], seen: Space[Any]) -> None:
        self.name, self.agent, self.action_space = follower_id(index), agent, actions
        self.spaces, self.numbers = spaces.view_spaces(actions, seen), _numbers(actions)
        self.masks = self.spaces.get("action_mask")
        self.typed = {n: np.dtype(seen.dtype).type(n) for n in _numbers(seen)[:_MOST_TYPED]}
        """Observations that are plain ints, in the type that their space declares."""
        self.size = seen.low.size if isinstance(seen, Box) else None
        """Only this is held to, as many simulators overstep a box's bounds or type harmlessly."""
        self.absent = {"observation": spaces.placeholder(seen), **dict.fromkeys(spaces.FLAGS, NO)}
        if self.masks is not None:
            self.absent["action_mask"] = spaces.full_mask(self.masks)
        self.ready = self.absent
        """What it observes on its turn, but for the simulator's part."""
        self.played: list[Any] = []

    def view(self, seen: Any, info: Any) -> Observation:
        """What it observes on its turn."""
        view, mask = self.ready.copy(), info.get("action_mask") if info else None
        if self.size is not None and np.size(seen) != self.size:
            raise InputError(
                f"the observation of {self.agent} does not fit its observation_space, "
                f"{self.spaces['observation']}: it has shape {np.shape(seen)}, and is {seen!r:.80}"
            )
        if type(seen) is int:
            view["observation"] = self.typed.get(seen, seen)
        elif spaces.holds_nan(seen):
            raise InputError(f"the observation of {self.agent} holds NaN")
        else:
            view["observation"] = seen
            mask = seen.get("action_mask", mask) if isinstance(seen, dict) else mask
        if mask is not None and self.masks is not None:
            view["action_mask"] = spaces.checked_mask(self.masks, mask)
        return view
