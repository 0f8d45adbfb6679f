"""Scripts, run by real shells."""

import json
import sys
from pathlib import Path
from random import Random

import pytest

from tests.support import require, run
from tests.test_address import random_address
from tfmend.address import parse_address
from tfmend.recovery.choices import Shell
from tfmend.recovery.operations import Role
from tfmend.recovery.place import Place
from tfmend.recovery.planner import Recovery
from tfmend.report.script import script
from tfmend.report.steps import Step

ECHO = "import json, os, sys; print(json.dumps([os.getcwd(), os.environ['TF_WORKSPACE'], *sys.argv[1:]]))"
SHELLS = [("sh",), ("bash",), ("pwsh", "-NoProfile", "-Command", "-"), ("pwsh", "-NoProfile", "-File")]


def execute(argv, steps, folder, tmp_path):
    require(argv[0])
    recovery = Recovery(
        Place(Path(folder), "terraform", "a 'b"), (), tuple(steps), ("line\ntouch broke",), (), applies=True
    )
    text = script(recovery, Shell.POWERSHELL if argv[0] == "pwsh" else Shell.SH, str(folder))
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
    flags = [f"-replace={address}" for address in addresses]
    steps = [
        Step(
            Role.PLAN,
            f"{addresses[0]}\ntouch broke",
            (sys.executable, "-c", ECHO, *flags, "ends\\", ""),
            stdout_to="out",
        )
    ]

    result = execute(argv, steps, folder, tmp_path)

    assert (result.returncode, result.stderr) == (0, "")
    where, workspace, *arrived, slash, empty = json.loads((folder / "out").read_text())
    assert [parse_address(each.removeprefix("-replace=")) for each in arrived] == addresses
    assert (Path(where), workspace, slash, empty) == (folder.resolve(), "a 'b", "ends\\", "")
    assert not list(tmp_path.rglob("broke"))


@pytest.mark.parametrize(
    "first", [(sys.executable, "-c", "raise SystemExit(7)"), ("no-such-program",)], ids=["fails", "missing"]
)
@pytest.mark.parametrize("argv", SHELLS, ids=" ".join)
def test_the_first_error_stops_the_script(argv, first, tmp_path):
    steps = [Step(Role.PLAN, "one", first), Step(Role.APPLY, "two", (sys.executable, "-c", "open('ran', 'w')"))]

    assert execute(argv, steps, tmp_path, tmp_path).returncode != 0
    assert not (tmp_path / "ran").exists()
