"""What the players of a continuous game are told."""

from collections.abc import Callable

from gymnasium.spaces import Box

from stackelberg.continuous.constraints import Constraints
from stackelberg.continuous.two_level import TwoLevel
from stackelberg.continuous.utility import Utility
from stackelberg.core.agent import Observation
from stackelberg.core.briefing import FollowerBriefing, LeaderBriefing
from stackelberg.core.validate import Array


class UtilityBriefing(FollowerBriefing):
    """For the follower."""

    utility: Utility
    """The player's own."""
    follower_constraints: Constraints


class SituationBriefing(UtilityBriefing):
    """For one of several followers."""

    situation: Callable[[Array], Array]
    """From announcements to rows of those, ``others`` and any ``trait``, as last observed. The
    utility takes either, and the constraints take these."""
    hold: Callable[[Observation], None]
    """Gives ``situation`` an observation. A pairing does so in every round."""
    reach: Array
    """How far the situation moves if every other follower moves by the width of its box."""


class ContinuousBriefing(LeaderBriefing):
    """For the leader."""

    utility: Utility
    """Its own."""
    response_space: Box
    """Of what it observes: all the followers' moves, or a crowd's total."""
    leader_constraints: Constraints
    """``project`` keeps to the ``limits``. These are for the leader to meet."""
    limits: Constraints
    violable: bool
    """Whether it observes ``violation``, of its own constraints or for lack of a response."""
    follower_utility: Utility
    follower_constraints: Constraints
    problem: TwoLevel
    """These three are only for a coupled leader, and the first only if there is one follower."""
