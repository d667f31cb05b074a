"""The follower's true best response, for utilities that are not smooth and concave."""

import math

import numpy as np
import pytest
from follower_utilities import FAMILIES, error, instance
from gymnasium.spaces import Box

from stackelberg import ContinuousGame, Follower, Pairing, sweep
from stackelberg.agents import BestResponse, FixedLeader


def box(low, high, size=1):
    return Box(low, high, (size,), dtype=np.float64)


def first(x, y):
    return y[0]


def entrant(x, y):
    return y[0] * (90 - x[0] - y[0]) - (225 if y[0] > 0 else 0)


def rival(x, y):
    return (y[0] - 3) * max(0, 20 - 2 * y[0] + x[0])


def leontief(x, y):
    return 4 * math.sqrt(min(y[0], y[1] / 2) + 1) - x[0] * (y[0] + y[1])


def overtime(x, y):
    return y @ [2.5, 1.5, 1] - 10 * max(0, y.sum() - 10)


def cobb_douglas(x, y):
    return y[0] ** 0.3 * y[1] ** 0.7 if x[0] * y[0] + 2 * y[1] <= 60 else -1


@pytest.mark.parametrize(
    ("utility", "space", "x", "best"),
    [
        (entrant, box(0, 90), 65, [0]),
        (entrant, box(0, 90), 60 + 1e-9, [0]),
        (entrant, box(0, 90), 60 - 1e-9, [15]),
        (entrant, box(0, np.inf), 59, [15.5]),
        (rival, box(0, 1000), 60 / 7, [121 / 14]),
        (rival, box(0, 1e12), 60 / 7, [121 / 14]),
        (rival, box(-np.inf, np.inf), 60 / 7, [121 / 14]),
        (leontief, box(0, 100, 2), 0.2, [91 / 9, 182 / 9]),
        (leontief, box(0, np.inf, 2), 0.2, [91 / 9, 182 / 9]),
        (leontief, Box(np.array([0.0, 8]), np.array([100.0, 8]), dtype=float), 0.2, [4, 8]),
        (overtime, box(0, 10, 3), 0, [10, 0, 0]),
        (lambda x, y: x[0] * y[0] - y[0] ** 3 / 3, box(-1, 1), 0.2499, [-1]),
        (lambda x, y: math.log(y[0]) - x[0] * y[0], box(0, 1000), 50, [0.02]),
        (lambda x, y: np.log(y).sum() - x[0] * y.sum(), box(0, 1000, 3), 4, [0.25] * 3),
        (lambda x, y: 10 * y[0] / (x[0] + y[0]) - y[0], box(0, 10), 3.6, [2.4]),
        (lambda x, y: -((y[0] - x[0]) ** 4), box(0, 5), 2, [2]),
        (lambda x, y: -abs(y[0] - 1e6 - x[0]), box(1e6, 1e6 + 1), 0.3, [1e6 + 0.3]),
        (lambda x, y: 1e6 - ((y - x) ** 2).sum(), box(0, 5, 2), 2, [2, 2]),
        (lambda x, y: -np.abs(y - x).sum(), box(0, 5, 12), 2, [2] * 12),
        (lambda x, y: x[0] * np.floor(y[0]) - y[0] ** 2 / 20, box(0, np.inf), 4.31, [43]),
        (
            lambda x, y: y[0] * (1 - x[0] * (y[0] > 31.3)) - y[0] ** 2 / 100,
            box(0, 1e5),
            0.1,
            [31.3],
        ),
        (lambda x, y: (10 - y[0]) * (y[0] >= x[0]), box(0, 1e4), 9.999, [9.999]),
        (lambda x, y: (y[0] - 2) * max(0, 30 - y[0]) * (y[0] < x[0]), box(0, 30), 2.001, [2.001]),
        (lambda x, y: 3 * (y[0] == x[0]) - (y[0] - 10) ** 2 / 10, box(0, 20), 8.217, [8.217]),
        (lambda x, y: -((y[0] - x[0]) ** 2) - 4 * (y[0] != 5), box(0, 20), 6, [5]),
        (lambda x, y: (x[0] * 1.3 + 1e-4 - y[0]) * (y[0] >= x[0] * 1.3), box(0, 1e3), 7, [9.1]),
        (lambda x, y: 1e-12 * entrant(x, y), box(0, np.inf), 61, [0]),
        (cobb_douglas, box(0, 100, 2), 7, [18 / 7, 21]),
    ],
)
def test_the_response_is_the_best_one(utility, space, x, best):
    game = ContinuousGame(first, utility, box(0, 90), space)
    assert game.response([x]) == pytest.approx(best, abs=1e-5)
    played = Pairing(game, FixedLeader([x]), BestResponse(), 1).play().trace.response[-1]
    assert played == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("widening", [1, 1000])
@pytest.mark.parametrize("family", FAMILIES)
def test_families_of_utilities_against_their_own_solutions(family, widening):
    for n in (1, 2 + (FAMILIES.index(family) + widening) % 4):
        assert error(*instance(family, n, widening, seed=50)) < 1e-4


@pytest.mark.parametrize("peak", np.random.default_rng(0).uniform(0.5, 9.5, (6, 2)))
def test_a_narrow_peak_on_a_concave_plane_is_found(peak):
    def utility(x, y):
        return max(1 - ((y - 2) ** 2).sum() / 50, x[0] - 50 * ((y - peak) ** 2).sum())

    game = ContinuousGame(first, utility, box(1.5, 3), box(0, 10, 2))
    assert game.response([2]) == pytest.approx(peak, abs=1e-5)


def test_no_value_is_above_the_supremum_at_a_jump_between_peaks():
    game = ContinuousGame(
        lambda x, y: -((x[0] - 0.25) ** 2) - y[0] ** 2,
        lambda x, y: x[0] * y[0] - y[0] ** 3 / 3,
        box(-1, 1),
        box(-1, 1),
    )
    x = np.r_[np.linspace(-1, 1, 200), 0.25]
    expected = -((x - 0.25) ** 2) - np.where(x < 0.25, 1, x)
    assert game.values(x[:, None]) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("x", "value"), [(0.5, 3.5), (0.5 + 1e-10, 1.5), (0.5 - 1e-10, 3.5), (1, 2)]
)
def test_a_tie_goes_to_the_leader_and_only_a_tie(x, value):
    game = ContinuousGame(
        lambda x, y: 3 + x[0] - 2 * y[0],
        lambda x, y: x[0] * y[0] + (1 - x[0]) * (1 - y[0]),
        box(0, 1),
        box(0, 1),
    )
    assert game.value([x]) == pytest.approx(value)


@pytest.mark.parametrize("high", [100, 1e5, np.inf])
@pytest.mark.parametrize(("sign", "best"), [(1, 10), (-1, 0)])
def test_a_follower_who_breaks_even_up_to_a_point_leaves_the_choice_to_the_leader(high, sign, best):
    def seller(x, y):
        return 10 * min(y[0], 10) - x[0] * y[0]

    game = ContinuousGame(lambda x, y: sign * y[0], seller, box(0, 20), box(0, high))
    assert game.response([10]) == pytest.approx([best], abs=1e-6)


@pytest.mark.parametrize("n", [1, 3])
def test_an_indifferent_follower_does_what_the_leader_likes_best(n):
    def leader(x, y):
        return (np.cos(5 * (y - 0.7)) - (y - 0.7) ** 2).sum()

    game = ContinuousGame(leader, lambda x, y: 2.0, box(0, 1), box(-3, 3, n))
    assert game.value([0.5]) == pytest.approx(n, abs=1e-6)


def test_a_row_is_judged_alike_alone_and_among_others():
    game, _, _ = instance(FAMILIES[0], 3, 1, seed=0)
    x = np.linspace(0.7, 1.2, 5)[:, None]
    assert game.values(x) == pytest.approx([game.value(one) for one in x], abs=1e-9)


class Insider(Follower):
    def act(self, observation):
        return [0.123_456_7]


def test_the_referee_is_never_beaten_by_a_move_that_was_played(tmp_path):
    def needle(x, y):
        return 2 * math.exp(-(((y[0] - 0.123_456_78) * 1e6) ** 2)) - (y[0] - 0.8) ** 2

    pairing = Pairing(
        ContinuousGame(first, needle, box(0, 1), box(0, 1)), FixedLeader([0.5]), Insider(), 3
    )
    result = pairing.play()
    assert result.history.value.tolist() == pytest.approx([0.123_456_78] * 3, abs=1e-9)
    assert result.measures["follower_value"] > needle(0.5, [0.123_456_7])
    row = sweep(lambda: pairing, out=tmp_path, workers=0, plots=False).summary.iloc[0]
    assert (row.value, row.follower_value) == (result.value, result.measures["follower_value"])


@pytest.mark.parametrize(
    ("utility", "size", "cause"),
    [
        (lambda x, y: math.log1p(y.sum()), 2, "no best response"),
        (lambda x, y: abs(y[0] - 5), 1, "no best response"),
        (lambda x, y: np.nan, 2, "follower's utility is nan"),
        (lambda x, y: np.inf if y[0] > 3 else 0, 1, "follower's utility is inf"),
        (lambda x, y: y, 2, "one real number"),
    ],
)
def test_a_follower_without_a_best_response_is_an_error(utility, size, cause):
    with pytest.raises(ValueError, match=cause):
        ContinuousGame(first, utility, box(0, 1), box(0, np.inf, size)).value([0.5])


def test_a_smooth_concave_follower_takes_few_evaluations():
    calls = []

    def utility(x, y):
        calls.append(1)
        return np.log1p(y).sum() - x[0] * y.sum()

    game = ContinuousGame(first, utility, box(0.1, 1), box(0, 20, 2))
    assert game.value([0.5]) == pytest.approx(1)
    calls.clear()
    assert game.value([0.25]) == pytest.approx(3) and len(calls) < 120
