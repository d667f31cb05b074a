"""A function of one point gives the same results however it is called."""

import math
from contextlib import suppress

import numpy as np
import pytest

from stackelberg.core.batching import Batched

MATRIX = np.random.default_rng(0).normal(size=(3, 3))


def looped(x, y):
    total = 0
    for price, amount in zip(x, y, strict=True):
        total += price * amount
    return total


def careless(x, y):
    with suppress(Exception):
        return math.log(y[0])
    return -1.0


def in_place(x, y):
    y -= x
    return y.sum()


TOGETHER = [
    lambda x, y: x[0] * (49 - x[0] - y.sum()),
    lambda x, y: x @ MATRIX @ y - np.dot(y, MATRIX @ y) + x.dot(y),
    lambda x, y: np.sum(np.maximum(0, x - y) ** 2) + np.linalg.norm(y) + y.max() - np.mean(x),
    lambda x, y: sum(x * y) - 3 * (y[0] > 0) + abs(y[1:]).prod(),
    lambda x, y: np.where(y > x, y, 0).sum() + np.clip(x, -1, 1)[1] + np.diff(y)[0],
    lambda x, y: [x[0] - y[0], 2.0, np.exp(y[-1])],
    lambda x, y: np.concatenate([x, y[::-1], [1.0]]).cumsum(),
    lambda x, y: (x[:, None] * y[None, :]).T.sum(axis=0) + np.roll(y, 1),
    lambda x, y: y.reshape(3, 1).min(axis=-1)[[2, 0]],
    lambda x, y: 7.0,
    looped,
]
ALONE = [
    lambda x, y: max(0, y[0]),
    lambda x, y: y[0] if x[0] > 0 else -y[0],
    lambda x, y: math.exp(y[0]),
    lambda x, y: float(x @ y),
    lambda x, y: np.array([x[0], y[0]]).sum(),
    lambda x, y: y[y > 0].sum(),
    lambda x, y: y[np.argmax(x)],
    lambda x, y: np.sum(y, 0, keepdims=True),
    lambda x, y: {0.5: 9.0}.get(y[0], 0.0),
    careless,
    in_place,
]


@pytest.mark.parametrize("count", [3, 40])
@pytest.mark.parametrize("function", TOGETHER + ALONE)
def test_results_are_those_of_single_calls(function, count):
    x, y = np.random.default_rng(count).normal(size=(2, count, 3))
    wanted, kept = np.array(list(map(function, x.copy(), y.copy()))), y.copy()
    batched = Batched(function)
    assert np.array(batched(x, y)) == pytest.approx(wanted, rel=1e-12, abs=1e-14)
    assert np.array_equal(y, kept)
    assert batched.works is (None if count == 3 else function in TOGETHER)


def test_a_function_that_keeps_its_arguments_gets_real_points():
    seen, points = [], np.random.default_rng(0).random((40, 2))
    Batched(lambda x: seen.append(x.copy()) or x[0])(points)
    assert {tuple(one) for one in np.array(seen)} == {tuple(one) for one in points}


def test_a_function_with_noise_draws_for_every_point():
    rng = np.random.default_rng(0)
    assert len(set(Batched(lambda x: x[0] + rng.random())(np.zeros((40, 1))))) == 40


def test_its_own_error_is_raised():
    with pytest.raises(IndexError):
        Batched(lambda x: x[5])(np.zeros((40, 1)))
