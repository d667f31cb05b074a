"""Learning with opponent-learning awareness (Foerster et al., 2018)."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.agents.leaders.gradient_leader import GradientLeader
from stackelberg.core import validate
from stackelberg.core.validate import Array


class LOLA(GradientLeader):
    """Follows D₁f₁ + η(D₂₁f₂)ᵀD₂f₁: it looks one step of the follower's gradient ascent ahead.

    Args:
        lookahead: η, the step that it expects of the follower. By default it is the inverse of
            the follower's largest curvature, the longest step that overshoots in no direction.
    """

    coupled = True
    needs = ("utility", "follower_utility")

    def __init__(
        self,
        step: float | None = None,
        lookahead: float | None = None,
        start: ArrayLike | None = None,
    ) -> None:
        super().__init__(step, start)
        self.lookahead = (
            lookahead if lookahead is None else validate.number("lookahead", lookahead, 0)
        )

    def direction(self, x: Array, y: Array) -> Array:
        own = self.briefing.utility
        shaping = np.vecmat(own.gradient_y(x, y), self.response_slopes(x, y))
        gradient: Array = own.gradient_x(x, y) + shaping
        return gradient

    def response_slopes(self, x: Array, y: Array) -> Array:
        theirs = self.briefing.follower_utility
        lookahead: float | Array | None = self.lookahead
        if lookahead is None:
            top = np.abs(np.linalg.eigvalsh(theirs.hessian_yy(x, y))).max(axis=1)[:, None, None]
            lookahead = np.divide(1, top, out=np.zeros_like(top), where=top > 0)
        slopes: Array = lookahead * theirs.hessian_yx(x, y)
        return slopes
