import os

import pytest

from tests.frozen import Golden
from tests.story import IDS, Story
from tests.support import SCRIPTS


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("TF_", "TFMEND_", "GITHUB_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", SCRIPTS + os.pathsep + os.environ["PATH"])
    monkeypatch.setenv("CHECKPOINT_DISABLE", "1")


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="write the files in tests/golden anew")


@pytest.fixture
def golden(request, tmp_path):
    frozen = Golden(request, tmp_path)
    yield frozen
    frozen.check()


@pytest.fixture
def story(request, tmp_path, golden):
    """Whatever a test asserts, each version of its story is also reported whole, in each mix of evidence."""
    IDS.seed(request.node.name)
    return Story(tmp_path, golden=golden)
