"""Refusing, at discount 1, levers under which an episode might never end."""

from collections.abc import Callable, Sequence

import numpy as np

from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array, Mask
from stackelberg.incentive.world import World
from stackelberg.mdp.finite import check_finite, patient_values
from stackelberg.mdp.reach import endless_pairs, trapped_states
from stackelberg.optimize.mixed_limits import MixedLimits

_MOST_CASES = 2000
"""After so many sets of levers that could not be cleared at once, the game is refused unproven."""

Fault = tuple[str, Mask]
"""What goes wrong, and the rows that may be to blame."""


def check_levers(
    world: World,
    limits: MixedLimits,
    names: Sequence[str],
    reward: Array,
    changes: Array,
    temperature: float,
) -> None:
    """Raise if levers that the limits allow together leave no way out, or make a cycle pay.

    ``reward`` is the most that the follower can be paid, and ``changes`` is what each row adds.
    """
    mixture, mdp = world.mixture, world.mixture.mdp
    rows = mixture.pairs, mixture.rows, mixture.ending

    def shut_in(usable: Mask, forced: Mask) -> Fault | None:
        trapped, closing = trapped_states(mdp, rows, usable, forced)
        for state in np.flatnonzero(trapped)[:1]:
            return f"no episode would end from state {mdp.state_label(state)}", closing
        return None

    def lured(usable: Mask, forced: Mask) -> Fault | None:
        weights = mixture.best(
            lambda model, table: patient_values(model, table, temperature),
            reward,
            changes,
            usable,
            forced,
        )[0]
        model = mixture.model(weights)
        try:
            check_finite(model, reward + mixture.table(weights * changes), temperature)
        except InputError as error:
            return str(error), (weights > 0) & endless_pairs(model).flat[mixture.pairs]
        return None

    for fault_of in (shut_in, lured):
        _refuse(fault_of, world, limits, names)


def _refuse(
    fault_of: Callable[[Mask, Mask], Fault | None],
    world: World,
    limits: MixedLimits,
    names: Sequence[str],
) -> None:
    """Branch and bound. The bound lets each pair take any row of a lever that could still come."""
    none = np.zeros(world.size, dtype=bool)
    cases = [(none, none)]
    for count in range(_MOST_CASES + 1):
        if not cases:
            return
        pulled, barred = cases.pop()
        # A lever that is pulled all the way leaves its pairs to no other.
        clashing = world.by_lever(world.at_rows(world.mixture.table(pulled[world.owners]))) > 0
        undecided = limits.addable(pulled) & ~barred & ~clashing
        if (fault := fault_of(undecided[world.owners], pulled[world.owners])) is None:
            continue
        suspects = world.by_lever(fault[1]) > 0
        if not (suspects & undecided).any() or count == _MOST_CASES:
            blamed = [repr(names[i]) for i in np.flatnonzero(suspects)[:8]]
            raise InputError(
                f"the lever{'s' * (len(blamed) > 1)} {', '.join(blamed)} could trap the follower "
                f"for ever at discount 1: {fault[0]}"
            )
        lever = np.arange(world.size) == (suspects & undecided).argmax()
        cases += [(pulled, barred | lever), (pulled | lever, barred)]
