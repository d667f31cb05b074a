"""The best policy to commit to in a repeated matrix game, which may react to the last round.

The payoffs are a file as for own_matrix. By default it is the prisoner's dilemma, in which the
leader comes to extort the follower.
"""

from pathlib import Path

from stackelberg import InputError, MarkovGame, MatrixGame, Pairing
from stackelberg.agents import GradientDesign, SoftmaxFollower


def scenario(
    payoffs: Path = Path(__file__).parent / "data" / "dilemma.csv",
    follower_payoffs: Path | None = None,
    discount: float = 0.9,
    temperature: float = 0.05,
    effort: float = 1.0,
    rounds: int = 1,
) -> Pairing:
    stage = MatrixGame.from_file(payoffs, follower_payoffs)
    if len(stage.leader_payoff) > 1:
        raise InputError(f"{payoffs} has several types of follower, and a repeated game takes one")
    game = MarkovGame.repeated(
        stage.leader_payoff[0],
        stage.follower_payoff[0],
        discount,
        temperature,
        leader_actions=stage.leader_actions,
        follower_actions=stage.follower_actions,
    )
    return Pairing(game, GradientDesign(effort=effort), SoftmaxFollower(), rounds)
