"""Hi-C learns the Stackelberg equilibrium of a random quadratic game from its own payoffs."""

from stackelberg import Pairing, QuadraticGame
from stackelberg.agents import GradientFollower, HiC

SEEDS = 8


def scenario(
    dim: int = 2,
    noise: float = 0.0,
    rounds: int = 10_000,
    follower_step: float = 0.1,
    instance: int = 0,
) -> Pairing:
    """Both players have ``dim`` coordinates. ``instance`` picks the game; seeds pick the starts."""
    game = QuadraticGame.random(leader_dim=dim, follower_dim=dim, seed=instance, noise=noise)
    return Pairing(game, HiC(), GradientFollower(step=follower_step), rounds)
