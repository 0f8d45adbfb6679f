"""Updates that failed and were saved, on real engines."""

import json
from collections import Counter

import pytest

from tests.e2e.faults.cloud import Cloud, Fault
from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.faults.provider import REQUIRED_PROVIDERS, serve
from tests.e2e.updates.scenario import run_update

LOGIN = (
    REQUIRED_PROVIDERS
    + """
variable "release" { type = number }
resource "faulty_vm" "login" {
  name   = "login"
  size   = 1
  secret = "swordfish-${var.release}"
}
resource "faulty_vm" "client" {
  name = "client"
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [faulty_vm.login]
  }
}
resource "terraform_data" "bystander" { input = 0.10000000000000000000000001 }
"""
)
GATED = """
resource "terraform_data" "gate" {
  triggers_replace = var.release
  depends_on       = [faulty_vm.login]
  provisioner "local-exec" { command = "test ! -e ../fail" }
}
resource "terraform_data" "late" {
  input      = var.release
  depends_on = [terraform_data.gate]
}
"""
REMOTE = 'terraform {\n backend "http" {}\n}\n'
ENCRYPTED = """
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "a passphrase of some length"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}
"""


@pytest.fixture
def cloud(project):
    cloud = Cloud()
    cloud.unreadable = ("secret",)
    with serve(cloud) as env:
        project.env |= env
        yield cloud


def deny(project, cloud, *argv):
    cloud.fault = Fault("update", "denied_and_saved")
    result = project.run(*argv) if argv else project.tfmend("apply", "-auto-approve")
    assert (result.returncode, cloud.fault) == (1, None)
    return result


def real(cloud):
    return next(each["secret"] for each in cloud.objects.values() if each["name"] == "login")


def creates(cloud):
    return Counter(each.name for each in cloud.ledger if each.operation == "create")


def state(project):
    return json.loads(project.ok("state", "pull"), parse_float=str)


def test_a_green_apply_names_it_and_holds_its_dependent_until_resume_makes_it(project, cloud):
    deny(project.deploy(LOGIN), cloud)
    green = project.tfmend("apply", "-auto-approve")
    assert (green.returncode, "1 update is lost" in green.stderr, real(cloud)) == (0, True, "swordfish-1")
    assert (project.tfmend("ci").returncode, creates(cloud)) == (3, {"login": 1, "client": 1})

    before = state(project)
    assert (project.tfmend("resume", stdin="no\n").returncode, state(project)) == (3, before)
    resumed = project.tfmend("resume", stdin="yes\n")
    assert (resumed.returncode, real(cloud), creates(cloud)) == (0, "swordfish-2", {"login": 1, "client": 2})
    assert "swordfish" not in green.stderr + resumed.stdout + resumed.stderr
    assert project.kept == [".gitignore", "checkpoint.json", "record.json"]


def test_a_rewind_changes_that_attribute_alone_and_the_comment_says_so(project, cloud):
    deny(project.deploy(LOGIN), cloud)
    expected = state(project)
    assert project.tfmend("ci", "--rewind", "--out", "out").returncode == 0

    login = next(each for each in expected["resources"] if each["name"] == "login")
    login["instances"][0]["attributes"]["secret"] = "swordfish-1"
    assert state(project)["resources"] == expected["resources"]
    assert "tfmend has rewound" in (project.folder / "out" / "report.md").read_text()
    (backup,) = project.folder.glob(".tfmend/*/before-rewind.tfstate")
    assert (backup.stat().st_mode & 0o777, "swordfish-2" in backup.read_text()) == (0o600, True)

    project.ok("apply", "-auto-approve")
    assert [each["verdict"] for each in project.report()["updates"]] == ["done"]
    assert (project.tfmend("rewind").returncode, project.is_settled) == (0, True)


def test_a_rewind_after_a_second_failure_is_not_taken_for_an_apply(project, cloud):
    deny(project.deploy(LOGIN + GATED), cloud)
    project.beside("fail").touch()
    assert project.tfmend("apply", "-auto-approve").returncode == 1
    project.beside("fail").unlink()
    project.tfmend("ci", "--rewind")

    resumed = project.tfmend("resume", "--auto-approve")
    assert (resumed.returncode, real(cloud), project.value("late")) == (0, "swordfish-2", 2)


def test_a_rewind_is_within_the_approval_after_the_rest_of_its_update_failed_again(project, cloud):
    deny(project.deploy(LOGIN.replace("size   = 1", "size   = var.release")), cloud)
    assert "faulty_vm.login, faulty_vm.login" not in deny(project, cloud).stderr

    resumed = project.tfmend("resume", "--auto-approve")
    assert (resumed.returncode, real(cloud), creates(cloud)) == (0, "swordfish-2", {"login": 1, "client": 2})


@pytest.mark.parametrize("first_size", ["1", "var.release"], ids=["apart", "overlapping"])
def test_a_rewind_settles_no_other_update_of_its_object(project, cloud, first_size):
    cloud.unreadable = ("secret", "size")
    deny(project.deploy(LOGIN.replace("size   = 1", f"size   = {first_size}")), cloud)
    (project.folder / "main.tf").write_text(LOGIN.replace("size   = 1", "size   = 7"))
    deny(project, cloud)

    resumed = project.tfmend("resume", stdin="yes\nyes\n")
    lost = [each["attributes"] for each in project.report()["updates"] if each["verdict"] == "lost"]
    assert (resumed.returncode, real(cloud), lost) == (3, "swordfish-1", [["secret"]])


def test_what_a_refresh_can_read_is_not_rewound(project, cloud):
    cloud.unreadable = ()
    deny(project.deploy(LOGIN), cloud)
    before = state(project)["resources"]
    assert (project.tfmend("ci", "--rewind").returncode, state(project)["resources"]) == (0, before)


@pytest.mark.parametrize("finish", [("resume", "--auto-approve"), ("apply", "-auto-approve")], ids=["resume", "apply"])
def test_a_value_that_came_with_a_refresh_is_not_lost(project, cloud, finish):
    project.deploy(LOGIN)
    cloud.unreadable, cloud.fault = (), Fault("update", "done_but_errored")
    assert project.tfmend("apply", "-auto-approve").returncode == 1

    finished = project.tfmend(*finish)
    assert (finished.returncode, "update is lost" in finished.stderr, project.tfmend("ci").returncode) == (0, False, 0)
    assert (real(cloud), creates(cloud)) == ("swordfish-2", {"login": 1, "client": 2})


@pytest.mark.parametrize(
    "in_between",
    [(), ("rewind",), ("plan", "-out=next"), ("apply", "-auto-approve")],
    ids=["nothing", "a rewind", "a new plan", "an apply"],
)
def test_an_update_that_took_effect_though_it_failed_ends_with_the_refresh_that_reads_it(project, cloud, in_between):
    project.deploy(LOGIN)
    cloud.unreadable, cloud.fault = (), Fault("update", "done_and_saved")
    assert project.tfmend("apply", "-auto-approve").returncode == 1
    if in_between:
        assert project.tfmend(*in_between).returncode == 0

    resumed = project.tfmend("resume", "--auto-approve", *(["--plan=next"] if "plan" in in_between else []))
    assert (resumed.returncode, project.tfmend("ci").returncode, project.is_settled) == (0, 0, True), resumed.stderr
    assert (real(cloud), creates(cloud)) == ("swordfish-2", {"login": 1, "client": 2})


def test_handling_an_orphan_leaves_its_replacement_owed(project, cloud):
    project.deploy(LOGIN)
    resume = ("resume", "--auto-approve", "--handled", "orphans")
    for argv in (("apply", "-auto-approve"), resume):
        cloud.fault = Fault("create", "rejected")
        assert project.tfmend(*argv).returncode == 1

    assert project.report()["replace"] == ["faulty_vm.client"]
    assert (project.tfmend(*resume).returncode, creates(cloud)["client"], project.is_settled) == (0, 2, True)
    assert project.report()["leftovers"] == []


def test_accepting_a_possible_duplicate_leaves_its_update_owed(project, cloud):
    project.deploy(REQUIRED_PROVIDERS + 'variable "release" {}\nresource "terraform_data" "first" {}')
    (project.folder / "main.tf").write_text(LOGIN)
    cloud.fault = Fault("create", "rejected", "login")
    assert [project.tfmend("apply", "-auto-approve").returncode for _ in range(2)] == [1, 0]
    project.release(3)
    deny(project, cloud)

    project.tfmend("accept")
    assert [(each["address"], each["verdict"]) for each in project.report()["updates"]] == [
        ("faulty_vm.login", "at_risk")
    ]


def test_forgiving_it_leaves_the_dependent_owed(project, cloud):
    deny(project.deploy(LOGIN), cloud)
    assert project.tfmend("apply", "-auto-approve", "--forgive", "faulty_vm.login").returncode == 0
    assert (project.tfmend("ci").returncode, real(cloud), creates(cloud)["client"]) == (0, "swordfish-1", 2)


def test_it_is_rewound_before_its_move_is_applied(project, cloud):
    deny(project.deploy(LOGIN), cloud)
    renamed = LOGIN.replace('"login" {', '"admin" {').replace("faulty_vm.login", "faulty_vm.admin")
    (project.folder / "main.tf").write_text(renamed + "moved {\n from = faulty_vm.login\n to = faulty_vm.admin\n}\n")
    assert project.tfmend("apply", "-auto-approve", "--rewind").returncode == 0
    assert (project.tfmend("ci").returncode, real(cloud), creates(cloud)["client"]) == (0, "swordfish-2", 2)


def test_a_write_between_the_pull_and_the_push_stays(project, cloud):
    with HttpBackend() as backend:
        project.env |= backend.env
        deny(project.deploy(LOGIN + REMOTE), cloud)
        project.tfmend("apply", "-auto-approve")  # so that no plan takes the lock first
        theirs, answer = json.loads(backend.state), backend.answer
        theirs |= {"serial": theirs["serial"] + 1, "outputs": {"theirs": {"value": 1, "type": "number"}}}

        def overtaken(method, body):
            if method == "LOCK":
                backend.state = json.dumps(theirs).encode()
            return answer(method, body)

        backend.answer = overtaken
        result = project.tfmend("rewind")
        assert (result.returncode, "not rewound" in result.stderr, json.loads(backend.state)) == (1, True, theirs)

        backend.answer = answer
        assert project.tfmend("rewind").returncode == 0
        assert ("theirs" in state(project)["outputs"], project.is_settled) == (True, False)


def test_with_only_a_log_the_history_has_the_old_values(project, cloud):
    with HttpBackend(keeps_history=True) as backend:
        project.env |= backend.env
        failed = deny(project.deploy(LOGIN + REMOTE), cloud, "apply", "-auto-approve")
        (project.folder / "apply.log").write_text(failed.stdout + failed.stderr)

        blind = project.tfmend("rewind", "--history", "none")
        assert (blind.returncode, "Check the real object" in " ".join(blind.stderr.split())) == (3, True)
        assert (project.tfmend("resume", stdin="yes\n").returncode, real(cloud)) == (0, "swordfish-2")


@pytest.mark.parametrize("engine", ["tofu"], indirect=True)
def test_an_encrypted_state_stays_encrypted(project, cloud):
    deny(project.deploy(LOGIN + ENCRYPTED), cloud)
    assert project.tfmend("rewind").returncode == 0
    files = (project.folder / "terraform.tfstate", *project.folder.glob(".tfmend/*/before-rewind.tfstate"))
    assert ["swordfish" in each.read_text() for each in files] == [False, False]
    assert (project.tfmend("resume", "--auto-approve").returncode, real(cloud)) == (0, "swordfish-2")


def test_ci_gives_the_id_of_a_killed_runs_lock(project, cloud):
    with HttpBackend() as backend:
        project.env |= backend.env
        project.deploy(LOGIN + REMOTE).ok("plan", "-out=tfplan")
        (project.folder / "apply.log").write_text("faulty_vm.login: Modifying...\n")
        assert [each["blocks"] for each in project.report()["leftovers"]] == [False]
        assert "lock" not in project.tfmend("ci", "--taint").stdout.split("To finish:")[-1]
        assert f"force-unlock {backend.hold_lock()}" in project.tfmend("ci", "--taint").stdout


@pytest.mark.parametrize("seed", [0, 10], ids=["script", "pipeline"])
def test_seeds(engine, tmp_path, seed):
    outcome = run_update(seed, engine, tmp_path)
    assert outcome.problems == [], f"{outcome.story}: see {tmp_path / 'transcript.txt'}"
    assert outcome.counts["rewinds"] == 1
