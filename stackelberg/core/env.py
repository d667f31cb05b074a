"""The one environment through which a leader and a follower meet."""

import copy
import math
import secrets
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import numpy as np
from gymnasium.spaces import Box, Dict
from pettingzoo import ParallelEnv

from stackelberg.core import validate
from stackelberg.core.agent import Observation
from stackelberg.core.briefing import Briefing
from stackelberg.core.errors import DivergenceError, InputError, locate
from stackelberg.core.game import Game, Outcome
from stackelberg.core.streams import ENVIRONMENT, Streams
from stackelberg.core.validate import Array

LEADER_ID, FOLLOWER_ID = "leader_0", "follower_0"
MAX_ROUNDS = 10**12
MAX_MAGNITUDE = 1e30
"""An action beyond this has diverged. Stopping here comes before a utility can overflow."""

Observations: TypeAlias = dict[str, Observation]
Infos: TypeAlias = dict[str, dict[str, Any]]


class StackelbergEnv(ParallelEnv):  # type: ignore[misc]
    """A game as a PettingZoo ``ParallelEnv``.

    A round is two steps: the leader announces, which pays nothing, then the follower responds.
    ``infos[agent]["active_agent"]`` names who moves next; the other's action is ignored. ``reset``
    puts each player's briefing in ``infos[agent]["briefing"]``.

    With ``batch=n``, ``reset`` takes n seeds, and every action, observation and reward has a
    leading axis of that length. ``coupled=True`` tells the leader what the follower wants.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "stackelberg_v0", "render_modes": []}
    render_mode = None

    def __init__(
        self, game: Game, rounds: int, *, coupled: bool = False, batch: int | None = None
    ) -> None:
        if not isinstance(game, Game):
            raise InputError(f"game must be a stackelberg Game, not {game!r:.80}")
        self.game, self.coupled = game, validate.flag("coupled", coupled)
        self.rounds = validate.whole("rounds", rounds, high=MAX_ROUNDS)
        self.batch = None if batch is None else validate.whole("batch", batch)
        self.possible_agents = [LEADER_ID, FOLLOWER_ID]
        self.agents: list[str] = []
        self.action_spaces = copy.deepcopy(
            {LEADER_ID: game.leader_space, FOLLOWER_ID: game.follower_space}
        )
        self._observed = game.observed()
        self.observation_spaces = {
            agent: Dict(copy.deepcopy([("announced", game.leader_space), *more.items()]))
            for agent, more in ((LEADER_ID, self._observed), (FOLLOWER_ID, {}))
        }
        self._rng: Streams | None = None
        self._size = self.batch or 1

    def action_space(self, agent: str) -> Box:
        return self.action_spaces[agent]

    def observation_space(self, agent: str) -> Dict:
        return self.observation_spaces[agent]

    def reset(
        self, seed: int | Sequence[int] | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Observations, Infos]:
        if seed is not None or self._rng is None:
            self._rng = Streams(self._seeds(seed), ENVIRONMENT)
        self.agents = self.possible_agents.copy()
        self.round, self._responding = 1, False
        self.hidden = self.game.draw_hidden(self._rng)
        self.announced = self.game.project(self._blank(self.game.leader_space))
        self._seen: Mapping[str, Any] = {k: self._blank(v) for k, v in self._observed.items()}
        return self._observations(), {
            agent: {"active_agent": LEADER_ID, "briefing": briefing}
            for agent, briefing in briefings(self.game, self.rounds, self.coupled).items()
        }

    def step(
        self, actions: Mapping[str, Any]
    ) -> tuple[Observations, dict[str, Any], dict[str, bool], dict[str, bool], Infos]:
        if not self.agents:
            raise InputError("no run is under way: call reset() before step()")
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict by agent, not {actions!r:.80}")
        try:
            rewards, extras = (
                self._respond(actions) if self._responding else self._announce(actions)
            )
        except InputError as error:
            locate(error, round=self.round)
            raise
        self._responding = not self._responding
        active = FOLLOWER_ID if self._responding else LEADER_ID
        infos: Infos = {LEADER_ID: {"active_agent": active}, FOLLOWER_ID: {"active_agent": active}}
        if extras:
            for info in infos.values():
                info.update({k: list(v) if self.batch else v[0] for k, v in extras.items()})
        if not self.batch:
            rewards = {agent: float(reward[0]) for agent, reward in rewards.items()}
        over = self.round > self.rounds
        if over:
            self.agents = []
        terminated = {LEADER_ID: False, FOLLOWER_ID: False}
        return (
            self._observations(),
            rewards,
            terminated,
            {LEADER_ID: over, FOLLOWER_ID: over},
            infos,
        )

    def _announce(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], None]:
        x = checked_action(
            "the leader's action", actions.get(LEADER_ID), self.game.leader_space, self.batch
        )
        self.announced = self.game.project(x)
        return {LEADER_ID: np.zeros(self._size), FOLLOWER_ID: np.zeros(self._size)}, None

    def _respond(
        self, actions: Mapping[str, Any]
    ) -> tuple[dict[str, Any], Mapping[str, Any] | None]:
        game = self.game
        y = checked_action(
            "the follower's action", actions.get(FOLLOWER_ID), game.follower_space, self.batch
        )
        self.response = game.admit_under(self.announced, y)
        assert self._rng is not None
        outcome = game.play(self.announced, self.response, self._rng, self.hidden)
        if self.round == 1:
            self._check_outcome(outcome)
        earned, paid, self._seen, extras = outcome
        if not math.isfinite(np.vdot(earned, paid)):
            validate.array("the leader's reward", earned)
            validate.array("the follower's reward", paid)
        self.round += 1
        return {LEADER_ID: earned, FOLLOWER_ID: paid}, extras

    def _check_outcome(self, outcome: object) -> None:
        """Mistakes of form in a game's rules show in the first round, so only it pays for this."""
        name = f"{type(self.game).__name__}.play()"
        if not isinstance(outcome, Outcome):
            raise InputError(f"{name} must return an Outcome, not {outcome!r:.80}")
        if any(np.shape(reward) != (self._size,) for reward in outcome[:2]):
            raise InputError(
                f"each reward from {name} must be an array with an entry for each seed"
            )
        for key, space in self._observed.items():
            shape = (self._size, *space.shape)
            validate.array(f"{key!r} from {name}", outcome.seen.get(key), shape)

    def _observations(self) -> Observations:
        x = self.announced if self.batch else self.announced[0]
        leader = {"announced": x.copy()}
        for name, seen in self._seen.items():
            leader[name] = (seen if self.batch else seen[0]).copy()
        return {LEADER_ID: leader, FOLLOWER_ID: {"announced": x.copy()}}

    def _blank(self, space: Box) -> Any:
        """The point of a space nearest zero, which is observed until there is a real one."""
        return np.repeat(np.clip(0, space.low, space.high)[None], self._size, axis=0)

    def _seeds(self, seed: int | Sequence[int] | None) -> list[int]:
        if seed is None:
            return [secrets.randbits(63) for _ in range(self._size)]
        seeds = list(seed) if isinstance(seed, Sequence) else [seed]
        if len(seeds) != self._size:
            raise InputError(f"this environment takes {self._size} seeds, not {len(seeds)}")
        return [validate.whole("seed", one, low=0) for one in seeds]


def add_infos(observations: Observations, infos: Infos) -> None:
    """Add to the observations what travelled beside them, such as episodes."""
    for agent, info in infos.items():
        observations[agent].update({k: v for k, v in info.items() if k != "active_agent"})


def briefings(game: Game, rounds: int, coupled: bool) -> dict[str, Briefing]:
    """A fresh briefing for each player."""
    if not hasattr(game, "project"):
        raise InputError(
            f"{type(game).__name__}.__init__ must call super().__init__ with its spaces"
        )
    fields = game.leader_briefing(coupled), game.follower_briefing()
    if not all(isinstance(part, dict) for part in fields):
        raise InputError(f"each briefing of {type(game).__name__} must be a dict, if only {{}}")
    return {
        LEADER_ID: game.briefings[0](
            action_space=copy.deepcopy(game.leader_space),
            rounds=rounds,
            project=copy.deepcopy(game.project),
            **fields[0],
        ),
        FOLLOWER_ID: game.briefings[1](
            action_space=copy.deepcopy(game.follower_space),
            rounds=rounds,
            **fields[1],
        ),
    }


def observable(game: Game) -> dict[str, list[str]]:
    """The names in each player's observations."""
    shared = ["announced", *game.extras]
    return {LEADER_ID: [*shared, *game.observed()], FOLLOWER_ID: shared}


def checked_action(name: str, action: Any, space: Box, batch: int | None) -> Array:
    """An action as ``[seed, ...]``. A wrong shape, NaN or a diverged value raises."""
    shape = (batch, *space.shape) if batch else space.shape
    if type(action) is not np.ndarray or action.shape != shape or action.dtype != np.float64:
        action = validate.array(name, action, shape)
    # One dot product screens every entry, and only a suspect action is looked at closely.
    if not np.vdot(action, action) < MAX_MAGNITUDE:
        largest = np.abs(np.clip(validate.array(name, action), space.low, space.high)).max()
        if largest > MAX_MAGNITUDE:
            raise DivergenceError(
                f"the run diverged: {name} reached {largest:.3g}. "
                "A step may be too large, or the payoff may have no maximum"
            )
    checked: Array = action if batch else action[None]
    return checked
