"""A few tolls that cut the travel time on a congested road network, or keep traffic off some links.

It reads TNTP network and trips files, and by default a small bundled town. Tolls are in the files'
unit of time, unless a value of time is given.
"""

import re
from pathlib import Path

import numpy as np

from stackelberg import InputError, Leader, Pairing, RoadGame
from stackelberg.agents import BestResponse, DayToDayDrivers, FixedLeader, ResponseModel, TollDesign
from stackelberg.readers.tntp import read_links, read_places, read_trips

DATA = Path(__file__).parent / "data"


def scenario(
    network: Path | None = None,
    trips: Path | None = None,
    nodes: Path | None = None,
    avoid: str | None = None,
    tolls: int = 3,
    tollable: str | None = None,
    given: str | None = None,
    temperature: float | None = None,
    congestion: bool = True,
    value_of_time: str = "1",
    shares: str | None = None,
    distance_factor: float | None = None,
    toll_factor: float | None = None,
    delay: float = 1.0,
    budget: float | None = None,
    effort: float | None = None,
    rounds: int = 1,
    counts_only: bool = False,
    max_toll: float | None = None,
    price: float | None = None,
    gap: float | None = None,
) -> Pairing:
    """avoid, tollable: links such as "11-12 12-11". nodes: a file of coordinates for the picture.
    given: tolls to judge, such as "11-12:2.5 12-11:2", or "optimum" for all links.
    value_of_time, shares: a number for each class of driver, such as "0.5 2".
    counts_only: the leader learns from counts on links, while drivers adjust from day to day."""
    if network is None and trips is None:
        network, trips = DATA / "town_net.tntp", DATA / "town_trips.tntp"
        effort = 0.25 if effort is None else effort
    if network is None or trips is None:
        raise InputError("give both network and trips, or neither")
    game = RoadGame(
        read_links(network),
        read_trips(trips),
        avoid,
        None if given else tolls,
        tollable=tollable,
        temperature=temperature,
        congestion=congestion,
        value_of_time=value_of_time.split(),
        shares=None if shares is None else shares.split(),
        distance_factor=distance_factor,
        toll_factor=toll_factor,
        delay=delay,
        budget=budget,
        max_toll=max_toll,
        price=price,
        gap=gap,
        places=read_places(nodes) if nodes else None,
    )
    if counts_only:
        if given or rounds == 1 or game.limits.max_sites is not None:
            raise InputError(
                "counts_only sets the tolls of chosen links over many days: give tollable, as many "
                "tolls, and rounds such as 500"
            )
        return Pairing(game, ResponseModel(), DayToDayDrivers(), rounds)
    leader: Leader = TollDesign(effort=1.0 if effort is None else effort)
    return Pairing(
        game, FixedLeader(_tolls(game, given)) if given else leader, BestResponse(), rounds
    )


def _tolls(game: RoadGame, given: str) -> np.ndarray:
    if given == "optimum":
        x = game.optimum.tolls[game.tollable]
    else:
        entries = [re.fullmatch(r"(.+)[:=](\d*\.?\d+)", one) for one in given.split()]
        if not all(entries):
            raise InputError(f"given must be tolls such as '11-12:2.5 12-11:2', not {given!r:.80}")
        x = game.checked({entry[1]: float(entry[2]) for entry in entries if entry})
    if not np.allclose(game.project(x), x):
        raise InputError("the given tolls exceed the budget, or the largest toll that is allowed")
    return x
