"""The global search of continuous games, against answers that are found in other ways."""

import numpy as np
import pytest
from constrained_games import FAMILIES, box

from stackelberg import (
    Constraint,
    ContinuousGame,
    InputError,
    Pairing,
    QuadraticGame,
    solve,
    standings,
    sweep,
)
from stackelberg.agents import BestResponse, FixedLeader
from stackelberg.continuous.published import GAMES


@pytest.mark.parametrize("family", FAMILIES)
def test_families_against_their_own_answers(family):
    game, best = family(np.random.default_rng(0))
    result = solve(game)
    assert result.value == pytest.approx(best, rel=1e-5, abs=1e-5)
    assert result.value == game.leader_utility(result.strategy, result.response)


@pytest.mark.parametrize("name", GAMES)
def test_the_published_games(name):
    game = GAMES[name]()
    assert solve(game, effort=0.4).strategy == pytest.approx(game.solution, abs=1e-3)


def test_a_linear_problem():
    rows = Constraint(lambda x, y: [2 * x[0] + y[0], x[0] + 2 * y[0]], high=4)
    spaces = box(0, np.inf), box(0, np.inf)
    game = ContinuousGame(
        lambda x, y: 4 * x[0] + 3 * y[0], lambda x, y: -y[0], *spaces, follower_constraints=rows
    )
    result = solve(game)
    assert (*result.strategy, *result.response, result.value) == pytest.approx((2, 0, 8))


@pytest.mark.parametrize(
    ("leader", "follower", "space", "best"),
    [
        # The follower's own conditions also hold where it is not at its best.
        (
            lambda x, y: -((x[0] - 0.25) ** 2) - y[0] ** 2,
            lambda x, y: x[0] * y[0] - y[0] ** 3 / 3,
            box(-1, 1),
            -0.25,
        ),
        (
            lambda x, y: (x[0] - 2) * y[0],
            lambda x, y: 10 * (y[0] - y[0] ** 2 / 200) - x[0] * y[0],
            box(0, 100),
            160,
        ),
        (
            lambda x, y: x[0] * (90 - x[0] - y[0]),
            lambda x, y: y[0] * (90 - x[0] - y[0]) - 225 * (y[0] > 0),
            box(0, 90),
            1800,
        ),
        (
            lambda x, y: 3 + x[0] - 2 * y[0],
            lambda x, y: x[0] * y[0] + (1 - x[0]) * (1 - y[0]),
            box(0, 1),
            3.5,
        ),
        (lambda x, y: -((y[0] - 0.3) ** 2), lambda x, y: (x[0] - 1 / 3) * y[0], box(0, 1), 0),
    ],
)
def test_cliffs_plateaus_and_ties(leader, follower, space, best):
    assert solve(ContinuousGame(leader, follower, space, space)).value == pytest.approx(
        best, rel=1e-6, abs=1e-6
    )


@pytest.mark.parametrize("size", [10, 60])
def test_many_dimensions(size):
    game = QuadraticGame.random(size, size)
    assert solve(game).strategy == pytest.approx(game.solution, abs=1e-4)


def test_given_gradients_spare_evaluations():
    calls = []

    def follower(x, y):
        calls.append(1)
        return -((y - np.sin(x)) ** 2).sum()

    def count(**gradients):
        game = ContinuousGame(
            lambda x, y: y.sum(), follower, box(0, 3, 4), box(-2, 2, 4), **gradients
        )
        calls.clear()
        assert solve(game).value == pytest.approx(4)
        return len(calls)

    assert count(follower_gradient_y=lambda x, y: 2 * (np.sin(x) - y)) < count() / 2


def test_a_seed_gives_the_same_answer_again():
    game = FAMILIES[0](np.random.default_rng(1))[0]
    assert (
        solve(game, seed=4, effort=0.3).strategy == solve(game, seed=4, effort=0.3).strategy
    ).all()


def test_a_constraint_that_no_best_response_meets_is_refused():
    game = ContinuousGame(
        lambda x, y: x[0],
        lambda x, y: y[0],
        box(0, 5),
        box(-np.inf, np.inf),
        follower_constraints=Constraint(lambda x, y: y[0], high=2),
        leader_constraints=Constraint(lambda x, y: y[0], high=0),
    )
    with pytest.raises(InputError, match=r"best response.*leader_constraints\[0\] is off by 2"):
        solve(game)


@pytest.mark.parametrize(
    ("leader", "follower", "message"),
    [
        (lambda x, y: y[0], lambda x, y: -((y[0] - x[0]) ** 2), "leader's value has no maximum"),
        (lambda x, y: -x[0], lambda x, y: y[0], "follower has no best response"),
    ],
)
def test_a_problem_without_a_maximum_is_refused(leader, follower, message):
    with pytest.raises(InputError, match=message):
        solve(ContinuousGame(leader, follower, box(0, np.inf), box(0, np.inf)), effort=0.2)


def test_a_sweep_measures_and_ranks_against_the_solved_value(tmp_path):
    def capped():
        """y = x, which may be at most 3, so the best value is 3."""
        own = Constraint(lambda x, y: y[0], high=3)
        return ContinuousGame(
            lambda x, y: y[0],
            lambda x, y: -((y[0] - x[0]) ** 2),
            box(0, 4),
            box(0, 4),
            leader_constraints=own,
        )

    def scenario(game: str = "capped", rounds: int = 2):
        return Pairing(capped(), FixedLeader([0]), BestResponse(), rounds)

    leaders = [f"FixedLeader([{x}])" for x in (3, 1.5, 4)]
    given = {"leader": leaders, "follower": "BestResponse", "out": tmp_path, "workers": 0}
    assert "value_gap" not in sweep(scenario, plots=False, **given).summary
    saved = sweep(scenario, value_gap=True, plots=False, **given)
    assert saved.summary.value_gap.tolist() == pytest.approx([0, 1.5, np.inf], abs=1e-6)
    ranking = standings(saved, {"capped": capped()})[0].data
    assert ranking["value_lost"] == pytest.approx([0, 1, 1], abs=1e-3)
    assert ranking["failed"].tolist() == [0, 0, 1]
