"""Equilibria at temperature 0, against closed forms and SciPy's shortest routes."""

import tracemalloc

import numpy as np
import pytest
from road_networks import braess, city, links, nine_nodes, odd_city, relative_gap, times, trips

from stackelberg import DivergenceError, InputError, RoadGame


def tolled(game, x):
    tolls = np.zeros(len(game.untolled))
    tolls[game.tollable] = x
    return tolls


def test_the_published_totals():
    game = RoadGame(*braess())
    assert game.total_time({}) == pytest.approx(552) == -game.value(np.zeros(5))
    np.testing.assert_allclose(game.flows({"2-3": 13}), [3, 3, 0, 3, 3], atol=1e-6)
    np.testing.assert_allclose(game.times({(2, 3): 13}), [30, 53, 10, 53, 30], atol=1e-6)
    assert game.optimum.total_time == pytest.approx(498)
    game = RoadGame(*nine_nodes())
    assert (game.total_time({}), game.optimum.total_time) == pytest.approx((2455.870, 2253.918))


@pytest.mark.parametrize(
    "network", [city(10, 30), city(8, 20, 1, load=4), nine_nodes(), *map(odd_city, range(6))]
)
def test_nobody_has_a_cheaper_route(network):
    roads, demand = network
    game = RoadGame(roads, demand, gap=1e-11)
    x = np.random.default_rng(0).exponential(size=len(game.tollable))
    flows, least = game.flows(x), game.optimum.flows
    assert abs(relative_gap(roads, demand, flows, times(roads, flows) + tolled(game, x))) < 2e-11
    assert abs(relative_gap(roads, demand, least, times(roads, least, marginal=True))) < 1e-9
    assert game.value(x) == pytest.approx(-flows @ times(roads, flows), rel=1e-12)
    first_best = game.optimum.tolls[game.tollable]
    assert game.total_time(first_best) == pytest.approx(game.optimum.total_time, rel=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"avoid": "5-7 7-3", "delay": 0.4},
        {"value_of_time": [0.4, 3], "shares": [0.3, 0.7], "price": 0.02},
        {"temperature": 0.7, "value_of_time": [0.4, 3]},
    ],
)
def test_the_gradient_is_that_of_finite_differences(options):
    game = RoadGame(*nine_nodes(), gap=1e-12, **options)
    x = np.random.default_rng(1).uniform(0.1, 2, len(game.tollable))
    slopes = [(game.value(x + h) - game.value(x - h)) / 2e-4 for h in 1e-4 * np.eye(len(x))]
    np.testing.assert_allclose(game.gradient(x), slopes, atol=1e-5 * np.abs(slopes).max())


def test_a_gap_is_reached_or_else_reported():
    assert RoadGame(*city(6, 12), gap=1e-13).measures(np.ones((1, 120)))["gap"] <= 1e-13
    with pytest.raises(DivergenceError, match=r"gap of \d.*e-1\d, short of 1e-30"):
        for seed in range(9):  # Rounding may happen to leave no gap at all.
            RoadGame(*city(5, 12, seed), gap=1e-30)


def test_a_toll_that_nobody_can_avoid_changes_nothing():
    game = RoadGame(*nine_nodes())
    np.testing.assert_allclose(game.flows({"1-5": 1e6, "1-6": 1e6}), game.untolled, atol=1e-4)


def test_parallel_links_with_fixed_and_free_times():
    rows = [(1, 2, 1, 10, 1, 1), (1, 2, 1, 0, 0, 0), (1, 2, 1, 30, 1, 1), (2, 3, 0, 5, 1, 4)]
    game = RoadGame(links(rows), trips((1, 3, 100)))
    np.testing.assert_allclose(game.flows([0, 1, 0, 0]), [10, 60, 30, 100])
    rows[1] = (1, 2, 1, np.inf, 9, 4)
    assert RoadGame(links(rows), trips((1, 3, 100))).total_time({}) == pytest.approx(100)
    fixed = links([(1, 2, 1, 0, 0, 0), (1, 2, 1.1, 0, 0, 0)])
    np.testing.assert_allclose(RoadGame(fixed, trips((1, 2, 7))).untolled, [7, 0])


def test_ties_go_to_the_leader():
    rows = [
        (1, 2, 0.1, 1, 0, 1),
        (2, 4, 0.2, 1, 0, 1),
        (1, 3, 0.15, 1, 0, 1),
        (3, 4, 0.15, 1, 0, 1),
    ]
    roads = links([*rows, (4, 5, 1, 1, 1, 1)])
    demand = trips((1, 5, 10), (1, 2, 1), (1, 3, 1))
    for link, avoid in (0, "1-2"), (2, "1-3"):
        assert RoadGame(roads, demand, avoid).untolled[link] == pytest.approx(1)
    quick_or_free = links([(1, 2, 1, 1, 0, 1), (1, 2, 3, 1, 0, 1), (2, 3, 1, 1, 1, 1)])
    assert RoadGame(quick_or_free, trips((1, 3, 1))).total_time([2, 0, 0]) == pytest.approx(3)


def test_lengths_and_standing_tolls():
    roads = links([(1, 2, 1, 10, 1, 1, 50, 0), (1, 2, 1, 10, 1, 1, 0, 400)])
    demand = trips((1, 2, 100))
    game = RoadGame(roads, demand, distance_factor=0.02, toll_factor=0.01)
    np.testing.assert_allclose(game.untolled, [65, 35])  # 1 + 6.5 + 1 = 1 + 3.5 + 4
    assert game.total_time({}) == pytest.approx(65 * 8.5 + 35 * 4.5)
    np.testing.assert_allclose(game.flows(game.optimum.tolls), [47.5, 52.5], rtol=1e-3)
    stated = roads._replace(distance_factor=0.02, toll_factor=0.01)
    np.testing.assert_allclose(RoadGame(stated, demand).untolled, [65, 35])
    np.testing.assert_allclose(RoadGame(roads, demand, toll_factor=0).untolled, [50, 50])
    with pytest.raises(InputError, match=r"link 1-2 has a toll of 400 .* toll_factor"):
        RoadGame(roads, demand)


def test_classes_sort_themselves_by_value_of_time():
    roads = links([(1, 2, 1, 10, 1, 1), (1, 2, 1, 10, 1, 1)])
    game = RoadGame(roads, trips((1, 2, 100)), value_of_time=[1, 4], shares=[0.4, 0.6])
    np.testing.assert_allclose(game.best_responses(np.array([[8.0, 0]]))[0], [[0, 40], [40, 20]])
    apart = RoadGame(roads, [trips((1, 2, 40)), trips((1, 2, 60))], value_of_time=[1, 4])
    assert apart.follower_value([8, 0]) == pytest.approx(-7)


def test_each_class_is_in_equilibrium_and_can_be_led_to_the_optimum():
    roads, demand = city(5, 8)
    game = RoadGame(roads, demand, value_of_time=[0.5, 1, 3])
    third = demand._replace(flow=demand.flow / 3)
    for size in 1, 1e-3:
        x = size * np.random.default_rng(0).random(len(game.tollable))
        flows = game.best_responses(x[None])[0]
        for own, worth in zip(flows, [0.5, 1, 3], strict=True):
            costs = times(roads, flows.sum(axis=0)) + tolled(game, x) / worth
            assert abs(relative_gap(roads, third, own, costs)) < 3e-8
    assert game.total_time(game.optimum.tolls) == pytest.approx(game.optimum.total_time, rel=2e-7)


def test_memory_follows_links_times_destinations():
    roads, demand = city(24, 100, load=0.3)
    hub = np.arange(2, 300)  # A node with many exits must not cost every node as many.
    spokes = (0 * hub + 1, hub, 99.0 + hub, None, *np.ones((5, len(hub))))
    roads = type(roads)(
        *(0 if b is None else np.r_[a, b] for a, b in zip(roads, spokes, strict=False))
    )
    RoadGame(*braess()).gradient({})
    tracemalloc.start()
    RoadGame(roads, demand, toll_factor=0).gradient({})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * len(roads.time) * 100
