import itertools
from pathlib import Path

import numpy as np
import pytest
from road_networks import write_city

from stackelberg import InputError, Pairing, sweep
from stackelberg.agents import GradientDesign, SoftmaxFollower
from stackelberg.incentive.roads import RoadGame
from stackelberg.readers.tntp import Links, Trips, read_links, read_trips

SCENARIO = Path(__file__).parents[2] / "scenarios" / "roads.py"
TOWN = SCENARIO.parent / "data"


def links(rows, first_through=0):
    return Links(*map(np.array, zip(*rows, strict=True)), first_through)


def trips(*rows):
    return Trips(*map(np.array, zip(*rows, strict=True)))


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
    game = RoadGame(roads, demand, "19-20 20-19", temperature=0.9, delay=0.7, price=0.02)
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


def test_one_toll_is_as_good_as_brute_force():
    game = RoadGame(*town(), "19 20", tolls=1)
    result = Pairing(game, GradientDesign(effort=0.05), SoftmaxFollower(), 1).play()
    busy = np.eye(len(game.tollable))[game.untolled > 50]
    best = max(game.value(x * toll) for x, toll in itertools.product(busy, range(1, 12)))
    assert np.count_nonzero(result.strategy) == 1
    assert result.value >= best > -0.9


def test_the_scenario_draws_the_bundled_town(tmp_path):
    runs = sweep(SCENARIO, out=tmp_path, workers=0)
    assert runs.summary.sites_used[0] <= 3
    assert runs.summary.traffic_left[0] < 0.3
    assert (tmp_path / "flows.png").exists()


def test_the_scenario_reads_a_users_files(tmp_path):
    network, demand = write_city(tmp_path, 3, 4, zones=5)
    settings = {"network": network, "trips": demand, "tolls": 2, "plots": False, "workers": 0}
    runs = sweep(SCENARIO, **settings, out=tmp_path / "out")
    assert runs.summary.value[0] > -0.95
    with pytest.raises(InputError, match="both network and trips"):
        sweep(SCENARIO, network=network, out=tmp_path / "other", workers=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"avoid": "19-7"}, "no link from node 19 to node 7"),
        ({"avoid": "a-b"}, "avoid must be links"),
        ({"avoid": "7-15-19"}, "avoid must be links"),
        ({"avoid": ""}, "at least one link"),
        ({"tollable": [99]}, "tollable: .* no link to node 99"),
        ({"tolls": -1}, "tolls"),
        ({"trips": trips((1, 77, 5))}, "node 77"),
        ({"trips": trips((1, 1, 5))}, "no trip"),
        ({"trips": trips((1, 7, 5)), "avoid": "2-9"}, "no traffic"),
        ({"links": links([(1, 2, 1)]), "trips": trips((2, 1, 5))}, "from node 2 to node 1"),
        ({"links": "town_net.tntp"}, "read_links"),
        ({"places": {1: (0, 0)}}, "no place for node 2"),
    ],
)
def test_bad_arguments_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        RoadGame(**dict(zip(("links", "trips"), town(), strict=True)) | changes)
