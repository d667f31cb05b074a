"""An uncoupled leader that knows its own utility and learns how the follower responds."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from stackelberg import ContinuousBriefing, Streams
from stackelberg.agents.leaders.model_based.foresight import Foresight
from stackelberg.agents.leaders.model_based.leader import TrustRegionLeader
from stackelberg.commitments.commitment import Settled
from stackelberg.core.agent import Observation
from stackelberg.core.boxes import bounds
from stackelberg.core.validate import Array
from stackelberg.optimize.constrained.program import finite
from stackelberg.optimize.differences import FIRST, Differences
from stackelberg.optimize.problem import Rows, clip

_WIDE = 3e-3
"""In a smaller trust region the points lie too close together to report slopes from."""


class ResponseModel(TrustRegionLeader):
    """The same search as ``TrustRegionLeader``, with only the follower's response left to learn.

    It never reads its reward, so noise there does not matter.
    """

    needs = ("utility", "response")
    briefing: ContinuousBriefing

    def begin(self, briefing: ContinuousBriefing, rng: Streams) -> None:  # type: ignore[override]
        self.outputs = 1 + briefing.response_space.shape[0]
        super().begin(briefing, rng)
        self.jacobian = np.zeros((*self.x.shape, self.outputs - 1))
        self.foresight = Foresight(briefing.response_space, len(rng))

    def known(self, rows: Rows, points: Array, responses: Array) -> Array:
        x, space = self.placed(rows, points), self.briefing.response_space
        y = clip(responses[..., : space.shape[0]], *bounds(space))
        with np.errstate(all="ignore"):
            values = self.briefing.utility.where_defined(
                *(a.reshape(-1, a.shape[2]) for a in (x, y))
            )
        penalty = self.merit.penalty_at(rows, x, y) if self.merit else 0.0
        return values.reshape(points.shape[:2]) - penalty

    def observe(self, observation: Observation, reward: Array) -> None:
        played = observation["response"]
        payoff, y = self._payoff(self.x, self.foresight(played), played)
        if ended := self.hold(payoff, y):
            rows = ended.rows
            self.foresight.renew(rows)
            self.learn(ended, np.column_stack(self._reconciled(ended, y[rows])), observation)
            s = (region := self.search.region).state[rows]
            wide = self.search.leading[rows] & (region.extent(s) > _WIDE) & (s.age > region.n)
            self.jacobian[np.ix_(rows[wide], self.columns)] = s.jacobian[wide, :, : y.shape[1]]

    def _reconciled(self, ended: Settled, last: Array) -> tuple[Array, Array]:
        """The utility and the settled response, moved to agree with the settled payoff.

        Each coordinate is extrapolated alone, and among many some go astray. The payoff's limit is
        the one whose error is known.
        """
        x, space = self.x[ended.rows], self.briefing.response_space
        payoff, y = self._payoff(x, ended.response, last)
        off = np.flatnonzero(np.abs(payoff - ended.payoff) > 2 * ended.error)
        if y.shape[1] > 1 and len(off) and not self.merit:
            inside = (space.low < y[off]) & (y[off] < space.high)
            worth = self.briefing.utility.where_defined
            with np.errstate(all="ignore"):
                slopes = Differences(space)(lambda y, x: worth(x, y), y[off], x[off], FIRST)
            slope = finite(slopes[:, 0]) * inside
            step = (ended.payoff - payoff)[off] / (np.vecdot(slope, slope) + 1e-300)
            moved = clip(y[off] + step[:, None] * slope, *bounds(space))
            nearer, moved = self._payoff(x[off], moved, y[off])
            kept = np.abs(nearer - ended.payoff[off]) < np.abs(payoff - ended.payoff)[off]
            payoff[off[kept]], y[off[kept]] = nearer[kept], moved[kept]
        return payoff, y

    def _payoff(self, x: Array, forecast: Array, otherwise: Array) -> tuple[Array, Array]:
        """The utility and the response. A forecast may stray to where the utility has no value."""
        with np.errstate(all="ignore"):
            payoff = self.briefing.utility.where_defined(x, forecast)
        if (lost := ~np.isfinite(payoff)).any():
            forecast = np.where(lost[:, None], otherwise, forecast)
            payoff[lost] = self.briefing.utility(x[lost], forecast[lost])
        return payoff, forecast

    def report(self) -> dict[str, ArrayLike]:
        """Also the fitted derivative of the response, as ``[y coordinate, x coordinate]``."""
        return {**super().report(), "jacobian": self.jacobian.mT}
