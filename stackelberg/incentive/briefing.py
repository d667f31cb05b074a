"""What the players of a game of payments are told."""

from __future__ import annotations

from typing import Literal

from stackelberg.core.briefing import Briefing, FollowerBriefing, LeaderBriefing
from stackelberg.core.validate import Array
from stackelberg.incentive.costs import Cost
from stackelberg.incentive.payments import Payments
from stackelberg.incentive.population import Population
from stackelberg.incentive.response import Followers
from stackelberg.incentive.robust import AmbiguitySet, Robustness
from stackelberg.mdp.model import MDP
from stackelberg.optimize.limits import Limits


class ModelBriefing(Briefing):
    """What both sides know."""

    mdp: MDP
    temperature: float
    """These two are the first type's."""
    payments: Payments
    """Called with ``x``, it gives the ``[state, action]`` table that is added to the reward."""
    population: Population
    """With levers, ``population.under(x).mdps`` are the types' models under an announcement."""


class PolicyBriefing(ModelBriefing, FollowerBriefing):
    """For the follower, whose action is a policy for each type."""

    reward: Array
    """Its own, as ``[state, action]``, with a leading axis of types if there are several."""
    followers: Followers
    """Itself, as the referee takes it to be."""
    leader_reward: Array
    """Only in an incentive game."""


class PaymentsBriefing(ModelBriefing, LeaderBriefing):
    """For any leader who pays."""

    cost: Cost
    limits: Limits
    trajectories: int


class IncentiveBriefing(PaymentsBriefing):
    """For the leader of an ``IncentiveGame``."""

    reward: Array
    robustness: Robustness
    crowded: Literal["states", "pairs"] | None
    """Where the followers mind each other, if they do. How much is part of what they want."""
    follower_reward: Array
    followers: Followers
    ambiguity: AmbiguitySet
    """These three are only for a coupled leader."""
