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
    failing(project, "-auto-approve") if is_kept else project.fail()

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
