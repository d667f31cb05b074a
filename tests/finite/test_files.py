"""Finite games from files, as people and spreadsheets write them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from spreadsheets import workbook

from stackelberg import InputError, MatrixGame, SecurityGame
from stackelberg.cli import main

LEADER, FOLLOWER = [[2, -4.5, 0], [1, 3, 0.25]], [[1, 0, -2], [-0.5, 1, 3]]
OWN = ",left,café,right\nup,2,-4.5,0\ndown,1,3,0.25\n"
OTHER = ",left,café,right\nup,1,0,-2\ndown,-0.5,1,3\n"
PAIRS = ',left,café,right\nup,"2, 1","-4.5, 0","0, -2"\ndown,"1, -0.5","3, 1","0.25, 3"\n'
LIST = (
    "Leader action,Follower action,Leader payoff,Follower payoff\n"
    "up,left,2,1\nup,café,-4.5,0\ndown,left,1,-0.5\nup,right,0,-2\ndown,café,3,1\ndown,right,1/4,3\n"
)
NFG = 'NFG 1 R "a \\"title\\" {" { "one" "two" } '
NAMED = NFG + '{ { "up" "down" } { "left" "café" "right" } } "a comment"\n'
OUTCOMES = '{ { "" 2, 1 } { "" 1, -1/2 } { "a" -9/2, 0 } { "" 0, -2 } { "" 3, 1 } { "" 1/4, 3 } }\n'
TARGETS = (
    "type,prior,target,defender covered,defender uncovered,attacker covered,attacker uncovered\n"
    "thief,25%,gate,1,-2.5,-3,4\nthief,25%,pier,5,-6,-7,8\n"
    "spy,75%,pier,0,-1,-1,2\nspy,75%,gate,2,-3,0,1\n"
)


def european(text):
    return text.replace(",", ";").replace(".", ",")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="game"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    "content",
    [
        PAIRS,
        PAIRS.encode("cp1252"),
        f"Our game\n\n{PAIRS}\nSource: a guess\n",
        "a\\b\tleft\tcafé\tright\nup\t(2,1)\t(−4.5,0)\t(0,−2)\ndown\t(1,−0.5)\t(3,1)\t(0.25,3)",
        "\tleft\tcafé\tright\nup\t2; 1\t-4,5; 0\t0; -2\ndown\t1; -0,5\t3; 1\t0,25; 3",
        ";left;café;right\nup;2, 1;-4,5, 0;0, -2\ndown;1, -0,5;3, 1;0,25, 3",
        ",left,café,right\nup,2|1,-4.5|0,0|-2\ndown,1|-0.5,3|1,0.25|3",
        OWN + OTHER,
        european(f"{OWN}\n{OTHER}"),
        f"Follower\n{OTHER}\nLeader\n{OWN}".replace(",", "\t").encode("utf-16"),
        f"attacker{OTHER}defender{OWN}",
        OWN + "\n,right,left,café\ndown,3,-0.5,1\nup,-2,1,0\n",
        workbook("Read me first", OWN, OTHER),
        workbook(f"Follower\n{OTHER}", f"Leader\n{OWN}"),
        workbook(PAIRS.replace(",", "#").replace("# ", ",").replace('"', ""), separator="#"),
        LIST,
        european(LIST),
        workbook(LIST),
        NAMED + "2 1 1 -1/2 -4.5 0 3 1 0 -2 1/4 3",
        NAMED + OUTCOMES + "1 2 3 5 4 6",
    ],
    ids=range(20),
)
def test_every_layout_gives_the_same_game(saved, content):
    game = MatrixGame.from_file(saved(content))
    assert (game.leader_payoff.tolist(), game.follower_payoff.tolist()) == ([LEADER], [FOLLOWER])
    assert game.leader_actions == ["up", "down"]
    assert game.follower_actions == ["left", "café", "right"]


def test_two_files_and_grids_with_no_names_or_numbers_for_names(saved):
    game = MatrixGame.from_file(saved(european(OWN)), saved(workbook(OTHER), "other"))
    assert (game.leader_payoff.tolist(), game.follower_payoff.tolist()) == ([LEADER], [FOLLOWER])
    for text in ("2,4\n1,3\n\n1,0\n0,1", '"2,1","4,0"\n"1,0","3,1"', NFG + "{2 2} 2 1 1 0 4 0 3 1"):
        game = MatrixGame.from_file(saved(text))
        assert game.leader_payoff.tolist() == [[[2, 4], [1, 3]]] and game.leader_actions is None
    game = MatrixGame.from_file(saved(",10,20\n10,2,4\n20,1,3\n,10,20\n10,1,0\n20,0,1"))
    assert game.follower_payoff.tolist() == [[[1, 0], [0, 1]]]
    assert game.leader_actions == game.follower_actions == ["10", "20"]


def test_the_null_outcome_pays_nothing(saved):
    game = MatrixGame.from_file(saved(NFG + '{ 1 2 } { { "" 5 7 } } 0 1'))
    assert game.follower_payoff.tolist() == [[[0, 7]]]


@pytest.mark.parametrize("content", [TARGETS, european(TARGETS), workbook(TARGETS)], ids=range(3))
def test_targets_with_types(saved, content):
    game = SecurityGame.from_file(saved(content), guards=2)
    assert (game.targets, game.types, game.guards) == (["gate", "pier"], ["thief", "spy"], 2)
    assert game.prior.tolist() == [0.25, 0.75]
    assert game.defender_uncovered.tolist() == [[-2.5, -6], [-3, -1]]
    assert game.attacker_covered.tolist() == [[-3, -7], [0, -1]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds 0 grids"),
        (OWN, "row 2: the cell under 'left', '2', is no pair"),
        (";a;b\nx;1,5;2,5\ny;0,5;3,5", "may be one number or two"),
        (OWN + OTHER.replace("-0.5", ""), "row 6: the cell under 'left' is empty"),
        (OWN + OTHER.replace("-0.5", "#DIV/0!"), "row 6: .* marks an error"),
        (OWN + OTHER.replace("down", "dwn"), "the follower's grid has no action 'down'"),
        (PAIRS + "sideways,,,", "row 4: 'sideways' has no payoffs"),
        (PAIRS.replace("down", "Up"), "row 3: an action's name, 'Up', repeats 'up'"),
        (PAIRS.replace("down", "Total"), "totals"),
        ("a,b,c\n1,2,3\n4,5,6\n\na,b,c\n1,0,1\n4,1,0", "empty the corner"),
        ("a,b,c\n1,2,3\n4,5,6\n7,8,9\n\na,b,c\n1,0,1\n4,1,0\n7,1,1", "empty the corner"),
        (
            LIST.replace("up,right,0,-2\n", ""),
            "no row for leader_action 'up', follower_action 'right'",
        ),
        (LIST + "up,left,2,1", "row 8: .* is in row 2 too"),
        (LIST.replace(",Follower payoff", ",theirs"), "no column for follower_payoff"),
        (NAMED + "2 1 1", "line 2: the file ends"),
        (NAMED + "1 " * 13, "'1' follows the payoffs of a 2 by 3 game"),
        (NAMED + "2 1/0", "'1/0' is not a number"),
        (NAMED + OUTCOMES + "1 7", "line 3: expected a whole number up to 6"),
        (NFG + "{ 999999999999 999999999999 } 1 2", "the file ends"),
        ('NFG 1 R "" { "a" "b" "c" } { 1 1 1 } 1 2 3', "3 players"),
        ('EFG 2 R "" { "a" "b" }', "strategic form"),
    ],
    ids=range(21),
)
def test_a_faulty_matrix_is_refused_with_its_place(saved, content, message):
    with pytest.raises(InputError, match=message):
        MatrixGame.from_file(saved(content))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("spy,75%,gate", "spy,70%,gate", r"row 5: prior is 0\.7, but this type has 0\.75 in row 4"),
        ("75%", "55%", "sum to 1"),
        ("prior", "odds", "the column 'odds' is not understood"),
        ("type,", "who,", "types need a column 'type'"),
        ("spy,75%,gate", "spy,75%,gaet", "no row for type 'thief', target 'gaet'"),
        ("pier", "Total", "row of totals"),
    ],
)
def test_faulty_targets_are_refused_with_their_place(saved, old, new, message):
    with pytest.raises(InputError, match=message):
        SecurityGame.from_file(saved(TARGETS.replace(old, new)))


def test_the_scenarios_print_and_draw_by_name(saved, tmp_path, capsys):
    options = ["--workers", "0", "--out"]
    file = saved(',left,right\n=up,"2, 1","4, 0"\ndown,"1, 0","3, 2"')
    assert main(["own_matrix", f"payoffs={file}", *options, str(tmp_path / "one")]) == 0
    strategy = pd.read_csv(tmp_path / "one" / "tables" / "strategy.csv")
    assert strategy.action.tolist() == ["'=up", "down"]
    assert np.allclose(strategy.chance, [2 / 3, 1 / 3])
    assert main(["patrols", *options, str(tmp_path / "two")]) == 0
    assert {"right", "smuggler", "terminal"} <= set(
        capsys.readouterr().out.replace(",", "").split()
    )
    assert list(Path(tmp_path / "two").rglob("commitment*.png"))
