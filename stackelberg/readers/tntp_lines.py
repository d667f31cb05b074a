"""The lines and fields of a TNTP file, which may have passed through a spreadsheet."""

import math
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from stackelberg.core.errors import InputError
from stackelberg.readers import cells
from stackelberg.readers.files import File, Source
from stackelberg.readers.notation import Notation, ungrouped

_METADATA = re.compile(r"<([^<>]*)>(.*)")
_NUMERIC = re.compile(r"-?\d")
_MARKED = re.compile(r"-?\d++[.,][\d.,]++")
_UNIT = re.compile(r"\([^()]*\)")
_PHRASE = re.compile(r"(?:init|term|from|to|tail|head) node|free flow time|speed limit|link type")
_QUOTED_NUMBER = re.compile(r'(?<![^,])"(-?\d++[.,][\d.,]*+)"')
_COMMA = "\ue000"
"""Stands for a comma inside quotes while a line is split."""
_HEADER_WITHIN = 5
"""How many lines above the first row may hold the header; units or notes may stand between."""


class Lines:
    """A file's lines without their metadata, and errors that name the line being read."""

    def __init__(self, path: File, max_bytes: int) -> None:
        source = Source(path, max_bytes)
        self.name, self.number = source.name, 0
        self.metadata: dict[str, tuple[int, str]] = {}
        self._lines = self._sheet(source) if source.is_workbook else enumerate(source.lines(), 1)

    def __iter__(self) -> Iterator[tuple[str, str]]:
        """Each line's content and its comment."""
        for number, whole in self._lines:
            self.number = number
            if not whole.isascii():
                whole = "\t".join(map(cells.plain, whole.split("\t")))
            if '"' in whole:
                whole = _QUOTED_NUMBER.sub(lambda one: one[1].replace(",", _COMMA), whole)
            line, _, comment = whole.replace('"', "").strip(" \r\n\0").partition("~")
            if entry := _METADATA.match(line.strip()):
                key = " ".join(entry[1].upper().replace("_", " ").split())
                self.metadata[key.replace("THROUGH", "THRU")] = number, entry[2].strip(" \t,;:")
            elif line.strip(" \t,;") or comment:
                yield line.strip() if line.strip(" \t,;") else "", comment

    def records(
        self,
        kind: str,
        standard: Mapping[str, str],
        wanted: Sequence[str],
        optional: Sequence[str] = (),
    ) -> Iterator[dict[str, str]]:
        """The ``wanted`` fields of each row, found by a header or else in the ``standard`` order.

        ``standard`` also gives each field's other names, separated by spaces. The ``optional``
        fields come too, if the file has them.
        """
        above: deque[tuple[int, str]] = deque(maxlen=_HEADER_WITHIN)
        rows: list[tuple[int, str, list[str]]] = []
        for line, comment in self:
            fields = _fields(line)
            if fields and (rows or _is_row(fields)):
                fields = [one.replace(_COMMA, ",") for one in fields] if _COMMA in line else fields
                rows.append((self.number, line, fields))
            elif not rows:
                above.appendleft((self.number, line or comment))
        if not rows or any(re.match(r"(?i)origin\W+\d", line) for _, line in above):
            return
        counts = Counter(len(fields) for *_, fields in rows)
        widths = sorted(counts, key=lambda width: (counts[width], width), reverse=True)
        headed = self._header(above, standard, wanted, {*widths, len(_slots(rows[0][1]))})
        names = headed or [*standard, *["further field"] * widths[0]][: widths[0]]
        self.number = rows[0][0]
        if not set(wanted) <= set(names):
            needed = list(standard)[: list(standard).index(wanted[-1])]
            raise self.error(f"a {kind} needs its {', '.join(needed)} and {wanted[-1]}")
        places = [names.index(name) for name in (*wanted, *optional) if name in names]
        # Without a header, the same field may be empty in every row.
        hidden = 0 if headed or len(names) == len(standard) else max(places) + 1
        for number, line, fields in rows:
            self.number = number
            if len(fields) != len(names) or (hidden and "" in _slots(line)[:hidden]):
                raise self._misshapen(kind, names, line)
        columns = list(zip(*(fields for *_, fields in rows), strict=True))
        by_semicolons = rows[0][1].count(";") > 1
        notation = Notation(columns, ";" if by_semicolons else ",")
        # The format has decimal points, but a spreadsheet may have saved it in its own way.
        resaved = by_semicolons or not any("." in line for _, line, _ in rows)
        for number, _, fields in rows:
            self.number = number
            for place in places if resaved else ():
                if _MARKED.fullmatch(field := fields[place]):
                    try:
                        fields[place] = repr(notation.number(field))
                    except ValueError as error:
                        raise self.error(f"the {names[place]} {field!r:.40} {error}") from None
            yield {names[place]: fields[place] for place in places}

    def error(self, message: str) -> InputError:
        return InputError(f"{self.name}, line {self.number}: {message}")

    def stated(self, key: str, default: float) -> float:
        if key not in self.metadata:
            return default
        self.number, text = self.metadata[key]
        return self.amount(f"<{key}>", text)

    def amount(self, name: str, text: str, low: float = 0.0) -> float:
        try:
            value = float(text)
        except ValueError:
            try:
                value = float(ungrouped(text))
            except ValueError:
                value = math.nan
        if not math.isfinite(value):
            raise self.error(
                f"{name} must be a number such as 1234.5, with a decimal point, not {text!r:.40}"
            )
        if value < low:
            raise self.error(f"{name} must not be negative, but is {text}")
        return value

    def whole(self, name: str, text: str) -> int:
        value = self.amount(name, text)
        if not value.is_integer() or value > 2**53:
            raise self.error(f"{name} must be a whole number, not {text!r:.40}")
        return int(value)

    def _sheet(self, source: Source) -> Iterator[tuple[int, str]]:
        """The lines of a workbook's one sheet of numbers."""
        found = {}
        for sheet in source.sheets():
            lines = [(n, "\t".join(one.replace("\n", " ") for one in row)) for n, row in sheet.rows]
            if any(_is_row(_fields(line.replace(":", " "))) for _, line in lines):
                found[sheet.name] = lines
        if len(found) > 1:
            raise InputError(
                f"{' and '.join(list(found)[:2])} both hold rows of numbers; "
                "hide or delete the sheet that is not meant"
            )
        self.name = next(iter(found), self.name)
        return iter(found.get(self.name, []))

    def _header(
        self,
        above: Iterable[tuple[int, str]],
        standard: Mapping[str, str],
        wanted: Sequence[str],
        widths: set[int],
    ) -> list[str]:
        """The name of each field, from the nearest line that is a header for one of ``widths``."""
        order = list(standard)
        meaning = {
            alias: name
            for name, others in standard.items()
            for alias in (name.lower().replace(" ", ""), *others.split())
        }
        for number, line in above:
            self.number = number
            line = _PHRASE.sub(lambda one: one[0].replace(" ", ""), _UNIT.sub("", line.lower()))
            for separator in (r"[\t,;]|\s{2,}", r"[\s,;]"):
                keys = [re.sub(r"[^a-z]", "", name) for name in re.split(separator, line)]
                keys = [re.sub(r"^cap(?:acity.*|v?ph)", "capacity", key) for key in keys]  # Units.
                names = [meaning.get(key, key) for key in keys if key]
                known = {name: names.index(name) for name in order if name in names}
                moved = any(order.index(name) != place for name, place in known.items())
                lacking = [name for name in wanted if name not in known]
                # Words that fit no row are a comment, unless they plainly set another order.
                reorders = moved and not lacking and re.search(r"[\t,;]", line)
                if len(known) < 3 or not (len(names) in widths or reorders):
                    continue
                for name in lacking:
                    if moved or order.index(name) >= len(names):
                        raise self.error(f"no column is headed {name!r}; the header has {names}")
                    names[order.index(name)] = name
                return names
        return []

    def _misshapen(self, kind: str, names: list[str], line: str) -> InputError:
        """The error for a row with other fields than ``names``."""
        fields, slots = _fields(line), _slots(line)
        empty = "" in slots[: len(names)] and len(fields) <= len(names) <= len(slots)
        named = dict(zip(names, slots if empty else fields, strict=False))
        nodes = [one or "?" for name, one in named.items() if name.endswith("node")]
        this = f"{kind} {'-'.join(nodes):.40}"
        if empty:
            return self.error(f"the {names[slots.index('')]} of {this} is empty; write a number")
        return self.error(
            f"{this} has {len(fields)} fields, but needs {len(names)}: {', '.join(names):.200}"
        )


def _fields(line: str) -> list[str]:
    """A comma separates only where nothing else does, so a decimal comma is never split."""
    fields = line.replace(", ", " ").replace(";", " ").split()
    return fields if len(fields) > 2 else line.replace(",", " ").replace(";", " ").split()


def _slots(line: str) -> list[str]:
    """The fields with the empty ones among them, which only a tab, semicolon or comma can show."""
    body = line.rstrip(" \t,")
    separator = "\t" if "\t" in body else ";" if body.count(";") > 1 else ","
    body = body.rstrip(";") if separator == ";" else body.removesuffix(";").removesuffix(separator)
    return [slot.strip() for slot in body.lstrip(",;").split(separator)]


def _is_row(fields: list[str]) -> bool:
    """Whether a line opens with two numbers, or is nearly all numbers, unlike a title or header."""
    numbers = [_NUMERIC.match(field) is not None for field in fields]
    return numbers[:2] == [True, True] or sum(numbers) >= max(len(fields) - 2, 4)
