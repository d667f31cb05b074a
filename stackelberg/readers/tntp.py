"""TNTP network, trips and node files, as in the TransportationNetworks collection.

A file has ``<KEY> value`` lines, then rows. Whatever follows a ``~`` on a line is a comment.
"""

import math
import re
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stackelberg.errors import InputError
from stackelberg.validate import Array

MAX_BYTES = 200_000_000

Ids: TypeAlias = NDArray[np.int64]
File: TypeAlias = str | PathLike[str]

_METADATA = re.compile(r"<([^<>]*)>(.*)")
_ORIGIN = re.compile(r"origin\b[\s,;:]*([^\s,;:]*)", re.IGNORECASE)
_TRIP = re.compile(r"[\s,;]*+([^\s,;:]++)\s*+[:,]\s*+([^\s,;:]++)(?!,[\d.]++\s*+(?:;|$))")
"""``destination : flow``, unless the flow goes on after a comma, as in 1,5."""
_GAP = re.compile(r"\d([\t,;])\1+\d")
_COLUMNS = {
    0: ("initnode", "init", "from", "fromnode", "tail", "tailnode"),
    1: ("termnode", "term", "to", "tonode", "head", "headnode"),
    4: ("freeflowtime", "fftt", "fft", "ftime"),
}
"""The standard place of each column that is read, and what headers call it."""


class Links(NamedTuple):
    """One-way links, with node numbers as in the file."""

    tail: Ids
    head: Ids
    time: Array
    """The free-flow time."""
    first_through: int = 0
    """Trips may start and end at nodes with lower numbers, but not pass through them."""


class Trips(NamedTuple):
    """How many drive from each origin to each destination."""

    origin: Ids
    destination: Ids
    flow: Array


def read_links(path: File) -> Links:
    """A ``*_net.tntp`` file. A link whose time is ``inf`` is closed, and left out."""
    file = _Lines(path)
    rows: list[tuple[int, int, float]] = []
    header, first, width, columns = "", 0, 0, list(_COLUMNS)
    for line, comment in file:
        fields = _fields(line)
        if not rows:
            if not _is_row(fields):
                header = line or comment or header
                continue
            first, width, columns = file.number, len(fields), _columns(header, len(fields))
            if _GAP.search(line) and any(_columns(header, width + n) for n in range(1, 4)):
                raise file.error("this link has an empty field; write 0 there")
            columns = columns or list(_COLUMNS)
            if width <= max(columns):
                raise file.error(
                    "a link needs its init node, term node, capacity, length and free flow time"
                )
        if not fields:
            continue
        if len(fields) != width:
            raise file.error(
                f"this link has {len(fields)} fields, but that on line {first} has {width}"
            )
        tail, head, time = (fields[column] for column in columns)
        closed = time.lower() in ("inf", "infinity")
        minutes = math.inf if closed else file.amount("the free flow time", time)
        rows.append((file.whole("a node", tail), file.whole("a node", head), minutes))
    stated = file.stated("NUMBER OF LINKS", len(rows))
    opened = [row for row in rows if row[2] < math.inf]
    if not opened:
        raise InputError(f"{path} holds no links; is it a TNTP network file?")
    if stated != len(rows):
        raise InputError(f"{path} holds {len(rows)} links, but its <NUMBER OF LINKS> is {stated:g}")
    first_through = int(file.stated("FIRST THRU NODE", 0))
    tails, heads, times = map(np.array, zip(*opened, strict=True))
    # Files that number their nodes from 0 still write 1 to mean that every node may be passed.
    return Links(tails, heads, times, first_through if first_through > 1 else 0)


def read_trips(path: File) -> Trips:
    """A ``*_trips.tntp`` file: ``Origin n``, then ``destination : flow;`` entries."""
    file = _Lines(path)
    flows: dict[tuple[int, int], float] = {}
    origin = None
    for line, _ in file:
        at = 0
        if opening := _ORIGIN.match(line):
            origin, at = file.whole("the origin", opening[1]), opening.end()
        if origin is None:
            if ";" in line and line[0].isdigit():
                raise file.error("expected 'Origin' first; is it a TNTP trips file?")
            continue
        while entry := _TRIP.match(line, at):
            pair, at = (origin, file.whole("a destination", entry[1])), entry.end()
            if pair in flows:
                raise file.error(f"the trips from {pair[0]} to {pair[1]} are given twice")
            flows[pair] = file.amount("a flow", entry[2])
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
    file = _Lines(path)
    places: dict[int, tuple[float, float]] = {}
    for line, _ in file:
        fields = _fields(line)
        if not fields or not (places or _is_row(fields)):
            continue
        if len(fields) < 3:
            raise file.error("a node needs its number, X and Y")
        x, y = (file.amount("a coordinate", field, low=-math.inf) for field in fields[1:3])
        places[file.whole("a node", fields[0])] = (x, y)
    if not places:
        raise InputError(f"{path} holds no nodes; is it a TNTP node file?")
    return places


class _Lines:
    """A file's lines without their metadata, and errors that name the line being read."""

    def __init__(self, path: File) -> None:
        self.path, self.number = path, 0
        self.metadata: dict[str, tuple[int, str]] = {}
        if not isinstance(path, str | PathLike):
            raise InputError(f"expected the path of a TNTP file, not {path!r:.80}")
        try:
            if Path(path).stat().st_size > MAX_BYTES:
                raise InputError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes")
            self.text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if "\0" in self.text:
            raise InputError(f"{path} is not UTF-8 text")

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Each line's content and its comment."""
        for number, whole in enumerate(self.text.replace('"', "").split("\n"), start=1):
            self.number = number
            line, _, comment = whole.strip().partition("~")
            if entry := _METADATA.match(line):
                key = " ".join(entry[1].upper().replace("_", " ").split())
                self.metadata[key.replace("THROUGH", "THRU")] = (
                    self.number,
                    entry[2].strip(" \t,;:"),
                )
            else:
                yield line.strip() if line.strip(" \t,;") else "", comment

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.number}: {message}")

    def stated(self, key: str, default: float) -> float:
        if key not in self.metadata:
            return default
        self.number, text = self.metadata[key]
        return self.amount(f"<{key}>", text)

    def amount(self, name: str, text: str, low: float = 0.0) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{name} must be a number such as 1234.5, not {text!r:.40}")
        if value < low:
            raise self.error(f"{name} must not be negative, but is {text}")
        return value

    def whole(self, name: str, text: str) -> int:
        value = self.amount(name, text)
        if not value.is_integer() or value > 2**53:
            raise self.error(f"{name} must be a whole number, not {text!r:.40}")
        return int(value)


def _fields(line: str) -> list[str]:
    """A comma separates only where nothing else does, so a decimal comma is never split."""
    fields = line.replace(", ", " ").replace(";", " ").split()
    return fields if len(fields) > 2 else line.replace(",", " ").replace(";", " ").split()


def _is_row(fields: list[str]) -> bool:
    """Whether a line opens with two numbers, which a title or a header does not."""
    return len(fields) > 1 and all(field.lstrip("-")[:1].isdigit() for field in fields[:2])


def _columns(header: str, width: int) -> list[int]:
    """Where a header puts the columns that are read, if it names them and ``width`` in all."""
    for separator in (r"[\t,;]|\s{2,}", r"[\s,;]"):
        names = [re.sub(r"\(.*|[^a-z]", "", name) for name in re.split(separator, header.lower())]
        names = [name for name in names if name]
        found = [i for known in _COLUMNS.values() for i, name in enumerate(names) if name in known]
        if len(names) == width and len(found) == len(_COLUMNS):
            return found
    return []
