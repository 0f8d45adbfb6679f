import json
import os
import signal
import stat
import subprocess
import time

import pytest

from tests.e2e.faults.cloud import Cloud, Fault
from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.faults.provider import REQUIRED_PROVIDERS, serve
from tests.e2e.project import CONFIGURATION, STRANDED, WORKERS, Project, resource, triggered_by
from tests.support import TFMEND, require, run

NO_EVIDENCE = [".gitignore", "checkpoint.json", "record.json"]


def failing(project, *args):
    project.beside("fail").touch()
    result = project.tfmend("apply", *args)
    project.beside("fail").unlink()
    assert result.returncode == 1
    return result


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_next_apply_pays_what_a_failure_left(project):
    del project.env["TFMEND_ENGINE"]
    first = failing(project.deploy(), "-auto-approve", "-no-color", "-var", "release=5")

    assert "gate: Creating..." in first.stdout and "Error: local-exec" in first.stderr
    assert "5 replacements are lost" in first.stderr
    store = project.folder / ".tfmend"
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in (store, *store.rglob("*"))} == {0}
    run("git", "init", cwd=project.folder)
    assert ".tfmend" not in run("git", "status", "--porcelain", cwd=project.folder).stdout
    assert (len(project.report()["replace"]), project.report()["engine"]["name"]) == (5, project.engine)

    second = project.tfmend("apply", "-var=release=5", stdin="yes\n")

    assert (second.returncode, "-replace=terraform_data.announce" in second.stderr) == (0, True)
    assert (project.created, project.kept) == (STRANDED, NO_EVIDENCE)
    assert project.tfmend("ci").returncode == 0
    project.ok("apply", "-auto-approve")
    assert project.tfmend("ci").returncode == 0  # that run was not tfmend's, but it changed no trigger


@pytest.mark.parametrize(("args", "answer"), [([], "y\n"), ([], ""), (["-input=false"], "")])
def test_nothing_is_applied_without_a_yes(project, args, answer):
    assert project.deploy().tfmend("apply", *args, stdin=answer).returncode == 1
    assert (project.created, project.kept) == ({}, [])


def test_debts_from_several_runs_add_up(project):
    other = 'variable "n" { default = 1 }\nresource "terraform_data" "other" { input = var.n }\n'
    project.deploy(CONFIGURATION + other + resource("late", triggered_by("other")))
    failing(project, "-auto-approve")
    failing(project, "-auto-approve")
    targeted = project.tfmend("apply", "-auto-approve", "-var=n=2", "-target", "terraform_data.other")
    assert (targeted.returncode, "6 replacements are lost" in targeted.stderr) == (0, True)

    assert project.tfmend("apply", "-auto-approve", "-var=n=2").returncode == 0
    assert project.created == {**STRANDED, "late": 1}


def test_a_saved_plan_that_omits_a_debt_is_refused(project):
    project.deploy().ok("plan", "-out=first")
    failing(project, "first")
    project.ok("plan", "-out=second")

    refused = project.tfmend("apply", "second")

    assert (refused.returncode, "no saved plan" in refused.stderr, "Creating" in refused.stdout) == (1, True, False)
    forgiven = [word for address in project.report()["replace"] for word in ("--forgive", address)]
    assert project.tfmend("apply", *forgiven, stdin="no\n").returncode == 1 and len(project.report()["replace"]) == 5
    assert project.tfmend("apply", *forgiven, "second").returncode == 0
    assert (project.created, project.kept) == ({}, NO_EVIDENCE)


def test_with_taint_any_plain_apply_pays(project):
    failing(project.deploy(), "--taint", "-auto-approve")
    project.ok("apply", "-auto-approve")
    assert project.tfmend("apply", "-auto-approve").returncode == 0
    assert (project.created, project.kept) == (STRANDED, NO_EVIDENCE)


@pytest.mark.parametrize("engine", ["terraform"], indirect=True)
def test_a_variable_in_a_modules_source_reaches_state_pull_and_taint(project):
    if project.version < (1, 15):
        pytest.skip("this engine takes only a literal source")
    (project.folder / "empty").mkdir()
    (project.folder / "empty" / "main.tf").touch()
    (project.folder / "more.tfvars").write_text('name = "empty"\nundeclared = 1\n')
    module = 'variable "name" { const = true }\nmodule "m" { source = "./${var.name}" }\n'
    with HttpBackend() as server:
        project.env |= server.env | {"TF_VAR_name": "empty"}
        project.deploy(CONFIGURATION + module + 'terraform {\n  backend "http" {}\n}\n')
        del project.env["TF_VAR_name"]

        failing(project, "--taint", "-auto-approve", "-var-file=more.tfvars")
        project.ok("apply", "-auto-approve", "-var-file=more.tfvars")

    assert project.created == STRANDED


def test_workspaces_keep_their_own_debts(project):
    failing(project.deploy(workspace="staging"), "-auto-approve")
    project.ok("workspace", "select", "default")
    assert "-replace" not in project.tfmend("apply", "-auto-approve").stderr
    project.ok("workspace", "select", "staging")
    assert len(project.report()["replace"]) == 5


@pytest.mark.parametrize(
    ("number", "to_group"), [(signal.SIGINT, True), (signal.SIGTERM, False), (signal.SIGKILL, True)]
)
def test_a_signal_reaches_the_engine_once_and_loses_nothing(project, number, to_group):
    project.deploy().beside("hang").touch()
    options = {"cwd": project.folder, "env": project.env, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([TFMEND, "apply", "-auto-approve"], start_new_session=True, **options) as process:
        wait_for(project.beside("hanging").exists)
        assert "another tfmend" in project.tfmend("apply", "-auto-approve").stderr
        (os.killpg if to_group else os.kill)(process.pid, number)
    project.beside("hang").unlink()
    lock = project.folder / ".terraform.tfstate.lock.info"
    if number == signal.SIGKILL:
        wait_for(lambda: not lock.exists())  # the engine stops by itself

    log = "".join(path.read_text() for path in project.folder.glob(".tfmend/*/run-*/*.log"))
    assert (log.count("Interrupt received"), "Two interrupts" in log, lock.exists()) == (1, False, False)
    assert process.returncode == (-number if number == signal.SIGKILL else 1)
    assert project.tfmend("apply", "-auto-approve").returncode == 0
    assert project.created == STRANDED


ENCRYPTION = """terraform {
      encryption {
        key_provider "pbkdf2" "k" {
          passphrase = "made up for this test alone"
          iterations = 200000
        }
        method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
        state { method = method.aes_gcm.m }
        plan { method = method.aes_gcm.m }
      }
    }
    """


def test_an_encrypted_plan_and_state(tmp_path):
    project = Project(tmp_path / "infra", require("tofu")).deploy(CONFIGURATION + ENCRYPTION)
    failing(project, "-auto-approve")

    assert "encrypted OpenTofu state" in project.tfmend("analyze", "--state", "terraform.tfstate").stderr
    assert project.tfmend("apply", "-auto-approve").returncode == 0
    assert project.created == STRANDED
    project.release(3)
    assert len(project.fail().report("--log", "apply.log")["replace"]) == 5


NAMED = f"""{REQUIRED_PROVIDERS}
variable "release" {{ type = number }}
resource "faulty_vm" "trigger" {{
  name = "trigger"
  size = "v${{var.release}}"
}}
resource "faulty_bucket" "named" {{
  name = "named"
  lifecycle {{ replace_triggered_by = [faulty_vm.trigger] }}
}}
"""


@pytest.fixture
def stranded_bucket(project):
    """An instance whose id never changes, lost to a plain targeted apply."""
    cloud = Cloud()
    with serve(cloud) as env:
        project.env |= env
        project.deploy(NAMED).ok("plan", "-target=faulty_vm.trigger", "-out=tfplan")
        (project.folder / "apply.log").write_text(project.ok("apply", "tfplan"))
        assert project.report()["replace"] == ["faulty_bucket.named"]
        yield cloud


def test_a_named_instance_is_not_proposed_twice(project, stranded_bucket):
    refused = project.tfmend("apply", "-auto-approve")
    assert (refused.returncode, "would pass over the lost replacement" in refused.stderr) == (1, True)
    assert project.tfmend("apply", "-auto-approve", "--include", "faulty_bucket.named").returncode == 0

    for flags in ([], ["--plan", "tfplan", "--log", "apply.log"]):
        assert [each["verdict"] for each in project.report(*flags)["replacements"]] == ["done"]


def test_nor_after_a_script(project, stranded_bucket):
    assert project.recover("--allow", "faulty_bucket.named").returncode == 0
    assert [each["verdict"] for each in project.report()["replacements"]] == ["done"]


def test_an_interrupted_create_is_a_likely_orphan_and_a_failed_update_may_be_saved(project, stranded_bucket):
    project.release(3)
    stranded_bucket.fault = Fault("update", "saved_not_done")
    project.tfmend("apply", "-auto-approve", "-target=faulty_vm.trigger")
    assert [(each["kind"], each["attributes"]) for each in project.report()["leftovers"]] == [
        ("saved_update", ["size"])
    ]

    stranded_bucket.fault = Fault("create", "done_but_errored", "named")
    project.tfmend("apply", "-auto-approve")
    assert "orphan" in project.report()["hazards"]


def test_a_record_from_a_later_release_is_refused(project):
    failing(project.deploy(), "-auto-approve")
    next(project.folder.glob(".tfmend/*/record.json")).write_text(json.dumps({"format_version": 3}))

    result = project.tfmend("apply", "-auto-approve")
    assert (result.returncode, "Upgrade" in result.stderr, "plan" in project.kept) == (1, True, True)


def test_a_debt_follows_a_moved_block(project):
    failing(project.deploy(), "-auto-approve")
    moved = "moved {\n  from = terraform_data.worker\n  to = terraform_data.runner\n}\n"
    renamed = CONFIGURATION.replace('"terraform_data" "worker"', '"terraform_data" "runner"').replace(
        "data.worker]", "data.runner]"
    )
    (project.folder / "main.tf").write_text(renamed + moved, encoding="utf-8")

    assert project.tfmend("apply", "-auto-approve").returncode == 0
    assert (project.created, project.kept) == (STRANDED, NO_EVIDENCE)


def test_a_debt_ends_with_its_resource(project):
    failing(project.deploy(), "-auto-approve")
    (project.folder / "main.tf").write_text(
        CONFIGURATION.replace(resource("announce", triggered_by("worker")), ""), encoding="utf-8"
    )

    assert project.tfmend("apply", "-auto-approve").returncode == 0
    assert (project.created, project.kept) == (dict.fromkeys(WORKERS, 1), NO_EVIDENCE)


def test_a_debt_follows_state_mv_even_when_its_address_is_reused(project):
    failing(project.deploy(), "-auto-approve")
    project.ok("state", "mv", "terraform_data.announce", "terraform_data.herald")
    renamed = CONFIGURATION.replace('"terraform_data" "announce"', '"terraform_data" "herald"')
    (project.folder / "main.tf").write_text(renamed + 'resource "terraform_data" "announce" {}\n', encoding="utf-8")
    project.ok("apply", "-auto-approve")
    assert "terraform_data.herald" in project.report()["replace"]

    assert project.tfmend("apply", "-auto-approve").returncode == 0
    assert (project.created, project.kept) == (STRANDED, NO_EVIDENCE)


def test_a_change_taken_back_by_a_plain_apply_owes_nothing(project):
    first = resource("first", "triggers_replace = var.release").replace("printf", "test ! -e ../fail && printf")
    project.deploy(
        CONFIGURATION.replace(
            "{ input = var.release }", "{\ninput = var.release\ndepends_on = [terraform_data.first]\n}"
        )
        + first
    )
    failing(project, "-auto-approve")
    project.release(1)
    project.ok("apply", "-auto-approve")

    assert project.tfmend("apply", "-auto-approve").returncode == 0
    assert (project.created, project.kept) == ({"first": 1}, NO_EVIDENCE)


def test_applied_refuses_a_plan_that_the_state_contradicts(project):
    project.deploy().fail()
    assert project.tfmend("applied", "tfplan").returncode == 1
    assert len(project.report()["replace"]) == 5
