"""A leader against a follower outside the simulator: a person, a live system or a program."""

import json
import os
import pickle
import uuid
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import cloudpickle
import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg import validate
from stackelberg.agent import Leader
from stackelberg.boxes import Clip, flat_box, inside
from stackelberg.briefing import Briefing
from stackelberg.continuous.utility import Function, Utility
from stackelberg.env import LEADER_ID, MAX_MAGNITUDE, MAX_ROUNDS, StackelbergEnv, checked_action
from stackelberg.errors import InputError
from stackelberg.game import Game
from stackelberg.seats import seat
from stackelberg.streams import LEADER, Streams
from stackelberg.validate import Array
from stackelberg.version import VERSION

FORMAT = 1


class LiveSession:
    """Call ``announce``, put it to the follower, and give ``observe`` what came of it.

    Args:
        setting: the leader's ``Box``, or a game, of which only the leader's side is used.
        rounds: how many are planned. Leaders pace themselves by it.
        response_space: with a ``Box``, the follower's box, if its moves can be seen.
        utility: with both boxes, the leader's own function of ``(x, y)``, if it is known.
    """

    def __init__(
        self,
        leader: Leader,
        setting: Box | Game,
        rounds: int,
        *,
        response_space: Box | None = None,
        utility: Function | None = None,
        seed: int = 0,
    ) -> None:
        if not isinstance(leader, Leader):
            raise InputError(f"leader must be an instance of a Leader, not {leader!r:.80}")
        self.rounds = validate.whole("rounds", rounds, high=MAX_ROUNDS)
        seeds = [validate.whole("seed", seed, low=0)]
        self._game: Game | None = None
        self._response_space: Box | None = None
        if isinstance(setting, Game):
            if response_space is not None or utility is not None:
                raise InputError("response_space and utility go with a Box; a game has its own")
            env = StackelbergEnv(setting, rounds, coupled=leader.coupled, batch=1)
            observations, infos = env.reset(seed=seeds)
            self._game, self._seen = setting, observations[LEADER_ID]
            briefing = infos[LEADER_ID]["briefing"]
        else:
            briefing = self._brief(flat_box("setting", setting), response_space, utility)
        self._space, self._project = briefing.action_space, briefing.project
        self._leader = seat(leader, briefing, Streams(seeds, LEADER))
        self._pending: Array | None = None
        self._id = uuid.uuid4().hex
        self.log: list[dict[str, Any]] = []
        """For each round so far, what was ``announced``, the ``response`` and the ``reward``."""

    def _brief(self, space: Box, response_space: Box | None, utility: Function | None) -> Briefing:
        briefing = Briefing(action_space=space, rounds=self.rounds, project=Clip(space))
        self._seen = {"announced": Clip(space)(np.zeros((1, *space.shape)))}
        if response_space is not None:
            box = flat_box("response_space", response_space)
            briefing.response_space = self._response_space = box
            self._seen["response"] = Clip(box)(np.zeros((1, *box.shape)))
        if utility is not None:
            if response_space is None or not callable(utility):
                raise InputError("utility must be a function of (x, y), and needs response_space")
            briefing.utility = Utility("leader", utility, space, box)
        return briefing

    @property
    def finished(self) -> bool:
        """Whether the planned rounds are over, or the leader has stopped."""
        return len(self.log) >= self.rounds or bool(np.all(self._leader.finished))

    def announce(self) -> Array:
        """This round's strategy. It stays the same until ``observe`` is called."""
        if self._pending is None:
            if self.finished:
                raise InputError(f"this session is finished, after {len(self.log):,} rounds")
            self._pending = self._point("the leader's action", self._leader.act(self._seen))
        return self._pending.copy()

    def observe(self, reward: float, response: Any = None) -> None:
        """End the round. A call that is refused changes nothing, and can be made again."""
        if self._pending is None:
            raise InputError("nothing has been announced in this round: call announce() first")
        reward, seen = validate.number("reward", reward, -MAX_MAGNITUDE, MAX_MAGNITUDE), {}
        if self._game is not None:
            seen = self._game.observation_of(response)
        elif self._response_space is not None:
            seen = {"response": inside("response", response, self._response_space)}
        elif response is not None:
            raise InputError("a response was given, but the session has no response_space")
        entry = {"announced": self._pending, "response": response, "reward": reward}
        plain = json.loads(json.dumps(entry, default=lambda part: np.asarray(part).tolist()))
        self._seen = {
            name: one[np.newaxis] if isinstance(one, np.ndarray) else [one]
            for name, one in {"announced": self._pending, **seen}.items()
        }
        self._leader.observe({k: v.copy() for k, v in self._seen.items()}, np.array([reward]))
        self.log.append(plain)
        self._pending = None

    def recommend(self) -> Array:
        """The strategy to use if learning stopped now."""
        if not self.log:
            raise InputError("there is no recommendation before the first round has been observed")
        self._leader.last_announcement = np.array([self.log[-1]["announced"]])
        return self._point("the leader's recommendation", self._leader.recommend())

    def report(self) -> Mapping[str, Any]:
        """What the leader's own ``report`` says now."""
        return {name: entries[0] for name, entries in self._leader.report().items()}

    def _point(self, name: str, action: ArrayLike) -> Array:
        point: Array = self._project(checked_action(name, action, self._space, 1))[0]
        return point

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the session whole or not at all. Only an earlier state of itself is replaced."""
        path = Path(path)
        if not path.parent.is_dir():
            raise InputError(f"cannot save {path}: there is no folder {path.parent}")
        if path.exists():
            earlier = _record(path)
            if earlier["id"] != self._id or earlier["log"] != self.log[: len(earlier["log"])]:
                raise InputError(
                    f"{path} holds rounds that this session lacks; choose another file"
                )
        record = {"format": FORMAT, "version": VERSION, "id": self._id}
        state, draft = cloudpickle.dumps(self), path.with_name(f".{path.name}.{self._id}")
        with draft.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr("session.json", json.dumps(record | {"log": self.log}))
                archive.writestr("state.pickle", state)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Go on from a save. This unpickles the leader, so open only files that you trust."""
        saved_by = _record(path)["version"]
        if saved_by != VERSION:
            raise InputError(
                f"{path} holds a leader of stackelberg {saved_by}, and only that version can "
                "continue it. LiveSession.read_log reads its rounds in any version"
            )
        with zipfile.ZipFile(path) as archive:
            session: Self = pickle.loads(archive.read("state.pickle"))
        return session

    @staticmethod
    def read_log(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
        """The rounds of a save, from plain JSON and without running any code."""
        log: list[dict[str, Any]] = _record(path)["log"]
        return log


def _record(path: str | os.PathLike[str]) -> Any:
    try:
        with zipfile.ZipFile(Path(path)) as archive:
            return json.loads(archive.read("session.json"))
    except (OSError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a saved session: {error}") from None
