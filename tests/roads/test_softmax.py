"""Softmax drivers, against the closed form of logit choice over all walks."""

from pathlib import Path

import numpy as np
import pytest
from road_networks import city, links, nine_nodes, odd_city, times, trips

from stackelberg import InputError
from stackelberg.incentive.roads import RoadGame
from stackelberg.readers.tntp import read_links, read_trips

TOWN = Path(__file__).parents[2] / "scenarios" / "data"


def town():
    return read_links(TOWN / "town_net.tntp"), read_trips(TOWN / "town_trips.tntp")


def logit_flows(roads, demand, tolls, temperature):
    """Logit over all walks in closed form: W[i, j] = exp(−cost/τ), and (I − W)⁻¹ sums the walks."""
    tail, head, size = roads.tail, roads.head, max(roads.tail.max(), roads.head.max()) + 1
    flows = np.zeros(len(tail))
    for origin, goal, count in zip(*demand, strict=True):
        if origin != goal:
            allowed = (tail != goal) & ((head >= roads.first_through) | (head == goal))
            weight, step = allowed * np.exp(-(roads.time + tolls) / temperature), np.eye(size)
            np.subtract.at(step, (tail, head), weight)
            walks = np.linalg.inv(step)
            flows += count * walks[origin, tail] * weight * walks[head, goal] / walks[origin, goal]
    return flows


def test_flows_and_value_equal_the_closed_form_of_logit_route_choice():
    roads, demand = town()
    game = RoadGame(
        roads, demand, "19-20 20-19", congestion=False, temperature=0.9, delay=0.7, price=0.02
    )
    x = np.random.default_rng(0).uniform(0, 2, len(roads.time))
    before, after = (logit_flows(roads, demand, tolls, 0.9) for tolls in (0, x))
    np.testing.assert_allclose(game.flows(x), after, rtol=1e-6, atol=1e-6)
    centre, total = (roads.tail >= 19) & (roads.head >= 19), before @ roads.time
    left, rise = after[centre].sum() / before[centre].sum(), after @ roads.time / total - 1
    expected = -left - 0.7 * rise - 0.02 * x.sum() * demand.flow.sum() / total
    assert game.value(x) == pytest.approx(expected)
    assert game.value(0 * x) == pytest.approx(-1)


@pytest.mark.parametrize(("first_through", "shortcut"), [(0, 100), (4, 0)])
def test_nobody_passes_through_a_zone(first_through, shortcut):
    roads = links([(1, 3, 1), (3, 2, 1), (1, 4, 20), (4, 2, 20)], first_through)
    game = RoadGame(roads, trips((1, 2, 100), (1, 3, 7), (3, 2, 5)), temperature=1)
    expected = [shortcut + 7, shortcut + 5, 100 - shortcut, 100 - shortcut]
    np.testing.assert_allclose(game.untolled, expected, atol=1e-6)


def test_parallel_links_dead_ends_and_instant_connectors():
    far = 2_100_000_000
    rows = [(5, 6, 1), (5, 6, 2), (6, far, 0), (far, 6, 0), (5, 7, 1), (0, 5, 0), (5, 0, 0)]
    game = RoadGame(links(rows), trips((0, far, 10), (0, 0, 99)), temperature=1)
    quick = 10 / (1 + np.exp(-1))
    np.testing.assert_allclose(
        game.flows(np.zeros(len(game.tollable))), [quick, 10 - quick, 10, 0, 0, 10, 0]
    )


def test_the_default_temperature_keeps_drivers_from_circling():
    rows = [(1, 2, 10), (2, 3, 0), (3, 2, 0), (2, 4, 0.01), (4, 2, 0.01), (3, 5, 10), (4, 5, 10)]
    roads, demand = links([*rows, (5, 1, 10)]), trips((1, 5, 1))
    flows = RoadGame(roads, demand).untolled
    assert flows[5] + flows[6] == pytest.approx(1)
    assert flows.max() < 1.5
    with pytest.raises(InputError, match="go in circles"):
        RoadGame(roads, demand, temperature=5)


@pytest.mark.parametrize(
    ("network", "temperature"), [(nine_nodes(), 1.0), (city(7, 14, load=2), 0.5)]
)
def test_congested_flows_are_the_choice_at_their_own_times(network, temperature):
    roads, demand = network
    game = RoadGame(roads, demand, temperature=temperature)
    x, step = np.random.default_rng(0).random((2, len(roads.time)))
    flows = game.flows(x)
    chosen = logit_flows(roads, demand, times(roads, flows) - roads.time + x, temperature)
    np.testing.assert_allclose(flows, chosen, atol=1e-7 * flows.max())
    slope = (game.value(x + 1e-4 * step) - game.value(x - 1e-4 * step)) / 2e-4
    assert game.gradient(x) @ step == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize("network", [nine_nodes(), city(5, 10, load=2)])
def test_cold_drivers_who_all_switch_at_once_come_to_wardrops_flows(network):
    cold, exact = RoadGame(*network, temperature=1e-5), RoadGame(*network)
    x = np.random.default_rng(0).random(len(cold.tollable))
    np.testing.assert_allclose(cold.flows(x), exact.flows(x), atol=1e-4 * exact.untolled.max())


def test_times_that_rise_like_a_root_are_no_obstacle():
    roads, demand = odd_city(7)
    soft, exact = RoadGame(roads, demand, temperature=0.02), RoadGame(roads, demand)
    assert soft.total_time({}) == pytest.approx(exact.total_time({}), rel=0.03)
