"""A matrix game laid out as on paper: the leader's actions down the side, the follower's on top.

There is one grid whose cells hold both payoffs, or a grid for each player.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.readers import cells
from stackelberg.readers.files import Sheet, Source
from stackelberg.readers.header import NOTES, words
from stackelberg.readers.notation import Notation
from stackelberg.readers.payoff_list import is_total

_NUMERIC = re.compile(r"[-+(\[$€£¥₹ ]*[.,]?\d[-+\d\s.,;|/%'’()\[\]$€£¥₹eE]*")
_BETWEEN = (r"[;|]", r",\s+", ",")
"""What may stand between the two payoffs of a cell. The first that is found is taken."""
_FOLLOWER, _LEADER = r"\b(?:follower|attacker|player 2)", r"\b(?:leader|defender|player 1)"


class _Row(NamedTuple):
    number: int
    cells: list[str]
    first: int
    """The place of the first filled cell. The last one is filled."""


class _Grid(NamedTuple):
    sheet: Sheet
    title: str
    numbers: list[int]
    rows: list[str] | None
    columns: list[str] | None
    cells: list[list[str]]

    def error(self, row: int, column: int, problem: object) -> InputError:
        name = f"under {self.columns[column]!r:.40}" if self.columns else f"number {column + 1}"
        cell = self.cells[row][column].strip()
        shown = f", {cell!r:.40}," if cell else ""
        return InputError(
            f"{self.sheet.name}, row {self.numbers[row]}: the cell {name}{shown} {problem}"
        )


def read_grids(sources: Sequence[Source]) -> dict[str, Any]:
    """The arguments of a ``MatrixGame``. Of two grids the leader's is first, unless titled so."""
    grids = [grid for source in sources for sheet in _sheets(source) for grid in _grids(*sheet)]
    where = " and ".join(source.name for source in sources)
    if len(grids) == 1:
        leader, follower = _pairs(grids[0])
    elif len(grids) == 2:
        if _side(grids[0].title) > _side(grids[1].title) and len(sources) == 1:
            grids.reverse()
        notation = Notation(
            [[c for grid in grids for row in grid.cells for c in row]], grids[0].sheet.separator
        )
        leader, follower = (_numbers(grid, grid.cells, notation) for grid in grids)
        if leader.shape != follower.shape:
            raise InputError(f"{where}: the grids have shapes {leader.shape} and {follower.shape}")
        rows = _matched(where, grids[0].rows, grids[1].rows)
        follower = follower[rows][:, _matched(where, grids[0].columns, grids[1].columns)]
    else:
        raise InputError(
            f"{where} holds {len(grids)} grids of payoffs. It needs one whose cells are pairs such "
            "as '2, 1', or one for each player, or the header "
            "leader_action,follower_action,leader_payoff,follower_payoff"
        )
    return {
        "leader_payoff": leader,
        "follower_payoff": follower,
        "leader_actions": grids[0].rows or grids[-1].rows,
        "follower_actions": grids[0].columns or grids[-1].columns,
    }


def _sheets(source: Source) -> list[tuple[Sheet, list[_Row]]]:
    """The sheets with numbers, or a text as split by the separator that leaves most of them."""
    found, fault = [], None
    for sheet in source.sheets():
        try:
            found.append((sheet, list(_filled(sheet))))
        except InputError as error:  # Quotes may seem open only under a wrong separator.
            fault = fault or error
    found = [one for one in found if any(_has_numbers(row.cells[1:]) for row in one[1])]
    if fault and (source.is_workbook or not found):
        raise fault
    if source.is_workbook or not found:
        return found
    # A comma may stand inside the cells, as in 1,5 or (2, 1). No other separator stands bare there.
    return [max(found, key=lambda one: _fit(*one))]


def _fit(sheet: Sheet, rows: list[_Row]) -> tuple[bool, ...]:
    ends = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
    whole = not any(c.count("(") != c.count(")") or '"' in c for r in rows for c in r.cells[1:])
    even = whole and ends.total() > len(rows) / 3
    headed = any(len(row.cells) > 1 and not _has_numbers(row.cells) for row in rows)
    return even, headed, sheet.separator == "\t", sheet.separator != ","


def _filled(sheet: Sheet) -> Iterator[_Row]:
    for number, row in sheet.rows:
        if places := [place for place, cell in enumerate(row) if cells.visible(cell)]:
            yield _Row(number, row[: places[-1] + 1], places[0])


def _grids(sheet: Sheet, rows: list[_Row]) -> list[_Grid]:
    """One grid, or two of which one stands under the other."""
    body = [row for row in rows if _has_numbers(row.cells[row.first + 1 :])] or rows
    left = Counter(row.first for row in reversed(body)).most_common(1)[0][0]
    width = Counter(len(row.cells) for row in reversed(body)).most_common(1)[0][0]
    start = next(i for i, row in enumerate(rows) if len(row.cells) >= width)
    table = [row for row in rows[start:] if len(row.cells) > left + 1]
    blocks, half = [table], len(table) // 2
    if half and len(table) == 2 * half:
        upper, lower = table[:half], table[half:]
        apart = lower[0].number - upper[-1].number > 1 and upper[-1].number - upper[0].number < half
        sides = [{cells.folded(row.cells[left]) for row in one[1:]} for one in (upper, lower)]
        headed = _is_header(table[0], left)
        if (_is_header(lower[0], left) or sides[0] == sides[1]) if headed else apart:
            blocks = [upper, lower]
    grids, above = [], 0
    for block in blocks:
        for row in rows:
            # A name with no payoffs is an action, unless it heads the next grid or stands apart.
            reach = block[-1].number + (block is blocks[-1])
            if len(row.cells) == left + 1 and block[0].number < row.number <= reach:
                raise InputError(
                    f"{sheet.name}, row {row.number}: {row.cells[-1]!r:.40} has no payoffs; "
                    "if it is a note, put it below an empty row under the grid"
                )
        titles = [" ".join(row.cells) for row in rows if above < row.number < block[0].number]
        title = " ".join([sheet.name.partition(", sheet ")[2], *titles])
        grids.append(_grid(sheet, f"{title} {block[0].cells[left]}", block, left))
        above = block[-1].number
    return grids


def _grid(sheet: Sheet, title: str, block: list[_Row], left: int) -> _Grid:
    top, width = block[0], max(len(row.cells) for row in block)
    padded = [row.cells[left:] + [""] * (width - len(row.cells)) for row in block]
    numbers = [row.number for row in block]
    where = f"{sheet.name}, row {top.number}"
    if all(_is_numeric(row[0]) for row in padded):
        return _Grid(sheet, title, numbers, None, None, padded)
    (corner, *headings), body = padded[0], padded[1:]
    doubtful = _has_numbers(headings) or all(_is_numeric(row[0]) for row in body)
    if not body or (doubtful and cells.visible(corner) and not re.search(r"[\\/]", corner)):
        raise InputError(
            f"{where}: the grid needs the follower's actions on top and the leader's down the "
            f"side, or neither. If it has both, empty the corner, which holds {corner!r:.40}"
        )
    kept = [i for i, one in enumerate(headings, 1) if not NOTES.search(words(one))]
    kept = [i for i in kept if any(cells.visible(row[i]) for row in padded)]
    columns = _names([(where, padded[0][i]) for i in kept])
    rows = _names(
        [(f"{sheet.name}, row {n}", r[0]) for n, r in zip(numbers[1:], body, strict=True)]
    )
    return _Grid(sheet, title, numbers[1:], rows, columns, [[r[i] for i in kept] for r in body])


def _names(entries: list[tuple[str, str]]) -> list[str]:
    seen: dict[str, str] = {}
    for where, cell in entries:
        try:
            if cells.is_date(cell):
                raise ValueError(cells.MADE_A_DATE)
            if is_total(name := cells.label(cell)):
                raise ValueError("looks like that of totals; delete them, or rename it")
            if cells.folded(name) in seen:
                raise ValueError(f"repeats {seen[cells.folded(name)]!r:.40}")
        except ValueError as error:
            raise InputError(f"{where}: an action's name, {cell!r:.40}, {error}") from None
        seen[cells.folded(name)] = name
    return list(seen.values())


def _pairs(grid: _Grid) -> tuple[Array, Array]:
    texts = [[cells.plain(cell) for cell in row] for row in grid.cells]
    # Beside semicolons or tabs, these are one player's payoffs with decimal commas.
    bare = all(re.fullmatch(r"-?\d+(,\d+)?", cell) for row in texts for cell in row)
    halves = [[_halves(cell) for cell in row] for row in texts]
    for row, column in np.argwhere([[len(one) != 2 for one in row] for row in halves])[:1]:
        raise grid.error(row, column, "is no pair such as '2, 1', and there is no second grid")
    if bare and grid.sheet.separator not in ("", ","):
        raise grid.error(0, 0, "may be one number or two; put a space after the comma of a pair")
    notation = Notation(
        [[half for row in halves for one in row for half in one]], grid.sheet.separator
    )
    leader, follower = (
        _numbers(grid, [[one[i] for one in row] for row in halves], notation) for i in (0, 1)
    )
    return leader, follower


def _halves(cell: str) -> list[str]:
    inner = cell[1:-1] if re.fullmatch(r"[(\[][^()]*[)\]]", cell) else cell
    splits = (re.split(between, inner) for between in _BETWEEN)
    return next(([half.strip() for half in one] for one in splits if len(one) > 1), [inner])


def _numbers(grid: _Grid, texts: list[list[str]], notation: Notation) -> Array:
    numbers = np.empty((len(texts), len(texts[0])))
    for row, line in enumerate(texts):
        for column, text in enumerate(line):
            try:
                numbers[row, column] = notation.number(text)
            except ValueError as error:
                raise grid.error(row, column, error) from None
    return numbers


def _matched(where: str, wanted: list[str] | None, given: list[str] | None) -> Any:
    """The places of the leader's names in the follower's grid."""
    if wanted is None or given is None:
        return slice(None)
    places = {cells.folded(name): place for place, name in enumerate(given)}
    for name in (name for name in wanted if cells.folded(name) not in places):
        raise InputError(f"{where}: the follower's grid has no action {name!r:.40}")
    return [places[cells.folded(name)] for name in wanted]


def _side(title: str) -> int:
    """1 if a title names the follower alone, and −1 if the leader."""
    return bool(re.search(_FOLLOWER, words(title))) - bool(re.search(_LEADER, words(title)))


def _is_header(row: _Row, left: int) -> bool:
    corner = row.cells[left]
    return (
        not cells.visible(corner)
        or not (_is_numeric(corner) or _has_numbers(row.cells[left:]))
        or "\\" in corner
    )


def _has_numbers(row: Sequence[str]) -> bool:
    return any(map(_is_numeric, row))


def _is_numeric(cell: str) -> bool:
    return _NUMERIC.fullmatch(cells.plain(cell)) is not None
