import numpy as np
import pytest

from stackelberg import sweep
from stackelberg.cli import main
from stackelberg.incentive.published import grid_game, lemma_game, small_game

QUIET = {"workers": 0, "plots": False, "progress": False}


@pytest.mark.parametrize(
    ("make", "leader", "follower"),
    [(small_game, 0.147802, 0.534445), (grid_game, 0.00129448, 8.242311)],
)
def test_unpaid_values(make, leader, follower):
    assert (make().value(0), make().follower_value(0)) == pytest.approx(
        (leader, follower), rel=1e-5
    )


def test_lemma_1_has_two_local_maxima_and_the_best_is_at_zero():
    payments = np.linspace(0, 3, 61)
    values = np.array([lemma_game().value(x) for x in payments])
    np.testing.assert_allclose(values, 1 / (1 + np.exp((1 - payments) / 0.1)) - payments, atol=1e-9)
    padded = np.r_[-np.inf, values, -np.inf]
    assert np.count_nonzero((values > padded[:-2]) & (values > padded[2:])) == 2
    assert values.argmax() == 0


def test_the_sweeps_over_the_cost_give_the_figures(tmp_path):
    small = sweep("small_mdp", rounds=1, out=tmp_path / "small", **QUIET).summary
    expected = [0.515802, 0.381933, 0.249297, 0.149056, 0.147802]
    np.testing.assert_allclose(small.sort_values("cost")["value"], expected, atol=1e-4)
    grid = sweep("grid_world", cost=0.7, rounds=1, out=tmp_path / "grid", **QUIET).summary
    assert grid.set_index("payable")["value"]["blue"] == pytest.approx(0.602158, abs=1e-4)


def test_a_users_file_gives_payments_by_name(tmp_path, capsys):
    model = tmp_path / "shop.csv"
    model.write_text(
        "State;Action;Next state;Probability;Reward\ndoor;leave;street;1;1\ndoor;enter;till;1;0,5\n"
    )
    arguments = ["own_model", f"model={model}", "start=door", "--workers", "0", "--no-plots"]
    assert main([*arguments, "goal=till", "rounds=1", "--out", str(tmp_path / "out")]) == 0
    assert any(
        {"door", "enter"} <= set(line.split()) for line in capsys.readouterr().out.split("\n")
    )
    assert any("door,enter" in file.read_text() for file in (tmp_path / "out/tables").iterdir())
    assert main([*arguments, "--out", str(tmp_path / "other")]) == 2
    assert "add a column leader_reward" in capsys.readouterr().err
