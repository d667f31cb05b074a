"""Holding an announcement for as long as it takes to know what it earns."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Box
from numba.extending import register_jitable

from stackelberg.commitments.settling import READING, read
from stackelberg.core.compiled import kernel
from stackelberg.core.validate import Array

_WINDOWS = 16
_TRUSTED = 2
"""After so many answers at once, commitments may last one round, and only a few are checked."""
_DISTRUST = 16
"""A follower that then fails a check must answer at once so many times more."""
_MEMORY = 30
"""The degrees of freedom that earlier commitments add to an estimate of the noise."""
_BELIED = 1e-3
"""An extrapolation this much steadier than the supposed noise shows that there is none."""
_GAIN = 20
"""How much a regression may multiply the noise's variance, to spare waiting for the follower."""

_SEED = np.dtype(
    [(name, int) for name in ("window", "filled", "length", "prompt", "rounds")]
    + [(name, float) for name in ("planned", "payoff", "error", "variance", "evidence")],
    align=True,
)


class Settled(NamedTuple):
    """What a commitment showed. For a batch, each field has an entry for each of ``rows``."""

    payoff: Any
    """The leader's reward once the follower has finished responding."""
    error: Any
    response: Any
    """Where the follower comes to rest."""
    rounds: Any
    rows: Any
    """The seeds whose commitment has ended."""


class Commitment:
    """Give it each round, and announce the same until it returns what that earns.

    It keeps the means of at most 16 equal windows, which merge in pairs as it grows. They give two
    estimates: the limit of a smooth approach, which saves waiting, and the average since the
    follower settled, which tames noise. It ends when one is within ``tolerance``, or noise has had
    ``patience`` rounds. Set either, for each seed if batched, or leave them to their defaults: a
    hundredth of the change from the last payoff, and a twentieth of the rounds so far.

    Args:
        response_space: the follower's box, if it is known. No limit beyond it is believed.
        responses: whether ``Settled.response`` is extrapolated as carefully as the payoff.
    """

    def __init__(self, response_space: Box | None = None, responses: bool = False) -> None:
        self.space, self.careful, self.round = response_space, responses, 0
        self.tolerance: Any = None
        self.patience: Any = None

    def add(self, reward: Any, response: Any = None) -> Settled | None:
        """Take in a round. Without the follower's ``response``, only the reward is watched."""
        if np.ndim(reward) == 0:
            alone = self.add([reward], None if response is None else np.ravel(response)[None])
            return alone and Settled(*(part[0] for part in alone))
        reward = np.ascontiguousarray(reward, float)
        move = reward[:, None] if response is None else np.ascontiguousarray(response, float)
        if self.round == 0:
            self._begin(move)
        self.round += 1
        seeds, windows, counts, rows = self._seeds, self._windows, self._counts, self._rows
        if not (ripe := _gather(reward, move, seeds, windows, counts, rows)):
            return None
        found = self._readings, self._responses
        read(rows[:ripe], windows, counts, self._origins, self._box, self.careful, *found)
        self._wanted[0] = -1 if self.tolerance is None else self.tolerance
        self._wanted[1] = max(8.0, self.round / 20) if self.patience is None else self.patience
        if not (done := _decide(rows[:ripe], seeds, *found, self._wanted, self.round)):
            return None
        rows = rows[:done].copy()
        self._origins[rows, 1:], ended = move[rows], seeds[rows]
        self.hold(rows)
        response = self._responses[rows, 0, 1:]
        return Settled(ended["payoff"], ended["error"], response, ended["rounds"], rows)

    def hold(self, rows: Any, rounds: float = 0.0) -> None:
        """Start some seeds' commitments again, and make them last at least so long."""
        _restart(rows, float(rounds), self.round, self._seeds, self._counts)

    def noise(self, rows: Any) -> Array:
        """The standard deviation of one round's payoff, or zero if there is no sign of noise."""
        seeds = self._seeds[rows]
        deviation: Array = np.sqrt(seeds["variance"] * (seeds["evidence"] > 0))
        return deviation

    def _begin(self, move: Array) -> None:
        count, columns = len(move), 1 + move.shape[1]
        self._seeds, self._readings = np.zeros(count, _SEED), np.zeros(count, READING)
        self._windows = np.zeros((count, _WINDOWS, columns))
        self._responses, self._wanted = np.zeros((count, 2, columns)), np.zeros((2, count))
        self._origins = np.column_stack([np.zeros(count), move])
        self._counts, self._rows = np.zeros(count, np.intp), np.arange(count)
        self._box = np.repeat([[-np.inf], [np.inf]], columns, axis=1)
        if self.space is not None and self.space.shape == move.shape[1:]:
            self._box[:, 1:] = self.space.low, self.space.high
        self.hold(self._rows, 1)


@kernel(writes="seeds counts")
def _restart(rows: Any, rounds: float, now: int, seeds: Any, counts: Any) -> None:
    """Windows are powers of two, and end on their multiples, so that seeds wake together."""
    for row in rows:
        seed = seeds[row]
        seed["planned"], seed["window"] = rounds or seed["planned"], 1
        while seed["window"] * _WINDOWS < seed["planned"]:
            seed["window"] *= 2
        seed["filled"], seed["length"], counts[row] = -(-now % seed["window"]), 0, 0


@kernel(writes="seeds windows counts ripe")
def _gather(reward: Array, move: Array, seeds: Any, windows: Array, counts: Any, ripe: Any) -> int:
    """Add a round to the windows. List the seeds that have a new one to judge, and count them."""
    found = 0
    for row in range(len(seeds)):
        seed, means = seeds[row], windows[row]
        if counts[row] == _WINDOWS:
            counts[row], seed["window"] = _WINDOWS // 2, 2 * seed["window"]
            for k in range(counts[row]):
                for j in range(means.shape[1]):
                    means[k, j] = (means[2 * k, j] + means[2 * k + 1, j]) / 2
        seed["filled"] += 1
        if seed["filled"] > 0:
            # A running mean stays exact if nothing changes.
            mean, share = means[counts[row]], 1 / seed["filled"]
            for j in range(len(mean)):
                new = move[row, j - 1] if j else reward[row]
                mean[j] = new if share == 1 else mean[j] + share * (new - mean[j])
        if seed["filled"] == seed["window"]:
            counts[row] += 1
            seed["filled"], seed["length"] = 0, counts[row] * seed["window"]
            if seed["length"] >= seed["planned"]:
                ripe[found], found = row, found + 1
    return found


@kernel(writes="rows seeds responses")
def _decide(rows: Any, seeds: Any, readings: Any, responses: Array, wanted: Array, now: int) -> int:
    """Move the seeds whose commitment ends to the front of ``rows``, and count them."""
    done = 0
    for row in rows:
        if _ends(seeds[row], readings[row], responses[row], wanted[0, row], wanted[1, row], now):
            rows[done], done = row, done + 1
    return done


@register_jitable
def _ends(
    seed: Any, seen: Any, response: Array, tolerance: float, patience: float, now: int
) -> bool:
    window, length, freedom = seed["window"], seed["length"], seen["freedom"]
    count, own, pooled = length // window, seen["variance"] * window, seed["variance"]
    evidence = seed["evidence"] if freedom < 4 or own > pooled / 300 else 0.0
    variance = (own * freedom + pooled * evidence) / max(freedom + evidence, 1)
    payoff, error = seen["mean"], math.sqrt(variance * seen["gain"] / window)
    # Under noise an extrapolation can look steady by luck, so more is asked of it.
    limit = 0.1 * error if seen["noisy"] else math.inf
    if evidence:
        limit = _BELIED * max(math.sqrt(pooled / window), error)
    if exact := seen["smooth"] and seen["doubt"] < limit:
        payoff, error = seen["limit"], seen["doubt"]

    # Checks grow rare: they come at the powers of eight.
    unchecked = seed["prompt"] >= _TRUSTED and math.log2(seed["prompt"]) % 3 != 0
    change, noisy = abs(payoff - seed["payoff"]), seen["noisy"]
    if seen["still"]:
        settled = unchecked or count > 1
        explained = 100 * math.sqrt(seen["later"] / (seen["first"] + 1e-300)) * change
        noisy = math.sqrt(seen["variance"]) > explained + 1e-13 * abs(payoff)
    else:
        regressed = seen["slowing"] and (evidence > 0 or noisy) and seen["gain"] * count < _GAIN
        settled = exact or (count >= 8 and (2 * seen["cut"] <= count or regressed))
    enough = max(change / 100 if tolerance < 0 else tolerance, 1e-14 * abs(payoff))
    # Waiting pays better for a smooth approach than under noise.
    if not (settled and (error <= enough or length >= patience * (4 if exact else 1))):
        # A follower that never settles must not hold up the leader for ever.
        if length < 8 * seed["planned"] + now // 4 + 200:
            return False
        error = max(error, seen["swing"])

    for j in range(response.shape[1]):
        response[0, j] = response[int(exact), j]
    seed["payoff"], seed["error"], seed["rounds"] = payoff, error + 2e-15 * abs(payoff), length
    seed["variance"] = variance if noisy or not evidence else pooled
    seed["evidence"] = 0 if exact or not variance else min(evidence + freedom * noisy, _MEMORY)
    if seen["still"]:
        seed["prompt"] += seen["free"] or unchecked or now == length
    elif seed["prompt"]:
        seed["prompt"] = 0 if 0 < seed["prompt"] < _TRUSTED else -_DISTRUST
    # The plan drifts towards the usual length, so that luck cannot end most commitments early.
    planned = seed["planned"]
    planned = 0.7 * planned if length < planned + window else math.sqrt(planned * length)
    seed["planned"] = 1.0 if seen["still"] and not seed["evidence"] else max(planned, 1.0)
    return True
