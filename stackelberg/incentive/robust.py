"""What the leader is unsure of, and how it weighs that."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.incentive.follower_type import FollowerType, checked_types
from stackelberg.incentive.response import Followers


class AmbiguitySet(NamedTuple):
    """The followers that a design is judged against. Without ``Robust`` there is one model."""

    models: Sequence[Followers]
    temperatures: tuple[float, float] | None = None
    criterion: str | None = None
    """How several cases are weighed: "worst" or "mean"."""


class Robustness(NamedTuple):
    """What any leader may know of a game's ``robust``. Of its models, that is only their number."""

    temperatures: tuple[float, float] | None
    criterion: str | None
    models: int


class Robust:
    """Judge a design by its worst case, or its mean, in place of the game's own follower.

    ``temperatures`` is a range ``(lowest, highest)``, over which a mean is taken on a logarithmic
    scale. Each of ``models`` is a FollowerType, or a list with one for each of the game's types.
    Given both, every model is taken at every temperature.
    """

    def __init__(
        self,
        temperatures: ArrayLike | None = None,
        models: Iterable[FollowerType | Iterable[FollowerType]] | None = None,
        criterion: Literal["worst", "mean"] = "worst",
    ) -> None:
        if criterion not in ("worst", "mean"):
            raise InputError(f"criterion must be 'worst' or 'mean', not {criterion!r:.80}")
        self.criterion = criterion
        self.temperatures: tuple[float, float] | None = None
        if temperatures is not None:
            low, high = validate.array("temperatures (lowest, highest)", temperatures, (2,))
            low = validate.positive("the lowest temperature", low)
            self.temperatures = low, validate.number("the highest temperature", high, low=low)
        if not isinstance(models, Iterable | None):
            raise InputError(f"models must be a list, not {models!r:.80}")
        self.models = tuple(
            checked_types(f"models[{i}]", [model] if isinstance(model, FollowerType) else model)
            for i, model in enumerate(() if models is None else models)
        )
        if self.temperatures is None and not self.models:
            raise InputError("Robust needs a range of temperatures, or at least one model")
