"""The engine and its stand-in, each on a fresh copy of one root at the same path."""

import json
import os
import re
import shutil
import subprocess
import time
from typing import NamedTuple

import pexpect

from tests.support import environment

ROOT_MODULE = """
variable "v" { description = "What to release." }
variable "tags" {
  type    = map(number)
  default = {}
}
variable "step" { default = "true" }
resource "terraform_data" "a" { input = [var.v, path.cwd, var.tags] }
resource "terraform_data" "b" {
  triggers_replace = terraform_data.a.output
  provisioner "local-exec" { command = var.step }
}
resource "terraform_data" "c" {
  depends_on = [terraform_data.b]
  input      = var.v
}
check "small" {
  assert {
    condition     = var.v != "big"
    error_message = "This release is larger than any before it, which is worth a warning that is long enough to wrap."
  }
}
output "v" { value = terraform_data.c.output }
"""
_VARYING = re.compile(
    r'[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|"@timestamp":"[^"]*"|after \d+s|"elapsed_seconds":\d+|tfmend-'
)


class Outcome(NamedTuple):
    code: int
    stdout: list[str]
    files: dict[str, object]


class Twins:
    def __init__(self, top, engine):
        self.engine, self.folder, self._original = engine, top / "root", top / "original"
        self.stderr = ""
        self.folder.mkdir()
        (self.folder / "main.tf").write_text(ROOT_MODULE)
        (self.folder / "two.tfvars").write_text('v = "2"\ntags = { n = 1 }\n')
        (self.folder / "targets").write_text("terraform_data.a\n")
        for words in (
            "workspace new other",
            "workspace select default",
            "apply -auto-approve -var v=1",
            "plan -var v=2 -out=saved",
        ):
            assert piped(words.split())(engine, self.folder)[0] == 0
        self.folder.rename(self._original)

    def both(self, act):
        """`act` takes the program and the folder, and gives the exit code, stdout and stderr."""
        return self._one(act, self.engine), self._one(act, f"tfmend-{self.engine}")

    def _one(self, act, program):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self._original, self.folder)
        code, stdout, self.stderr = act(program, self.folder)
        files = (path for path in self.folder.rglob("*") if path.is_file() and ".tfmend" not in path.parts)
        return Outcome(code, _lines(stdout), {str(path.relative_to(self.folder)): _state(path) for path in files})


def _lines(text):
    """An engine lists planned changes in no fixed order, and says that it stops before or after the interrupt."""
    lines = _VARYING.sub("", text).replace("Stopping operation...\n", "").split("\n")
    places = [index for index, line in enumerate(lines) if '"type":"planned_change"' in line]
    for index, line in zip(places, sorted(lines[index] for index in places), strict=True):
        lines[index] = line
    return lines


def _state(path):
    if ".tfstate" not in path.name or not path.stat().st_size or "lock" in path.name:
        return None
    state = json.loads(_VARYING.sub("", path.read_text()))
    return state["resources"], state["outputs"]


def piped(words, stdin="", above=False, **env):
    def act(program, folder):
        options = {"cwd": folder.parent if above else folder, "env": environment(**env), "timeout": 120}
        result = subprocess.run([program, *words], input=stdin.encode(), capture_output=True, **options)
        return result.returncode, result.stdout.decode(), result.stderr.decode()

    return act


def in_bash(line):
    def act(program, folder):
        return piped(["-c", line, program])("bash", folder)

    return act


def on_terminal(words, *steps):
    """Each step is the text to wait for, and then the keys to press or the signal to send to that process alone."""

    def act(program, folder):
        options = {"cwd": folder, "env": environment(), "dimensions": (40, 120), "timeout": 120, "encoding": "utf-8"}
        child, shown = pexpect.spawn(shutil.which(program, path=options["env"]["PATH"]), words, **options), ""
        for text, answer in steps:
            child.expect_exact(text)
            shown += child.before + child.after
            child.send(answer) if isinstance(answer, str) else child.kill(answer)
        shown += child.read()
        child.close()
        return child.exitstatus, shown, ""

    return act


def signalled(words, number, to_group):
    """Once the step has made the file `started`."""

    def act(program, folder):
        options = {"cwd": folder, "env": environment(), "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen([program, *words], start_new_session=True, text=True, **options) as process:
            while not (folder / "started").exists() and process.poll() is None:
                time.sleep(0.05)
            time.sleep(0.3)  # for the engine to print that it began the step
            (os.killpg if to_group else os.kill)(process.pid, number)
            stdout, stderr = process.communicate(timeout=120)
        return process.returncode, stdout, stderr

    return act
