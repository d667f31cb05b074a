"""The referee of a game with no exact one: copies of the followers adapt, and are then scored."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import numpy as np

from stackelberg.core import validate
from stackelberg.core.env import MAX_ROUNDS, StackelbergEnv
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.roster import LEADER_ID, Team
from stackelberg.core.rounds import follow
from stackelberg.core.seats import Followers, check_pairing, check_role, lineup, seat_followers
from stackelberg.core.streams import FOLLOWER, REFEREE, Streams
from stackelberg.core.validate import Array

_COPIES = 8
"""Copies that adapt apart. More measure the error better, and leave each less time to adapt."""
_ROUNDS, _STEPS, _FEWEST = 4_000, 80_000, 16
"""An estimate plays so many rounds, or as many as fill so many of the followers' steps, but no
fewer than the last. After a long run it plays half as many as the run."""
_LOOKS = 5
"""Followers are scored each time that their adapting has doubled, at most so often."""
_DRIFT = 2.5
"""A change of so many standard errors between two looks shows that followers are still learning."""
_SLIGHT = 1e-3
"""A change below this share of a payoff is not worth waiting for."""
_GLANCE = 20
"""An earlier record of a history gets one part in so many of an estimate's rounds."""


class Estimate(NamedTuple):
    """What an announcement earns against followers who have adapted to it."""

    value: float
    error: float
    """The standard error, over both the luck of learning and that of the scored rounds."""
    follower_values: Array
    response: Array
    """The followers' mean ``y``."""
    settled: bool
    """Whether more adapting had stopped changing anyone's payoff."""

    def measures(self) -> dict[str, Any]:
        total = float(self.follower_values.sum())
        return {"value_error": self.error, "follower_value": total, "settled": self.settled}


class _Score(NamedTuple):
    means: Array
    """The leader's mean reward, and then each follower's."""
    errors: Array
    response: Array


class SampledReferee:
    """Judges announcements for one run, in an environment and with random numbers of its own.

    It works on copies of the ``followers`` as the run left them, after so many ``rounds`` and
    ``steps``. The same question always gets the same answer.
    """

    def __init__(
        self,
        game: Game,
        teams: Sequence[Team],
        followers: Mapping[str, Any],
        seed: int,
        hidden: Mapping[str, Any],
        rounds: int = 0,
        steps: int = 0,
    ) -> None:
        self.game, self.teams, self.followers = game, teams, followers
        self.seed, self.hidden, self.played = seed, hidden, (rounds, steps)

    def estimate(self, x: Array) -> Estimate:
        """Adapt and score in turn, until two looks agree. Only the last one counts.

        One copy does most of the adapting, and makes up for a run that was too short to learn in.
        Before each look it splits into several, whose differences give the error.
        """
        with self._trial(x) as trial:
            budget, first, last = self._budget(trial), trial.fork(self.followers), None
            lead = max(budget - self.played[0], budget / 4)
            for look in range(_LOOKS):
                trial.play(first, math.ceil(lead * 2 ** max(look - 2, -1)))
                share = budget / _COPIES / (1 if look else 2)
                copies = [trial.fork(first) for _ in range(_COPIES)]
                for followers in copies:
                    trial.play(followers, math.ceil(0.4 * share))
                score = trial.score(copies, math.ceil(0.3 * share))
                if last is not None:
                    drift = np.abs(score.means - last.means)
                    chance = _DRIFT * np.hypot(score.errors, last.errors)
                    if settled := bool((drift <= chance + _SLIGHT * np.abs(score.means)).all()):
                        break
                last = score
        error = math.hypot(score.errors[0], 0 if settled else drift[0])
        return Estimate(float(score.means[0]), error, score.means[1:], score.response, settled)

    def glance(self, x: Array) -> tuple[float, float]:
        """A cheap and rough value, with its error, for a history."""
        with self._trial(x) as trial:
            rounds = math.ceil(self._budget(trial) / _GLANCE / 3)
            trial.play(followers := trial.fork(self.followers), 2 * rounds)
            score = trial.score([followers], max(rounds, 2))
        return float(score.means[0]), float(score.errors[0])

    def realised(self, x: Array) -> float:
        """The leader's mean reward against the followers as they are, exploring included."""
        with self._trial(x) as trial:
            rounds = math.ceil(self._budget(trial) / _GLANCE)
            return float(trial.play(trial.fork(self.followers), rounds)[0][:, 0].mean())

    def _budget(self, trial: _Trial) -> float:
        if self.game.referee_rounds is not None:
            return self.game.referee_rounds
        rounds, steps = self.played
        if not rounds:
            trial.play(trial.fork(self.followers), rounds := 4)
            steps = trial.env.stage.steps
        return max(self.played[0] / 2, min(_ROUNDS, _STEPS * rounds / steps), _FEWEST)

    @contextmanager
    def _trial(self, x: Array) -> Iterator[_Trial]:
        with closing(StackelbergEnv(self.game, MAX_ROUNDS, batch=1, teams=self.teams)) as env:
            try:
                yield _Trial(env, x, Streams([self.seed], REFEREE).generators[0], self.hidden)
            except Exception as error:
                error.add_note(f"while the referee tried x = {validate.show(x)}")
                raise


class _Trial:
    """One announcement, held in one environment for any copies of the followers."""

    def __init__(
        self, env: StackelbergEnv, x: Array, rng: np.random.Generator, hidden: Mapping[str, Any]
    ) -> None:
        self.env, self.announcement, self.rng = env, {LEADER_ID: x[None]}, rng
        env.reset(seed=[self._seed()], options={"hidden": hidden})

    def _seed(self) -> int:
        return int(self.rng.integers(2**63))

    def fork(self, followers: Mapping[str, Any]) -> dict[str, Any]:
        """Copies that know what the followers know, and draw other random numbers."""
        copies, seed = {}, self._seed()
        for team in self.env.teams:
            old, new = followers[team.name].streams, Streams([seed], FOLLOWER, team.members)
            pairs = [(old, new), *zip(old.generators, new.generators, strict=True)]
            swaps = {id(theirs): ours for theirs, ours in pairs}
            try:
                copies[team.name] = copy.deepcopy(followers[team.name], swaps)
            except Exception as error:
                raise InputError(
                    f"the referee scores copies of the followers, and cannot copy {team.name} "
                    f"({error}). Give it a __deepcopy__"
                ) from error
        return copies

    def play(
        self, followers: Mapping[str, Any], rounds: int, scored: bool = False
    ) -> tuple[Array, Array]:
        """The rewards, ``[round, player]``, and the mean ``y``. Unscored, only the leader's."""
        env, stage = self.env, self.env.stage
        earned = np.zeros((rounds, 1 + len(env.roster) * scored))
        y = np.zeros(env.game.follower_space.shape)
        for row in earned:
            observations, totals = env.step(self.announcement)[0], dict.fromkeys(followers, 0.0)
            while stage.acting:
                observations, rewards = follow(env, followers, observations)
                for name in totals if scored else ():
                    totals[name] = totals[name] + rewards[name]
            row[0] = rewards[LEADER_ID][0]
            if scored:
                y += stage.response()[0] / rounds
                for team in env.teams:
                    row[1:][env.roster.rows(team)] = totals[team.name]
        return earned, y

    def score(self, copies: Sequence[Mapping[str, Any]], rounds: int) -> _Score:
        """Score copies of the copies, as they play once they have stopped exploring."""
        played = []
        for followers in map(self.fork, copies):
            for follower in followers.values():
                follower.exploit()
            played.append(self.play(followers, rounds, scored=True))
        earned, responses = map(np.array, zip(*played, strict=True))
        flat = earned.reshape(-1, earned.shape[2])
        # A few copies can agree by chance, more closely than their rounds allow.
        errors = _standard_error(flat)
        if len(copies) > 1:
            errors = np.maximum(errors, _standard_error(earned.mean(axis=1)))
        return _Score(flat.mean(axis=0), errors, responses.mean(axis=0))


def _standard_error(samples: Array) -> Array:
    errors: Array = samples.std(axis=0, ddof=1) / math.sqrt(len(samples))
    return errors


def estimate_value(game: Game, x: Any, follower: Followers, seed: int = 0) -> Estimate:
    """Train new followers under one announcement, and score them as a run's referee does."""
    check_role("game", game, Game)
    x, seed, placed = game.checked(x), validate.whole("seed", seed, low=0), lineup(game, follower)
    check_pairing(game, 1, None, placed)
    env = StackelbergEnv(game, _ROUNDS, batch=1, teams=[team for team, _ in placed])
    followers = seat_followers(env, placed, env.reset(seed=[seed])[1], [seed])
    return SampledReferee(game, env.teams, followers, seed, env.hidden).estimate(x)
