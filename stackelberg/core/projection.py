"""Checking a game's own projection, whose mistakes would otherwise spoil a run in silence."""

from collections.abc import Callable

import numpy as np
from gymnasium.spaces import Box

from stackelberg.core import validate
from stackelberg.core.boxes import inside, window
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array

_RULE = "project must map one x, or each row of an array of them, into the leader's space"


def check_projection(project: Callable[[Array], Array], space: Box) -> None:
    """Try it on points in and around the box, together and one by one."""
    corner, width = window(space)
    count = 2 if len(width) > 2 else 3
    points = corner + width * np.random.default_rng(0).uniform(-0.1, 1.3, (count, len(width)))
    points[0] = corner + 1.5 * width
    try:
        alone = [inside("project(x)", project(point.copy()), space) for point in points]
        together = validate.array("project(rows)", project(points), points.shape)
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"{_RULE}, but: {error}") from error
    if not np.allclose(together, alone):
        raise InputError(f"{_RULE}, but rows differ from single calls: reduce with axis=-1")
