"""Today's values win, the failed plan's fill in, and no report or script holds one."""

import stat

import pytest

from tests.e2e.project import CONFIGURATION, STRANDED, Project
from tests.e2e.test_approval import edit, said
from tests.support import require
from tfmend.system.root.saved_plan import saved_plan

TOKEN_GATE = CONFIGURATION.replace("test ! -e ../fail", "test ! -e ../fail && test ${var.token} != expired")
LIMITS = 'variable "limits" { type = any }\nresource "terraform_data" "sized" { input = jsonencode(var.limits) }\n'


@pytest.mark.parametrize("where", ["environment", "file", "TF_CLI_ARGS_plan"])
def test_a_corrected_value_wins(project, where):
    project.deploy(TOKEN_GATE).fail("-var=token=expired")
    if where == "file":
        (project.folder / "fix.auto.tfvars.json").write_text('{"token": "fresh"}')
    else:
        project.env |= {"TF_VAR_token": "fresh"} if where == "environment" else {where: "-var token=fresh"}
    assert (project.recover().returncode, project.created) == (0, STRANDED)


def test_terragrunts_inputs_win_and_the_rest_fills_in(tmp_path):
    project = Project(tmp_path / "unit", require("terragrunt"))
    project.env |= {"TG_TF_PATH": require("terraform")}
    backend = f'terraform {{\nbackend "local" {{ path = "{tmp_path}/state" }}\n}}\n'
    (project.folder / "main.tf").write_text(TOKEN_GATE.replace("../", f"{tmp_path}/") + backend, encoding="utf-8")
    (project.folder / "terragrunt.hcl").write_text('inputs = { token = "first" }')
    project.ok("apply", "-auto-approve", "-var=release=1")
    project.beside("ledger").write_text("")
    edit(project, "first", "expired", "terragrunt.hcl")
    assert project.tfmend("apply", "-auto-approve", "-var=release=2").returncode == 1
    edit(project, "expired", "fresh", "terragrunt.hcl")
    assert (project.recover().returncode, project.created) == (0, STRANDED)


def test_a_value_that_fills_in_keeps_its_type(project):
    limits = '-var=limits={ cpu = 0.1, text = "0.1", more = [1e30, true, null] }'
    project.env["TF_CLI_ARGS_apply"] = f"'{limits}'"
    before = project.deploy(CONFIGURATION + LIMITS).value("sized")
    del project.env["TF_CLI_ARGS_apply"]
    assert (project.fail(limits).recover().returncode, project.value("sized")) == (0, before)


def test_an_ephemeral_variable_is_never_filled_in(project):
    needed = 'variable "key" {\nephemeral = true\ndefault = ""\nvalidation {\ncondition = var.key != ""\n'
    project.env["TF_VAR_key"] = "real"
    project.deploy(CONFIGURATION + needed + 'error_message = "It is needed."\n}\n}\n').fail()
    assert (project.recover().returncode, project.created) == (0, STRANDED)


def test_a_rejected_value_is_quoted_without_the_others(project):
    project.deploy(CONFIGURATION + 'variable "size" { default = "s" }\n').fail("-var=size=huge", "-var=token=hunter2")
    edit(project, '{ default = "s" }', '{\nvalidation {\ncondition = var.size != "huge"\nerror_message = "No."\n}\n}')
    failed = project.recover()
    assert (failed.returncode, "huge" in said(failed), "hunter2" in said(failed)) == (1, True, False)


def test_a_script_reads_each_var_from_a_private_file_as_the_engine_would_take_it(project):
    given = ["-var", 'limits={ a = [1, "CANARY"] }', '-var=token=CANARY "${x}" \\ é', "--var=release=2"]
    shown = 'resource "terraform_data" "shown" { input = var.token }\n'
    project.env["TF_VAR_limits"] = "{}"
    project.deploy(CONFIGURATION + LIMITS + shown).fail_with_only_a_log(*given)
    printed = [project.tfmend("commands", "--format", each, "--", *given) for each in ("script", "json", "atlantis")]
    assert "CANARY" not in "".join(map(said, printed))
    assert {stat.S_IMODE(each.stat().st_mode) for each in project.folder.glob(".tfmend/given.*/*")} == {0o600}
    assert (project.recover("--", *given).returncode, project.created) == (0, STRANDED)
    assert project.is_settled_with(*given)


def test_an_ephemeral_value_that_is_piped_in_reaches_the_apply(project):
    uses = 'provisioner "local-exec" {\ncommand = "echo $KEY > got"\nenvironment = { KEY = var.key }\n}'
    text = f'variable "key" {{ ephemeral = true }}\nresource "terraform_data" "a" {{\n{uses}\n}}\n'
    (project.folder / "main.tf").write_text(text)

    assert project.tfmend("apply", "-auto-approve", stdin="piped\n").returncode == 0
    assert (project.folder / "got").read_text() == "piped\n"

    guarded = project.tfmend("apply", "-auto-approve", "-replace=terraform_data.a", "-var=key=given")
    assert (guarded.returncode, guarded.stderr, (project.folder / "got").read_text()) == (0, "", "given\n")
    project.ok("plan", "-out=tfplan", "-var=key=given")
    assert saved_plan(project.folder / "tfplan", None).plan.has_ephemeral_variables
