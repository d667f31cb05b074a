"""How near ``LearnToCommit()`` comes to the optimum, and after how many rounds."""

import time

import numpy as np
from harness import table

from stackelberg import MatrixGame, Pairing, SecurityGame, solve
from stackelberg.agents import BestResponse, FictitiousPlay, Hedge, LearnToCommit, NoSwapRegret
from stackelberg.finite.published import random_matrix, random_security

SEEDS = range(2_000, 2_010)
NEAR = 0.01


def uniform(seed, size):
    return MatrixGame(*np.random.default_rng(seed).random((2, size, size)))


def valued(seed, targets, guards):
    """Both sides prize the same targets, in whole numbers."""
    rng = np.random.default_rng(seed)
    worth, extra = rng.integers(1, 100, targets), rng.integers(0, 20, (3, targets))
    return SecurityGame(extra[0], -worth, -extra[1], worth + extra[2], guards)


RATIONAL = [
    ("5×5, uniform", lambda s: uniform(s, 5), 300),
    ("5×5, correlation −0.7", lambda s: random_matrix(s, 5, correlation=-0.7), 300),
    ("10×10, uniform", lambda s: uniform(s, 10), 2_000),
    ("10×10, correlation −0.7", lambda s: random_matrix(s, 10, correlation=-0.7), 2_000),
    ("10 targets, uniform", lambda s: random_security(s, 10, 2), 500),
    ("10 targets, prized by both", lambda s: valued(s, 10, 3), 500),
    ("50 targets, uniform", lambda s: random_security(s, 50, 5), 5_000),
    ("50 targets, prized by both", lambda s: valued(s, 50, 15), 5_000),
]
VARYING = [
    ("5×5, three types that the reward tells apart", lambda s: random_matrix(s, 5, types=3), 300),
    ("5×5, three hidden types", lambda s: random_matrix(s, 5, types=3, shared=True), 3_000),
    ("10 targets, three hidden types", lambda s: random_security(s, 10, 3, 3, shared=True), 3_000),
    ("5×5, temperature 0.1", lambda s: random_matrix(s, 5, temperature=0.1), 1_000),
    ("10 targets, temperature 0.1", lambda s: random_security(s, 10, 3, temperature=0.1), 1_000),
]


def row(name, make, rounds, follower):
    """A run needs the rounds after which its recommendation stays near the optimum."""
    losses, needed, seconds = [], [], 0.0
    for seed in SEEDS:
        game, start = make(seed), time.process_time()
        trace = Pairing(game, LearnToCommit(), follower, rounds).play(seed).trace
        seconds += (time.process_time() - start) / len(SEEDS)
        lost = (solve(game).value - game.values(trace.strategy)) / game.players.leader.range
        stays = np.logical_and.accumulate(lost[::-1] <= NEAR)[::-1]
        losses.append(max(lost[-1], 0.0))
        needed.append(trace.round[stays.argmax()] if stays[-1] else np.inf)
    half, most = (f"{n:,.0f}" if n < np.inf else "more" for n in np.sort(needed)[[4, 8]])
    near = f"{np.isfinite(needed).sum()} of {len(SEEDS)}"
    return (
        name,
        f"{rounds:,}",
        near,
        f"{np.median(losses):.2%}",
        f"{max(losses):.2%}",
        half,
        most,
        f"{seconds:.1f}",
    )


if __name__ == "__main__":
    header = [
        "game",
        "rounds",
        "within 1%",
        "median loss",
        "worst",
        "rounds for 5 of 10",
        "for 9 of 10",
        "seconds",
    ]
    table("One rational type", header, (row(*case, BestResponse()) for case in RATIONAL))
    table("Types and quantal followers", header, (row(*case, BestResponse()) for case in VARYING))
    learners = (
        row(f"5×5, `{kind.__name__}()`", lambda s: random_matrix(s, 5), 5_000, kind())
        for kind in (Hedge, FictitiousPlay, NoSwapRegret)
    )
    table("Followers that learn", header, learners)
