"""Where a file's table begins, and what its headings mean."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from stackelberg.core.errors import InputError
from stackelberg.readers import cells
from stackelberg.readers.files import Sheet, Source

_WITHIN = 100
"""How many rows of titles and notes may stand above the header."""
NOTES = re.compile(r"\b(?:note|comment|remark|description|memo|reason)s?\b")
"""Words that mark a column as one for people to read."""


class Column(NamedTuple):
    """A column to look for. Headings match whatever their case, spaces and punctuation."""

    aliases: str = ""
    """Further headings that mean the same, separated by spaces."""
    numeric: bool = False
    required: bool = True
    dates: bool = False
    """Whether its ids may be dates."""


class Header(NamedTuple):
    """A row of headings. The sheet's rows go on below it."""

    sheet: Sheet
    row: int
    headings: list[str]
    meanings: list[str | None]
    """The wanted column under each heading."""


def find_header(source: Source, columns: Mapping[str, Column]) -> Header:
    """The first row that names every required column, in the one sheet that has such a row."""
    meaning = {
        _key(alias): name
        for name, column in columns.items()
        for alias in (name, *column.aliases.split())
    }
    required = [name for name, column in columns.items() if column.required]

    def missing(header: Header) -> list[str]:
        return [name for name in required if name not in header.meanings]

    def tried(sheet: Sheet) -> Iterator[Header]:
        filled = (entry for entry in sheet.rows if "".join(entry[1]).strip())
        for number, row in islice(filled, _WITHIN):
            meanings = [meaning.get(_key(cell)) if cell else None for cell in row]
            yield (header := Header(sheet, number, list(map(cells.visible, row)), meanings))
            if not missing(header):
                return

    best, fault = [], None
    for sheet in source.sheets():
        try:
            best += sorted(tried(sheet), key=lambda one: len(missing(one)))[:1]
        except InputError as error:
            # Quotes may seem to be left open only because this is not the file's separator.
            fault = fault or error
        if best and not missing(best[-1]) and not source.is_workbook:
            break
    if fault and (source.is_workbook or all(map(missing, best))):
        raise fault
    if not best:
        raise InputError(f"{source.name} is empty")
    header, *others = sorted(best, key=lambda one: len(missing(one)))
    where = f"{header.sheet.name}, row {header.row}"
    if lacking := missing(header):
        pairs = zip(header.headings, header.meanings, strict=True)
        strange = [f"{heading!r:.40}" for heading, name in pairs if heading and not name][:8]
        seen = f" (row {header.row} has {', '.join(strange)})" if strange else ""
        raise InputError(
            f"{header.sheet.name} has no column for {', '.join(lacking)}{seen}; "
            f"it needs a header such as {','.join(required)}"
        )
    if others and not missing(others[0]):
        raise InputError(
            f"{header.sheet.name} and {others[0].sheet.name} both hold such a table; "
            "hide or delete the sheet that is not meant"
        )
    for name in columns:
        same = [one for one, meant in zip(*header[2:], strict=True) if meant == name]
        if len(same) > 1:
            raise InputError(
                f"{where}: the columns {same[0]!r} and {same[1]!r} both mean {name}; keep one"
            )
    return header


def words(heading: str) -> str:
    """A heading as lower-case words with single spaces between."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", heading)
    return spaced.casefold().strip()


def _key(heading: str) -> str:
    return re.sub(r"[^\w']|_", "", cells.folded(heading).replace("’", "'"))
