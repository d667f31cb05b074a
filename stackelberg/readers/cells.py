"""What one cell of a table says. A ``ValueError`` here completes a sentence about the cell."""

import contextlib
import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal

from stackelberg.readers.typos import near_ids

WHOLE = re.compile(r"-?\d{1,18}")
PLACEHOLDER = re.compile(r"(?i:na|n\.a\.?|null|undefined|-?inf)|None|NONE|[-–—?.]+")
"""What often stands for a missing value, but may be a name."""
MADE_A_DATE = (
    "is a date, which a spreadsheet makes of entries such as 1-2 or 1/4; "
    "format the column as text and type it again, or write a date that is meant as 2030-01-31"
)

_WHOLE_AS_FLOAT = re.compile(r"-?\d{1,18}[.]0+")
_SCIENTIFIC = re.compile(r"-?(\d(?:[.,]\d{1,30})?)[eE]\+(\d\d?)")
_SHOWN_DIGITS = 11
"""Spreadsheets write longer numbers as 1.23457E+11."""
_NO_VALUE = re.compile(
    r"-?(?:NaN|nan|NAN)|NaT|<NA>|(?i:#?n/a)|#{3,}|Err:\d{3}"
    r"|#[¡¿]?[^\W\d][\w/ ]*[!?]|#(?:N/[ABD]|NV|NA|GETTING_DATA)"
)
"""Missing values as programs write them, and a spreadsheet's errors in any language."""
_MONTH = (
    "(?:jan|janv|ene|gen|feb|févr|fev|mar|mär|mrz|mars|mrt|apr|avr|abr|may|mai|mei|mag|jun|juin|giu"
    "|jul|juil|lug|aug|août|ago|sep|sept|set|oct|okt|ott|out|nov|dec|dez|déc|dic)[.]?"
)
_DATE = re.compile(
    rf"\d\d?(?:-|[.] ?){_MONTH}(?:[- ]\d\d(?:\d\d)?)?|{_MONTH}-\d\d"
    r"|\d\d?([-/.])\d\d?\1(?:19|20)\d\d",
    re.IGNORECASE,
)
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f\xad\u200b\u200e\u200f\u2060\ufeff]")
_YES = "1 true yes t y wahr vrai verdadero verdadeiro vero waar"
_NO = "0 false no f n falsch faux falso onwaar"
_FLAGS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(["", *_NO.split()], False)


class Number(str):
    """A workbook's cell that holds a number, whose point is therefore a decimal point."""


class Date(str):
    """A workbook's cell that holds a date or a time."""


class Formula(str):
    """A workbook's formula whose result was not saved."""


def visible(cell: str) -> str:
    """The text as it looks: without the marks and odd spaces that editors add."""
    if cell.isascii() and cell.isprintable():
        return cell.strip()
    return _INVISIBLE.sub("", " ".join(unicodedata.normalize("NFC", cell).split())).strip()


def plain(cell: str) -> str:
    """The same, with full-width and typographic forms as the ordinary ones."""
    return unicodedata.normalize("NFKC", visible(cell)).replace("−", "-")


def value(cell: str) -> str:
    """The visible text of a cell that must hold a value."""
    if isinstance(cell, Formula):
        raise ValueError("is a formula with no saved result; open the workbook, recalculate, save")
    text = visible(cell)
    if not text:
        raise ValueError("is empty")
    if _NO_VALUE.fullmatch(text):
        raise ValueError("marks an error or a missing value; correct it, or use another name")
    return text


def is_date(cell: str) -> bool:
    """Whether a cell is a date, as a workbook stores one or a spreadsheet writes it as text."""
    return isinstance(cell, Date) or _DATE.fullmatch(cell.strip()) is not None


def label(cell: str) -> str:
    """An id. A spreadsheet may have turned 12 into 12.0."""
    # A spreadsheet shows 15 digits, and the rest is rounding.
    text = f"{float(cell):.15g}" if isinstance(cell, Number) else value(cell)
    if text.isalnum() or text.isidentifier():
        return text
    if short := _SCIENTIFIC.fullmatch(text):
        if int(short[2]) >= max(_SHOWN_DIGITS, len(short[1]) - 1):
            raise ValueError("has lost digits; format the column as text and enter the ids again")
    elif not _WHOLE_AS_FLOAT.fullmatch(text):
        return text
    number = Decimal(text.replace(",", "."))
    return str(int(number)) if number == int(number) else text


def folded(cell: str) -> str:
    """What stays the same when an id is typed carelessly, or pasted in another encoding."""
    text = cell
    if not (cell.isascii() and (cell.isalnum() or cell.isidentifier())):
        with contextlib.suppress(UnicodeError):
            text = cell.encode("cp1252").decode()
        text = " ".join(plain(text).split()).rstrip(".") or cell
    return str(int(text)) if WHOLE.fullmatch(text) else text.casefold()


def finder(ids: Sequence[str], by_number: bool = False) -> Callable[[str], int]:
    """A function from a cell to the index of the one id that it can mean.

    With ``by_number`` a cell may also give that index, unless some id is itself a number.
    """
    by_number = by_number and not any(WHOLE.fullmatch(one) for one in ids)
    exact = {one: i for i, one in enumerate(ids)}
    near: dict[str, list[int]] = {}
    for i, one in enumerate(ids):
        near.setdefault(folded(one), []).append(i)

    def find(cell: str) -> int:
        if cell.strip() in exact:
            return exact[cell.strip()]
        key = folded(label(cell))
        matches = near.get(key, [])
        if len(matches) == 1:
            return matches[0]
        if not matches and by_number and WHOLE.fullmatch(key) and 0 <= int(key) < len(ids):
            return int(key)
        problem = "is not one of " + ", ".join(ids[:8]) + (", ..." if len(ids) > 8 else "")
        if is_date(cell):
            raise ValueError(f"{problem}: it {MADE_A_DATE}")
        for pair in near_ids([*ids, key], {len(ids)}):
            raise ValueError(f"{problem}, but nearly the same as {ids[pair.meant]!r}")
        raise ValueError(problem)

    return find


def flag(cell: str) -> bool:
    """Yes or no."""
    key = folded(label(cell)) if visible(cell) else ""
    if key not in _FLAGS:
        raise ValueError("is neither true nor false; write 1 or 0")
    return _FLAGS[key]
