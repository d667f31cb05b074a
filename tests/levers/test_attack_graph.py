import numpy as np
import pytest

from stackelberg import AttackGraph, InputError, solve
from stackelberg.cli import main

EXPLOITS = """from,to,chance,cost,patch_price
outside,gateway,0.5,1,2
outside,mail,0.4,1,
gateway,vault,0.8,2,1
mail,vault,0.5,0,3
"""
ASSETS = "host,value,loss\nvault,50,100\n"


@pytest.fixture
def graph(tmp_path):
    def build(exploits=EXPLOITS, assets=ASSETS, **options):
        (tmp_path / "exploits.csv").write_text(exploits)
        (tmp_path / "assets.csv").write_text(assets)
        options = {"discount": 1, "temperature": 0.01} | options
        return AttackGraph(tmp_path / "exploits.csv", tmp_path / "assets.csv", **options)

    return build


def test_values_are_those_worked_out_by_hand(graph):
    game = graph()
    assert game.payment_map.levers == ("outside → gateway", "gateway → vault", "mail → vault")
    assert game.value([0, 0, 0, 0, 0]) == pytest.approx(-100 * 0.5 * 0.8)
    assert game.value([0, 0, 0, 1, 0]) == pytest.approx(-100 * 0.4 * 0.5 - 1)
    # Spending 20 makes the gateway seem worth 40, which beats the 38 of going on.
    assert game.value([20, 0, 0, 0, 0]) == pytest.approx(-20)
    assert graph(patched_chance=0.6).value([0, 0, 0, 1, 0]) == pytest.approx(-100 * 0.3 - 1)
    # An exploit that fails unnoticed half the time gets through with p / (p + (1 − p)/2).
    assert graph(detection=0.5).value(np.zeros(5)) == pytest.approx(-100 * 2 / 3 * 8 / 9)


def test_patches_and_decoys_share_the_budget(graph):
    assert solve(graph(), effort=0.1).strategy.tolist() == [0, 0, 0, 1, 1]
    result = solve(graph(budget=3.5, decoy_price=0.1), effort=0.2)
    # Both patches no longer fit. One, for 1, leaves the mail's route, which is worth 9 to the
    # attacker. A decoy at the gateway beats that once it seems worth just over 20.
    assert result.value == pytest.approx(-3.02, abs=0.02) and result.measures["decoys_used"] == 1


def test_rows_that_name_one_patch_share_it(graph):
    rows = "Source;Target;Probability;Cost;Patch;Price\na;b;50%;0;x;1,5\na;c;0,5;0;X;\nb;c;1;0;;\n"
    game = graph(rows, "host,value\nc,10", decoys="")
    assert game.payment_map.levers == ("x",) and game.value([1]) == pytest.approx(-1.5)
    priced = graph(rows.replace(";;", ";;2"), "host,value\nc,10")
    assert priced.payment_map.levers == ("x", "b → c")


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("0.8,2", "80,2", {}, "row 4: chance 80 is above 1"),
        ("0.8,2", "0.8,-2", {}, "row 4: cost -2 is below 0"),
        ("0.8,2", ",2", {}, "row 4: chance is empty"),
        ("mail,vault", "mail,valut", {}, "'valut' is named only here.* 'vault'"),
        ("mail,vault", "mail,mail", {}, "to itself"),
        ("mail,vault", "phone,vault", {}, "give entry.*'outside', 'phone'"),
        ("patch_price", "price of fixing", {}, "'price of fixing' is not understood"),
        ("vault,50", "safe,50", {}, "host 'safe' is not one of"),
        ("vault,50,100", "vault,50,100\nVault,1,1", {}, "already lists 'vault'"),
        ("vault,50", "vault,0", {}, "no asset with a value"),
        ("", "", {"entry": "outsde"}, "entry: .* nearly the same as 'outside'"),
        ("", "", {"detection": 2}, "detection must be at most 1"),
    ],
)
def test_bad_tables_are_refused(graph, old, new, options, message):
    with pytest.raises(InputError, match=message):
        graph(EXPLOITS.replace(old, new), ASSETS.replace(old, new), **options)


def test_the_scenario_names_what_it_buys_and_draws_it(tmp_path, capsys):
    words = ["attack_graph", "budget=9", "decoys=", "--workers", "0", "--out", str(tmp_path)]
    assert main(words) == 0
    assert "rotate the tokens" in capsys.readouterr().out
    assert (tmp_path / "routes.png").stat().st_size > 10_000
