"""Calling a function that was written for one point on many points at once.

It is given vectors with a hidden axis of points, which NumPy's operations carry along. Anything
that needs one definite number (``if``, ``max``, ``math.log``) stops the attempt, and from then on
the function is called point by point. So no branch is ever taken for the wrong point.
"""

from collections.abc import Callable, Iterator
from functools import partialmethod
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from stackelberg.core.validate import Array

_FEWEST, _COMPARED = 32, 5
"""Fewer points are quicker one by one. On so many, the first batch is compared with that."""


class _NeedsOnePoint(BaseException):
    """It is no ``Exception``, so that the function's own handlers let it pass."""


class Batched:
    """Maps ``[point, coordinate]`` arrays to the function's results, with a row for each point."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.works: bool | None = None

    def __call__(self, *points: Array) -> Any:
        if self.works is False or len(points[0]) < _FEWEST:
            return self._one_by_one(points)
        if self.works is None:
            some = [one[np.linspace(0, len(one) - 1, _COMPARED).astype(int)] for one in points]
            self.works = self._agrees(some)
        if self.works and (together := self._together(points, _Trace())) is not None:
            return together
        self.works = False
        return self._one_by_one(points)

    def _one_by_one(self, points: Any) -> list[Any]:
        return list(map(self.function, *(one.copy() for one in points)))

    def _agrees(self, points: list[Array]) -> bool | None:
        """It is False too if the function keeps what it is given, and None if it has no value."""
        single, trace = self._one_by_one(points), _Trace(WeakValueDictionary())
        if (together := self._together(points, trace)) is None or trace.alive:
            return False
        try:
            values = np.array(single, dtype=np.float64)
        except (TypeError, ValueError):
            return False
        if values.shape != together.shape or not np.allclose(together, values, 1e-10, 0, True):
            return False
        return bool(np.isfinite(values).any()) or None

    def _together(self, points: Any, trace: "_Trace") -> Array | None:
        try:
            returned = self.function(*(_Points(np.ascontiguousarray(one), trace) for one in points))
            if isinstance(returned, list | tuple):
                return np.stack([_spread(one, len(points[0])) for one in returned], axis=1)
            return np.array(_spread(returned, len(points[0])))
        except (Exception, _NeedsOnePoint):  # One by one, it either works or raises its own error.
            return None
        finally:
            trace.over = True


class _Trace:
    def __init__(self, alive: "WeakValueDictionary[int, _Points] | None" = None) -> None:
        self.alive, self.over = alive, False


def _spread(value: Any, count: int, ndim: int = 0) -> Any:
    """With a leading axis of points, and at least ``ndim`` after that."""
    if not isinstance(value, _Points):
        value = np.asarray(value)
        return np.broadcast_to(value, (count, *[1] * (ndim - value.ndim), *value.shape))
    return value.data[(slice(None), *[None] * (ndim - value.ndim))]


def _ndim(value: Any) -> int:
    return value.ndim if isinstance(value, _Points) else np.ndim(value)


class _Points(NDArrayOperatorsMixin):
    """Looks like one array. If the function keeps it, it is the first point's from then on."""

    def __init__(self, data: Any, trace: _Trace) -> None:
        self.data, self.trace = data, trace
        self.ndim, self.shape, self.dtype = data.ndim - 1, data.shape[1:], data.dtype
        if trace.alive is not None:
            trace.alive[id(self)] = self

    def __hash__(self) -> int:
        return hash(self._one())

    def _like(self, data: Any) -> "_Points":
        return _Points(data, self.trace)

    def _one(self) -> Any:
        if not self.trace.over:
            raise _NeedsOnePoint
        return self.data[0]

    def __array__(self, *given: Any, **options: Any) -> Any:
        return np.array(self._one(), *given, **options)

    def __bool__(self) -> bool:
        return bool(self._one())

    def __float__(self) -> float:
        return float(self._one())

    def __repr__(self) -> str:
        return repr(self._one())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("data", "trace"):
            raise AttributeError(name)
        return getattr(self._one(), name)

    def __len__(self) -> int:
        return len(self.data[0])

    def __iter__(self) -> Iterator["_Points"]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, index: Any) -> "_Points":
        parts = index if type(index) is tuple else (index,)
        if len(parts) > 1 and any(np.ndim(part) for part in parts):
            raise _NeedsOnePoint  # NumPy might move the axis of points.
        return self._like(self.data[(slice(None), *parts)])

    def __array_ufunc__(self, ufunc: Any, method: str, *given: Any, **options: Any) -> Any:
        # A number is never changed in place, so ``total += y[0]`` only names a new one.
        if (out := options.pop("out", None)) is not None and (
            out[0] is not given[0] or _ndim(out[0])
        ):
            raise _NeedsOnePoint
        if method != "__call__" or options or ufunc.nout > 1:
            raise _NeedsOnePoint
        if not ufunc.signature:
            return self._each(ufunc, *given)
        if ufunc is not np.matmul and max(map(_ndim, given)) > 1:
            raise _NeedsOnePoint
        return self._product(*given)

    def __array_function__(self, function: Any, types: Any, given: Any, options: Any) -> Any:
        name = {"amax": "max", "amin": "min"}.get(function.__name__, function.__name__)
        if name in ("where", "clip") and len(given) == 3 and not options:
            return self._each(function, *given)
        if name in ("dot", "inner", "vdot") and (name == "dot" or max(map(_ndim, given)) == 1):
            return self._product(*given)
        if name in ("concatenate", "hstack", "append") and not options:
            parts = given if name == "append" else given[0]
            if max(map(_ndim, parts)) == 1:
                return self._like(np.hstack([_spread(one, len(self.data), 1) for one in parts]))
        if name in _ALONG and given[0] is self and len(given) == 1:
            return self._along(function, **options)
        if (
            name in ("diff", "roll", "delete")
            and given[0] is self
            and self.ndim == 1
            and not options
        ):
            return self._like(function(self.data, *given[1:], axis=1))
        raise _NeedsOnePoint

    def _each(self, function: Any, *given: Any) -> "_Points":
        ndim = max(map(_ndim, given))
        parts = (_spread(one, 0, ndim) if isinstance(one, _Points) else one for one in given)
        return self._like(function(*parts))

    def _product(self, a: Any, b: Any) -> "_Points":
        """Of two vectors, or of a vector and a fixed matrix. Each point rounds as it does alone."""
        ranks = _ndim(a), _ndim(b)
        left, right = (one.data if isinstance(one, _Points) else np.asarray(one) for one in (a, b))
        if ranks == (1, 1):
            return self._like(np.vecdot(left, right))
        if ranks == (1, 2) and not isinstance(b, _Points):
            return self._like(np.vecmat(left, right))
        if ranks == (2, 1) and not isinstance(a, _Points):
            return self._like(np.matvec(left, right))
        raise _NeedsOnePoint

    def _along(self, function: Any, axis: int | None = None) -> "_Points":
        if axis is None:
            return self._like(function(self.data.reshape(len(self.data), -1), axis=1))
        return self._like(function(self.data, axis=axis + (axis >= 0)))

    def dot(self, other: Any) -> "_Points":
        return self._product(self, other)

    def clip(self, low: Any, high: Any) -> "_Points":
        return self._each(np.clip, self, low, high)

    def reshape(self, *shape: Any) -> "_Points":
        return self._like(self.data.reshape(len(self.data), *np.ravel(shape)))

    def copy(self) -> "_Points":
        return self._like(self.data)

    @property
    def size(self) -> int:
        return int(self.data[0].size)

    @property
    def T(self) -> "_Points":
        return self._like(self.data.transpose(0, *range(self.ndim, 0, -1)))


_ALONG = ("sum", "mean", "prod", "max", "min", "cumsum", "var", "std", "norm")
for _name in _ALONG[:-1]:
    setattr(_Points, _name, partialmethod(_Points._along, getattr(np, _name)))
