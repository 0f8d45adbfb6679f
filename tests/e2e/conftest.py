import pytest

from tests.e2e.project import Project
from tests.support import require


@pytest.fixture(params=["terraform", "tofu"])
def engine(request):
    return require(request.param)


@pytest.fixture
def project(engine, tmp_path):
    return Project(tmp_path / "infra dir", engine)
