"""TNTP network, trips and node files, as in the TransportationNetworks collection.

A file has ``<KEY> value`` lines, then rows. Whatever follows a ``~`` on a line is a comment.
"""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices
from stackelberg.readers.files import File
from stackelberg.readers.tntp_lines import Lines

MAX_BYTES = 200_000_000


_ORIGIN = re.compile(r"origin\b[\s,;:]*([^\s,;:]*)", re.IGNORECASE)
_TRIP = re.compile(
    r"[\s,;]*+([^\s,;:]++)\s*+(?::\s*+([\d.]++(?:,\d[\d.]*+)++(?=\s*+(?:;|$)))"
    r"|[:,]\s*+([^\s,;:]++)(?!,[\d.]++\s*+(?:;|$)))"
)
"""``destination : flow``. A flow goes on after a comma only if a colon shows where it begins."""
_LINK = {
    "init node": "init from fromnode tail tailnode",
    "term node": "term to tonode head headnode",
    "capacity": "cap",
    "length": "distance",
    "free flow time": "fftt fft ftime",
    "b": "alpha",
    "power": "beta",
    "speed": "speedlimit",
    "toll": "",
    "link type": "type",
}
"""The fields in their standard order, and what else headers call them."""
_FURTHER = ("capacity", "b", "power", "length", "toll")
_NODE = {"node": "nodeid id", "X": "lon longitude", "Y": "lat latitude"}


class Links(NamedTuple):
    """One-way links, with node numbers as in the file."""

    tail: Indices
    head: Indices
    time: Array
    """The free-flow time."""
    first_through: int = 0
    """Trips may start and end at nodes with lower numbers, but not pass through them."""
    capacity: Array | None = None
    b: Array | None = None
    power: Array | None = None
    """A link takes ``time·(1 + b·(flow/capacity)^power)``. A column that the file lacks is None."""
    length: Array | None = None
    toll: Array | None = None
    distance_factor: float | None = None
    toll_factor: float | None = None
    """The time that a unit of length and a unit of toll are worth, if the file says."""

    def recipe(self) -> tuple[str, dict[str, Any]]:
        return "readers.tntp.Links", self._asdict()


class Trips(NamedTuple):
    """How many drive from each origin to each destination."""

    origin: Indices
    destination: Indices
    flow: Array

    def recipe(self) -> tuple[str, dict[str, Any]]:
        return "readers.tntp.Trips", self._asdict()


def read_links(path: File) -> Links:
    """A ``*_net.tntp`` file. A link whose time is ``inf`` is closed, and left out."""
    file = Lines(path, MAX_BYTES)
    rows: list[tuple[int, int, float]] = []
    closed: list[tuple[int, int, int]] = []
    columns: dict[str, list[float]] = {}
    for row in file.records("link", _LINK, ["init node", "term node", "free flow time"], _FURTHER):
        tail, head = (file.whole("a node", row[end]) for end in ("init node", "term node"))
        link, time = f"of link {tail}-{head}", row["free flow time"]
        if time.lower() in ("inf", "infinity"):
            closed.append((file.number, tail, head))
            continue
        rows.append((tail, head, file.amount(f"the free flow time {link}", time)))
        for name in filter(row.__contains__, _FURTHER):
            unlimited = name == "capacity" and row[name].lower() in ("inf", "infinity")
            amount = math.inf if unlimited else file.amount(f"the {name} {link}", row[name])
            columns.setdefault(name, []).append(amount)
    if not rows:
        raise InputError(f"{path} holds no links; is it a TNTP network file?")
    count = len(rows) + len(closed)
    if (stated := file.stated("NUMBER OF LINKS", count)) != count:
        raise InputError(f"{path} holds {count} links, but its <NUMBER OF LINKS> is {stated:g}")
    first_through = int(file.stated("FIRST THRU NODE", 0))
    tails, heads, times = map(np.array, zip(*rows, strict=True))
    zones = file.stated("NUMBER OF ZONES", first_through - 1 if first_through > 1 else math.inf)
    still_open = {"out of": set(tails.tolist()), "into": set(heads.tolist())}
    for number, tail, head in closed:
        file.number = number
        for node, way in (tail, "out of"), (head, "into"):
            if node <= zones and node not in still_open[way]:
                raise file.error(
                    f"the free flow time of link {tail}-{head} is inf, which closes the only way "
                    f"{way} zone {node}; give it a time, or delete it if no trips need it"
                )
    further: dict[str, Any] = {name: np.array(column) for name, column in columns.items()}
    for key in file.metadata.keys() & {"DISTANCE FACTOR", "TOLL FACTOR"}:
        further[key.lower().replace(" ", "_")] = file.stated(key, 0)
    # Files that number their nodes from 0 still write 1 to mean that every node may be passed.
    return Links(tails, heads, times, first_through if first_through > 1 else 0, **further)


def read_trips(path: File) -> Trips:
    """A ``*_trips.tntp`` file: ``Origin n``, then ``destination : flow;`` entries."""
    file = Lines(path, MAX_BYTES)
    flows: dict[tuple[int, int], float] = {}
    origin = None
    for line, _ in file:
        at = 0
        if opening := _ORIGIN.match(line):
            origin, at = file.whole("the origin", opening[1]), opening.end()
        if origin is None:
            if line[:1].isdigit() and (";" in line or re.fullmatch(r"\d+\s+:\s[\d\s.:]+", line)):
                raise file.error("expected 'Origin' first; is it a TNTP trips file?")
            continue
        while entry := _TRIP.match(line, at):
            pair, at = (origin, file.whole("a destination", entry[1])), entry.end()
            if pair in flows:
                raise file.error(f"the trips from {pair[0]} to {pair[1]} are given twice")
            flows[pair] = file.amount("a flow", entry[2] or entry[3])
        if rest := line[at:].strip(" \t,;"):
            raise file.error(
                f"expected 'destination : flow;' with a decimal point, not {rest!r:.40}"
            )
    total = math.fsum(flows.values())
    if total == 0:
        raise InputError(f"{path} holds no trips; is it a TNTP trips file?")
    # Stated totals are rounded, so only a real shortfall shows that the file was cut.
    if total < 0.99 * (stated := file.stated("TOTAL OD FLOW", total)):
        raise InputError(f"{path} holds {total:g} trips, but its <TOTAL OD FLOW> is {stated:g}")
    origins, destinations = np.array(list(flows)).T
    return Trips(origins, destinations, np.array(list(flows.values())))


def read_places(path: File) -> dict[int, tuple[float, float]]:
    """A ``*_node.tntp`` file: the X and Y of each node."""
    file = Lines(path, MAX_BYTES)
    places: dict[int, tuple[float, float]] = {}
    for row in file.records("node", _NODE, list(_NODE)):
        node = file.whole("a node", row["node"])
        x, y = (file.amount("a coordinate", row[axis], low=-math.inf) for axis in "XY")
        if places.setdefault(node, (x, y)) != (x, y):
            raise file.error(f"node {node} is given two places")
    if not places:
        raise InputError(f"{path} holds no nodes; is it a TNTP node file?")
    return places
