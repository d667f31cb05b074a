import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from stackelberg import InputError, Pairing
from stackelberg.agents import FixedLeader, SoftmaxFollower
from stackelberg.incentive.published import grid_game
from stackelberg.mdp.grid import Grid
from stackelberg.plots.grid import draw

ROOM = """
    S.#
    ..G
"""


def cell_by_cell(rows, sideways, backward):
    floor = [(r, c) for r, row in enumerate(rows) for c, mark in enumerate(row) if mark != "#"]
    table = np.zeros((len(floor), 4, len(floor)))
    for state, (r, c) in enumerate(floor):
        for action, (down, right) in enumerate([(0, 1), (0, -1), (-1, 0), (1, 0)]):
            for target, chance in [
                ((r + down, c + right), 1 - 2 * sideways - backward),
                ((r + right, c + down), sideways),
                ((r - right, c - down), sideways),
                ((r - down, c - right), backward),
            ]:
                table[state, action, floor.index(target) if target in floor else state] += chance
    return table


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.integers(1, 4).flatmap(
        lambda width: st.lists(
            st.text(".#", min_size=width, max_size=width), min_size=1, max_size=4
        )
    ),
    st.sampled_from([0, 0.1, 0.25]),
    st.sampled_from([0, 0.2, 0.5]),
)
def test_transitions_match_a_walk_over_the_cells(rows, sideways, backward):
    rows = ["." * len(rows[0]), *rows]
    built = Grid("\n".join(rows)).transitions(sideways, backward).toarray()
    np.testing.assert_allclose(
        built.ravel(), cell_by_cell(rows, sideways, backward).ravel(), atol=1e-15
    )


def test_cells_are_found_by_symbol_and_by_place():
    grid = Grid(ROOM)
    mdp = grid.mdp(0.9, terminal="G")
    assert mdp.initial.tolist() == [1, 0, 0, 0, 0]
    assert mdp.terminal.tolist() == [False] * 4 + [True]
    assert mdp.state_index("(1, 1)") == grid.find((1, 1))[0] == 3
    assert grid.pairs("G") == [(4, 0), (4, 1), (4, 2), (4, 3)]
    assert grid.reward({"G": 5, (0, 1): 2}, default=-1)[:, 0].tolist() == [-1, 2, -1, -1, 5]
    assert Grid("  S.#\r\n  ..G \r\n\r\n").cells.tolist() == grid.cells.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Grid("..\n."), "row 1 of the map has 1 cells"),
        (lambda: Grid(""), "no cell"),
        (lambda: Grid("##"), "no cell"),
        (lambda: Grid(None), "must be text"),
        (lambda: Grid("." * 25_000_001), "at most"),
        (lambda: Grid(ROOM).find("X"), "shows 'X'"),
        (lambda: Grid(ROOM).find((0, 2)), r"\(0, 2\) is a wall"),
        (lambda: Grid(ROOM).find((-1, 0)), "outside"),
        (lambda: Grid(ROOM).find((1, 2, 3)), "row, column"),
        (lambda: Grid(ROOM).reward({"G": np.nan}), "reward of 'G'"),
        (lambda: Grid(ROOM).mdp(sideways=0.4, backward=0.3), "at most 1"),
        (lambda: Grid(ROOM).mdp(start=""), "at least one cell"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_picture_shows_the_payment_on_its_cell():
    game = grid_game()
    result = Pairing(game, FixedLeader([2.87]), SoftmaxFollower(), 1).play()
    (exhibit,) = [one for one in game.exhibits(result) if one.kind == "grid"]
    figure = Figure()
    draw(figure, {name: np.asarray(values) for name, values in exhibit.data.items()})
    (label,) = [text for text in figure.axes[1].texts if text.get_text() == "2.87"]
    assert label.get_position() == pytest.approx((3, 0.3))
