"""Whether the rewards that a session is told bear out the utility that its leader goes by."""

import warnings

import numpy as np

MEMORY, _FEWEST = 64, 10
"""The rounds that are compared. More would show a smaller bias, but show it later."""
_DEVIATIONS = 6.0
"""Of the noise. Fewer would raise false alarms in a long session."""
_ROUNDING = 0.01
"""The share of the utility that a reward which was rounded may be off by."""


def compared(earlier: list[list[float]], latest: list[float], noise: float) -> list[list[float]]:
    """The pairs of (utility, reward) to remember. Unless ``noise`` is stated, they tell it.

    A load cannot see every edit, such as one to a lambda that the script no longer evaluates.
    """
    pairs = [*earlier[1 - MEMORY :], latest]
    utilities, rewards = np.array(pairs).T
    misses, sizes = rewards - utilities, np.abs(utilities)
    slack = _ROUNDING * max(sizes[-1], np.median(sizes))
    # A leader that goes by its utility may be given zeros for rewards.
    if len(pairs) <= _FEWEST or abs(misses[-1]) <= slack or not rewards.any():
        return pairs
    noise = noise or np.sqrt(np.mean(np.diff(misses) ** 2) / 2)
    counts = np.arange(1, len(misses) + 1)
    excess = np.abs(np.cumsum(misses[::-1])) - slack * counts - _DEVIATIONS * noise * counts**0.5
    if excess[_FEWEST - 1 :].max() <= 0:
        return pairs
    warnings.warn(
        f"the reward is {rewards[-1]:.6g} where the leader's utility gives {utilities[-1]:.6g}, "
        "and noise does not explain the last rounds. If the utility has changed, give the new one "
        "to LiveSession.load as utility=, or the new game as setting=",
        stacklevel=3,
    )
    return []
