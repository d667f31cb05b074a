import math

import numpy as np
import pytest
from continuous_games import KINDS, errors, unseen_game
from gymnasium.spaces import Box

from stackelberg import ContinuousGame, DivergenceError, Pairing, QuadraticGame
from stackelberg.agents import (
    LOLA,
    BestResponse,
    GradientFollower,
    HiC,
    HierarchicalGradient,
    NaiveGradient,
    ResponseModel,
)
from stackelberg.commitments.schedules import logarithmic_commitment, power_law
from stackelberg.continuous.published import GAMES
from stackelberg.scenarios import commitment

UNTUNED = pytest.mark.parametrize(
    ("leader", "rounds"), [(HiC(), 10_000), (ResponseModel(), 2_000)], ids=["HiC", "ResponseModel"]
)
STEADY = GradientFollower(step=0.1)


def misses(game, leader, rounds, follower=STEADY, seeds=10):
    return errors(game, Pairing(game, leader, follower, rounds).play_many(range(seeds)))


def cournot(scale=1.0, offset=0.0, box=None):
    box = box or Box(0.0, 50.0, (1,), dtype=np.float64)
    return ContinuousGame(
        lambda x, y: scale * x[0] * (49 - x[0] - y[0]) + offset,
        lambda x, y: y[0] * (49 - x[0] - y[0]),
        box,
        box,
        vectorized=True,
        solution=[24.5],
    )


@UNTUNED
@pytest.mark.parametrize("name", GAMES)
def test_published_games_are_solved_without_tuning(name, leader, rounds):
    assert (misses(GAMES[name](), leader, rounds) < 1e-3).sum() >= 9


@pytest.mark.parametrize("kind", KINDS)
def test_hic_solves_random_games_in_any_units(kind):
    assert (misses(unseen_game(kind, 3, seed=11), HiC(), 10_000) < 1e-3).sum() >= 9


@pytest.mark.parametrize("kind", KINDS)
def test_the_response_model_solves_random_games_in_any_units(kind):
    assert (misses(unseen_game(kind, 3, seed=11), ResponseModel(), 2_000) < 1e-3).sum() >= 9


@UNTUNED
@pytest.mark.parametrize("change", [{"scale": 1e3}, {"offset": 1e6}, {"box": Box(0, 50, (1,))}])
def test_scale_offset_and_float32_change_nothing(change, leader, rounds):
    assert misses(cournot(**change), leader, rounds // 4).max() < 1e-4


@UNTUNED
def test_nothing_is_evaluated_outside_the_box(leader, rounds):
    box = Box(0.0, 1.0, (2,), dtype=np.float64)

    def utility(x, y):
        return math.sqrt(1 - x[0]) * 0 + math.sqrt(x[1]) * 0 + y[0] - 2 * x[1]

    game = ContinuousGame(
        utility, lambda x, y: -((y - x) @ (y - x)) + 0 * math.sqrt(y[1]), box, box
    )
    strategy = Pairing(game, leader, GradientFollower(0.3), 1000).play().strategy
    assert strategy == pytest.approx([1, 0], abs=1e-3)


@UNTUNED
def test_a_follower_ten_times_slower_needs_ten_times_the_rounds(leader, rounds):
    slow = GradientFollower(0.01)
    assert (misses(GAMES["tullock"](), leader, 10 * rounds, slow) < 1e-3).sum() >= 9


@pytest.mark.parametrize(("name", "noise", "limit"), [("cournot", 1, 0.1), ("tullock", 0.1, 0.04)])
def test_hic_averages_out_noise_in_its_reward(name, noise, limit):
    game = GAMES[name](noise=noise)
    assert (
        np.median(misses(game, HiC(), 50_000, seeds=16)) * np.ptp([*game.project([[-99], [99]])])
        < limit
    )


@UNTUNED
def test_more_rounds_help_against_a_noisy_follower(leader, rounds):
    noisy = GradientFollower(0.1, noise=1)
    short, long = (np.median(misses(cournot(), leader, n, noisy, 32)) for n in (1_000, 20_000))
    assert long < short / 2


def test_ten_dimensions():
    game = QuadraticGame.random(10, 10, seed=7)
    for leader, rounds, limit in [(HiC(), 10_000, 0.02), (ResponseModel(), 2_000, 1e-3)]:
        results = Pairing(game, leader, STEADY, rounds).play_many(range(8))
        assert max(np.linalg.norm(one.strategy - game.solution) for one in results) < limit


def test_forty_dimensions():
    assert misses(QuadraticGame.random(40, 3), HiC(), 800, BestResponse(), 2).max() < 1e-2


@pytest.mark.parametrize("leader", [HiC(), ResponseModel()])
def test_very_many_dimensions_are_taken_in_blocks(leader):
    best = np.linspace(0.1, 0.9, 110)
    game = ContinuousGame(
        lambda x, y: -((x.T - best) ** 2).sum(-1) - (y[0] - 0.1) ** 2,
        lambda x, y: -((y[0] - x[0]) ** 2),
        Box(0.0, 1.0, best.shape, dtype=np.float64),
        Box(0.0, 1.0, (1,), dtype=np.float64),
        vectorized=True,
        solution=best,
    )
    assert misses(game, leader, 3_000, GradientFollower(0.5), 1).max() < 1e-2


def test_the_response_model_reports_the_true_jacobian():
    game = QuadraticGame.random(3, 2, seed=2)
    result = Pairing(game, ResponseModel(), GradientFollower(0.1, momentum=0.5), 500).play()
    exact = np.linalg.solve(-game.follower_utility.yy, game.follower_utility.yx)
    assert result.report["jacobian"] == pytest.approx(exact, abs=1e-5)


def test_one_published_update_equals_the_formula():
    leader = HiC(step=0.001, perturbation=2, commitment=2, start=[10])
    result = Pairing(cournot(), leader, GradientFollower(0.1, start=[5]), rounds=2).play()
    # From y = 5, two steps against x = 12 give 7.7 and 9.86; against x = 8, 8.1 and 10.58.
    by_hand = {12: 10 + 0.001 * 12 * 27.14 / 2, 8: 10 - 0.001 * 8 * 30.42 / 2}
    assert result.strategy == pytest.approx([by_hand[result.trace.announced[0, 0]]])


def test_the_payoff_average_and_the_burn_in_follow_their_formulas():
    leader = HiC(power_law(0.01, 1), 1, 1, payoff_average=0.9, burn_in=2, start=[10])
    trace = Pairing(cournot(), leader, BestResponse(), rounds=3).play().trace
    played = trace.announced[:, 0]
    first, second, third = played * (49 - played) / 2
    average = 0.9 * 0.1 * first + 0.1 * second
    expected = 10 + 0.01 / 3 * (third - average) * (played[2] - 10)
    assert trace.strategy[:, 0] == pytest.approx([10, 10, expected])


def test_the_logarithmic_schedule_is_the_shortest_that_bounds_the_lag():
    perturbation = power_law(1, 0.6)
    schedule = logarithmic_commitment(perturbation, contraction=0.8, diameter=50, exponent=0.5)
    for n in (1, 7, 1000):
        lag = 50 * 0.8 ** (np.array([schedule(n), schedule(n) - 1]) / 2)
        assert lag[0] <= perturbation(n) * n**-0.5 < lag[1]


def test_commitment_is_what_takes_hic_from_nash_to_stackelberg():
    for kind, end in [("one_round", 49 / 3), ("logarithmic", 24.5)]:
        assert commitment.scenario(kind, rounds=10_000).play().strategy == pytest.approx(
            [end], abs=1
        )


@pytest.mark.parametrize(
    "leader", [HiC(10, 1, 1), NaiveGradient(5), LOLA(5), HierarchicalGradient(5)]
)
@pytest.mark.parametrize("reach", [50, np.inf])
def test_steps_that_are_too_large_are_said_to_diverge(leader, reach):
    game = cournot(box=Box(50 - reach, reach, (1,), dtype=np.float64))
    with pytest.raises(DivergenceError, match="diverged"):
        Pairing(game, leader, STEADY, 200).play()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"step": 0.1}, "lacks perturbation and commitment"),
        ({"burn_in": 5}, "lacks step"),
        ({"step": -1, "perturbation": 1, "commitment": 1}, "step must be above 0"),
        ({"step": 1, "perturbation": lambda n: np.nan, "commitment": 1}, r"perturbation\(1\)"),
        ({"start": [99]}, "outside its bounds"),
    ],
)
def test_bad_settings_of_hic_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Pairing(cournot(), HiC(**settings), STEADY, 5).play()


@pytest.mark.parametrize(("name", "a", "b"), [("cournot", 49, 49), ("duopoly", 95, 98)])
@pytest.mark.parametrize(
    ("leader", "slope"),
    [
        (NaiveGradient(), 0),
        (NaiveGradient(step=0.05), 0),
        (HierarchicalGradient(), 1 / 2),
        (HierarchicalGradient(step=0.05, regularizer=2), 1 / 4),
        (LOLA(lookahead=0.1), 0.1),
        (LOLA(), 1 / 2),
    ],
)
def test_gradient_leaders_end_where_their_formulas_predict(name, a, b, leader, slope):
    # Each believes that y falls by `slope` for a unit of x: a − 2x − y + slope·x = 0 = b − x − 2y.
    result = Pairing(GAMES[name](), leader, STEADY, 1000).play()
    assert result.strategy == pytest.approx([(a - b / 2) / (1.5 - slope)], abs=1e-3)
    assert result.coupled == (not isinstance(leader, NaiveGradient))


def test_a_singular_hessian_leaves_the_hierarchical_gradient_finite():
    game = ContinuousGame(
        lambda x, y: -((x[0] - 1) ** 2) - (y[0] + y[1]) ** 2,
        lambda x, y: -((y[0] + y[1] - x[0]) ** 2),
        Box(-2.0, 2.0, (1,), dtype=np.float64),
        Box(-9.0, 9.0, (2,), dtype=np.float64),
    )
    result = Pairing(game, HierarchicalGradient(), STEADY, 500).play()
    assert result.strategy == pytest.approx([0.5], abs=1e-3)


def test_hic_leaves_a_noisy_plateau():
    def share(own, other):
        return np.exp(own) / (1 + np.exp(own) + np.exp(other))

    price = Box(30.0, 200.0, (1,), dtype=np.float64)
    game = ContinuousGame(
        lambda x, y: (x[0] - 40) * share(5 - x[0] / 15, 5.5 - y[0] / 15),
        lambda x, y: (y[0] - 55) * share(5.5 - y[0] / 15, 5 - x[0] / 15),
        price,
        price,
        noise=0.3,
        vectorized=True,
    )
    best = game.values(np.linspace(30, 200, 500)[:, None]).max()
    results = Pairing(game, HiC(), GradientFollower(), 5_000).play_many(range(100))
    assert min(one.value for one in results) > 0.95 * best


@pytest.mark.parametrize("leader", [HiC(), ResponseModel(), HierarchicalGradient()])
def test_sixty_rounds_are_enough_against_a_quick_follower(leader):
    assert misses(cournot(), leader, 60, BestResponse(), seeds=20).max() < 2e-3
