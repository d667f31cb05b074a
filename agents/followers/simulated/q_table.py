"""What a tabular learner remembers of its steps, and the action values that follow from it.

These are plain loops, as Numba compiles them. ``pairs`` is ``[state, action]``, and each pair
heads a linked list of the states that it has led to.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array

PAIR = np.dtype(
    [
        ("count", float),  # Its recent tries, which fade.
        ("reward", float),  # Their mean reward,
        ("variance", float),  # its variance,
        ("spread", float),  # and the standard deviation of the whole return of one try.
        ("moves", float),  # The tries that showed where it leads.
        ("drift", float),  # How far the announcement has moved since its last try.
        ("steady", int),  # Under how many announcements in a row it has done the same.
        ("link", int),  # Its first successor's place among the links, or 0 for none.
        ("allowed", bool),
    ],
    align=True,
)
LINK = np.dtype([("state", int), ("chance", float), ("next", int)], align=True)
ENDED, UNSEEN = -1, -2
"""In place of a successor: the episode has ended, or the clock hid what would have come."""

_CONFIDENCE = 1.5
"""Standard errors in an action's bonus. More explore better, and settle later."""
_POOLED = 2.0
"""A pair's spread is drawn towards that of all pairs, as if by so many tries."""
_STEADIEST = 4
"""A pair that the announcement has never changed is trusted up to (1 + this)² times as long."""
_FADE = 2.0
"""A step weighs as this power of the age at which it was taken, since other learners move on."""
_TOLERANCE = 1e-7


@kernel(writes="pairs links")
def learn(
    pairs: Any, links: Any, used: int, state: int, action: int, reward: float, after: int
) -> int:
    """Take in a step, and return how many links are then in use."""
    pair = pairs[state, action]
    found = pair["link"]
    while found and links[found]["state"] != after:
        found = links[found]["next"]
    if pair["drift"] > 0 and pair["count"] > 0:
        same = abs(reward - pair["reward"]) <= 1e-12 * abs(reward) and (found > 0 or after < 0)
        if not same and pair["variance"] == 0 and (pair["steady"] > 0 or found > 0 or after < 0):
            pair["count"] = 0.0  # What never varied has changed, so the old tries say nothing.
        pair["steady"] = min(pair["steady"] + 1, _STEADIEST) if same else 0
        doubt = pair["drift"] / (1 + pair["steady"]) ** 2
        pair["count"] /= 1 + doubt * pair["count"]
        pair["moves"] /= 1 + doubt * pair["moves"]
    pair["drift"] = 0.0
    pair["count"] += 1
    share, surprise = 1 / pair["count"], reward - pair["reward"]
    pair["reward"] = reward if share == 1 else pair["reward"] + share * surprise
    pair["variance"] = (1 - share) * (pair["variance"] + share * surprise**2)
    if after == UNSEEN:
        return used
    if after != ENDED and not found:
        links[used]["state"], links[used]["next"] = after, pair["link"]
        found = pair["link"] = used
        used += 1
    pair["moves"] += 1
    link = pair["link"]
    while link:
        links[link]["chance"] += ((link == found) - links[link]["chance"]) / pair["moves"]
        link = links[link]["next"]
    return used


@register_jitable
def _ahead(pair: Any, links: Any, values: Array, discount: float) -> tuple[float, float]:
    """A pair's value under the plain and under the optimistic ``values``, ``[state, 2]``."""
    plain = optimistic = 0.0
    link = pair["link"]
    while link:
        one = links[link]
        plain += one["chance"] * values[one["state"], 0]
        optimistic += one["chance"] * values[one["state"], 1]
        link = one["next"]
    return pair["reward"] + discount * plain, pair["reward"] + discount * optimistic


@register_jitable
def _bonus(pair: Any, scale: float, leisure: float) -> float:
    """How much better than its estimate a pair may be, or infinity if it must be tried afresh."""
    doubt, count = pair["drift"] / (1 + pair["steady"]) ** 2, max(pair["count"], 0.5)
    if pair["count"] == 0 or doubt > 1:
        return math.inf
    unseen = leisure * min(1.0, 4 / count**2)
    return float(_CONFIDENCE * pair["spread"] / math.sqrt(count) + scale * (doubt + unseen))


@kernel(writes="pairs values best")
def plan(
    pairs: Any, links: Any, values: Array, best: Array, depth: int, discount: float,
    kept: float, leisure: float,
) -> tuple[int, float, int]:  # fmt: skip
    """Q-iteration from the last step back, for up to ``depth`` steps or until nothing changes.

    It fills ``values``, ``[steps to go, state, 2]``, whose last row stands for all further ones,
    and ``best``, the most that an untried pair is hoped to earn. Old tries fade to ``kept``.
    Returns the last row, the range of the rewards, and the work done.
    """
    least, most, tried = math.inf, -math.inf, 0
    fades = np.empty(_STEADIEST + 1)
    for steady in range(len(fades)):
        fades[steady] = kept ** (_FADE / (1 + steady))
    for pair in pairs.ravel():
        if pair["count"] > 0:
            pair["count"] = max(pair["count"] * fades[pair["steady"]], 1e-9)
            pair["moves"] *= fades[pair["steady"]]
            least, most, tried = min(least, pair["reward"]), max(most, pair["reward"]), tried + 1
    scale = (most - least or abs(most) or 1.0) if tried else 1.0
    bonuses, fresh = np.empty(pairs.shape), np.empty((len(pairs), 2))
    for state in range(len(pairs)):
        for action in range(pairs.shape[1]):
            bonuses[state, action] = _bonus(pairs[state, action], scale, leisure)
    row, top, steps = 0, 0.0, 0
    for steps in range(1, depth + 1):
        best[row], change = top + scale * depth, 0.0
        for state in range(len(pairs)):
            plain = optimistic = -math.inf
            for action in range(pairs.shape[1]):
                pair, bonus = pairs[state, action], bonuses[state, action]
                if pair["allowed"]:
                    value, onward = _ahead(pair, links, values[row], discount)
                    plain = max(plain, value) if pair["count"] > 0 else plain
                    here = best[row] if bonus == math.inf else value + bonus
                    optimistic = max(optimistic, here, onward)
            for side, value in enumerate((plain, optimistic)):
                fresh[state, side] = value if value > -math.inf else 0.0
                change = max(change, abs(fresh[state, side] - values[row, state, side]))
            top = max(top, fresh[state, 0])
        if steps == depth or change <= _TOLERANCE * scale:
            break
        row = min(row + 1, len(values) - 1)
        for state in range(len(pairs)):
            values[row, state, 0], values[row, state, 1] = fresh[state, 0], fresh[state, 1]
    _measure_spreads(pairs, links, values[row], discount)
    return row, scale, (steps + 4) * pairs.size


@register_jitable
def _measure_spreads(pairs: Any, links: Any, values: Array, discount: float) -> None:
    total = weight = 0.0
    for pair in pairs.ravel():
        mean = _ahead(pair, links, values, 1.0)[0] - pair["reward"]
        square, ending, link = 0.0, 1.0, pair["link"]
        while link:
            square += links[link]["chance"] * (values[links[link]["state"], 0] - mean) ** 2
            ending, link = ending - links[link]["chance"], links[link]["next"]
        pair["spread"] = pair["variance"] + discount**2 * (square + max(ending, 0.0) * mean**2)
        repeats = max(pair["count"] - 1, 0.0)
        total, weight = total + repeats * pair["spread"], weight + repeats
    for pair in pairs.ravel():
        own, pooled = pair["count"] * pair["spread"], _POOLED * total / (weight + 1e-300)
        pair["spread"] = math.sqrt((own + pooled) / (pair["count"] + _POOLED))


@kernel(writes="pairs")
def choose(
    pairs: Any, links: Any, state: int, mask: Any, values: Array, best: float, discount: float,
    scale: float, leisure: float, luck: Array, mode: int,
) -> int:  # fmt: skip
    """The allowed action that is best: by ``mode`` 0 as estimated, 1 with its bonus, 2 at random.

    ``luck`` has a uniform number for each action. It breaks ties and varies the bonuses, or equal
    learners would explore in step.
    """
    chosen, highest = 0, -math.inf
    for action in range(len(mask)):
        pair = pairs[state, action]
        pair["allowed"] = mask[action] != 0
        if pair["allowed"]:
            score, onward = _ahead(pair, links, values, discount)
            bonus = _bonus(pair, scale, leisure)
            if mode == 2:
                score = 0.0
            elif mode == 0 and pair["count"] == 0:
                score = -1e300 * (1 + luck[action])
            elif mode == 1 and bonus == math.inf:
                score = best + scale * (1 + luck[action])
            elif mode == 1:
                score = max(score + bonus * (0.5 + luck[action]), onward)
            if (score := score + 1e-10 * scale * luck[action]) > highest:
                chosen, highest = action, score
    return chosen
