"""Twice the instances take about twice the work. Work is counted in function calls, so no clock is involved."""

import cProfile
import pstats

import pytest
from typer.testing import CliRunner

from benchmarks import incidents
from tfmend.cli.main import app

EVIDENCE = ("--plan", "plan.json", "--state", "state.json", "--log", "apply.log")
SIZE = 150


@pytest.fixture(scope="module", params=[incidents.fan, incidents.waiting], ids=lambda make: make.__name__)
def folders(request, tmp_path_factory):
    made = [tmp_path_factory.mktemp("growth") for _ in range(2)]
    for times, folder in enumerate(made, 1):
        request.param(folder, times * SIZE)
    return made


@pytest.mark.parametrize(
    "command",
    [
        "analyze",
        "analyze --verbose",
        "analyze --format json",
        "analyze --format markdown",
        "commands",
        "commands --apply",
        "commands --strategy taint",
        "ci --out report",
        "verify plan.json",
    ],
)
def test_the_work_grows_in_step_with_the_plan(folders, command, monkeypatch):
    def calls(folder):
        monkeypatch.chdir(folder)
        with cProfile.Profile() as profile:
            result = CliRunner().invoke(app, [*command.split(), *EVIDENCE], catch_exceptions=False)
        assert result.exit_code in (0, 3), result.output
        return pstats.Stats(profile).total_calls

    _with_imports, small, large = map(calls, [folders[0], *folders])
    assert large < 2.1 * small
