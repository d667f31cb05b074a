"""Drivers who adjust their routes from day to day."""

from __future__ import annotations

import numpy as np

from stackelberg import DriversBriefing, Follower
from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.validate import Array


class DayToDayDrivers(Follower):
    """Each round is a day, on which a share ``rate`` of all drivers choose their routes afresh.

    They choose the best amid that day's traffic, while the others keep to yesterday's routes. All
    begin in the equilibrium without tolls, and under steady tolls they come to the new one.
    """

    needs = ("followers", "tollable")

    def __init__(self, rate: float = 0.3) -> None:
        self.rate = validate.number("rate", validate.positive("rate", rate), high=1)

    def begin(self, briefing: DriversBriefing, rng: np.random.Generator) -> None:
        self.drivers, self.choosing = briefing.followers, briefing.followers.untolled
        self.flows = self.choosing.action

    def act(self, observation: Observation) -> Array:
        staying = (1 - self.rate) * self.flows
        today = self.drivers.assignment(observation["announced"])
        today = today._replace(share=self.rate, others=np.atleast_2d(staying).sum(axis=0))
        self.choosing = self.drivers.assign(today, self.choosing)
        self.flows = staying + self.choosing.action
        return self.flows
