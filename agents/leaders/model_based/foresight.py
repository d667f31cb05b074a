"""Where a follower is heading, from how it has come to rest before."""

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core.validate import Array
from stackelberg.optimize.problem import Rows

_MOST_COORDINATES = 200
_FORGETTING = 0.9
"""What is kept of the rule's evidence, over as many commitments as there are coordinates."""
_DRIFT = 0.03
"""A rule is used if its forecast lately moved by less than this share of what the follower did."""


class Foresight:
    """Learns how each move of a follower continues its last two, while the announcement is held.

    Two lags cover momentum. The rule sums the moves still to come. If it is exact, the follower
    seems to answer at once; if not, the forecast still ends where the follower does.
    """

    def __init__(self, space: Box, seeds: int) -> None:
        self.space, self.size = space, space.shape[0]
        m = self.size if self.size <= _MOST_COORDINATES else 0
        self.last, self.recent = np.zeros((seeds, m)), np.zeros((seeds, 2 * m))
        self.products, self.ahead = np.zeros((seeds, 3 * m, 3 * m)), np.zeros((seeds, 2 * m, m))
        self.held, self.used = np.full(seeds, -2), np.zeros(seeds, dtype=bool)
        self.forecast, self.merit = np.zeros((seeds, m)), np.zeros(seeds)

    def __call__(self, y: Array) -> Array:
        """Take in a round's response, and forecast where it settles."""
        if not self.last.size:
            return y
        moves = np.hstack([y - self.last, self.recent])
        square = np.vecdot(moves, moves)
        # Moves count alike whatever their size, unless they are mere rounding.
        weight = (self.held > 0) / (square + 1e-12 * np.vecdot(y, y) + 1e-300)
        self.products += (moves * weight[:, None])[:, :, None] * moves[:, None]
        self.last, self.recent = y, moves[:, : 2 * self.size]
        self.held += 1
        before, self.forecast = self.forecast, y + np.vecmat(self.recent, self.ahead)
        drift, move = self.forecast - before, self.recent[:, : self.size]
        steadier = _DRIFT**2 * np.vecdot(move, move) - np.vecdot(drift, drift)
        self.merit += steadier * weight * (self.held > 1)
        inside = (self.space.low <= self.forecast) & (self.forecast <= self.space.high)
        self.used &= inside.all(axis=1)
        return np.where(self.used[:, None], self.forecast, y)

    def renew(self, rows: Rows) -> None:
        """Refit the rule of the seeds whose commitment has ended."""
        if not self.last.size:
            return
        m, products = self.size, self.products[rows]
        self.held[rows], self.used[rows] = 0, self.merit[rows] > 0
        self.merit[rows] = np.sign(self.merit[rows]) * 1e-12
        self.products[rows] *= 1 - (1 - _FORGETTING) / m
        squares = products[:, m:, m:].diagonal(0, 1, 2) + 1e-30
        # The second lag is used only where the first will not do.
        ridge = (np.repeat([1e-12, 1e-8], m) * squares)[:, None] * np.eye(2 * m)
        rule = np.linalg.solve(products[:, m:, m:] + ridge, products[:, m:, :m])
        gain = np.linalg.inv((1 + 1e-9) * np.eye(m) - rule[:, :m] - rule[:, m:])
        self.ahead[rows] = np.hstack([rule[:, :m] + rule[:, m:], rule[:, m:]]) @ gain
