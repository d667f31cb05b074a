"""A few tolls that keep traffic off chosen links of a road network.

It reads TNTP network and trips files, and by default a small bundled town. Drivers choose routes by
softmax on the free-flow times, and tolls are in the same unit as those.
"""

from pathlib import Path

from stackelberg import InputError, Pairing
from stackelberg.agents import GradientDesign, SoftmaxFollower
from stackelberg.incentive.roads import RoadGame
from stackelberg.readers.tntp import read_links, read_places, read_trips

DATA = Path(__file__).parent / "data"


def scenario(
    network: Path | None = None,
    trips: Path | None = None,
    nodes: Path | None = None,
    avoid: str | None = None,
    tolls: int = 3,
    tollable: str | None = None,
    temperature: float | None = None,
    delay: float = 1.0,
    budget: float | None = None,
    effort: float = 0.1,
    rounds: int = 1,
) -> Pairing:
    """avoid, tollable: links such as "11-12 12-11"; by default the six busiest, and all.
    nodes: a file of coordinates for the picture. delay: how much the leader minds detours."""
    if network is None and trips is None:
        network, trips = DATA / "town_net.tntp", DATA / "town_trips.tntp"
    if network is None or trips is None:
        raise InputError("give both network and trips, or neither")
    game = RoadGame(
        read_links(network),
        read_trips(trips),
        avoid,
        tolls,
        tollable=tollable,
        temperature=temperature,
        delay=delay,
        budget=budget,
        places=read_places(nodes) if nodes else None,
    )
    return Pairing(game, GradientDesign(effort=effort), SoftmaxFollower(), rounds)
