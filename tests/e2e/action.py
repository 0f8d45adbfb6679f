"""The step of action.yml without a runner, and with this checkout's tfmend in place of a fresh install."""

import re
import shlex

import yaml

from tests.e2e.pipeline import Step
from tests.support import ROOT, TFMEND

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
(STEP,) = ACTION["runs"]["steps"]
JOB = yaml.safe_load((ROOT / "docs" / "recipes" / "github-taint.yml").read_text())["jobs"]["apply"]


def recipe_steps(top, **inputs):
    """Init, plan, apply and the check after it, which gets those inputs."""
    *_, init, plan, apply, check = JOB["steps"]
    assert check["if"].startswith("always()")
    return [
        Step(("bash", "-ec", init["run"])),
        action_step(top, plan["with"])._replace(always=False),
        Step(("bash", "-ec", apply["run"]), folder=apply["working-directory"]),
        action_step(top, check["with"] | inputs),
    ]


def action_step(top, inputs, program=TFMEND):
    scripts = top / "action source" / "action"
    if not scripts.exists():
        scripts.mkdir(parents=True)
        (scripts / "run.sh").symlink_to(ROOT / "action" / "run.sh")
    (scripts / "install.sh").write_text(f'mkdir -p "$2/bin" && ln -s {shlex.quote(str(program))} "$2/bin/tfmend"')
    assert inputs.keys() <= ACTION["inputs"].keys()
    values = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
    values |= {name: str(each).lower() if isinstance(each, int) else each for name, each in inputs.items()}
    env = {
        name: values[found[1]]
        for name, text in STEP["env"].items()
        if (found := re.fullmatch(r"\$\{\{ inputs\.([\w-]+) \}\}", text))
    }
    env |= {
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": str(scripts.parent),
        "GITHUB_WORKSPACE": str(top / "checkout"),
        "GITHUB_OUTPUT": str(top / "outputs"),
        "GITHUB_PATH": str(top / "path"),
        "RUNNER_TEMP": str(top / "runner"),
    }
    return Step(("bash", "-ec", STEP["run"]), always=True, env=env)
