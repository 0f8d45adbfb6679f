"""One folder serves several states, and keeps only what it needs."""

import json
import re

from tests.e2e.project import CONFIGURATION, STRANDED, resource
from tests.e2e.test_apply import failing
from tests.support import environment, require, tfmend
from tests.system.test_store_migration import format_1


def test_a_failure_in_one_backend_does_not_touch_another(project):
    (project.folder / "main.tf").write_text(CONFIGURATION + 'terraform {\n  backend "local" {}\n}\n', encoding="utf-8")
    project.release(1)
    for name in ("one", "two"):
        project.ok("init", "-reconfigure", f"-backend-config=path=../{name}.tfstate")
        project.ok("apply", "-auto-approve")
    project.release(2)
    failing(project, "-auto-approve")

    project.ok("init", "-reconfigure", "-backend-config=path=../one.tfstate")
    assert "-replace" not in project.tfmend("apply", "-auto-approve").stderr
    project.ok("init", "-reconfigure", "-backend-config=path=../two.tfstate")
    project.beside("ledger").write_text("")
    assert (project.tfmend("apply", "-auto-approve").returncode, project.created) == (0, STRANDED)


def test_a_plan_that_the_engine_refuses_is_not_kept(project):
    project.deploy().ok("plan", "-out=../stale")
    project.ok("apply", "-auto-approve")

    assert (project.tfmend("apply", "../stale").returncode, project.kept) == (1, [])


def test_a_failure_that_owes_nothing_keeps_its_plan_until_that_is_finished(project):
    message = 'error_message = "bad ${nonsensitive(var.token)}"'
    check = f'lifecycle {{\npostcondition {{\ncondition = self.id == ""\n{message}\n}}\n}}'
    (project.folder / "main.tf").write_text('variable "token" { sensitive = true }' + resource("first", check))

    assert project.tfmend("apply", "-auto-approve", "-var=token=open-sesame").returncode == 1
    found = project.report()
    assert ([each["cause"] for each in found["failures"]], found["retry_is_safe"]) == (["condition"], True)
    assert ("open-sesame" in json.dumps(found), "plan" in project.kept) == (False, True)

    (project.folder / "main.tf").write_text(resource("first"))
    assert (project.tfmend("apply", "-auto-approve").returncode, project.report()["failures"]) == (0, [])
    assert "plan" not in project.kept


def test_the_debts_in_a_format_1_folder_are_paid_once(tmp_path):
    folder, env = format_1(tmp_path), environment(TFMEND_ENGINE=require("terraform"))

    result = tfmend("apply", "-auto-approve", "-no-color", cwd=folder, env=env)

    assert re.findall(r'worker\["(.)"\]: Creating', result.stdout) in (["b", "c"], ["c", "b"])
    assert (tfmend("ci", cwd=folder, env=env).returncode, (folder / ".tfmend/default").exists()) == (0, False)
