"""A real folder holds old plans, a retry's log, and work that nobody logged."""

import json
import os
import shutil

import pytest

from tests.e2e.faults.http_backend import HttpBackend
from tests.e2e.project import CONFIGURATION, STRANDED, Project, resource, triggered_by
from tests.e2e.test_apply import failing
from tests.support import report, require, verdicts

OTHER = 'variable "n" { default = 1 }\nresource "terraform_data" "other" { input = var.n }\n'
MONTH = 30 * 86400


@pytest.fixture
def one(tmp_path):
    """For rules that are the same on both engines."""
    return Project(tmp_path / "infra", require("terraform"))


def clean_release(project):
    project.ok("plan", "-out=tfplan")
    (project.folder / "apply.log").write_text(project.ok("apply", "tfplan"))
    return project


def age(project, *names):
    for path in (project.folder / name for name in names):
        os.utime(path, (path.stat().st_mtime - MONTH,) * 2)


def forget_backup(project):
    (project.folder / "terraform.tfstate.backup").unlink()


@pytest.mark.parametrize("backup", [True, False])
def test_a_green_runs_files_do_not_vouch_for_a_later_failure(project, backup):
    clean_release(project.deploy()).release(3)
    project.fail_with_only_a_log(log=None)
    if not backup:
        forget_backup(project)

    found = project.report()
    assert (len(found["replace"]), found["pulled_in"]) == (4, ["terraform_data.announce"])
    project.beside("ledger").write_text("")
    project.recover("--allow", "terraform_data.gate", *(f"--include={address}" for address in found["replace"]))
    assert (project.created, project.report()["retry_is_safe"]) == (STRANDED, True)


def test_a_gap_that_fired_nothing_stays_green_and_one_of_several_applies_is_unseen(project):
    clean_release(project.deploy(CONFIGURATION + OTHER))
    for number in (2, 3):
        project.ok("apply", "-auto-approve", f"-var=n={number}")
    assert project.tfmend("ci").returncode == 0

    project.ok("apply", "-auto-approve", "-var=release=3")
    assert project.tfmend("ci").returncode == 0  # the backup shows that one apply did it all
    project.ok("apply", "-auto-approve", "-var=release=3", "-var=n=4")
    found = project.report()
    assert (found["retry_is_safe"], len(found["coverage"]["unseen"])) == (True, 1)
    assert project.tfmend("ci", "--strict").returncode == 1


def test_after_tfmend_has_deleted_its_runs_a_later_loss_is_still_found_but_waits_for_a_yes(project):
    assert project.deploy().tfmend("apply", "-auto-approve").returncode == 0
    project.release(3)
    project.fail_with_only_a_log(log=None).ok("apply", "-auto-approve")
    project.beside("ledger").write_text("")

    assert len(project.report()["replace"]) == 4
    assert ("waits for your word" in project.tfmend("apply", "-auto-approve").stderr, project.created) == (True, {})


def test_a_kept_run_does_not_hide_a_newer_log(one):
    late = resource("late", triggered_by("other"))
    failing(one.deploy(CONFIGURATION + OTHER + late), "-auto-approve")
    (one.folder / "new.log").write_text(one.ok("apply", "-auto-approve", "-var=n=2", "-target=terraform_data.other"))

    assert verdicts(one.report())["terraform_data.late"] == "lost"


def test_a_plan_that_was_never_applied_owes_nothing_and_taints_nothing(one):
    one.deploy(CONFIGURATION + OTHER).ok("plan", "-out=tfplan")
    one.tfmend("ci", "--taint")
    assert "tainted" not in (one.folder / "terraform.tfstate").read_text()

    one.release(1)
    (one.folder / "apply.log").write_text(one.ok("apply", "-auto-approve", "-var=n=2"))
    found = one.report()
    assert (found["replacements"], found["retry_is_safe"], "never applied" in found["notes"][0]) == ([], True, True)


def test_a_chain_that_begins_with_a_green_retry_is_no_all_clear(project):
    project.deploy().fail_with_only_a_log(log=None)
    (project.folder / "retry.log").write_text(project.ok("apply", "-auto-approve"))

    assert "an earlier run failed" in project.report()["unchecked"][0]


def test_a_retrys_printed_plan_does_not_stand_in_for_the_failed_runs(one, tmp_path):
    (one.folder / "retry.log").write_text(one.deploy().fail().ok("apply", "-auto-approve"))
    logs = [one.folder / "apply.log", one.folder / "retry.log"]
    (empty := tmp_path / "empty").mkdir()

    found = report(empty, logs=logs, state=one.folder / "terraform.tfstate")
    assert (found["retry_is_safe"], "without the configuration" in found["unchecked"][0]) == (False, True)

    logs[0].write_text(logs[0].read_text().partition("terraform_data.gate")[0])
    assert "There is no plan" in report(one.folder, logs=logs)["unchecked"][0]


def test_the_last_lines_of_a_targeted_apply_do_not_show_that_it_applied_everything(one):
    targeted = one.deploy().ok("apply", "-auto-approve", "-target=terraform_data.settings")
    (one.folder / "apply.log").write_text(targeted[targeted.index("Apply complete!") :])
    log_of(one, "retry.log")

    assert "There is no plan" in one.report("--log", "apply.log", "--log", "retry.log")["unchecked"][0]


@pytest.mark.parametrize("kept", [2, None])
def test_a_json_log_that_is_cut_in_its_plan_is_not_passed_over_for_the_retry(one, kept):
    (one.folder / "plan.log").write_text(one.deploy().ok("plan", "-out=other"))
    lines = (one.fail(style=["-json"]).folder / "apply.log").read_text().splitlines(keepends=True)
    replay = [line for line in lines if json.loads(line)["type"] in ("version", "planned_change")]
    (one.folder / "apply.log").write_text("".join(replay[:kept]))
    log_of(one, "retry.log", "-json")

    for planning in ((), ("--log", "plan.log")):
        found = verdicts(one.report(*planning, "--log", "apply.log", "--log", "retry.log"))
        assert found['terraform_data.worker["plain"]'] in ("lost", "unknown")


def test_a_plan_that_is_cut_casts_doubt_unless_an_apply_shows_the_rest(one):
    printed = one.deploy().ok("plan", "-no-color")
    (one.folder / "cut.log").write_text(printed.partition("# terraform_data.worker")[0])
    log_of(one, "apply.log")
    one.release(3)
    log_of(one, "later.log")

    assert one.report("--log", "cut.log", "--log", "apply.log", "--log", "later.log")["retry_is_safe"]
    assert "is not whole" in one.report("--log", "cut.log", "--log", "later.log")["unchecked"][0]


@pytest.mark.parametrize(
    ("style", "release", "expected"),
    [("-no-color", 2, "lost"), ("-no-color", 1, None), ("-json", 2, "unknown"), ("-json", 1, "unknown")],
)
def test_a_printed_plan_whose_apply_left_no_log_is_judged_by_the_state(one, style, release, expected):
    settings = 'variable "release" {}\nresource "terraform_data" "settings" { input = var.release }\n'
    one.deploy(settings + resource("worker", triggered_by("settings")) + OTHER)
    (one.folder / "plan.log").write_text(one.ok("plan", style))
    one.release(release)
    one.ok("apply", "-auto-approve", "-target=terraform_data.settings")
    log_of(one, "later.log", "-var=n=2")
    forget_backup(one)

    for logs in ((), ("--log", "plan.log", "--log", "later.log")):
        assert verdicts(one.report(*logs)).get("terraform_data.worker") == expected
    if expected:
        one.tfmend("accept", "terraform_data.worker")
    assert one.tfmend("ci").returncode == 0


@pytest.mark.parametrize("style", [(), ("-json",)])
def test_a_retry_that_deletes_the_deposed_trigger_does_not_hide_its_replacement(project, style):
    project.deploy(CONFIGURATION.replace("{ input = var.release }", "{\ninput = 1\ntriggers_replace = var.release\n}"))
    (project.fail(style=style).folder / "tfplan").unlink()
    log_of(project, "retry.log", *style)

    assert len(project.report("--log", "apply.log", "--log", "retry.log")["replace"]) == 5
    assert set(verdicts(project.report()).values()) == {"unknown"}  # other runs may lie between logs that nobody named


def test_an_old_log_that_nothing_ties_to_the_state_is_no_all_clear(one):
    (one.folder / "apply.log").write_text(one.deploy().ok("apply", "-auto-approve"))
    age(one, "apply.log")
    assert one.report()["retry_is_safe"]

    forget_backup(one)
    assert "Nothing ties apply.log" in one.report()["unchecked"][0]
    assert one.report("--log", "apply.log")["retry_is_safe"]


def log_of(project, name, *args):
    (project.folder / name).write_text(project.ok("apply", "-auto-approve", *args))


@pytest.mark.parametrize("is_lost", [False, True])
@pytest.mark.parametrize(("creates_first", "has_later_log"), [("true", True), ("false", False)])
def test_the_gap_after_a_log_is_a_doubt_once_the_trigger_shows_a_change(one, creates_first, has_later_log, is_lost):
    rule = triggered_by("settings").replace("true", creates_first)
    settings = 'variable "release" {}\nresource "terraform_data" "settings" { input = var.release }\n'
    log_of(one.deploy(settings + OTHER + resource("worker", rule)), "first.log")
    one.ok("apply", "-auto-approve", "-replace=terraform_data.other")
    if is_lost:
        one.release(3)
        one.ok("apply", "-auto-approve", "-target=terraform_data.settings")
    if has_later_log:
        log_of(one, "second.log", "-var=n=2")
    forget_backup(one)

    found = one.report()
    unseen = [address for span in found["coverage"]["unseen"] for address in span["addresses"]]
    assert (found["retry_is_safe"], unseen) == ((False, []) if is_lost else (True, ["terraform_data.worker"]))


@pytest.mark.parametrize("mode", ["-destroy", "-refresh-only", "-target=terraform_data.settings"])
def test_only_a_plain_plan_is_a_next_plan(one, mode):
    one.deploy().fail().ok("plan", mode, "-out=../next")
    one.beside("next.json").write_text(one.ok("show", "-json", "../next"))

    for name in ("../next", "../next.json"):
        assert "plain plan" in one.tfmend("ci", "--next-plan", name).stderr


def test_a_refresh_only_run_settles_nothing(one):
    waits = CONFIGURATION.replace(
        "{ input = var.release }", "{\ninput = var.release\ndepends_on = [terraform_data.first]\n}"
    )
    one.deploy(
        waits + resource("first", "triggers_replace = var.release").replace("printf", "test ! -e ../fail && printf")
    )
    failing(one, "-auto-approve")
    one.tfmend("apply", "-refresh-only", "-auto-approve")

    assert set(verdicts(one.report()).values()) == {"pending"}


def test_a_debt_ends_when_its_instance_has_left_state_and_configuration(one):
    one.deploy().fail().ok("state", "rm", "terraform_data.announce")
    assert verdicts(one.report())["terraform_data.announce"] == "pending"

    (one.folder / "main.tf").write_text(
        CONFIGURATION.replace(resource("announce", triggered_by("worker")), ""), encoding="utf-8"
    )
    assert "terraform_data.announce" not in verdicts(one.report())


def test_the_files_of_two_releases_are_put_in_order_whatever_their_times(one):
    one.deploy().fail()
    for name in ("tfplan", "apply.log"):
        shutil.move(one.folder / name, one.folder / f"first-{name}")
    clean_release(one)
    age(one, "tfplan", "apply.log")

    found = one.report()
    assert (found["evidence"]["plan"], len(found["replace"]), found["unchecked"]) == (["first-tfplan", "tfplan"], 5, [])


def test_a_first_apply_that_could_not_save_its_state(project):
    with HttpBackend() as backend:
        project.env |= backend.env
        (project.folder / "main.tf").write_text(resource("made") + 'terraform {\n  backend "http" {}\n}\n')
        project.ok("init")
        backend.refuse_writes = True
        assert project.tfmend("apply", "-auto-approve").returncode == 1
        backend.refuse_writes = False

        assert project.report()["hazards"] == ["unsaved_state"]
        assert (project.recover().returncode, project.is_settled) == (0, True)


def test_a_protection_added_since_the_plan_keeps_it_from_a_taint(one):
    source = one.deploy().fail().folder / "main.tf"
    source.write_text(CONFIGURATION.replace("create_before_destroy", "prevent_destroy"), encoding="utf-8")
    result = one.tfmend("ci", "--taint")
    assert (result.returncode, "prevent_destroy" in result.stdout + result.stderr) == (3, True)
    assert one.ok("state", "pull").count("tainted") == 1  # the gate, whose provisioner failed


def test_an_old_plan_stays_with_its_own_log_though_a_later_failure_fits_it(one):
    clean_release(one.deploy(CONFIGURATION.partition('resource "terraform_data" "worker"')[0]))
    age(one, "tfplan", "apply.log")
    (one.folder / "main.tf").write_text(CONFIGURATION, encoding="utf-8")
    one.ok("apply", "-auto-approve")
    one.release(3)
    one.ok("plan", "-out=../later")
    one.fail_with_only_a_log("../later", log="later.log")

    found = one.report()  # the backup shows that the workers were there before the failure
    assert (len(found["replace"]), found["failures"][0]["superseded"]) == (5, False)
    forget_backup(one)
    assert set(verdicts(one.report()).values()) == {"unknown"}
