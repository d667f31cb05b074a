"""A game, a leader and its followers, ready to be played for any seeds."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from stackelberg.core import validate
from stackelberg.core.agent import Leader
from stackelberg.core.env import MAX_ROUNDS
from stackelberg.core.errors import InputError, locate
from stackelberg.core.game import Game
from stackelberg.core.loop import play_batch
from stackelberg.core.recorder import batch_limit
from stackelberg.core.result import Result
from stackelberg.core.seats import Followers, check_pairing, check_role, lineup

MAX_SEEDS = 10_000_000
Progress = Callable[[float], None]


@dataclass
class Pairing:
    """Runs start from fresh copies of the agents, and leave the given objects as they were."""

    game: Game
    leader: Leader
    follower: Followers
    """One for each of the game's followers, or one that is copied for each."""
    rounds: int

    def __post_init__(self) -> None:
        check_role("game", self.game, Game)
        check_role("leader", self.leader, Leader)
        followers = lineup(self.game, self.follower)
        self.rounds = validate.whole("rounds", self.rounds, high=MAX_ROUNDS)
        check_pairing(self.game, self.rounds, self.leader, followers)

    @property
    def batch_size(self) -> int:
        """How many seeds run together: one, unless the referee is exact and all are batched."""
        agents = [self.leader, *(one for _, one in lineup(self.game, self.follower))]
        if self.game.exact_referee and all(one.batched for one in agents):
            return batch_limit(self.game, self.rounds)
        return 1

    def play(self, seed: int = 0) -> Result:
        """Play one seed."""
        return self.play_many([seed])[0]

    def play_many(self, seeds: Iterable[int]) -> list[Result]:
        """Play the seeds, together where the agents allow. The first to fail raises, by name."""
        results = []
        for attempt in self.attempts(seeds):
            if isinstance(attempt, Exception):
                raise attempt
            results.append(attempt)
        return results

    def attempts(
        self, seeds: Iterable[int], progress: Progress | None = None
    ) -> Iterator[Result | Exception]:
        """Each seed's result, or the error that it alone raises, in order.

        ``progress`` is told, now and then, how many of the seeds are done, as a fraction.
        """
        if not isinstance(seeds, Iterable):
            raise InputError(f"seeds must be a list or a range, such as range({seeds!r:.20})")
        listed = seeds if isinstance(seeds, Sequence) else list(islice(seeds, MAX_SEEDS + 1))
        validate.whole("the number of seeds", len(listed), high=MAX_SEEDS)
        checked = [validate.whole("seed", seed, low=0, high=sys.maxsize) for seed in listed]
        size = self.batch_size
        for done in range(0, len(checked), size):
            batch = checked[done : done + size]
            try:
                yield from self._isolate(batch, done, progress)
            except _OnlyTogether as error:
                yield from [error] * len(batch)

    def _isolate(
        self, seeds: list[int], done: int, progress: Progress | None
    ) -> list[Result | Exception]:
        """Play a batch; if it raises, halve it and replay until the failing seed stands alone."""
        told = progress and (lambda share: progress(done + share * len(seeds)))
        try:
            record = play_batch(self.game, self.leader, self.follower, self.rounds, seeds, told)
            return [*record.results()]
        except Exception as error:
            failure = error
        if len(seeds) == 1:
            locate(failure, seed=seeds[0])
            return [failure]
        half = len(seeds) // 2
        attempts = self._isolate(seeds[:half], done, progress)
        attempts += self._isolate(seeds[half:], done + half, progress)
        if isinstance(failure, MemoryError) or any(isinstance(a, Exception) for a in attempts):
            return attempts
        raise _OnlyTogether(
            f"{len(seeds)} seeds fail in a batch, but none fails alone. An agent that says "
            "batched = True, or the game, mishandles the leading axis of seeds: "
            f"{type(failure).__name__}: {failure}"
        ) from failure


class _OnlyTogether(RuntimeError):
    """No seed is to blame for the failure of its batch."""
