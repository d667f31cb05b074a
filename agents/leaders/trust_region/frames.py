"""Frames of perturbations: fitting their shape to the objective and their size to the box."""

import numpy as np

from stackelberg.agents.leaders.trust_region.probes import REACH
from stackelberg.core.validate import Array, Mask

_SHRINK, _GROW, _RESHAPE = 0.3, 3.0, 2.0
_ABOVE_NOISE = 10.0
SMALLEST, _THINNEST = 1e-6, 1e-5


def stretch(signal: Array, travelled: Array, trusted: Mask) -> Array:
    """Factors for the frame's axes that even out their effects and match the last step's length.

    The frame thus lies along a valley or a kink, grows on a long slope, and shrinks near the top.
    """
    zoom = np.clip(travelled, _SHRINK, np.where(trusted, _GROW, 1))
    zoom[trusted & (travelled < 0.9 * REACH)] = _SHRINK
    typical = np.exp(np.log(signal).mean(axis=1, keepdims=True))
    factors: Array = zoom[:, None] * np.clip(np.sqrt(typical / signal), 1 / _RESHAPE, _RESHAPE)
    return factors


def least_stretch(signal: Array, extent: Array, noise: Array) -> Array:
    """The factors below which ``noise`` would cost more accuracy than a long perturbation does.

    With an ``extent`` of δ widths, a central difference is off by about δ² widths, and noise adds
    δ·noise/signal. The two are balanced, and the signal is always kept well above the noise.
    """
    ratio = noise[:, None] / signal
    least: Array = np.maximum(np.cbrt(ratio / extent / 2), np.sqrt(_ABOVE_NOISE * ratio))
    return np.minimum(least, _RESHAPE)


def fitted(frame: Array, unit: Array, width: Array) -> Array:
    """The frame, kept regular in the given units and within a quarter of the box's width."""
    regular: Array = frame / unit[:, :, None]
    # These norms bound the singular values, and spare most frames a decomposition.
    most, inverse = (np.linalg.norm(one, axis=(1, 2)) for one in (regular, np.linalg.inv(regular)))
    thin = inverse * np.maximum(SMALLEST, _THINNEST * most) > 1
    if thin.any():
        left, sizes, right = np.linalg.svd(regular[thin])
        sizes = np.maximum(sizes, np.maximum(SMALLEST, _THINNEST * sizes[:, :1]))
        regular[thin] = (left * sizes[:, None, :]) @ right
    regular *= unit[:, :, None]
    widest = (np.abs(regular) / width[:, :, None]).max(axis=1, keepdims=True)
    regular /= np.maximum(4 * widest, 1)
    return regular
