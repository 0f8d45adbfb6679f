"""`tfmend resume` on real engines."""

import shutil

import pytest

from tests.e2e.project import CONFIGURATION, STRANDED, Project
from tests.e2e.test_apply import ENCRYPTION, failing
from tests.e2e.test_stand_in_terragrunt import Stack
from tests.support import require, tfmend

STEP = ("resume", "--plan", "tfplan", "--auto-approve")


def test_one_command_applies_finishes_and_then_does_nothing(project):
    project.deploy().ok("plan", "-out=tfplan")
    project.beside("fail").touch()
    codes = [project.tfmend(*STEP).returncode]
    project.beside("fail").unlink()
    for _ in range(2):
        shutil.rmtree(project.folder / ".tfmend")
        codes.append(project.tfmend(*STEP).returncode)

    assert (codes, project.created, project.is_settled) == ([1, 0, 0], STRANDED, True)


def test_it_applies_nothing_without_a_yes(project):
    project.deploy().fail()

    assert [project.tfmend("resume", stdin=answer).returncode for answer in ("", "no\n")] == [3, 3]
    assert not project.created
    assert (project.tfmend("resume", stdin="yes\n").returncode, project.created) == (0, STRANDED)


def test_a_cause_that_an_edit_fixed_needs_a_person(project):
    failing(project.deploy(), "-auto-approve")
    (project.folder / "more.tf").write_text('resource "terraform_data" "permission" {}')

    unasked = project.tfmend("resume", "--auto-approve")
    assert (unasked.returncode, "terraform_data.permission" in unasked.stderr, project.created) == (3, True, {})
    asked = project.tfmend("resume", stdin="yes\n")
    assert (asked.returncode, "terraform_data.permission" in asked.stderr, project.created) == (0, True, STRANDED)
    assert "plan" not in project.kept


def test_it_finishes_a_plan_that_lost_nothing(project):
    failing(project.deploy(CONFIGURATION.partition('resource "terraform_data" "worker"')[0]), "-auto-approve")

    assert "resume" in project.report()["resume"]
    assert (project.tfmend("resume", "--auto-approve").returncode, project.is_settled) == (0, True)


def test_the_plan_that_a_log_prints(project):
    project.deploy().fail_with_only_a_log()

    assert (project.tfmend("resume", stdin="yes\n").returncode, project.created) == (0, STRANDED)


@pytest.mark.parametrize("is_kept", [True, False], ids=["kept run", "saved plan"])
def test_encrypted_plans_and_state(tmp_path, is_kept):
    project = Project(tmp_path / "infra", require("tofu")).deploy(CONFIGURATION + ENCRYPTION)
    if is_kept:
        failing(project, "-auto-approve")
    else:
        project.ok("plan", "-out=tfplan")
        project.beside("fail").touch()
        assert project.tfmend(*STEP).returncode == 1
        project.beside("fail").unlink()

    result = project.tfmend(*(("resume", "--auto-approve") if is_kept else STEP))

    assert (result.returncode, project.created) == (0, STRANDED), result.stderr


def test_a_terragrunt_unit(tmp_path):
    stack = Stack(tmp_path, TG_TF_PATH=f"tfmend-{require('tofu')}")
    stack.lose(require("terragrunt"), "apply", "-auto-approve", cwd=stack.app)

    result = tfmend("resume", "--auto-approve", cwd=stack.app, env=stack.env)

    assert (result.returncode, stack.created) == (0, STRANDED), result.stderr


def test_the_report_says_what_is_out_of_step(project):
    secret = 'resource "terraform_data" "secret" {\ninput = terraform_data.settings.output\n'
    failing(project.deploy(f"{CONFIGURATION}{secret}depends_on = [terraform_data.gate]\n}}"), "-auto-approve")

    change = next(each for each in project.report()["progress"]["changes"] if each["address"].endswith("secret"))

    assert (change["waits_for"], change["uses"]) == (["terraform_data.gate"], ["terraform_data.settings"])


def test_a_plan_with_no_record_of_its_apply_needs_a_person(project):
    (project.deploy().fail().folder / "apply.log").unlink()

    refused = project.tfmend(*STEP)
    assert (refused.returncode, "no note, saved run or log" in " ".join(refused.stderr.split())) == (3, True)
    assert (project.recover().returncode, project.created) == (3, {})
    assert (project.tfmend("resume", stdin="yes\n").returncode, project.created) == (0, STRANDED)


def test_an_old_job_changes_nothing_after_a_revert(project):
    project.deploy().ok("plan", "-out=tfplan")
    assert project.tfmend(*STEP).returncode == 0
    project.ok("apply", "-auto-approve", "-var=release=1")
    shutil.rmtree(project.folder / ".tfmend")

    assert (project.tfmend(*STEP).returncode, project.value("settings")) == (3, 1)


def test_a_value_that_differs_in_every_plan_is_not_work_left(project):
    always = """
resource "terraform_data" "build" { triggers_replace = timestamp() }
resource "terraform_data" "package" { input = "${terraform_data.build.id}.zip" }
output "built" { value = terraform_data.build.id }
"""
    project.deploy(CONFIGURATION + always).ok("plan", "-out=tfplan")
    assert project.tfmend(*STEP).returncode == 0
    shutil.rmtree(project.folder / ".tfmend")
    before = project.ok("state", "pull")

    assert (project.tfmend(*STEP).returncode, project.ok("state", "pull")) == (0, before)


def test_a_failed_read_is_work_left(project):
    check = """
data "terraform_remote_state" "smoke" {
  backend    = "local"
  config     = { path = "../smoke.tfstate" }
  depends_on = [terraform_data.gate]
}
"""
    shutil.copy(project.deploy().folder / "terraform.tfstate", project.beside("passing"))
    (project.folder / "main.tf").write_text(CONFIGURATION + check)
    project.ok("plan", "-out=tfplan")
    codes = [project.tfmend(*STEP).returncode for _ in range(2)]
    project.beside("passing").rename(project.beside("smoke.tfstate"))

    assert (codes, project.tfmend(*STEP).returncode, project.is_settled) == ([1, 1], 0, True)


def test_it_refuses_another_workspaces_plan_and_a_flag_that_it_would_ignore(project):
    project.deploy(workspace="prod").ok("plan", "-out=tfplan")
    assert project.tfmend(*STEP, "--state", "terraform.tfstate").returncode == 2
    project.ok("workspace", "select", "default")

    result = project.tfmend(*STEP)
    assert (result.returncode, "TF_WORKSPACE=prod" in result.stderr, project.created) == (1, True, {})


def test_next_plan_now_settles_a_plan_that_was_abandoned(project):
    project.deploy().release(1)
    project.ok("plan", "-out=tfplan", "-replace=terraform_data.announce")

    assert [project.tfmend("ci", *flags).returncode for flags in ((), ("--next-plan", "now"))] == [3, 0]
    assert not (project.folder / ".tfmend").exists()


def test_next_plan_now_ends_at_risk(project):
    (project.deploy().fail().folder / "apply.log").unlink()

    found = (
        {item["verdict"] for item in project.report(*flags)["replacements"]} for flags in ((), ("--next-plan", "now"))
    )
    assert list(found) == [{"at_risk"}, {"lost"}]
