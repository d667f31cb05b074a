import numpy as np
import pytest
from episode_logs import write_log
from lever_families import family_game, layered
from lever_instances import brute_force, corridor, random_levers
from mdp_instances import differences, random_mdp

from stackelberg import (
    MDP,
    FollowerType,
    IncentiveGame,
    InferenceGame,
    InputError,
    L1Cost,
    Lever,
    LiveSession,
    MarkovGame,
    Pairing,
    design_from_log,
    solve,
)
from stackelberg.agents import (
    AdaptiveDesign,
    FixedLeader,
    RewardLearningDesign,
    SoftmaxFollower,
    SoftQFollower,
)
from stackelberg.learning import curvature
from stackelberg.learning.posterior import Fit, Posterior
from stackelberg.live.recipes import decode, encode
from stackelberg.mdp.sampler import sample_episodes


def share_of_gain(game, value, best):
    nothing = game.value(game.project(game.limits.low))
    return (value - nothing) / (best - nothing)


@pytest.mark.parametrize(("leader", "rounds"), [(RewardLearningDesign, 12), (AdaptiveDesign, 60)])
def test_the_learners_find_the_patches(leader, rounds):
    game = family_game(layered, 103, keep=20, max_levers=2)
    result = Pairing(game, leader(), SoftmaxFollower(), rounds).play()
    assert share_of_gain(game, result.value, brute_force(game)) > 0.97


@pytest.mark.parametrize(("leader", "rounds"), [(RewardLearningDesign, 8), (AdaptiveDesign, 100)])
def test_the_learners_pay_for_a_road_that_they_have_opened(leader, rounds):
    transitions = np.zeros((3, 2, 3))
    transitions[0, :, 1] = 1
    mdp = MDP(transitions, 0, 0.9, [1, 2])
    road = Lever("road", {(0, 1): {1: 0.1, 2: 0.9}}, 0.1, whole=True)
    ours, theirs = [[0, 0], [0, 0], [3, 3]], [[0.5, 0], [0, 0], [0, 0]]
    game = IncentiveGame(mdp, ours, theirs, 0.1, payable=[(0, 1)], cost=L1Cost(0.5), levers=[road])
    result = Pairing(game, leader(), SoftmaxFollower(), rounds).play()
    assert share_of_gain(game, result.value, brute_force(game, top=2)) > 0.9


def test_a_leader_learns_what_its_own_actions_give_the_follower():
    game = MarkovGame(np.ones((1, 2, 2, 1)), [[[2, 4], [1, 3]]], [np.eye(2)], 0, 0.5, 0.1)
    result = Pairing(game, RewardLearningDesign(), SoftmaxFollower(), 10).play()
    assert result.value > 0.98 * game.values(np.linspace([0, 1], [1, 0], 101)).max()


def test_a_fit_never_lets_the_follower_earn_for_ever_behind_a_locked_door():
    mdp, reward, locks = corridor(1.0, doors=3)
    reward[0, :3] = -1, -2, -3
    game = IncentiveGame(mdp, -reward, reward, 0.3, levers=locks, max_levers=2)
    result = Pairing(game, RewardLearningDesign(), SoftmaxFollower(), 8).play()
    assert result.strategy.tolist() == [1, 1, 0]


def test_algorithm_2_says_that_it_cannot_pull_levers():
    with pytest.raises(InputError, match="no gradient for levers"):
        Pairing(family_game(layered, 0), AdaptiveDesign(step=0.1), SoftmaxFollower(), 2).play()


@pytest.mark.parametrize("dense_pairs", [0, 600])
def test_the_likelihood_uses_each_rounds_own_world(dense_pairs, monkeypatch):
    monkeypatch.setattr(curvature, "DENSE_PAIRS", dense_pairs)
    mdp, leader, follower = random_mdp(4, 0, actions=2)
    rng = np.random.default_rng(0)
    levers = random_levers(mdp, 3, rng, rewards=True)
    game = IncentiveGame(mdp, leader, follower, 1.0, levers=levers, payable=[(0, 0)], budget=2)
    population = game.followers.population
    posterior = Posterior(population, game.limits, 0.5, True)
    for x in game.project(rng.random((4, 4))):
        model = population.under(x).mdps[0]
        posterior.add(
            sample_episodes(model, game.response(x), 40, rng, 20), population.paid(x), x[1:]
        )
    point = 0.3 * rng.normal(size=posterior.first(rng).point.shape)
    fit = posterior.evaluate(point, Fit(point))
    slopes = differences(lambda trial: posterior.evaluate(trial, fit).loss, point, 1e-3)
    np.testing.assert_allclose(posterior._gradient(fit), slopes, rtol=1e-3, atol=0.05)
    solutions = [response.solutions[0] for response in fit.responses]
    matrix = curvature.Curvature(
        solutions,
        rng.random((4, 4, 2)),
        np.eye(posterior.shape[2]),
        posterior.basis,
        posterior._weights,
    )
    right = rng.normal(size=posterior.shape[1:])
    np.testing.assert_allclose(matrix.times(matrix.solve(right, 1e-9, 500)), right, atol=1e-6)


def test_a_q_learner_forgets_a_door_that_has_been_locked():
    class Locking(FixedLeader):
        def observe(self, observation, reward):
            self.rounds = getattr(self, "rounds", 0) + 1
            self.announcement[:, 0] = self.rounds > 40

    mdp, reward, locks = corridor(0.9, doors=2)
    reward[0, 1] = -1.5
    game = IncentiveGame(mdp, -reward, reward, 0.1, levers=locks)
    result = Pairing(game, Locking([0, 0]), SoftQFollower(), 60).play()
    assert result.realised == pytest.approx(game.value([1, 0]), abs=0.05)


@pytest.fixture
def logged(tmp_path):
    """A shortcut that only a lever opens, and a log with it shut and open."""
    transitions = np.zeros((3, 2, 3))
    transitions[0, :, 1] = 1
    mdp = MDP(transitions, 0, 0.9, [1, 2], state_names=["gate", "road", "shop"])
    levers = [
        Lever("path", {("gate", 1): {"shop": 1}}, 0.1, True),
        Lever("tunnel", {("gate", 1): {"shop": 0.5, "road": 0.5}}, 0.05, True),
    ]
    ours = np.array([[0, 0], [0, 0], [2, 2]])
    game = IncentiveGame(mdp, ours, [[0.2, 0], [0, 0], [0.4, 0.4]], 0.2, levers=levers)
    write_log(tmp_path / "log.csv", game, [[0, 0], [0, 1], [1, 0]], 300, 0)

    def design(payments, settings=None):
        if settings:
            (tmp_path / "levers.csv").write_text(settings)
        file = tmp_path / "levers.csv" if settings else None
        return design_from_log(
            tmp_path / "log.csv", payments, mdp, ours, 0.2, levers=levers, settings=file
        )

    return game, design


def test_a_design_from_a_log_of_levers(logged):
    game, design = logged
    found = design({1: [0, 1], 2: [1, 0]})
    assert found.design.tolist() == [1, 0] and "lever path" in str(found)
    assert found.interval[0] < game.value([1, 0]) < found.interval[1] < found.interval[0] + 0.4
    assert design(None, "Round;Lever\n1;tunnel\n2;Path\n").value == pytest.approx(found.value)


@pytest.mark.parametrize(
    ("payments", "settings", "message"),
    [
        ({2: [1, 0]}, None, "makes this step impossible: state gate, action 1 never leads to"),
        ({1: [1, 1], 2: [1, 0]}, None, "in round '1', the levers 'path', 'tunnel' share"),
        (None, "round,lever,setting\n1,tunnel,2", "'tunnel' is 2, not from 0 to 1"),
        (None, "round,lever\n1,tunel", "nearly the same as 'tunnel'"),
        ({2: [1, 0]}, "round,lever\n1,tunnel", "keep one"),
    ],
)
def test_a_log_that_its_levers_do_not_explain_is_refused(logged, payments, settings, message):
    with pytest.raises(InputError, match=message):
        logged[1](payments, settings)


@pytest.mark.parametrize("seed", range(2))
def test_the_gradient_of_the_entropy_in_levers(seed):
    rng = np.random.default_rng(seed)
    (one, _, first), (other, _, second) = (random_mdp(4, seed + k, actions=2) for k in (0, 9))
    types = [FollowerType(one, first), FollowerType(other.replace(terminal=[1]), second)]
    levers = random_levers(one, 3, rng)
    levers.append(Lever("treat", follower_reward={(3, 0): 1.0}))
    emission = rng.dirichlet(np.ones(2), 4)
    game = InferenceGame(types, emission, 3, 0.5, levers=levers, payable=[0], cost=L1Cost(0.1))
    x = 0.9 * game.project(rng.uniform(0.2, 0.5, 5))
    np.testing.assert_allclose(game.gradient(x), differences(game.value, x, 1e-5), atol=1e-6)


def test_a_lever_tells_types_apart():
    """Both types look alike until a door lets one of them into a room with a sensor."""
    mdp = MDP(np.eye(3)[[[0, 0], [1, 1], [2, 2]]], 0, 0.9)
    types = [FollowerType(mdp, [[0, 0], [sign, sign], [1, 1]]) for sign in (1, -1)]
    doors = [Lever(f"door {k}", {(0, 1): {k: 1}}, 0.1, whole=True) for k in (1, 2)]
    game = InferenceGame(types, np.eye(3), 2, 0.1, levers=doors)
    result = solve(game, effort=0.1)
    assert game.value([0, 0]) == pytest.approx(-1) and result.value == pytest.approx(-0.1, abs=1e-6)
    assert result.report["levers"].tolist() == ["door 1"]
    assert result.mean_reward == pytest.approx(result.realised, abs=1e-6)
    np.testing.assert_allclose(game.posterior([1, 0], [[0, 1, 1]]), [[1, 0]], atol=1e-9)


@pytest.mark.parametrize("kind", ["levers", "markov"])
@pytest.mark.parametrize("leader", [AdaptiveDesign, RewardLearningDesign])
def test_a_live_session_is_saved_and_goes_on(kind, leader, tmp_path):
    mdp, _, locks = corridor(0.9, doors=2)
    by_next_state = np.random.default_rng(0).normal(size=(2, 2, 3, 2))
    by_next_state[:, 1] = 0
    game = IncentiveGame(mdp, *by_next_state, 0.1, levers=locks, max_levers=1)
    if kind == "markov":
        game = MarkovGame.repeated(np.eye(2), np.eye(2), temperature=0.3, trajectories=5)
    session, rng = LiveSession(leader(), game, rounds=6), np.random.default_rng(0)
    for _ in range(2):
        x = session.announce()
        steps = sample_episodes(
            game.followers.population.under(x).mdps[0], game.response(x), 1, rng, 5
        )
        last = [int(steps.next_states[-1])] * (not steps.terminated[0])
        session.observe(
            0.0, [[*zip(steps.states.tolist(), steps.actions.tolist(), strict=True), *last]]
        )
    session.save(tmp_path / "session")
    np.testing.assert_array_equal(
        LiveSession.load(tmp_path / "session").announce(), x := session.announce()
    )
    again = decode(encode(game, members := {}), members)
    for trial in (x, game.project(rng.random(len(x)) + 0.5)):
        assert again.value(trial) == pytest.approx(game.value(trial), abs=1e-9)
