"""Which plots a sweep gets."""

import warnings
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from stackelberg.core.atomic import write_whole
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.core.summary import is_proven
from stackelberg.core.text import is_one_followers
from stackelberg.plots.one_run import design_bars
from stackelberg.plots.render import Picture, built_in, picture
from stackelberg.sweeps.messages import SweepWarning, some_of
from stackelberg.sweeps.reading.parameters import ROLES
from stackelberg.sweeps.reading.scenario import Source
from stackelberg.sweeps.reporting.drawings import find_drawing
from stackelberg.sweeps.reporting.labels import caption, name, with_methods
from stackelberg.sweeps.reporting.means import Mean, by_setting, mean
from stackelberg.sweeps.reporting.tables import file_stem
from stackelberg.sweeps.storing.folder import writing
from stackelberg.sweeps.storing.saved import SavedSweep, by_seed

MOST_LINES, MOST_PANELS = 10, 21
MOST_EXHIBITED = 6
"""Settings whose game's pictures are drawn unasked; ``Sweep.plot`` draws any of the others."""
_SEEDS_IN_A_BAND, _POINTS = 1024, 200
"""More of either would cost time and memory, and change no curve visibly."""
_INVISIBLE = 0.005
"""Curves that differ by less than this share of their range look the same."""
_ELSEWHERE = "; --redraw with --out draws the plots in another folder"


def write_all(figures: Iterable[tuple[str, Picture]], out: Path, format: str) -> dict[Path, Figure]:
    """Save each figure in ``out`` as soon as it is drawn."""
    with writing(out, _ELSEWHERE):
        out.mkdir(parents=True, exist_ok=True)
    files: dict[Path, Figure] = {}
    for title, figure in figures:
        file, content = out / f"{title}.{format}", figure.content(format)
        with writing(file, _ELSEWHERE):
            write_whole(file, content)
        files[file] = figure
    return files


def draw_all(sweep: SavedSweep, scenario: Source | None) -> Iterator[tuple[str, Picture]]:
    """Every plot, with the stem of its file. The user's own need the ``scenario``."""
    stems: list[str] = []
    missing = []
    for (title, kind, data), note in _pictures(sweep):
        if draw := built_in(str(kind)) or (scenario and find_drawing(str(kind), scenario)):
            stem = file_stem(title)
            stems.append(f"{stem}-{len(stems)}" if stem in stems else stem)
            yield stems[-1], picture(draw, data, note)
        else:
            missing.append(f"{title!r} (of the kind {kind!r})")
    if missing and scenario:
        raise InputError(
            f"the results are in {sweep.path}, but nothing draws {some_of(missing)}: a kind is a "
            "built-in one, or a function at the top level of the scenario or a module it imports"
        )
    if missing:
        advice = "name the scenario that has its code, as in: mine.py --redraw FOLDER"
        warnings.warn(f"left out {some_of(missing)}; {advice}", SweepWarning, stacklevel=4)


def _pictures(sweep: SavedSweep) -> list[tuple[Exhibit, str]]:
    """Each with its caption."""
    whole = caption(sweep)
    general = [*_curves(sweep), *_trends(sweep), *_heat_map(sweep)]
    found = [(one, whole) for one in general or _bars(sweep)]
    # In a large sweep that has a report, a few settings' pictures would only be in its way.
    if len(sweep.settings) <= MOST_EXHIBITED or not sweep.report:
        for key, labels in islice(sweep.settings.items(), MOST_EXHIBITED):
            suffix = "".join(f"-{name(labels, [axis])}" for axis in sweep.axes).replace(", ", "-")
            own = f"Method: {sweep.method(key) or 'not recorded'}"
            found += [(one._replace(name=one.name + suffix), own) for one in _own(sweep, key)]
    found += [(one, whole) for one in sweep.report]
    return [(one, note) for one, note in found if one.kind != "table"]


def _own(sweep: SavedSweep, key: str) -> list[Exhibit]:
    """The game's pictures of one setting. A lone setting that has none gets its design as bars."""
    shown = sweep.exhibits(key)
    drawn = any(one.kind not in ("table", "moves") for one in shown)
    if not drawn and not sweep.axes and (design := sweep.design(key)):
        shown.append(design_bars(*design, sweep.baseline(key)))
    return shown


def _bars(sweep: SavedSweep) -> list[Exhibit]:
    """The value of each setting, for runs that are too short for curves."""
    names = with_methods(sweep, list(sweep.axes))
    means = {key: mean(rows, "value") for key, rows in sweep.rows.items()}
    keys = [key for key in means if not np.isnan(means[key].value)]
    if len(keys) < 2:
        return []
    bars = [(names[key], *means[key]) for key in keys[:MOST_PANELS]]
    idle = [one for one in {*map(sweep.baseline, keys)} if one]
    bars += [(one.name, one.value, 0.0) for one in idle if len(idle) == 1]
    data: dict[str, Any] = dict(
        zip(("name", "mean", "margin"), zip(*bars, strict=True), strict=True)
    )
    data |= {"margin": np.nan_to_num(data["margin"]), "idle": len(idle) == 1}
    data["note"] = f"{MOST_PANELS} of {len(keys):,} settings" * (len(keys) > MOST_PANELS)
    return [Exhibit("value-by-setting", "means", data)]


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
        rounds, bands, seeds = zip(*(_band(sweep, key) for key in shown), strict=True)
        if np.max(rounds) == 1:
            return
        total = sum(map(len, panels.values()))
        data: dict[str, Any] = {
            "panel": list(shown.values()),
            "line": [lines[key] for key in shown],
            "round": np.array(rounds),
            "band": np.array(bands),
            "seeds": seeds,
            "baseline": [one.value if one else np.nan for one in map(sweep.baseline, shown)],
            "optimum": _optima(sweep, shown),
            "note": f"{len(shown)} of {total:,} settings" if total > len(shown) else "",
        }
        yield Exhibit("convergence", "convergence", data)


def _optima(sweep: SavedSweep, keys: Iterable[str]) -> list[float]:
    """The best value of each setting's game: as measured, or as any leader has proved it."""

    def game(key: str) -> str:
        return name(sweep.settings[key], [axis for axis in sweep.axes if axis not in ROLES])

    proven = {
        game(key): row["value"]
        for key, rows in sweep.rows.items()
        for row in rows
        if "value" in row and is_proven(row["value"], row.get("report_bound"))
    }
    measured = {key: mean(sweep.rows[key], sweep.column("optimum")).value for key in keys}
    return [proven.get(game(k), v) if np.isnan(v) else v for k, v in measured.items()]


def _band(sweep: SavedSweep, key: str) -> tuple[NDArray[Any], NDArray[Any], int]:
    """The 10th, 50th and 90th percentile of the value. A seed that has finished keeps its last."""
    every = (run for records in sweep.records(key) for run in by_seed(records))
    runs = list(islice(every, _SEEDS_IN_A_BAND))
    rounds = max((run["round"] for run in runs), key=lambda played: played[-1])
    rounds = rounds[np.linspace(0, len(rounds) - 1, _POINTS).round().astype(int)]
    values = [run["value"][run["round"].searchsorted(rounds, "right").clip(1) - 1] for run in runs]
    # A percentile that involves an infeasible strategy is left undrawn.
    with np.errstate(invalid="ignore"):
        band = np.percentile(values, [10, 50, 90], axis=0)
    return rounds, np.where(np.isfinite(band), band, np.nan), len(runs)


def _trends(sweep: SavedSweep) -> Iterator[Exhibit]:
    """Each measure against each numeric axis, with a line for each setting of the other axes."""
    numeric = [a for a, values in sweep.axes.items() if {*map(type, values)} <= {int, float}]
    means = by_setting(sweep) if numeric else {}
    columns = _telling(means)[:MOST_PANELS]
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


def _telling(means: dict[str, dict[str, Mean]]) -> list[str]:
    """The value, and the measures that vary between settings and repeat no other."""
    kept: dict[str, NDArray[Any]] = {}
    for column in next(iter(means.values()), {}):
        values = np.array([one[column].value for one in means.values()])
        known = values[np.isfinite(values)]
        if len(known) < 2:
            continue
        dull = is_one_followers(column) or column.endswith("_error") or np.ptp(known) == 0
        unseen = _INVISIBLE * np.ptp(known)
        repeats = any(np.allclose(values, one, 0, unseen, equal_nan=True) for one in kept.values())
        if column == "value" or not (dull or repeats):
            kept[column] = values
    return list(kept)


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
