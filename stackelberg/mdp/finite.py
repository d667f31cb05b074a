"""Refusing a problem at discount 1 whose values are not finite."""

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array
from stackelberg.mdp.model import MDP
from stackelberg.mdp.reach import endless_pairs, quickest_end
from stackelberg.mdp.soft import solve_soft

_PATIENCE = 1e-8


def patient_values(mdp: MDP, reward: Array, temperature: float) -> Array:
    """The soft values at a discount just below 1, which are finite whatever the cycles pay."""
    return solve_soft(mdp.replace(discount=1 - _PATIENCE), reward, temperature).value


def check_finite(mdp: MDP, reward: Array, temperature: float) -> None:
    """Raise, naming a state, unless every cycle is costly even with its entropy bonus."""
    if mdp.discount < 1:
        return
    quickest_end(mdp)
    endless = endless_pairs(mdp)
    inside = np.asarray(endless.any(axis=1))
    if not inside.any():
        return
    # Near discount 1, (1 − γ)·V is the best gain for each step of a follower kept on the cycles.
    kept = mdp.replace(terminal=~inside, available=endless | ~inside[:, None])
    gain = _PATIENCE * patient_values(kept, reward, temperature)
    state = int(np.where(inside, gain, -np.inf).argmax())
    if gain[state] >= -10 * _PATIENCE * np.abs(reward[endless]).mean():
        raise InputError(
            f"at discount 1 the follower can earn for ever from state {mdp.state_label(state)}: "
            f"{max(gain[state], 0):.3g} a step, with its entropy bonus and the largest payments "
            "allowed. Lower the discount, the temperature or max_payment, or make the cycle costly"
        )
