"""Both players' moves by round, as an exhibit for any game."""

from typing import Any

import numpy as np

from stackelberg.core.game import Exhibit, Game
from stackelberg.core.run import Trace
from stackelberg.core.validate import Array, Indices

_LINES = 8


def moves_by_round(game: Game, trace: Trace) -> Exhibit:
    """Of a long vector, the coordinates that moved the most."""
    x, y = trace.announced, trace.response.reshape(len(trace.round), -1)
    ours, theirs = _liveliest(x), _liveliest(y)
    data: dict[str, Any] = {"round": trace.round, "sizes": [x.shape[1], y.shape[1]]}
    data |= {"announced": x[:, ours], "coordinate": game.x_names(ours)}
    data |= {"response": y[:, theirs], "label": game.y_names(theirs)}
    return Exhibit("moves", "moves", data)


def _liveliest(moves: Array) -> Indices:
    return np.sort(np.lexsort((-np.abs(moves[-1]), -np.ptp(moves, axis=0)))[:_LINES])
