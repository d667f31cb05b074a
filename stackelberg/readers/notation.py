"""Numbers as people write them, where a point or a comma may mark decimals or thousands."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from stackelberg.readers import cells

_OTHER = {".": ",", ",": "."}
_CURRENCY = re.compile(r"[$€£¥₹]")
_AFFIXED = re.compile(r"(\(?) ?([-+]?) ?([\d.,].*?) ?(%?) ?(\)?)")
_DECIMAL = re.compile(r"\d*([.,])\d+(?:[eE][-+]?\d+)?")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"([1-9]\d{0,2}([., '’])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_LONGEST = 400
"""No number needs more characters."""


class Notation:
    """How one file writes its numbers, judged from all of them.

    Only a number such as 1.250 or 1,250 can be read in two ways. The others must then show which.
    """

    def __init__(self, columns: Iterable[Sequence[str]], separator: str) -> None:
        self._columns, self._separator = list(columns), separator

    def number(self, cell: str) -> float:
        """A finite number, which may be written as 25%, 1/4, $1,250.75 or (3) for −3."""
        try:
            found = float(cell.replace(self._only_mark, ".")) if self._only_mark else math.nan
        except ValueError:
            found = math.nan
        if not math.isfinite(found) and not math.isfinite(found := self._closely(cell)):
            raise ValueError("is not finite")
        return found

    def _closely(self, cell: str) -> float:
        if cells.is_date(cell):
            raise ValueError(cells.MADE_A_DATE)
        if isinstance(cell, cells.Number):
            return float(cell)
        above, slash, below = cells.value(cell).partition("/")
        divisor = self._signed(below) if slash else 1
        return self._signed(above) / divisor if divisor else math.inf

    def _signed(self, text: str) -> float:
        if _CURRENCY.search(text) and len(self._currencies) > 1:
            raise ValueError(f"is in one of {' and '.join(self._currencies)}; use one currency")
        parts = _parts(text)
        digits = self._with_point(parts[3]) if parts else ""
        if not parts or bool(parts[1]) != bool(parts[5]) or not _is_float(digits):
            raise ValueError("is not a plain number such as -1234.5")
        size = float(digits) / (100 if parts[4] else 1)
        return -size if parts[1] or parts[2] == "-" else size

    def _with_point(self, digits: str) -> str:
        """The number with a decimal point, and no other mark."""
        if self._only_mark and _is_float(simple := digits.replace(self._only_mark, ".")):
            return simple
        decimal, thousands = self._marks
        if _EITHER.fullmatch(digits):
            mark = digits[-4]
            as_decimal, whole = digits.replace(mark, "."), digits.replace(mark, "")
            shown = decimal | {_OTHER[one] for one in thousands}
            if mark in thousands and mark not in shown:
                return whole
            if _OTHER[mark] not in shown and (
                self._point_is_decimal if mark == "." else mark in shown
            ):
                return as_decimal
            raise ValueError(f"is ambiguous; write {whole}, or {digits}0 if it has decimals")
        if len(decimal) > 1 and "." in digits and _DECIMAL.fullmatch(digits):
            raise ValueError("has a point, but others have decimal commas; use one mark throughout")
        if (grouped := _GROUPED.fullmatch(digits)) and not grouped[3]:
            # A spreadsheet that expects the other mark turns 1.234567 into 1.234.567.
            if grouped[2] in decimal or (grouped[2], self._separator) == (".", ","):
                raise ValueError("has more than one decimal mark; write it with one, or with none")
            return digits.replace(grouped[2], "")
        return ungrouped(digits).replace(",", ".")

    @cached_property
    def _point_is_decimal(self) -> bool:
        """Whether 1.250 is 1.25. Where it is not, spreadsheets do not separate by commas."""
        if self._separator == ",":
            return True
        doubtful, shown = False, False
        for column in self._columns:
            if "." not in "".join(column):
                continue
            # Most columns show their decimal point within a few cells.
            if any(_decimal_mark(one) == "." for one in _digits(column)):
                shown = True
                continue
            either = [one for one in _digits(column) if _EITHER.fullmatch(one) and "." in one]
            doubtful |= bool(either)
            # Whoever pads 1.25 to 1.250 would not leave 980 bare, whatever other columns show.
            padded = self._separator == ";" and any(one.endswith("0") for one in either)
            if padded and any(one.isdigit() for one in _digits(column)):
                return False
        return shown or not doubtful

    @cached_property
    def _only_mark(self) -> str | None:
        """The decimal mark, if the file has no other. Most numbers then need no closer look."""
        text = "".join(map("".join, self._columns))
        if "," not in text:
            return "." if self._point_is_decimal else None
        shown = (_decimal_mark(one) for column in self._columns for one in _digits(column))
        return "," if "." not in text and "," in shown else None

    @cached_property
    def _currencies(self) -> list[str]:
        return sorted({sign for one in self._columns for sign in _CURRENCY.findall("".join(one))})

    @cached_property
    def _marks(self) -> tuple[set[str], set[str]]:
        """The marks that some number uses for decimals alone, and those used for thousands."""
        decimal, thousands = set(), set()
        for column in self._columns:
            for digits in _digits(column):
                if _EITHER.fullmatch(digits):
                    continue
                if one := _DECIMAL.fullmatch(digits):
                    decimal.add(one[1])
                elif (one := _GROUPED.fullmatch(digits)) and one[2] in _OTHER:
                    thousands.add(one[2])
        return decimal, thousands


def ungrouped(digits: str) -> str:
    """1,250.75 or 1.250,75 as 1250.75. A number without both kinds of mark is left as it is."""
    grouped = _GROUPED.fullmatch(digits)
    return (
        f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}" if grouped and grouped[3] else digits
    )


def _decimal_mark(digits: str) -> str | None:
    """The decimal mark that a number shows beyond doubt."""
    if _EITHER.fullmatch(digits):
        return None
    if one := _DECIMAL.fullmatch(digits):
        return one[1]
    return _OTHER.get(one[2]) if (one := _GROUPED.fullmatch(digits)) else None


def _parts(text: str) -> re.Match[str] | None:
    """An opening bracket, a sign, the digits, a percent sign and a closing bracket."""
    if len(text) > _LONGEST:
        return None
    return _AFFIXED.fullmatch(" ".join(_CURRENCY.sub("", cells.plain(text)).split()))


def _digits(column: Sequence[str]) -> Iterable[str]:
    written = (cell for cell in column if not isinstance(cell, cells.Number))
    return (parts[3] for cell in written if (parts := _parts(cell)))


def _is_float(text: str) -> bool:
    return re.fullmatch(r"(?:\d+[.]?\d*|[.]\d+)(?:[eE][-+]?\d+)?", text) is not None
