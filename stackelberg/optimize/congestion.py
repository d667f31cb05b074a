"""The load at which a crowd of softmax choosers, who pay for that load, would make just that load.

With t the cost of a load, T its slope and D the derivative of the load in the rewards, Newton's
step and the adjoint both solve with I + √T·D·√T, which is positive definite.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from stackelberg.core.errors import DivergenceError
from stackelberg.core.validate import Array

_DIRECT, _PATIENT = 20, 300
"""Newton's steps before the temperature is raised, and before giving up."""
_COOLING, _ON_THE_WAY = 4.0, 1e-3
"""The ratio of one temperature to the next, and the tolerance at all but the last."""
_ROUNDED, _IDLE_STEPS = 1e-7, 4
"""At low temperatures rounding leaves a residual. One this small passes once steps stall."""
_LEAST_KEPT = 0.01
"""A step keeps this share of every load, as a cost such as its logarithm has no value at zero."""
DENSE = 2e7
"""The multiplications up to which D is formed."""
_HALVINGS = 24
"""Of one step. Needing more, Newton's method has failed at this temperature."""
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


class Curve(Protocol):
    """The cost of each entry of a load, which never falls as that entry grows."""

    def __call__(self, load: Array, /) -> Array: ...
    def slopes(self, load: Array, /) -> Array: ...


class Loading(Protocol):
    """What the crowd does at fixed costs."""

    @property
    def load(self) -> Array: ...
    @property
    def surplus(self) -> float:
        """The crowd's value. Its gradient in the rewards is the load."""

    @property
    def temperature(self) -> float: ...
    @property
    def matrix(self) -> Array | None:
        """D itself, where it is so small that forming it is quicker than iterating."""

    def derivative(self, rewards: Array, /) -> Array:
        """The change of the load for a small change of the rewards."""


Chosen = TypeVar("Chosen", bound=Loading)


@dataclass(frozen=True, eq=False)
class Equilibrium(Generic[Chosen]):
    """The crowd's ``loading`` at the ``costs`` of the load that it ``expected``."""

    curve: Curve
    expected: Array
    costs: Array
    loading: Chosen

    @property
    def residual(self) -> float:
        """How far the load is from the expected one, as a share of the largest."""
        load = self.loading.load
        return float(np.abs(load - self.expected).max() / load.max())

    def feedback(self, in_rewards: Array, tolerance: float) -> Array:
        """What to add to a gradient in the load, so that it allows for the costs that loads cause.

        ``in_rewards`` is that gradient as pulled back to the rewards at fixed costs.
        """
        root = np.sqrt(self.curve.slopes(self.expected))
        return -root * self._solve(root, root * in_rewards, tolerance)

    def newton_step(self, tolerance: float) -> Array:
        """The change of the expected load, along which the potential falls."""
        slopes, loading = self.curve.slopes(self.expected), self.loading
        root, surprise = np.sqrt(slopes), loading.load - self.expected
        solved = self._solve(root, root * surprise, tolerance)
        # The step is both solved/√T and the load that is predicted. The first magnifies the solve's
        # error where costs are flat, and the second where they are steep.
        spread, predicted = loading.load / loading.temperature, -loading.derivative(root * solved)
        step = (root * spread * solved + surprise + predicted) / (1 + slopes * spread)
        downhill: Array = step if np.vdot(step, slopes * surprise) >= 0 else surprise
        return downhill

    def rise_to(self, other: "Equilibrium[Chosen]") -> float:
        """The change of Sheffi and Powell's potential, ``surplus + Σ ∫ load dt``."""
        half, middle = (other.expected - self.expected) / 2, (other.expected + self.expected) / 2
        costs = sum(
            w * self.curve(middle + at * half) for at, w in zip(_NODES, _WEIGHTS, strict=True)
        )
        by_parts = other.expected * other.costs - self.expected * self.costs - half * costs
        return other.loading.surplus - self.loading.surplus + float(by_parts.sum())

    def _solve(self, root: Array, target: Array, tolerance: float) -> Array:
        if (dense := self.loading.matrix) is not None:
            system = np.eye(len(root)) + root[:, None] * dense * root
            return np.asarray(np.linalg.solve(system, target))
        from scipy.sparse.linalg import LinearOperator, cg

        def product(one: Array) -> Array:
            return one + root * self.loading.derivative(root * one)

        size = len(root)
        matrix = LinearOperator((size, size), product, dtype=np.float64)
        solved: Array = cg(matrix, target, rtol=tolerance, maxiter=100 + 10 * size)[0]
        return solved


def equilibrate(
    choose: Callable[[Array, Chosen | None, float], Chosen],
    curve: Curve,
    expected: Array,
    warm: Chosen | None,
    tolerance: float,
    hottest: Callable[[], float],
) -> Equilibrium[Chosen]:
    """Newton's method from the ``expected`` load, to a residual of ``tolerance``, or else an error.

    ``choose(costs, nearby, heat)`` is the loading with the temperature multiplied by ``heat``.
    Where all switch at once, the equilibrium is followed down from the ``hottest`` heat.
    """

    def at(heat: float, expected: Array, nearby: Chosen | None) -> Equilibrium[Chosen]:
        costs = curve(expected)
        return Equilibrium(curve, expected, costs, choose(costs, nearby, heat))

    def newton(
        heat: float, point: Equilibrium[Chosen], tolerance: float, steps: int
    ) -> tuple[Equilibrium[Chosen], bool]:
        best, idle = point, 0
        for _ in range(steps):
            if best.residual <= (tolerance if idle < _IDLE_STEPS else max(tolerance, _ROUNDED)):
                return best, True
            accuracy = min(0.03, max(math.sqrt(point.residual), 0.1 * tolerance / point.residual))
            step, surprise = point.newton_step(accuracy), point.loading.load - point.expected
            noise = 1e-13 * (abs(point.loading.surplus) + np.abs(point.costs) @ point.expected)
            for _ in range(_HALVINGS):
                load = np.maximum(point.expected + step, _LEAST_KEPT * point.expected)
                trial = at(heat, load, point.loading)
                # Not by the slopes, as a cost that rises like a root would promise far too much.
                promised = surprise @ (point.costs - trial.costs)
                if trial.residual < best.residual / 2 or point.rise_to(trial) <= (
                    0.1 * min(float(promised), 0.0) + noise
                ):
                    break
                step = step / 2
            else:
                break
            idle = 0 if trial.residual < best.residual / 2 else idle + 1
            point, best = trial, trial if trial.residual < best.residual else best
        return best, best.residual <= max(tolerance, _ROUNDED)

    point, settled = newton(1.0, at(1.0, expected, warm), tolerance, _DIRECT)
    if not settled:
        most = max(hottest(), 1.0)
        for heat in np.geomspace(most, 1, 1 + math.ceil(math.log(most, _COOLING))).tolist():
            start = at(heat, point.expected, point.loading)
            point, settled = newton(heat, start, _ON_THE_WAY if heat > 1 else tolerance, _PATIENT)
    if not settled:
        raise DivergenceError(
            f"the crowd did not reach an equilibrium: the residual is {point.residual:.3g} of the "
            f"largest load, at temperature {point.loading.temperature:g}"
        )
    return point
