"""A leader against a follower outside the simulator: a person, a live system or a program."""

from __future__ import annotations

import copy
import hashlib
import json
import os
import sys
import uuid
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import ArrayLike

from stackelberg.continuous.briefing import ContinuousBriefing
from stackelberg.continuous.utility import Function, Utility
from stackelberg.core import validate
from stackelberg.core.agent import Leader, Round
from stackelberg.core.boxes import Clip, flat_box, inside, units
from stackelberg.core.briefing import LeaderBriefing
from stackelberg.core.env import MAX_ROUNDS, StackelbergEnv
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.roster import LEADER_ID
from stackelberg.core.seats import check_needs, first_seed, seat
from stackelberg.core.software import file_digest, installed
from stackelberg.core.stage import MAX_MAGNITUDE, checked_action
from stackelberg.core.streams import LEADER, Streams
from stackelberg.core.validate import Array
from stackelberg.core.version import VERSION
from stackelberg.live import recipes, rewards, storage, takeover

File = str | os.PathLike[str]

_SNAPSHOT = "snapshot.pickle"
_SAME = 1e-7
"""A replayed announcement counts as the logged one within this share of the box's width."""
_NEAR = 0.01
"""A leader that takes over goes on from the recommendation if it is within this share of it."""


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
        _saved: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(leader, Leader):
            raise InputError(f"leader must be an instance of a Leader, not {leader!r:.80}")
        self.rounds = validate.whole("rounds", rounds, high=MAX_ROUNDS)
        self._seed = validate.whole("seed", seed, low=0)
        if not isinstance(setting, Game):
            setting = flat_box("setting", setting)
        elif response_space is not None or utility is not None:
            raise InputError("response_space and utility go with a Box; a game has its own")
        if response_space is not None:
            response_space = flat_box("response_space", response_space)
        if utility is not None and (response_space is None or not callable(utility)):
            raise InputError("utility must be a function of (x, y), and needs response_space")
        self._parts: dict[str, Any] = {"leader": copy.deepcopy(leader), "setting": setting}
        self._parts |= {"response_space": response_space, "utility": utility}
        self._id, self._fault = uuid.uuid4().hex, ""
        self._pending: Array | None = None
        self._takeover: dict[str, Any] | None = None
        """The ``round`` in which the present leader took over, ``from`` where, in which ``way``."""
        self._recommended: Any = None
        """From a save, until the next round is observed."""
        self._recent: list[list[float]] = []
        """The utility and the reward of the last rounds, if the leader goes by a utility."""
        self.log: list[dict[str, Any]] = []
        """For each round so far, what was ``announced``, the ``response`` and the ``reward``."""
        if _saved is None:
            self._take_over([])
        else:
            self._restore(_saved)

    def _briefing(self, played: int = 0) -> LeaderBriefing:
        """What a leader is told who takes over after so many rounds."""
        leader, setting, box, utility = self._parts.values()
        rounds = max(1, self.rounds - played)
        if isinstance(setting, Game):
            env = StackelbergEnv(setting, rounds, coupled=leader.coupled, batch=1)
            observations, infos = env.reset(seed=[self._seed])
            briefing: Any = infos[LEADER_ID]["briefing"]
            self._seen = observations[LEADER_ID]
        else:
            briefing = ContinuousBriefing(
                action_space=setting, rounds=rounds, project=Clip(setting)
            )
            self._seen = {"announced": Clip(setting)(np.zeros((1, *setting.shape)))}
            if box is not None:
                briefing.response_space = box
                self._seen["response"] = Clip(box)(np.zeros((1, *box.shape)))
            if utility is not None:
                briefing.utility = Utility("leader", utility, setting, box)
        extras = setting.extras if isinstance(setting, Game) else ()
        check_needs(leader, briefing, [*self._seen, *extras])
        known = vars(briefing).get("utility") if utility or "utility" in leader.needs else None
        self._utility = known if isinstance(known, Utility) else None
        self._space, self._project = briefing.action_space, briefing.project
        return cast(LeaderBriefing, briefing)

    @property
    def finished(self) -> bool:
        """Whether the planned rounds are over, or the leader has stopped."""
        stopped = self._pending is None and bool(np.all(self._leader.finished))
        return len(self.log) >= self.rounds or stopped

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
        reward = validate.number("reward", reward, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        entry = {"announced": self._pending, "response": response, "reward": reward}
        seen = self._round(entry)
        plain = json.loads(json.dumps(entry, default=lambda part: np.asarray(part).tolist()))
        recent = self._recent
        for pair in self._utilities([plain]):
            recent = rewards.compared(recent, pair, getattr(self._parts["setting"], "noise", 0.0))
        if self._takeover and self._takeover["round"] > len(self.log):
            self._take_over([*map(self._logged, self.log), seen])
        else:
            self._learn(seen)
        self.log.append(plain)
        self._recent = recent
        self._pending = self._recommended = None
        self._close()

    def recommend(self) -> Array:
        """The strategy to use if learning stopped now."""
        if not self.log:
            raise InputError("there is no recommendation before the first round has been observed")
        if self._fault:
            raise InputError(f"the leader's result cannot be trusted: {self._fault}")
        if self._recommended is not None:
            return np.array(self._recommended)
        # A leader that had to start afresh is heeded once it has had as many rounds as the last.
        how = self._takeover or {}
        if how.get("way") == "afresh" and len(self.log) < 2 * how["round"]:
            return np.array(how["from"])
        self._leader.last_announcement = np.array([self.log[-1]["announced"]])
        return self._point("the leader's recommendation", self._leader.recommend())

    def report(self) -> Mapping[str, Any]:
        """What the leader's own ``report`` says now."""
        return first_seed(self._leader.report())

    def save(self, path: File) -> None:
        """Write the session whole or not at all. Only an earlier state of itself is replaced."""
        members: dict[str, bytes] = {}
        code = self._snapshot(members)
        record = {
            "version": VERSION,
            "id": self._id,
            "rounds": self.rounds,
            "seed": self._seed,
            **{name: recipes.encode(part, members) for name, part in self._parts.items()},
            "log": self.log,
            "pending": None if self._pending is None else self._pending.tolist(),
            "recommendation": self.recommend().tolist() if self.log and not self._fault else None,
            "takeover": self._takeover,
            "recent": self._recent,
            "code": code,
        }
        storage.write(Path(path), storage.Saved(record, members))

    @classmethod
    def load(
        cls,
        path: File,
        *,
        leader: Leader | None = None,
        setting: Box | Game | None = None,
        utility: Function | None = None,
    ) -> Self:
        """Go on from a save of this or an earlier release. It runs code: load only what you trust.

        The keywords replace what was saved, as is needed if your own code has moved.
        """
        record, members = storage.read(Path(path))
        given = {"leader": leader, "setting": setting, "utility": utility}
        parts: dict[str, Any] = {name: part for name, part in given.items() if part is not None}
        if record["format"] == 1:
            from stackelberg.live.format_1 import migrate

            record, parts = migrate(path, record, members, parts)
        elif not parts and record["code"]["software"] == _software():
            # Any failure here only means that the user's code is not as it was.
            with suppress(Exception):
                same = recipes.decode({"pickle": _SNAPSHOT, "python": recipes.PYTHON}, members)
                if same._snapshot(dict(members)) == record["code"]:
                    return same  # type: ignore[no-any-return]
        for name in {*given, "response_space"} - parts.keys():
            try:
                parts[name] = recipes.decode(record[name], members)
            except Exception as error:
                raise InputError(
                    f"the {name} in {path} cannot be built again ({error}): "
                    f"give it as LiveSession.load(path, {name}=...)"
                ) from error
        try:
            return cls(rounds=record["rounds"], seed=record["seed"], _saved=record, **parts)
        except Warning:
            raise
        except Exception as error:
            raise InputError(
                f"the rounds in {path} cannot be replayed ({type(error).__name__}: {error}): mend "
                "that, or give LiveSession.load another leader=, setting= or utility="
            ) from error

    @staticmethod
    def read_log(path: File) -> list[dict[str, Any]]:
        """The rounds of a save, from plain JSON and without running any code."""
        log: list[dict[str, Any]] = storage.read(Path(path), whole=False).record["log"]
        return log

    def _restore(self, record: Mapping[str, Any]) -> None:
        """Replay the rounds to the leader. If it now plays otherwise, it takes over instead."""
        self._id, self.log, self._takeover = record["id"], record["log"], record["takeover"]
        self._recommended, past = record["recommendation"], [*map(self._logged, self.log)]
        announced = [entry["announced"] for entry in self.log]
        if record["pending"] is not None:
            self._pending = np.array(record["pending"])
            announced.append(record["pending"])
        first = self._takeover["round"] if self._takeover else 0
        self._take_over(past[:first])
        self._recent = record.get("recent", self._utilities(self.log[-rewards.MEMORY :]))
        for played in range(first, len(announced)):
            x = self._point("the leader's action", self._leader.act(self._seen))
            if not self._within(_SAME, x, announced[played]):
                self._takeover = {
                    "round": len(announced),
                    "from": self._recommended or announced[-1],
                }
                outcome = (
                    "it goes on from the last recommendation"
                    if self._carry_over(past)
                    else "it starts afresh. To go on from the last recommendation, it needs a "
                    "start argument or a resume method"
                )
                warnings.warn(
                    f"{self._leader.method} no longer announces what it did in round {played + 1}. "
                    f"The rounds are kept, and {outcome}",
                    stacklevel=4,
                )
                break
            if played < len(past):
                self._learn(past[played])
        # Within one release, another recommendation from the same rounds is the user's own edit.
        if not self._takeover and record.get("code", {}).get("software") == _software():
            self._recommended = None
        with suppress(Exception):  # ``recommend`` raises it.
            self._close()

    def _carry_over(self, past: list[Round]) -> bool:
        """Take over in the first way that is seen to keep the progress. Return whether one does."""
        how = cast(dict[str, Any], self._takeover)
        carried, learns = takeover.resumes_itself(self._parts["leader"]), True
        for how["way"] in () if carried else ("start", "teach", "place"):
            with suppress(Exception):  # Rounds that a leader did not choose may be its undoing.
                # One that never moves, such as ``FixedLeader``, is where the user wants it.
                learns = learns and self._take_over(past)
                if carried := learns and self._is_at(how["from"]):
                    break
        else:
            how["way"] = "afresh" if learns and not carried else "start"
        self._take_over(past)
        return carried

    def _is_at(self, strategy: ArrayLike) -> bool:
        """Whether the leader would announce or recommend about this. It uses the leader up."""
        leader = self._leader
        x = leader.last_announcement = leader.act(self._seen)
        return self._within(_NEAR, x, strategy) or self._within(_NEAR, leader.recommend(), strategy)

    def _within(self, share: float, x: ArrayLike, other: ArrayLike) -> bool:
        return np.allclose(x, other, rtol=0, atol=share * units(self._space))

    def _take_over(self, past: list[Round]) -> bool:
        """Seat the leader after these rounds. False means that it was taught and never moved."""
        how, rng, moved = self._takeover or {"way": "teach"}, Streams([self._seed], LEADER), True
        if how.get("way") == "teach":
            self._leader = seat(self._parts["leader"], self._briefing(), rng)
            moved = takeover.teach(self._leader, self._seen, past)
        else:
            briefing, strategy = self._briefing(how["round"]), np.array(how["from"])
            self._leader = seat(self._parts["leader"], briefing, rng, strategy, past)
            if how.get("way") == "place":
                takeover.place(self._leader, self._seen, strategy)
        self._seen = past[-1][0] if past else self._seen
        return moved

    def _logged(self, entry: dict[str, Any]) -> Round:
        """Release 0.1.0 took a reading of 1.7 for 1, and logged it as it was given."""
        game = self._parts["setting"]
        if getattr(type(game), "observation_of", None) is Game.observation_of:
            (space,) = game.observed().values()
            entry = entry | {"response": np.array(entry["response"]).astype(space.dtype)}
        return self._round(entry)

    def _round(self, entry: Mapping[str, Any]) -> Round:
        """What the leader observes of an entry of the log, as a batch of one."""
        setting, box, response = (
            self._parts["setting"],
            self._parts["response_space"],
            entry["response"],
        )
        seen = {"announced": np.array(entry["announced"])}
        if isinstance(setting, Game):
            seen |= setting.observation_under(seen["announced"], response)
        elif box is not None:
            seen["response"] = inside("response", response, box)
        elif response is not None:
            raise InputError("a response was given, but the session has no response_space")
        batch = {k: v[np.newaxis] if isinstance(v, np.ndarray) else [v] for k, v in seen.items()}
        return batch, np.array([entry["reward"]])

    def _learn(self, seen: Round) -> None:
        self._leader.observe({name: part.copy() for name, part in seen[0].items()}, seen[1])
        self._seen = seen[0]

    def _close(self) -> None:
        if self.finished:
            try:
                self._leader.end()
            except Exception as error:
                self._fault = str(error) or type(error).__name__
                raise

    def _point(self, name: str, action: ArrayLike) -> Array:
        point: Array = self._project(checked_action(name, action, self._space, 1))[0]
        return point

    def _utilities(self, entries: list[dict[str, Any]]) -> list[list[float]]:
        """For each of these rounds where the leader's utility is defined, that and the reward."""
        pairs = []
        for entry in entries if self._utility else ():
            x, y = (np.array(entry[key], float).reshape(1, -1) for key in ("announced", "response"))
            if self._utility and np.isfinite(value := self._utility.where_defined(x, y)[0]):
                pairs.append([float(value), entry["reward"]])
        return pairs

    def _snapshot(self, members: dict[str, bytes]) -> dict[str, Any]:
        """Add the snapshot to ``members``, and return what it depends on."""
        members[_SNAPSHOT], own = recipes.snapshot(self, members)
        modules = {kind.__module__ for kind in type(self._parts["leader"]).__mro__} - {"__main__"}
        files = (getattr(sys.modules.get(name), "__file__", None) for name in sorted(modules))
        return {
            "software": _software(),
            "leader": [file_digest(Path(f)) for f in files if f],
            "own": own,
            # The constants and the data that a utility reads are not in its code.
            "utility": self._utilities(self.log[-rewards.MEMORY :]),
        }


@cache
def _software() -> str:
    return hashlib.sha256(json.dumps(installed(), sort_keys=True).encode()).hexdigest()
