"""Terragrunt with the stand-in as its engine, and `tfmend apply` with Terragrunt as its own."""

import json
import shutil
from collections import Counter

import pytest

from tests.e2e.project import CONFIGURATION, STRANDED
from tests.support import environment, require, run, tfmend

NEVER_FAILS = 'resource "terraform_data" "other" {}\n'


class Stack:
    """`app` takes its module from elsewhere, and both keep their state in Terragrunt's cache."""

    def __init__(self, top, **env):
        self.top, self.env = top, environment(TG_NON_INTERACTIVE="true", **env)
        self.live, self.app = top / "live", top / "live" / "app"
        for folder in (top / "modules" / "app", self.app, self.live / "other"):
            folder.mkdir(parents=True)
        (top / "modules" / "app" / "main.tf").write_text(CONFIGURATION.replace("../", f"{top}/"), encoding="utf-8")
        (self.live / "other" / "main.tf").write_text(NEVER_FAILS)
        (self.live / "other" / "terragrunt.hcl").touch()
        self.release(1)

    def release(self, number, more=""):
        source = 'terraform { source = "../../modules//app" }'
        (self.app / "terragrunt.hcl").write_text(f"{source}\ninputs = {{ release = {number} }}\n{more}\n")

    def lose(self, *apply, cwd, more=""):
        self.release(1, more)
        first = run(*apply, cwd=cwd, env=self.env)
        assert first.returncode == 0, first.stderr
        self.release(2, more)
        (self.top / "ledger").write_text("")
        (self.top / "fail").touch()
        failed = run(*apply, cwd=cwd, env=self.env)
        (self.top / "fail").unlink()
        assert failed.returncode == 1 and "not guarded" not in failed.stderr
        assert [path.parent for path in self.top.rglob(".tfmend") if any(path.glob("*/run-*"))] == [self.app]
        return failed

    @property
    def created(self):
        return Counter((self.top / "ledger").read_text(encoding="utf-8").splitlines())


@pytest.fixture(autouse=True)
def _terragrunt():
    require("terragrunt")


def test_each_unit_is_guarded_apart_and_its_store_is_in_the_users_folder(engine, tmp_path):
    stack, apply = Stack(tmp_path, TG_TF_PATH=f"tfmend-{engine}"), ("terragrunt", "run", "--all", "apply")
    stack.lose(*apply, cwd=stack.live)

    report = json.loads(tfmend("analyze", "--format", "json", cwd=stack.app, env=stack.env).stdout)
    assert len(report["replace"]) == 5
    assert run(*apply, cwd=stack.live, env=stack.env).returncode == 0
    assert (stack.created, tfmend("ci", cwd=stack.app, env=stack.env).returncode) == (STRANDED, 0)


def test_a_script_goes_through_terragrunt_and_the_stand_in_once(tmp_path):
    stack = Stack(tmp_path, TG_TF_PATH=f"tfmend-{require('tofu')}")
    stack.lose("terragrunt", "apply", "-auto-approve", cwd=stack.app)

    script = tfmend("commands", "--apply", cwd=stack.app, env=stack.env).stdout
    result = run("sh", stdin=script, cwd=stack.app, env=stack.env)
    assert (result.returncode, stack.created, "Adding" in result.stderr) == (0, STRANDED, False), result.stderr


def test_tfmend_apply_passes_terragrunts_flags_on(tmp_path):
    stack = Stack(tmp_path, TG_DOWNLOAD_DIR=str(tmp_path / "downloads"))
    apply = ("tfmend", "apply", "--all", "--log-level", "warn", "--tf-path", require("terraform"), "-no-color")
    failed = stack.lose(*apply, cwd=stack.live)

    assert "Terraform will perform" in failed.stdout
    assert (run(*apply, cwd=stack.live, env=stack.env).returncode, stack.created) == (0, STRANDED)


@pytest.mark.parametrize("as_path", [False, True])
def test_the_units_own_choice_of_engine_holds(tmp_path, as_path):
    stack, binary = Stack(tmp_path), shutil.which(require("terraform")) if as_path else "terraform"
    apply = ("tfmend", "apply", "--taint", "-auto-approve")
    failed = stack.lose(*apply, cwd=stack.app, more=f'terraform_binary = "{binary}"')

    assert ("Terraform will perform" in failed.stdout, "Tainted 5" in failed.stderr) == (True, True)
