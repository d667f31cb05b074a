"""What the players of a continuous game are told."""

from gymnasium.spaces import Box

from stackelberg.continuous.utility import Utility
from stackelberg.core.briefing import Briefing, LeaderBriefing


class UtilityBriefing(Briefing):
    """For the follower."""

    utility: Utility
    """The player's own."""


class ContinuousBriefing(UtilityBriefing, LeaderBriefing):
    """For the leader."""

    response_space: Box
    follower_utility: Utility
    """Only for a coupled leader."""
