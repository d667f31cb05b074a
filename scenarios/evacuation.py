"""A crowd leaves a building, and a few payments steer it away from the smoke by the main door.

People mind each step and each other, so a route that is paid for fills up and loses its appeal.
"""

from stackelberg import Crowding, Grid, IncentiveGame, L1Cost, Pairing
from stackelberg.agents import GradientDesign, SoftmaxFollower

PLAN = """
    ###X###
    SS.~.SS
    SS.~.SS
    .#...#.
    X#...#X
"""
"""People start on S, and leave by X. The smoke is ~."""


def scenario(
    crowding: float = 1.0,
    cost: float = 0.3,
    temperature: float = 0.2,
    effort: float = 0.2,
    rounds: int = 1,
) -> Pairing:
    """crowding: what a step costs a person in a cell that everyone passes once."""
    grid = Grid(PLAN)
    game = IncentiveGame(
        grid.mdp(discount=0.95, start="S", terminal="X", sideways=0.05),
        leader_reward=grid.reward({"~": -5, "X": 0}, default=-0.1),
        follower_reward=grid.reward({"X": 0}, default=-0.5),
        temperature=temperature,
        crowding=Crowding(lambda load: -crowding * load, over="states"),
        payable=grid.find("X").tolist(),
        cost=L1Cost(cost),
    )
    return Pairing(game, GradientDesign(effort=effort), SoftmaxFollower(), rounds)
