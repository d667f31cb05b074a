"""A Markov game in which the leader commits to a policy: each of its actions is a lever."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Exhibit
from stackelberg.core.run import TracedRun
from stackelberg.core.text import counted
from stackelberg.core.validate import Array
from stackelberg.incentive.game import IncentiveGame
from stackelberg.incentive.lever import Lever
from stackelberg.incentive.robust import Robust
from stackelberg.mdp.dynamics import ROUNDING, checked_names, frozen
from stackelberg.mdp.model import MDP
from stackelberg.optimize.limits import Limits
from stackelberg.optimize.polytope import SLACK

MAX_ENTRIES = 100_000_000
"""The most entries of ``transitions`` that ``repeated`` builds."""
_MOST_DRAWN = 12


class MarkovGame(IncentiveGame):
    """Both players act at once in each state, and the follower knows the leader's policy.

    The rewards are ``[state, leader's action, follower's action]``, and ``transitions`` has the
    next state last. ``x`` is the leader's stationary policy, state by state, and may be given as
    ``[state, leader's action]``. The follower is softmax-optimal against it. The other arguments
    are as for an ``MDP`` and an ``IncentiveGame``.
    """

    def __init__(
        self,
        transitions: ArrayLike,
        leader_reward: ArrayLike,
        follower_reward: ArrayLike,
        initial: ArrayLike | None = None,
        discount: float = 0.95,
        temperature: float | None = None,
        *,
        terminal: Iterable[int | str] | ArrayLike = (),
        state_names: Iterable[object] | None = None,
        leader_actions: Iterable[object] | None = None,
        follower_actions: Iterable[object] | None = None,
        trajectories: int = 50,
        robust: Robust | None = None,
    ) -> None:
        moves = frozen(validate.array("transitions", transitions, (None,) * 4))
        states, choices = self.policy_shape = moves.shape[0], moves.shape[1]
        if moves.shape[3] != states:
            raise InputError(
                "transitions must be [state, leader's action, follower's action, next state], "
                f"but has shape {moves.shape}"
            )
        ours = validate.array("leader_reward", leader_reward, moves.shape[:3])
        theirs = validate.array("follower_reward", follower_reward, moves.shape[:3])
        if isinstance(robust, Robust) and robust.models:
            raise InputError("a MarkovGame is robust to temperatures only: leave out robust.models")
        self._tables = {"transitions": moves, "leader_reward": ours, "follower_reward": theirs}
        named = checked_names("leader_actions", leader_actions, choices)
        self.leader_actions = named or tuple(map(str, range(choices)))
        # The model's own rows are those of an even policy, so what x leaves of 1 is shared evenly.
        mdp = MDP(
            np.broadcast_to(np.eye(states)[:, None], (states, moves.shape[2], states)),
            initial,
            discount,
            terminal,
            state_names=state_names,
            action_names=checked_names("follower_actions", follower_actions, moves.shape[2]),
        )
        rows = self._checked_rows(moves, mdp)
        levers = [
            Lever(
                f"{self.leader_actions[b]!r} in state {mdp.state_label(s)!r}",
                None if mdp.terminal[s] else _by_action(s, rows[s, b]),
                leader_reward=_by_action(s, ours[s, b]),
                follower_reward=_by_action(s, theirs[s, b]),
            )
            for s, b in np.ndindex(states, choices)
        ]
        super().__init__(
            mdp.replace(transitions=rows.mean(axis=1)),
            ours.mean(axis=1),
            theirs.mean(axis=1),
            temperature,
            trajectories=trajectories,
            robust=robust,
            levers=levers,
        )
        self.payment_map.is_policy = True
        self.project = _OntoPolicies(self.limits, choices)

    @classmethod
    def repeated(
        cls,
        leader_payoff: ArrayLike,
        follower_payoff: ArrayLike,
        discount: float = 0.95,
        temperature: float | None = None,
        *,
        leader_actions: Iterable[object] | None = None,
        follower_actions: Iterable[object] | None = None,
        **options: Any,
    ) -> Self:
        """A matrix game played again and again. A state is the start, or the last pair of moves."""
        ours = validate.array("leader_payoff", leader_payoff, (None, None))
        theirs = validate.array("follower_payoff", follower_payoff, ours.shape)
        states, (rows, columns) = 1 + ours.size, ours.shape
        validate.whole("states² × pairs of moves", states**2 * ours.size, high=MAX_ENTRIES)
        first = checked_names("leader_actions", leader_actions, rows) or range(rows)
        second = checked_names("follower_actions", follower_actions, columns) or range(columns)
        return cls(
            np.broadcast_to(
                np.eye(states)[1:].reshape(rows, columns, -1), (states, *ours.shape, states)
            ),
            np.broadcast_to(ours, (states, *ours.shape)),
            np.broadcast_to(theirs, (states, *ours.shape)),
            0,
            discount,
            temperature,
            state_names=["start", *(f"after {one}, {other}" for one in first for other in second)],
            leader_actions=first,
            follower_actions=second,
            **options,
        )

    def _checked_rows(self, moves: Array, mdp: MDP) -> Array:
        """The transitions, rescaled to sum to 1. Those of a terminal state may be empty."""

        def place(state: int, ours: int, theirs: int, *_: int) -> str:
            return (
                f"transitions of state {mdp.state_label(state)}, leader's action "
                f"{self.leader_actions[ours]}, follower's action {mdp.action_label(theirs)}"
            )

        for at in np.argwhere(moves < 0)[:1].tolist():
            raise InputError(f"{place(*at)} hold {moves[tuple(at)]:g}, which is not a probability")
        sums = moves.sum(axis=3)
        wrong = (np.abs(sums - 1) > ROUNDING) & ~(mdp.terminal[:, None, None] & (sums == 0))
        for at in np.argwhere(wrong)[:1].tolist():
            raise InputError(f"{place(*at)} sum to {sums[tuple(at)]:g}, not 1")
        rows: Array = moves / np.where(mdp.terminal[:, None, None], np.inf, sums)[..., None]
        return rows

    def recipe(self) -> tuple[str, dict[str, Any]]:
        given = {name: getattr(self.mdp, name) for name in ("initial", "discount", "terminal")}
        given |= {"state_names": self.mdp.state_names, "follower_actions": self.mdp.action_names}
        names = "temperature", "leader_actions", "trajectories", "robust"
        return "MarkovGame", self._tables | given | {name: getattr(self, name) for name in names}

    def checked(self, x: ArrayLike) -> Array:
        """Each state's chances must sum to 1 up to rounding, and are rescaled."""
        given = validate.array("x", x)
        flat = given.ravel() if given.shape == self.policy_shape else given
        policy = validate.array("x", flat, self.leader_space.shape).reshape(self.policy_shape)
        sums = policy.sum(axis=1)
        for state in np.flatnonzero(np.abs(sums - 1) > ROUNDING)[:1]:
            raise InputError(
                f"x must be a policy, but its chances in state {self.mdp.state_label(state)} "
                f"sum to {sums[state]:g}, not 1"
            )
        return super().checked((policy / sums[:, None]).ravel())

    def policy(self, x: ArrayLike) -> Array:
        """``x`` as ``[state, leader's action]``."""
        return self.checked(x).reshape(self.policy_shape)

    def gradient(self, x: ArrayLike) -> Array:
        """An entry is the slope of ``value`` as its action gains on the state's others alike."""
        slopes = super().gradient(x).reshape(self.policy_shape)
        centred: Array = slopes - np.vecdot(self.policy(x), slopes)[:, None]
        return centred.ravel()

    def measures(self, x: Array) -> dict[str, Any]:
        return {"follower_value": self.follower_values(x)}

    def outline(self) -> str:
        states, choices = self.policy_shape
        return f"{counted(states, 'state')}, {choices:,} by {self.mdp.actions:,} actions"

    def design_table(self, x: Array) -> dict[str, Any]:
        states, actions = np.unravel_index(used := np.flatnonzero(x), self.policy_shape)
        return {
            "state": list(map(self.mdp.state_label, states)),
            "action": [self.leader_actions[i] for i in actions],
            "chance": x[used],
        }

    def doing_nothing(self) -> tuple[str, Array]:
        return "an even mix of actions", np.full(self.leader_space.shape, 1 / self.policy_shape[1])

    def exhibits(self, result: TracedRun) -> list[Exhibit]:
        mdp, response = self.mdp, self.followers.respond(result.strategy)
        states = np.array([mdp.state_label(state) for state in range(mdp.states)])
        names = [f"leader: {one}" for one in self.leader_actions]
        names += [f"follower: {mdp.action_label(action)}" for action in range(mdp.actions)]
        chances = np.hstack([self.policy(result.strategy), response.policies[0]])
        columns = {"state": states, "visits": response.occupancies[0].sum(axis=1)}
        shown = np.sort(np.argsort(-columns["visits"], kind="stable")[:_MOST_DRAWN])
        picture: dict[str, Any] = {
            "panel": [""],
            "row": states[shown],
            "column": names[:_MOST_DRAWN],
        }
        picture |= {
            "values": chances[None, shown, :_MOST_DRAWN].round(3),
            "note": "The chance of each action",
        }
        return [
            Exhibit("policies", "table", columns | dict(zip(names, chances.T, strict=True))),
            Exhibit("chances", "heat_map", picture),
        ]


class _OntoPolicies:
    """The projection onto a simplex for each state. It does not refer to the game."""

    def __init__(self, limits: Limits, choices: int) -> None:
        self.limits, self.choices = limits, choices

    def __call__(self, x: ArrayLike) -> Array:
        within = self.limits(x)
        policies = within.reshape(-1, self.choices)
        left = 1 - policies.sum(axis=1, keepdims=True)
        policies += np.where(left > SLACK, left, 0.0) / self.choices
        return policies.reshape(within.shape)


def _by_action(state: int, entries: Array) -> dict[tuple[int, int], Any]:
    return {(state, action): entry for action, entry in enumerate(entries)}
