"""Starting an agent for a run. The loop always speaks in batches; a plain agent never hears it."""

import copy
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from stackelberg.core import validate
from stackelberg.core.agent import Agent, Follower, Leader, Observation, Proxy, Round
from stackelberg.core.briefing import Briefing
from stackelberg.core.env import StackelbergEnv, briefings, checked_roster
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.roster import LEADER_ID, Team
from stackelberg.core.streams import FOLLOWER, Streams
from stackelberg.core.validate import Array

Followers: TypeAlias = Follower | Sequence[Follower]
"""One for each of a game's followers, in order, or one that is copied for each."""
Lineup: TypeAlias = list[tuple[Team, Follower]]


def check_role(name: str, given: object, kind: type) -> None:
    if isinstance(given, type):
        raise InputError(f"{name} is the class {given.__name__}; give {given.__name__}()")
    if not isinstance(given, kind):
        raise InputError(f"{name} must be a stackelberg {kind.__name__}, not {given!r:.80}")


def lineup(game: Game, followers: Followers, without: int | None = None) -> Lineup:
    """Who plays each follower, ``without`` one perhaps. A crowd's equal agents form one team."""
    roster = checked_roster(game)
    places = [i for i in range(len(roster)) if i != without]
    listed = isinstance(followers, list | tuple)
    agents: Any = followers if listed else [followers] * len(places)
    if len(agents) != len(places):
        raise InputError(
            f"{len(agents)} followers were given for {len(places)} places in the game. Give one "
            "for each, or a single one to be copied"
        )
    teams: dict[object, tuple[list[int], Follower]] = {}
    kinds: dict[int, object] = {}
    for index, (place, agent) in enumerate(zip(places, agents, strict=True)):
        if id(agent) not in kinds:
            check_role(f"follower[{index}]" if listed else "follower", agent, Follower)
            kinds[id(agent)] = _kind(agent)
        key = kinds[id(agent)] if roster.alike and agent.batched else place
        teams.setdefault(key, ([], agent))[0].append(place)
    return [(Team(members, agent.anticipates), agent) for members, agent in teams.values()]


def _kind(agent: Agent) -> object:
    """It is equal for agents of one class whose settings are the same plain values."""
    settings = vars(agent).items()
    if all(
        value is None or np.isscalar(value) or inspect.isroutine(value) for _, value in settings
    ):
        return type(agent), *settings
    return type(agent), id(agent)


def check_needs(agent: Agent, briefing: Briefing, observed: Collection[str]) -> None:
    """Refuse an agent that needs what is neither in its briefing nor among its observations."""
    needs = (agent.needs,) if isinstance(agent.needs, str) else agent.needs
    for name in needs:
        if name not in briefing and name not in observed:
            raise InputError(
                f"{type(agent).__name__} needs {name!r}, which this game does not give it: its "
                f"briefing holds {', '.join(vars(briefing))}, and it observes {', '.join(observed)}"
            )


def check_pairing(game: Game, rounds: int, leader: Leader | None, followers: Lineup) -> None:
    """Refuse any of the agents, unless the game gives it what it needs."""
    roster, shared = checked_roster(game), ["announced", *game.extras]
    if roster.alike:
        followers = list({id(agent): (team, agent) for team, agent in followers}.values())
    told = briefings(game, rounds, bool(leader and leader.coupled), [team for team, _ in followers])
    if leader is not None:
        check_needs(leader, told[LEADER_ID], [*shared, *game.observed()])
    for team, agent in followers:
        check_needs(agent, told[team.name], [*shared, *roster.observed(team.members[0])])
        if agent.batched and not roster.batched:
            raise InputError(
                f"{type(agent).__name__} says batched = True, but the followers of a "
                f"{type(game).__name__} play one seed at a time"
            )


def seat_followers(
    env: StackelbergEnv,
    followers: Lineup,
    infos: Mapping[str, Mapping[str, Any]],
    seeds: Sequence[int],
) -> dict[str, Any]:
    """Each team's agent by name, begun with the briefing from the environment's ``reset``."""
    seated = {}
    for team, agent in followers:
        briefing, rng = infos[team.name]["briefing"], Streams(seeds, FOLLOWER, team.members)
        one = seat(agent, briefing, rng)
        seated[team.name] = _Seated(one, one if env.roster.batched else one.agent, rng)
    return seated


def seat(agent: Agent, briefing: Briefing, rng: Streams, *earlier: Any) -> Any:
    """A fresh copy of the agent that has begun. It takes and gives a leading axis of seeds.

    Given the ``earlier`` strategy and rounds of a live session, a leader resumes instead.
    """
    fresh = copy.deepcopy(agent)
    seated: Any = fresh if fresh.batched else _Alone(fresh, briefing.action_space.shape)
    if "hold" in briefing:
        seated = _Among(seated, briefing.hold)
    (seated.resume if earlier else seated.begin)(briefing, rng, *earlier)
    return seated


def reported(agent: Agent) -> Mapping[str, Any]:
    """The agent's report, checked to be a mapping."""
    report = agent.report()
    if not isinstance(report, Mapping):
        raise InputError(f"{type(agent).__name__}.report() must return a dict, not {report!r:.80}")
    return report


def first_seed(entries: Mapping[str, Any]) -> dict[str, Any]:
    """The entries of a batch of one, without its axis."""
    return {name: entry[0] for name, entry in entries.items()}


class _Seated(Proxy):
    """A follower with its random ``streams``. Its steps go straight to the ``player``."""

    def __init__(self, agent: Agent, player: Agent, streams: Streams) -> None:
        super().__init__(agent)
        self.streams = streams
        vars(self).update(act=player.act, observe=player.observe)


class _Among(Proxy):
    """Keeps the functions in a follower's briefing up to date with the others' last moves."""

    def __init__(self, agent: Agent, hold: Callable[[Observation], None]) -> None:
        super().__init__(agent)
        self.hold = hold

    def act(self, observation: Observation) -> Any:
        self.hold(observation)
        return self.agent.act(observation)

    def observe(self, observation: Observation, reward: Any) -> None:
        self.hold(observation)
        self.agent.observe(observation, reward)


class _Alone(Proxy):
    """Shows a plain leader or follower as a batch of one seed."""

    def __init__(self, agent: Agent, shape: tuple[int, ...]) -> None:
        super().__init__(agent)
        self.shape = shape

    def begin(self, briefing: Briefing, rng: Streams) -> None:
        super().begin(briefing, rng.generators[0])

    def resume(self, briefing: Briefing, rng: Any, strategy: Array, past: Sequence[Round]) -> None:
        past = [(first_seed(observation), float(reward[0])) for observation, reward in past]
        super().resume(briefing, rng.generators[0], strategy, past)

    def act(self, observation: Observation) -> Array:
        return self._batched("act", self.agent.act(first_seed(observation)))

    def observe(self, observation: Observation, reward: Array) -> None:
        super().observe(first_seed(observation), float(reward[0]))

    def recommend(self) -> Array:
        self.agent.last_announcement = self.last_announcement[0]
        return self._batched("recommend", self.agent.recommend())

    def report(self) -> Mapping[str, Any]:
        return {name: [entry] for name, entry in reported(self.agent).items()}

    def _batched(self, method: str, action: Any) -> Array:
        if type(action) is not np.ndarray or action.shape != self.shape:
            name = f"what {type(self.agent).__name__}.{method}() returns"
            action = validate.array(name, action, self.shape)
        batch: Array = action[None]
        return batch
