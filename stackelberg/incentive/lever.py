"""A change that the leader can make to the follower's world."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from stackelberg.core import validate
from stackelberg.core.errors import InputError


class Lever:
    """Other ``transitions``, or other rewards, for some state-action pairs.

    Each mapping's keys are ``(state, action)`` pairs, by name or number, or states, which stand for
    all their actions. A row is ``{next state: chance}``, in which ``None`` ends the episode, or a
    chance for every state. A reward takes the place of the pair's own.

    A setting from 0 to 1 mixes all this with the model's own, and costs ``price`` times itself,
    once. A ``whole`` lever is 0 or 1. The settings of levers on one pair sum to at most 1.
    """

    def __init__(
        self,
        name: str,
        transitions: Mapping[Any, Any] | None = None,
        price: float = 0.0,
        whole: bool = False,
        *,
        leader_reward: Mapping[Any, float] | None = None,
        follower_reward: Mapping[Any, float] | None = None,
    ) -> None:
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"a lever's name must be some text, not {name!r:.80}")
        self.name = name
        self.price = validate.number(f"the price of lever {name!r}", price, low=0)
        self.whole = validate.flag(f"whole, of lever {name!r},", whole)
        self.transitions = self._by_pair("transitions", transitions)
        self.leader_reward = self._by_pair("leader_reward", leader_reward)
        self.follower_reward = self._by_pair("follower_reward", follower_reward)
        if not (self.transitions or self.leader_reward or self.follower_reward):
            raise InputError(f"lever {name!r} changes nothing: give it transitions or a reward")

    def _by_pair(self, field: str, given: Mapping[Any, Any] | None) -> dict[Any, Any]:
        if not isinstance(given, Mapping | None):
            raise InputError(
                f"{field} of lever {self.name!r} must be a dict by (state, action), "
                f"not {given!r:.80}"
            )
        # Rows are copied too, so that a saved session holds what the game was built from.
        return {
            key: dict(one) if isinstance(one, Mapping) else copy.copy(one)
            for key, one in (given or {}).items()
        }

    def __repr__(self) -> str:
        return f"Lever({self.name!r}, price={self.price:g}, whole={self.whole})"
