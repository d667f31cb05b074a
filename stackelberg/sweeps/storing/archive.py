"""Nested data with arrays in it, as a NumPy ``.npz`` file without pickles.

docs/results.md describes the layout. A change that an earlier reader would misread needs a new
``folder.FORMAT``, and a reader for the old one.
"""

import io
import json
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stackelberg.core.errors import InputError


def pack(tables: Mapping[str, Any], documents: Mapping[str, Any], onto: bytes = b"") -> bytes:
    """Tables become record arrays. Documents become JSON, whose arrays are pooled by type.

    A zip member for each array would take longer than a short run does. Documents without arrays
    can be added ``onto`` a packed file.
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

    texts = {name: json.dumps(one, default=refer).encode() for name, one in documents.items()}
    members: dict[str, Any] = {name: np.frombuffer(text, np.uint8) for name, text in texts.items()}
    members |= {name: np.concatenate(arrays) for name, arrays in pools.items()}
    for name, columns in tables.items():
        types = [(key, column.dtype) for key, column in columns.items()]
        members[name] = np.rec.fromarrays(list(columns.values()), dtype=types)
    buffer = io.BytesIO(onto)
    with zipfile.ZipFile(buffer, "a") as archive:
        for name, array in members.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                # Version 3 holds any number of columns, with names in any script.
                np.lib.format.write_array(member, array, (3, 0), allow_pickle=False)
    return buffer.getvalue()


@contextmanager
def opened(file: Path, verify: bool = False) -> Iterator[Mapping[str, NDArray[Any]]]:
    """A packed file's members. ``verify`` first holds every one of them to its checksum."""
    # A header names each column, so NumPy's own limit would allow only a few hundred.
    most = file.stat().st_size
    with file.open("rb") as stream, np.lib.npyio.NpzFile(stream, max_header_size=most) as archive:
        if verify and archive.zip and (member := archive.zip.testzip()):
            raise zipfile.BadZipFile(f"{member} fails its checksum")
        yield archive


def document(archive: Mapping[str, NDArray[Any]], name: str) -> Any:
    """One document of an opened file, with its arrays in place."""
    pool = cache(archive.__getitem__)

    def resolve(entry: dict[str, Any]) -> Any:
        if "$pool" not in entry:
            return entry
        start, shape = entry["start"], entry["shape"]
        return pool(entry["$pool"])[start : start + math.prod(shape)].reshape(shape)

    return json.loads(archive[name].tobytes(), object_hook=resolve)
