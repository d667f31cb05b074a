"""What a tabular learner remembers of its steps, and the action values that follow from it.

These are plain loops, as Numba compiles them. ``pairs`` is ``[state, action]``, and each pair
heads a linked list of the outcomes that it has had.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array

_EVIDENCE = [
    ("count", float),  # How often it was seen, which fades.
    ("drift", float),  # How far the announcement has moved since it was last seen.
    ("steady", float),  # It grows with each move of the announcement that leaves it the same.
    ("next", int),  # The place of the next outcome in the list, or 0 for none.
]
PAIR = np.dtype([*_EVIDENCE, ("bonus", float), ("spread", float), ("allowed", bool)], align=True)
"""``spread`` is the standard deviation of one try's return."""
OUTCOME = np.dtype(
    [*_EVIDENCE, ("state", int), ("chance", float), ("reward", float), ("variance", float)],
    align=True,
)
OPTIMISM = np.dtype(
    [
        ("scale", float),  # The range of the rewards.
        ("swing", float),  # The most that a reward has changed with the announcement.
        ("caution", float),  # The signs that a pair has outcomes which it has not yet shown,
        ("leisure", float),  # and the time that there is to look for them without any sign.
        ("confidence", float),  # The standard errors in a bonus.
    ]
)
"""What the bonuses hang on, as an array of one."""
ENDED, UNSEEN = -1, -2
"""In place of a state: the episode has ended, or the clock hid what would have come."""

_CONFIDENCE = 1.2
"""Standard errors in a young learner's bonus. More explore better, and settle later."""
_POOLED = 2.0
"""A pair's spread is drawn towards that of all pairs, as if by so many tries."""
_STEADIEST = 20
"""What announcements have never changed is trusted up to (1 + this)² times as long."""
_FADE = 1.5
"""A step weighs as this power of the age at which it was taken, since other learners move on."""
_LEISURE = 1000
"""By so many steps for each pair it has time to doubt even those that have never varied."""
_TOLERANCE = 1e-7


@register_jitable
def _doubt(evidence: Any) -> float:
    """One over the number of tries that older evidence is worth at most."""
    return float(evidence["drift"] / (1 + evidence["steady"]) ** 2)


@register_jitable
def _renew(evidence: Any, same: bool) -> None:
    """Count a sighting. The first under a new announcement discounts the earlier ones."""
    if evidence["drift"] > 0 and evidence["count"] > 0:
        tested = min(math.sqrt(evidence["drift"]), 3.0)
        evidence["steady"] = min(evidence["steady"] + tested, _STEADIEST) if same else 0.0
        evidence["count"] /= 1 + _doubt(evidence) * evidence["count"]
    evidence["drift"] = 0.0
    evidence["count"] += 1


@kernel(writes="pairs outcomes optimism")
def learn(
    pairs: Any, outcomes: Any, used: int, state: int, action: int, reward: float, after: int,
    optimism: Any,
) -> int:  # fmt: skip
    """Take in a step, and return how many outcomes are then in use."""
    pair = pairs[state, action]
    found = pair["next"]
    while found and outcomes[found]["state"] != after:
        found = outcomes[found]["next"]
    if not found:
        outcomes[used]["state"], outcomes[used]["next"] = after, pair["next"]
        found = pair["next"] = used
        used += 1
    outcome = outcomes[found]
    surprise = reward - outcome["reward"]
    certain = outcome["count"] > 0 and outcome["variance"] == 0
    _renew(pair, after == UNSEEN or (certain and (surprise == 0 or outcome["count"] > 2)))
    if outcome["drift"] > 0:
        optimism[0]["swing"] = max(optimism[0]["swing"], abs(surprise))
    if certain and surprise != 0 and outcome["drift"] > 0:
        # What never varied has changed with the announcement, so the old rewards say nothing.
        outcome["count"], outcome["steady"] = 0.0, 0
    _renew(outcome, surprise == 0)
    share = 1 / outcome["count"]
    outcome["reward"] = reward if share == 1 else outcome["reward"] + share * surprise
    outcome["variance"] = (1 - share) * (outcome["variance"] + share * surprise**2)
    if outcome["variance"] > 0:
        # A reward that varies may hang on other learners, and then so may all else.
        pair["steady"] = outcome["steady"] = 0.0
        pair["count"] = min(pair["count"], outcome["count"] / max(outcome["chance"], 1e-9))
    link = pair["next"]
    while link:
        outcomes[link]["chance"] += ((link == found) - outcomes[link]["chance"]) / pair["count"]
        link = outcomes[link]["next"]
    _set_bonus(pair, outcomes, optimism)
    return used


@register_jitable
def _set_bonus(pair: Any, outcomes: Any, optimism: Any) -> None:
    """How much better than its estimate a pair may be, or infinity if it must be tried afresh."""
    doubt, link = 0.0, pair["next"]
    while link:
        doubt += outcomes[link]["chance"] * _doubt(outcomes[link])
        link = outcomes[link]["next"]
    doubt, count, terms = max(doubt, _doubt(pair)), pair["count"] + 0.1, optimism[0]
    unseen = max(terms["caution"] / count**2, terms["leisure"] / max(count, 1.0) ** 2)
    stale = doubt * min(2 * terms["swing"] or math.inf, terms["scale"])
    noise = terms["confidence"] * pair["spread"] / math.sqrt(count)
    pair["bonus"] = noise + terms["scale"] * unseen + stale
    if doubt > 1 or not pair["next"]:
        pair["bonus"] = math.inf


@register_jitable
def _backup(pair: Any, outcomes: Any, values: Array, discount: float) -> tuple[float, float]:
    """A pair's value under the plain and under the optimistic ``values``, ``[state, 2]``."""
    reward = plain = optimistic = 0.0
    seen, link = 1e-300, pair["next"]
    while link:
        one = outcomes[link]
        reward += one["chance"] * one["reward"]
        seen += one["chance"] * (one["state"] != UNSEEN)
        if one["state"] >= 0:
            plain += one["chance"] * values[one["state"], 0]
            optimistic += one["chance"] * values[one["state"], 1]
        link = one["next"]
    return reward + discount * (plain / seen), reward + discount * (optimistic / seen)


@kernel(writes="pairs outcomes optimism")
def review(
    pairs: Any, outcomes: Any, values: Array, discount: float, kept: float, tries: float,
    optimism: Any,
) -> None:  # fmt: skip
    """Let old tries fade to ``kept``, and set the spreads and bonuses of a flat array of pairs.

    ``tries`` is the learner's age for each pair. It also brings ``optimism`` up to date.
    """
    fades = np.empty(_STEADIEST + 1)
    for steady in range(len(fades)):
        fades[steady] = kept ** (_FADE / (1 + steady))
    least, most = math.inf, -math.inf
    noise = squares = repeats = repeated = chancy = 0.0
    for pair in pairs:
        mean, kinds, link = _backup(pair, outcomes, values, discount)[0], 0, pair["next"]
        pair["count"], pair["spread"] = pair["count"] * fades[int(pair["steady"])], 0.0
        while link:
            one = outcomes[link]
            one["count"] *= fades[int(one["steady"])]
            ahead = discount * values[one["state"], 0] if one["state"] >= 0 else 0.0
            miss = (one["reward"] + ahead - mean) * (one["state"] != UNSEEN)
            pair["spread"] += one["chance"] * (one["variance"] + miss**2)
            noise = max(noise, one["variance"])
            least, most = min(least, one["reward"]), max(most, one["reward"])
            kinds, link = kinds + (one["state"] != UNSEEN), one["next"]
        again = max(pair["count"] - 1, 0.0)
        squares, repeats = squares + again * pair["spread"], repeats + again
        repeated, chancy = repeated + (again > 0), chancy + (kinds > 1)
    terms = optimism[0]
    terms["scale"] = (most - least or abs(most) or 1.0) if most >= least else 1.0
    signs = max(2 * chancy / max(repeated, 1.0), 4 * math.sqrt(noise) / terms["scale"])
    terms["caution"], terms["leisure"] = min(1.0, signs), min(1.0, tries / _LEISURE) ** 2
    terms["confidence"] = _CONFIDENCE * math.sqrt(1 + math.log(1 + 20 * tries / _LEISURE))
    for pair in pairs:
        own, pooled = pair["count"] * pair["spread"], _POOLED * squares / (repeats + 1e-300)
        pair["spread"] = math.sqrt((own + pooled) / (pair["count"] + _POOLED))
        _set_bonus(pair, outcomes, optimism)


@kernel(writes="values untried")
def iterate(
    pairs: Any, outcomes: Any, values: Array, untried: Array, depth: int, discount: float,
    scale: float,
) -> int:  # fmt: skip
    """Q-iteration from the last step back, for ``depth`` steps or until nothing changes.

    It fills ``values``, ``[steps to go, state, 2]``, whose last row stands for all further ones,
    and ``untried``, what an untried pair is taken to earn. Returns the number of steps. Optimism
    allows for one pleasant surprise on the way, as a sum of bonuses would reward going in circles.
    """
    fresh, top = np.empty((len(pairs), 2)), 0.0
    for step in range(depth):
        row, change = min(step, len(values) - 1), 0.0
        untried[row] = top + scale * depth
        for state in range(len(pairs)):
            plain = optimistic = -math.inf
            for pair in pairs[state]:
                if pair["allowed"]:
                    value, onward = _backup(pair, outcomes, values[row], discount)
                    plain = max(plain, value) if pair["next"] else plain
                    here = untried[row] if pair["bonus"] == math.inf else value + pair["bonus"]
                    optimistic = max(optimistic, here, onward)
            for side, value in enumerate((plain, optimistic)):
                fresh[state, side] = value if value > -math.inf else 0.0
                change = max(change, abs(fresh[state, side] - values[row, state, side]))
            top = max(top, fresh[state, 0])
        if step + 1 == depth or change <= _TOLERANCE * scale:
            break
        for state in range(len(pairs)):
            for side in range(2):
                values[min(row + 1, len(values) - 1), state, side] = fresh[state, side]
    return step + 1


@kernel(writes="pairs")
def choose(
    pairs: Any, outcomes: Any, state: int, mask: Any, values: Array, untried: float,
    discount: float, scale: float, luck: Array, exploring: bool,
) -> int:  # fmt: skip
    """The allowed action that is best, with its bonus if ``exploring``.

    ``luck`` has a uniform number for each action. It breaks ties and varies the bonuses, or equal
    learners would explore in step.
    """
    chosen, highest = 0, -math.inf
    for action in range(len(mask)):
        pair = pairs[state, action]
        pair["allowed"] = mask[action] != 0
        if pair["allowed"]:
            score, onward = _backup(pair, outcomes, values, discount)
            if not exploring:
                score = score if pair["next"] else -1e300 * (1 + luck[action])
            elif pair["bonus"] == math.inf or not pair["next"]:
                score = untried + scale * (1 + luck[action])
            else:
                score = max(score + pair["bonus"] * (0.5 + luck[action]), onward)
            score += 1e-10 * scale * luck[action]
            if score > highest:
                chosen, highest = action, score
    return chosen
