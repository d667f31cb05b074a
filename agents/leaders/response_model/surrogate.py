"""The leader's objective as its own utility and a fitted response predict it."""

import numpy as np

from stackelberg.agents.leaders.response_model.response_fit import Response
from stackelberg.continuous.utility import Utility
from stackelberg.core.boxes import Clip
from stackelberg.core.validate import Array
from stackelberg.optimize.box_quadratic import definite, newton_step


class Surrogate:
    """f₁(x, response(x)) − ½ sᵀ·bending·s, for a step s from ``x`` that is counted in ``unit``s.

    ``bending`` stands for the curvature of the response, which a linear fit does not have.
    """

    def __init__(self, utility: Utility, response: Response, x: Array, unit: Array) -> None:
        self.utility, self.response, self.x, self.unit = utility, response, x, unit
        self.clip, self.clip_y = Clip(utility.leader_space), Clip(utility.follower_space)
        self.bending = np.zeros((len(x), len(x)))
        level = self.clip_y(response.level)
        self.base, self.pull = utility(x, level), utility.gradient_y(x, level)
        noise = self.pull @ response.covariance @ self.pull
        self.gradient_covariance = noise * response.leverage * np.outer(unit, unit)

    def gain(self, step: Array) -> float:
        x = self.clip(self.x + step * self.unit)
        y = self.clip_y(self.response.at(x - self.x)[0])
        return float(self.utility(x, y) - self.base - step @ self.bending @ step / 2)

    def gradient(self, step: Array) -> Array:
        x = self.clip(self.x + step * self.unit)
        y, jacobian, _ = self.response.at(x - self.x)
        gradient: Array = self._chain_rule(x, y, jacobian) - self.bending @ step
        return gradient

    def _chain_rule(self, x: Array, y: Array, jacobian: Array) -> Array:
        y, utility = self.clip_y(y), self.utility
        slopes: Array = (utility.gradient_x(x, y) + utility.gradient_y(x, y) @ jacobian) * self.unit
        return slopes

    def best_step(self, radius: float) -> tuple[Array, Array]:
        """The best step within the radius and the box, and the curvature at its start."""
        n, unit, response = len(self.x), self.unit, self.response
        x = self.clip(
            self.x + min(radius, 1e-2) * unit * np.vstack([np.zeros(n), np.eye(n), -np.eye(n)])
        )
        y = response.level + (x - self.x) @ response.jacobian.T
        slopes = self._chain_rule(x, y, response.jacobian)
        span = np.diag(x[1 : n + 1] - x[n + 1 :]) / unit
        hessian = (slopes[1 : n + 1] - slopes[n + 1 :]) / np.where(span > 0, span, 1)[:, None]
        floor = 1e-3 * np.abs(slopes[:1]).max(axis=1) / radius
        curvature = definite((self.bending - hessian)[None], floor)
        space = self.utility.leader_space
        below = np.maximum((space.low - self.x) / unit, -radius)
        above = np.minimum((space.high - self.x) / unit, radius)
        step = newton_step(slopes[:1], curvature, below[None], above[None])[0]
        steepness = np.abs(slopes[0]).max()
        miss = np.abs(self.gradient(step) - slopes[0] + curvature[0] @ step).max()
        if np.abs(step).max() > 1e-7 and (miss > steepness / 2 or self.gain(step) < 0):
            step = self._search(below, above, steepness)
        return step, curvature[0]

    def _search(self, below: Array, above: Array, steepness: float) -> Array:
        """Where Newton's step fails, as at a kink, SLSQP's line search still makes its way."""
        from scipy.optimize import Bounds, minimize

        size = float((above - below).max())

        def loss(u: Array) -> float:
            return -self.gain(u * size) / (steepness * size)

        def slope(u: Array) -> Array:
            return -self.gradient(u * size) / steepness

        # Differences taken right on a kink mix its two sides, so the search starts off it.
        start: Array = (below + (above - below) * np.linspace(0.55, 0.7, len(below))) / size
        found = minimize(
            loss,
            start,
            jac=slope,
            method="SLSQP",
            bounds=Bounds(below / size, above / size),
            options={"ftol": 1e-10, "maxiter": 20 + 12 * len(below)},
        )
        step: Array = np.clip(found.x * size, below, above) * (found.fun < 0)
        return step
