"""Every recorded incident against its frozen output: whole as its folder is found, and in brief for each mix."""

import os
from contextlib import chdir

import pytest
from typer.testing import CliRunner

from tests.core.test_recorded import EXACT, PARTIAL
from tests.frozen import with_no_engine
from tests.support import INCIDENTS, copy_of
from tfmend.cli.main import app

VERBOSE = ("aws-throttled-deployment", "state-locked")


def add_printed(golden, name, title, *words):
    with with_no_engine():
        result = CliRunner().invoke(app, words, env={"COLUMNS": "120"}, catch_exceptions=False)
    golden.add_text(name, title, f"{result.stdout}exit code {result.exit_code}")
    if result.stderr:
        golden.add_text(name, f"stderr of {title}", result.stderr)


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
def test_incident(name, folder, golden):
    golden.add_report(name, folder)
    add_printed(golden, name, "text", "analyze")
    if name in VERBOSE:
        add_printed(golden, name, "verbose text", "analyze", "--verbose")
    add_printed(golden, name, "markdown", "analyze", "--format", "markdown")
    add_printed(golden, name, "script", "commands", "--apply")
    add_printed(golden, name, "taint script", "commands", "--strategy", "taint")
    add_printed(golden, name, "check", "check")
    for mix, evidence in (EXACT | PARTIAL).items():
        golden.add_verdicts(mix, folder, with_commands=True, **evidence)


@pytest.mark.parametrize("name", ["old-loss"])
def test_audit(name, folder, golden):
    for path in (folder / "history").iterdir():
        os.utime(path, (moment := 1_700_000_000 + 60 * int(path.stem), moment))
    golden.add_report(name, folder, history="history")
    add_printed(golden, name, "text", "audit", "--history", "history")
