"""Checking and summarising actions, observations and masks, in any of Gymnasium's spaces."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple

from stackelberg.core import validate
from stackelberg.core.errors import InputError
from stackelberg.core.validate import Array

FLAGS = ("acting", "terminated", "truncated")


def view_spaces(actions: Space[Any], seen: Space[Any]) -> dict[str, Space[Any]]:
    """The spaces of what a follower observes beside ``announced``."""
    view = {"observation": seen, **{flag: Discrete(2) for flag in FLAGS}}
    return view if (masks := mask_space(actions)) is None else view | {"action_mask": masks}


def admit(name: str, space: Space[Any], action: Any) -> Any:
    """A follower's action as the simulator gets it. A box clips it."""
    if isinstance(space, Box):
        if type(action) is not np.ndarray or action.shape != space.shape or holds_nan(action):
            action = validate.array(name, action, space.shape)
        clipped = np.minimum(np.maximum(action, space.low), space.high)
        return np.asarray(clipped if space.dtype.kind == "f" else clipped.round(), space.dtype)
    if isinstance(space, Dict) and isinstance(action, Mapping) and action.keys() == space.keys():
        return {key: admit(name, part, action[key]) for key, part in space.items()}
    if isinstance(space, Tuple) and isinstance(action, Sequence) and len(action) == len(space):
        return tuple(admit(name, *pair) for pair in zip(space, action, strict=True))
    if not space.contains(action):
        raise InputError(f"{name} must be in {space}, not {action!r:.80}")
    if isinstance(space, Discrete):
        return int(action)
    return np.array(action, space.dtype) if isinstance(action, list | np.ndarray) else action


def holds_nan(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "f" and bool(np.count_nonzero(value != value))
    if isinstance(value, dict):
        return any(map(holds_nan, value.values()))
    if isinstance(value, (tuple, list)):
        return any(map(holds_nan, value))
    return bool(value != value)


def placeholder(space: Space[Any]) -> Any:
    """A fixed point of the space, which a follower observes until it first joins."""
    space = copy.deepcopy(space)
    space.seed(0)
    return space.sample()


def mask_space(space: Space[Any]) -> Space[Any] | None:
    """The space of the masks that ``space.sample`` takes, where 1 allows a choice."""
    if isinstance(space, Discrete):
        return MultiBinary(int(space.n))
    if isinstance(space, MultiDiscrete) and space.nvec.ndim == 1:
        return Tuple(MultiBinary(int(count)) for count in space.nvec)
    if isinstance(space, Tuple):
        parts = [mask_space(part) for part in space]
        return None if None in parts else Tuple(parts)  # type: ignore[arg-type]
    if isinstance(space, Dict):
        named = [(key, mask_space(part)) for key, part in space.items()]
        return None if any(part is None for _, part in named) else Dict(named)  # type: ignore[arg-type]
    return None


def full_mask(masks: Space[Any]) -> Any:
    """The mask that allows everything. It is read-only, so all steps can share it."""
    if isinstance(masks, Tuple):
        return tuple(map(full_mask, masks))
    if isinstance(masks, Dict):
        return {key: full_mask(part) for key, part in masks.items()}
    mask = np.ones(masks.shape or (), np.int8)
    mask.flags.writeable = False
    return mask


def checked_mask(masks: Any, given: Any) -> Any:
    """A simulator's mask in the form of ``masks``. That of several choices may come joined."""
    if isinstance(masks, Dict):
        return {key: checked_mask(part, given[key]) for key, part in masks.items()}
    if isinstance(masks, Tuple):
        if np.isscalar(given[0]) and len(given) == spaces.flatdim(masks):
            given = spaces.unflatten(masks, np.asarray(given))
        return tuple(checked_mask(*pair) for pair in zip(masks, given, strict=True))
    mask = np.array(given, dtype=bool).view(np.int8)
    if mask.shape != masks.shape:
        raise InputError(f"an action_mask must have shape {masks.shape}, not {mask.shape}")
    return mask


def flat_size(space: Space[Any]) -> int:
    return spaces.flatdim(space) if space.is_np_flattenable else 0


def mean_action(space: Space[Any], actions: Sequence[Any]) -> Array:
    """Flattened as Gymnasium does, so that a choice becomes the share of each option."""
    if not actions or not space.is_np_flattenable:
        return np.zeros(flat_size(space))
    if isinstance(space, Discrete):
        counts = np.bincount(np.subtract(actions, space.start), minlength=int(space.n))
        return counts / len(actions)
    flat = actions if isinstance(space, Box) else [spaces.flatten(space, one) for one in actions]
    return np.ravel(np.mean(np.asarray(flat), axis=0, dtype=np.float64))
