import dataclasses
from pathlib import Path

import pandas as pd
import pytest
from sweep_kit import quiet

from stackelberg import Follower, InputError, Leader, agents
from stackelberg.cli import main
from stackelberg.continuous.published import GAMES
from stackelberg.scenarios import tournament

STAKE = 104.292
"""Cournot's value is x(49 − x)/2, so a uniform x on [0, 50] loses about (625/3 + 1/4)/2."""


class Late(Leader):
    """Announces Nash's quantity for 10 rounds, then Stackelberg's, and stops after 20."""

    def begin(self, briefing, rng):
        self.played = 0

    def act(self, observation):
        self.played += 1
        self.finished = self.played == 20
        return [49 / 3 if self.played <= 10 else 24.5]


class Broken(Leader):
    def act(self, observation):
        raise RuntimeError


def test_the_ranking_matches_closed_forms():
    field = [Broken(), "FixedLeader([0])", Late(), "FixedLeader([24.5])"]
    quiet(
        "tournament",
        "out",
        game="cournot",
        leader=field,
        follower="BestResponse",
        rounds=50,
        seeds=1,
    )
    ranking = pd.read_csv("out/tables/ranking.csv")
    assert ranking.leader.tolist() == ["FixedLeader([24.5])", "Late", "Broken", "FixedLeader([0])"]
    assert ranking.by_value.tolist() == [1, 1, 3, 3]
    assert ranking.by_reward.tolist() == ranking.by_rounds.tolist() == [1, 2, 3, 3]
    assert ranking.rounds_needed.tolist() == [1, 11, 50, 50]
    assert ranking.failed.tolist() == [0, 0, 1, 0]
    assert ranking.value_lost[3] == pytest.approx(300.125 / STAKE, rel=0.01)
    assert ranking.reward_lost[1] == pytest.approx(10 * (300.125 - 266.778) / STAKE, rel=0.01)


def test_a_users_file_joins_the_field(scenario, capsys):
    words = ["leader+=project/mine.py", "game=cournot,tullock", "follower=GradientFollower"]
    options = ["rounds=300", "--seeds", "2", "--workers", "0", "--out", "out"]
    assert main(["tournament", *words, *options]) == 0
    ranking = pd.read_csv("out/tables/ranking.csv", index_col="leader")
    assert set(ranking.index) == {*tournament.AXES["leader"], "project/mine.py:Mine"}
    assert set(ranking.index[ranking.coupled == "coupled"]) == {"HierarchicalGradient", "LOLA"}
    assert set(ranking.index[-2:]) == {"NaiveGradient", "project/mine.py:Mine"}
    assert "by_rounds" in capsys.readouterr().out
    assert {"heat-map.png", "value-lost.png"} <= {file.name for file in Path("out").iterdir()}


def test_the_default_field_is_complete():
    """Every built-in agent that needs no arguments and can play these games is in it.

    The game's own solver is the yardstick, and no contestant.
    """
    for role, base in (("leader", Leader), ("follower", Follower)):
        able = set()
        for name in set(agents.__all__) - {tournament.scenario().game.solver}:
            try:
                agent = getattr(agents, name)()
                if isinstance(agent, base):
                    dataclasses.replace(tournament.scenario(), **{role: agent})
                    able.add(getattr(agent, "method", name))
            except (TypeError, InputError):
                continue
        names = [name.partition("(")[0] for name in tournament.AXES[role]]
        assert able == {getattr(getattr(agents, name)(), "method", name) for name in names}
    assert tournament.AXES["game"] == list(GAMES)
