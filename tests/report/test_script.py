"""Scripts, run by real shells."""

import json
import re
import sys
from pathlib import Path
from random import Random

import pytest

from tests.read.test_address import random_address
from tests.support import require, run
from tfmend.read.address import parse_address
from tfmend.recover.planning.choices import Choices, Shell
from tfmend.recover.planning.operations import ApplyPlan, MakePlan, RunContext, Verify
from tfmend.recover.planning.planner import Recovery
from tfmend.report.script import script

ECHO = "import json, os, sys; print(json.dumps([os.getcwd(), os.environ['TF_WORKSPACE'], *sys.argv[1:]]))"
SHELLS = [("sh",), ("bash",), ("pwsh", "-NoProfile", "-Command", "-"), ("pwsh", "-NoProfile", "-File")]


def execute(argv, operations, tfmend, folder, tmp_path):
    require(argv[0])
    choices = Choices(shell=Shell.POWERSHELL if argv[0] == "pwsh" else Shell.SH, apply=True)
    place = RunContext(Path(folder), Path(folder), "terraform", "a 'b", tfmend)
    text = script(Recovery(place, choices, tuple(operations), variables=("line\ntouch broke",)), str(folder))
    assert not re.search(r"##vso\[|::error", text)
    if argv[-1] != "-File":
        return run(*argv, stdin=text, cwd=tmp_path)
    (tmp_path / "recovery.ps1").write_text(text)
    return run(*argv, "recovery.ps1", cwd=tmp_path)


@pytest.mark.parametrize("argv", SHELLS, ids=" ".join)
def test_any_address_survives_the_shell(argv, tmp_path):
    rng = Random(2)
    addresses = [random_address(rng) for _ in range(200)]
    folder = tmp_path / "it's $HOME [é]"
    folder.mkdir()
    odd = ("ends\\", "", "##vso[task.x]", "a::error")

    result = execute(argv, [MakePlan(tuple(addresses), odd)], (sys.executable, "-c", ECHO), folder, tmp_path)

    assert (result.returncode, result.stderr) == (0, "")
    where, workspace, *arrived, _out = json.loads(
        result.stdout[result.stdout.index('["') : result.stdout.rindex("]") + 1]
    )
    assert arrived[:4] == ["if-owed", "--", "terraform", "plan"]
    assert [parse_address(each.removeprefix("-replace=")) for each in arrived[4:-4]] == addresses
    assert (Path(where), workspace, tuple(arrived[-4:])) == (folder.resolve(), "a 'b", odd)
    assert not list(tmp_path.rglob("broke"))


@pytest.mark.parametrize(("code", "ends_with"), [(7, 7), (4, 0)], ids=["fails", "nothing is owed"])
@pytest.mark.parametrize("argv", SHELLS, ids=" ".join)
def test_the_first_step_can_end_the_script(argv, code, ends_with, tmp_path):
    tfmend = (sys.executable, "-c", f"open('ran', 'a').write('x'); raise SystemExit({code})")

    result = execute(argv, [MakePlan(()), Verify(()), ApplyPlan()], tfmend, tmp_path, tmp_path)

    assert (result.returncode, (tmp_path / "ran").read_text()) == (ends_with, "x")


@pytest.mark.parametrize("argv", SHELLS, ids=" ".join)
def test_a_missing_program_stops_the_script(argv, tmp_path):
    assert execute(argv, [MakePlan(()), ApplyPlan()], ("no-such-program",), tmp_path, tmp_path).returncode != 0
