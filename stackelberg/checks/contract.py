"""``check_agent``: each rule of the contract, and what to change when it is broken."""

from __future__ import annotations

import copy
import pickle
import random
import sys
from collections.abc import Iterable
from typing import Any

import cloudpickle
import numpy as np
from gymnasium.spaces import Box, flatten

from stackelberg.checks.stand_ins import Dice, Echo, Wanderer, Witness, sample_games
from stackelberg.core import validate
from stackelberg.core.agent import Follower, Leader
from stackelberg.core.boxes import inside
from stackelberg.core.env import checked_roster
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.loop import play_batch
from stackelberg.core.seats import check_pairing, lineup
from stackelberg.core.validate import Array

_SEEDS = (0, 1, 2)


class ContractError(InputError):
    """An agent breaks the contract. The message says what to change."""


class _Refused(InputError):
    """The agent does not play this game."""


def check_agent(
    agent: Leader | Follower, game: Game | None = None, rounds: int = 50, follower: int = 0
) -> None:
    """Raise ``ContractError`` unless the agent keeps the contract.

    Its actions must lie in the space. The same seed must give the same run: again after another
    run, after the trip to a worker, and, if it is ``batched``, in a batch. It plays the first small
    built-in game that gives it what it ``needs``, or else ``game`` for ``rounds`` rounds.
    Where that has several followers, a follower under check takes the place ``follower``.
    """
    if isinstance(agent, type) and issubclass(agent, Leader | Follower):
        raise ContractError(f"give check_agent an instance, {agent.__name__}(), not the class")
    if not isinstance(agent, Leader | Follower):
        raise ContractError(f"{agent!r:.80} must be a stackelberg.Leader or Follower: subclass one")
    games = sample_games() if game is None else [(game, validate.whole("rounds", rounds))]
    name = type(agent).__name__
    try:
        copy.deepcopy(agent)
        shipped = pickle.loads(cloudpickle.dumps(agent))
    except Exception as error:
        raise ContractError(
            f"{name} cannot be pickled for the trip to a worker ({error}). Keep only settings in "
            "__init__, and open files, locks and generators in begin()"
        ) from error
    shared, dice = _shared_state(agent), _global_dice()
    trial, first = _first_playable(agent, games, follower)
    drew = dice != _global_dice()
    others = [trial.run(agent, [seed]) for seed in _SEEDS[1:]]
    if not _same(first, trial.run(agent, _SEEDS[:1])):
        changed = [place for place, now in _shared_state(agent).items() if shared.get(place) != now]
        if changed and not drew:
            raise ContractError(
                f"{name} carries state between runs in {', '.join(changed)}, so the same seed gave "
                "another run. Keep that state on self, and set it up in begin()"
            )
        raise ContractError(
            f"{name} gave two different runs for the same seed. Draw every random number from the "
            "rng that begin() receives, not from np.random, random, the clock or a space's "
            "sample()" + ("" if drew else ", and keep no state between runs outside self")
        )
    if not _same(first, trial.run(shipped, _SEEDS[:1])):
        raise ContractError(
            f"{name} plays differently after being pickled for the trip to a worker. Make sure "
            "that __getstate__ or __reduce__ keeps all its settings"
        )
    together = agent.batched and trial.game.exact_referee
    if together and not _same(
        [run for alone in (first, *others) for run in alone], trial.run(agent, _SEEDS)
    ):
        raise ContractError(
            f"{name} says batched = True, but a seed plays differently in a batch than alone. Keep "
            "all state for each seed, never reduce over the first axis, and limit draws that only "
            "some seeds need with where=. Or set batched = False"
        )


class _Trial:
    """One game in which to run an agent, and to check all that it returns."""

    def __init__(self, game: Game, rounds: int, place: int) -> None:
        self.game, self.rounds, self.roster = game, rounds, checked_roster(game)
        self.place = validate.whole("follower", place, low=0, high=len(self.roster) - 1)

    def run(self, agent: Any, seeds: Iterable[int]) -> list[Array]:
        """For each seed, its actions up to its last round, and then its recommendation."""
        said: dict[str, list[Any]] = {}
        witness, leads, seeds = Witness(agent, said), isinstance(agent, Leader), list(seeds)
        leader = witness if leads else Wanderer()
        follower: list[Follower] = [Echo() if self.roster.batched else Dice()] * len(self.roster)
        if not leads:
            follower[self.place] = witness
        name, failure = type(agent).__name__, None
        try:
            check_pairing(self.game, self.rounds, leader, lineup(self.game, follower))
            record = play_batch(self.game, leader, follower, self.rounds, seeds)
        except Exception as error:
            if isinstance(error, InputError) and "begin" not in said:
                raise _Refused(str(error).replace(Witness.__name__, name)) from error
            failure = error
        self._check_actions(agent, said, len(seeds))
        if failure is not None:
            advice = (
                "With batched = True, everything has a leading axis of seeds"
                if len(seeds) > 1
                else "If it is meant for another kind of game, list the briefing fields that it "
                "reads in `needs`, or pass game="
            )
            raise ContractError(
                f"{name} failed in a {type(self.game).__name__} with "
                f"{type(failure).__name__}: {failure}. {advice}"
            ) from failure
        acts, space = said.get("act", []), self._space(agent)
        if not isinstance(space, Box):
            return [np.ravel([flatten(space, action) for action in acts])]
        actions = np.array(acts, dtype=np.float64).reshape(len(acts), len(seeds), space.low.size)
        return [
            np.append(actions[: one.round[-1] if leads else None, row], one.strategy[-1])
            for row, one in enumerate(record.traces())
        ]

    def _space(self, agent: Any) -> Any:
        leads = isinstance(agent, Leader)
        return self.game.leader_space if leads else self.roster.spaces[self.place]

    def _check_actions(self, agent: Any, said: dict[str, list[Any]], seeds: int) -> None:
        space = self._space(agent)
        if not isinstance(space, Box):
            return  # The environment has refused any action outside it.
        for method in ("act", "recommend"):
            what = f"what {type(agent).__name__}.{method}() returns"
            for returned in said.get(method, ()):
                try:
                    shape = (seeds, *space.shape) if agent.batched else space.shape
                    points = validate.array(what, returned, shape)
                    for point in points if agent.batched else [points]:
                        inside("action", point, space)
                except InputError as error:
                    raise ContractError(
                        f"{type(agent).__name__}.{method}() leaves the action space: {error}. "
                        "Return a finite point of briefing.action_space"
                        + (" for each seed, as it says batched = True" if agent.batched else "")
                        + ", clipped to its low and high"
                    ) from None


def _first_playable(
    agent: Any, games: Iterable[tuple[Game, int]], place: int
) -> tuple[_Trial, list[Array]]:
    refusals = []
    for game, rounds in games:
        trial = _Trial(game, rounds, place)
        try:
            return trial, trial.run(agent, _SEEDS[:1])
        except _Refused as refusal:
            refusals.append(refusal)
    raise ContractError(
        f"{refusals[0]}. No game that was tried suits it: correct its `needs`, set coupled = True "
        "if it reads what the follower wants, or pass game="
    ) from refusals[0]


def _same(runs: list[Array], others: list[Array]) -> bool:
    return all(
        one.shape == other.shape and np.allclose(one, other, rtol=1e-6, atol=1e-6)
        for one, other in zip(runs, others, strict=True)
    )


def _global_dice() -> bytes:
    return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002


def _shared_state(agent: object) -> dict[str, str]:
    """The data in the agent's classes and module, which a copy of the agent does not renew."""
    owners = [*type(agent).__mro__, sys.modules.get(type(agent).__module__)]
    return {
        f"{owner.__name__}.{name}": repr(value)
        for owner in filter(None, owners)
        for name, value in vars(owner).items()
        if isinstance(value, int | float | list | dict | set | np.ndarray | None)
        and not name.startswith("__")
    }
