"""Carrying a session's progress over to a leader that did not play its earlier rounds."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np

from stackelberg.core.agent import Leader, Observation, Proxy, Round
from stackelberg.core.seats import first_seed
from stackelberg.core.validate import Array


def resumes_itself(leader: Leader) -> bool:
    """Whether it defines ``resume``. Otherwise it may or may not make use of a ``start``."""
    if type(leader).resume is Proxy.resume:
        return resumes_itself(vars(leader)["agent"])
    return type(leader).resume is not Leader.resume


def teach(leader: Any, seen: Observation, past: Sequence[Round]) -> bool:
    """Show a seated leader rounds that it did not choose. Return whether it ever moved by itself.

    Many leaders credit a reward to the attribute that ``act`` returned, and not to what was
    announced. That attribute is therefore set to the announcement.
    """
    agent, first, moved = _innermost(leader), None, False
    for observation, reward in past:
        action = agent.act(seen if agent.batched else first_seed(seen))
        first = np.ravel(action).copy() if first is None else first
        moved |= all(np.any(np.ravel(action) != x) for x in (first, seen["announced"][0]))
        for name in [name for name, value in vars(agent).items() if value is action]:
            vars(agent)[name] = observation["announced"].reshape(np.shape(action)).copy()
        leader.observe({name: part.copy() for name, part in observation.items()}, reward)
        seen = observation
    return moved


def place(leader: Any, seen: Observation, strategy: Array) -> None:
    """Put a seated leader at a strategy, by setting the attributes that hold where it begins."""
    agent, trial = _innermost(leader), copy.deepcopy(leader)
    trial.last_announcement = trial.act(seen)
    begins = np.ravel(trial.recommend())
    settings = inspect.signature(type(agent)).parameters
    for name, value in vars(agent).items():
        numeric = isinstance(value, float | list | np.ndarray) and name not in settings
        if numeric and np.array_equal(np.ravel(np.array(value, object)), begins):
            moved = strategy.reshape(np.shape(value)).copy()
            vars(agent)[name] = moved if isinstance(value, np.ndarray) else moved.tolist()


def _innermost(leader: Any) -> Any:
    return _innermost(leader.agent) if isinstance(leader, Proxy) else leader
