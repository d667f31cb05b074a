"""Checks of a vectorized utility, and of given gradients, against single calls of the utility."""

from collections.abc import Mapping, Sequence

import numpy as np
from gymnasium.spaces import Box

from stackelberg.continuous.utility import Utility
from stackelberg.core import validate
from stackelberg.core.boxes import bounds, window
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, show
from stackelberg.optimize.differences import FIRST, Differences
from stackelberg.optimize.sampling import at_every_scale

_COMPARED, _SEARCHED = 7, 4096
"""The points of a check, and those among which they are sought if the utility has gaps."""


def check_functions(
    needed: Mapping[str, object],
    optional: Mapping[str, object],
    arguments: Sequence[str] = ("x", "y"),
) -> None:
    for name, given in {**needed, **{k: v for k, v in optional.items() if v is not None}}.items():
        validate.function(name, given, *arguments)


@np.errstate(all="ignore")
def takes_columns(utility: Utility, plain: Utility) -> bool:
    """Whether a utility that was not said to be vectorized gives the same values if called so.

    It is tried with two numbers of points, as one may happen to equal a dimension.
    """
    x, y = _defined_points(plain)
    single = plain(x, y)
    try:
        both = np.concatenate([utility(x[rows], y[rows]) for rows in (slice(2), slice(2, None))])
        if utility.exact_gradient_y:
            utility.gradient_y(x[:2], y[:2]), utility.gradient_y(x, y)
    except Exception:  # A function that was written for one point may fail in any way.
        return False
    return np.allclose(both, single, rtol=1e-9, atol=1e-9 * np.ptp(single))


@np.errstate(all="ignore")
def check_consistent(utility: Utility, plain: Utility, gradients: list[str]) -> None:
    """Compare ``utility`` and its named ``gradients`` with ``plain``, where that is defined."""
    x, y = _defined_points(plain)
    if utility.vectorized:
        single = plain(x, y)
        advice = (
            f"with vectorized=True, {plain.player}_utility gets [coordinate, seed] arrays and must "
            "agree with single calls (sum with axis=0)"
        )
        try:
            agrees = np.allclose(utility(x, y), single, rtol=1e-9, atol=1e-9 * np.ptp(single))
        except (ValueError, TypeError) as error:
            raise InputError(f"{advice}, but: {error}") from error
        if not agrees:
            raise InputError(f"{advice}, but it gives other values")
    for name in gradients:
        claimed = getattr(utility, name)(x, y)
        measured, coarse = (_differences(plain, name, x, y, step) for step in (FIRST, 2 * FIRST))
        # Beside a gap, differences are poor or undefined, and those of two lengths disagree.
        miss = np.nan_to_num(np.abs(claimed - measured) - 3 * np.abs(measured - coarse)).max(axis=1)
        if miss.max() > 1e-3 * np.abs(np.nan_to_num(measured, posinf=0, neginf=0)).max() + 1e-9:
            i = miss.argmax()
            raise InputError(
                f"{plain.player}_{name} gives {show(claimed[i])} at x = {show(x[i])}, "
                f"y = {show(y[i])}, where differences give {show(measured[i])}"
            )


def _defined_points(plain: Utility) -> tuple[Array, Array]:
    """A few points where the utility has a value. It is an error if none is found."""
    rng, spaces = np.random.default_rng(0), (plain.leader_space, plain.follower_space)
    x, y = (low + width * rng.random((_COMPARED, len(low))) for low, width in map(window, spaces))
    if not (defined := np.isfinite(plain.where_defined(x, y))).all():
        x, y = (rng.choice(_interior(space), _SEARCHED) for space in spaces)
        defined = np.isfinite(plain.where_defined(x, y))
    if not defined.any():
        plain(x, y)  # It raises, and names a point.
    return x[defined][:_COMPARED], y[defined][:_COMPARED]


def _interior(space: Box) -> Array:
    """Points at every scale, without those on a bound, where a gradient may be infinite."""
    points = at_every_scale(*bounds(space), _SEARCHED)[0]
    inside = ((points > space.low) & (points < space.high)) | (space.low == space.high)
    return np.asarray(points[inside.all(axis=1)])


def _differences(plain: Utility, name: str, x: Array, y: Array, step: float) -> Array:
    if name == "gradient_x":
        return Differences(plain.leader_space)(plain.where_defined, x, y, step)[:, 0]
    in_y = Differences(plain.follower_space)
    return in_y(lambda y, x: plain.where_defined(x, y), y, x, step)[:, 0]
