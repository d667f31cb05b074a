"""Every continuous leader against every follower, on published games, ranked.

Enter your own class with leader+=my_leader.py. Leaders are ranked by the value that their final
strategy loses, by the reward that they lose while learning, and by the rounds that they need.
Losses are in units of what random play loses. A coupled leader is told the follower's utility.
"""

from stackelberg import Exhibit, InputError, Pairing, Sweep, standings
from stackelberg.agents import GradientFollower, HiC
from stackelberg.continuous.published import GAMES

AXES = {
    "game": list(GAMES),
    "leader": [
        "HiC",
        "ResponseModel",
        "ZoomingLeader",
        "NaiveGradient",
        "HierarchicalGradient",
        "LOLA",
    ],
    "follower": ["GradientFollower(step=0.1)", "GradientFollower", "BestResponse"],
}
SEEDS = 8


def scenario(game: str = "cournot", noise: float = 0.0, rounds: int = 1_000) -> Pairing:
    """noise: the standard deviation of the noise on the leader's observed reward."""
    if game not in GAMES:
        raise InputError(f"game must be one of {', '.join(GAMES)}, not {game!r}")
    return Pairing(GAMES[game](noise=noise), HiC(), GradientFollower(), rounds)


def report(sweep: Sweep) -> list[Exhibit]:
    return standings(sweep, {name: build() for name, build in GAMES.items()})
