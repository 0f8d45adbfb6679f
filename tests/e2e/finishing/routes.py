"""The two ways in which tfmend finishes a failed plan."""

import shutil
from subprocess import CompletedProcess

from tests.e2e.faults.routes import ApplyRoute, Route, each_with

RETRIES = ("--retry", "3", "--retry-wait", "0")


class _Resuming(Route):
    def recover(self, report: dict, include: list[str], forgive: list[str], allow: list[str]) -> CompletedProcess[str]:
        if forgive:
            self._tfmend("accept", ".", *forgive, *self.evidence)
        handled = each_with("--handled", ["orphans", "deposed"])
        return self._resume(*handled, *each_with("--include", include), *each_with("--allow", allow))

    def _resume(self, *args: str) -> CompletedProcess[str]:
        argv = ("tfmend", "resume", "--engine", self.workspace.engine, *self.evidence, "--auto-approve", *args)
        return self.workspace.run(*argv, log=self._next_log())


class PipelineRoute(_Resuming):
    """`resume --plan` is the apply step, and each re-run has nothing but the approved plan."""

    def first_run(self, plan_args: list[str], style: list[str]) -> CompletedProcess[str]:
        self.workspace.run(self.workspace.engine, "plan", "-out=tfplan", *plan_args)
        self.evidence = ["--plan", "tfplan"]
        return self._resume()

    def analyze(self) -> dict:
        shutil.rmtree(self.workspace.folder / ".tfmend", ignore_errors=True)
        return super().analyze()


class RetryRoute(_Resuming, ApplyRoute):
    """`tfmend apply --retry` goes as far as it may, and a person runs `resume` for the rest."""

    def first_run(self, plan_args: list[str], style: list[str]) -> CompletedProcess[str]:
        return self._apply(*RETRIES, *plan_args, *style)
