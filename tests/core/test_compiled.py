"""Numba's cache is used while it is sound, and compiled again when it is not."""

import runpy
from pathlib import Path

import numba
import numpy as np
import pytest

SOURCE = """
from stackelberg.core.compiled import kernel

@kernel()
def total(x):
    return x[0] + 2 * x[1]
"""
DAMAGE = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "all zeros": lambda data: bytes(len(data)),
    # Such a file still unpickles, and holds machine code.
    "a hole": lambda data: data[:300] + bytes(200) + data[500:],
}


@pytest.fixture
def compilations(tmp_path, monkeypatch):
    """Calls the kernel as a new program would, and counts how often it is compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "sums.py").write_text(SOURCE)

    def count():
        with numba.core.event.install_recorder("numba:compile") as events:
            total = runpy.run_path(str(tmp_path / "sums.py"), run_name="builtins")["total"]
            assert total(np.array([1.0, 3.0])) == 7
        return sum(event.is_start for _, event in events.buffer)

    return count


@pytest.mark.parametrize("suffix", ["nbi", "nbc", "sha256"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_compiled_again_once(compilations, tmp_path, suffix, damage):
    assert (compilations(), compilations()) == (1, 0)
    file = next(tmp_path.glob(f"__pycache__/*.{suffix}"))
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert (compilations(), compilations()) == (1, 0)


def test_a_cache_that_cannot_be_written_is_done_without(compilations, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)
    assert compilations() >= 1
