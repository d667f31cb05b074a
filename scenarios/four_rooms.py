"""Four-Rooms (Thoma et al., 2024): tolls that steer two types of follower through one cell.

The followers start at S and head for A or B. The leader gains at L, and may toll any cells.
"""

from stackelberg import ChargeAtEnd, FollowerType, IncentiveGame, Pairing
from stackelberg.agents import GradientDesign, SoftmaxFollower
from stackelberg.mdp.grid import Grid

ROOMS = """
    #############
    #.....#..A..#
    #.....#.....#
    #...........#
    #S....#.....#
    #.....#.....#
    ##.####.....#
    #.....###.###
    #...L.#.....#
    #.....#.....#
    #...........#
    #.....#....B#
    #############
"""


def scenario(temperature: float = 0.005, beta: float = 1.0, rounds: int = 1) -> Pairing:
    """beta: what the leader loses, when the goal is reached, for each unit of toll set."""
    grid, slip = Grid(ROOMS), 0.44 / 3
    types = [
        FollowerType(
            grid.mdp(discount=0.99, terminal=goal, sideways=slip, backward=slip),
            grid.reward({goal: 1.0}),
            exempt=grid.find(goal),
        )
        for goal in "AB"
    ]
    game = IncentiveGame.population(
        types,
        leader_reward=grid.reward({"L": 1.0}),
        temperature=temperature,
        tollable="states",
        budget=0.2,
        cost=ChargeAtEnd(beta),
    )
    return Pairing(game, GradientDesign(), SoftmaxFollower(), rounds)
