"""A script is run days later, twice, on another machine, by someone else."""

import json
import shutil

import pytest

from tests.e2e.faults.cloud import Cloud
from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.faults.provider import serve
from tests.e2e.project import CONFIGURATION, STRANDED, Project, resource, triggered_by
from tests.e2e.test_apply import ENCRYPTION, NAMED, failing
from tests.support import require, verdicts

SERVICE = 'variable "image" { default = "app:1" }\nresource "terraform_data" "service" { input = var.image }\n'
HTTP = 'terraform {\n  backend "http" {}\n}\n'


def script(project, *flags):
    printed = project.tfmend("commands", "--apply", *flags)
    assert printed.returncode == 0, printed.stderr
    return printed.stdout


@pytest.mark.parametrize("strategy", ["replace", "taint"])
def test_a_script_from_a_copy_of_the_state_does_nothing_the_second_time(project, strategy):
    project.deploy().fail()
    shutil.copy(project.folder / "terraform.tfstate", project.folder / "copy.json")
    text = script(project, "--strategy", strategy, "--state", "copy.json", "--include", "terraform_data.bystander")

    assert project.sh(text).returncode == 0
    state = (project.folder / "terraform.tfstate").read_bytes()
    assert project.sh(text).returncode == 0
    assert (project.created, (project.folder / "terraform.tfstate").read_bytes()) == (
        {**STRANDED, "bystander": 1},
        state,
    )


def test_a_script_replaces_only_what_is_still_owed_under_the_name_it_has_now(project):
    text = script(project.deploy().fail())
    allowing = script(project, "--allow", "terraform_data.announce")
    project.ok("apply", "-auto-approve", '-replace=terraform_data.worker["plain"]')
    project.ok("state", "mv", "terraform_data.worker", "terraform_data.runner")
    renamed = CONFIGURATION.replace('_data" "worker"', '_data" "runner"').replace("data.worker]", "data.runner]")
    (project.folder / "main.tf").write_text(renamed, encoding="utf-8")

    stopped = project.sh(text)  # The rename has edited the replace_triggered_by of `announce`.
    assert (stopped.returncode, "1 problem. extra terraform_data.announce" in " ".join(stopped.stdout.split())) == (
        3,
        True,
    )
    result = project.sh(allowing)

    assert (result.returncode, project.created) == (0, {**STRANDED, "announce": 2}), result.stdout + result.stderr


def test_on_another_machine_an_object_that_keeps_its_id_is_not_replaced_again(project, tmp_path):
    cloud = Cloud()
    with serve(cloud) as env, HttpBackend() as backend:
        project.env |= env | backend.env
        project.deploy(
            NAMED + HTTP + resource("other", triggered_by("x").replace("terraform_data.x", "faulty_vm.trigger"))
        )
        project.ok("plan", "-target=faulty_vm.trigger", "-out=tfplan")
        (project.folder / "apply.log").write_text(project.ok("apply", "tfplan"))
        text = script(project, "--allow", "faulty_bucket.named", "--allow", "terraform_data.other")
        elsewhere = shutil.copytree(project.folder, tmp_path / "elsewhere")

        assert project.sh(text).returncode == 0
        second = project.sh(text.replace(str(project.folder), str(elsewhere)))

    assert (second.returncode, "may have been replaced" in second.stderr) == (3, True)
    assert [event.name for event in cloud.ledger if event.operation == "create"].count("named") == 2


def test_a_script_that_failed_halfway_goes_on_from_there(project):
    text = script(project.deploy().fail(), "--strategy", "taint")
    project.beside("fail").touch()
    assert project.sh(text).returncode == 1
    project.beside("fail").unlink()

    assert (project.sh(text).returncode, project.created) == (0, STRANDED)


def test_a_release_that_was_taken_back_is_not_shipped(project):
    waiting = SERVICE.replace("{ input = var.image }", "{\ninput = var.image\ndepends_on = [terraform_data.gate]\n}")
    project.deploy(CONFIGURATION + waiting).fail("-var=image=bad")
    project.env |= {"TF_VAR_image": "app:1"}
    assert (project.recover().returncode, project.created, project.value("service")) == (0, STRANDED, "app:1")


def test_a_later_release_is_never_rolled_back(project):
    text = script(project.deploy(CONFIGURATION + SERVICE).fail())
    project.ok("apply", "-auto-approve", "-var=image=app:8")

    stopped = project.sh(text)
    assert (stopped.returncode, "terraform_data.service" in stopped.stdout, project.created) == (3, True, {})
    project.env["TF_VAR_image"] = "app:8"
    assert (project.sh(text).returncode, project.created, project.value("service")) == (0, STRANDED, "app:8")


@pytest.mark.parametrize("user", ["unrelated", "owed"])
def test_with_only_a_log_a_forgotten_variable_changes_nothing(project, user):
    owed = resource("late", "input = var.image\ndepends_on = [terraform_data.gate]" + triggered_by("settings"))
    project.env["TF_VAR_image"] = "app:7"
    project.deploy(CONFIGURATION + (SERVICE if user == "unrelated" else SERVICE.partition("\n")[0] + owed))
    project.fail_with_only_a_log()
    del project.env["TF_VAR_image"]

    assert (project.recover().returncode, project.created) == (3, {})
    assert project.recover("--", "-var=image=app:7").returncode == 0


def test_verify_names_what_the_failed_plan_did_not_hold(project):
    follower = 'resource "terraform_data" "follower" { input = terraform_data.announce.id }\n'
    project.deploy(CONFIGURATION + SERVICE + follower).fail()
    edited = (
        CONFIGURATION + SERVICE.replace("var.image }", '"edited" }') + follower + 'resource "terraform_data" "new" {}\n'
    )
    (project.folder / "main.tf").write_text(edited, encoding="utf-8")
    project.ok(
        "plan", "-parallelism=1", *(f"-replace={each}" for each in project.report()["replace"]), "-out=recovery.tfplan"
    )

    def verify(*flags):
        return project.tfmend("verify", "recovery.tfplan", "--format", "json", *flags)

    assert json.loads(verify().stdout)["extra"] == [
        {"address": "terraform_data.new", "action": "create"},
        {"address": "terraform_data.service", "action": "update"},
    ]
    allowed = ("--allow", "terraform_data.new", "--allow", "terraform_data.service")
    assert [verify(*flags).returncode for flags in ((), ("--strict",), ("--strict", *allowed))] == [0, 3, 0]


def test_untaint_brings_the_debt_back(project):
    assert project.deploy().fail().tfmend("ci", "--taint").returncode == 0
    project.ok("untaint", "terraform_data.announce")
    project.ok("untaint", 'terraform_data.worker["plain"]')

    assert project.report()["replace"] == ['terraform_data.worker["plain"]']


@pytest.mark.parametrize("renamed_first", [True, False])
def test_a_forgiven_instance_stays_forgiven_through_a_rename(project, renamed_first):
    def rename():
        project.ok("state", "mv", "terraform_data.announce", "terraform_data.herald")
        (project.folder / "main.tf").write_text(CONFIGURATION.replace('" "announce"', '" "herald"'), encoding="utf-8")

    failing(project.deploy(), "-auto-approve")
    if renamed_first:
        rename()
    forgiven = "terraform_data.herald" if renamed_first else "terraform_data.announce"
    assert (
        project.tfmend("apply", "-auto-approve", "-target=terraform_data.settings", "--forgive", forgiven).returncode
        == 0
    )
    if not renamed_first:
        rename()

    assert [each for each in verdicts(project.report()) if "worker" not in each] == []


def test_apply_refuses_over_a_state_that_a_plain_run_did_not_save(project):
    with HttpBackend() as backend:
        project.env |= backend.env
        project.deploy(CONFIGURATION + HTTP)
        stale, backend.refuse_writes = backend.state, True
        project.fail()
        backend.refuse_writes = False

        refused = project.tfmend("apply", "-auto-approve")
        assert (refused.returncode, "fork" in refused.stderr, backend.state) == (1, True, stale)
        text = script(project)
        assert (project.sh(text).returncode, project.sh(text).returncode, project.created) == (0, 0, STRANDED)


def test_a_script_reads_an_encrypted_plan_through_the_engine(tmp_path):
    project = Project(tmp_path / "infra", require("tofu")).deploy(CONFIGURATION + ENCRYPTION)
    (project.folder / "terraform.tfvars").unlink()
    project.fail("-var=release=3")

    assert (project.recover().returncode, project.created, project.value("settings")) == (0, STRANDED, 3)
    assert not (project.folder / "recovery.tfplan").exists()

    project.ok("plan", "-var=release=3", "-replace=terraform_data.bystander", "-out=by-hand.tfplan")
    project.ok("apply", "by-hand.tfplan")
    recorded = project.tfmend("applied", "by-hand.tfplan")
    assert (recorded.returncode, "Recorded 1 new object" in recorded.stderr) == (0, True)
