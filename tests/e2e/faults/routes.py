"""The two ways in which an operator gets through a failed apply with tfmend."""

import json
from collections.abc import Sequence
from subprocess import CompletedProcess

from tests.e2e.faults.workspace import Workspace


def each_with(flag: str, values: list[str]) -> list[str]:
    return [word for value in values for word in (flag, value)]


class Route:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.evidence: list[str] = []
        self.reports: list[str] = []  # all that tfmend said in its own words
        self._runs = 0

    def analyze(self) -> dict:
        return json.loads(self._tfmend("analyze", *self.evidence, "--format", "json"))

    def _tfmend(self, *args: str) -> str:
        result = self.workspace.run("tfmend", *args)
        self.reports.append(result.stdout + result.stderr)
        return result.stdout

    def _next_log(self) -> str:
        self._runs += 1
        return f"../run-{self._runs}.log"


class ScriptRoute(Route):
    """The plain engine fails. Then `tfmend commands` is piped to sh."""

    def first_run(self, plan_args: list[str], style: list[str]) -> CompletedProcess[str]:
        self.workspace.run(self.workspace.engine, "plan", "-out=tfplan", *plan_args)
        self.evidence = ["--plan", "tfplan"]
        return self._logged(self.workspace.engine, "apply", *style, "tfplan")

    def recover(self, report: dict, include: list[str], forgive: list[str], allow: list[str]) -> CompletedProcess[str]:
        flags = [
            *each_with("--handled", ["orphans", "deposed"]),
            *each_with("--include", include),
            *each_with("--allow", allow),
        ]
        script = self._tfmend("commands", *self.evidence, "--apply", *flags)
        if report["replace"] or include:
            return self._logged("sh", stdin=script)
        return self._logged(self.workspace.engine, "apply", "-auto-approve")

    def _logged(self, *argv: str, stdin: str = "") -> CompletedProcess[str]:
        log = self._next_log()
        self.evidence += ["--log", log]
        return self.workspace.run(*argv, stdin=stdin, log=log)


class ApplyRoute(Route):
    """`tfmend apply` runs every apply, and keeps its own evidence."""

    _own_flags: Sequence[str] = ()

    def first_run(self, plan_args: list[str], style: list[str]) -> CompletedProcess[str]:
        self._own_flags = plan_args
        return self._apply(*plan_args, *(flag for flag in style if flag != "-json"))

    def recover(self, report: dict, include: list[str], forgive: list[str], allow: list[str]) -> CompletedProcess[str]:
        """tfmend does not repeat the operator's own -replace, so they pass it again if the report calls it lost."""
        again = [flag for address in report["replace"] if (flag := f"-replace={address}") in self._own_flags]
        return self._apply(*again, *each_with("--include", include), *each_with("--forgive", forgive))

    def _apply(self, *args: str) -> CompletedProcess[str]:
        argv = ("tfmend", "apply", "--engine", self.workspace.engine, "-auto-approve", *args)
        return self.workspace.run(*argv, log=self._next_log())
