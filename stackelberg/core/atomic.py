"""Writes that are whole or absent."""

import os
from pathlib import Path

PARTIAL = ".partial"
"""The suffix of a file that is still being written."""


def write_whole(path: Path, content: bytes) -> None:
    """Write a file so that a crash at any moment leaves the old one or the new one."""
    partial = path.with_name(f".{os.getpid()}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
