"""Every leader of matrix and security games against every follower, ranked.

Enter your own class with leader+=my_leader.py. The ranking is that of the tournament scenario.
"""

from stackelberg import Exhibit, InputError, Pairing, Sweep, standings
from stackelberg.agents import BestResponse, LearnToCommit
from stackelberg.finite.published import GAMES

AXES = {
    "game": list(GAMES),
    "leader": ["LearnToCommit", "HiC", "ZoomingLeader", "OptimalCommitment"],
    "follower": ["BestResponse", "Hedge", "FictitiousPlay", "NoSwapRegret"],
}
SEEDS = 2


def scenario(game: str = "maintain", rounds: int = 1_000) -> Pairing:
    if game not in GAMES:
        raise InputError(f"game must be one of {', '.join(GAMES)}, not {game!r}")
    return Pairing(GAMES[game](), LearnToCommit(), BestResponse(), rounds)


def report(sweep: Sweep) -> list[Exhibit]:
    return standings(sweep, {name: build() for name, build in GAMES.items()})
