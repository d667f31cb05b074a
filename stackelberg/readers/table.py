"""The one reader of tables, in CSV files and workbooks as people and spreadsheets save them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, islice
from operator import itemgetter
from typing import TypeVar

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Indices, Mask
from stackelberg.readers import cells
from stackelberg.readers.files import File, Source
from stackelberg.readers.header import NOTES, Column, Header, find_header, words
from stackelberg.readers.notation import Notation

MAX_BYTES = 2**30
_CHUNK = 512
_HARMLESS = re.compile(
    r"(?:.* )?(?:reward|return|prob|probability|logprob|info|currency|unit)s?"
    r"|id|index|row|unnamed \d+|done|truncated|value|duration"
)
"""Headings that programs often add, and that stand for no column which a reader could miss."""
_MOST_UNKNOWN, _MOST_VALUES = 32, 10_000
"""How many columns that are not understood are examined, and how many distinct cells of each."""

T = TypeVar("T")


class Table:
    """The wanted columns of a file. Rows are counted as a spreadsheet shows them.

    A column is held as its distinct cells and an index into them, so each is parsed only once.
    """

    def __init__(self, path: File, columns: Mapping[str, Column]) -> None:
        self._columns = columns
        self._header = header = find_header(Source(path, MAX_BYTES), columns)
        self.name = header.sheet.name
        """The file and the sheet, for messages."""
        places = {name: place for place, name in enumerate(header.meanings) if name}
        self._unknown = _unknown(header)
        self._gather(places)
        numeric = [self._distinct[name] for name in places if columns[name].numeric]
        self._notation = Notation(numeric, header.sheet.separator)

    def __contains__(self, name: str) -> bool:
        return name in self._codes

    def __len__(self) -> int:
        return len(self.rows)

    def error(self, index: int | np.integer, problem: str) -> InputError:
        """An error about the data row at ``index``."""
        return InputError(f"{self.name}, row {self.rows[index]}: {problem}")

    def refuse_unknown(
        self, name: str, otherwise: str, could_be: Callable[[str, list[str], Indices], bool]
    ) -> None:
        """If the optional column ``name`` is missing, refuse a column that may be meant as it.

        ``could_be`` is given the words of a heading that is not understood, the column's distinct
        cells, and the index of each row's. ``otherwise`` says what holds without the column.
        """
        for place in () if name in self else self._unknown:
            heading, distinct = self._header.headings[place], self._distinct[place]
            said = words(heading)
            harmless = NOTES.search(said) or (_HARMLESS.fullmatch(said) and name not in said)
            if harmless or not "".join(distinct).strip():
                continue
            if could_be(said, distinct, self._codes[place]):
                raise InputError(
                    f"{self.name}, row {self._header.row}: the column {heading or place + 1!r:.60} "
                    f"is not understood, and with no column for {name}, {otherwise}; head it "
                    f"{name!r} if it is that, or add 'note' to its heading to have it ignored"
                )

    def numbers(self, name: str, blank: float | None = None) -> Array:
        """A column of finite numbers. If ``blank`` is given, it stands for an empty cell."""
        parsed = self._parse(name, _unless_empty(self._notation.number, blank))
        return np.array(parsed, dtype=np.float64).take(self._codes[name])

    def texts(self, name: str) -> list[str]:
        """A column of ids, in which a cell may be empty."""
        parsed = self._parse(name, _unless_empty(cells.label, ""))
        return [parsed[code] for code in self._codes[name]]

    def flags(self, name: str) -> Mask:
        """A column of yes and no, in which an empty cell says no."""
        return np.array(self._parse(name, cells.flag), dtype=bool).take(self._codes[name])

    def labels(self, *names: str) -> tuple[list[str], list[Indices]]:
        """The ids in some columns, and each column as indices into them.

        Ids that are all whole numbers are sorted. Others stand in the order of first mention.
        """
        parsed = [self._parse(name, cells.label) for name in names]
        spelling: dict[str, str] = {}
        for name, column in zip(names, parsed, strict=True):
            dates = [code for code, one in enumerate(self._distinct[name]) if cells.is_date(one)]
            # Where ids may be dates, a few dates among other ids are still an accident.
            if dates and not (self._columns[name].dates and 2 * len(dates) >= len(column)):
                raise self._cell_error(name, dates[0], cells.MADE_A_DATE)
            for code, label in enumerate(column):
                if (first := spelling.setdefault(cells.folded(label), label)) != label:
                    raise self._cell_error(
                        name,
                        code,
                        f"is nearly the same as {first!r}; "
                        "spell them alike, or give them names that differ by more",
                    )
        ids = list(spelling.values())
        if all(cells.WHOLE.fullmatch(label) for label in ids):
            ids.sort(key=int)
        index = {label: i for i, label in enumerate(ids)}
        return ids, [
            np.array([index[label] for label in column], dtype=np.intp)[self._codes[name]]
            for name, column in zip(names, parsed, strict=True)
        ]

    def lookup(
        self, name: str, ids: Sequence[str], blank: str | None = None, by_number: bool = True
    ) -> Indices:
        """A column as indices into known ids.

        If ``blank`` is given, an empty cell gives -1, and so does that word unless it is an id.
        """
        find = cells.finder(ids, by_number)
        nothing = () if blank is None else {"", blank} - set(map(cells.folded, ids))
        found = self._parse(
            name, lambda one: -1 if cells.visible(one).lower() in nothing else find(one)
        )
        return np.array(found, dtype=np.intp).take(self._codes[name])

    def _parse(self, name: str, parse: Callable[[str], T]) -> list[T]:
        parsed = []
        for code, cell in enumerate(self._distinct[name]):
            try:
                parsed.append(parse(cell))
            except ValueError as error:
                raise self._cell_error(name, code, str(error)) from None
        return parsed

    def _cell_error(self, name: str, code: int, problem: str) -> InputError:
        cell, first = self._distinct[name][code].strip(), (self._codes[name] == code).argmax()
        return self.error(first, f"{name} {cell!r:.60} {problem}" if cell else f"{name} is empty")

    def _gather(self, wanted: dict[str, int]) -> None:
        """Read the wanted columns by their names, and the unknown ones by their places."""
        places: dict[str | int, int] = {place: place for place in self._unknown}
        places.update(wanted.items())
        seen = {key: defaultdict[str, int](count().__next__) for key in places}
        codes: dict[str | int, list[Indices]] = {key: [] for key in places}
        numbers = []
        filled = self._filled_rows(list(wanted.values()), max(places.values()))
        while chunk := list(islice(filled, _CHUNK)):
            numbers.append(np.fromiter(map(itemgetter(0), chunk), np.intp))
            rows = list(map(itemgetter(1), chunk))
            for key, place in places.items():
                if key in wanted or len(seen[key]) <= _MOST_VALUES:
                    column = map(seen[key].__getitem__, map(itemgetter(place), rows))
                    codes[key].append(np.fromiter(column, np.intp, len(rows)))
        if not numbers:
            raise InputError(f"{self.name} has a header but no rows")
        self.rows = np.concatenate(numbers)
        self._distinct = {key: list(known) for key, known in seen.items()}
        self._codes = {key: np.concatenate(column) for key, column in codes.items()}

    def _filled_rows(
        self, wanted: list[int], last: int
    ) -> Iterator[tuple[int, Sequence[str] | Mapping[int, str]]]:
        """The rows that say anything in a wanted column."""
        sheet, _, headings, meanings = self._header
        width, first = len(headings), wanted[0]
        # Where the digits after the comma of 1,5 would land unnoticed.
        spills = [
            place + 1
            for place, name in enumerate(meanings[:-1])
            if name and self._columns[name].numeric and sheet.separator == ","
            if not headings[place + 1] or NOTES.search(words(headings[place + 1]))
        ]
        for number, row in sheet.rows:
            cut: Sequence[str] | Mapping[int, str] = row
            if len(row) <= last:
                cut = defaultdict(str, enumerate(row))
            elif len(row) > width and sheet.separator and "".join(row[width:]).strip():
                raise InputError(
                    f"{self.name}, row {number}: {len(row)} cells stand under {width} "
                    "headings; put quotes around a cell that holds the separator"
                )
            for place in spills:
                both = ",".join(row[place - 1 : place + 1])
                if re.fullmatch(r"-?\d+,(?:\d+|\d{3}[.]\d+)", both):
                    raise InputError(
                        f"{self.name}, row {number}: {both!r:.60} may be one number or two cells; "
                        "write the number with no comma, or a word in the note"
                    )
            if cut[first].strip() or any(cut[place].strip() for place in wanted):
                yield number, cut


def _unless_empty(parse: Callable[[str], T], blank: T | None) -> Callable[[str], T]:
    if blank is None:
        return parse
    return lambda cell: (
        parse(cell) if cells.visible(cell) or isinstance(cell, cells.Formula) else blank
    )


def _unknown(header: Header) -> list[int]:
    """The places of the columns that are not understood.

    Columns with no heading at either side of the table are its row numbers and its margin.
    """
    headed = [place for place, heading in enumerate(header.headings) if heading]
    inside = range(headed[0], headed[-1] + 1)
    return [place for place in inside if not header.meanings[place]][:_MOST_UNKNOWN]
