import re
from pathlib import Path

from tests.support import ROOT, SCRIPTS, run


def test_imports_keep_the_contracts_in_pyproject():
    result = run(Path(SCRIPTS, "lint-imports"), "--no-cache", cwd=ROOT)
    assert (result.returncode, "5 kept, 0 broken" in result.stdout) == (0, True), result.stdout


def test_each_possessive_group_is_atomic_too():
    # Before 3.11.5, as on Debian 12, Python keeps what the failed last try of any other group had read.
    marks = re.compile(
        r"\\.|\[(?:\\.|[^]\\])*]|(?P<opener>\((?:\?>)?)|(?P<closer>\))(?P<possessive>(?:[*+?]|{[^ ]*?})\+)?"
    )
    repeated = []
    for path in (ROOT / "src").rglob("*.py"):
        for line in path.read_text(encoding="utf-8").splitlines():
            openers = []
            for mark in marks.finditer(line):
                if mark["opener"]:
                    openers.append(mark["opener"])
                elif mark["closer"]:
                    opener = openers.pop() if openers else None
                    repeated += [(opener, line)] if mark["possessive"] else []
    assert repeated
    assert [line for opener, line in repeated if opener != "(?>"] == []
