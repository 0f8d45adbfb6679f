"""A workspace whose runs are remote. The failure is a real local one, and a script stands in for the service."""

import json

import pytest

from tests.e2e.project import STRANDED

BOOKMARK = {"remote_plan_format": 1, "run_id": "run-1", "hostname": "127.0.0.1:9"}
EVIDENCE = ("--plan", "tfplan", "--log", "apply.log", "--history", "none")


@pytest.fixture
def remote(project):
    project.deploy().fail()
    project.beside("plan.json").write_text(project.ok("show", "-json", "tfplan"))
    (project.folder / "tfplan").write_text(json.dumps(BOOKMARK))
    (project.folder / "terraform.tfstate").rename(project.beside("state"))
    (project.folder / "terraform.tfstate.backup").unlink()
    (project.folder / ".terraform").mkdir(exist_ok=True)
    (project.folder / ".terraform/terraform.tfstate").write_text(json.dumps({"backend": {"type": "cloud"}}))
    program = project.beside(project.engine)
    program.write_text("#!/bin/sh\ncase $1 in show) cat ../plan.json;; state) cat ../state;; *) touch ../ran;; esac\n")
    program.chmod(0o700)
    project.env |= {"TFMEND_ENGINE": str(program)}
    return project


def test_a_bookmark_is_read_and_the_one_step_is_an_apply(remote):
    report = remote.report(*EVIDENCE)
    (step,) = report["steps"]
    assert (step["argv"][1], len(step["argv"][2:]), report["resume"]) == ("apply", len(STRANDED), None)
    assert '"Replace resources"' in step["detail"]
    assert ("TFE_PARALLELISM" in step["detail"]) is (remote.engine == "tofu")


def test_nothing_starts_a_run_whose_plan_it_cannot_check(remote):
    assert remote.recover(*EVIDENCE).returncode == 3
    assert remote.tfmend("resume", "--auto-approve", *EVIDENCE).returncode == 3
    assert not remote.beside("ran").exists()
