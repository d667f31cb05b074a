"""What the players of a simulated game are told."""

from typing import Any

from gymnasium.spaces import Box, Space

from stackelberg.core.briefing import Briefing, LeaderBriefing


class RuleBriefing(LeaderBriefing):
    """For the leader of a simulator."""

    trial_and_error: bool
    """The followers explore, so payoffs are noisy, come late, and may jump with ``x``."""


class SimulatorBriefing(Briefing):
    """For a follower in a simulator. Its ``action_space`` is the simulator's, of any kind."""

    action_space: Any
    observation_space: Space[Any]
    """The simulator's own, in which ``observation["observation"]`` lies."""
    leader_space: Box
    name: Any
    """What the simulator calls it."""
