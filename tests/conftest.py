"""Which tests are slow. They run with ``-m slow``, and in CI."""

from pathlib import Path

import pytest

SLOW = {
    # Long runs of the leaders, and global searches.
    "continuous": "best_peak bilevel constrained_leaders leaders",
    "core": "check_agent",
    "incentive": "defaults design",
    "inference": "leaders",
    "learning": "leaders logs",
    "simulated": "learning",
    # These start many processes.
    "sweeps": "changes cluster damage pictures ray",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        file = Path(item.path)
        named = file.stem.removeprefix("test_") in SLOW.get(file.parent.name, "").split()
        if named or (item.originalname == "test_the_examples_run" and "README" not in item.name):
            item.add_marker(pytest.mark.slow)
