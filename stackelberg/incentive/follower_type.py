"""One kind of follower."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.mdp.dynamics import frozen
from stackelberg.mdp.model import MDP


class FollowerType:
    """A follower's model and its ``[state, action]`` reward.

    ``temperature`` is the game's unless given. In the ``exempt`` states, this type gets no payment
    and pays no toll.
    """

    def __init__(
        self,
        mdp: MDP,
        reward: ArrayLike,
        temperature: float | None = None,
        exempt: Iterable[int | str] = (),
        name: str | None = None,
    ) -> None:
        self.mdp, self.name = checked_mdp(mdp), name
        self.stated_reward = mdp.reward("reward", reward)
        self.reward = frozen(self.stated_reward.table)
        self.temperature = (
            None if temperature is None else validate.positive("temperature", temperature)
        )
        self.exempt = frozen(mdp.state_mask("exempt", exempt))

    def recipe(self) -> tuple[str, dict[str, Any]]:
        kept = {name: getattr(self, name) for name in ("mdp", "temperature", "exempt", "name")}
        return "FollowerType", kept | {"reward": self.stated_reward.given}

    def __repr__(self) -> str:
        return f"FollowerType({self.mdp!r}, name={self.name!r})"


def checked_mdp(mdp: object) -> MDP:
    if not isinstance(mdp, MDP):
        raise InputError(f"mdp must be a stackelberg MDP, not {mdp!r:.80}")
    return mdp


def checked_types(name: str, types: object) -> tuple[FollowerType, ...]:
    """At least one type, all with the same numbers of states and actions."""
    listed = tuple(types) if isinstance(types, Iterable) else ()
    if not listed:
        raise InputError(f"{name} must be a list of FollowerType, not {types!r:.80}")
    for i, one in enumerate(listed):
        if not isinstance(one, FollowerType):
            raise InputError(f"{name}[{i}] must be a FollowerType, not {one!r:.80}")
        if one.mdp.shape != listed[0].mdp.shape:
            raise InputError(
                f"{name}[{i}] has (states, actions) = {one.mdp.shape}, "
                f"but {name}[0] has {listed[0].mdp.shape}"
            )
    return listed
