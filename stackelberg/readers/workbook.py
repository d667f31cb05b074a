"""The cells of an .xlsx workbook, at a cost that follows the size of the file."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

# The public readers either fill in every empty cell, or hide merged cells and unsaved formulas.
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from stackelberg.core.errors import InputError
from stackelberg.readers import cells

_GROWTH, _ALLOWANCE = 100, 5_000_000
"""A workbook may unpack to this many times its size, and this many bytes more. Real ones reach a
third of that factor, and a larger one would let a small file take more memory and time."""
_CELL_BYTES = 10
"""What a cell counts for beside its text, so that empty cells count too."""


def read_workbook(
    name: str, data: bytes, max_bytes: int
) -> list[tuple[str, Iterator[tuple[int, list[str]]]]]:
    """The name and the numbered rows of each visible sheet."""
    limit = min(_GROWTH * len(data) + _ALLOWANCE, max_bytes)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            # They are about styles and extensions, which no table depends on.
            warnings.simplefilter("ignore", UserWarning)
            if sum(part.file_size for part in archive.infolist()) > limit:
                raise _too_large(name, limit)
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, keep_links=False)
            settings = [archive.read(one) for one in archive.namelist() if "workbook.xml" in one]
            stale = bool(re.search(rb'fullCalcOnLoad="(1|true)"', b"".join(settings)))
            sheets = {
                f"{name}, sheet {sheet.title!r}": _Parser(sheet, stale)
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            }
    except (InputError, MemoryError):
        raise
    except Exception as error:  # A damaged workbook raises errors of a dozen kinds.
        raise InputError(
            f"{name} cannot be read as an .xlsx workbook ({error!s:.100}); "
            "save it again, as .xlsx or as CSV"
        ) from None
    return [(where, sheet.rows(where, limit)) for where, sheet in sheets.items()]


class _Parser(WorkSheetParser):  # type: ignore[misc]
    """A sheet's filled cells as text. ``stale``: the file asks for its formulas to be computed."""

    def __init__(self, sheet: Any, stale: bool) -> None:
        book = sheet.parent
        self._filled: dict[int, dict[int, str]] = {}
        self._zeros: list[tuple[int, int, str]] = []
        self._computed = not stale
        with sheet._get_source() as source:
            formats = book._date_formats, book._timedelta_formats
            super().__init__(source, sheet._shared_strings, True, book.epoch, *formats)
            for _ in self.parse():
                self.row_dimensions.clear()
        # Programs that write formulas but cannot compute them leave 0 for every result.
        for row, column, formula in () if self._computed else self._zeros:
            self._filled[row][column] = formula

    def parse_cell(self, element: Any) -> None:
        cell = super().parse_cell(element)
        row, column, value = cell["row"], cell["column"] - 1, cell["value"]
        if (found := element.find(FORMULA_TAG)) is not None:
            formula = cells.Formula(f"={found.text or ''}")
            if value is None and cell["data_type"] != "str":
                value = formula
            elif value == 0:
                self._zeros.append((row, column, formula))
            else:
                self._computed = True
        if value is not None:
            self._filled.setdefault(row, {})[column] = _text(value)

    def rows(self, name: str, limit: int) -> Iterator[tuple[int, list[str]]]:
        """The rows that hold anything. A cell that is merged down stands in each of its rows."""
        ranges = self.merged_cells.mergeCell if self.merged_cells else ()
        ends = {(one.min_row, one.min_col - 1): one.max_row for one in ranges}
        above: dict[int, tuple[int, str]] = {}
        size = 0
        for number in sorted(self._filled):
            filled = self._filled.pop(number)
            above = {column: merged for column, merged in above.items() if merged[0] >= number}
            for column, text in filled.items() if ends else ():
                if (number, column) in ends:
                    above[column] = ends[number, column], text
            filled |= {column: text for column, (_, text) in above.items()}
            row = [""] * (max(filled) + 1)
            for column, text in filled.items():
                row[column] = text
            size += _CELL_BYTES * len(row) + sum(map(len, filled.values()))
            if size > limit:
                raise _too_large(name, limit)
            yield number, row


def _text(value: Any) -> str:
    if isinstance(value, str):
        return unescape(value) if "_x" in value else value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return cells.Number(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return cells.Date(value.date())
    return cells.Date(value)


def _too_large(name: str, limit: int) -> InputError:
    return InputError(
        f"{name} unpacks to more than {limit:,} bytes, the limit for a workbook of its size; "
        "copy the table alone into a new workbook, or save it as CSV"
    )
