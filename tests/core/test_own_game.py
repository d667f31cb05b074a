"""Mistakes in a user's own game are named, and never reach a result."""

import numpy as np
import pytest
from gymnasium.spaces import Box

from stackelberg import Game, Outcome, Pairing
from stackelberg.agents import FixedLeader
from stackelberg.checks.stand_ins import Echo

BOX = Box(0.0, 1.0, (3,), dtype=np.float64)


class Sums(Game):
    def __init__(self, project=None):
        super().__init__(BOX, BOX, project)

    def leader_briefing(self, coupled):
        return {}

    def follower_briefing(self):
        return {}

    def observed(self):
        return {"response": BOX}

    def play(self, x, y, rng, hidden):
        return Outcome(x.sum(axis=1), y.sum(axis=1), {"response": y})

    def values(self, x):
        return x.sum(axis=1)

    def follower_values(self, x):
        return -x.sum(axis=1)

    def realised(self, x, y):
        return x.sum(axis=1)


def measures(game):
    return Pairing(game, FixedLeader([1, 1, 1]), Echo(), 2).play_many([0, 1])[0].measures


def test_a_projection_of_rows_is_applied():
    game = Sums(lambda x: np.clip(x, 0, 1) / np.maximum(1, np.clip(x, 0, 1).sum(-1, keepdims=True)))
    assert measures(game) == {"follower_value": pytest.approx(-1)}


@pytest.mark.parametrize(
    ("project", "cause"),
    [(lambda x: abs(x) / abs(x).sum(), "axis=-1"), (lambda x: x + 5, "outside its bounds")],
)
def test_a_wrong_projection_is_refused(project, cause):
    with pytest.raises(ValueError, match=cause):
        Sums(project)


@pytest.mark.parametrize(
    ("method", "wrong", "cause"),
    [
        ("__init__", lambda self: None, r"super\(\).__init__"),
        ("leader_briefing", lambda self, coupled: None, "must be a dict"),
        ("play", lambda *_: None, "must return an Outcome"),
        ("play", lambda _, x, y, *more: Outcome(0.0, 0.0, {"response": y}), "each reward"),
        ("play", lambda _, x, y, *more: Outcome(x[:, 0], x[:, 0], {}), "'response'"),
        ("realised", Game.realised, r"must define realised\(\)"),
        ("values", lambda self, x: x, r"values\(\) returns must have shape"),
        ("follower_values", lambda self, x: x[:, 0] * np.nan, "'follower_value'.*finite"),
    ],
)
def test_a_wrong_method_is_named(method, wrong, cause):
    with pytest.raises(ValueError, match=cause):
        measures(type("Broken", (Sums,), {method: wrong})())
