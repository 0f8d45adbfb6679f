"""The account of the plan. `d` is triggered by `t`."""

import pytest

from tests.story import FAILED, FIRST, LAST
from tests.support import report

T, D = "cloud_vm.t", "cloud_vm.d"


def statuses(report):
    return {each["address"]: (each["status"], each["waits_for"]) for each in report["progress"]["changes"]}


def planned(story, order):
    return story.resource(T, ["update"], size="large").resource(D, order, triggers=T).resource("cloud_vm.idle")


def test_what_never_started_waits_for_the_failure(story):
    report = planned(story, LAST).updating(T).error(T).report()

    assert statuses(report) == {T: ("failed", []), D: ("not_started", [T])}
    assert report["progress"]["summary"] == "0 of 2 changes are done, 1 failed, 1 never started."


@pytest.mark.parametrize("module", ["module.m", "module.m.module.inner"])
@pytest.mark.parametrize("has_config", [True, False])
def test_the_account_needs_no_module_to_be_read(story, module, has_config):
    failed, idle = f"{module}.cloud_vm.a", f"{module}.cloud_vm.b"
    story.resource(failed, ["update"], size="large").resource(idle, ["update"], size="large")
    folder = story.updating(failed).error(failed).write()
    (folder / "main.tf").write_text('module "m" { source = "acme/m/cloud" }\n')
    if not has_config:
        (folder / "main.tf").unlink()

    assert statuses(report(folder, **story.evidence)) == {failed: ("failed", []), idle: ("not_started", [])}


def test_a_replacement_whose_second_step_never_began_is_half_done(story):
    report = planned(story, FIRST).destroyed(D).updating(T).error(T).report()

    assert statuses(report) == {T: ("failed", []), D: ("half_done", [T])}


def test_a_failed_second_step_is_a_failure(story):
    planned(story, FIRST).destroyed(D).updated(T, size="large").log(f"{D}: Creating...").error(D)

    assert statuses(story.report()) == {T: ("done", []), D: ("failed", [])}


@pytest.mark.parametrize(("ending", "status"), [((FAILED,), "not_started"), ((), "unknown")])
def test_only_a_whole_log_shows_that_a_change_never_started(story, ending, status):
    report = planned(story, LAST).updated(T, size="large").log(*ending).report()

    assert statuses(report) == {T: ("done", []), D: (status, [])}


def test_with_no_log_the_state_shows_what_is_done(story):
    assert statuses(planned(story, LAST).saved(T, size="large").report()) == {T: ("done", []), D: ("unknown", [])}
