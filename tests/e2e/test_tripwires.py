"""The tripwires of `check --fix`, on real engines."""

import json
import re
import shlex
import shutil
import time

import pytest

from tests.check.support import FIRST, block, call, write
from tests.e2e.project import CONFIGURATION, KEYS, STRANDED, requiring
from tests.e2e.test_check import AFTER, GATE, SOURCE
from tests.e2e.wired.scenario import run_wired

ONE = SOURCE + GATE + block("d", AFTER, watches="terraform_data.t", lifecycle=FIRST)


def wire(project, configuration=CONFIGURATION):
    project.deploy(configuration).release(1)
    assert project.tfmend("check", "--fix", "--fail-on", "warning").returncode == 0
    assert project.run("fmt", "-check", *map(str, project.folder.rglob("tfmend_tripwires.tf"))).returncode == 0
    assert ", 0 changed, 0 destroyed" in project.ok("apply", "-auto-approve")
    project.release(2)
    time.sleep(1)  # the engine's clock has no finer grain
    return project


def refusal(project):
    result = project.run("plan", "-no-color")
    assert result.returncode == 1
    return result.stderr


def flags(text, after):
    return [shlex.split(each)[0] for each in re.findall(rf"{after}.*\n +(-replace=.*)", text)]


def test_the_bare_engine_refuses_to_plan_over_a_loss_and_its_flags_work_in_a_shell(project):
    said = refusal(wire(project).fail())
    replacing, keeping = flags(said, "To replace it"), flags(said, "To keep it")
    assert len(replacing) == len(keeping) == len(KEYS) and "module" not in said.split("is stale")[-1]

    project.ok("apply", "-auto-approve", "-parallelism=1", *keeping)
    assert project.is_settled and not project.created

    project.release(3)
    time.sleep(1)
    project.fail().ok("apply", "-auto-approve", "-parallelism=1", *replacing)
    assert project.is_settled and project.created == STRANDED


def test_the_error_says_which_module_it_is_in(project):
    write(project.folder, {"app/main.tf": ONE})
    called = call("app", "count = 2", "release = count.index == 1 ? var.release : 1")
    result = wire(project, 'variable "release" {}\n' + called).fail().run("plan", "-no-color")
    (id_,) = re.findall(r"\[id=(\S+)\]", result.stderr)
    assert "such as module.app." in " ".join(result.stderr.split())
    assert re.search(rf"^module.app\[1\]\..*{id_}", result.stdout, re.MULTILINE)


@pytest.mark.parametrize("command", [("apply", "-auto-approve"), ("resume", "--auto-approve")])
def test_tfmend_pays_from_the_state_alone(project, command):
    wire(project).fail_with_only_a_log(log=None)
    project.ok("apply", "-auto-approve", "-target=terraform_data.gate")
    (project.folder / "terraform.tfstate.backup").unlink()

    report = project.report()
    assert {(each["verdict"], each["basis"]) for each in report["replacements"]} == {("at_risk", "proven")}
    assert len(report["replace"]) == len(KEYS) and "tfmend_" not in json.dumps(report)
    assert project.tfmend("ci").returncode == 3

    assert project.tfmend(*command).returncode == 0
    assert project.is_settled and project.created == STRANDED


def test_a_rename_does_not_hide_what_the_old_wire_shows(project):
    wire(project, ONE).fail_with_only_a_log(log=None)
    (project.folder / "terraform.tfstate.backup").unlink()
    moved = "moved {\n from = terraform_data.d\n to = terraform_data.e\n}\n"
    (project.folder / "main.tf").write_text(ONE.replace('"d" {', '"e" {') + moved)
    assert project.tfmend("check", "--fix").returncode == 0

    assert project.report()["replace"] == ["terraform_data.d"]
    applied = project.tfmend("apply", "-auto-approve", "-no-color")
    assert "terraform_data.e will be replaced" in applied.stdout and project.is_settled


def test_it_pays_in_a_module_that_is_about_to_move(project):
    write(project.folder, {"app/main.tf": ONE})
    root = 'variable "release" {}\n' + call("app", "release = var.release")
    wire(project, root).fail_with_only_a_log(log=None)
    moved = "moved {\n from = module.app\n to = module.web\n}\n"
    (project.folder / "main.tf").write_text(root.replace('module "app"', 'module "web"') + moved)
    project.ok("init")

    applied = project.tfmend("apply", "-auto-approve", "-no-color")
    assert "module.web.terraform_data.d will be replaced" in applied.stdout and project.is_settled


def test_the_wires_are_no_findings_and_no_obstacle_to_finishing(project):
    report = wire(project).fail().report()
    assert len(report["replace"]) == len(STRANDED) and "tfmend_" not in json.dumps(report)

    assert project.tfmend("resume", "--auto-approve").returncode == 0
    assert project.is_settled and project.created == STRANDED
    project.release(3)
    assert project.tfmend("apply", "-auto-approve").stderr == ""


def test_forgiving_resets_the_wire_for_everyone_and_only_once(project):
    old = wire(project, ONE).fail().value("d", "id")
    assert "tfmend apply --forgive" in project.tfmend("accept", "terraform_data.d").stderr

    assert project.tfmend("apply", "-auto-approve", "--forgive", "terraform_data.d").returncode == 0
    assert project.is_settled and project.value("d", "id") == old

    project.release(3)
    time.sleep(1)
    assert project.fail_with_only_a_log(log=None).report()["replace"] == ["terraform_data.d"]
    shutil.rmtree(project.folder / ".tfmend")
    project.tfmend("ci", "--taint")
    project.ok("apply", "-auto-approve")
    assert project.value("d", "id") != old


def test_an_id_that_the_plan_knows_to_stay_does_not_trip_it(project):
    same = block("time_static.d", 'rfc3339 = "2020-01-01T00:00:00Z"', watches="terraform_data.t", lifecycle=FIRST)
    wire(project.use_provider("time"), requiring("time") + SOURCE + same).ok("apply", "-auto-approve")
    assert project.is_settled


@pytest.mark.parametrize("engine", ["tofu"], indirect=True)
def test_a_block_that_is_switched_off_has_no_wires(project):
    off = block("d", watches="terraform_data.t", lifecycle=f"{FIRST}\nenabled = var.release > 1")
    assert "tfmend_" not in wire(project, SOURCE + off).ok("state", "list")
    assert project.ok("apply", "-auto-approve") and project.is_settled


def test_no_healthy_plan_is_refused_in_a_random_root(engine, tmp_path):
    outcome = run_wired(3, engine, tmp_path)
    assert outcome.problems == [] and outcome.counts["with wires"]
