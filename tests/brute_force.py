"""Exhaustive searches for designs, which share nothing with the global search."""

import itertools

import numpy as np
from scipy.optimize import minimize

from stackelberg import Pairing, StackelbergEnv
from stackelberg.agents import GradientDesign, SoftmaxFollower
from stackelberg.learning.design_objective import DesignObjective


def designed(game, seed=0, **settings):
    leader = GradientDesign(progress=False, **settings)
    return Pairing(game, leader, SoftmaxFollower(), rounds=1).play(seed)


def objective_of(game):
    """The game's value and gradient with warm solves, which a brute force deserves too."""
    infos = StackelbergEnv(game, 1, coupled=True).reset(seed=0)[1]
    return DesignObjective.from_briefing(infos["leader_0"]["briefing"])


def polished(objective, x, support):
    """The value after L-BFGS-B on some coordinates."""
    x = x.copy()

    def loss(amounts):
        x[support] = amounts
        value, gradient = objective.evaluator.gradient(x)
        return -value, -gradient[support]

    bounds = [(0, objective.limits.high[i]) for i in support]
    return -minimize(loss, x[support], jac=True, method="L-BFGS-B", bounds=bounds).fun


def brute_force(game, sites, top, rungs=8, climbs=1):
    """The best value over every choice of ``sites`` coordinates.

    Each gets a grid of amounts up to ``top``, and L-BFGS-B from its best few points.
    """
    objective, size = objective_of(game), game.leader_space.shape[0]
    grid = np.array(list(itertools.product(np.geomspace(top / 50, top, rungs), repeat=sites)))
    best = game.value(np.zeros(size))
    for support in map(list, itertools.combinations(range(size), sites)):
        points = np.zeros((len(grid), size))
        points[:, support] = np.minimum(grid, game.leader_space.high[support])
        order = np.argsort([-objective.value(point) for point in points])
        best = max(best, *(polished(objective, points[i], support) for i in order[:climbs]))
    return best


def worst_case(game, x, temperatures):
    return min(game.value_at(x, temperature) for temperature in temperatures)
