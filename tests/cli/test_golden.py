"""Every recorded incident, in each mix of evidence and each format, against its frozen output."""

import os
from contextlib import chdir

import pytest
from typer.testing import CliRunner

from tests.support import INCIDENTS, copy_of
from tests.verdicts.test_recorded import EXACT, PARTIAL
from tfmend.cli.main import app


def printed(*words):
    result = CliRunner().invoke(app, words, env={"COLUMNS": "120"}, catch_exceptions=False)
    return f"{result.output}exit code {result.exit_code}"


@pytest.fixture
def folder(name, tmp_path):
    """With the times of a fresh checkout, since an old log counts for less."""
    folder = copy_of(name, tmp_path)
    for path in (*sorted(folder.rglob("*")), folder / "apply.log"):
        if path.exists():
            os.utime(path)
    with chdir(folder):
        yield folder


@pytest.mark.parametrize("name", INCIDENTS)
def test_incident(folder, golden):
    for mix, evidence in (EXACT | PARTIAL).items():
        golden.add_report(mix, folder, **evidence)
    golden.add("text", printed("analyze"))
    golden.add("markdown", printed("analyze", "--format", "markdown"))
    golden.add("script", printed("commands", "--apply"))
    golden.add("taint script", printed("commands", "--strategy", "taint"))
    golden.add("check", printed("check"))


@pytest.mark.parametrize("name", ["old-loss"])
def test_audit(folder, golden):
    for path in (folder / "history").iterdir():
        os.utime(path, (moment := 1_700_000_000 + 60 * int(path.stem), moment))
    golden.add_report("json", folder, history="history")
    golden.add("text", printed("audit", "--history", "history"))
