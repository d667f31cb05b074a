"""Starting an agent for a run. The loop always speaks in batches; a plain agent never hears it."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from stackelberg import validate
from stackelberg.agent import Agent, Leader, Observation
from stackelberg.briefing import Briefing
from stackelberg.errors import InputError
from stackelberg.streams import Streams
from stackelberg.validate import Array


def check_needs(agent: Agent, briefing: Briefing) -> None:
    """Refuse an agent that needs a field which its briefing lacks."""
    needs = (agent.needs,) if isinstance(agent.needs, str) else agent.needs
    for field in needs:
        if field not in briefing:
            raise InputError(
                f"{type(agent).__name__} needs {field!r}, which this game does not give it: "
                f"its briefing holds {', '.join(vars(briefing))}"
            )


def seat(agent: Agent, briefing: Briefing, rng: Streams) -> Any:
    """A fresh copy of the agent that has begun. It takes and gives a leading axis of seeds."""
    check_needs(agent, briefing)
    fresh = copy.deepcopy(agent)
    seated = fresh if fresh.batched else _Alone(fresh)
    seated.begin(briefing, rng)
    return seated


def reported(leader: Leader) -> Mapping[str, Any]:
    """The leader's report, checked to be a mapping."""
    report = leader.report()
    if not isinstance(report, Mapping):
        raise InputError(f"{type(leader).__name__}.report() must return a dict, not {report!r:.80}")
    return report


class _Alone(Leader):
    """Shows a plain leader or follower as a batch of one seed."""

    def __init__(self, agent: Any) -> None:
        self.agent = agent

    def begin(self, briefing: Briefing, rng: Streams) -> None:
        self.shape = briefing.action_space.shape
        self.agent.begin(briefing, rng.generators[0])

    def act(self, observation: Observation) -> Array:
        return self._batched("act", self.agent.act({k: v[0] for k, v in observation.items()}))

    def observe(self, observation: Observation, reward: Array) -> None:
        self.agent.observe({k: v[0] for k, v in observation.items()}, float(reward[0]))
        self.finished = getattr(self.agent, "finished", False)

    def end(self) -> None:
        self.agent.end()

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
