"""The tables of a sweep, as CSV files and as text for a terminal."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stackelberg.core.game import Exhibit
from stackelberg.core.text import cell, is_one_followers, printable, table
from stackelberg.sweeps.reporting.labels import methods, name
from stackelberg.sweeps.reporting.means import Mean, by_setting
from stackelberg.sweeps.storing.folder import Row, save
from stackelberg.sweeps.storing.saved import SavedSweep

_MOST_LINES, _MOST_COLUMNS, _MOST_FOLLOWERS = 40, 24, 4
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


def write_summary(sweep: SavedSweep) -> None:
    """Write ``summary.csv``."""
    rows = [row for rows in sweep.rows.values() for row in rows]
    _write(sweep.path / "summary.csv", rows, sweep.columns)


def write_tables(sweep: SavedSweep) -> None:
    """Write ``means.csv``, and the tables of the game and of the scenario's report."""
    rows = []
    for key, means in by_setting(sweep).items():
        row: Row = sweep.settings[key] | _counts(sweep, key)
        for column, (value, margin) in means.items():
            row[column] = None if math.isnan(value) else value
            if not math.isnan(margin):
                row |= {f"{column}_low": value - margin, f"{column}_high": value + margin}
        if idle := sweep.baseline(key):
            row.setdefault(sweep.column("baseline"), idle.value)
        rows.append(row)
    _write(sweep.path / "means.csv", rows)
    for title, listed in (_game_tables(sweep) | _report_tables(sweep)).items():
        _write(sweep.path / "tables" / f"{file_stem(title)}.csv", listed)


def describe(sweep: SavedSweep) -> str:
    """What the command line prints at the end."""
    rows = [_printed(sweep, key, means) for key, means in by_setting(sweep).items()]
    fixed = next(iter(sweep.settings.values()), {}).items()
    title = " ".join(
        [sweep.record["scenario"], *(f"{k}={v}" for k, v in fixed if k not in sweep.axes)]
    )
    several = any(row["ok"] > 1 for row in rows)
    means = _text(rows, keys=len(sweep.axes))
    parts = [printable(title), "means ± 95% intervals over seeds\n" * several + means]
    if idle := dict.fromkeys(one.name for one in map(sweep.baseline, sweep.settings) if one):
        parts[1] += f"\n\nbaseline: the value with {printable(' or '.join(idle))}"
    counts = (row.get(sweep.column("equilibria"), 1) for one in sweep.rows.values() for row in one)
    if max(counts, default=1) > 1:
        parts.append("The followers have several equilibria; value assumes the leader's best.")
    if len(rows) == 1 and (strategy := _strategy(*sweep.rows.values())):
        parts.append(strategy)
    tables = _report_tables(sweep)
    # With a report and many settings, the report is the short version.
    if not tables or len(rows) == 1:
        tables = _game_tables(sweep) | tables
    elif len(rows) > _MOST_LINES:
        parts[1] = f"{len(rows):,} settings: see means.csv"
    # A lone method is named in the first table, and need not be on every line of the others.
    if len(methods(sweep, []).get("", [])) == 1 and len(rows) <= _MOST_LINES:
        for row in (row for listed in tables.values() for row in listed if len(row) > 1):
            row.pop(sweep.column("method"), None)
    return "\n\n".join([*parts, *(f"{cell(k)}\n{_text(v)}" for k, v in tables.items())])


def _printed(sweep: SavedSweep, key: str, means: dict[str, Mean]) -> Row:
    """One setting's line. Many followers' own values are left to the files."""
    row = {name: sweep.settings[key][name] for name in sweep.axes} | _counts(sweep, key)
    many = sum(map(is_one_followers, means)) > _MOST_FOLLOWERS
    for column, found in means.items():
        if not (many and is_one_followers(column)):
            row[column] = _interval(found)
        if column == "value" and (idle := sweep.baseline(key)):
            row[sweep.column("baseline")] = "infeasible" if idle.value == -np.inf else idle.value
    return row


def file_stem(name: str) -> str:
    """A user's text as a harmless part of a file name."""
    return re.sub(r"[^\w=.+-]+", "_", name, flags=re.ASCII).strip("._")[:120] or "_"


def _counts(sweep: SavedSweep, key: str) -> Row:
    """The method that a setting ran, and how many of its runs succeeded."""
    ok = sum(row["status"] == "ok" for row in sweep.rows[key])
    return sweep.method_cell(key) | {"ok": ok, "failed": len(sweep.rows[key]) - ok}


def _strategy(rows: Sequence[Row]) -> str:
    """The first seed's strategy. A mean over seeds could lie between two optima."""
    row = next((row for row in rows if row["status"] == "ok"), {})
    x = [f"{row[name]:.6g}" for name in row if re.fullmatch(r"strategy_\d+", name)]
    return f"the leader's strategy, seed {row['seed']}: [{', '.join(x)}]" if x else ""


def _interval(found: Mean) -> str:
    margin = f" ± {found.margin:.2g}" if found.margin > 5e-7 * abs(found.value) else ""
    return "" if math.isnan(found.value) else f"{cell(found.value)}{margin}"


def _game_tables(sweep: SavedSweep) -> dict[str, list[Row]]:
    """Each of the game's tables, with the settings one under another."""
    tables: dict[str, list[Row]] = {}
    for key, labels in sweep.settings.items():
        setting = {axis: labels[axis] for axis in sweep.axes} | sweep.method_cell(key)
        for exhibit in sweep.exhibits(key):
            if exhibit.kind == "table":
                names = {f"setting_{n}" if n in exhibit.data else n: setting[n] for n in setting}
                tables.setdefault(exhibit.name, []).extend(names | row for row in _rows(exhibit))
    return tables


def _report_tables(sweep: SavedSweep) -> dict[str, list[Row]]:
    """A row gets the methods of the settings that it names, or else those of the whole sweep."""
    tables = {one.name: _rows(one) for one in sweep.report if one.kind == "table"}
    column, every = sweep.column("method"), methods(sweep, []).get("")
    for rows in tables.values() if every else ():
        axes = [axis for axis in sweep.axes if axis in _header(rows[:1])]
        ran = methods(sweep, axes)
        for row in rows:
            row.setdefault(column, " / ".join(ran.get(name(row, axes), every or [])))
    return tables


def _rows(exhibit: Exhibit) -> list[Row]:
    columns = [np.atleast_1d(np.asarray(one, dtype=object)) for one in exhibit.data.values()]
    return [dict(zip(exhibit.data, row, strict=True)) for row in zip(*columns, strict=True)]


def _header(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for name in row))


def _text(rows: Sequence[Row], keys: int = 1) -> str:
    if not rows:
        return "(no rows)"
    columns = _header(rows)
    header = columns[:_MOST_COLUMNS]
    text = [table({name: [row.get(name) for row in rows[:_MOST_LINES]] for name in header}, keys)]
    if len(rows) > _MOST_LINES:
        text.append(f"... and {len(rows) - _MOST_LINES:,} more rows in the CSV file")
    if len(columns) > len(header):
        text.append(f"... and {len(columns) - len(header):,} more columns in the CSV file")
    return "\n".join(text)


def _write(path: Path, rows: Sequence[Row], header: Sequence[str] = ()) -> None:
    text, header = io.StringIO(), header or _header(rows)
    writer = csv.writer(text)
    writer.writerow(_inert(header))
    writer.writerows(_inert(map(row.get, header)) for row in rows)
    save(path, text.getvalue().encode(errors="backslashreplace"))


def _inert(cells: Iterable[Any]) -> list[Any]:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return [
        f"'{one}" if isinstance(one, str) and one.lstrip(" ").startswith(_FORMULA) else one
        for one in cells
    ]
