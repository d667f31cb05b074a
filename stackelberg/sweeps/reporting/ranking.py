"""Ranking the leaders of a sweep over games whose payoffs have different scales.

Losses are measured against the game's optimum, in units of its *stake*: what a leader loses by
announcing at random in its box. So 0 is the optimum, and 1 is no better than chance.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stackelberg.best_design import solve
from stackelberg.core.boxes import window
from stackelberg.core.game import Exhibit, Game
from stackelberg.sweeps.reporting.labels import methods, with_methods
from stackelberg.sweeps.storing.folder import Row
from stackelberg.sweeps.storing.saved import SavedResult, SavedSweep

SOLVED = 1e-4
"""A run has solved its game from the round on which its value stays this near the optimum."""
_SAMPLES = 1024


class Score(NamedTuple):
    """How one run did."""

    value_lost: float
    reward_lost: float
    """Summed over the rounds. A leader that stops early plays its result in the rest."""
    rounds_needed: float
    """All the rounds, for a run that never solves its game."""
    solved: float
    failed: float


def standings(sweep: SavedSweep, games: Mapping[str, Game]) -> list[Exhibit]:
    """The ranking, and the value lost in each game, of a sweep over ``leader``.

    The sweep has the parameters ``game``, a key of ``games``, and ``rounds``. A game that
    measures no ``optimum`` is solved for it. A run that fails, or ends on an infeasible strategy,
    scores as the worst run of its game, and no better than chance.
    """
    optima = {name: _optimum(games[name]) for name in set(_column(sweep, "game"))}
    stakes = {name: _stake(games[name], optimum) for name, optimum in optima.items()}
    runs = {(str(run.parameters), run.seed): run for run in sweep.results()}
    scores, coupled = [], {}
    for key, rows in sweep.rows.items():
        labels: Row = sweep.settings[key]
        for row in rows:
            if run := runs.get((str(labels), row["seed"])):
                coupled[labels["leader"]] = run.coupled
            if run and run.value > -np.inf:
                name = labels["game"]
                scores.append(score(run, stakes[name], labels["rounds"], optima[name]))
            else:
                scores.append(Score(1.0, labels["rounds"], labels["rounds"], 0.0, 1.0))
    table = np.array(scores)
    leader, game, follower = (np.array(_column(sweep, n)) for n in ("leader", "game", "follower"))
    for name in stakes:
        table[(game == name) & (table[:, -1] == 1), :2] = table[game == name, :2].max(axis=0)
    leaders, names, followers = (list(dict.fromkeys(c.tolist())) for c in (leader, game, follower))
    ran = methods(sweep, ["leader"])
    columns = {
        "leader": leaders,
        sweep.column("method"): [" / ".join(ran[one]) for one in leaders],
        "coupled": ["coupled" if coupled.get(one) else "" for one in leaders],
    }
    ranking = _ranking(columns, [table[leader == one] for one in leaders])
    shown = {sweep.settings[key]["leader"]: v for key, v in with_methods(sweep, ["leader"]).items()}
    lost = [
        [
            [_mean(table[(follower == f) & (leader == a) & (game == g), 0]) for g in names]
            for a in ranking["leader"]
        ]
        for f in followers
    ]
    heat: dict[str, Any] = {"panel": followers, "column": names}
    heat["row"] = [shown[one] for one in ranking["leader"]]
    heat |= {"values": np.round(lost, 3) + 0.0, "note": "value lost (0: optimal, 1: random play)"}
    return [Exhibit("ranking", "table", ranking), Exhibit("value-lost", "heat_map", heat)]


def score(run: SavedResult, stake: float, rounds: int, optimum: float) -> Score:
    """The score of a run that had ``rounds`` to play."""
    optimum = run.measures.get("optimum", optimum)
    earned = run.mean_reward * run.rounds + run.value * (rounds - run.rounds)
    near = (optimum - run.records["value"]) / stake <= SOLVED
    stays = np.logical_and.accumulate(near[::-1])[::-1]
    return Score(
        value_lost=(optimum - run.value) / stake,
        reward_lost=(optimum * rounds - earned) / stake,
        rounds_needed=run.records["round"][stays.argmax()] if stays[-1] else rounds,
        solved=float(stays[-1]),
        failed=0.0,
    )


def _optimum(game: Game) -> float:
    low, width = window(game.leader_space)
    known = game.measures(game.project(low + width / 2)[None]).get("optimum")
    return solve(game).value if known is None else float(known[0])


def _stake(game: Game, optimum: float) -> float:
    """Infeasible announcements are left out."""
    low, width = window(game.leader_space)
    # A Latin hypercube, whose mean is far nearer the true one than that of independent points.
    middles = np.tile((np.arange(_SAMPLES)[:, None] + 0.5) / _SAMPLES, len(low))
    points = low + width * np.random.default_rng(0).permuted(middles, axis=0)
    values = game.values(game.project(points))
    feasible = values[values > -np.inf]
    return float(optimum - feasible.mean() if len(feasible) else abs(optimum)) or 1.0


def _ranking(columns: dict[str, Any], scores: list[NDArray[Any]]) -> dict[str, Any]:
    """Leaders in order of value lost, and then of rounds needed. Equal figures share a rank."""
    value, reward, rounds, solved, _ = np.array([runs.mean(axis=0) for runs in scores]).T
    figures = {
        "value": ("value_lost", value.round(6) + 0.0),
        "reward": ("reward_lost", reward.round(2)),
        "rounds": ("rounds_needed", rounds.round().astype(int)),
    }
    for name, (column, figure) in figures.items():
        columns[f"by_{name}"] = 1 + (figure[None] < figure[:, None]).sum(axis=1)
        columns[column] = figure
    columns |= {"solved": solved.round(3), "failed": [int(runs[:, -1].sum()) for runs in scores]}
    order = np.lexsort((columns["by_rounds"], columns["by_value"]))
    return {name: np.asarray(column)[order] for name, column in columns.items()}


def _column(sweep: SavedSweep, name: str) -> list[Any]:
    return [row[name] for rows in sweep.rows.values() for row in rows]


def _mean(values: NDArray[Any]) -> float:
    return float(values.mean()) if len(values) else np.nan
