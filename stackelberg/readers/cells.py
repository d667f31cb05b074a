"""What one cell of a table says. A ``ValueError`` here completes a sentence about the cell."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from decimal import Decimal

WHOLE = re.compile(r"-?\d{1,18}")
_WHOLE_AS_FLOAT = re.compile(r"-?\d{1,18}[.]0+|-?\d([.]\d+)?[eE]\+\d\d?")
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)? ?%?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f\xad\u200b\u200e\u200f\u2060\ufeff]")
_FLAGS = dict.fromkeys(("1", "true", "yes", "t", "y"), True) | dict.fromkeys(
    ("0", "false", "no", "f", "n", ""), False
)


def _visible(cell: str) -> str:
    """The text as it looks: without the marks and odd spaces that editors add."""
    if cell.isascii() and cell.isprintable():
        return cell.strip()
    return _INVISIBLE.sub("", " ".join(unicodedata.normalize("NFC", cell).split())).strip()


def _plain(cell: str) -> str:
    """The same, with full-width and typographic forms as the ordinary ones."""
    return unicodedata.normalize("NFKC", _visible(cell)).replace("−", "-")


def label(cell: str) -> str:
    """An id. A spreadsheet may have turned 12 into 12.0."""
    text = _visible(cell)
    if not text:
        raise ValueError("is empty")
    if _WHOLE_AS_FLOAT.fullmatch(text) and float(text).is_integer():
        return str(int(Decimal(text)))
    return text


def folded(cell: str) -> str:
    """What stays the same when an id is typed carelessly."""
    text = " ".join(_plain(cell).casefold().split()).rstrip(".") or cell
    return str(int(text)) if WHOLE.fullmatch(text) else text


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
        if not matches and by_number and WHOLE.fullmatch(key) and 0 <= int(key) < len(ids):
            return int(key)
        if len(matches) != 1:
            known = ", ".join(ids[:8]) + (", ..." if len(ids) > 8 else "")
            raise ValueError(f"is not one of {known}")
        return matches[0]

    return find


def shows_decimal_comma(cell: str) -> bool:
    """Whether a number holds a comma that cannot be separating thousands."""
    if "," not in cell:
        return False
    text = _plain(cell)
    return bool(_DECIMAL_COMMA.fullmatch(text)) and not _THOUSANDS.fullmatch(text)


def number(cell: str, decimal_comma: bool) -> float:
    """A finite number, which may be written as 25% or 1/4."""
    text = _plain(cell)
    if decimal_comma and "." in text:
        raise ValueError("has a point, but others have decimal commas; use one mark throughout")
    if not decimal_comma and "," in text:
        raise ValueError("is ambiguous; write it with a decimal point and no thousands separator")
    above, _, below = text.replace(",", ".").replace("%", "/100").partition("/")
    try:
        value = float(above) / float(below) if "/" in text or "%" in text else float(above)
    except (ValueError, ZeroDivisionError):
        raise ValueError("is not a plain number such as -1234.5") from None
    if not math.isfinite(value):
        raise ValueError("is not finite")
    return value


def flag(cell: str) -> bool:
    """Yes or no."""
    key = folded(label(cell)) if cell.strip() else ""
    if key not in _FLAGS:
        raise ValueError("is neither true nor false")
    return _FLAGS[key]
