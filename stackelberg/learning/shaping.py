"""Potential-based shaping: the changes of a reward that no behaviour can reveal."""

from __future__ import annotations

from numpy.typing import ArrayLike

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.mdp.model import MDP


def shape_reward(mdp: MDP, reward: ArrayLike, potential: ArrayLike) -> Array:
    """``R(s,a) + γ·E[φ(s')] − φ(s)``, where the end of an episode has potential 0.

    A follower responds to every payment under the new reward as it did under the old one, so the
    best design stays the same (Ma et al. 2025, Theorem 4 and Corollary 1).
    """
    if not isinstance(mdp, MDP):
        raise InputError(f"mdp must be an MDP, not {mdp!r:.80}")
    phi = validate.array("potential", potential, (mdp.states,))
    return mdp.reward_table("reward", reward) + mdp.discount * mdp.expect(phi) - phi[:, None]
