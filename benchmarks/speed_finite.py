"""The exact solvers of finite games, against whole programs on the same HiGHS. Times are CPU's."""

import time

import numpy as np
from harness import table, verdict
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog, milp

from stackelberg import MatrixGame, SecurityGame, solve
from stackelberg.finite.published import random_matrix, random_security

SEEDS = (101, 102, 103)


def timed(work, *arguments, **options):
    start = time.process_time()
    answer = work(*arguments, **options)
    return time.process_time() - start, answer


def program_for_each_response(a, b):
    rows, columns = a.shape
    found = (
        linprog(-a[:, j], b.T - b[:, j], np.zeros(columns), np.ones((1, rows)), [1])
        for j in range(columns)
    )
    return max(-one.fun for one in found if one.status == 0)


def tight_dobss(a, b):
    """z[k, j] is x if type k responds with j, and 0 otherwise; q[k, j] says which."""
    types, rows, columns = a.shape
    pairs, eye = types * columns, sparse.eye_array
    beats = sparse.block_diag([t[:, j] - t.T for t in b for j in range(columns)])
    split = sparse.kron(eye(types), sparse.hstack([eye(rows)] * columns))
    matrix = sparse.block_array(
        [
            [np.ones((1, rows)), None, None],
            [-sparse.vstack([eye(rows)] * types), split, None],
            [None, sparse.kron(eye(pairs), np.ones((1, rows))), -eye(pairs)],
            [None, beats, None],
        ]
    )
    low = np.eye(1, matrix.shape[0])[0]
    high = np.where(np.arange(len(low)) < len(low) - beats.shape[0], low, np.inf)
    cost = np.concatenate([np.zeros(rows), -a.mT.ravel() / types, np.zeros(pairs)])
    whole = np.arange(len(cost)) >= len(cost) - pairs
    constraints = LinearConstraint(matrix, low, high)
    return -milp(cost, integrality=whole, bounds=Bounds(0, 1), constraints=constraints).fun


def uniform(seed, shape):
    return MatrixGame(*np.random.default_rng(seed).random((2, *shape)))


def ratios():
    def each(game):
        return program_for_each_response(game.leader_payoff[0], game.follower_payoff[0])

    def dobss(game):
        return tight_dobss(game.leader_payoff, game.follower_payoff)

    for name, make, seeds, rival, target in (
        ("200×200, independent", lambda s: random_matrix(s, 200), SEEDS, each, 50),
        (
            "200×200, correlation −0.9",
            lambda s: random_matrix(s, 200, correlation=-0.9),
            SEEDS,
            each,
            10,
        ),
        ("10×10, ten types", lambda s: uniform(s, (10, 10, 10)), [0], dobss, 2),
    ):
        times = []
        for game in map(make, seeds):
            (ours, result), (theirs, value) = timed(solve, game), timed(rival, game)
            assert -1e-7 < result.value - value < 1e-4 and result.report["gap"] < 1e-7
            times.append((ours, theirs))
        ours, theirs = np.array(times).T
        each_game = ", ".join(f"{one:.0f}" for one in theirs / ours)
        ratio = theirs.sum() / ours.sum()
        yield (
            name,
            ours.mean(),
            theirs.mean(),
            f"{ratio:.0f} ({each_game})",
            target,
            verdict(ratio >= target),
        )


def sizes():
    def million(seed):
        drawn = np.random.default_rng(seed).random((4, 10**6))
        return SecurityGame(*drawn * [[1], [-1], [-1], [1]], guards=10**5)

    for name, make, seeds in (
        ("1,000×1,000, independent", lambda s: random_matrix(s, 1_000), SEEDS),
        (
            "1,000×1,000, correlation −0.5",
            lambda s: random_matrix(s, 1_000, correlation=-0.5),
            SEEDS[:1],
        ),
        ("10×10, 15 types", lambda s: uniform(s, (15, 10, 10)), SEEDS[:1]),
        ("10⁶ targets, 10⁵ guards", million, SEEDS),
        ("100 targets, five types, 10 guards", lambda s: random_security(s, 100, 10, 5), SEEDS[:2]),
        ("100 targets, five types, 40 guards", lambda s: random_security(s, 100, 40, 5), SEEDS[:2]),
    ):
        runs = [timed(solve, make(seed), time_limit=90) for seed in seeds]
        seconds = ", ".join(f"{one:.1f}" for one, _ in runs)
        yield name, seconds, f"{max(result.report['gap'] for _, result in runs):.0e}"


if __name__ == "__main__":
    solve(random_security(0, 3, 1, 2))
    header = ["game", "`solve`, seconds", "whole programs", "ratio (each game)", "target", ""]
    table("Against a program for each response, and the tight form of DOBSS", header, ratios())
    table("Large games", ["game", "seconds", "largest gap"], sizes())
