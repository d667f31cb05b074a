"""The best commitment in a matrix game from your own CSV, .xlsx or Gambit .nfg file, by name.

The leader's actions go down the side and the follower's on top. Each cell holds both payoffs, as
"2, 1", or there is a grid for each player. Try leader=LearnToCommit rounds=300 too.
"""

from pathlib import Path

from stackelberg import MatrixGame, Pairing
from stackelberg.agents import BestResponse, OptimalCommitment


def scenario(
    payoffs: Path = Path(__file__).parent / "data" / "market.csv",
    follower_payoffs: Path | None = None,
    temperature: float = 0.0,
    margin: float = 0.0,
    time_limit: float | None = None,
    rounds: int = 1,
) -> Pairing:
    """margin: by how much the follower must prefer its response. time_limit: in seconds."""
    game = MatrixGame.from_file(payoffs, follower_payoffs, temperature=temperature)
    return Pairing(game, OptimalCommitment(margin, time_limit), BestResponse(), rounds)
