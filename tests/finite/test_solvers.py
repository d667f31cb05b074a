"""``solve`` on finite games, against published values and against enumeration."""

import itertools
import time

import numpy as np
import pytest
from finite_games import as_matrices, by_programs, enumerated
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.optimize import differential_evolution, linprog
from scipy.special import softmax

from stackelberg import InputError, MatrixGame, SecurityGame, solve
from stackelberg.finite.published import random_matrix, random_security

examples = settings(max_examples=40, deadline=None, derandomize=True, database=None)
SMALL = st.integers(-2, 2).map(float)


def tables(count, *most, elements=SMALL):
    shapes = st.tuples(st.just(count), *(st.integers(1, one) for one in most))
    return arrays(float, shapes, elements=elements, fill=st.nothing())


def assert_solved(game, value, unit=1.0, **options):
    result = solve(game, **options)
    assert result.value == game.value(result.strategy)
    assert result.value == pytest.approx(value, abs=1e-8 * unit)
    assert 0 <= result.report["bound"] - result.value == result.report["gap"] <= 1e-8 * unit
    return result


def four(game):
    return np.array(
        [
            game.defender_covered,
            game.defender_uncovered,
            game.attacker_covered,
            game.attacker_uncovered,
        ]
    )


@pytest.mark.parametrize(
    ("a", "b", "value", "x"),
    [
        ([[2, 4], [1, 3]], [[1, 0], [0, 1]], 3.5, [1 / 2, 1 / 2]),
        ([[2, 4], [1, 3]], [[1, 0], [0, 2]], 11 / 3, [2 / 3, 1 / 3]),
        ([[20, 0, 0], [30, 10, 0], [0, 0, 5]], np.diag([15, 5, 10]), 27.5, [1 / 4, 3 / 4, 0]),
        # The last action is a best response at one point only, and the second is dominated.
        ([[0, 9, 0, 5], [0, 9, 0, 7]], [[3, -1, 0, 1], [0, -1, 1.5, 1]], 19 / 3, [1 / 3, 2 / 3]),
        ([[1], [3], [2]], [[0], [-5], [7]], 3, [0, 1, 0]),
        ([[1, 3, 9]], [[2, 2, 1]], 3, [1]),
    ],
)
@pytest.mark.parametrize(("own", "other"), [(1, 1), (1e6, 1e-6), (1e-6, 1e6), (1e-20, 1e25)])
def test_known_solutions_hold_at_any_scale(a, b, value, x, own, other):
    game = MatrixGame(own * np.array(a), other * np.array(b))
    assert assert_solved(game, own * value, own).strategy == pytest.approx(x, abs=1e-12)


@pytest.mark.parametrize(
    ("shape", "value"),
    [
        ((50, 50), 0.99531283),
        ((200, 200), 0.99863589),
        ((5, 10, 10), 0.83057413),
        ((10, 10, 10), 0.76577516),
    ],
)
def test_reference_values(shape, value):
    rng = np.random.default_rng(0)
    assert_solved(MatrixGame(rng.random(shape), rng.random(shape)), value)


@examples
@given(tables(2, 3, 3, 4), st.sampled_from([0, 1e6]))
def test_games_full_of_ties_agree_with_enumeration(payoffs, offset):
    # Tenths are rounded, so a tie that was meant is none in floating point.
    assert_solved(MatrixGame(*(payoffs / 10 + offset)), enumerated(*payoffs) / 10 + offset)


@examples
@given(tables(2, 2, 3, 4, elements=SMALL | st.sampled_from([-1e9, -1e6, 1e6, 1 + 2.0**-22])))
def test_huge_payoffs_and_near_ties_blur_nothing(payoffs):
    value = enumerated(*payoffs)
    result = solve(MatrixGame(*payoffs))
    assert result.value == pytest.approx(value, rel=1e-6, abs=1e-6)
    assert result.report["bound"] >= value - 1e-6 * max(1, abs(value))


@pytest.mark.parametrize("correlation", [0, -0.9, -0.99])
@pytest.mark.parametrize("whole", [False, True])
def test_skipping_responses_and_rows_loses_nothing(correlation, whole):
    game = random_matrix(1, 25, 30, correlation=correlation)
    a, b = (np.round(t, 0 if whole else 9) for t in (game.leader_payoff, game.follower_payoff))
    assert_solved(MatrixGame(a, b), by_programs(a, b))
    assert_solved(MatrixGame(a, b), by_programs(a, b, margin=0.05), margin=0.05)


@pytest.mark.parametrize("rows", [4, 90, 500])
def test_types_with_an_uneven_prior(rows):
    even = random_matrix(rows, rows, 5, 2, -0.9)
    game = MatrixGame(even.leader_payoff, even.follower_payoff, prior=[0.7, 0.3])
    assert_solved(game, by_programs(game.leader_payoff, game.follower_payoff, game.prior))


def test_a_type_that_never_comes_does_not_count():
    game = MatrixGame(*np.random.default_rng(0).normal(size=(2, 2, 3, 3)), prior=[0, 1])
    assert_solved(game, enumerated(game.leader_payoff[1:], game.follower_payoff[1:]))


def test_a_zero_sum_game_has_its_minimax_value():
    a = np.random.default_rng(2).normal(size=(40, 50))
    rows, total = np.c_[-a.T, np.ones(50)], [[*[1] * 40, 0]]
    minimax = linprog([*[0] * 40, -1], rows, [0] * 50, total, [1], [(0, 1)] * 40 + [(None, None)])
    assert_solved(MatrixGame(a, -a), -minimax.fun)


def test_equal_payoffs_and_targets():
    assert_solved(MatrixGame(np.full((8, 30, 30), 7), np.zeros((30, 30))), 7)
    for types in (1, 4):
        ones = np.ones((types, 40))
        result = assert_solved(SecurityGame(ones, -ones, -ones, ones, guards=10), -0.5)
        assert result.strategy == pytest.approx(0.25)


@examples
@given(tables(4, 2, 3), st.integers(0, 4), st.booleans(), st.sampled_from([0, 0.25]))
def test_security_games_agree_with_their_matrix_form(payoffs, guards, cover_deters, margin):
    if cover_deters:
        payoffs[2:] = np.sort(payoffs[2:], axis=0)
    value = by_programs(*as_matrices(*payoffs, guards), margin=margin)
    game = SecurityGame(*payoffs / 10, guards=guards)
    if value > -np.inf:
        assert_solved(game, value / 10, margin=margin / 10)
    else:
        with pytest.raises(InputError, match="there is no strategy"):
            solve(game, margin=margin / 10)


@pytest.mark.parametrize(("targets", "types"), [(8, 1), (6, 2), (4, 3)])
@pytest.mark.parametrize("margin", [0, 0.02])
def test_random_security_games(targets, types, margin):
    game = random_security(types, targets, 2, types)
    value = by_programs(*as_matrices(*four(game), 2), margin=margin)
    assert_solved(game, value, margin=margin)
    assert_solved(SecurityGame(*four(game) * 1e6, 2), value * 1e6, 1e6, margin=margin * 1e6)


def test_many_targets_keep_their_tie():
    game = random_security(0, 100_000, 5_000)
    dc, du, ac, au = four(game)[:, 0]
    low, high = -1.0, 1.0
    for _ in range(60):
        cover = np.clip((au - (level := (low + high) / 2)) / (au - ac), 0, 1)
        low, high = (level, high) if cover.sum() > 5_000 else (low, level)
    assert_solved(game, (du + (dc - du) * cover)[cover > 0].max())


def test_a_margin_keeps_the_response_when_the_strategy_is_rounded():
    game = MatrixGame([[2, 4, 4], [1, 3, 3]], [[1, 0, 0], [0, 2, 2]])
    assert game.value(solve(game).strategy.round(2)) == pytest.approx(1.67)
    safe = assert_solved(game, 3 + 1.97 / 3, margin=0.03)
    assert game.value(safe.strategy.round(2)) == pytest.approx(3.66)
    with pytest.raises(InputError, match=r"no strategy .* margin of 2\.5"):
        solve(game, margin=2.5)


@pytest.mark.parametrize("ticks", [1, 10, 100])
@pytest.mark.parametrize("kind", ["matrix", "types", "security"])
def test_a_time_limit_leaves_a_true_value_and_a_true_bound(kind, ticks, monkeypatch):
    rng = np.random.default_rng(3)
    game = {
        "matrix": random_matrix(rng, 40, correlation=-0.95),
        "types": random_matrix(rng, 6, types=6),
        "security": random_security(rng, 15, 5, 4),
    }[kind]
    best = solve(game).value
    monkeypatch.setattr(time, "monotonic", itertools.count(0, 100).__next__)
    result = solve(game, time_limit=100 * ticks + 50)
    assert game.value(result.strategy) == result.value <= best + 1e-9
    assert result.report["bound"] >= best - 1e-9
    assert result.report["gap"] > 1e-6 or ticks > 1


@pytest.mark.parametrize("temperature", [1.0, 0.1, 0.005])
@pytest.mark.parametrize("types", [1, 3])
def test_no_point_of_a_grid_beats_the_search_against_a_quantal_follower(temperature, types):
    game = random_matrix(types, 3, 8, types, temperature=temperature)
    grid = np.array([(i, j, 150 - i - j) for i in range(151) for j in range(151 - i)]) / 150
    result = solve(game)
    x = np.vstack([result.strategy, grid])
    chances = softmax(x @ game.follower_payoff / temperature, axis=-1)
    values = (chances * (x @ game.leader_payoff)).sum(axis=-1).mean(axis=0)
    assert result.value == pytest.approx(values[0]) and result.value >= values.max() - 1e-9
    assert "bound" not in result.report


def test_quantal_attackers():
    game = random_security(4, 4, 1, 2, temperature=0.05)
    dc, du, ac, au = four(game)

    def loss(x):
        x = (x / np.maximum(1, x.sum(axis=0))).T[..., None, :]
        return -(softmax((au + (ac - au) * x) / 0.05, -1) * (du + (dc - du) * x)).sum(-1).mean(-1)

    rival = differential_evolution(loss, [(0, 1)] * 4, rng=0, vectorized=True, updating="deferred")
    assert solve(game).value >= -rival.fun - 1e-7


@pytest.mark.parametrize("temperature", [1e-5, 1e-300])
def test_a_cold_follower_concedes_almost_the_rational_value(temperature):
    game = MatrixGame([[2, 4], [1, 3]], [[1, 0], [0, 1]], temperature=temperature)
    assert 3.4998 < solve(game).value <= 3.5
    with pytest.raises(InputError, match="quantal"):
        solve(game, margin=0.1)
