"""The one reader of tables in CSV files, as people and spreadsheets save them."""

import csv
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from stackelberg.errors import InputError
from stackelberg.readers import cells
from stackelberg.validate import Array

MAX_BYTES = 2**30
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100
"""How many rows of titles and notes may stand above the header."""
_CHUNK = 2048

T = TypeVar("T")
File: TypeAlias = str | os.PathLike[str]
Indices: TypeAlias = NDArray[np.intp]


class Column(NamedTuple):
    """A column to look for. Headings match whatever their case, spaces and punctuation."""

    aliases: str = ""
    """Further headings that mean the same, separated by spaces."""
    numeric: bool = False
    required: bool = True


class Table:
    """The wanted columns of a file. Rows are counted as a spreadsheet shows them.

    A column is held as its distinct cells and an index into them, so each is parsed only once.
    """

    def __init__(self, path: File, columns: Mapping[str, Column]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"path must name a CSV file, not be {path!r:.80}")
        self.path = Path(path)
        try:
            if (size := self.path.stat().st_size) > MAX_BYTES:
                raise InputError(f"{path} has {size:,} bytes; at most {MAX_BYTES:,} are read")
            with self.path.open(encoding="utf-8-sig", newline="") as file:
                top = list(islice(file, _HEADER_WITHIN))
                above, separator, places, width = self._find_header(top, columns)
                lines = chain(top[above:], file)
                rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
                self._gather(rows, above, places, width)
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8'") from None
        except (OSError, csv.Error) as error:
            raise InputError(f"cannot read {path}: {error}") from None
        self._decimal_comma = any(
            cells.shows_decimal_comma(cell)
            for name in places
            if columns[name].numeric
            for cell in self._distinct[name]
        )

    def __contains__(self, name: str) -> bool:
        return name in self._codes

    def __len__(self) -> int:
        return len(self.rows)

    def error(self, index: int | np.integer, problem: str) -> InputError:
        """An error about the data row at ``index``."""
        return InputError(f"{self.path}, row {self.rows[index]}: {problem}")

    def numbers(self, name: str) -> Array:
        """A column of finite numbers."""
        parsed = self._parse(name, lambda cell: cells.number(cell, self._decimal_comma))
        return np.array(parsed, dtype=np.float64)[self._codes[name]]

    def flags(self, name: str) -> NDArray[np.bool_]:
        """A column of yes and no, in which an empty cell says no."""
        return np.array(self._parse(name, cells.flag), dtype=bool)[self._codes[name]]

    def labels(self, *names: str) -> tuple[list[str], list[Indices]]:
        """The ids in some columns, and each column as indices into them.

        Ids that are all whole numbers are sorted. Others stand in the order of first mention.
        """
        parsed = [self._parse(name, cells.label) for name in names]
        spelling: dict[str, str] = {}
        for name, column in zip(names, parsed, strict=True):
            for code, label in enumerate(column):
                if (first := spelling.setdefault(cells.folded(label), label)) != label:
                    raise self.error(
                        self._first(name, code),
                        f"{name} {label!r} is nearly the same as {first!r}; "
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
        found = self._parse(name, lambda one: -1 if one.strip().lower() in nothing else find(one))
        return np.array(found, dtype=np.intp)[self._codes[name]]

    def _parse(self, name: str, parse: Callable[[str], T]) -> list[T]:
        parsed = []
        for code, cell in enumerate(self._distinct[name]):
            try:
                parsed.append(parse(cell))
            except ValueError as error:
                problem = f"{name} {cell.strip()!r:.60} {error}" if cell.strip() else ""
                raise self.error(self._first(name, code), problem or f"{name} is empty") from None
        return parsed

    def _first(self, name: str, code: int) -> int:
        return int((self._codes[name] == code).argmax())

    def _find_header(
        self, lines: list[str], columns: Mapping[str, Column]
    ) -> tuple[int, str, dict[str, int], int]:
        """The header's row, its separator, the place of each wanted column, and its width."""
        meaning = {
            _heading(alias): name
            for name, column in columns.items()
            for alias in (name, *column.aliases.split())
        }
        required = [name for name, column in columns.items() if column.required]
        fewest = required
        for row, line in enumerate(lines, 1):
            for separator in _SEPARATORS:
                header = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                meant = [meaning.get(_heading(cell)) for cell in header]
                missing = [name for name in required if name not in meant]
                fewest = min(fewest, missing, key=len)
                if missing:
                    continue
                places = {name: place for place, name in enumerate(meant) if name}
                for name, place in places.items():
                    if meant.index(name) != place:
                        raise InputError(
                            f"{self.path}, row {row}: the columns {header[meant.index(name)]!r} "
                            f"and {header[place]!r} both mean {name}; keep one"
                        )
                return row, separator, places, len(header)
        if not "".join(lines).strip():
            raise InputError(f"{self.path} is empty")
        raise InputError(
            f"{self.path} has no column for {', '.join(fewest)}; "
            f"it needs a header such as {','.join(required)}"
        )

    def _gather(
        self, rows: Iterator[list[str]], above: int, places: dict[str, int], width: int
    ) -> None:
        seen: dict[str, dict[str, int]] = {name: {} for name in places}
        codes: dict[str, list[Indices]] = {name: [] for name in places}
        numbers = []
        filled = (entry for entry in enumerate(rows, above + 1) if "".join(entry[1]).strip())
        while chunk := list(islice(filled, _CHUNK)):
            for number, row in chunk:
                if len(row) != width:
                    if "".join(row[width:]).strip():
                        raise InputError(
                            f"{self.path}, row {number}: {len(row)} cells stand under {width} "
                            "headings; put quotes around a cell that holds the separator"
                        )
                    row.extend([""] * (width - len(row)))
            numbers.append(np.array([number for number, _ in chunk]))
            for name, place in places.items():
                known = seen[name]
                column = [known.setdefault(row[place], len(known)) for _, row in chunk]
                codes[name].append(np.array(column, dtype=np.intp))
        if not numbers:
            raise InputError(f"{self.path} has a header but no rows")
        self.rows = np.concatenate(numbers)
        self._distinct = {name: list(known) for name, known in seen.items()}
        self._codes = {name: np.concatenate(column) for name, column in codes.items()}


def _heading(cell: str) -> str:
    return re.sub(r"[^\w']|_", "", cells.folded(cell))
