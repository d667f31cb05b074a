"""A tax on a shared fishery, set while the boats learn. The best tax has them cast six nets in all.

``nash_value`` is what the recommended tax earns in the boats' exact equilibrium.
"""

from stackelberg import Pairing
from stackelberg.agents import HiC, QLearner
from stackelberg.simulated.examples import FisheryGame

SEEDS = 2


def scenario(boats: int = 3, damage: float = 6.0, rounds: int = 2_000) -> Pairing:
    """damage: what each net costs the leader. A round is a season of five days."""
    return Pairing(FisheryGame(boats, damage), HiC(), QLearner(), rounds)
