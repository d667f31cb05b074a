"""Which plots a sweep gets. They are made from its saved results alone."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.game import Exhibit
from stackelberg.plots.render import render
from stackelberg.sweeps.folder import writing
from stackelberg.sweeps.means import Estimate, by_setting, estimate
from stackelberg.sweeps.parameters import ROLES
from stackelberg.sweeps.saved import Row, Sweep
from stackelberg.sweeps.tables import file_stem

MOST_LINES, MOST_PANELS = 10, 21
MOST_EXHIBITED = 6
"""Settings whose game's pictures are drawn unasked; ``Sweep.plot`` draws any of the others."""
_SEEDS_IN_A_BAND = 1024
_POINTS = 200
_ELSEWHERE = "; --redraw with --out draws the plots in another folder"


def draw_all(sweep: Sweep, out: Path) -> list[Path]:
    """Draw every plot of the sweep into ``out``."""
    with writing(out, _ELSEWHERE):
        out.mkdir(parents=True, exist_ok=True)
    files: list[Path] = []
    general = [*_curves(sweep), *_trends(sweep), *_heat_map(sweep)]
    for exhibit in (*general, *_of_games(sweep), *sweep.report):
        if exhibit.kind != "table":
            file = out / f"{file_stem(exhibit.name)}.png"
            files.append(file.with_stem(f"{file.stem}-{len(files)}") if file in files else file)
            with writing(files[-1], _ELSEWHERE):
                render(exhibit, files[-1])
    return files


def _name(sweep: Sweep, key: str, axes: Sequence[str]) -> str:
    labels = sweep.settings[key]
    return ", ".join(str(labels[a]) if a in ROLES else f"{a}={labels[a]}" for a in axes)


def _curves(sweep: Sweep) -> Iterator[Exhibit]:
    """A line for each leader, or each value of the last axis, and a panel for the other axes."""
    along = ["leader"] if "leader" in sweep.axes else list(sweep.axes)[-1:]
    panels: dict[str, list[str]] = {}
    for key, rows in sweep.rows.items():
        if any(row["status"] == "ok" for row in rows):
            title = _name(sweep, key, [axis for axis in sweep.axes if axis not in along])
            panels.setdefault(title, []).append(key)
    shown = [
        (title, key)
        for title, keys in islice(panels.items(), MOST_PANELS)
        for key in keys[:MOST_LINES]
    ]
    if shown:
        rounds, bands = zip(*(_band(sweep, key) for _, key in shown), strict=True)
        total = sum(map(len, panels.values()))
        data: dict[str, Any] = {
            "panel": [title for title, _ in shown],
            "line": [_name(sweep, key, along) for _, key in shown],
            "round": np.array(rounds),
            "band": np.array(bands),
            "optimum": [_mean(estimate(sweep.rows[key], "optimum")) for _, key in shown],
            "note": f"{len(shown)} of {total:,} settings" if total > len(shown) else "",
        }
        yield Exhibit("convergence", "convergence", data)


def _band(sweep: Sweep, key: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The 10th, 50th and 90th percentile of the value. A seed that has finished keeps its last."""
    runs: list[NDArray[Any]] = []
    for records in sweep.records(key):
        runs += np.split(records, np.flatnonzero(np.diff(records["seed"])) + 1)
        if len(runs) >= _SEEDS_IN_A_BAND:
            break
    rounds = max((run["round"] for run in runs), key=lambda played: played[-1])
    rounds = rounds[np.linspace(0, len(rounds) - 1, _POINTS).round().astype(int)]
    values = [
        run["value"][np.searchsorted(run["round"], rounds, side="right").clip(1) - 1]
        for run in runs[:_SEEDS_IN_A_BAND]
    ]
    return rounds, np.percentile(values, [10, 50, 90], axis=0)


def _trends(sweep: Sweep) -> Iterator[Exhibit]:
    """Each measure against each numeric axis, with a line for each setting of the other axes."""
    numeric = [a for a, values in sweep.axes.items() if {*map(type, values)} <= {int, float}]
    estimates = by_setting(sweep) if numeric else {}
    columns = list(next(iter(estimates.values()), {}))[:MOST_PANELS]
    for axis in numeric if columns else ():
        others = [name for name in sweep.axes if name != axis]
        lines = {key: _name(sweep, key, others) for key in sweep.settings}
        names = list(dict.fromkeys(lines.values()))
        keys = [key for key, line in lines.items() if line in names[:MOST_LINES]]
        found = [[estimates[key][column] for key in keys] for column in columns]
        data: dict[str, Any] = {
            "axis": axis,
            "column": columns,
            "line": [lines[key] for key in keys],
            "at": [sweep.settings[key][axis] for key in keys],
            "mean": [[_mean(one) for one in row] for row in found],
            "margin": [[(one and one.margin) or 0.0 for one in row] for row in found],
            "note": f"{MOST_LINES} of {len(names):,} lines" if len(names) > MOST_LINES else "",
        }
        yield Exhibit(f"against-{axis}", "trend", data)


def _heat_map(sweep: Sweep) -> Iterator[Exhibit]:
    """The mean value of each leader against each follower, with a panel for the other axes."""
    if not all(role in sweep.parameters for role in ROLES) or not sweep.axes.keys() & ROLES:
        return
    others = [axis for axis in sweep.axes if axis not in ROLES]
    cells: dict[tuple[str, ...], list[Row]] = {
        (_name(sweep, key, others), *(_name(sweep, key, [role]) for role in ROLES)): rows
        for key, rows in sweep.rows.items()
    }
    panels, leaders, followers = (list(dict.fromkeys(part)) for part in zip(*cells, strict=True))
    values = [
        [[_mean(estimate(cells.get((p, a, b), []), "value")) for b in followers] for a in leaders]
        for p in panels[:MOST_PANELS]
    ]
    note = f", {MOST_PANELS} of {len(panels):,} panels" if len(panels) > MOST_PANELS else ""
    data: dict[str, Any] = {"row": leaders, "column": followers, "values": values}
    data |= {"panel": panels[:MOST_PANELS], "note": f"the leader's mean value{note}"}
    yield Exhibit("heat-map", "heat_map", data)


def _of_games(sweep: Sweep) -> Iterator[Exhibit]:
    # In a large sweep that has a report, a few settings' pictures would only be in its way.
    if len(sweep.settings) > MOST_EXHIBITED and sweep.report:
        return
    for key in islice(sweep.settings, MOST_EXHIBITED):
        name = _name(sweep, key, list(sweep.axes)).replace(", ", "-")
        for exhibit in sweep.exhibits(key):
            yield exhibit._replace(name=f"{exhibit.name}-{name}" if name else exhibit.name)


def _mean(found: Estimate | None) -> float:
    return np.nan if found is None else found.mean
