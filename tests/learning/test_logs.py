import datetime
import itertools
from re import escape

import gymnasium
import numpy as np
import pytest
from episode_logs import logged_design, write_log
from spreadsheets import workbook

from stackelberg import MDP, IncentiveGame, InputError, L1Cost
from stackelberg.incentive.published import grid_game, small_game
from stackelberg.learning.from_log import design_from_log
from stackelberg.readers.episode_log import read_log

LOG = """round,episode,step,state,action
1,1,0,0,b
1,1,1,2,a
1,1,2,6,d
1,1,3,10,a
2,1,0,0,c
2,1,1,3,c
2,1,2,7,
"""
PAYMENTS = "round,state,action,payment\n2,11,a,1.5\n2,12,,0.25\n"
NAMED = LOG.replace("\n1,", "\nbefore,").replace("\n2,", "\ntrial,")
TRIAL = PAYMENTS.replace("\n2,", "\ntrial,")


def read(folder, log=LOG, payments=PAYMENTS):
    game = small_game()
    (folder / "log.csv").write_bytes(log.encode() if isinstance(log, str) else log)
    if isinstance(payments, str | bytes):
        saved = payments.encode() if isinstance(payments, str) else payments
        (folder / "payments.csv").write_bytes(saved)
        payments = folder / "payments.csv"
    return [one[:2] for one in read_log(folder / "log.csv", payments, game.mdp, game.payment_map)]


@pytest.mark.parametrize(
    "log",
    [
        LOG,
        LOG.upper().replace(",", ";"),
        "Week 3\n\n" + LOG.replace("\n", "\r\n\r\n"),
        "\n".join([LOG.split()[0], *LOG.split()[:0:-1]]),
        LOG.replace(",b", ",1").replace(",10,", ",10.0,"),
    ],
)
def test_logs_as_people_keep_them(tmp_path, log):
    (nothing, first), (paid, second) = read(tmp_path, log)
    assert not nothing.any()
    assert paid[11:].tolist() == [[1.5, 0, 0, 0], [0.25] * 4]
    assert (first.states.tolist(), first.actions.tolist()) == ([0, 2, 6, 10], [1, 0, 3, 0])
    assert second.next_states.tolist() == [3, 7]
    assert (first.terminated[0], second.terminated[0]) == (True, False)


@pytest.mark.parametrize(
    ("log", "payments", "message"),
    [
        (LOG.replace("2,6,d", "2,9,d"), None, r"row 3: .*state 2, action a never leads to state 9"),
        (LOG + "1,1,4,0,a\n1,1,5,1,a\n", None, "row 5: the model makes this step impossible"),
        (LOG.replace("2,6,d", "2,60,d"), None, "row 4: state '60' is not one of"),
        (LOG.replace("2,6,d", "2,6,"), None, "row 4: action is empty"),
        (LOG.replace("2,6,d", "1,6,d"), None, "row 4: .*already has a step 1"),
        ("episode,state,action,next_state\n1,0,a,1\n1,2,a,6\n", None, "row 2: next_state is 1"),
        ("episode,state,action,next_state\n1,0,a,9\n", None, "row 2: .*impossible"),
        ("episode,state,action,terminated\n1,0,a,1\n1,1,a,0\n", None, "row 2: .*goes on"),
        ("episode,state,action\n1,0,\n", None, "no row with an action"),
        (LOG, PAYMENTS.replace("2,11", "0,11"), "row 2: round '0' is not one of 1, 2"),
        (LOG, PAYMENTS + "2,11,a,1\n", "row 4: an earlier row"),
        (LOG.replace("2,1,0", "#N/A,1,0"), PAYMENTS, "row 6: round '#N/A' marks an error"),
        (LOG.replace("2,1,0", "two,1,0"), PAYMENTS, "row 6: round 'two' is not a number"),
        (NAMED.replace("trial,1,0", "trail,1,0"), TRIAL, "row 6: .*nearly the same as 'trial'"),
        (NAMED.replace("trial,1,0", "trual,1,0"), {"trial": 1}, "row 6: .*payment of 0"),
        (
            NAMED.replace("trial", "trail"),
            TRIAL,
            "row 2: round 'trial' .*nearly the same as 'trail'",
        ),
        (NAMED.replace("before,1,0", "befor,1,0"), TRIAL, "row 2: .*nearly the same as 'before'"),
        (NAMED.replace("before,1,0", "NA,1,0"), TRIAL, "row 2: .*missing value"),
        (LOG.replace("round", "phase"), [1.0], "row 1: the column 'phase' .*head it 'round'"),
        (LOG.replace("round", "Round value"), None, "'Round value' is not understood"),
        (LOG, PAYMENTS.replace("action", "action_name"), "'action_name' .*head it 'action'"),
        (LOG, PAYMENTS.replace("action", ""), "the column 3 is not understood"),
        (LOG, PAYMENTS.replace("round", "week"), "'week' is not understood"),
        ("episode,n,state,action,round\n1,1,2,a,1\n1,0,0,b,1", None, "'n' .*head it 'step'"),
        (LOG, "round;state;payment\n2;11;1.250\n2;12;980", "row 2: payment '1.250' is ambiguous"),
        *[
            (
                LOG.replace("2,1,1,3", f"2,{episode},1,3"),
                None,
                f"row 7: episode '{escape(episode)}'",
            )
            for episode in [
                "NaN",
                "n/a",
                "#DIV/0!",
                "#NV",
                "NA",
                "null",
                "None",
                "-",
                "inf",
                "l",
                "02-Jan",
                "1.2E+15",
            ]
        ],
        ("episode,state,action\nmonday,0,b\nmonday,2,a\nmodnay,6,d", None, "row 4: .*'monday'"),
        (LOG, "state,payment\n11,1\n", "several rounds"),
        (LOG, {3: [1.0]}, "round 3 is not one of"),
        (LOG, {2: [1.0, 2.0]}, r"payments\[2\]: x must have shape"),
        (LOG, {2: [np.nan]}, "finite"),
    ],
)
def test_a_faulty_log_is_refused_with_its_row(tmp_path, log, payments, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, log, payments)


def dated(cell):
    return {"before": datetime.date(2030, 1, 1), "trial": datetime.date(2030, 2, 1)}.get(cell, cell)


def renamed(before, trial):
    return [text.replace("before", before).replace("trial", trial) for text in (NAMED, TRIAL)]


@pytest.mark.parametrize(
    ("log", "payments"),
    [
        (workbook(LOG, PAYMENTS), workbook(LOG, PAYMENTS)),
        (workbook(NAMED, convert=dated), TRIAL.replace("trial", "2030-02-01")),
        (renamed("avant", "été")[0].encode("cp1252"), renamed("", "été")[1].encode("utf-16")),
        renamed("trial1", "trial2"),
        renamed("week A", "week B"),
        renamed("none", "01/02/2030"),
        renamed("unpaid", "paid"),
        (NAMED.replace("before", "trail"), TRIAL + "trail,0,,0"),
        (LOG.replace("\n", ",x\n").replace("action,x", "action,weather"), PAYMENTS),
        (LOG.replace("step", "tick"), PAYMENTS.replace("payment", "payment,approved by")),
    ],
    ids=itertools.count(),
)
def test_logs_and_payments_as_people_save_them(tmp_path, log, payments):
    (nothing, first), (paid, second) = read(tmp_path, log, payments)
    assert not nothing.any()
    assert paid[11:].tolist() == [[1.5, 0, 0, 0], [0.25] * 4]
    assert (first.states.tolist(), second.states.tolist()) == ([0, 2, 6, 10], [0, 3])


@pytest.mark.parametrize("extra", ["reward", "Notes", "weather note", "timestamp", "Unnamed: 0"])
def test_a_harmless_column_is_ignored_where_a_known_one_is_missing(tmp_path, extra):
    log = f"{extra},episode,state,action\n0,1,0,b\n1,1,2,a"
    ((paid, episodes),) = read(tmp_path, log, f"{extra},state,payment\n0,11,2")
    assert (paid[11].tolist(), episodes.states.tolist()) == ([2] * 4, [0, 2])


def test_an_action_that_is_merged_down_is_not_taken_for_every_action(tmp_path):
    payments = workbook(PAYMENTS, edit=lambda sheet: sheet.merge_cells("C2:C3"))
    assert read(tmp_path, LOG, payments)[1][0][12].tolist() == [0.25, 0, 0, 0]


def test_a_log_of_a_gymnasium_environment(tmp_path):
    env, rng, rows = gymnasium.make("FrozenLake-v1"), np.random.default_rng(0), []
    for episode in range(30):
        state, ended = env.reset(seed=episode)[0], False
        while not ended:
            action = int(rng.integers(4))
            after, _, ended, _, _ = env.step(action)
            rows.append(f"{episode},{state},{action},{after},{ended}")
            state = after
    (tmp_path / "log.csv").write_text("\n".join(["episode,obs,action,next_obs,terminated", *rows]))
    ((_, episodes, _),) = read_log(tmp_path / "log.csv", None, MDP.from_gymnasium(env)[0], None)
    assert len(episodes.states) == len(rows)
    assert episodes.terminated.tolist() == [True] * 30


def test_intervals_cover_the_truth_and_are_narrow_where_the_log_tells(tmp_path):
    game, covered = small_game(), 0
    for seed in range(5):
        found = logged_design(tmp_path / "log.csv", game, [0, 0.6, 1.25, 1.35], 100, seed)
        low, high = found.interval
        covered += low <= game.value(found.design) <= high
        assert found.conclusive
        assert high - low < 0.03
        assert game.value(found.design) > 0.98 * 0.381933
    assert covered >= 4
    assert "state 11, action a: 1.3" in str(found)


def test_a_log_without_payments_cannot_tell(tmp_path):
    found = logged_design(tmp_path / "log.csv", grid_game(), [0], 100, seed=0)
    assert not found.conclusive
    assert "cannot tell" in str(found)
    assert found.interval[1] - found.interval[0] > 1


@pytest.mark.parametrize("guess", [0.05, 5.0])
@pytest.mark.parametrize("offers", [[0, 1, 2, 3], [0.5]], ids=["told", "untold"])
def test_an_interval_does_not_trust_the_guessed_temperature(tmp_path, offers, guess):
    game = small_game(0.05, temperature=0.5)
    found = logged_design(tmp_path / "log.csv", game, offers, 300, seed=1, temperature=guess)
    assert found.interval[0] <= game.value(found.design) <= found.interval[1]
    if len(offers) > 1:
        assert found.temperature == pytest.approx(0.5, rel=0.25)
    else:
        assert not found.conclusive


@pytest.mark.parametrize(
    ("offers", "factor"), [([0], 1e-2), ([0], 1e5), ([30], 1e-5), ([30], 1e2), ([0, 0.01], 1e-2)]
)
def test_no_guess_makes_a_log_conclusive_that_cannot_tell_the_temperature(tmp_path, offers, factor):
    stay = MDP([[[1.0], [1.0]]], initial=0, discount=0.9)
    game = IncentiveGame(stay, [[0, 100]], [[40, 20]], 10, payable=[(0, 1)], cost=L1Cost(5))
    found = logged_design(tmp_path / "log.csv", game, offers, 50, seed=0, temperature=10 * factor)
    (x,), (low, high) = found.design, found.interval
    assert low <= 1000 / (1 + np.exp((20 - x) / 10)) - 5 * x <= high
    assert not found.conclusive


def test_a_wrong_temperature_is_noticed_and_can_be_fitted(tmp_path):
    game, path, offers = small_game(temperature=0.1), tmp_path / "log.csv", [0, 0.8, 1.6]
    write_log(path, game, offers, 1000, seed=0)
    given = path, dict(enumerate(offers)), game.mdp, game.leader_rewards[0], 0.02
    terms = {"payable": [(11, "a")], "cost": L1Cost(0.2)}
    assert "No softmax follower" in str(design_from_log(*given, fit_temperature=False, **terms))
    fitted = design_from_log(*given, **terms)
    assert fitted.temperature == pytest.approx(0.1, rel=0.15)
