"""Commands as a person on Windows would type them into PowerShell."""

import json
import sys
from pathlib import Path

import pytest

from tests.support import require, run
from tfmend.recover.planning.choices import Shell
from tfmend.recover.planning.operations import RunContext
from tfmend.report import typed

ECHO = "import json, os, sys; print(json.dumps([os.getcwd(), os.environ['TF_WORKSPACE'], *sys.argv[1:]]))"


@pytest.fixture(autouse=True)
def _on_windows(monkeypatch):
    monkeypatch.setattr(Shell, "here", lambda: Shell.POWERSHELL)


@pytest.mark.parametrize(
    ("argv", "line"),
    [
        (("tfmend", "resume", "--plan", "tfplan"), "tfmend resume --plan tfplan"),
        (("terraform", "apply", "-replace=a.b"), "terraform apply '-replace=a.b'"),
        (("tfmend", "resume", "--", "-lock=false"), "tfmend resume '--' -lock=false"),
        ((r"C:\Program Files\tofu.exe", "plan"), r"& 'C:\Program Files\tofu.exe' plan"),
        (("tofu", "apply", '-replace=a.b["c"]'), r'tofu --% apply "-replace=a.b[\"c\"]"'),
    ],
)
def test_only_what_powershell_would_change_is_quoted(argv, line):
    assert typed.command(argv) == line


def test_powershell_passes_on_each_argument_unchanged(tmp_path):
    folder = tmp_path / "it's $HOME [1]"
    folder.mkdir()
    (folder / "echo.py").write_text(ECHO)
    place = RunContext(folder, folder, "terraform", "a 'b", ("tfmend",))
    cases = [
        ["-replace=a.b[0]", "-out=recovery.tfplan", "--", "$x", "a b", "it's", "it\u2019s", "@a", "a,b", "1kb"],
        ['-replace=a.b["50%|c"]'],
    ]
    lines = [typed.in_its_place(typed.command((sys.executable, "echo.py", *case)), place, True) for case in cases]
    Path(tmp_path, "typed.ps1").write_text("\n".join(lines), encoding="utf-8")

    result = run(require("pwsh"), "-NoProfile", "-File", "typed.ps1", cwd=tmp_path)

    assert (result.returncode, result.stderr) == (0, "")
    assert list(map(json.loads, result.stdout.splitlines())) == [[str(folder.resolve()), "a 'b", *c] for c in cases]
