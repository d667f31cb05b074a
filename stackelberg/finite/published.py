"""Finite games from the literature, and families of random ones."""

from collections.abc import Callable
from functools import partial

import numpy as np

from stackelberg.finite.game import FiniteGame
from stackelberg.finite.matrix_game import MatrixGame
from stackelberg.finite.security_game import SecurityGame


def commitment() -> MatrixGame:
    """Conitzer and Sandholm (2006): mixing earns 3.5, a pure commitment 3, and Nash 2."""
    return MatrixGame([[2, 4], [1, 3]], [[1, 0], [0, 1]])


def maintain() -> MatrixGame:
    """Maintain, as in Stackelberg POMDP: mixing earns 27.5, and a pure commitment 20."""
    return MatrixGame([[20, 0, 0], [30, 10, 0], [0, 0, 5]], np.diag([15, 5, 10]))


def bait_and_switch() -> MatrixGame:
    """Deng, Schneider and Sivan (2019): its value is 0, yet Hedge concedes almost 1 a round."""
    return MatrixGame(
        [[0, -2, -2], [0, -2, 2]],
        np.array([[0.1, -1, 0], [-1, 1, 0]]),
        leader_actions=["top", "bottom"],
        follower_actions=["left", "middle", "right"],
    )


def random_matrix(
    seed: int | np.random.Generator,
    rows: int,
    columns: int | None = None,
    types: int = 1,
    correlation: float = 0.0,
    shared: bool = False,
    temperature: float = 0.0,
) -> MatrixGame:
    """Standard normal payoffs. With ``shared``, the leader's are the same for all types."""
    own, noise = np.random.default_rng(seed).standard_normal((2, types, rows, columns or rows))
    own = own[0] if shared else own
    other = correlation * own + np.sqrt(1 - correlation**2) * noise
    return MatrixGame(own, other, temperature=temperature)


def random_security(
    seed: int | np.random.Generator,
    targets: int,
    guards: int,
    types: int = 1,
    shared: bool = False,
    temperature: float = 0.0,
) -> SecurityGame:
    """Rewards and penalties uniform up to 1. With ``shared``, the defender's are alike for all."""
    drawn = np.random.default_rng(seed).random((4, types, targets))
    reward, penalty = drawn[:2, 0] if shared else drawn[:2]
    return SecurityGame(reward, -penalty, -drawn[2], drawn[3], guards, temperature=temperature)


GAMES: dict[str, Callable[[], FiniteGame]] = {
    "commitment": commitment,
    "maintain": maintain,
    "opposed": partial(random_matrix, 0, 5, correlation=-0.9),
    "types": partial(random_matrix, 0, 4, types=2, correlation=-0.5, shared=True),
    "security": partial(random_security, 0, 10, 3),
    "quantal": partial(random_security, 1, 6, 2, temperature=0.1),
}
