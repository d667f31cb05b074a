"""A leader that forgets that it leads."""

from __future__ import annotations

from stackelberg.agents.leaders.gradient_leader import GradientLeader
from stackelberg.core.validate import Array


class NaiveGradient(GradientLeader):
    """Follows D₁f₁, taking the follower's move as fixed. It ends at Nash, not at Stackelberg."""

    def direction(self, x: Array, y: Array) -> Array:
        gradient: Array = self.briefing.utility.gradient_x(x, y)
        return gradient
