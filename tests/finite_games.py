"""The values of finite games by enumeration, which shares no code with the solvers."""

from fractions import Fraction
from itertools import combinations, product

import numpy as np


def as_matrices(dc, du, ac, au, guards):
    """A security game as a matrix game, with a row for each whole allocation."""
    rows = np.array([r for r in product((0, 1), repeat=np.shape(dc)[-1]) if sum(r) <= guards])
    return [np.where(rows, c[:, None], u[:, None]) for c, u in ((dc, du), (ac, au))]


def enumerated(a, b, prior=None):
    """The value of ``[type, row, column]`` payoffs: the best of all points where enough ties and
    zeros meet. It works in rational numbers, with no tolerance."""
    a, b = (np.vectorize(Fraction, otypes=[object])(np.array(t, dtype=object)) for t in (a, b))
    types, rows, _ = a.shape
    prior = prior or [Fraction(1, types)] * types
    planes = {tuple(Fraction(i == j) for j in range(rows)) for i in range(rows)}
    planes |= {tuple(p - q) for table in b for p, q in combinations(table.T, 2) if any(p - q)}
    points = {_meeting(chosen, rows) for chosen in combinations(planes, rows - 1)} - {None}
    return float(
        max(
            sum(
                p * max(zip(x @ f, x @ g, strict=True))[1]
                for p, f, g in zip(prior, b, a, strict=True)
            )
            for x in map(np.array, points)
        )
    )


def _meeting(planes, size):
    system = [[*plane, Fraction(0)] for plane in planes] + [[Fraction(1)] * (size + 1)]
    for i in range(size):
        pivot = next((r for r in range(i, size) if system[r][i]), None)
        if pivot is None:
            return None
        system[i], system[pivot] = system[pivot], system[i]
        top = [entry / system[i][i] for entry in system[i]]
        system = [[e - row[i] * t for e, t in zip(row, top, strict=True)] for row in system]
        system[i] = top
    x = tuple(row[-1] for row in system)
    return x if min(x) >= 0 else None


def by_programs(a, b, prior=None, margin=0.0):
    """The value by one whole linear program for each joint response of the types."""
    from scipy.optimize import linprog

    types, rows, columns = np.shape(a)
    prior, best = np.full(types, 1 / types) if prior is None else prior, -np.inf
    for joint in product(range(columns), repeat=types):
        beats = np.vstack([np.delete(t.T - t[:, j], j, 0) for t, j in zip(b, joint, strict=True)])
        cost = -np.dot(prior, [t[:, j] for t, j in zip(a, joint, strict=True)])
        found = linprog(cost, beats, np.full(len(beats), -margin), np.ones((1, rows)), [1])
        best = max(best, -found.fun) if found.status == 0 else best
    return best
