"""Which pictures one result gets."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.core.run import Baseline
from stackelberg.plots.render import Picture, built_in, picture


def pictures(
    run: Any, exhibits: Sequence[Exhibit], design: Mapping[str, NDArray[Any]], idle: Baseline | None
) -> list[Exhibit]:
    """The most telling comes first. ``run`` is a result, saved or not."""
    own = [one for one in exhibits if one.kind not in ("table", "moves")]
    moves = [one for one in exhibits if one.kind == "moves"]
    bars = [design_bars(design, run.value, idle)] if design else []
    curve = []
    if len(history := run.history) > 1:
        data: dict[str, Any] = {"panel": [""], "line": [""], "seeds": [1], "note": ""}
        data |= {"round": [history["round"]], "band": [[history["value"]] * 3]}
        data |= {"optimum": [run.measures.get("optimum", np.nan)]}
        data |= {"baseline": [idle.value if idle else np.nan]}
        curve = [Exhibit("convergence", "convergence", data)]
    learnt = history["value"].nunique() > 1
    found = [*own, *curve, *moves, *bars] if learnt else [*own, *bars, *moves, *curve]
    names = [one.name for one in found]
    return [one for i, one in enumerate(found) if one.name not in names[:i]]


def design_bars(design: Mapping[str, Any], value: float, idle: Baseline | None) -> Exhibit:
    """A design, beside what it earns and what doing nothing would."""
    data: dict[str, Any] = {f"column {name}": column for name, column in design.items()}
    data["earner"] = ["this design", *([idle.name] if idle else [])]
    data["earned"] = [value, *([idle.value] if idle else [])]
    return Exhibit("design", "design", data)


def one(offered: Sequence[Exhibit], name: str | None, method: str) -> Picture:
    """The picture of that name, or the first."""
    found = next((exhibit for exhibit in offered if name in (None, exhibit.name)), None)
    if found is None:
        names = ", ".join(exhibit.name for exhibit in offered) or "none"
        raise InputError(f"this result has no picture {name!r:.80}; it has {names}")
    draw = built_in(found.kind) if isinstance(found.kind, str) else found.kind
    if draw is None:
        raise InputError(f"nothing draws {found.name!r}, which is of the kind {found.kind!r}")
    return picture(draw, found.data, f"Method: {method or 'not recorded'}")
