"""Several folders share one state, and each has seen only a part of its life."""

import json
import shutil
import time

import pytest

from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.project import CONFIGURATION, STRANDED, Project, requiring, resource, triggered_by
from tests.e2e.test_apply import failing
from tests.support import require, verdicts
from tfmend.history.backends.reading import within_time_limit
from tfmend.incident.load import load
from tfmend.system.root.selection import Selection, TimeLimit


@pytest.fixture
def backend():
    with HttpBackend(keeps_history=True) as serving:
        yield serving


def on(backend):
    return f'terraform {{\n  backend "http" {{ address = "{backend.url}" }}\n}}\n'


@pytest.fixture
def first(project, backend):
    """Its guarded release 2 went well."""
    assert guarded(project.deploy(CONFIGURATION + on(backend))).stderr == ""
    return project


def clone(project, name="second"):
    made = Project(project.beside(name), project.engine)
    for path in (*project.folder.glob("*.tf"), *project.folder.glob("*.tfvars")):
        shutil.copy(path, made.folder)
    made.ok("init")
    return made


def guarded(project, *args):
    result = project.tfmend("apply", "-auto-approve", *args)
    assert result.returncode == 0, result.stderr
    return result


def release(project, number, is_lost=False):
    """With the bare engine. A loss is followed by a green retry."""
    project.release(number)
    if is_lost:
        project.fail_with_only_a_log(log=None)
    project.ok("apply", "-auto-approve")
    project.beside("ledger").write_text("")


def test_a_colleagues_healthy_releases_are_read_from_the_checkpoint_on_and_once(first, backend):
    checked, second = json.loads(backend.state)["serial"], clone(first)
    for number in (3, 4):
        release(second, number)
    first.release(4)
    backend.asked_for.clear()
    assert (first.tfmend("ci", "--strict").returncode, checked in backend.asked_for) == (0, True)
    assert (first.tfmend("plan").stderr, "plan" in first.kept) == ("", False)
    backend.asked_for.clear()
    assert (guarded(first).stderr, backend.asked_for, first.report()["coverage"]["from_serial"]) == ("", [], 0)


def test_the_plan_of_a_release_that_went_well_is_no_failure_later(first):
    first.release(3)
    first.tfmend("plan", "-out=tfplan")
    assert first.tfmend("apply", "tfplan").returncode == 0
    release(clone(first), 4)
    assert first.tfmend("analyze").stdout.startswith("No replacement is lost.")


def test_without_the_history_they_are_unseen_until_the_next_guarded_apply(first, backend):
    second = clone(first)
    for number in (3, 4):
        release(second, number)
    first.release(4)
    backend.history_status = 403
    found = first.report()
    assert (found["retry_is_safe"], len(found["coverage"]["unseen"])) == (True, 1)
    assert (first.tfmend("ci", "--strict").returncode, guarded(first).stderr, "plan" in first.kept) == (1, "", False)
    assert first.tfmend("ci", "--strict").returncode == 0
    assert first.report()["coverage"] == {"from_serial": found["coverage"]["unseen"][0]["to_serial"], "unseen": []}


def test_a_new_clone_finds_the_loss_keeps_no_plan_for_it_and_waits_for_a_word(first, backend):
    release(first, 3, is_lost=True)
    second = clone(first)
    assert second.tfmend("ci", "--history", "none").returncode == 1
    assert (second.tfmend("ci", "--taint").returncode, b"tainted" in backend.state) == (3, False)
    assert "only inferred" in second.tfmend("plan").stderr
    backend.history_status = 403  # it is remembered
    said = guarded(second).stderr
    assert ("only inferred" in said, "Failed:" in said, "plan" in second.kept) == (True, False, False)
    assert ({each["basis"] for each in second.report()["replacements"]}, second.created) == ({"inferred"}, {})
    guarded(second, *(f"--include={each}" for each in second.report()["replace"]))
    assert (second.created, guarded(second).stderr) == (STRANDED, "")


def test_a_healthy_job_on_a_new_runner_is_silent_and_reads_each_version_once(first, backend):
    runner = clone(first)
    runner.release(3)
    runner.ok("plan", "-out=tfplan")
    backend.asked_for.clear()

    job = runner.tfmend("resume", "--plan=tfplan", "--auto-approve")

    assert (job.returncode, job.stderr, "tfmend" in job.stdout) == (0, "", False)
    assert sorted(backend.asked_for) == sorted(set(backend.asked_for)) != []


def test_a_job_on_a_new_runner_finds_an_older_loss(first):
    release(first, 3, is_lost=True)
    runner = clone(first)
    runner.ok("plan", "-out=tfplan")
    assert "only inferred" in runner.tfmend("resume", "--plan=tfplan", "--auto-approve").stderr


def test_an_accepted_loss_is_quiet_in_every_clone_until_it_is_lost_again(first):
    release(clone(first), 3, is_lost=True)
    first.release(3)
    assert "Still lost" in first.tfmend("accept").stderr
    assert first.tfmend("accept", *first.report()["replace"]).returncode == 0
    third = clone(first, "third")
    shutil.copy(first.folder / ".tfmend-accepted.json", third.folder)
    assert (guarded(first).stderr, guarded(third).stderr) == ("", "")
    release(third, 4, is_lost=True)
    assert len(first.report()["replace"]) == 4


def test_a_doubt_names_its_end_and_outlasts_its_plan(project):
    project.deploy().fail_with_only_a_log(log=None)
    (project.folder / "terraform.tfstate.backup").unlink()
    for _ in range(2):
        assert ("`tfmend accept" in " ".join(guarded(project).stderr.split()), "plan" in project.kept) == (True, False)
    assert (project.tfmend("ci").returncode, project.tfmend("accept").returncode) == (1, 0)
    assert (project.tfmend("ci").returncode, guarded(project).stderr) == (0, "")


def test_damage_that_no_dependent_waits_for_is_no_doubt(project):
    project.deploy().release(1)
    project.ok("taint", "terraform_data.bystander")
    assert (guarded(project).stderr, project.tfmend("ci").returncode) == ("", 0)


def test_a_history_that_never_answers_costs_only_the_patience(tmp_path, backend):
    project = Project(tmp_path / "infra", require("terraform")).deploy(CONFIGURATION + on(backend)).fail()
    backend.history_delay, patience = 600, TimeLimit(seconds=0.5)
    incident = load(Selection(project.folder, time_limit=patience))
    assert (incident.findings.audit, len(incident.findings.to_replace), patience.seconds) == (None, 5, 0)


def test_what_came_in_time_counts():
    def versions():
        yield from (1, 2)
        time.sleep(600)

    assert list(within_time_limit(versions(), TimeLimit(seconds=1))) == [1, 2]


def migrate(project, backend):
    (project.folder / "backend.tf").write_text(on(backend))
    project.ok("init", "-migrate-state", "-force-copy")


def test_a_debt_follows_its_state_to_another_backend(project, backend):
    failing(project.deploy(), "-auto-approve")
    migrate(project, backend)
    assert len(project.report()["replace"]) == 5
    project.beside("ledger").write_text("")
    assert ("Nothing is lost" in guarded(project).stderr, project.created, "plan" in project.kept) == (
        True,
        STRANDED,
        False,
    )


def test_an_inferred_loss_follows_it_too(project, backend):
    guarded(project.deploy())
    release(project, 3, is_lost=True)
    guarded(project)
    migrate(project, backend)
    assert ("only inferred" in guarded(project).stderr, len(project.report()["replace"])) == (True, 4)


def test_a_debt_is_named_from_another_workspace_and_follows_a_rename(project):
    failing(project.deploy(workspace="old"), "-auto-approve")
    project.ok("workspace", "select", "default")
    assert "Still open in workspace old" in guarded(project).stderr
    (project.folder / "terraform.tfstate.d/old").rename(project.folder / "terraform.tfstate.d/new")
    project.ok("workspace", "select", "new")
    assert project.report()["env"] == {"TF_WORKSPACE": "new"}
    project.beside("ledger").write_text("")
    assert ("Still open" in guarded(project).stderr, project.created) == (False, STRANDED)


def test_the_runs_of_a_state_that_has_made_way_for_another_are_deleted(project):
    failing(project.deploy(), "-auto-approve")
    for path in project.folder.glob("terraform.tfstate*"):
        path.unlink()
    assert (guarded(project).stderr, "plan" in project.kept) == ("", False)


@pytest.mark.parametrize(("wanted", "created"), [(1, {}), (3, STRANDED)])
def test_a_restored_backup_takes_the_runs_back(project, wanted, created):
    state = project.deploy().folder / "terraform.tfstate"
    good = state.read_bytes()
    for number in (2, 3):
        project.release(number)
        failing(project, "-auto-approve")
    state.write_bytes(good)
    project.release(wanted)
    assert "was restored" in project.report()["notes"][0]
    project.beside("ledger").write_text("")
    guarded(project)
    assert (project.created, project.tfmend("ci").returncode, "plan" in project.kept) == (created, 0, False)


def test_a_plan_of_another_workspace_does_not_choose_the_state(project):
    project.deploy(workspace="staging").ok("plan", "-out=tfplan")
    project.deploy(workspace="prod").fail_with_only_a_log()
    assert set(verdicts(project.report()).values()) == {"lost"}


def test_a_trigger_that_is_created_again_with_the_same_values(tmp_path):
    project = Project(tmp_path / "infra", require("terraform")).use_provider("time")
    clock = 'resource "time_rotating" "clock" {\nrfc3339 = "2020-01-01T00:00:00Z"\nrotation_days = 1\n}\n'
    watcher = resource("key", triggered_by("x").replace("terraform_data.x", "time_rotating.clock"))
    project.deploy(requiring("time") + 'variable "release" {}\n' + clock + watcher).ok("plan", "-out=tfplan")
    (project.folder / "apply.log").write_text(project.ok("apply", "tfplan"))
    assert project.report()["retry_is_safe"]


def test_a_store_that_cannot_be_written_leaves_the_exit_code_alone(project):
    blocks = "for each in .tfmend/lineage.*; do mkdir $each/checkpoint.json; done"
    project.deploy()
    (project.folder / "disk.tf").write_text(
        f'resource "terraform_data" "disk" {{\nprovisioner "local-exec" {{ command = "{blocks}" }}\n}}'
    )
    assert "Could not check this run" in guarded(project).stderr


def test_a_run_that_never_got_the_lock_does_not_vouch_for_a_colleagues(project, backend):
    project.env |= backend.env | {"TFMEND_HISTORY": "none"}
    guarded(project.deploy(CONFIGURATION + 'terraform {\n  backend "http" {}\n}\n'))
    project.ok("plan", "-replace=terraform_data.bystander", "-out=../waiting")
    release(project, 3, is_lost=True)
    backend.hold_lock()
    assert project.tfmend("apply", "../waiting").returncode == 1
    assert sum("worker" in each for each in project.report()["replace"]) == 4
