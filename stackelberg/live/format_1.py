"""Sessions of release 0.1.0, which pickled the running leader and kept only the rounds as data.

The pickle is opened with inert stand-ins for the classes of that release. The attribute names here
are that release's, and never change.
"""

import io
import pickle
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from gymnasium.spaces import Box

import stackelberg
from stackelberg import agents
from stackelberg.commitments import schedules
from stackelberg.core.boxes import Clip
from stackelberg.core.errors import InputError
from stackelberg.incentive.game import MAX_TRAJECTORIES
from stackelberg.live import own_code
from stackelberg.live.recipes import public

_EXTENDED = ("Leader", "Game", "Cost")
"""The classes that users' own ones extend, and which are therefore real."""


class _Old:
    """An object of that release: its class's name, its attributes, and any tuple's entries."""

    lost = ""

    def __new__(cls, *entries: Any, **_: Any) -> "_Old":
        old = super().__new__(cls)
        vars(old)["entries"] = entries
        return old

    def __init__(self, *_: Any, **__: Any) -> None: ...

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "stackelberg":
            real = name in (*_EXTENDED, "InputError", "Outcome", "Exhibit")
            return getattr(stackelberg, name) if real else type(name, (_Old,), {})
        try:
            return super().find_class(module, name)
        except (ImportError, AttributeError):
            return type(name, (_Old,), {"lost": f"{module}.{name}"})


def migrate(
    path: object, record: dict[str, Any], members: Mapping[str, bytes], given: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The record in the present format, and the session's parts, of which some may be ``given``."""
    reader = _Unpickler(io.BytesIO(members["state.pickle"]))
    old = reader.load()
    # A session kept neither its seed nor its utility, but a leader that uses them holds them.
    everything: list[Any] = list(reader.memo.copy().values())
    own_code.with_script_globals(everything)
    held = [one for one in everything if type(one) is np.random.SeedSequence]
    seeds = [one.entropy for one in held if one.spawn_key == (1,)]
    seeds += [one._seeds[0] for one in everything if _is(one, "Streams")]
    utilities = [one._function for one in everything if _is(one, "Utility") and old._game is None]
    leader = old._leader.agent if _is(old._leader, "_Alone") else old._leader
    parts = {"response_space": old._response_space, **given}
    for name, part in (
        ("leader", leader),
        ("setting", old._game or old._space),
        ("utility", next(iter(utilities), None)),
    ):
        try:
            if name == "setting" and name not in parts:
                _drop_unused_doubt(old._game, parts["leader"])
            parts[name] = parts[name] if name in parts else _rebuilt(part)
        except LookupError as error:
            raise InputError(
                f"the {name} in {path} needs {error.args[0]}, which cannot be imported: "
                f"give it as LiveSession.load(path, {name}=...)"
            ) from None
    log, recommended = record["log"], None
    if log:
        last, project = np.array(log[-1]["announced"]), _rebuilt(old._project)
        batch = leader is old._leader
        # An edited leader may not understand its old state. Then the replay recommends.
        with suppress(AttributeError):
            x = _recommendation(leader, last[None] if batch else last, parts["leader"], project)
            recommended = project(np.reshape(x, last.shape).astype(float)).tolist()
    pending = None if old._pending is None else old._pending.tolist()
    more = {"rounds": old.rounds, "seed": next(iter(seeds), 0), "takeover": None}
    return record | more | {"pending": pending, "recommendation": recommended}, parts


def _drop_unused_doubt(game: Any, leader: Any) -> None:
    """Learners now refuse parts of ``robust``. Only a referee read them, and none is here."""
    if not _is(game, "IncentiveGame") or (robust := game.robust) is None:
        return
    scanning = leader.method == agents.ScanningDesign.method
    if scanning or (robust.models and isinstance(leader, agents.RewardLearningDesign)):
        robust.models = ()
        game.robust = robust if robust.temperatures and not scanning else None


def _is(one: object, *names: str) -> bool:
    return isinstance(one, _Old) and type(one).__name__ in names


def _rebuilt(old: Any) -> Any:
    """The present release's object for an old one."""
    if lost := getattr(old, "lost", ""):
        raise LookupError(lost)
    if type(old) in (list, tuple):
        return type(old)(map(_rebuilt, old))
    if isinstance(old, partial) and isinstance(old.func, type) and issubclass(old.func, _Old):
        made = "power_law" if old.func.__name__ == "_power" else "logarithmic_commitment"
        return getattr(schedules, made)(*_rebuilt(old.args))
    if isinstance(old, _Old) and own_code.is_ours(type(old)):
        return _built(old)
    if isinstance(old, partial):
        return partial(_defined(old.func), *old.args, **old.keywords)
    if isinstance(old, _Old | stackelberg.Game | stackelberg.Cost | stackelberg.Leader):
        return _own(old)
    return _defined(old)


def _own(old: Any) -> Any:
    """An object of a user's class, as that is defined now."""
    if issubclass(kind := _defined(type(old)), _Old):
        raise LookupError(kind.__name__)
    new, state = object.__new__(kind), vars(old)
    if (inherited := _as_base(old)) is not old:
        state = state | vars(_built(inherited))
    elif not isinstance(old, stackelberg.Leader):
        state = {name: _rebuilt(part) for name, part in state.items()}
    vars(new).update(state)
    return own_code.with_new_settings(new)


def _as_base(old: Any) -> Any:
    """If its class extends one of our finished classes, such as ``HiC``, an old one of that."""
    if (name := own_code.base(type(old)).__name__) in _EXTENDED:
        return old
    inherited = type(name, (_Old,), {})()
    vars(inherited).update(vars(old))
    return inherited


def _defined(old: Any) -> Any:
    """That release saved a copy of what a script defined. The running script's comes first."""
    if callable(old) and getattr(old, "__module__", None) == "__main__":
        return own_code.in_script(getattr(old, "__qualname__", ""), own_code.arity(old)) or old
    return old


def _built(old: _Old) -> Any:
    name = type(old).__name__
    if old.payment_map is not None:
        return _game_of_payments(old)
    match name:
        case "Clip":
            return Clip(Box(old.low, old.high, np.broadcast(old.low, old.high).shape, np.float64))
        case "Limits":
            from stackelberg.optimize.limits import Limits

            return Limits(old.low, old.high, old.budget, old.max_sites, old.sites)
        case "ContinuousGame":
            own, other = old.leader_utility, old.follower_utility
            slopes = own._given_x, own._given_y, other._given_y
            names = "leader_gradient_x", "leader_gradient_y", "follower_gradient_y"
            functions = _rebuilt([own._function, other._function])
            return _call(
                name,
                old,
                *functions,
                vectorized=own.vectorized,
                **dict(zip(names, slopes, strict=True)),
            )
        case "QuadraticGame":
            own, other = old.leader_utility.form, old.follower_utility.form
            return _call(name, old, own.matrix, own.vector, other.matrix, other.vector)
        case "Layout":
            return stackelberg.Layout(*old.entries)
        case "Features" if (old.states >= 0).all():
            places = zip(old.states.tolist(), old.actions.tolist(), strict=True)
            return [state if action < 0 else (state, action) for state, action in places]
        case "Features":
            return stackelberg.Features(old.matrix, old.names)
        case "_Posted":
            return stackelberg.L1Cost(0) + _rebuilt(old.function)
        case "_Sum":
            return _rebuilt(old.terms[0]) + _rebuilt(old.terms[1])
        case "HiC" if old.schedules:
            return _call("agents.HiC", old.schedules, start=old.start)
    return _call(name if hasattr(stackelberg, name) else f"agents.{name}", old)


def _call(name: str, old: _Old, *first: Any, **known: Any) -> Any:
    """Call a public name. Arguments that are not given are the old attributes of their names."""
    wanted = list(signature(public(name)).parameters)[len(first) :]
    arguments = {one: vars(old)[one] for one in wanted if one in vars(old)} | known
    return public(name)(*first, **{one: _rebuilt(value) for one, value in arguments.items()})


def _game_of_payments(old: _Old) -> Any:
    """Its limits are stated as they were, so that no new default changes them."""
    limits, terms = old.limits, {"cost": old.cost}
    for sign, instrument, part in old.payment_map._parts:
        able, kind = ("payable", "payment") if sign > 0 else ("tollable", "toll")
        terms |= {
            able: instrument,
            f"min_{kind}": limits.low[part],
            f"max_{kind}": limits.high[part],
        }
    if limits.budget < np.inf:
        terms["budget"] = limits.budget
    if limits.max_sites is not None:
        by_state = not np.array_equal(limits.sites, np.arange(len(limits.low)))
        terms["max_states" if by_state else "max_sites"] = limits.max_sites
    if old.observer is not None:
        return _call("InferenceGame", old, **terms)
    # The limit has come down since, and a live session samples no trajectories.
    shares, terms["trajectories"] = old.followers.shares, min(old.trajectories, MAX_TRAJECTORIES)
    return _call(
        "IncentiveGame.population", old, shares=shares, leader_reward=old.leader_rewards, **terms
    )


def _recommendation(old: Any, last: Any, present: Any, project: Any) -> Any:
    if getattr(old, "lost", ""):
        moved = object.__new__(type(present))
        vars(moved).update(vars(old))
        old = moved
    if not isinstance(old := _as_base(old), _Old):
        old.last_announcement = last
        return old.recommend()
    match type(old).__name__:
        case "HiC":
            return old.rule.x
        case "ResponseModel":
            return old.seeds[0].ascent.x
        case "RewardLearningDesign":
            return old.study.best
        case "AdaptiveDesign" if old.step is None and old.held.left > 1:
            return _best_so_far(old.prospect, project)
        case "FixedLeader" | "Identification":
            return last
    return old.x


def _best_so_far(search: _Old, project: Any) -> Any:
    """What the search of ``AdaptiveDesign`` recommended. An estimate is (value, cost, error, …)."""

    def end_of(climb: _Old) -> tuple[float, Any]:
        recent = [(x, *estimate.entries) for x, estimate in climb._recent]
        level, room = np.median([one[1] for one in recent[-3:]]), 4 * climb.steps + 10 * climb.least
        near = [
            (value, x)
            for x, value, _, error, _ in recent
            if value >= level - error / 2 and (np.abs(x - recent[-1][0]) <= room).all()
        ] or [max(((one[1], one[0]) for one in recent), key=lambda one: one[0])]
        return np.mean([one[0] for one in near]), project(np.mean([x for _, x in near], axis=0))

    phase = search._phase
    if phase is None:
        return search._start
    if not search._plan:
        value, x = end_of(phase)
        return x if value > search._unpaid.entries[0] else search._start
    known = [(estimate.entries[0], x) for x, estimate in search._peaks]
    for ray, seen in phase._rays or ():
        tried = [(amount, one.entries[0]) for amount, one in sorted(seen.items()) if one][1:]
        known += [(value, project(phase.origin + amount * ray)) for amount, value in tried]
    return max([*known, *map(end_of, search._climbs)], key=lambda one: one[0])[1]
