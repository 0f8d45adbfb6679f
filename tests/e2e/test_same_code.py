"""With nobody to ask, nothing runs with other code or other inputs than the approved plan had."""

import json
import zipfile

import pytest

from tests.e2e.project import CONFIGURATION, STRANDED, Project, resource, triggered_by
from tests.e2e.test_apply import ENCRYPTION, failing
from tests.e2e.test_approval import edit, said
from tests.support import require, run

RESUME = ("resume", "--auto-approve")
AFTER_THE_GATE = "triggers_replace = var.release\ndepends_on = [terraform_data.gate]"
MIGRATION = f"""
variable "host" {{}}
resource "terraform_data" "migration" {{
  {AFTER_THE_GATE}
  provisioner "local-exec" {{ command = "echo ${{var.host}} > ../migrated; : ${{nonsensitive(var.token)}}" }}
}}
"""
POLICY = """
resource "terraform_data" "policy" {
  input = templatefile("${path.module}/policy.tpl", { id = terraform_data.gate.id })
}
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "infra", require("terraform"))


@pytest.fixture
def migrating(project):
    (project.folder / "dev.auto.tfvars").write_text('host = "dev"\n')
    project.deploy(CONFIGURATION + MIGRATION).beside("migrated").unlink()
    return project


def stops(project, reason, *flags):
    result = project.tfmend(*RESUME, *flags)
    assert (result.returncode, project.created, reason in said(result)) == (3, {}, True), result.stderr


def commit_all(project):
    for words in (("init",), ("add", "*.tf", "*.tpl", "*.tfvars"), ("commit", "-m", "Release")):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words, cwd=project.folder)


def test_an_edited_provisioner_needs_a_yes_and_a_resource_can_be_allowed_whole(project):
    edit(project.deploy().fail(), 'LABEL = "worker', 'UNAPPROVED = 1, LABEL = "worker')
    stops(project, "has been edited")
    assert (project.tfmend(*RESUME, "--allow", "terraform_data.worker").returncode, project.created) == (0, STRANDED)


def test_a_module_can_be_allowed_whole(project):
    (project.folder / "app").mkdir()
    (project.folder / "app/main.tf").write_text(
        'variable "id" {}\nresource "terraform_data" "app" { input = var.id }\n'
    )
    call = 'module "app" {\ncount = 2\nsource = "./app"\nid = terraform_data.gate.id\n}\n'
    edit(project.deploy(CONFIGURATION + call).fail(), "var.id }", '"x${var.id}" }', "app/main.tf")
    stops(project, "module.app[1].terraform_data.app", "--allow", "module.app[0]", "--allow", "module.ap")
    assert project.tfmend(*RESUME, "--allow", "module.app").returncode == 0


def test_the_approved_value_wins_over_a_file_that_it_overrode(migrating):
    failing(migrating, "-auto-approve", "-var=host=prod")
    migrating.env["TF_VAR_token"] = "a-new-token"  # which only a provisioner uses
    assert (migrating.tfmend(*RESUME).returncode, migrating.beside("migrated").read_text()) == (0, "prod\n")


def test_a_value_that_was_changed_since_the_failure_needs_a_yes(migrating):
    failing(migrating, "-auto-approve", "-var=host=prod")
    edit(migrating, "dev", "test", "dev.auto.tfvars")
    stops(migrating, "uses the variable host")


@pytest.mark.parametrize("is_committed", [False, True])
def test_with_no_saved_run_only_git_shows_that_an_overridden_file_is_unchanged(migrating, is_committed):
    if is_committed:
        (migrating.folder / "unused.tpl").touch()
        commit_all(migrating)
    code = migrating.fail("-var=host=prod").tfmend(*RESUME).returncode
    assert (code, migrating.beside("migrated").exists()) == ((0, True) if is_committed else (3, False))


@pytest.mark.parametrize(
    ("proof", "is_edited", "reason"),
    [
        ("saved run", False, None),
        ("saved run", True, "It reads policy.tpl, which has changed"),
        ("git", False, None),
        ("git", True, "Neither a saved run nor git"),
        (None, False, "Neither a saved run nor git"),
    ],
)
def test_a_template_behind_an_unknown_value(project, proof, is_edited, reason):
    (project.folder / "policy.tpl").write_text("read ${id}")
    project.deploy(CONFIGURATION + POLICY)
    if proof == "git":
        commit_all(project)
    failing(project, "-auto-approve") if proof == "saved run" else project.fail()
    if is_edited:
        edit(project, "read", "admin", "policy.tpl")
    if reason:
        stops(project, reason)
    else:
        assert (project.tfmend(*RESUME).returncode, project.created) == (0, STRANDED)


def test_values_that_differ_in_every_plan_need_no_yes(project):
    volatile = """
    resource "terraform_data" "build" { triggers_replace = uuid() }
    resource "terraform_data" "stamp" { input = "${plantimestamp()} ${uuid()}" }
    resource "terraform_data" "package" { triggers_replace = [terraform_data.build.id, terraform_data.stamp.input] }
    """
    late = resource("tagged", "input = plantimestamp()\ndepends_on = [terraform_data.gate]")
    project.deploy(CONFIGURATION + volatile + late).fail()
    result = project.tfmend(*RESUME)
    assert (result.returncode, project.created) == (0, STRANDED), result.stderr


def test_nothing_overrides_exclude(project):
    stops(project.deploy().fail(), "--exclude names it", "--exclude", "terraform_data.announce")


def test_a_log_names_the_provisioners_that_it_cannot_check(project):
    project.deploy(CONFIGURATION.replace("terraform_data.settings.output", "var.release")).fail_with_only_a_log()
    result = project.tfmend(*RESUME)
    assert (result.returncode, "The provisioners of" in said(result)) == (0, True), result.stderr


def test_apply_does_not_carry_out_a_replace_that_the_user_typed(project):
    lone = resource("database", "depends_on = [terraform_data.gate]\nlifecycle { create_before_destroy = true }")
    failing(project.deploy(CONFIGURATION + lone), "-auto-approve", "-replace=terraform_data.database")
    assert (project.tfmend("apply", "-auto-approve").returncode, project.created) == (0, STRANDED)


def test_no_taint_skips_a_destroy_time_provisioner(project):
    backup = 'provisioner "local-exec" {\nwhen = destroy\ncommand = "true"\n}' + triggered_by("settings")
    project.deploy(CONFIGURATION + resource("volume", backup.replace("create_before_destroy = true", "")))
    project.ok("plan", "-target=terraform_data.settings", "-out=tfplan")
    (project.folder / "apply.log").write_text(project.ok("apply", "tfplan"))
    result = project.tfmend("ci", "--taint")
    resources = json.loads(project.ok("state", "pull"))["resources"]
    tainted = {found["name"] for found in resources if "status" in found["instances"][0]}
    assert (result.returncode, "volume" in tainted, "worker" in tainted) == (3, False, True)


def test_a_script_leaves_neither_its_plan_nor_its_values(project):
    failing(project.deploy(), "-auto-approve")
    project.sh(project.tfmend("commands", "--", "-var=token=CANARY").stdout)
    assert (project.folder / "recovery.tfplan").stat().st_mode & 0o777 == 0o600

    assert project.recover("--", "-var=token=CANARY").returncode == 0
    files = [path for path in project.folder.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"CANARY" in path.read_bytes() or zipfile.is_zipfile(path)] == []


def test_nothing_that_the_engine_encrypts_is_stored_in_clear_text(tmp_path):
    project = Project(tmp_path / "infra", require("tofu"))
    project.env["TF_VAR_token"] = "CANARY"
    failing(
        project.deploy(CONFIGURATION + ENCRYPTION + 'resource "terraform_data" "key" { input = var.token }\n'),
        "-auto-approve",
    )
    assert [path for path in project.folder.rglob("*") if path.is_file() and b"CANARY" in path.read_bytes()] == []
    del project.env["TF_VAR_token"]
    assert (project.tfmend(*RESUME).returncode, project.created, project.value("key")) == (0, STRANDED, "CANARY")
