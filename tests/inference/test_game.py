import numpy as np
import pytest
from inference_reference import Small, standing_types
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test
from pettingzoo.utils import parallel_to_aec

from stackelberg import InferenceGame, InputError, L1Cost, Leader, Pairing, StackelbergEnv
from stackelberg.agents import FixedLeader, HiC, SoftmaxFollower
from stackelberg.inference.entropy import bits
from stackelberg.inference.sensor_grid import GridType, SensorGrid
from stackelberg.plots.render import built_in, picture


class Watcher(Leader):
    def __init__(self, x):
        self.x, self.seen, self.rewards = x, [], []

    def act(self, observation):
        return self.x

    def observe(self, observation, reward):
        assert observation.keys() == {"announced", "readings"}
        self.seen.append(observation["readings"])
        self.rewards.append(reward)

    def report(self):
        return {"readings": np.array(self.seen), "rewards": np.array(self.rewards)}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("fixed_type", [False, True])
def test_it_is_a_pettingzoo_environment(fixed_type):
    game = Small(0, fixed_type=fixed_type).game
    parallel_api_test(StackelbergEnv(game, 5))
    parallel_seed_test(lambda: StackelbergEnv(game, 5))
    api_test(parallel_to_aec(StackelbergEnv(game, 5)))


def test_the_reward_is_the_posterior_entropy_of_the_readings_less_the_cost():
    small = Small(1)
    result = Pairing(small.game, Watcher(small.x), SoftmaxFollower(), 200).play()
    readings, rewards = result.report["readings"], result.report["rewards"]
    assert readings.shape == (200, 50, 5)
    expected = -bits(small.game.posterior(small.x, readings[7])).mean() - 0.05 * small.x.sum()
    assert rewards[7] == pytest.approx(expected)
    assert rewards.mean() == pytest.approx(result.value, abs=4 * rewards.std() / 200**0.5)
    assert result.realised == pytest.approx(result.value)
    assert result.history.value.to_numpy() == pytest.approx(result.value)


def test_types_follow_the_prior_and_their_order_says_nothing():
    game = standing_types((1, 0), (0, 1), horizon=0, prior=[0.8, 0.2], trajectories=10)
    result = Pairing(game, Watcher([0.0]), SoftmaxFollower(), 600).play()
    np.testing.assert_allclose(result.report["readings"].mean(axis=(0, 2)), 0.2, atol=0.06)


def test_a_fixed_type_stays_for_the_run_and_is_drawn_from_the_prior():
    game = standing_types((1, 0), (0, 1), horizon=1, prior=[0.8, 0.2], fixed_type=True)
    results = Pairing(game, Watcher([0.0]), SoftmaxFollower(), 4).play_many(range(150))
    assert all((one.report["readings"] == one.hidden["type"]).all() for one in results)
    assert np.mean([one.hidden["type"] for one in results]) == pytest.approx(0.2, abs=0.1)


def test_the_referee_is_deterministic():
    small = Small(2, symbols=3, horizon=15)
    values = small.game.values(np.array([small.x, 0 * small.x, small.x]))
    assert small.game.entropy(small.x).error > 0
    assert values[0] == values[2] == small.game.value(small.x)


def corridor(**options):
    """Both types stay unseen on the left. A payment on the right draws only the second."""
    types = [GridType({"G": 1.0}), GridType({"G": 0.5})]
    settings = {"horizon": 4, "cost": L1Cost(0.1), "payable": [2]} | options
    return SensorGrid("GS.", types, "..1", **settings)


def test_a_leader_who_sees_only_its_reward_finds_the_payment():
    game = corridor(max_payment=1.0)
    result = Pairing(game, HiC(), SoftmaxFollower(), 1000).play()
    best = max(game.value([x]) for x in np.linspace(0, 1, 51))
    assert game.value([0]) < best - 0.7
    assert result.value > best - 0.05


def test_a_map_gives_the_sensors_the_sites_and_the_types():
    types = [GridType({"G": 2}, slip=0.1, name="hasty"), GridType({})]
    game = SensorGrid("S#G\n...", types, "b#a\n.bb", "$..\n..$", miss=0.25, cost=L1Cost(0.1))
    expected = [[0.25, 0, 0.75], [0.25, 0.75, 0], [1, 0, 0], [0.25, 0, 0.75], [0.25, 0, 0.75]]
    np.testing.assert_allclose(game.emission, expected)
    assert game.payment_map.states.tolist() == [0] * 4 + [4] * 4
    assert game.types[0].reward[:, 0].tolist() == [0, 2, 0, 0, 0]
    np.testing.assert_allclose(game.types[0].mdp.transitions[[3]].toarray(), [[0.2, 0, 0.8, 0, 0]])


def test_random_worlds_follow_their_seed():
    one, same, other = (SensorGrid.random(6, 3, 4, 5, seed, cost=L1Cost(0.1)) for seed in (1, 1, 2))
    assert (one.emission.shape, one.leader_space.shape, len(one.types)) == ((36, 5), (20,), 3)
    assert one.value(np.zeros(20)) == same.value(np.zeros(20)) != other.value(np.zeros(20))


def test_the_exhibits_are_drawn(tmp_path):
    result = Pairing(corridor(), FixedLeader([0.8]), SoftmaxFollower(), 1).play()
    table, confusion, drawing = result.game.exhibits(result)
    assert table.data["payment"].tolist() == [0.8]
    assert confusion.data["accuracy"][:, 0] == pytest.approx([0.5, 1], abs=0.02)
    for exhibit in (confusion, drawing):
        picture(built_in(exhibit.kind), exhibit.data).savefig(tmp_path / "picture.png")
        assert (tmp_path / "picture.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"types": []}, "types must be a list"),
        ({"emission": np.ones((3, 1))}, r"4 states.* shape \(3, 1\)"),
        ({"emission": np.ones((4, 0))}, "shape"),
        ({"emission": np.ones((4, 2))}, "state 0 sums to 2"),
        ({"emission": [[1.5, -0.5]] * 4}, r"emission\[0, 1\] is -0.5"),
        ({"emission": [[np.nan, 1]] * 4}, "finite"),
        ({"horizon": -1}, "horizon"),
        ({"horizon": 10**9}, "horizon must be at most"),
        ({"prior": [0.5, 0.5]}, "prior must have shape"),
        ({"prior": [1, 1, 1]}, "prior must sum to 1"),
        ({"trajectories": 10**9}, "trajectories must be at most"),
        ({"fixed_type": 2}, "fixed_type"),
    ],
)
def test_bad_arguments_are_refused(changes, message):
    good = {"types": Small(0).game.types, "emission": np.eye(4), "cost": L1Cost(0.1)}
    with pytest.raises(InputError, match=message):
        InferenceGame(**good | changes)


@pytest.mark.parametrize("method", ["entropy", "gradient", "confusion"])
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 0],), "shape"),
        (([np.nan],), "finite"),
        (([0], 0), "samples"),
        (([0], 10**12), "samples must be at most"),
        (([0], 10, -1), "seed"),
    ],
)
def test_bad_questions_are_refused(method, arguments, message):
    with pytest.raises(InputError, match=message):
        getattr(standing_types(), method)(*arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("S.", [GridType({})], "1.."), r"sensors has shape \(1, 3\)"),
        (("S.", [GridType({})], ".."), "marks no cell"),
        (("S.", [GridType({})], None), "sensors must be a map"),
        (("S.", [{}], "1."), r"types\[0\] must be a GridType"),
        (("S.", [GridType({}, 0.7)], "1."), r"slip of types\[0\]"),
    ],
)
def test_bad_maps_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        SensorGrid(*arguments, cost=L1Cost(0.1))
