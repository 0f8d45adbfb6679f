"""A script with --apply stays within what was approved. `python -m tests.e2e.tampering` runs many more cases."""

import json

import pytest

from tests.e2e.project import CONFIGURATION, STRANDED, Project, resource, triggered_by
from tests.e2e.tampering.scenario import run_tampering
from tests.e2e.test_apply import failing
from tests.e2e.test_late_or_twice import SERVICE
from tests.support import require

WAITING = """
variable "tag" { default = "a" }
locals { suffix = "x-${var.tag}" }
module "names" {
  source = "./names"
  suffix = local.suffix
}
resource "terraform_data" "waiting" { input = "${terraform_data.gate.id}-${module.names.full}" }
"""
NAMES = 'variable "suffix" {}\noutput "full" { value = "name-${var.suffix}" }\noutput "other" { value = 1 }\n'


def said(result):
    return " ".join((result.stdout + result.stderr).split())


def edit(project, old, new, name="main.tf"):
    text = (path := project.folder / name).read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


@pytest.fixture
def waiting(tmp_path):
    project = Project(tmp_path / "infra", require("terraform"))
    (project.folder / "names").mkdir()
    (project.folder / "names/main.tf").write_text(NAMES)
    return project.deploy(CONFIGURATION + WAITING)


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ('"x-', '"CANARY-', "main.tf"),
        ("gate.id}-", "gate.id}-CANARY", "main.tf"),
        ('"name-', '"CANARY-', "names/main.tf"),
        ("\n", '\ntag = "CANARY"\n', "terraform.tfvars"),
    ],
    ids=["local", "block", "output", "variable"],
)
def test_an_edit_behind_an_unknown_value_needs_a_yes(waiting, old, new, name):
    edit(waiting.fail(), old, new, name)
    stopped = waiting.recover()
    refusal = said(stopped).partition("Do not apply")[2]
    assert (stopped.returncode, waiting.created, "CANARY" in refusal) == (3, {}, False)
    assert ("uses the variable tag" if name == "terraform.tfvars" else "has been edited") in refusal
    assert "--allow terraform_data.waiting accepts that." in refusal
    assert (waiting.recover("--allow", "terraform_data.waiting").returncode, waiting.created) == (0, STRANDED)


def test_layout_and_code_that_it_does_not_reach_may_change(waiting):
    edit(waiting.fail(), '"waiting" { input = ', '"waiting" { /* why */ input   =   ')
    edit(waiting, "value = 1", "value = 2", "names/main.tf")
    assert (waiting.recover().returncode, waiting.created) == (0, STRANDED)


def test_a_log_cannot_show_the_variable_behind_an_unknown_value(waiting):
    stopped = waiting.fail_with_only_a_log().recover()
    assert (stopped.returncode, "saved file can show what was approved (input)" in said(stopped)) == (3, True)


def test_a_targeted_plan_is_finished_with_its_own_targets(project):
    project.deploy(CONFIGURATION + SERVICE).env["TF_VAR_image"] = "held back"
    project.fail("-target=terraform_data.gate")
    assert (project.recover().returncode, project.created) == (3, {})  # no plan has shown those replacements
    allowed = project.recover("--allow", "terraform_data.worker", "--allow", "terraform_data.announce")
    assert (allowed.returncode, project.created, project.value("service")) == (0, STRANDED, "app:1")


def test_a_widened_plan_has_the_triggers_that_its_rules_name(project):
    pairs = resource("t", "count = 2\ninput = count.index == 0 ? var.release : 1")
    pairs += resource("d", "count = 2" + triggered_by("t"), "d${count.index}")
    project.deploy('variable "release" {}\n' + pairs).ok("plan", "-target=terraform_data.t[0]", "-out=tfplan")
    (project.folder / "apply.log").write_text(project.ok("apply", "tfplan"))
    assert (project.recover("--allow", "terraform_data.d").returncode, project.created) == (0, {"d0": 1, "d1": 1})


def test_verify_refuses_a_targeted_plan_that_strands_a_dependent(project):
    project.deploy(CONFIGURATION + resource("echo", triggered_by("gate"))).fail()
    flags = [f"-{name}={each}" for each in project.report()["replace"] for name in ("replace", "target")]
    project.ok("plan", "-parallelism=1", *flags, "-out=recovery.tfplan")
    problems = json.loads(project.tfmend("verify", "recovery.tfplan", "--format", "json").stdout)["problems"]
    assert [(each["kind"], each["address"]) for each in problems] == [("omitted", "terraform_data.echo")]


def test_a_destroy_is_finished_as_a_destroy(project):
    stuck = 'resource "terraform_data" "stuck" {\ndepends_on = [terraform_data.announce]\n'
    stuck += 'provisioner "local-exec" {\nwhen = destroy\ncommand = "test ! -e ../fail"\n}\n}\n'
    failing(project.deploy(CONFIGURATION + stuck), "-auto-approve")
    failing(project, "-auto-approve", "-destroy")
    assert (project.recover().returncode, project.created, project.ok("state", "list")) == (0, {}, "")


@pytest.mark.parametrize("seed", [24, 26, 29, 31, 32, 33, 51, 58, 163])
def test_whatever_is_tampered_with_nothing_is_applied_that_the_first_plan_did_not_show(seed, tmp_path):
    outcome = run_tampering(seed, require(("terraform", "tofu")[seed % 2]), tmp_path)
    assert outcome.problems == [], f"{outcome.story}: see {tmp_path / 'transcript.txt'}"
    assert outcome.counts["tampered"] + outcome.counts["untampered"] == 1  # it got as far as the recovery
