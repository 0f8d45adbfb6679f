"""A real root module on terraform_data, whose provisioners keep a ledger of every create."""

import json
import shlex
import shutil
from collections import Counter
from functools import cached_property
from pathlib import Path

from tests.support import environment, require, run, tfmend
from tfmend.read.engines import EngineVersion

KEYS = ["plain", 'say "hi"', "it's $HOME", "${x}: é"]
WORKERS = [f"worker {key}" for key in KEYS]
STRANDED = Counter([*WORKERS, "announce"])


def resource(name, body="", label=None):
    return f"""
resource "terraform_data" "{name}" {{
  {body}
  provisioner "local-exec" {{
    command     = "printf '%s\\\\n' \\"$LABEL\\" >> ../ledger"
    environment = {{ LABEL = "{label or name}" }}
  }}
}}
"""


def requiring(provider):
    return f'terraform {{\nrequired_providers {{\n{provider} = {{ source = "example.com/tests/{provider}" }}\n}}\n}}\n'


def triggered_by(trigger):
    return f"\nlifecycle {{\ncreate_before_destroy = true\nreplace_triggered_by = [terraform_data.{trigger}]\n}}"


CONFIGURATION = (
    """
variable "release" { type = number }
variable "token" {
  default   = "none"
  sensitive = true
}
resource "terraform_data" "settings" { input = var.release }
resource "terraform_data" "gate" {
  triggers_replace = terraform_data.settings.output
  provisioner "local-exec" {
    command = "if test -e ../hang; then touch ../hanging; sleep 60; fi; test ! -e ../fail"
  }
}
"""
    + resource(
        "worker",
        f"for_each = toset({json.dumps(KEYS).replace('${', '$${')})\ndepends_on = [terraform_data.gate]"
        + triggered_by("settings"),
        "worker ${each.key}",
    )
    + resource("announce", triggered_by("worker"))
    + resource("bystander", "depends_on = [terraform_data.settings]")
)


class Project:
    def __init__(self, folder, engine):
        self.folder, self.engine = folder, engine
        self.env = environment(TFMEND_ENGINE=engine)
        folder.mkdir(parents=True)

    def use_provider(self, name):
        """One of conda-forge's, which lie beside the engine."""
        prefix = Path(shutil.which(self.engine)).resolve().parent.parent
        found = next(prefix.glob(f"plugins/*/hashicorp/{name}/*/*"), None) or require(f"terraform-provider-{name}")
        link = self.beside("mirror") / "example.com" / "tests" / name / found.parent.name / found.name
        link.parent.mkdir(parents=True)
        link.symlink_to(found)
        self.env |= {"TF_CLI_ARGS_init": shlex.quote(f"-plugin-dir={self.beside('mirror')}")}
        return self

    def deploy(self, configuration=CONFIGURATION, workspace=None):
        """Apply release 1, and leave release 2 to come."""
        (self.folder / "main.tf").write_text(configuration, encoding="utf-8")
        self.release(1)
        self.ok("init")
        if workspace:
            self.ok("workspace", "new", workspace)
        self.ok("apply", "-auto-approve")
        self.release(2)
        self.beside("ledger").write_text("")
        return self

    @cached_property
    def version(self):
        return EngineVersion(version=json.loads(self.ok("version", "-json"))["terraform_version"]).numbers

    def release(self, number):
        (self.folder / "terraform.tfvars").write_text(f"release = {number}\n")

    def beside(self, name):
        return self.folder.parent / name

    def fail(self, *plan_args, style=()):
        """A saved plan whose apply stops at the gate. Leaves tfplan and apply.log."""
        self.ok("plan", "-out=tfplan", *plan_args)
        self.beside("fail").touch()
        variables = [each for each in plan_args if each.startswith("-var") and self.version >= (1, 11)]  # or it refuses
        result = self.run("apply", *style, *variables, "tfplan")
        self.beside("fail").unlink()
        assert result.returncode == 1 and "provisioner error" in result.stdout + result.stderr
        (self.folder / "apply.log").write_text(result.stdout + result.stderr, encoding="utf-8")
        return self

    def fail_with_only_a_log(self, *args, log="apply.log"):
        """With `log=None`, it leaves nothing."""
        self.beside("fail").touch()
        result = self.run("apply", "-auto-approve", *args)
        self.beside("fail").unlink()
        assert result.returncode == 1 and "provisioner error" in result.stderr
        if log:
            (self.folder / log).write_text(result.stdout + result.stderr, encoding="utf-8")
        return self

    def run(self, *args):
        return run(self.engine, *args, cwd=self.folder, env=self.env)

    def ok(self, *args):
        result = self.run(*args)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def tfmend(self, *args, stdin=""):
        return tfmend(*args, cwd=self.folder, env=self.env, stdin=stdin)

    def report(self, *args):
        result = self.tfmend("analyze", "--format", "json", *args)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def recover(self, *args, shell=("sh",)):
        """Pipe the script to a shell in another folder."""
        printed = self.tfmend("commands", "--apply", *args)
        assert printed.returncode == 0, printed.stderr
        return run(*shell, stdin=printed.stdout, cwd=self.folder.parent, env=self.env)

    @property
    def created(self):
        return Counter(self.beside("ledger").read_text(encoding="utf-8").splitlines())

    @property
    def is_settled(self):
        return self.run("plan", "-detailed-exitcode").returncode == 0

    def is_settled_with(self, *args, workspace="default"):
        env = self.env | {"TF_WORKSPACE": workspace}
        return run(self.engine, "plan", "-detailed-exitcode", *args, cwd=self.folder, env=env).returncode == 0

    def value(self, name, attribute="input"):
        resources = json.loads(self.ok("show", "-json"))["values"]["root_module"]["resources"]
        return next(
            each["values"][attribute] for each in resources if each["name"] == name and "deposed_key" not in each
        )

    def sh(self, script):
        return run("sh", stdin=script, cwd=self.folder.parent, env=self.env)

    @property
    def kept(self):
        return sorted(
            path.name
            for path in (self.folder / ".tfmend").rglob("*")
            if path.is_file() and not path.name.startswith("lock.")
        )
