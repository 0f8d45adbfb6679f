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
    parser.addoption("--update-golden", action="store_true", help="run only the tests that write tests/golden")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--update-golden"):
        config.hook.pytest_deselected(items=[each for each in items if "golden" not in each.fixturenames])
        items[:] = [each for each in items if "golden" in each.fixturenames]


@pytest.fixture
def golden(request, tmp_path, tmp_path_factory):
    frozen = Golden(request, tmp_path)
    yield frozen
    frozen.check(lock=tmp_path_factory.getbasetemp().parent / "golden.lock")  # Parallel workers share that folder.


@pytest.fixture
def story(request, tmp_path, golden):
    """Whatever a test asserts, the verdicts on each version of its story are also frozen, in each mix of evidence."""
    IDS.seed(request.node.name)
    return Story(tmp_path, golden=golden)
