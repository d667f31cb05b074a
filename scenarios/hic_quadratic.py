"""A leader learns the Stackelberg equilibrium of a random quadratic game from its own payoffs."""

from stackelberg import Pairing, QuadraticGame
from stackelberg.agents import GradientFollower, HiC
from stackelberg.commitments.schedules import logarithmic_commitment, power_law

SEEDS = 8


def scenario(
    dim: int = 2,
    noise: float = 0.0,
    rounds: int = 10_000,
    follower_step: float = 0.1,
    instance: int = 0,
    published: bool = False,
) -> Pairing:
    """Both players have ``dim`` coordinates. ``instance`` picks the game; seeds pick the starts.

    ``published=true`` runs Hi-C's own update in place of our trust-region search.
    """
    game = QuadraticGame.random(leader_dim=dim, follower_dim=dim, seed=instance, noise=noise)
    follower = GradientFollower(step=follower_step)
    if not published:
        return Pairing(game, HiC(), follower, rounds)
    # Convergence asks that Σα = ∞, Σ(α/δ)² < ∞ and δ → 0, with commitments that grow as log n.
    perturbation = power_law(2.0, 0.1)
    leader = HiC(
        step=power_law(0.6 / dim, 0.65),
        perturbation=perturbation,
        commitment=logarithmic_commitment(perturbation, (1 - follower_step) ** 2, diameter=10),
        payoff_average=0.9,
        burn_in=10,
    )
    return Pairing(game, leader, follower, rounds)
