"""A world of the kind in the experiment of Wei et al. (2026), who do not give theirs."""

from __future__ import annotations

from typing import Any

from stackelberg.incentive.costs import L1Cost
from stackelberg.inference.sensor_grid import GridType, SensorGrid

# Side by side: the terrain (start, two goals, rough ground), the sensors and the payable cells.
_MAPS = """\
.~~.~.....  .....333..  ...$.$....
~........~  .....333..  .........$
...~~.S...  .....333..  ..$.......
..~.......  22...11155  $..$...$..
..B.......  22...11155  ......$..$
~..~~.....  22...11155  $...$$....
........~.  ..666.....  .......$..
~.........  77666.....  ...$..$.$.
........A.  77444.....  .$..$...$.
.~..~.....  77444.....  ...$......"""
_TYPES = (
    GridType({"A": 0.32, "B": 0.11, "~": -0.13}, slip=0.08),
    GridType({"A": 0.32, "B": 0.08, "~": -0.52}, slip=0.12),
    GridType({"A": 0.34, "B": 0.23, "~": -0.51}, slip=0.04),
    GridType({"A": 0.26, "B": 0.09, "~": -0.34}, slip=0.06),
    GridType({"A": 0.31, "B": 0.09, "~": -0.56}, slip=0.10),
)


def sensor_world(cost: float = 0.1, **options: Any) -> SensorGrid:
    """Ten by ten cells, five types, seven sensors and 20 payable cells. ``cost`` is λ."""
    columns = zip(*map(str.split, _MAPS.splitlines()), strict=True)
    terrain, sensors, sites = map("\n".join, columns)
    settings: dict[str, Any] = {"horizon": 20, "temperature": 0.05, "cost": L1Cost(cost)}
    return SensorGrid(terrain, _TYPES, sensors, sites, **settings | options)
