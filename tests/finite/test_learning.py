"""Followers that learn, a leader that learns, and the scenarios that pair them."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from stackelberg import (
    InputError,
    Leader,
    LiveSession,
    MatrixGame,
    Pairing,
    SecurityGame,
    agents,
    solve,
)
from stackelberg.agents import BestResponse, FictitiousPlay, Hedge, LearnToCommit, NoSwapRegret
from stackelberg.cli import main
from stackelberg.finite.published import maintain, random_matrix, random_security
from stackelberg.scenarios import finite_tournament


class Script(Leader):
    def __init__(self, rows):
        self.rows = rows

    def begin(self, briefing, rng):
        self.rest = iter(self.rows)

    def act(self, observation):
        return next(self.rest)


def scripted(game, follower):
    rows = np.repeat(np.random.default_rng(0).dirichlet(np.full(3, 0.3), 20), 10, axis=0)
    result = Pairing(game, Script(rows), follower, 200).play()
    return result, np.einsum("ti,kij->tkj", rows, game.follower_payoff)


def loss(game, result):
    return (solve(game, effort=0.2).value - result.value) / np.ptp(game.players.leader.table)


@pytest.mark.parametrize("follower", [Hedge(), FictitiousPlay(), NoSwapRegret()], ids=range(3))
def test_learners_report_their_regret_and_ignore_the_unit(follower):
    game = random_matrix(0, 3, 4, types=2)
    result, payoffs = scripted(game, follower)
    played = result.trace.response
    earned = (played * payoffs).sum(axis=(0, 2))
    fixed = payoffs.sum(axis=0).max(axis=1)
    swapped = np.einsum("tka,tkb->kab", played, payoffs).max(axis=2).sum(axis=1)
    assert result.report["follower_regret"] == pytest.approx((fixed - earned).mean())
    assert result.report["follower_swap_regret"] == pytest.approx((swapped - earned).mean())
    larger = MatrixGame(game.leader_payoff, 2**20 * game.follower_payoff)
    assert scripted(larger, follower)[0].trace.response == pytest.approx(played, abs=1e-5)


def test_hedge_and_fictitious_play_go_by_the_earlier_rounds():
    game = random_matrix(1, 3, 4)
    result, payoffs = scripted(game, Hedge(step=0.3))
    totals = payoffs.cumsum(axis=0)[:-1]
    assert result.trace.response[1:] == pytest.approx(softmax(0.3 * totals, axis=2))
    played = scripted(game, FictitiousPlay())[0].trace.response
    assert np.array_equal(played[1:], np.eye(4)[totals.argmax(axis=2)])


def test_hedge_concedes_more_than_the_stackelberg_value_and_no_swap_regret_does_not(tmp_path):
    learners = "learner=hedge,no_swap_regret"
    options = ["--seeds", "1", "--workers", "0", "--out", str(tmp_path / "out")]
    assert main(["outplay_learners", learners, *options]) == 0
    table = pd.read_csv(tmp_path / "out" / "tables" / "per-round.csv", index_col="learner")
    assert table.stackelberg_value.tolist() == pytest.approx([0, 0], abs=1e-9)
    # Without swap regret it soon plays the middle column against the bottom row, which costs 2.
    assert table.earned.tolist() == pytest.approx([0.84, -1], abs=0.015)
    assert table.regret.hedge < 0.02 < 0.4 < table.swap_regret.hedge
    assert table.swap_regret.no_swap_regret < 0.005


@pytest.mark.parametrize(
    ("game", "rounds"),
    [
        (maintain(), 60),
        (random_matrix(0, 5, correlation=-0.9), 100),
        (random_matrix(1, 3, types=2, correlation=-0.5), 100),
        (random_security(2, 10, 3), 100),
        (MatrixGame([[1, 2, 3]], [[0, 1, 0]]), 10),
        (MatrixGame([[1], [3]], [[0], [0]]), 10),
        (MatrixGame(np.ones((2, 2)), np.ones((2, 2))), 10),
        (SecurityGame([1, 1], [0, -1], [0, 0], [1, 2], guards=0), 10),
        (SecurityGame([1, 2], [0, -1], [0, 0], [1, 2], guards=5), 30),
    ],
    ids=range(9),
)
def test_it_learns_the_commitment_against_a_rational_follower(game, rounds):
    result = Pairing(game, LearnToCommit(), BestResponse(), rounds).play()
    assert not result.coupled and result.report["model"] == "rational"
    assert solve(game).value - result.value <= 0.01 * np.ptp(game.players.leader.table)


def test_it_ignores_both_players_units():
    game = maintain()
    other = MatrixGame(1e-6 * game.leader_payoff - 5, 1e6 * game.follower_payoff)
    assert loss(other, Pairing(other, LearnToCommit(), BestResponse(), 60).play()) < 0.01


def test_it_fits_a_quantal_followers_payoffs():
    game = MatrixGame([[2, 4], [1, 3]], [[1, 0], [0, 1]], temperature=0.2)
    result = Pairing(game, LearnToCommit(), BestResponse(), 1_500).play()
    assert result.report["model"] == "quantal" and loss(game, result) < 0.01
    assert np.diff(result.report["follower_payoff"][0]).ravel() == pytest.approx([-5, 5], rel=0.25)


def test_it_tells_hidden_types_apart():
    game = MatrixGame([[2, 4], [1, 3]], [[[1, 0], [0, 1]], [[1, 0], [0, 3]]], prior=[0.2, 0.8])
    assert loss(game, Pairing(game, LearnToCommit(), BestResponse(), 1_000).play()) < 0.01


@pytest.mark.parametrize(
    ("follower", "model", "near"),
    [
        (Hedge(), "cumulative", 0.01),
        (FictitiousPlay(), "averaging", 0.01),
        (NoSwapRegret(), "settling", 0.05),
    ],
    ids=range(3),
)
def test_it_finds_out_how_a_learner_learns(follower, model, near):
    game = MatrixGame([[2, 4], [1, 3]], [[1, 0], [0, 2]])
    result = Pairing(game, LearnToCommit(), follower, 1_500).play()
    assert result.report["model"] == model and loss(game, result) < near


@pytest.mark.parametrize("temperature", [0, 0.3])
def test_a_live_session_takes_names_and_survives_a_save(tmp_path, temperature):
    own, names = ([0, 1, 2], [-2, -1, -3]), ["gate", "pier", "yard"]
    truth = SecurityGame(*own, [0, 0, -1], [1, 2, 3], temperature=temperature)
    known = SecurityGame(*own, np.zeros(3), np.zeros(3), targets=names)
    session, rng = LiveSession(LearnToCommit(), known, 150), np.random.default_rng(0)
    while not session.finished:
        x = session.announce()
        if len(session.log) == 30:
            with pytest.raises(InputError, match="'dock' is no action's name"):
                session.observe(0.0, "dock")
            session.save(tmp_path / "live")
            # Giving the leader anew makes the session replay its rounds.
            session = LiveSession.load(tmp_path / "live", leader=LearnToCommit())
            assert np.array_equal(session.announce(), x)
        attacked = rng.choice(3, p=truth.best_responses(x[None])[0, 0])
        session.observe(0.0, names[attacked])
    assert truth.value(session.recommend()) > solve(truth).value - (0.25 if temperature else 0.01)


def test_games_too_large_to_learn_are_refused():
    game = random_security(0, 1_001, 5)
    for leader, follower in ((LearnToCommit(), BestResponse()), (agents.HiC(), NoSwapRegret())):
        with pytest.raises(InputError, match="must be at most"):
            Pairing(game, leader, follower, 1).play()


def test_the_tournament_ranks_every_leader_that_can_play(tmp_path):
    words = ["game=maintain,security", "follower=BestResponse", "rounds=80", "--seeds", "1"]
    assert (
        main(["finite_tournament", *words, "--workers", "0", "--out", str(tmp_path / "out")]) == 0
    )
    ranking = pd.read_csv(tmp_path / "out" / "tables" / "ranking.csv", index_col="leader")
    assert ranking.index.tolist() == ["OptimalCommitment", "LearnToCommit", "HiC", "ZoomingLeader"]
    assert ranking.value_lost.OptimalCommitment == ranking.failed.sum() == 0
    able = set()
    for name in agents.__all__:
        for role in ("leader", "follower"):
            try:
                agent = getattr(agents, name)()
                dataclasses.replace(finite_tournament.scenario(), **{role: agent})
                able.add(getattr(agent, "method", name))
            except (TypeError, InputError):
                continue
    field = finite_tournament.AXES["leader"] + finite_tournament.AXES["follower"]
    assert able == {getattr(getattr(agents, name)(), "method", name) for name in field}
