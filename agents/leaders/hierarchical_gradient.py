"""Hierarchical gradient ascent (Fiez, Chasnov and Ratliff, 2020)."""

from numpy.typing import ArrayLike

from stackelberg.agents.leaders.gradient_leader import GradientLeader
from stackelberg.continuous.equilibrium import total_gradient
from stackelberg.core import validate
from stackelberg.core.validate import Array


class HierarchicalGradient(GradientLeader):
    """Follows D₁f₁ − (D₂₁f₂)ᵀ(D₂₂f₂ − ηI)⁻¹D₂f₁, which needs the follower's utility.

    Args:
        regularizer: η ≥ 0. A larger one moves the end point from Stackelberg towards Nash. Even
            at 0, a singular Hessian gives a finite step.
    """

    coupled = True
    needs = ("utility", "follower_utility")

    def __init__(
        self, step: float | None = None, regularizer: float = 0.0, start: ArrayLike | None = None
    ) -> None:
        super().__init__(step, start)
        self.regularizer = validate.number("regularizer", regularizer, low=0)

    def direction(self, x: Array, y: Array) -> Array:
        briefing = self.briefing
        return total_gradient(briefing.utility, briefing.follower_utility, x, y, self.regularizer)
