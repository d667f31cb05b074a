"""The followers' equilibrium, and the leader's best announcement against it."""

import math

import numpy as np
import pytest
from several_games import box, cournot, cournot_best, cournot_response, each

from stackelberg import Constraint, ContinuousGame, InputError, solve


@pytest.mark.parametrize("n", [2, 3, 10, 50])
def test_solve_finds_the_closed_form_for_rivals_with_unequal_costs(n):
    costs = np.random.default_rng(n).uniform(5, 70, n)
    (x, value), result = cournot_best(costs), solve(cournot(costs))
    assert result.strategy == pytest.approx([x], abs=1e-6)
    assert result.value == pytest.approx(value, abs=1e-6) == result.realised
    sold = cournot_response(costs, x)
    assert result.response == pytest.approx(sold, abs=1e-6)
    assert result.follower_values == pytest.approx(sold**2, abs=1e-5)
    assert result.measures["follower_1_value"] == result.follower_values[1]
    assert n == 2 or not sold.all()


def test_rivals_are_no_cartel():
    rivals = each(lambda x, y, i: y[i] * (12 - x[0] - y[0] - y[1]), 2)
    space = box(0, np.inf)
    result = solve(ContinuousGame(lambda x, y: x[0] * (12 - x[0] - y.sum()), rivals, space, space))
    assert [*result.strategy, *result.response] == pytest.approx([6, 2, 2], abs=1e-6)
    assert result.measures["equilibrium"]
    assert not result.game.is_equilibrium([5.0])
    assert not result.game.is_equilibrium([6.0], [3.0, 1.0])


def game_of(rivals, top=1.0, leader=lambda x, y: y.sum(), **options):
    return ContinuousGame(leader, rivals, box(0, 100), [box(0, top)] * len(rivals), **options)


def entry(x, y, i):
    return y[i] * (90 - x[0] - y.sum()) - 225 * (y[i] > 0)


def bertrand(x, y, i):
    return (y[i] - x[0]) * (10 - y[i]) * (1 + np.sign(y[1 - i] - y[i])) / 2


def unequal_units(x, y, i):
    return [1e6, 1e-7][i] * y[i] * (12 - x[0] - y.sum())


RESPONSES = {
    "pennies": (each(lambda x, y, i: (-1) ** i * (2 * y - 1).prod(), 2), 1, 0, [0.5, 0.5]),
    "contest": (each(lambda x, y, i: x[0] * y[i] / y.sum() - y[i], 3), 10, 9, [2, 2, 2]),
    "both enter": (each(entry, 2), 90, 30, [20, 20]),
    "both stay out": (each(entry, 2), 90, 61, [0, 0]),
    "price war": (each(bertrand, 2), 10, 3.7, [3.7, 3.7]),
    "overtime": (
        each(lambda x, y, i: y[i] * (49 - x[0] - y.sum()) - 20 * i * max(0, y[i] - 5), 2),
        50,
        20,
        [12, 5],
    ),
    "unequal units": (each(unequal_units, 2), 1000, 6, [2, 2]),
    "weakest link": (each(lambda x, y, i: x[0] * y.min() - y[i], 2), 1, 2, [1, 1]),
}


@pytest.mark.parametrize("name", RESPONSES)
def test_textbook_equilibria(name):
    rivals, top, x, wanted = RESPONSES[name]
    assert game_of(rivals, top).response([x]) == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_no_follower_gains_on_a_grid_in_random_games(seed):
    """They have a potential, so there is an equilibrium, but they are not concave."""
    rng = np.random.default_rng(seed)
    links, waves = rng.normal(size=(3, 3)), rng.uniform(2, 8, 3)
    rivals = each(lambda x, y, i: y[i] * ((links + links.T)[i] @ y) + math.sin(waves[i] * y[i]), 3)
    y = game_of(rivals).response([0.0])
    for i, utility in enumerate(rivals):
        others = (np.where(np.arange(3) == i, own, y) for own in np.linspace(0, 1, 501))
        assert max(utility([0], one) for one in others) <= utility([0], y) + 1e-8


@pytest.mark.parametrize("sign", [1, -1])
def test_of_several_equilibria_the_leader_gets_its_best_and_is_told(sign):
    rivals = each(lambda x, y, i: y[i] * (y[1 - i] - 0.3), 2)
    game = game_of(rivals, leader=lambda x, y: sign * y.sum() - (x[0] - 1) ** 2)
    assert game.equilibria([1.0])[:, 0] == pytest.approx([1, 0.3, 0][::sign])
    result = solve(game)
    assert (result.value, result.measures["equilibria"]) == (pytest.approx(1 + sign), 3)


def test_a_shared_constraint_leaves_the_leader_a_choice_among_a_continuum():
    quota = Constraint(lambda x, y: y.sum() - x[0], high=0)
    game = game_of(
        each(lambda x, y, i: y[i] * (10 - y[i]), 2),
        10,
        lambda x, y: -((y[0] - 1.25) ** 2),
        follower_constraints=[quota],
    )
    assert game.response([4.0]) == pytest.approx([1.25, 2.75], abs=1e-4)


def test_each_has_its_own_space_and_constraints():
    def price(x, y):
        return 49 - x[0] - y.sum()

    game = ContinuousGame(
        lambda x, y: x[0] * price(x, y),
        [
            lambda x, y: y[0] * price(x, y),
            lambda x, y: y[1:].sum() * price(x, y) - y[1:] ** 2 @ [1, 2],
        ],
        box(0, 50),
        [box(0, 50), box(0, 50, 2)],
        follower_constraints=[
            [Constraint(lambda x, y: y[0], high=5)],
            [Constraint(lambda x, y: y[1] + y[2], high=3)],
        ],
    )
    result = solve(game)
    assert [*result.strategy, *result.response] == pytest.approx([20.5, 5, 2, 1], abs=1e-6)


def test_the_leader_keeps_to_its_constraint_at_the_equilibrium():
    rivals = each(lambda x, y, i: y[i] * (20 - y.sum() - x[i] - i), 3)
    cap = Constraint(lambda x, y: y.sum(), high=5)
    game = ContinuousGame(
        lambda x, y: x @ y, rivals, box(0, 20, 3), box(0, 20), leader_constraints=cap
    )
    # With the total at 5, x = 15 - i - y, and the marginal revenues 15 - i - 2y are equal.
    sold = 5 / 3 + np.array([0.5, 0, -0.5])
    assert solve(game).value == pytest.approx(sold @ (15 - np.arange(3) - sold), abs=1e-6)


def test_an_announcement_that_leaves_no_move_is_infeasible():
    needed = Constraint(lambda x, y: y[0] - x[0], low=0)
    game = game_of(each(lambda x, y, i: -(y[i] ** 2), 2), follower_constraints=[[needed], []])
    assert (game.value([0.5]), game.value([2.0])) == (pytest.approx(0.5), -np.inf)


def test_no_equilibrium_is_an_error():
    game = game_of(each(lambda x, y, i: (-1) ** i * (y[0] - y[1]) ** 2, 2))
    with pytest.raises(InputError, match=r"no Nash equilibrium .* follower_\d does better"):
        game.value([1.0])


def test_a_list_of_one_is_one_follower():
    assert solve(cournot([10.0])).response == pytest.approx([22.5], abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"follower_space": [box(0, 1)] * 3}, "follower_space has 3 entries, for 2"),
        ({"follower_utility": []}, "number of followers"),
        ({"follower_utility": [max, 3]}, r"follower_utility\[1\] must be a function"),
        ({"follower_space": [box(0, 1), "wide"]}, r"follower_space\[1\] must be"),
        ({"follower_constraints": [[], [], []]}, "follower_constraints has 3 entries"),
        ({"follower_gradient_y": max}, "must be a list"),
        ({"follower_gradient_y": [None, lambda x, y: [5.0]]}, "follower_1_gradient_y gives"),
    ],
)
def test_mistakes_are_named(changes, message):
    given = {"follower_utility": each(lambda x, y, i: y[i], 2), "follower_space": box(0, 1)}
    with pytest.raises(InputError, match=message):
        ContinuousGame(lambda x, y: 0.0, leader_space=box(0, 1), **given | changes)
