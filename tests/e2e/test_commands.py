"""Fail a real apply, pipe `tfmend commands --apply` to a shell, and read the ledger."""

import json
import re

import pytest

from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.project import CONFIGURATION, STRANDED, Project, resource, triggered_by
from tests.support import require

PWSH = ("pwsh", "-NoProfile", "-Command", "-")


@pytest.mark.parametrize(
    ("style", "flags", "shell"),
    [([], [], ["sh"]), (["-json"], ["--strategy", "taint"], ["sh"]), (["-no-color"], ["--shell", "powershell"], PWSH)],
    ids=["replace", "taint", "powershell"],
)
def test_each_lost_instance_is_replaced_exactly_once(project, style, flags, shell):
    require(shell[0])
    del project.env["TFMEND_ENGINE"]
    project.deploy().fail(style=style)

    result = project.recover(*flags, shell=shell)

    assert result.returncode == 0, result.stderr
    assert project.created == STRANDED
    assert project.is_settled
    assert project.tfmend("commands", "--apply").stdout == ""


def test_a_plain_retry_goes_green_and_the_loss_is_still_found(project):
    project.deploy().fail()
    project.beside("retry.log").write_text(project.ok("apply", "-auto-approve"))
    assert project.is_settled and not project.created

    evidence = ("--plan", "tfplan", "--log", "apply.log", "--log", "../retry.log")
    assert project.report(*evidence)["unchecked"] == []
    project.recover(*evidence)
    assert project.created == STRANDED


def test_from_the_log_of_an_auto_approved_apply_alone(project):
    project.deploy().fail_with_only_a_log(log="output.txt")

    assert project.recover().returncode == 0
    assert project.created == STRANDED


def test_the_plans_workspace_and_variables_are_used(project):
    (project.deploy(workspace="staging").folder / "terraform.tfvars").unlink()
    project.fail("-var=release=3", "-var=token=hunter2")
    project.ok("workspace", "select", "default")

    script = project.tfmend("commands", "--apply").stdout
    result = project.recover()
    assert (result.returncode, project.is_settled_with("-var=release=3", workspace="staging")) == (0, True)
    assert "hunter2" not in script + result.stdout + result.stderr
    assert (project.created, project.ok("workspace", "show")) == (STRANDED, "default\n")


def test_a_successful_targeted_apply(project):
    project.deploy().ok("plan", "-target=terraform_data.gate", "-out=tfplan")
    (project.folder / "apply.log").write_text(project.ok("apply", "tfplan"))

    assert project.tfmend("ci").returncode == 3
    stopped = project.recover()
    assert (stopped.returncode, "was targeted" in " ".join(stopped.stdout.split()), project.created) == (3, True, {})
    allowed = project.recover("--allow", "terraform_data.worker", "--allow", "terraform_data.announce")
    assert (allowed.returncode, project.created) == (0, STRANDED)


def test_ci_taints_only_when_asked(project):
    project.deploy().fail()
    state = (project.folder / "terraform.tfstate").read_bytes()

    assert (project.tfmend("ci").returncode, (project.folder / "terraform.tfstate").read_bytes()) == (3, state)
    assert project.tfmend("ci", "--taint").returncode == 0
    project.ok("apply", "-auto-approve")
    assert project.created == STRANDED


@pytest.fixture
def backend(project):
    with HttpBackend() as server:
        project.env |= server.env
        project.deploy(CONFIGURATION + 'terraform {\n  backend "http" {}\n}\n')
        yield server


def test_an_unsaved_state_is_backed_up_and_pushed_first(project, backend):
    stale, backend.refuse_writes = backend.state, True
    project.fail()
    backend.refuse_writes = False
    assert project.tfmend("ci", "--taint").returncode == 3 and backend.state == stale

    project.beside("fail").touch()  # The backup goes once the recovery is finished, so look at it before that.
    assert project.recover().returncode == 1
    (backup,) = (project.folder / ".tfmend").rglob("before-push.tfstate")
    assert json.loads(backup.read_bytes()) == json.loads(stale) != json.loads(backend.state)
    project.beside("fail").unlink()

    assert project.recover().returncode == 0
    assert project.created == STRANDED
    assert project.report()["retry_is_safe"]


def test_a_lock_is_never_released_unasked(project, backend):
    project.fail()
    lock = backend.hold_lock()
    project.beside("retry.log").write_text(project.run("apply", "-auto-approve").stderr)
    evidence = ("--plan", "tfplan", "--log", "apply.log", "--log", "../retry.log")

    assert (project.recover(*evidence).returncode, backend.lock["ID"]) == (3, lock)
    assert project.report(*evidence)["steps"][1]["argv"] == [project.engine, "force-unlock", lock]
    project.ok("force-unlock", "-force", lock)
    assert project.recover(*evidence, "--handled", "lock").returncode == 0
    assert project.created == STRANDED


def test_provisioner_output_is_never_an_event(project):
    fake = "terraform_data.announce: Creation complete after 1s\\\\nApply complete! Resources: 1 added."
    fake += "\\\\nError: ExpiredToken\\\\nexit status 1\\\\nError: AccessDenied\\\\n[a] Error: x\\\\n[b] Error: y"
    project.deploy(CONFIGURATION.replace("; test ! -e", f"; printf 'x\\\\n{fake}\\\\n'; test ! -e")).fail(
        style=["-no-color"]
    )
    assert "\nApply complete!" in (project.folder / "apply.log").read_text()

    found = project.report()
    assert (len(found["replace"]), [each["cause"] for each in found["failures"]], found["notes"]) == (
        5,
        ["provisioner"],
        [],
    )


def test_something_destroyed_and_not_created_again_is_down(project):
    down = resource("down", "depends_on = [terraform_data.gate]\ntriggers_replace = var.release")
    found = project.deploy(CONFIGURATION + down).fail().report()

    kinds = [(each["kind"], each["address"].removeprefix("terraform_data.")) for each in found["leftovers"]]
    assert kinds == [("destroyed", "down"), ("tainted", "gate"), ("deposed", "gate")]


def test_through_terragrunt(tmp_path):
    project = Project(tmp_path / "unit", require("terragrunt"))
    del project.env["TFMEND_ENGINE"]
    project.env |= {"TG_TF_PATH": require("tofu"), "TG_NON_INTERACTIVE": "true"}
    (project.folder / "terragrunt.hcl").write_text("")
    with HttpBackend() as server:
        project.env |= server.env
        (project.folder / "main.tf").write_text(
            CONFIGURATION.replace("../", f"{tmp_path}/") + 'terraform {\n  backend "http" {}\n}\n'
        )
        project.ok("apply", "-auto-approve", "-var=release=1")
        project.beside("ledger").write_text("")
        project.beside("fail").touch()
        failed = project.run("apply", "-auto-approve", "-var=release=2")
        (project.folder / "apply.log").write_text(failed.stdout + failed.stderr)
        project.beside("fail").unlink()

        result = project.recover("--strategy", "taint", "--", "-var=release=2")

    assert (result.returncode, project.created) == (0, STRANDED), result.stderr


def test_with_only_a_log_a_forgotten_variable_does_not_roll_the_change_back(project):
    project.deploy().release(1)
    project.fail_with_only_a_log("-var=release=2")

    assert "Only a saved plan shows variables" in project.tfmend("commands").stderr
    assert (project.recover().returncode, project.created) == (3, {})
    assert (project.recover("--", "-var=release=2").returncode, project.created) == (0, STRANDED)


@pytest.mark.parametrize("style", ["-no-color", "-json"])
def test_what_a_sensitive_provisioner_printed_is_not_quoted(project, style):
    project.deploy(CONFIGURATION.replace("; test ! -e", '; echo ${sensitive("hunter2")}; test ! -e')).fail(
        style=[style]
    )

    assert "hunter2" in (project.folder / "apply.log").read_text()
    assert [each["message"] for each in project.report()["failures"]] == [
        "local-exec provisioner error: exit status 1. Its command and output may be sensitive."
    ]


def test_after_targeting_the_same_references_fire_as_in_the_engine(project):
    triggers = """variable "release" {}
    resource "terraform_data" "object" { input = { a = var.release } }
    resource "terraform_data" "map" { input = tomap({ a = var.release }) }
    """
    forms = ["object.input.a", 'object.input["a"]', "map.input.a", 'map.input["a"]']
    project.deploy(triggers + "".join(resource(f"d{number}", triggered_by(form)) for number, form in enumerate(forms)))
    fired = sorted(re.findall(r"# (\S+) will be replaced", project.ok("plan", "-no-color")))
    project.ok("plan", "-target=terraform_data.object", "-target=terraform_data.map", "-out=tfplan")
    (project.folder / "apply.log").write_text(project.ok("apply", "tfplan"))

    assert project.report()["replace"] == fired == ["terraform_data.d0", "terraform_data.d3"]
