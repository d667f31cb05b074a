"""Features of an observation, for a learner that is linear in them."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space, flatten, flatten_space

from stackelberg import InputError
from stackelberg.agents.followers.simulated.spaces import leaves
from stackelberg.core.validate import Array

_WAVES, _MOST_WAVES = 12, 64
"""Random Fourier features for each coordinate, and in all. More fit finer, and learn slower."""
_MOST_INPUTS = 256
"""Longer observations, such as pictures, are projected at random onto so many numbers."""
_FARTHEST = 4.0
"""Standard deviations at which a coordinate is clipped."""


class Features:
    """A constant, the standardised observation, and random Fourier features of that.

    Bounds say little of where a simulator goes, so it standardises by what ``adapt`` has seen.
    """

    def __init__(self, space: Space[Any], rng: np.random.Generator) -> None:
        if not space.is_np_flattenable:
            raise InputError(f"ActorCritic needs observations of a fixed size, not {space}")
        self.space, size = space, int(np.prod(flatten_space(space).shape or ()))
        self.sketch = rng.standard_normal((size, _MOST_INPUTS)) if size > _MOST_INPUTS else None
        size = min(size, _MOST_INPUTS)
        waves = min(_WAVES * size, _MOST_WAVES)
        if size > _MOST_WAVES / 2 and not any(isinstance(one, Box) for one in leaves(space)):
            waves = 0
        lengths = rng.uniform(0.5, 2.0, waves) / np.sqrt(size)
        self.frequencies = rng.standard_normal((size, waves)) * lengths
        self.phases = rng.uniform(0, 2 * np.pi, waves)
        self.count, self.mean, self.variance = 0, np.zeros(size), np.zeros(size)
        self.gain, self.size = np.zeros(size), 1 + size + waves

    def flat(self, observation: Any) -> Array:
        plain = isinstance(self.space, Box)
        try:
            flat = np.array(
                observation if plain else flatten(self.space, observation), float
            ).ravel()
        except IndexError:
            raise InputError(
                f"the observation {observation!r:.80} is not in {self.space}"
            ) from None
        return flat if self.sketch is None else flat @ self.sketch

    def __call__(self, flat: Array) -> Array:
        """Of one flat observation, or of rows of them."""
        features = np.empty((*flat.shape[:-1], self.size))
        scaled = np.minimum(np.maximum((flat - self.mean) * self.gain, -_FARTHEST), _FARTHEST)
        features[..., 0], features[..., 1 : 1 + len(self.mean)] = 1.0, scaled
        features[..., 1 + len(self.mean) :] = np.sin(scaled @ self.frequencies + self.phases)
        return features

    def adapt(self, flats: Array) -> None:
        """Add some observations to those by which it standardises."""
        flats = np.where(np.isfinite(flats), flats, self.mean)
        self.count += len(flats)
        share, move = len(flats) / self.count, flats.mean(axis=0) - self.mean
        self.mean = self.mean + share * move
        self.variance = (1 - share) * (self.variance + share * move**2) + share * flats.var(axis=0)
        deviation = np.sqrt(self.variance)
        varies = deviation > 1e-9 * np.abs(self.mean)
        self.gain = np.divide(1, deviation, out=np.full(len(move), 1e-300), where=varies)
