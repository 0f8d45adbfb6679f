"""action.yml: its inputs, and whole jobs under `act` with a mock of GitHub's API."""

import json
import shutil

import pytest
import yaml

from tests.check.support import block, write
from tests.e2e.action import JOB, STEP, action_step, recipe_steps
from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.pipeline import OWED, Pipeline
from tests.e2e.s3 import s3_bucket
from tests.e2e.test_audit import first_checkout
from tests.github_mock import TOKEN, GitHubMock
from tests.support import ROOT, environment, require, run

AUDIT_JOB = yaml.safe_load((ROOT / "docs" / "recipes" / "github-audit.yml").read_text())["jobs"]["audit"]


def arguments_from(top, inputs):
    stub = top / "stub"
    stub.write_text('#!/bin/sh\nprintf "%s\\0" "$@"\n')
    stub.chmod(0o755)
    step = action_step(top, inputs, stub)
    return run(*step.argv, cwd=top, env=environment(**step.env))


@pytest.mark.parametrize(
    ("inputs", "named"),
    [
        ({}, "taint"),
        ({"taint": "yes"}, "taint"),
        ({"taint": True, "mode": "apply"}, "mode"),
        ({"taint": True, "extra": "s3]; x"}, "extra"),
        ({"taint": True, "mode": "check"}, "taint"),
        ({"mode": "resume"}, "plan"),
        ({"mode": "plan"}, "plan"),
        ({"taint": False, "plan-args": "-refresh=false"}, "plan-args"),
        ({"mode": "resume", "plan": "tfplan", "taint": True}, "taint"),
        ({"taint": True, "recursive": "1"}, "recursive"),
        ({"taint": True, "working-directory": "-"}, "working-directory"),
    ],
)
def test_a_wrong_input_stops_it_before_anything_runs(tmp_path, inputs, named):
    result = arguments_from(tmp_path, inputs)

    assert (result.returncode, f"input {named} " in result.stdout) == (2, True)
    assert ((tmp_path / "outputs").read_text(), (tmp_path / "runner").exists()) == ("retry_is_safe=false\n", False)


def test_inputs_stay_text(tmp_path):
    odd = """--taint $(touch x) `y` "z" '; *"""

    result = arguments_from(
        tmp_path, {"taint": False, "plan": odd, "log": f"{odd}\nb c\n", "out": "", "recursive": True}
    )

    assert result.stdout.split("\0") == ["ci", "--recursive", f"--plan={odd}", f"--log={odd}", "--log=b c", ""]
    assert "${{" not in STEP["run"]


def test_each_line_of_plan_args_is_one_argument(tmp_path):
    result = arguments_from(tmp_path, {"mode": "plan", "plan": "tfplan", "plan-args": "-var=a=b c\n-refresh=false\n"})

    assert result.stdout.split("\0") == ["plan", "-input=false", "-out=tfplan", "-var=a=b c", "-refresh=false", ""]


def test_the_scheduled_recipe_audits_the_backend(tmp_path):
    (tmp_path / "infra").mkdir()

    result = arguments_from(tmp_path, AUDIT_JOB["steps"][-1]["with"] | {"since": "2025-01-01"})

    assert result.stdout.split("\0")[:3] == ["ci", "--history=backend", "--since=2025-01-01"]


def as_run_here(job):
    """A recipe's job, with the action from the checkout, the engine from PATH, and a step that keeps the outputs."""
    steps = [each for each in job["steps"] if "setup-terraform" not in each.get("uses", "")]
    *before, action = [step | {"uses": "./tfmend"} if "tfmend" in step.get("uses", "") else step for step in steps]
    show = {"if": "always()", "env": {"OUTPUTS": "${{ toJSON(steps.check.outputs) }}"}}
    show["run"] = 'printf %s "$OUTPUTS" > "$SHARED/outputs"'
    return job | {"steps": [*before, action | {"id": "check", "uses": "./tfmend"}, show]}


def act(job, event, checkout, env, *flags):
    """The action installs itself for real, so this needs pip's index."""
    top = checkout.parent
    for name in ("action", "src"):
        shutil.copytree(ROOT / name, checkout / "tfmend" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("action.yml", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, checkout / "tfmend")
    (top / "workflow.yml").write_text(yaml.safe_dump({"on": event, "jobs": {"job": job}}))
    (top / "event.json").write_text(json.dumps({"pull_request": {"number": 7}} if event == "pull_request" else {}))
    result = run(
        *(require("act"), event, "--json", "-W", top / "workflow.yml", "-e", top / "event.json"),
        *("-P", "ubuntu-latest=-self-hosted", "--action-offline-mode", "--action-cache-path", top / "act"),
        *("--no-cache-server", "--container-daemon-socket", "-"),
        *("-s", f"GITHUB_TOKEN={TOKEN}", "--insecure-secrets"),  # or act would mask a token that was printed
        *flags,
        cwd=checkout,
        env=env | {"ACT_DISABLE_VERSION_CHECK": "1", "SHARED": str(top)},
    )
    assert TOKEN not in result.stdout + result.stderr
    result.outputs = json.loads((top / "outputs").read_text())
    records = [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
    result.summary = "".join(each["content"] for each in records if each.get("command") == "summary")
    return result


def test_a_scheduled_audit_under_act_finds_an_old_loss(tmp_path):
    with s3_bucket() as bucket:
        project = first_checkout(tmp_path / "one", require("terraform"), bucket)
        project.fail_with_only_a_log(log=None)
        checkout = write(tmp_path / "checkout", {"infra/main.tf": (project.folder / "main.tf").read_text()})

        found = act(as_run_here(AUDIT_JOB), "schedule", checkout, environment(**bucket.env))

    assert (found.returncode, found.outputs["count"], found.outputs["retry_is_safe"]) == (1, "4", "false"), found.stdout
    assert "4 replacements are lost" in found.summary
    assert "::error file=infra/main.tf,line=" in found.stdout


def test_mode_check_under_act_annotates_and_fails_the_job(tmp_path):
    checkout = write(tmp_path / "checkout", {"live/a/main.tf": block("d", watches="var.release")})
    step = {"with": {"mode": "check", "recursive": True, "working-directory": "live"}}
    job = {"runs-on": "ubuntu-latest", "steps": [AUDIT_JOB["steps"][0], step]}

    found = act(as_run_here(job), "pull_request", checkout, environment())

    assert (found.returncode, "invalid-reference" in found.summary) == (1, True), found.stdout
    assert "::error file=live/a/main.tf,line=3" in found.stdout


def test_a_job_that_fails_under_act_taints_and_comments(tmp_path):
    require("terraform")
    with HttpBackend() as backend, GitHubMock() as github:
        pipeline = Pipeline(tmp_path, backend)
        pipeline.deploy()
        (tmp_path / "fail").touch()

        flags = [f"--env={name}={value}" for name, value in github.env.items()]
        failed = act(as_run_here(JOB), "pull_request", pipeline.check_out(), pipeline.env, *flags)

        assert failed.returncode == 1, failed.stdout
        assert failed.outputs == {"count": "0", "addresses": "[]", "invoke": "[]", "retry_is_safe": "true", "roots": ""}
        assert "Tainted 2 instances" in failed.stdout
        assert "2 that are pending" in failed.summary
        assert "Why the apply failed" in github.comments[0]["body"]
        (tmp_path / "fail").unlink()

        # A second job under act would only repeat the install.
        steps = recipe_steps(tmp_path)
        pipeline.env |= github.env | {"TFMEND_GITHUB_TOKEN": TOKEN, "GITHUB_EVENT_PATH": str(tmp_path / "event.json")}

        assert (pipeline.job(steps), pipeline.take_ledger()) == ([0, 0, 0, 0], OWED), pipeline.output

    (comment,) = github.comments
    assert "No replacement is lost" in comment["body"] and "Why the apply failed" not in comment["body"]
