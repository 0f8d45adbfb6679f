import os

import pytest

from tests.story import Story
from tests.support import SCRIPTS


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("TF_", "TFMEND_", "GITHUB_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PATH", SCRIPTS + os.pathsep + os.environ["PATH"])
    monkeypatch.setenv("CHECKPOINT_DISABLE", "1")


@pytest.fixture
def story(tmp_path):
    return Story(tmp_path)
