from contextlib import closing

import pytest
from sweep_kit import Shell, project


@pytest.fixture
def scenario(tmp_path):
    return project(tmp_path / "project")


@pytest.fixture
def shell(tmp_path):
    with closing(Shell(tmp_path)) as opened:
        yield opened
    assert not opened.refused.exists(), opened.refused.read_text()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
