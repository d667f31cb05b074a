"""What a result shows of itself: its summary, design, baseline and figures."""

import inspect
import io
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from every_game import KINDS, small_game
from gymnasium.spaces import Box
from matplotlib.figure import Figure
from scipy import stats

import stackelberg
from stackelberg import (
    MDP,
    ContinuousGame,
    IncentiveGame,
    InputError,
    Leader,
    Lever,
    MarkovGame,
    MatrixGame,
    Pairing,
    QuadraticGame,
    SecurityGame,
    agents,
    compare,
    solve,
)
from stackelberg.agents import BestResponse, FixedLeader, GradientFollower, HiC

UNIT = Box(0.0, 1.0, (1,), dtype=np.float64)
QUADRATIC = QuadraticGame.random(2, 3, seed=5)


def fixed(game, x, rounds=1):
    return Pairing(game, FixedLeader(x), BestResponse(), rounds).play()


class Approaching(Leader):
    def __init__(self, rate=0.5):
        self.rate = rate

    def begin(self, briefing, rng):
        self.x = rng.uniform(-5, 5, 2)

    def act(self, observation):
        self.x = self.x + self.rate * (QUADRATIC.solution - self.x)
        return self.x


@pytest.mark.parametrize("kind", KINDS)
def test_every_game_prints_its_baseline_also_after_a_pickle(kind):
    game, _ = small_game(kind)
    size = game.leader_space.shape[0]
    result = fixed(game, game.project(np.linspace(0.1, 0.3, size)), rounds=2)
    idle = np.full(size, 1 / size) if kind == "matrix" else np.zeros(size)
    assert result.baseline == pytest.approx(game.value(idle))
    assert f"{result.baseline:.6g}" in str(result) and f"{result.value:.6g}" in repr(result)
    assert result.design.iloc[:, -1].tolist() == result.strategy.tolist()
    assert result.history.filter(like="response_").iloc[-1].tolist() == pytest.approx(
        result.response.ravel()
    )
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert "0x" not in repr(game) and max(map(len, str(result).splitlines())) <= 100


def test_a_design_goes_by_name():
    moves = np.tile([[0.0, 1.0], [1.0, 0.0]], (2, 1, 1))
    mdp = MDP(moves, state_names=["home", "work"], action_names=["go", "rest"])
    terms = {"payable": [("work", "rest")], "tollable": ["home"], "max_payment": 2, "max_toll": 2}
    lever = Lever("close the road", transitions={("home", "go"): {"home": 1.0}})
    game = IncentiveGame(mdp, np.eye(2), np.eye(2), 0.5, levers=[lever], **terms)
    assert fixed(game, [1, 0.5, 1]).design.to_numpy().tolist() == [
        ["pay work, rest", 1],
        ["toll home", -0.5],
        ["close the road", 1],
    ]
    assert "changes nothing" in str(fixed(game, [0, 0, 0]))
    game = MarkovGame.repeated(np.eye(2), np.eye(2), 0.5, 0.1, leader_actions=["up", "down"])
    result = fixed(game, [0, 1] * 5)
    assert result.design.iloc[0].tolist() == ["start", "down", 1]
    assert result.baseline == pytest.approx(0.5 / (1 - 0.5))


def test_a_long_design_shows_its_largest_rows():
    game = SecurityGame(*np.tile([[0], [-1], [-1], [1]], 40), guards=40)
    text = str(fixed(game, np.arange(40) / 40))
    assert "0.975" in text and "0.675" not in text and "28 smaller rows" in text


def test_a_game_without_a_value_at_zero_has_no_baseline():
    game = ContinuousGame(lambda x, y: [1][int(x[0] < 0.01)], lambda x, y: -(y[0] ** 2), UNIT, UNIT)
    result = fixed(game, [0.5])
    assert result.baseline is None and "baseline" not in str(result)


def test_several_equilibria_are_said():
    matching = [lambda x, y, i=i: (y[i] - 0.5) * (y[1 - i] - 0.5) for i in (0, 1)]
    game = ContinuousGame(lambda x, y: y.sum(), matching, UNIT, [UNIT, UNIT])
    assert "value assumes the leader's best" in str(fixed(game, [0.5]))


def test_convergence_goes_by_proof_and_by_the_path():
    assert solve(MatrixGame([[2, 4], [1, 3]], [[1, 0], [0, 1]])).converged is True
    assert fixed(QUADRATIC, [1, 1], rounds=9).converged is None
    for rate, converged in ((0.5, True), (0.01, False)):
        assert (
            Pairing(QUADRATIC, Approaching(rate), BestResponse(), 40).play().converged is converged
        )


def test_the_plots_show_the_gap_and_both_players():
    result = Pairing(QUADRATIC, Approaching(0.2), GradientFollower(0.1), 12).play()
    figures = result.figures()
    assert list(figures) == ["path", "convergence", "moves", "design"]
    (axes,) = figures["convergence"].axes
    gaps = QUADRATIC.value(QUADRATIC.solution) - result.history.value
    assert axes.get_yscale() == "log" and not axes.collections
    assert axes.lines[0].get_ydata()[:12] == pytest.approx(gaps)
    for axes, moves in zip(figures["moves"].axes, result.trace[3:], strict=True):
        assert np.array_equal([line.get_ydata() for line in axes.lines], moves.T)
    with pytest.raises(InputError, match="it has commitment, design"):
        solve(MatrixGame([[1]], [[1]])).plot("convergence")


def test_a_users_text_stays_text():
    names = ["<script>alert(1)</script>", "$\\nope$ \x1b[2J"]
    game = MatrixGame(np.eye(2), np.eye(2), leader_actions=names, follower_actions=names)
    result = fixed(game, [0.25, 0.75], rounds=2)
    page = ElementTree.fromstring(result._repr_html_())
    assert page.find(".//script") is None and names[0] in page.itertext()
    assert "\x1b" not in str(result) and result.design.action.tolist() == names
    for figure in result.figures().values():
        assert isinstance(figure, Figure)
        figure.savefig(file := io.BytesIO(), format="svg")
        assert ElementTree.fromstring(file.getvalue()).find(".//{*}script") is None


def test_agents_show_the_settings_that_were_chosen():
    assert repr(HiC()) == "HiC()" and repr(Approaching(0.1)) == "Approaching(rate=0.1)"
    assert repr(GradientFollower(step=0.25)) == "GradientFollower(step=0.25)"
    assert len(repr(FixedLeader(np.zeros(10_000)))) < 80


def test_signatures_do_not_spell_out_numpys_types():
    for module in (stackelberg, agents):
        for name in module.__all__:
            public = getattr(module, name)
            methods = inspect.getmembers(public, inspect.isfunction)
            for function in [public] if inspect.isfunction(public) else dict(methods).values():
                if not function.__name__.startswith("_") or function.__name__ == "__init__":
                    assert "numpy._typing" not in str(inspect.signature(function)), function


def test_the_paired_interval_is_scipys():
    sides = [Pairing(QUADRATIC, Approaching(rate), BestResponse(), 3) for rate in (0.5, 0.4)]
    first, second = (side.play_many(range(6)) for side in sides)
    test = stats.ttest_rel([one.value for one in first], [one.value for one in second])
    for found in (compare(*sides, seeds=6), compare(first, second[::-1])):
        assert (found.low, found.high) == pytest.approx(tuple(test.confidence_interval()))
        assert found.wins == 6 and "the first is higher" in str(found)
    for given, message in (
        ((first, second[1:]), "seeds 0"),
        ((first[:1], second[:1]), "at least 2 seeds"),
        ((first * 2, second), "twice"),
        ((HiC(), second), "must be a Pairing"),
    ):
        with pytest.raises(InputError, match=message):
            compare(*given)
