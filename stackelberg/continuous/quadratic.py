"""Games with quadratic utilities, whose equilibria have a closed form."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.continuous.game import MAX_DIMENSION, ContinuousGame
from stackelberg.continuous.utility import Function, Utility, either_rank
from stackelberg.core import validate
from stackelberg.core.boxes import Clip, flat_box
from stackelberg.core.errors import InputError
from stackelberg.core.game import Outcome
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array
from stackelberg.optimize.box_quadratic import newton_step


def _times(rows: Array, matrix: Array) -> Array:
    """BLAS rounds a lone row otherwise than one among others, and a search would magnify that."""
    alone = rows.ndim == 2 and len(rows) == 1
    product: Array = rows.repeat(2, axis=0).dot(matrix)[:1] if alone else rows.dot(matrix)
    return product


class Quadratic:
    """½ zᵀMz + b·z, with z the leader's x followed by the follower's y."""

    def __init__(self, player: str, matrix: ArrayLike, vector: ArrayLike, size: int) -> None:
        square = validate.array(f"{player}_matrix", matrix, (size, size))
        self.matrix = (square + square.T) / 2
        self.half = self.matrix / 2
        self.vector = validate.array(f"{player}_vector", vector, (size,))

    def at(self, z: Array) -> Array:
        inner = _times(z, self.half)
        inner += self.vector
        values: Array = np.vecdot(inner, z)
        return values

    def __call__(self, x: Array, y: Array) -> Array:
        return self.at(np.concatenate((x, y), axis=-1))


class QuadraticUtility(Utility):
    """A quadratic utility, with exact derivatives."""

    def __init__(
        self, player: str, form: Quadratic, leader_space: Box, follower_space: Box
    ) -> None:
        super().__init__(player, form, leader_space, follower_space)
        self.form, n = form, leader_space.shape[0]
        (self.xx, self.xy), (self.yx, self.yy) = (
            [block.copy() for block in np.hsplit(rows, [n])] for rows in np.vsplit(form.matrix, [n])
        )
        self.in_x, self.in_y = np.split(form.vector, [n])
        self.exact_gradient_x, self.exact_gradient_y = self._gradient_x, self._gradient_y

    def reported(self, x: Array, y: Array) -> Array:
        return self.form(x, y)

    @property
    def concave(self) -> bool:
        return bool(np.linalg.eigvalsh(self.yy)[-1] <= 0)

    def _values(self, x: Array, y: Array) -> Array:
        return self.form(x, y)

    def _gradient_x(self, x: Array, y: Array) -> Array:
        gradient: Array = _times(x, self.xx) + _times(y, self.yx) + self.in_x
        return gradient

    def _gradient_y(self, x: Array, y: Array) -> Array:
        gradient: Array = _times(x, self.xy) + _times(y, self.yy) + self.in_y
        return gradient

    @either_rank
    def hessian_yy(self, x: Array, y: Array) -> Array:
        return np.broadcast_to(self.yy, (len(x), *self.yy.shape))

    @either_rank
    def hessian_yx(self, x: Array, y: Array) -> Array:
        return np.broadcast_to(self.yx, (len(x), *self.yx.shape))

    def best_y(self, x: Array, favour: Function | None = None, seen: Array | None = None) -> Array:
        """It is exact and unique."""
        space = self.follower_space
        unbounded = np.linalg.solve(-self.yy, (x.dot(self.xy) + self.in_y).T).T
        y = np.clip(unbounded, space.low, space.high)
        rows = (y != unbounded).any(axis=1)
        if rows.any():
            x, edge = x[rows], y[rows]
            slope, curvature = self._gradient_y(x, edge), -self.hessian_yy(x, edge)
            step = newton_step(slope, curvature, space.low - edge, space.high - edge)
            y[rows] = Clip(space)(edge + step)
        return y


class QuadraticGame(ContinuousGame):
    """Each utility is ½ zᵀMz + b·z, with z = (x, y). The follower's is strictly concave in y."""

    leader_utility: QuadraticUtility
    follower_utility: QuadraticUtility

    def __init__(
        self,
        leader_matrix: ArrayLike,
        leader_vector: ArrayLike,
        follower_matrix: ArrayLike,
        follower_vector: ArrayLike,
        leader_space: Box,
        follower_space: Box,
        noise: float = 0.0,
    ) -> None:
        spaces = flat_box("leader_space", leader_space), flat_box("follower_space", follower_space)
        size = sum(space.shape[0] for space in spaces)
        leader = Quadratic("leader", leader_matrix, leader_vector, size)
        follower = Quadratic("follower", follower_matrix, follower_vector, size)
        super().__init__(leader, follower, *spaces, noise)
        self._given = {"leader_matrix": leader.matrix, "leader_vector": leader.vector}
        self._given |= {"follower_matrix": follower.matrix, "follower_vector": follower.vector}
        top = np.linalg.eigvalsh(self.follower_utility.yy)[-1]
        if top >= 0:
            raise InputError(
                f"follower_matrix must be negative definite in y, but has the eigenvalue {top:g}"
            )
        self.solution = self._interior_optimum()

    def _utility(self, player: str, function: Any, *_: Function | bool | None) -> Utility:
        spaces = copy.deepcopy((self.leader_space, self.follower_space))
        return QuadraticUtility(player, function, *spaces)

    def play(self, x: Array, y: Array, rng: Streams, hidden: Mapping[str, Any]) -> Outcome:
        z = np.concatenate((x, y), axis=1)
        reward = self.noisy(self.leader_utility.form.at(z), rng)
        return Outcome(reward, self.follower_utility.form.at(z), {"response": y})

    @classmethod
    def random(
        cls, leader_dim: int = 2, follower_dim: int = 2, seed: int = 0, noise: float = 0.0
    ) -> Self:
        """A game with x in [−5, 5]ⁿ that is not easy.

        The follower's curvatures run from 1 to 5, and those of the leader's objective from 1 to
        10. Each coordinate of the equilibrium is 1.5 to 3 from the centre, and the Nash
        equilibrium is 2 away in its furthest coordinate.
        """
        n = validate.whole("leader_dim", leader_dim, high=MAX_DIMENSION)
        m = validate.whole("follower_dim", follower_dim, high=MAX_DIMENSION)
        rng = np.random.default_rng(validate.whole("seed", seed, low=0))

        def frame(rows: int, columns: int) -> Array:
            return np.linalg.qr(rng.standard_normal((rows, columns))).Q

        def with_spectrum(values: Array) -> Array:
            vectors = frame(len(values), len(values))
            return (vectors * values) @ vectors.T

        rank = min(n, m)
        jacobian = (frame(m, rank) * rng.uniform(0.5, 1, rank)) @ frame(n, rank).T
        intercept = rng.uniform(-1, 1, m)
        stiffness = with_spectrum(np.linspace(1, 5, m))
        curvature = with_spectrum(np.geomspace(1, 10, n))
        best = rng.choice([-1, 1], n) * rng.uniform(1.5, 3, n)
        # The leader gains pull·gap, where gap = y − BR(x). That is nothing at a best response,
        # but it misleads a leader who takes y as fixed, and so moves the Nash equilibrium.
        pull = jacobian @ rng.standard_normal(n)
        pull *= 2 / np.abs(np.linalg.solve(curvature, jacobian.T @ pull)).max()
        gap, own = np.hstack([-jacobian, np.eye(m)]), np.eye(n, n + m)
        reach = 5 * np.sqrt(n) + 2
        return cls(
            -own.T @ curvature @ own - gap.T @ gap,
            own.T @ curvature @ best + gap.T @ (pull + intercept),
            -gap.T @ stiffness @ gap,
            gap.T @ stiffness @ intercept,
            Box(-5.0, 5.0, (n,), dtype=np.float64),
            Box(-reach, reach, (m,), dtype=np.float64),
            noise,
        )

    def equilibrium(self) -> tuple[Array, Array]:
        """The Stackelberg equilibrium (x, y), in closed form."""
        if self.solution is None:
            raise InputError(
                "this game has no closed form: the leader's objective is not strictly concave, "
                "or its peak is outside the boxes"
            )
        return self.solution.copy(), self.response(self.solution)

    def nash(self) -> tuple[Array, Array]:
        """The point (x, y) at which each player's own gradient is zero, whatever the boxes."""
        leader, follower = self.leader_utility, self.follower_utility
        system = np.block([[leader.xx, leader.xy], [follower.yx, follower.yy]])
        z = np.linalg.solve(system, -np.concatenate([leader.in_x, follower.in_y]))
        return z[: len(leader.xx)], z[len(leader.xx) :]

    def _interior_optimum(self) -> Array | None:
        form, follower = self.leader_utility.form, self.follower_utility
        n = len(follower.xx)
        # At a best response, z = lift·x + shift.
        lift = np.vstack([np.eye(n), np.linalg.solve(-follower.yy, follower.yx)])
        shift = np.concatenate([np.zeros(n), np.linalg.solve(-follower.yy, follower.in_y)])
        curvature = -lift.T @ form.matrix @ lift
        if np.linalg.eigvalsh(curvature)[0] <= 0:
            return None
        x = np.asarray(np.linalg.solve(curvature, lift.T @ (form.matrix @ shift + form.vector)))
        y = (lift @ x + shift)[n:]
        return x if self.leader_space.contains(x) and self.follower_space.contains(y) else None
