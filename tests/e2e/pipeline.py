"""Jobs on throwaway runners: each gets a fresh checkout, and they share only a backend."""

import os
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from tests.e2e.faults.workspace import family
from tests.e2e.project import resource, triggered_by
from tests.support import environment, run

OWED = Counter(["worker", "announce"])
CONFIGURATION = (
    """
terraform {
  backend "http" {}
}
variable "release" { type = number }
resource "terraform_data" "settings" { input = var.release }
resource "terraform_data" "gate" {
  triggers_replace = terraform_data.settings.output
  provisioner "local-exec" {
    command = "if test -e ../hang; then touch ../hanging; exec sleep 60; fi; test ! -e ../fail"
  }
}
"""
    + resource("worker", "depends_on = [terraform_data.gate]" + triggered_by("settings"))
    + resource("announce", triggered_by("worker"))
    + resource("bystander", "depends_on = [terraform_data.settings]")
)


class Fault(Enum):
    NONE = auto()
    FAILURE = auto()
    CANCEL_OF_THE_STEP = auto()
    """SIGINT to the step's own process."""
    CANCEL_OF_THE_GROUP = auto()
    CANCEL_OF_EVERY_PROCESS = auto()
    """SIGINT to its process group."""


class Step(NamedTuple):
    argv: tuple
    always: bool = False
    folder: str = "."
    env: dict | None = None


class Pipeline:
    def __init__(self, top, backend):
        self.top, self.backend = top, backend
        self.env = environment(**backend.env, TF_VAR_release="2", PLAN_KEY="made up for these tests, and long enough")
        self.checkout = top / "checkout"
        self.output, self.artifacts = "", {}

    def check_out(self):
        shutil.rmtree(self.checkout, ignore_errors=True)
        (self.checkout / "infra").mkdir(parents=True)
        (self.checkout / "infra" / "main.tf").write_text(CONFIGURATION.replace("../", f"{self.top}/"))
        for name, content in self.artifacts.items():
            (self.checkout / name).write_bytes(content)
        return self.checkout

    def deploy(self):
        folder = self.check_out() / "infra"
        for command in (("init",), ("apply", "-auto-approve", "-var=release=1")):
            assert run("terraform", *command, cwd=folder, env=self.env).returncode == 0
        self.take_ledger()

    def upload_the_plan(self):
        """The encrypted one, where the recipe makes that."""
        name = max(path.name for path in self.checkout.glob("infra/tfplan*"))
        self.artifacts[f"infra/{name}"] = (self.checkout / "infra" / name).read_bytes()

    def take_ledger(self):
        ledger = self.top / "ledger"
        created = Counter(ledger.read_text().splitlines() if ledger.exists() else ())
        ledger.unlink(missing_ok=True)
        return created

    def job(self, steps, fault=Fault.NONE):
        """The exit code of each step that ran."""
        self.check_out()
        if fault is not Fault.NONE:
            (self.top / ("fail" if fault is Fault.FAILURE else "hang")).touch()
        codes, self.output = [], ""
        for step in steps:
            if step.always or not any(codes):
                codes.append(self._run(step, fault))
        for name in ("fail", "hang"):
            (self.top / name).unlink(missing_ok=True)
        return codes

    def _run(self, step, fault):
        log, hanging = self.top / "step.log", self.top / "hanging"
        # As on a runner, a step ends when its output is closed.
        with log.open("w") as stream, subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=stream) as reader:
            process = subprocess.Popen(
                step.argv,
                cwd=self.checkout / step.folder,
                env=self.env | (step.env or {}),
                stdin=subprocess.DEVNULL,
                stdout=reader.stdin,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
            )
            while process.poll() is None:
                if hanging.exists():
                    hanging.unlink()
                    _cancel(process.pid, fault)
                time.sleep(0.05)
        self.output += log.read_text()
        return process.returncode


def _cancel(step, fault):
    if fault is not Fault.CANCEL_OF_EVERY_PROCESS:
        (os.kill if fault is Fault.CANCEL_OF_THE_STEP else os.killpg)(step, signal.SIGINT)
        return
    for pid in family(step):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
