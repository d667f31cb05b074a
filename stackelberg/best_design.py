"""The best design for a game of any kind, when everything is known."""

from __future__ import annotations

from typing import Any

from stackelberg import agents
from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.game import Game
from stackelberg.core.pairing import Pairing
from stackelberg.core.result import Result


def solve(game: Game, seed: int = 0, effort: float = 1, **options: Any) -> Result:
    """Play one round between the leader that ``game.solver`` names and ``BestResponse()``.

    ``effort`` scales the length of the search. Further ``options`` go to that leader.
    """
    if not isinstance(game, Game):
        raise InputError(f"game must be a stackelberg Game, not {game!r:.80}")
    if game.solver is None:
        raise InputError(
            f"{type(game).__name__} cannot be solved: it names no leader as its `solver`"
        )
    make = getattr(agents, game.solver) if isinstance(game.solver, str) else game.solver
    try:
        leader = make(effort=validate.effort(effort), **options)
    except TypeError as error:
        raise InputError(f"the solver of {type(game).__name__} cannot be made: {error}") from error
    return Pairing(game, leader, agents.BestResponse(), rounds=1).play(seed)
