"""A user's file as lines of text, or as rows of cells."""

import csv
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import chardet

from stackelberg.core.errors import InputError

File: TypeAlias = str | os.PathLike[str]
Rows: TypeAlias = Iterator[tuple[int, list[str]]]
"""Each row's number, as a spreadsheet shows it, and its cells."""

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
"""With more code pages to choose from, a short file with a few accents is often misjudged."""
_SEPARATORS = ",;\t|"


class Sheet(NamedTuple):
    """A sheet of a workbook, or a text as one separator splits it."""

    name: str
    """The file and the sheet, for messages."""
    rows: Rows
    separator: str = ""


class Source:
    """The contents of a file, which is text or an .xlsx workbook whatever its name."""

    def __init__(self, path: File, max_bytes: int) -> None:
        if not isinstance(path, str | os.PathLike):
            raise InputError(f"expected the path of a file, not {path!r:.80}")
        self.name = str(path)
        try:
            if Path(path).stat().st_size > max_bytes:
                raise InputError(f"{path} is larger than the limit of {max_bytes:,} bytes")
            self._data = Path(path).read_bytes()
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        self._max_bytes = max_bytes
        self.is_workbook = self._data.startswith(b"PK\3\4")
        if not self.is_workbook:
            self._encoding = chardet.detect(
                self._data, max_bytes=len(self._data) + 1, include_encodings=_ENCODINGS
            )["encoding"]
            if self._encoding is None:
                raise self._unreadable()

    def lines(self) -> Iterator[str]:
        """The lines of a text, with their ends."""
        try:
            yield from io.TextIOWrapper(io.BytesIO(self._data), self._encoding, newline="")
        except UnicodeError:
            raise self._unreadable() from None

    def sheets(self) -> list[Sheet]:
        """A workbook's visible sheets, or a text as split by each separator that it may have."""
        if self.is_workbook:
            # Importing openpyxl takes longer than reading most CSV files.
            from stackelberg.readers.workbook import read_workbook

            return [Sheet(*one) for one in read_workbook(self.name, self._data, self._max_bytes)]
        stated = re.match(r'"?sep=([^"\r\n])', next(self.lines(), ""), re.IGNORECASE)
        separators = dict.fromkeys(_SEPARATORS + (stated[1] if stated else ""))
        return [Sheet(self.name, self._rows(one), one) for one in separators]

    def _rows(self, separator: str, strict: bool = False) -> Rows:
        reader = csv.reader(self.lines(), delimiter=separator, skipinitialspace=True, strict=strict)
        number = 0
        try:
            for number, row in enumerate(reader, 1):
                yield number, row
        except csv.Error as error:
            raise InputError(
                f'{self.name}, row {number + 1}: a quote (") is left open, or a cell is too long '
                f"({error}); close the quote or remove it"
            ) from None
        # A cell that spans lines may be an open quote, which has swallowed the rows below it.
        if reader.line_num > number and not strict:
            for _ in self._rows(separator, strict=True):
                pass

    def _unreadable(self) -> InputError:
        return InputError(
            f"{self.name} is neither an .xlsx workbook nor text in UTF-8, UTF-16 or Windows-1252; "
            "save it as 'CSV UTF-8', or as .xlsx with no password"
        )
