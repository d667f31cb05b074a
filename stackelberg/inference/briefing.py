"""What the leader of an inference game is told."""

from stackelberg.core.validate import Array
from stackelberg.incentive.briefing import PaymentsBriefing
from stackelberg.incentive.follower_type import FollowerType
from stackelberg.incentive.response import Followers
from stackelberg.inference.observer import Observer


class InferenceBriefing(PaymentsBriefing):
    """The arguments of the ``InferenceGame``, and the observer that reads its sensors."""

    types: tuple[FollowerType, ...]
    followers: Followers
    """How the types respond, with what any levers do to their rewards."""
    prior: Array
    emission: Array
    horizon: int
    fixed_type: bool
    observer: Observer
