"""Shared by the tests: the recorded fixtures, the installed command, and the analysis in this process."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tfmend.incident.load import load
from tfmend.report.json_report import json_report
from tfmend.system.root.selection import Selection

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "fixtures" / "states"
INCIDENTS = sorted(path.name for path in FIXTURES.iterdir() if (path / "tfplan").is_file())
SCRIPTS = sysconfig.get_path("scripts")
TFMEND = str(Path(SCRIPTS, "tfmend"))


def environment(**extra):
    """The caller's own CI and engine settings must not reach a test."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GITHUB_", "TF_", "TFMEND_", "FORCE_"))
    }
    path = SCRIPTS + os.pathsep + os.environ["PATH"]
    return kept | {"PATH": path, "CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": os.devnull} | extra


def run(*argv, cwd=None, stdin="", env=None):
    argv = [str(each) for each in argv]
    return subprocess.run(
        argv, cwd=cwd, input=stdin, env=env or environment(), capture_output=True, encoding="utf-8", timeout=300
    )


def tfmend(*args, **options):
    return run(TFMEND, *args, **options)


def require(program):
    if not shutil.which(program):
        # CI installs every program, so a missing one is a fault there.
        (pytest.fail if os.environ.get("TESTS_MAY_NOT_SKIP") else pytest.skip)(f"{program} is not on PATH")
    return program


def incident(folder, plan=None, state=None, logs=(), config=None, next_plan=None, **more):
    def at(name):
        return name and str(Path(folder, name))

    config = config and Path(folder, config)
    return load(Selection(Path(folder), at(plan), at(state), list(map(at, logs)), config, at(next_plan), **more))


def report(folder, **evidence):
    return json.loads(json_report(incident(folder, **evidence).report()))


def verdicts(document):
    return {each["address"]: each["verdict"] for each in document["replacements"]}


def copy_of(name, tmp_path):
    return Path(shutil.copytree(FIXTURES / name, tmp_path / name))
