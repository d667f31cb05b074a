"""Nested data with arrays in it, as a NumPy ``.npz`` file without pickles.

docs/results.md describes the layout. A change to it needs a new ``folder.FORMAT``, and a reader
for the old one.
"""

import io
import json
import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackelberg.errors import InputError


def pack(tables: Mapping[str, Mapping[str, NDArray[Any]]], documents: Mapping[str, Any]) -> bytes:
    """Tables become record arrays. Documents become JSON, whose arrays are pooled by type.

    A zip member for each array would take longer than a short run does.
    """
    pools: dict[str, list[NDArray[Any]]] = {}
    ends: dict[str, int] = {}

    def refer(value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return value.item()
        if isinstance(value, Mapping):
            return dict(value)
        array = np.asarray(value)
        if array.dtype.hasobject:
            if array.ndim:
                return array.tolist()
            raise InputError(f"only numbers, text and arrays can be saved, not {value!r:.80}")
        pool = f"pool_{array.dtype.kind}{array.dtype.itemsize}"
        start = ends.get(pool, 0)
        pools.setdefault(pool, []).append(array.ravel())
        ends[pool] = start + array.size
        return {"$pool": pool, "start": start, "shape": array.shape}

    members: dict[str, Any] = {
        name: np.frombuffer(json.dumps(document, default=refer).encode(), np.uint8)
        for name, document in documents.items()
    }
    members |= {name: np.concatenate(arrays) for name, arrays in pools.items()}
    for name, columns in tables.items():
        types = [(key, column.dtype) for key, column in columns.items()]
        members[name] = np.rec.fromarrays(list(columns.values()), dtype=types)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **members)
    return buffer.getvalue()


def document(archive: Mapping[str, NDArray[Any]], name: str) -> Any:
    """One document of an opened file, with its arrays in place."""
    pool = cache(archive.__getitem__)

    def resolve(entry: dict[str, Any]) -> Any:
        if "$pool" not in entry:
            return entry
        start, shape = entry["start"], entry["shape"]
        return pool(entry["$pool"])[start : start + math.prod(shape)].reshape(shape)

    return json.loads(archive[name].tobytes(), object_hook=resolve)
