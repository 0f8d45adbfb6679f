"""The stand-in and `tfmend plan` while something is owed, and how the real engine is found."""

import json
import os
import shutil
import signal
from pathlib import Path

import pexpect
import pytest

from tests.e2e.project import CONFIGURATION, STRANDED, Project
from tests.e2e.test_apply import ENCRYPTION, failing, wait_for
from tests.support import SCRIPTS, TFMEND, environment, require, run


def stand_in(project, *args, **env):
    return run(f"tfmend-{project.engine}", *args, cwd=project.folder, env=project.env | env)


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_a_reviewed_plan_holds_the_debts_and_nothing_else_gets_past_them(project):
    failing(project.deploy(), "-auto-approve")

    preview = stand_in(project, "plan", "-no-color", "-detailed-exitcode")
    assert (preview.returncode, "6 to add" in preview.stdout, ".tfmend" in preview.stdout) == (2, True, False)
    refused = stand_in(project, "apply", "-auto-approve", "-from-a-later-release=secret")
    assert (refused.returncode, refused.stdout, "5 replacements unfinished" in refused.stderr) == (1, "", True)
    assert "secret" not in refused.stderr

    chdir = f"-chdir={project.folder.name}"
    assert run(TFMEND, chdir, "plan", "-out=reviewed", cwd=project.folder.parent, env=project.env).returncode == 0
    assert (stand_in(project, "apply", "reviewed").returncode, project.created) == (0, STRANDED)


def test_taint_from_the_environment(project):
    project.deploy().beside("fail").touch()
    failed = stand_in(project, "apply", TFMEND_TAINT="1", TF_CLI_ARGS="-auto-approve")
    project.beside("fail").unlink()
    project.ok("apply", "-auto-approve")
    assert (failed.returncode, project.created) == (1, STRANDED)


def test_a_closed_terminal_stops_the_engine_gracefully(project):
    project.deploy().beside("hang").touch()
    child = pexpect.spawn(TFMEND, ["apply", "-auto-approve"], cwd=project.folder, env=project.env)
    wait_for(project.beside("hanging").exists)
    os.killpg(child.pid, signal.SIGHUP)
    child.expect(pexpect.EOF, timeout=120)
    project.beside("hang").unlink()

    log = next(project.folder.glob(".tfmend/*/run-*/stdout.log")).read_text()
    assert (child.wait(), log.count("Interrupt received"), len(project.report()["replace"])) == (1, 1, 5)


@pytest.mark.parametrize("how", ["link", "copy", "script", "TFMEND_ENGINE"])
def test_the_stand_in_never_takes_itself_for_the_engine(tmp_path, how):
    own, alias = Path(SCRIPTS, "tfmend-terraform"), tmp_path / require("terraform")
    env = environment()
    env["PATH"] = f"{tmp_path}{os.pathsep}{env['PATH']}"
    if how == "script":
        script(alias, 'exec tfmend-terraform "$@"')
    elif how == "copy":
        shutil.copy(own, alias)
    else:
        alias.symlink_to(own)
        env |= {how: str(alias)} if how != "link" else {}
    (tmp_path / "main.tf").write_text('resource "terraform_data" "a" {}')

    for program in ([alias], [TFMEND]):
        result = run(*program, "apply", "-auto-approve", cwd=tmp_path, env=env)
        assert (result.returncode, result.stdout.count("Apply complete"), result.stderr) == (0, 1, "")
    alone = run(alias, "version", env=env | {"PATH": f"{tmp_path}{os.pathsep}{SCRIPTS}"})
    assert (alone.returncode, "only tfmend's stand-in" in alone.stderr) == (1, True)


def test_a_hidden_way_back_to_the_stand_in_ends(tmp_path):
    script(tmp_path / "terraform", 'exec "$NEXT" "$@"')
    env = environment(NEXT="tfmend-terraform") | {"PATH": f"{tmp_path}{os.pathsep}{SCRIPTS}"}
    result = run("tfmend-terraform", "version", env=env)
    assert (result.returncode, "leads back to tfmend" in result.stderr) == (1, True)


def test_passing_a_command_on_imports_next_to_nothing():
    result = run(f"tfmend-{require('tofu')}", "version", env=environment(PYTHONPROFILEIMPORTTIME="1"))
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "tfmend.system.programs" in imported and imported.isdisjoint(("typer", "subprocess", "dataclasses"))


def test_a_remote_run_goes_to_the_engine_unless_something_is_owed(tmp_path):
    """The engine here only says how it was called, and serves the state that a real one left."""
    project = Project(tmp_path / "infra", require("terraform")).deploy()
    project.env["TFMEND_NOTE"] = "none"
    failing(project, "-auto-approve")
    (project.folder / ".terraform").mkdir(exist_ok=True)
    backend = {"version": 3, "backend": {"type": "cloud", "config": {"hostname": "localhost"}}}
    (project.folder / ".terraform" / "terraform.tfstate").write_text(json.dumps(backend, indent=2))
    script(engine := tmp_path / "engine", 'if [ "$1" = state ]; then cat terraform.tfstate; else echo "ran $*"; fi')

    refused = stand_in(project, "apply", "-auto-approve", TFMEND_ENGINE=str(engine))
    assert (refused.returncode, refused.stdout, "HCP Terraform" in refused.stderr) == (1, "", True)
    shutil.rmtree(project.folder / ".tfmend")
    passed = stand_in(project, "apply", "-auto-approve", TFMEND_ENGINE=str(engine))
    assert (passed.returncode, passed.stdout, "not guarded" in passed.stderr) == (0, "ran apply -auto-approve\n", True)


EARLY_VARIABLES = (
    'variable "passphrase" { sensitive = true }\nvariable "stage" {}\n'
    + ENCRYPTION.replace('"made up for this test alone"', "var.passphrase")
    + 'terraform {\n  backend "local" { path = "../${var.stage}.tfstate" }\n}\n'
)


@pytest.mark.parametrize("route", ["apply", "taint", "script"])
def test_variables_in_backend_and_encryption_blocks(tmp_path, route):
    project, variables = Project(tmp_path / "infra", require("tofu")), ["-var-file=prod.tfvars", "-var", "stage=prod"]
    (project.folder / "main.tf").write_text(CONFIGURATION + EARLY_VARIABLES, encoding="utf-8")
    (project.folder / "prod.tfvars").write_text('passphrase = "made up for this test alone"\n')
    project.release(1)
    project.ok("init", *variables)
    project.ok("apply", "-auto-approve", *variables)
    project.release(2)
    project.beside("ledger").write_text("")
    failed = failing(project, "-auto-approve", *variables, *["--taint"] * (route == "taint"))
    assert "5 replacements" in failed.stderr or "Tainted 5" in failed.stderr

    if route == "script":
        paid = project.recover("--", *variables)
    else:
        paid = (project.tfmend if route == "apply" else project.run)("apply", "-auto-approve", *variables)
    assert (paid.returncode, project.created) == (0, STRANDED), paid.stderr
    assert project.report("--var-file", "prod.tfvars", "--var", "stage=prod")["replace"] == []


def test_ctrl_c_at_the_question_counts_where_a_shell_had_it_ignored(project):
    command = f"trap '' INT; exec tfmend-{project.deploy().engine} apply"
    child = pexpect.spawn("sh", ["-c", command], cwd=project.folder, env=project.env, timeout=120)
    child.expect("Enter a value")
    child.sendintr()
    child.read()
    child.close()
    assert (child.exitstatus, project.created) == (1, {})
