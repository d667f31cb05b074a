"""What the leader on a road network wants, and what the players are told."""

from typing import NamedTuple

from gymnasium.spaces import Box

from stackelberg.core.briefing import FollowerBriefing, LeaderBriefing
from stackelberg.core.validate import Array, Indices
from stackelberg.optimize.limits import Limits
from stackelberg.traffic.assignment import Traffic
from stackelberg.traffic.delays import Delays
from stackelberg.traffic.drivers import Drivers


class Planner(NamedTuple):
    """Its payoff is ``base − haste·(total time) − nuisance·flows − price·Σx``."""

    delays: Delays
    haste: float
    nuisance: Array
    price: float
    base: float = 0.0

    def payoff(self, x: Array, flows: Array) -> Array:
        """For one ``x`` and its flows on each link, or for an axis of them."""
        harm = self.haste * self.delays.total(flows) + flows @ self.nuisance
        payoff: Array = self.base - harm - self.price * x.sum(axis=-1)
        return payoff

    def harm(self, flows: Array) -> Array:
        """What one more driver on each link takes from the payoff."""
        return self.haste * self.delays.marginal()(flows) + self.nuisance

    def response(self, drivers: Drivers, x: Array) -> Traffic:
        """The drivers' equilibrium with ties broken for this leader, whatever was solved before."""
        return drivers.obliging(x, self.harm(drivers.untolled.flows))


class RoadBriefing(LeaderBriefing):
    """For the leader of a ``RoadGame``, who observes the count on each link as ``response``.

    It is also told its payoff as ``utility``, as in a continuous game.
    """

    planner: Planner
    limits: Limits
    tollable: Indices
    response_space: Box
    status_quo: Array
    """No tolls. A leader that learns begins here."""
    followers: Drivers
    """Only for a coupled leader."""


class DriversBriefing(FollowerBriefing):
    """For the drivers, whose action is their flow on each link, by class if there are several."""

    followers: Drivers
    tollable: Indices
