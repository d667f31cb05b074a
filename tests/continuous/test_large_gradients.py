"""The total gradient with many moves, which forms no Hessian."""

import numpy as np
import pytest
from several_games import box

from stackelberg import ContinuousGame
from stackelberg.continuous.equilibrium import total_gradient


@pytest.mark.parametrize("coupling", [0.0, 0.05, 3.0])
def test_it_is_that_of_the_implicit_function_theorem(coupling):
    rng, n = np.random.default_rng(1), 30
    links, weights = coupling * rng.normal(size=(n, n)) / n**0.5, rng.uniform(1, 9, n)
    game = ContinuousGame(
        lambda x, y: x @ y - y @ y,
        lambda x, y: weights @ np.log(1 + y) - x @ y - np.sum((links @ y) ** 2) / 2,
        box(0, 2, n),
        box(0, 30, n),
    )
    x, y = rng.uniform(0.5, 1.5, (2, 3, n))
    hessians = -links.T @ links - np.eye(n) * (weights / (1 + y) ** 2)[:, None]
    wanted = y + np.linalg.solve(hessians, (x - 2 * y)[..., None])[..., 0]
    found = total_gradient(game.leader_utility, game.follower_utility, x, y)
    assert found == pytest.approx(wanted, abs=1e-3)
