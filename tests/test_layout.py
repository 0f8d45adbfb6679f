from pathlib import Path

from tests.support import ROOT, SCRIPTS, run


def test_imports_keep_the_contracts_in_pyproject():
    result = run(Path(SCRIPTS, "lint-imports"), "--no-cache", cwd=ROOT)
    assert (result.returncode, "4 kept, 0 broken" in result.stdout) == (0, True), result.stdout
