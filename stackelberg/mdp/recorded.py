"""Episodes that a user saw outside the simulator."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Indices
from stackelberg.mdp.episodes import Episodes
from stackelberg.mdp.model import MDP


def recorded_episodes(mdps: Sequence[MDP], given: Any) -> Episodes:
    """Episodes from lists of ``(state, action)`` steps, by number or by name.

    One that was cut short closes with the bare state that it had reached. Every step must be
    possible in one of the models.
    """
    listed = list(given) if _is_list(given) else []
    if not listed:
        raise InputError(f"response must be a list of episodes, not {given!r:.80}")
    mdp, parts = mdps[0], []
    for number, episode in enumerate(listed):
        steps, reached = list(episode) if _is_list(episode) else [], -1
        if steps and not _is_list(steps[-1]):
            reached = mdp.state_index(steps.pop(), f"the last state of episode {number}")
        if not steps:
            raise InputError(f"episode {number} has no steps: it is {episode!r:.80}")
        pairs = [_pair(mdp, f"episode {number}, step {i}", step) for i, step in enumerate(steps)]
        states, actions = np.array(pairs, dtype=np.intp).T
        parts.append(Episodes(states, actions, np.r_[states[1:], reached], np.r_[0, len(steps)]))
    episodes = Episodes.join(parts)
    steps_taken = episodes.states, episodes.actions, episodes.next_states
    for row in np.flatnonzero(~np.any([possible(one, *steps_taken) for one in mdps], axis=0))[:1]:
        state, action, after = (column[row] for column in steps_taken)
        raise InputError(
            f"episode {episodes.owners[row]}, step {episodes.steps[row]}: "
            f"{mdp.place(state * mdp.actions + action)} cannot "
            + (
                f"lead to state {mdp.state_label(after)}"
                if after >= 0
                else "end an episode. If it was cut short, add the state that it had reached"
            )
        )
    return episodes


def possible(mdp: MDP, states: Indices, actions: Indices, after: Indices) -> NDArray[np.bool_]:
    """Whether the model allows each step. ``after`` is the next state, or -1 for the end."""
    moving = mdp.transitions[states * mdp.actions + actions, np.maximum(after, 0)]
    chances = np.where(after < 0, mdp.ending[states, actions], moving)
    allowed: NDArray[np.bool_] = mdp.available[states, actions] & (chances > 0)
    return allowed


def _is_list(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)


def _pair(mdp: MDP, where: str, step: Any) -> tuple[int, int]:
    pair = tuple(step) if _is_list(step) else ()
    if len(pair) != 2:
        raise InputError(f"{where} must be a (state, action) pair, not {step!r:.80}")
    return (
        mdp.state_index(pair[0], f"the state of {where}"),
        mdp.action_index(pair[1], f"the action of {where}"),
    )
