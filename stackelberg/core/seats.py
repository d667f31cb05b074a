"""Starting an agent for a run. The loop always speaks in batches; a plain agent never hears it."""

import copy
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from stackelberg.core import validate
from stackelberg.core.agent import Agent, Leader, Observation, Proxy, Round
from stackelberg.core.briefing import Briefing
from stackelberg.core.env import FOLLOWER_ID, LEADER_ID, briefings, observable
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.streams import Streams
from stackelberg.core.validate import Array


def check_needs(agent: Agent, briefing: Briefing, observed: Collection[str]) -> None:
    """Refuse an agent that needs what is neither in its briefing nor among its observations."""
    needs = (agent.needs,) if isinstance(agent.needs, str) else agent.needs
    for name in needs:
        if name not in briefing and name not in observed:
            raise InputError(
                f"{type(agent).__name__} needs {name!r}, which this game does not give it: its "
                f"briefing holds {', '.join(vars(briefing))}, and it observes {', '.join(observed)}"
            )


def check_pairing(game: Game, rounds: int, leader: Leader | None, follower: Agent | None) -> None:
    """Refuse either agent, if it is given, unless the game gives it what it needs."""
    told, seen = briefings(game, rounds, bool(leader and leader.coupled)), observable(game)
    for agent, role in ((leader, LEADER_ID), (follower, FOLLOWER_ID)):
        if agent is not None:
            check_needs(agent, told[role], seen[role])


def seat(agent: Agent, briefing: Briefing, rng: Streams, *earlier: Any) -> Any:
    """A fresh copy of the agent that has begun. It takes and gives a leading axis of seeds.

    Given the ``earlier`` strategy and rounds of a live session, a leader resumes instead.
    """
    fresh = copy.deepcopy(agent)
    seated: Any = fresh if fresh.batched else _Alone(fresh, briefing.action_space.shape)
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
