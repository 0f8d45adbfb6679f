"""A new plan, saved or not, is judged as the next plan. Nothing is replaced for a trigger that never changed."""

import pytest

from tests.e2e.project import STRANDED, resource, triggered_by
from tests.e2e.test_apply import failing
from tests.e2e.test_approval import edit, said

GATE = """
variable "release" {}
resource "terraform_data" "gate" {
  triggers_replace = var.release
  provisioner "local-exec" { command = "test ! -e ../fail" }
}
resource "terraform_data" "image" {
  input      = var.release
  depends_on = [terraform_data.gate]
}
"""
PENDING = GATE + resource("web", triggered_by("image"))
AT_RISK = GATE + resource("t", "input = terraform_data.image.output") + resource("web", triggered_by("t"))


@pytest.mark.parametrize("configuration", [PENDING, AT_RISK], ids=["pending", "at risk"])
@pytest.mark.parametrize("is_saved", [False, True], ids=["unsaved", "saved"])
def test_a_rollback_is_not_refused_and_replaces_nothing(project, configuration, is_saved):
    failing(project.deploy(configuration), "-auto-approve")
    project.release(1)
    assert not is_saved or project.tfmend("plan", "-out=p").returncode == 0
    assert (project.tfmend("apply", "p" if is_saved else "-auto-approve").returncode, project.created) == (0, {})
    assert project.tfmend("ci").returncode == 0


def test_going_on_replaces_what_was_at_risk_once(project):
    failing(project.deploy(AT_RISK), "-auto-approve")
    assert (project.tfmend("apply", "-auto-approve").returncode, project.created) == (0, {"web": 1})


def test_a_script_replaces_nothing_for_a_release_that_was_taken_back(project):
    project.deploy(AT_RISK).fail().release(1)
    assert (project.recover("--allow", "terraform_data.gate").returncode, project.created) == (0, {})


def test_ci_taints_nothing_until_the_trigger_has_changed(project):
    checked = project.deploy(AT_RISK).fail().tfmend("ci", "--taint")
    assert (checked.returncode, "has not changed: terraform_data.web" in said(checked)) == (0, True)
    project.release(1)
    project.ok("apply", "-auto-approve")
    assert project.created == {}


def test_a_trigger_that_is_untainted_owes_nothing(project):
    waits = resource("t", "depends_on = [terraform_data.image]") + resource("web", triggered_by("t"))
    project.deploy(GATE + waits).ok("taint", "terraform_data.t")
    failing(project, "-auto-approve")
    project.ok("untaint", "terraform_data.t")
    assert project.report()["replacements"] == []
    assert (project.tfmend("apply", "-auto-approve").returncode, project.created) == (0, {})


def test_what_only_a_forgiven_instance_triggers_is_not_replaced(project):
    failing(project.deploy(), "-auto-approve")
    workers = [word for each in project.report()["replace"] if "worker" in each for word in ("--forgive", each)]
    assert (project.tfmend("apply", "-auto-approve", *workers).returncode, project.created) == (0, {})
    assert project.tfmend("ci").returncode == 0


@pytest.mark.parametrize("flag", ["-target=terraform_data.gate", "-refresh-only"])
def test_a_saved_plan_that_is_narrowed_goes_ahead_and_the_debts_stay(project, flag):
    failing(project.deploy(), "-auto-approve")
    assert [project.tfmend(*words).returncode for words in (("plan", flag, "-out=p"), ("apply", "p"))] == [0, 0]
    assert (project.tfmend("apply", "-auto-approve").returncode, project.created) == (0, STRANDED)


def test_a_debt_that_breaks_the_plan_names_its_way_out(project):
    failing(project.deploy(), "-auto-approve")
    edit(project, "[terraform_data.settings]\n}", "[terraform_data.settings]\nprevent_destroy = true\n}")
    workers = [f"--forgive={address}" for address in project.report()["replace"] if "worker" in address]
    assert "--forgive" in said(project.tfmend("plan"))
    assert project.tfmend("apply", "-auto-approve", *workers).returncode == 0


def test_applied_refuses_a_plan_whose_update_state_lacks(project):
    project.deploy(PENDING).ok("plan", "-target=terraform_data.gate", "-out=../p")
    project.ok("apply", "../p")
    edit(project, "replace_triggered_by = [terraform_data.image]", "")
    project.ok("plan", "-out=p")
    project.ok("taint", "terraform_data.web")
    refused = project.tfmend("applied", "p")
    assert (refused.returncode, "terraform_data.image still has its old values" in refused.stderr) == (1, True)
