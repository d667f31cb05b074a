"""Placing tolls, learning them from counts, and the ways to run a game on roads."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from road_networks import braess, city, links, nine_nodes, relative_gap, times, trips, write

from stackelberg import InputError, LiveSession, Pairing, RoadGame, solve, sweep
from stackelberg.agents import (
    DayToDayDrivers,
    FixedLeader,
    GradientDesign,
    ResponseModel,
    SoftmaxFollower,
)

SCENARIO = Path(__file__).parents[2] / "scenarios" / "roads.py"


@pytest.mark.parametrize(("tolls", "least"), [(1, 2361.164), (3, 2281.718), (5, 2253.918)])
def test_the_nine_nodes_optimum(tolls, least):
    result = solve(RoadGame(*nine_nodes(), tolls=tolls), effort=0.3)
    assert result.value == pytest.approx(-least)
    assert np.count_nonzero(result.strategy) <= tolls
    assert result.report["bound"] == pytest.approx(-2253.918)
    removed = (2455.870 - least) / (2455.870 - 2253.918)
    assert result.report["delay_removed"] == result.measures["delay_removed"]
    assert result.measures["delay_removed"] == pytest.approx(removed, abs=1e-5)


def test_a_toll_that_closes_a_link_is_no_higher_than_it_need_be():
    result = solve(RoadGame(*braess(), tolls=1), effort=0.1)
    np.testing.assert_allclose(result.strategy, [0, 0, 13, 0, 0], atol=0.01)
    np.testing.assert_allclose(result.response, [3, 3, 0, 3, 3], atol=1e-3)


def test_limits_are_kept():
    roads, demand = city(4, 6, 1, load=1.5)
    assert solve(RoadGame(roads, demand, tolls=None)).report["delay_removed"] > 0.9999
    assert not solve(RoadGame(roads, demand, tolls=0)).strategy.any()
    x = solve(RoadGame(roads, demand, tolls=4, budget=2, max_toll=0.8), effort=0.03).strategy
    assert 0 < x.sum() <= 2 and x.max() <= 0.8 and np.count_nonzero(x) <= 4


@pytest.mark.parametrize(
    ("options", "effort"),
    [
        ({"value_of_time": [0.5, 2]}, 0.1),
        ({"avoid": "5-7", "congestion": False, "temperature": 0}, 0.1),
        ({"avoid": "5-7 7-3", "congestion": False}, 0.15),
        ({"temperature": 0.5}, 0.02),
    ],
)
def test_one_toll_is_as_good_as_brute_force(options, effort):
    game = RoadGame(*nine_nodes(), tolls=1, **options)
    result = Pairing(game, GradientDesign(effort=effort), SoftmaxFollower(), 1).play()
    grid = itertools.product(np.eye(len(game.tollable)), [1, 3, 8, 15])
    best = max(game.value(link * toll) for link, toll in grid)
    assert result.value >= best - 1e-6 * abs(best) > game.value({})


@pytest.mark.parametrize("options", [{}, {"temperature": 0.5, "value_of_time": [1, 2]}])
def test_drivers_come_to_the_equilibrium_day_by_day(options):
    game = RoadGame(*nine_nodes(), **options)
    x = game.checked({"5-7": 30, "9-7": 2})
    days = Pairing(game, FixedLeader(x), DayToDayDrivers(0.3), 60).play().trace.response
    counts = days.reshape(60, -1, 18).sum(axis=1)
    assert counts[0, 5] == pytest.approx(0.7 * game.untolled[5], rel=1e-3)
    np.testing.assert_allclose(counts[-1], game.flows(x), atol=1e-4)
    assert relative_gap(*nine_nodes(), counts[0], times(nine_nodes()[0], counts[0]) + x) > 0.01


def test_tolls_are_learnt_from_counts_alone():
    roads, demand = city(4, 6, 1, load=1.5)
    whole = RoadGame(roads, demand, tolls=3)
    best = solve(whole, effort=0.05)
    chosen = [whole.network.names[link] for link in whole.tollable[best.strategy > 0]]
    game = RoadGame(roads, demand, tollable=chosen)
    learnt = Pairing(game, ResponseModel(), DayToDayDrivers(), 300).play()
    assert not learnt.coupled
    assert learnt.measures["delay_removed"] > 0.9 * best.measures["delay_removed"]
    assert "followers" not in game.leader_briefing(coupled=False)


def test_a_saved_session_goes_on(tmp_path):
    game = RoadGame(*nine_nodes(), tollable=iter(["5-7", "9-7"]), value_of_time=[1, 2])
    session = LiveSession(ResponseModel(), game, rounds=30)
    for _ in range(5):
        x = session.announce()
        session.observe(game.value(x), game.flows(x))
    session.save(tmp_path / "roads.session")
    np.testing.assert_array_equal(
        LiveSession.load(tmp_path / "roads.session").announce(), session.announce()
    )


def test_the_scenario_reads_a_users_files_and_saves_every_link(tmp_path):
    network, demand = write(tmp_path, *nine_nodes())
    settings = {"network": network, "trips": demand, "workers": 0, "plots": False}
    runs = sweep(SCENARIO, given=["5-7:0", "5-7:8", "optimum"], out=tmp_path / "out", **settings)
    np.testing.assert_allclose(sorted(runs.summary.delay_removed), [0, 0.469, 1], atol=1e-3)
    table = pd.read_csv(tmp_path / "out" / "tables" / "links.csv")
    assert len(table) == 3 * 18
    assert table.after @ table.time_after == pytest.approx(runs.summary.total_time.sum())
    with pytest.raises(InputError, match="both network and trips"):
        sweep(SCENARIO, network=network, out=tmp_path / "other", workers=0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"avoid": "9-1"}, "no link from node 9 to node 1"),
        ({"avoid": "a-b"}, "avoid must be links"),
        ({"avoid": "1-5-7"}, "avoid must be links"),
        ({"avoid": ""}, "at least one link"),
        ({"avoid": "5-6"}, "no traffic"),
        ({"tollable": [99]}, "tollable: .* no link to node 99"),
        ({"tolls": -1}, "tolls"),
        ({"temperature": -1}, "temperature"),
        ({"gap": 0}, "gap"),
        ({"value_of_time": [1, 0]}, "value_of_time"),
        ({"value_of_time": [1, 2], "shares": [0.5, 0.6]}, "shares"),
        ({"distance_factor": 1}, "no length"),
        ({"trips": trips((1, 77, 5))}, "node 77"),
        ({"trips": trips((1, 1, 5))}, "no trip"),
        ({"trips": trips((3, 1, 5))}, "from node 3 to node 1"),
        ({"trips": []}, "read_trips"),
        ({"links": links([(1, 3, 1, 0, 0.15, 4)])}, "link 1-3 has capacity 0"),
        ({"links": links([(1, 3, 1, 5, -1, 4)])}, "B of link 1-3 is negative"),
        ({"links": links([(1, 3, 1, 5)])}, "no B and no power"),
        ({"links": "town_net.tntp"}, "read_links"),
        ({"places": {1: (0, 0)}}, "no place for node 2"),
    ],
)
def test_bad_arguments_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        RoadGame(**dict(zip(("links", "trips"), nine_nodes(), strict=True)) | changes)


@pytest.mark.parametrize(
    ("x", "message"), [({"1-5": 1}, "not tollable"), ([-1], "link 5-7"), ([1, 2], "shape")]
)
def test_bad_tolls_are_refused(x, message):
    with pytest.raises(InputError, match=message):
        RoadGame(*nine_nodes(), tollable="5-7").flows(x)
