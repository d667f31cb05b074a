"""A user's script is edited between a save and a load."""

import sys
import types

import numpy as np
import pytest
from live_kit import BOX, in_market, market, play

from stackelberg import InputError, LiveSession
from stackelberg.agents import NaiveGradient

pytestmark = pytest.mark.filterwarnings("error", "ignore:.*no longer announces")

SCRIPT = """
import numpy as np
from stackelberg import Leader

COST = 1

def margin(x):
    return x[0] - COST

def profit(x, y):
    return margin(x) * (50 - x[0] - y[0])

named = lambda x, y: (x[0] - COST) * (50 - x[0] - y[0])

def nameless():
    return lambda x, y: (x[0] - COST) * (50 - x[0] - y[0])

class Walker(Leader):
    def __init__(self, pace=1.0):
        self.pace = pace
        self.top = 40

    def begin(self, briefing, rng):
        self.x = np.zeros(1)

    def act(self, observation):
        return self.x

    def observe(self, observation, reward):
        self.x = np.minimum(self.x + self.pace, self.top)

    def recommend(self):
        return self.x
"""


@pytest.fixture
def run(monkeypatch):
    """Start a script as a new process would, after these replacements in its text."""

    def run(*edits, text=SCRIPT, file="daily.py"):
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        script = types.ModuleType("__main__")
        script.__file__ = file
        monkeypatch.setitem(sys.modules, "__main__", script)
        exec(compile(text, file, "exec"), vars(script))
        return script

    return run


def utility(script, name):
    return script.nameless() if name == "nameless" else getattr(script, name)


def climb(session, profit, until):
    return play(session, lambda x, rng: (profit(x, [20.0]), [20.0]), until)


@pytest.mark.parametrize(
    ("name", "edit", "best"),
    [
        ("profit", ("COST = 1", "COST = 7"), 18.5),
        ("profit", ("(50 -", "(60 -"), 20.5),
        ("profit", ("return x[0] - COST", "return x[0] - 3 * COST"), 16.5),
        ("named", ("(50 -", "(60 -"), 20.5),
        ("nameless", ("COST = 1", "COST = 7"), 18.5),
    ],
)
def test_an_edited_utility_is_used(name, edit, best, run, tmp_path):
    profit = utility(run(), name)
    session = climb(in_market(NaiveGradient(0.3), utility=profit)[0], profit, 20)
    assert session.recommend() == pytest.approx([15.5], abs=0.01)
    session.save(tmp_path / "day")
    profit = utility(run(edit), name)
    later = climb(LiveSession.load(tmp_path / "day"), profit, 40)
    assert later.log[:20] == session.log and later.recommend() == pytest.approx([best], abs=0.01)


@pytest.mark.parametrize("name", ["profit", "nameless"])
def test_another_script_goes_on_with_the_saved_copy(name, run, tmp_path):
    profit = utility(run(), name)
    climb(in_market(NaiveGradient(0.3), utility=profit)[0], profit, 3).save(tmp_path / "day")
    run(text="COST = 'high'\ndef profit(year): ...", file="report.py")
    later = climb(LiveSession.load(tmp_path / "day"), profit, 20)
    assert later.recommend() == pytest.approx([15.5], abs=0.01)


@pytest.mark.parametrize("noise", [0, 2])
def test_rewards_show_an_edit_that_a_load_cannot_see(noise):
    def world(x, rng):
        reward, y = market(x, rng)
        return reward + rng.normal(0, noise) - fee * x[0], y

    fee = 0
    session = play(in_market(NaiveGradient(0.3))[0], world, 150)
    fee = 2
    with pytest.raises(UserWarning, match="utility="):
        play(session, world, 165)


def test_zeros_will_do_for_the_rewards_of_a_leader_with_a_utility():
    session = play(in_market(NaiveGradient(0.3))[0], lambda *x: (0, market(*x)[1]), 40)
    assert session.recommend() == pytest.approx([49 / 3], abs=0.01)


def saved_walk(script, path):
    session = LiveSession(script.Walker(2.0), BOX, 50)
    play(session, lambda x, rng: (0.0, None), 5).save(path)
    return path


@pytest.mark.parametrize(
    ("edits", "end"),
    [
        ([], 20),
        ([("pace=1.0", "pace=3.0")], 20),
        ([("self.x + self.pace", "self.x + self.pace / 2")], 15),
        ([("top = 40", "top = 13")], 13),
        ([("self.x", "self.place")], 20),
        ([("self.pace", "self.speed")], 20),
        ([("1.0)", "1.0, top=17)"), ("top = 40", "top = top")], 17),
        ([("(self):\n        return self.x", "(self):\n        return self.x - 1")], 19),
    ],
)
def test_an_edited_leader_goes_on_with_its_settings(edits, end, run, tmp_path):
    path = saved_walk(run(), tmp_path / "day")
    run(*edits)
    later = play(LiveSession.load(path), lambda x, rng: (0.0, None), 10)
    assert np.ravel([entry["announced"] for entry in later.log[:5]]).tolist() == [0, 2, 4, 6, 8]
    assert later.recommend() == [end]


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("pace", "speed"), "no longer takes its setting 'pace'"),
        (("self, pace", "self, floor, pace"), "floor"),
        (("+ self.pace", "+ self.typo"), "cannot be replayed.*typo"),
    ],
)
def test_a_leader_that_cannot_be_built_again_is_asked_for(edit, message, run, tmp_path):
    path = saved_walk(run(), tmp_path / "day")
    run(edit)
    with pytest.raises(InputError, match=f"{message}.*leader="):
        LiveSession.load(path)
    assert LiveSession.load(path, leader=run().Walker(2.0)).announce() == [10]
