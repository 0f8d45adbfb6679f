import json

import pytest

from tests.story import Story
from tests.support import FIXTURES, incident
from tfmend.failures.orphans import orphans_of

LOCK_ERROR = next((FIXTURES / "state-locked").glob("*.log")).read_text(encoding="utf-8")


@pytest.fixture
def creates(tmp_path):
    """A plan that creates one VM, beside one that it leaves alone."""
    return Story(tmp_path).resource("cloud_vm.old").resource("cloud_vm.new", ["create"], name="new")


def orphans_in(report):
    return [(each["address"], each["known_by"], each["id"]) for each in report["leftovers"] if each["kind"] == "orphan"]


def test_what_the_log_shows_created_is_an_orphan_unless_only_a_state_can_hold_it(creates):
    for address in ("random_password.db", "terraform_data.marker"):
        creates.resource(address, ["create"]).created(address, id="none").objects.pop(address)
    creates.created("cloud_vm.new", id="vm-1").objects.pop("cloud_vm.new")

    report = creates.report()

    assert orphans_in(report) == [("cloud_vm.new", "created", "vm-1")]
    assert "import random_password" not in json.dumps(report)


@pytest.mark.parametrize(("is_locked", "expected"), [(True, ["cloud_vm.new"]), (False, [])])
def test_with_no_log_a_held_lock_means_that_any_create_may_have_begun(creates, is_locked, expected):
    folder = creates.resource("random_password.db", ["create"]).write()

    orphans = orphans_of(incident(folder, **creates.evidence).evidence, str, is_locked)

    assert [str(orphan.address) for orphan in orphans] == expected


def test_a_log_that_only_met_the_lock_says_nothing_of_the_run_that_holds_it(creates):
    report = creates.log(LOCK_ERROR).report()

    assert orphans_in(report) == [("cloud_vm.new", "no_log", None)]
    assert (report["retry_is_safe"], report["hazards"]) == (False, ["orphan"])


def test_an_address_is_listed_once_however_many_runs_tried_it(creates):
    creates.log("cloud_vm.new: Creating...").error("cloud_vm.new", "The resource 'vms/new' already exists")
    (creates.folder / "killed.log").write_text("cloud_vm.new: Creating...\n")

    report = creates.report(logs=["killed.log", "apply.log"])

    assert orphans_in(report) == [("cloud_vm.new", "already_exists", "vms/new")]


@pytest.mark.parametrize(
    ("error", "may_exist"),
    [
        ("waiting for VM (vm-1) create: AccessDenied: not authorized to perform: DescribeVms", True),
        ("Error waiting to create VM: googleapi: Error 403: Permission denied", True),
        ("creating VM: polling after CreateOrUpdate: unexpected status 403", True),
        ("Provider produced inconsistent result after apply: Root object was present, but now absent.", True),
        ("creating VM (new): AccessDenied: not authorized to perform: CreateVm", False),
        ("creating VM (waiting-room): AccessDenied: not authorized to perform: CreateVm", False),
    ],
)
def test_an_error_after_the_service_took_the_request_proves_no_refusal(creates, error, may_exist):
    report = creates.log("cloud_vm.new: Creating...").error("cloud_vm.new", error).report()

    assert orphans_in(report) == [("cloud_vm.new", "in_flight", None)] * may_exist


@pytest.mark.parametrize(
    ("call", "is_state_lost", "may_exist"),
    [("tagging VM (vm-1)", True, True), ("tagging VM (vm-1)", False, False), ("creating VM (new)", True, False)],
)
def test_a_refused_later_call_leaves_an_orphan_only_if_the_state_was_lost(creates, call, is_state_lost, may_exist):
    creates.log("cloud_vm.new: Creating...").error("cloud_vm.new", f"{call}: AccessDenied")
    if is_state_lost:
        creates.log("Error: Failed to save state", "", "Error saving state: the backend said no")

    assert orphans_in(creates.report()) == [("cloud_vm.new", "in_flight", None)] * may_exist


@pytest.mark.parametrize(("has_a_log", "expected"), [(False, ["cloud_vm.new"]), (True, [])])
def test_after_a_kill_any_create_may_have_begun_unless_a_log_tells_how_the_run_ended(creates, has_a_log, expected):
    if has_a_log:
        creates.log("cloud_vm.new: Creating...").error("cloud_vm.new", "creating VM: AccessDenied")
    evidence = incident(creates.write(), **creates.evidence, killed_at=0).evidence

    assert evidence.was_killed
    assert [str(orphan.address) for orphan in orphans_of(evidence, str, is_locked=False)] == expected
