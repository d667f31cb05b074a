"""Followers' utilities as people write them, each with a best response that is worked out apart.

A family takes a generator, the dimension, the announcement x and the weights of a leader who earns
``weights @ y``. It returns the utility, its natural box, and the best response to that x with ties
broken for that leader. The response must stay the same if the box is made far wider.
"""

import itertools
import math

import numpy as np
from gymnasium.spaces import Box
from scipy.optimize import linprog, lsq_linear, minimize, minimize_scalar
from scipy.special import lambertw

from stackelberg import ContinuousGame


def _stiffness(rng, n):
    turn = np.linalg.qr(rng.standard_normal((n, n))).Q
    return (turn * rng.uniform(0.3, 3, n)) @ turn.T


def _quadratic_top(matrix, vector, low=0.0, high=np.inf):
    """The maximum of b·y − ½ yᵀAy in a box."""
    root = np.linalg.cholesky(matrix).T
    return lsq_linear(root, np.linalg.solve(root.T, vector), (low, high), method="bvls").x


def _on_a_grid(function, low, high):
    grid = np.linspace(low, high, 200_001)
    i = function(grid).argmax()
    around = grid[max(i - 1, 0)], grid[min(i + 1, len(grid) - 1)]
    near = minimize_scalar(lambda y: -function(y), bounds=around, options={"xatol": 1e-12}).x
    return max(near, grid[i], key=function)


def entry(rng, n, x, weights):
    """A fixed cost for each product that is made, with products that are substitutes."""
    matrix = np.eye(n) * rng.uniform(0.5, 2, n) + rng.uniform(0, 0.6)
    margin, fixed = rng.uniform(3, 9, n), rng.uniform(1, 14, n)

    def utility(x, y):
        return (margin - x[0]) @ y - y @ matrix @ y / 2 - fixed @ (y > 0)

    options = [np.zeros(n)]
    for made in map(np.flatnonzero, list(itertools.product([0, 1], repeat=n))[1:]):
        options.append(np.zeros(n))
        options[-1][made] = _quadratic_top(matrix[np.ix_(made, made)], (margin - x)[made])
    return utility, (0, 20), max(options, key=lambda y: utility([x], y))


def trading(rng, n, x, weights):
    """A fee for each trade, whether to buy or to sell, and a commission on its size."""
    gain, fee, risk = rng.uniform(-4, 4, n), rng.uniform(0.2, 2, n), rng.uniform(0.5, 2, n)

    def utility(x, y):
        return sum(
            g * v - x[0] * abs(v) - r * v * v - (f if v != 0 else 0)
            for g, r, f, v in zip(gain, risk, fee, y, strict=True)
        )

    size = np.maximum(np.abs(gain) - x, 0) / (2 * risk)
    return utility, (-10, 10), np.sign(gain) * size * (risk * size**2 > fee)


def pricing(rng, n, x, weights):
    """Demand that stops at zero, so that all high prices earn nothing."""
    cost, size, slope = rng.uniform(1, 3, n), rng.uniform(12, 25, n), rng.uniform(1, 3, n)

    def utility(x, y):
        return (y - cost) @ np.maximum(0, size - slope * y + x[0])

    return utility, (0, 30), ((size + x) / slope + cost) / 2


def complements(rng, n, x, weights):
    """Leontief's production function."""
    needed, price = rng.uniform(0.5, 2, n), rng.uniform(0.1, 0.3, n)
    worth = rng.uniform(2, 6) * price @ needed

    def utility(x, y):
        return worth * math.sqrt(min(y / needed) + 1) - x[0] * price @ y

    return utility, (0, 100), needed * max((worth / (2 * x * price @ needed)) ** 2 - 1, 0)


def overtime(rng, n, x, weights):
    """Linear earnings, less a linear penalty beyond each of a few capacities."""
    use, room = rng.uniform(0.2, 1.5, (3, n)), rng.uniform(4, 10, 3)
    earning, penalty = rng.uniform(1.5, 4, n), rng.uniform(4, 12, 3)

    def utility(x, y):
        return (earning - x[0]) @ y - penalty @ np.maximum(0, use @ y - room)

    found = linprog(np.r_[x - earning, penalty], np.c_[use, -np.eye(3)], room)
    return utility, (0, 60), found.x[:n]


def deviations(rng, n, x, weights):
    """A quadratic less absolute deviations along oblique directions, solved through its dual."""
    matrix, vector = _stiffness(rng, n), rng.normal(0, 2, n)
    rows, targets = rng.normal(0, 2, (2, n)), rng.normal(0, 1, 2)

    def utility(x, y):
        return x[0] * vector @ y - y @ matrix @ y / 2 - np.abs(rows @ y - targets).sum()

    bent = np.linalg.solve(matrix, rows.T).T
    signs = _quadratic_top(bent @ rows.T + 1e-12 * np.eye(2), x * bent @ vector - targets, -1, 1)
    return utility, (-40, 40), np.linalg.solve(matrix, x * vector - signs @ rows)


def curved(rng, n, x, weights):
    """A linear gain with a penalty outside an ellipse: a kink that is not straight."""
    matrix, gain = _stiffness(rng, n), rng.normal(0, 1, n)

    def utility(x, y):
        return gain @ y - 30 * max(0, y @ matrix @ y - 4 * x[0])

    way = np.linalg.solve(matrix, gain)
    return utility, (-8, 8), way * math.sqrt(4 * x / (way @ gain))


def budget(rng, n, x, weights):
    """Cobb and Douglas's consumer, for whom a basket beyond the budget is ruinous."""
    shares, prices = rng.dirichlet(np.full(n, 3)), rng.uniform(0.5, 2, n)

    def utility(x, y):
        return np.prod(y**shares) if prices @ y <= 10 * x[0] else -1000.0

    return utility, (0, 25), 10 * x * shares / prices * (1 - 1e-12)


def bonus(rng, n, x, weights):
    """A lump sum for reaching a quota in all."""
    effort, wage = rng.uniform(0.5, 2, n), rng.uniform(1, 3, n)
    quota, prize = (wage / effort).sum() * rng.uniform(1.2, 2), n * rng.uniform(0.3, 3)

    def utility(x, y):
        return wage @ y - effort @ y**2 / 2 + (x[0] * prize if y.sum() >= quota else 0)

    extra = (quota - (wage / effort).sum()) / (1 / effort).sum()
    worthwhile = x * prize > extra**2 * (1 / effort).sum() / 2
    return utility, (0, 15), (wage + extra * worthwhile * (1 + 1e-12)) / effort


def hills(rng, n, x, weights):
    """Several bell-shaped peaks."""
    count = rng.integers(2, 7)
    centres, heights = rng.uniform(1, 9, (count, n)), rng.uniform(1, 2, count)
    widths = rng.uniform(0.3, 1.2, count) * n**0.5

    def utility(x, y):
        return x[0] * heights @ np.exp(-((y - centres) ** 2).sum(axis=1) / widths**2)

    def slope(y):
        bells = heights * np.exp(-((y - centres) ** 2).sum(axis=1) / widths**2)
        return 2 * (bells / widths**2) @ (y - centres)

    tops = [minimize(lambda y: -utility([1], y), c, jac=slope, tol=1e-12).x for c in centres]
    return utility, (0, 10), max(tops, key=lambda y: utility([x], y))


def technologies(rng, n, x, weights):
    """The best of several concave options."""
    options = [(rng.uniform(0, 3), rng.uniform(1, 9, n), _stiffness(rng, n)) for _ in range(4)]

    def utility(x, y):
        return max(top - (y - x[0] * at) @ bend @ (y - x[0] * at) for top, at, bend in options)

    return utility, (0, 12), x * max(options, key=lambda option: option[0])[1]


def ripples(rng, n, x, weights):
    """Many peaks along each coordinate."""
    ideal, pitch, depth = rng.uniform(2, 8, n), rng.uniform(2, 6, n), rng.uniform(0.5, 3, n)

    def part(x, y, i):
        return depth[i] * np.cos(pitch[i] * y + x) - 0.3 * (y - ideal[i]) ** 2

    best = [_on_a_grid(lambda y, i=i: part(x, y, i), 0, 15) for i in range(n)]
    return lambda x, y: part(x[0], y, slice(None)).sum(), (0, 15), np.array(best)


def content(rng, n, x, weights):
    """Indifferent within a ball around its ideal, so the leader chooses there."""
    ideal, radius = rng.uniform(3, 7, n), rng.uniform(0.3, 2)

    def utility(x, y):
        return 1 - max(0, np.linalg.norm(y - x[0] * ideal) - radius * x[0])

    return utility, (0, 12), x * (ideal + radius * weights / np.linalg.norm(weights))


def substitutes(rng, n, x, weights):
    """Only the total matters, smoothly, so the leader chooses how it is made up."""
    worth, yields = rng.uniform(2, 4), rng.uniform(0.5, 2, n)

    def utility(x, y):
        return worth * math.log1p(yields @ y) - x[0] * (yields @ y)

    favourite = np.arange(n) == (weights / yields).argmax()
    return utility, (0, 20), favourite * (worth / x - 1) / yields


def tied(rng, n, x, weights):
    """A linear program with a whole face of best responses."""
    earning, room = rng.integers(1, 3, n), rng.uniform(4, 10)

    def utility(x, y):
        return x[0] * (earning @ y) - 10 * max(0, y.sum() - room)

    favourite = np.where(earning == earning.max(), weights, -np.inf).argmax()
    return utility, (0, 12), room * (np.arange(n) == favourite)


def mirrored(rng, n, x, weights):
    """Two equal peaks along each coordinate."""
    apart = rng.uniform(0.5, 3, n)

    def utility(x, y):
        return -((y**2 - (x[0] * apart) ** 2) ** 2).sum()

    return utility, (-5, 5), np.sign(weights) * x * apart


def newsvendor(rng, n, x, weights):
    """Stock for a few equally likely demands: linear pieces."""
    demands, prices = rng.uniform(2, 9, (7, n)), rng.uniform(2, 6, n)

    def earned(x, y):
        return prices * np.minimum(y, demands).mean(axis=0) - x * y

    best = np.array([earned(x, y) for y in demands]).argmax(axis=0)
    return lambda x, y: earned(x[0], y).sum(), (0, 15), demands[best, np.arange(n)]


def logit(rng, n, x, weights):
    """Prices under logit demand: one peak, but not concave. The best markups are all equal."""
    appeal, cost = rng.uniform(2, 5, n), rng.uniform(0.5, 2, n)

    def utility(x, y):
        odds = np.exp(appeal - y)
        return (y - x[0] * cost) @ odds / (1 + odds.sum())

    return utility, (0, 15), x * cost + 1 + lambertw(np.exp(appeal - x * cost - 1).sum()).real


def maximin(rng, n, x, weights):
    """The worst of many linear outcomes."""
    rows = rng.normal(size=(3 * n + 2, n))
    rows = np.vstack([rows, -rows.sum(axis=0)])
    levels, ones = rng.uniform(0, 2, len(rows)), np.ones(len(rows))
    found = linprog(np.r_[np.zeros(n), -1], np.c_[-rows, ones], x * levels, bounds=(None, None))
    return lambda x, y: min(rows @ y + x[0] * levels), (-30, 30), found.x[:n]


def trucks(rng, n, x, weights):
    """A cost for each truck that is begun: a staircase."""
    worth, load = rng.uniform(4, 8, n), rng.uniform(1, 3, n)

    def earned(x, y):
        return worth * np.log1p(y) - 0.3 * x * y - np.ceil(y / load)

    options = np.vstack([np.arange(30)[:, None] * load * (1 - 1e-13), worth / (0.3 * x) - 1])
    best = options[earned(x, options).argmax(axis=0), np.arange(n)]
    return lambda x, y: earned(x[0], y).sum(), (0, 40), best


def _best_of(earned, x, options):
    """For a sum over coordinates, the best of each one's ``[option, coordinate]``."""
    return options[earned(x, options).argmax(axis=0), np.arange(options.shape[1])]


def piecework(rng, n, x, weights):
    """Pay for whole pieces only: hundreds of steps, many of them nearly as good as the best."""
    pay, tiring, size = rng.uniform(1, 9, n), rng.uniform(0.02, 0.1, n), rng.uniform(0.8, 1.5, n)

    def earned(x, y):
        return x * pay * np.floor(y / size) - tiring * y**2

    best = _best_of(earned, x, np.arange(500)[:, None] * size * (1 + 1e-14))
    return lambda x, y: earned(x[0], y).sum(), (0, 500), best


def notch(rng, n, x, weights):
    """A tax on the whole of each income that passes a threshold."""
    ideal, rate = rng.uniform(20, 60, n), rng.uniform(0.02, 0.15, n)
    threshold = ideal * rng.uniform(0.5, 0.9, n)

    def earned(x, y):
        return y * (1 - x * rate * (y > threshold)) - y**2 / (2 * ideal)

    best = _best_of(earned, x, np.array([threshold, ideal * (1 - x * rate)]))
    return lambda x, y: earned(x[0], y).sum(), (0, 100), best


def targets(rng, n, x, weights):
    """A lump sum for meeting a target in every coordinate."""
    worth = rng.uniform(4, 9, n)
    target, prize = (worth - 1) * rng.uniform(1.3, 2, n), n * rng.uniform(0.5, 2)

    def utility(x, y):
        return worth @ np.log1p(y) - y.sum() + x[0] * prize * (y >= target).all()

    return utility, (0, 100), max(worth - 1, target, key=lambda y: utility([x], y))


def small_units(rng, n, x, weights):
    """Fixed costs of entry, with quantities that are tiny beside their box."""
    unit, (utility, _, best) = 10 ** rng.uniform(-8, -4), entry(rng, n, x, weights)
    return lambda x, y: utility(x, y / unit), (0, 1), best * unit


def auctions(rng, n, x, weights):
    """A bid wins if it reaches a reserve price, which is barely below what the lot is worth."""
    reserve, gain = rng.uniform(2, 9, n), 10 ** rng.uniform(-3.5, -1, n)
    worth = x * reserve + gain
    return lambda x, y: (worth - y) @ (y >= x[0] * reserve), (0, 20), x * reserve


def undercutting(rng, n, x, weights):
    """Bertrand's rival sells only below the leader's price, which is barely above its costs."""
    cost, size = x - 10 ** rng.uniform(-4, -1, n), rng.uniform(10, 30, n)

    def utility(x, y):
        return ((y - cost) * np.maximum(0, size - y)) @ (y < x[0])

    return utility, (0, 30), np.full(n, np.nextafter(x, 0))


def matching(rng, n, x, weights):
    """A bonus for each coordinate that equals the leader's."""
    ideal, prize = rng.uniform(1, 4, n), rng.uniform(1, 6, n)

    def earned(x, y):
        return prize * (y == x) - (y - ideal) ** 2

    best = _best_of(earned, x, np.array([ideal, np.full(n, x)]))
    return lambda x, y: earned(x[0], y).sum(), (0, 10), best


def menu_costs(rng, n, x, weights):
    """A cost for changing each price from a round one, with prices that depend on one another."""
    old, cost, matrix = rng.integers(20, 90, n) / 10, rng.uniform(0.3, 2, n), _stiffness(rng, n)
    ideal = (old + rng.uniform(-1.2, 1.2, n)) / x

    def utility(x, y):
        return -(y - x[0] * ideal) @ matrix @ (y - x[0] * ideal) - cost @ (y != old)

    options = []
    for free in map(np.array, itertools.product([False, True], repeat=n)):
        options.append(old.copy())
        pull = matrix @ (x * ideal - old)
        options[-1][free] += np.linalg.solve(matrix[np.ix_(free, free)], pull[free])
    return utility, (0, 20), max(options, key=lambda y: utility([x], y))


def tolerance(rng, n, x, weights):
    """A fine for each coordinate that leaves a narrow band around a round number."""
    norm, band = rng.integers(20, 90, n) / 10, rng.uniform(0.005, 0.05, n)
    ideal, fine = (norm + rng.choice([-1, 1], n) * rng.uniform(0.2, 1.8, n)) / x, rng.uniform(1, 4)

    def earned(x, y):
        return -((y - x * ideal) ** 2) - fine * (np.abs(y - norm) > band)

    edge = band * (1 - 1e-10)
    best = _best_of(earned, x, np.array([x * ideal, norm - edge, norm + edge]))
    return lambda x, y: earned(x[0], y).sum(), (0, 100), best


def island(rng, n, x, weights):
    """Nothing is earned outside one ball, which fills about a thousandth of the natural box."""
    centre, radius = rng.uniform(2, 8, n), 6 * 0.001 ** (1 / n)

    def utility(x, y):
        return x[0] * max(0, 1 - ((y - centre) ** 2).sum() / radius**2)

    return utility, (0, 10), centre


def break_even(rng, n, x, weights):
    """Sales just repay their cost until demand is met, so the leader chooses up to there."""
    demand, price = rng.uniform(2, 12, n), rng.uniform(1, 10, n)

    def utility(x, y):
        return x[0] * price @ np.minimum(y, demand) - x[0] * price @ y

    return utility, (0, 100), demand * (weights > 0)


def savings(rng, n, x, weights):
    """Logarithms of what is bought and of what is left, so most of the box is undefined."""
    shares, prices = rng.dirichlet(np.full(n + 1, 3)), rng.uniform(0.5, 2, n)

    def utility(x, y):
        return shares @ np.log(np.r_[y, 10 * x[0] - prices @ y])

    return utility, (0, 25), 10 * x * shares[:n] / prices


FAMILIES = (
    *(entry, trading, pricing, complements, overtime, deviations, curved, budget, bonus),
    *(hills, technologies, ripples, content, substitutes, tied, mirrored),
    *(newsvendor, logit, maximin, trucks, piecework, notch, targets, small_units),
    *(auctions, undercutting, matching, menu_costs, tolerance, island, break_even, savings),
)


def instance(family, n, widening, seed):
    """A game, an announcement, and the follower's best response to it."""
    rng = np.random.default_rng([seed, n, widening])
    x, weights = rng.uniform(0.7, 1.2), rng.normal(size=n)
    utility, ends, best = family(rng, n, x, weights)
    space = Box(*np.multiply(ends, widening), (n,), dtype=np.float64)
    leader = Box(0.7, 1.2, (1,), dtype=np.float64)
    return ContinuousGame(lambda x, y: weights @ y, utility, leader, space), [x], best


def error(game, x, best):
    """How far the referee is from the truth, in the value of the player for whom that is more."""
    y = game.response(x)
    return max(abs(f(x, y) - f(x, best)) for f in (game.leader_utility, game.follower_utility))
