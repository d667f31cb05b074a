"""The best cover of the targets in your own CSV or .xlsx file, and patrols that give it.

The file has a row for each target: target, defender_covered, defender_uncovered, attacker_covered,
attacker_uncovered. Attackers of several types need the columns type and prior too.
"""

from pathlib import Path

from stackelberg import Pairing, SecurityGame
from stackelberg.agents import BestResponse, OptimalCommitment


def scenario(
    targets: Path = Path(__file__).parent / "data" / "port.csv",
    guards: int = 2,
    temperature: float = 0.0,
    margin: float = 0.0,
    time_limit: float | None = None,
    rounds: int = 1,
) -> Pairing:
    """margin: by how much an attacker must prefer its target. time_limit: in seconds."""
    game = SecurityGame.from_file(targets, guards, temperature=temperature)
    return Pairing(game, OptimalCommitment(margin, time_limit), BestResponse(), rounds)
