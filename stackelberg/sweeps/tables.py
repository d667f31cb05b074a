"""The tables of a sweep, as CSV files and as text for a terminal."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stackelberg.core.game import Exhibit
from stackelberg.sweeps.folder import save
from stackelberg.sweeps.means import Estimate, by_setting
from stackelberg.sweeps.saved import Row, Sweep

_MOST_LINES, _MOST_COLUMNS = 40, 24
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def write_summary(sweep: Sweep) -> None:
    """Write ``summary.csv``."""
    rows = (row for rows in sweep.rows.values() for row in rows)
    _write(sweep.path / "summary.csv", sweep.columns, rows)


def write_tables(sweep: Sweep) -> None:
    """Write ``means.csv``, and the tables of the game and of the scenario's report."""
    rows = []
    for key, estimates in by_setting(sweep).items():
        row: Row = sweep.settings[key] | _counts(sweep, key)
        for name, found in estimates.items():
            row[name] = found and found.mean
            if found and found.margin is not None:
                row[f"{name}_low"] = found.mean - found.margin
                row[f"{name}_high"] = found.mean + found.margin
        rows.append(row)
    _write(sweep.path / "means.csv", _header(rows), rows)
    for name, table in (_game_tables(sweep) | _report_tables(sweep)).items():
        _write(sweep.path / "tables" / f"{file_stem(name)}.csv", _header(table), table)


def describe(sweep: Sweep) -> str:
    """What the command line prints at the end."""
    rows: list[Row] = [
        {name: sweep.settings[key][name] for name in sweep.axes}
        | _counts(sweep, key)
        | {name: _interval(found) for name, found in estimates.items()}
        for key, estimates in by_setting(sweep).items()
    ]
    fixed = next(iter(sweep.settings.values()), {}).items()
    title = " ".join(
        [sweep.record["scenario"], *(f"{k}={v}" for k, v in fixed if k not in sweep.axes)]
    )
    several = any(row["ok"] > 1 for row in rows)
    parts = [title, "means ± 95% intervals over seeds\n" * several + _text(rows)]
    if len(rows) == 1 and (strategy := _strategy(*sweep.rows.values())):
        parts.append(strategy)
    tables = _report_tables(sweep)
    # With a report and many settings, the report is the short version.
    if not tables or len(rows) == 1:
        tables = _game_tables(sweep) | tables
    elif len(rows) > _MOST_LINES:
        parts[1] = f"{len(rows):,} settings: see means.csv"
    return "\n\n".join([*parts, *(f"{name}\n{_text(table)}" for name, table in tables.items())])


def file_stem(name: str) -> str:
    """A user's text as a harmless part of a file name."""
    return re.sub(r"[^\w=.+-]+", "_", name, flags=re.ASCII).strip("._")[:120] or "_"


def _counts(sweep: Sweep, key: str) -> Row:
    """The method that a setting ran, and how many of its runs succeeded."""
    rows, method = sweep.rows[key], sweep.method(key)
    ok = sum(row["status"] == "ok" for row in rows)
    return ({sweep.column("method"): method} if method else {}) | {
        "ok": ok,
        "failed": len(rows) - ok,
    }


def _strategy(rows: Sequence[Row]) -> str:
    """The first seed's strategy. A mean over seeds could lie between two optima."""
    row = next((row for row in rows if row["status"] == "ok"), {})
    x = [f"{row[name]:.6g}" for name in row if re.fullmatch(r"strategy_\d+", name)]
    return f"the leader's strategy, seed {row['seed']}: [{', '.join(x)}]" if x else ""


def _interval(found: Estimate | None) -> str:
    if found is None:
        return ""
    visible = found.margin is not None and found.margin > 5e-7 * abs(found.mean)
    return f"{found.mean:.6g}" + (f" ± {found.margin:.2g}" if visible else "")


def _game_tables(sweep: Sweep) -> dict[str, list[Row]]:
    """Each of the game's tables, with the settings one under another."""
    tables: dict[str, list[Row]] = {}
    for key, labels in sweep.settings.items():
        for exhibit in sweep.exhibits(key):
            if exhibit.kind == "table":
                names = {f"setting_{n}" if n in exhibit.data else n: labels[n] for n in sweep.axes}
                tables.setdefault(exhibit.name, []).extend(names | row for row in _rows(exhibit))
    return tables


def _report_tables(sweep: Sweep) -> dict[str, list[Row]]:
    return {one.name: _rows(one) for one in sweep.report if one.kind == "table"}


def _rows(exhibit: Exhibit) -> list[Row]:
    columns = [np.atleast_1d(np.asarray(one, dtype=object)) for one in exhibit.data.values()]
    return [dict(zip(exhibit.data, row, strict=True)) for row in zip(*columns, strict=True)]


def _header(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _text(rows: Sequence[Row]) -> str:
    columns = _header(rows)
    header = columns[:_MOST_COLUMNS]
    lines = [header, *([_shown(row.get(name)) for name in header] for row in rows[:_MOST_LINES])]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    if len(rows) > _MOST_LINES:
        text.append(f"... and {len(rows) - _MOST_LINES:,} more rows in the CSV file")
    if len(columns) > len(header):
        text.append(f"... and {len(columns) - len(header):,} more columns in the CSV file")
    return "\n".join(text) if rows else "(no rows)"


def _shown(cell: Any) -> str:
    return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def _write(path: Path, header: Sequence[str], rows: Iterable[Row]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_inert(header))
    writer.writerows(_inert(map(row.get, header)) for row in rows)
    save(path, text.getvalue().encode(errors="backslashreplace"))


def _inert(cells: Iterable[Any]) -> list[Any]:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return [
        f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA) else cell
        for cell in cells
    ]
