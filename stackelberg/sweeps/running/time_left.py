"""How long a sweep still has to run."""

from collections import deque

_EVIDENCE = 2.0
"""Seconds of steady work from which a pace is believed. Fewer would guess sooner, and wilder."""
_READINGS = 64
"""About how many readings are kept."""


class TimeLeft:
    """Goes by the later half of the time since work first advanced.

    That leaves out starting workers and compiling, and follows settings that get slower.
    """

    def __init__(self, done: float, total: float) -> None:
        self._done, self._total, self._first = done, total, 0.0
        self._readings: deque[tuple[float, float]] = deque()

    def seconds(self, now: float, done: float) -> float | None:
        """Note how much work is done. The answer is None until there is evidence."""
        readings = self._readings
        if done > self._done:
            self._done, self._first = done, self._first if readings else now
            spacing = (now - self._first) / 2 / _READINGS
            if len(readings) > 1 and readings[-1][0] - readings[-2][0] < spacing:
                readings.pop()
            readings.append((now, done))
            while len(readings) > 2 and readings[1][0] <= (now + self._first) / 2:
                readings.popleft()
        if len(readings) < 2 or readings[-1][0] - self._first < _EVIDENCE:
            return None
        (since, before), (latest, _) = readings[0], readings[-1]
        left = (self._total - self._done) * (latest - since) / (self._done - before)
        # Work that reports only at its end counts down, until it has outlasted the estimate.
        return left - (now - latest) if left >= now - latest else None


def roughly(seconds: float) -> str:
    """No more digits than an estimate has."""
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
