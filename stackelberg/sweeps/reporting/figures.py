"""Which plots a sweep gets."""

import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.atomic import write_whole
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.plots.render import built_in, picture
from stackelberg.sweeps.messages import SweepWarning, some_of
from stackelberg.sweeps.reading.parameters import ROLES
from stackelberg.sweeps.reading.scenario import Source
from stackelberg.sweeps.reporting.drawings import find_drawing
from stackelberg.sweeps.reporting.labels import caption, name, with_methods
from stackelberg.sweeps.reporting.means import by_setting, mean
from stackelberg.sweeps.reporting.tables import file_stem
from stackelberg.sweeps.storing.folder import writing
from stackelberg.sweeps.storing.saved import SavedSweep, by_seed

MOST_LINES, MOST_PANELS = 10, 21
MOST_EXHIBITED = 6
"""Settings whose game's pictures are drawn unasked; ``Sweep.plot`` draws any of the others."""
_SEEDS_IN_A_BAND, _POINTS = 1024, 200
"""More of either would cost time and memory, and change no curve visibly."""
_ELSEWHERE = "; --redraw with --out draws the plots in another folder"


def draw_all(sweep: SavedSweep, out: Path, scenario: Source | None) -> list[Path]:
    """Draw every plot into ``out``. The user's own need the ``scenario`` that has their code."""
    with writing(out, _ELSEWHERE):
        out.mkdir(parents=True, exist_ok=True)
    files: list[Path] = []
    missing = []
    for (title, kind, data), note in _pictures(sweep):
        if draw := built_in(str(kind)) or (scenario and find_drawing(str(kind), scenario)):
            file = out / f"{file_stem(title)}.png"
            files.append(file.with_stem(f"{file.stem}-{len(files)}") if file in files else file)
            content = picture(draw, data, note)
            with writing(files[-1], _ELSEWHERE):
                write_whole(files[-1], content)
        else:
            missing.append(f"{title!r} (of the kind {kind!r})")
    if missing and scenario:
        raise InputError(
            f"the results are in {sweep.path}, but nothing draws {some_of(missing)}: a kind is a "
            "built-in one, or a function at the top level of the scenario or a module it imports"
        )
    if missing:
        advice = "name the scenario that has its code, as in: mine.py --redraw FOLDER"
        warnings.warn(f"left out {some_of(missing)}; {advice}", SweepWarning, stacklevel=3)
    return files


def _pictures(sweep: SavedSweep) -> list[tuple[Exhibit, str]]:
    """Each with its caption."""
    whole = caption(sweep)
    found = [(one, whole) for one in (*_curves(sweep), *_trends(sweep), *_heat_map(sweep))]
    # In a large sweep that has a report, a few settings' pictures would only be in its way.
    if len(sweep.settings) <= MOST_EXHIBITED or not sweep.report:
        for key, labels in islice(sweep.settings.items(), MOST_EXHIBITED):
            suffix = "".join(f"-{name(labels, [axis])}" for axis in sweep.axes).replace(", ", "-")
            own = f"Method: {sweep.method(key) or 'not recorded'}"
            found += [(one._replace(name=one.name + suffix), own) for one in sweep.exhibits(key)]
    found += [(one, whole) for one in sweep.report]
    return [(one, note) for one, note in found if one.kind != "table"]


def _curves(sweep: SavedSweep) -> Iterator[Exhibit]:
    """A line for each leader, or each value of the last axis, and a panel for the other axes."""
    along = ["leader"] if "leader" in sweep.axes else list(sweep.axes)[-1:]
    lines = with_methods(sweep, along)
    panels: dict[str, list[str]] = {}
    for key, title in with_methods(sweep, [a for a in sweep.axes if a not in along]).items():
        if any(row["status"] == "ok" for row in sweep.rows[key]):
            panels.setdefault(title, []).append(key)
    first = islice(panels.items(), MOST_PANELS)
    if shown := {key: title for title, keys in first for key in keys[:MOST_LINES]}:
        rounds, bands = zip(*(_band(sweep, key) for key in shown), strict=True)
        total = sum(map(len, panels.values()))
        data: dict[str, Any] = {
            "panel": list(shown.values()),
            "line": [lines[key] for key in shown],
            "round": np.array(rounds),
            "band": np.array(bands),
            "optimum": [mean(sweep.rows[key], "optimum").value for key in shown],
            "note": f"{len(shown)} of {total:,} settings" if total > len(shown) else "",
        }
        yield Exhibit("convergence", "convergence", data)


def _band(sweep: SavedSweep, key: str) -> tuple[NDArray[Any], NDArray[Any]]:
    """The 10th, 50th and 90th percentile of the value. A seed that has finished keeps its last."""
    every = (run for records in sweep.records(key) for run in by_seed(records))
    runs = list(islice(every, _SEEDS_IN_A_BAND))
    rounds = max((run["round"] for run in runs), key=lambda played: played[-1])
    rounds = rounds[np.linspace(0, len(rounds) - 1, _POINTS).round().astype(int)]
    values = [run["value"][run["round"].searchsorted(rounds, "right").clip(1) - 1] for run in runs]
    # A percentile that involves an infeasible strategy is left undrawn.
    with np.errstate(invalid="ignore"):
        band = np.percentile(values, [10, 50, 90], axis=0)
    return rounds, np.where(np.isfinite(band), band, np.nan)


def _trends(sweep: SavedSweep) -> Iterator[Exhibit]:
    """Each measure against each numeric axis, with a line for each setting of the other axes."""
    numeric = [a for a, values in sweep.axes.items() if {*map(type, values)} <= {int, float}]
    means = by_setting(sweep) if numeric else {}
    columns = list(next(iter(means.values()), {}))[:MOST_PANELS]
    for axis in numeric if columns else ():
        lines = with_methods(sweep, [other for other in sweep.axes if other != axis])
        names = list(dict.fromkeys(lines.values()))
        keys = [key for key, line in lines.items() if line in names[:MOST_LINES]]
        found = np.array([[means[key][column] for key in keys] for column in columns])
        data: dict[str, Any] = {
            "axis": axis,
            "column": columns,
            "line": [lines[key] for key in keys],
            "at": [sweep.settings[key][axis] for key in keys],
            "mean": found[..., 0],
            "margin": np.nan_to_num(found[..., 1]),
            "note": f"{MOST_LINES} of {len(names):,} lines" if len(names) > MOST_LINES else "",
        }
        yield Exhibit(f"against-{axis}", "trend", data)


def _heat_map(sweep: SavedSweep) -> Iterator[Exhibit]:
    """The mean value of each leader against each follower, with a panel for the other axes."""
    if not all(role in sweep.parameters for role in ROLES) or not sweep.axes.keys() & ROLES:
        return
    others = [axis for axis in sweep.axes if axis not in ROLES]
    names = [with_methods(sweep, axes).values() for axes in (others, ["leader"], ["follower"])]
    cells = dict(zip(zip(*names, strict=True), sweep.rows.values(), strict=True))
    panels, leaders, followers = (list(dict.fromkeys(one)) for one in names)
    values = [
        [[mean(cells.get((p, a, b), []), "value").value for b in followers] for a in leaders]
        for p in panels[:MOST_PANELS]
    ]
    note = f", {MOST_PANELS} of {len(panels):,} panels" if len(panels) > MOST_PANELS else ""
    data: dict[str, Any] = {
        "row": leaders,
        "column": followers,
        "values": np.where(np.isfinite(values), values, np.nan),
    }
    data |= {"panel": panels[:MOST_PANELS], "note": f"the leader's mean value{note}"}
    yield Exhibit("heat-map", "heat_map", data)
