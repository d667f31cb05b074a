"""Reading a follower's approach to its response: when it has arrived, and where it is heading.

A series is ``[time, column]``: the leader's payoff, and then the follower's move. These are plain
loops, as Numba compiles them.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array

READING = np.dtype(
    [
        ("first", float),  # The square of the follower's first move,
        ("later", float),  # and of how far it went after that.
        ("still", bool),  # It answered at once.
        ("free", bool),  # That answer was a move to a point off its bounds.
        ("cut", int),  # The warm-up.
        ("swing", float),  # The range of the payoffs.
        ("mean", float),  # The payoff by ``_average``,
        ("variance", float),  # that of one term about it,
        ("freedom", int),  # with these degrees of freedom,
        ("gain", float),  # and the mean's own variance as a multiple of that.
        ("slowing", bool),  # The moves shrink at a steady rate.
        ("noisy", bool),  # The payoffs zigzag, as no smooth approach does.
        ("limit", float),  # The payoff by ``_extrapolate``,
        ("doubt", float),  # its error,
        ("smooth", bool),  # and whether it is to be believed.
    ],
    align=True,
)

_AT_ONCE = 1e-6
"""A follower answers at once if its later moves are below this share of its first."""
_NEARLY = 0.05
"""A follower has arrived once it is within this share of its whole way from where it ends."""
_SLOWEST = 0.95
"""Moves that shrink more slowly are too like a constant to be told from one by regression."""
_CHANCE = 30.0
"""A change in an extrapolation that is this much smaller than the last may be mere luck."""
_TINY = 1e-300


@kernel(writes="readings responses")
def read(
    rows: Any, windows: Array, counts: Any, origins: Array, box: Array, careful: bool,
    readings: Any, responses: Array,
) -> None:  # fmt: skip
    """Fill in the ``readings`` of some seeds, and their ``responses``: averaged and extrapolated.

    ``origins`` are the moves before the series. ``careful`` extrapolates every coordinate alone.
    """
    for row in rows:
        series, origin, out = windows[row, : counts[row]], origins[row], readings[row]
        size = out["first"] = out["later"] = 0.0
        out["free"] = out["smooth"] = False
        for j in range(1, series.shape[1]):
            size += origin[j] ** 2
            out["first"] += (series[0, j] - origin[j]) ** 2
            out["free"] |= series[0, j] != origin[j] and box[0, j] < series[0, j] < box[1, j]
        for k in range(len(series)):
            out["later"] = max(out["later"], _product(series, k, 0, k, 0))
        out["still"] = out["later"] <= _AT_ONCE**2 * out["first"] + 1e-28 * size
        out["cut"] = 0 if out["still"] else _warm_up(series, origin)
        out["swing"] = _range(series, 0)
        _average(series, min(out["cut"], len(series) // 2), out, responses[row, 0])
        if len(series) >= 4 and not out["still"]:
            _extrapolate(series, box, careful, out, responses[row, 1])


def warm_up(moves: Array) -> int:
    """How many of some moves, ``[time, coordinate]``, came before the follower had settled."""
    series = np.column_stack([np.zeros(len(moves)), moves])
    return _compiled_warm_up(series, series[-1])


@kernel()
def _compiled_warm_up(series: Array, origin: Array) -> int:
    return int(_warm_up(series, origin))


@register_jitable
def _product(series: Array, a: int, b: int, c: int, d: int) -> float:
    """The scalar product of the move from time b to a with that from d to c."""
    total = 0.0
    for j in range(1, series.shape[1]):
        total += (series[a, j] - series[b, j]) * (series[c, j] - series[d, j])
    return total


@register_jitable
def _range(series: Array, first: int) -> float:
    least = most = series[-1, 0]
    for k in range(first, len(series)):
        least, most = min(least, series[k, 0]), max(most, series[k, 0])
    return float(most - least)


@register_jitable
def _warm_up(series: Array, origin: Array) -> int:
    """The cut that gives the mean of the rest its least standard error (the MSER rule), or an
    earlier one from which the follower stays near its end."""
    last, sums = len(series) - 1, np.zeros(series.shape[1])
    way = squares = farthest = 0.0
    for j in range(1, len(sums)):
        way += (origin[j] - series[last, j]) ** 2
    cut, near, least = 0, last, math.inf
    for k in range(last, -1, -1):
        square, kept, centred = _product(series, k, last, k, last), last - k + 1, 0.0
        squares, farthest = squares + square, max(farthest, square)
        for j in range(1, len(sums)):
            sums[j] += series[k, j] - series[last, j]
            centred += sums[j] ** 2 / kept
        # The last few moves would agree by chance.
        if kept >= 3 and (squares - centred) / kept**2 <= least:
            cut, least = k, (squares - centred) / kept**2
        if farthest <= _NEARLY**2 * way:
            near = k
    return min(cut, near)


@register_jitable
def _average(series: Array, cut: int, out: Any, response: Array) -> None:
    """Regress what came after the cut on rateᵗ, with the rate at which the moves shrink."""
    shared = before = after = 0.0
    for k in range(max(cut, 2), len(series)):
        shared += _product(series, k, k - 1, k - 1, k - 2)
        before += _product(series, k - 1, k - 2, k - 1, k - 2)
        after += _product(series, k, k - 1, k, k - 1)
    rate, size = shared / (before + _TINY), len(series) - cut
    out["slowing"] = shared**2 >= 0.7 * before * after and abs(rate) < _SLOWEST
    lags, lag = np.zeros(size), 1.0 * (out["slowing"] and before > 0 and size > 3)
    behind = level = spread = slope = 0.0
    for k in range(size):
        lags[k], lag = lag, lag * rate
        behind += lags[k] / size
        level += (series[cut + k, 0] - series[-1, 0]) / size
    for k in range(size):
        lags[k] -= behind
        spread += lags[k] ** 2
        slope += lags[k] * (series[cut + k, 0] - series[-1, 0])
    slope /= spread + _TINY
    squares = jumps = miss = third = turns = 0.0
    for j in range(len(response)):
        response[j] = series[-1, j]
    for k in range(size):
        t, weight = cut + k, 1 / size - behind * lags[k] / (spread + _TINY)
        for j in range(len(response)):
            response[j] += weight * (series[t, j] - series[-1, j])
        earlier, miss = miss, series[t, 0] - series[-1, 0] - level - slope * lags[k]
        squares, jumps = squares + miss**2, jumps + (k > 0) * (miss - earlier) ** 2
        if k >= 3:
            earlier = third
            third = series[t, 0] - series[t - 3, 0] - 3 * (series[t - 1, 0] - series[t - 2, 0])
            turns += third * earlier < 0
    out["noisy"] = turns >= max(3, (size - 4) / 2) and not (out["slowing"] and rate < 0)
    # Payoffs that are alike their neighbours, as in a trend, count as fewer.
    alike = min(max(4 * squares / (jumps + _TINY) - 1, 1.0), 1e3)
    out["freedom"] = size - 1 - (spread > 0)
    out["variance"] = (
        squares / max(out["freedom"], 1) * (1 if out["noisy"] and alike < 1.7 else alike)
    )
    out["mean"], out["gain"] = response[0], 1 / size + behind**2 / (spread + _TINY)


@register_jitable
def _extrapolate(series: Array, box: Array, careful: bool, out: Any, response: Array) -> None:
    """The limits of payoff and moves, if the follower goes on as it has, inside its box."""
    t = len(series) - 1
    step, before = (
        _product(series, t, t - 1, t, t - 1),
        _product(series, t - 1, t - 2, t - 1, t - 2),
    )
    rate = _product(series, t, t - 1, t - 1, t - 2) / (before + _TINY)
    bend, payoff = step - rate**2 * before, series[t, 0]
    limit, doubt = _epsilon(series, 0)
    doubt *= 2 / max(1 - abs(rate), 1e-9)
    steady = doubt < 0.1 * (_range(series, t - 3) + abs(limit - payoff))
    out["smooth"] = step < before and (steady or (doubt == 0 and bend < 0.01 * step))
    stopped, soonest, latest = 0.0, math.inf, 0.0
    for j in range(1, len(response)):
        last, move = series[t, j], series[t, j] - series[t - 1, j]
        way = move * rate / max(1 - rate, 1e-9)
        if careful or not box[0, j] <= last + 3 * way <= box[1, j]:
            way = _epsilon(series, j)[0] - last
        response[j] = min(max(last + way, box[0, j]), box[1, j])
        stopped = max(stopped, abs(response[j] - (last + way)) / (abs(way) + _TINY))
        if move != 0:
            time = (box[int(move > 0), j] - last) / move
            soonest, latest = min(soonest, time), max(latest, time)
    # A follower that is heading out of its box will not go on as it has.
    out["limit"], out["doubt"] = limit, doubt + abs(limit - payoff) * stopped
    if 3 < soonest <= latest and abs(1 - rate) * latest < 0.1 and bend < 1e-4 * step:
        # It drifts straight towards a bound. Only bad news of that is believed in advance, since
        # near indifference the follower may take for ever.
        change = payoff - series[t - 1, 0]
        time, curve = soonest * (change < 0), abs(change - series[t - 1, 0] + series[t - 2, 0])
        for j in range(len(response)):
            response[j] = series[t, j] + time * (series[t, j] - series[t - 1, j])
        out["doubt"] = curve * soonest**2 + abs(change) * (latest - time)
        out["limit"], out["smooth"] = response[0], True


@register_jitable
def _epsilon(series: Array, j: int) -> tuple[float, float]:
    """The limit of a column, and how much that estimate lately changed.

    Wynn's epsilon algorithm is exact, with 2k + 1 terms, for a sum of k geometric sequences, which
    is how a gradient learner comes to rest. Of all orders this takes the steadiest.
    """
    size, last = len(series), series[-1, j]
    if series[-2, j] == last:
        return last, 0.0
    table, limit, error = np.zeros((2, size + 1)), 0.0, math.inf
    for k in range(size):
        table[0, k] = series[k, j] - last
    while size >= 4:
        for new in (1, 0):
            size -= 1
            for k in range(size):
                table[new, k] = table[new, k + 1] + 1 / (table[1 - new, k + 1] - table[1 - new, k])
        change = abs(table[0, size - 1] - table[0, size - 2])
        before = abs(table[0, size - 2] - table[0, size - 3]) if size > 2 else math.inf
        if change < error:
            change = max(change, before if before < _CHANCE * change else _CHANCE * change)
        if change < error:
            limit, error = table[0, size - 1], change
    return last + limit, error
