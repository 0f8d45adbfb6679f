"""One seed: an update fails and is saved, one of the routes recovers, and the real objects are compared."""

import shutil
from pathlib import Path
from subprocess import CompletedProcess

from tests.e2e.faults.cloud import SAVED_KINDS, Fault
from tests.e2e.faults.configs import generate
from tests.e2e.faults.routes import ApplyRoute, ScriptRoute, each_with
from tests.e2e.faults.scenario import Outcome, Scenario, run_scenario
from tests.e2e.faults.workspace import Change, Workspace
from tests.e2e.finishing.routes import PipelineRoute, RetryRoute

TOTALS = ("silent updates", "rewinds")
_CHANGES = (("secret",), ("secret",), ("secret", "size"), ("size",))


class _Script(ScriptRoute):
    def recover(self, report: dict, include: list[str], forgive: list[str], allow: list[str]) -> CompletedProcess[str]:
        return super().recover({"replace": report["replace"] or report.get("updates")}, include, forgive, allow)


class _RerunAfterCi(ScriptRoute):
    """`ci` writes the debts into the state, and the re-run has the bare engine and a fresh disk."""

    def recover(self, report: dict, include: list[str], forgive: list[str], allow: list[str]) -> CompletedProcess[str]:
        workspace = self.workspace
        self.reports.append(self._logged("tfmend", "ci", *self.evidence, "--rewind", "--taint").stdout)
        shutil.rmtree(workspace.folder / ".tfmend", ignore_errors=True)
        self.evidence = []
        replace = (f"-replace={each}" for each in include)
        return self._logged(workspace.engine, "apply", "-auto-approve", "-parallelism=1", *replace)


class _ApplyWithRewind(ApplyRoute):
    def recover(self, report: dict, include: list[str], forgive: list[str], allow: list[str]) -> CompletedProcess[str]:
        return self._apply("--rewind", *each_with("--include", include), *each_with("--forgive", forgive))


class _ResumeAfterAGreenApply(RetryRoute):
    first_run = ApplyRoute.first_run


_ROUTES = (_Script, _RerunAfterCi, _ApplyWithRewind, _ResumeAfterAGreenApply, RetryRoute, PipelineRoute)


def run_update(seed: int, engine: str, folder: Path) -> Outcome:
    outcome = run_scenario(seed, engine, folder, _FailedUpdate)
    outcome.counts["rewinds"] = (folder / "transcript.txt").read_text(encoding="utf-8").count("tfmend: Rewound")
    return outcome


class _FailedUpdate(Scenario):
    def __init__(self, seed: int, workspace: Workspace) -> None:
        super().__init__(seed, workspace)
        self.route = _ROUTES[seed // 2 % len(_ROUTES)](workspace)
        self.outcome.story = [workspace.engine, type(self.route).__name__]
        self.cloud.unreadable = ("secret",)

    def play(self) -> None:
        self.fail(generate(self.rng, _CHANGES))
        if isinstance(self.route, _ResumeAfterAGreenApply):
            self._attempt(lambda: ApplyRoute.recover(self.route, {"replace": []}, [], [], []), None)
        self._recover([], None)
        self._judge()
        real = {each["name"]: each for each in self.cloud.objects.values()}
        for change in self.whole:
            if stale := [name for name in ("size", "zone", "secret") if real[change.name][name] != change.after[name]]:
                self.outcome.missed.append(f"the update of {stale} in {change.address}")

    def _plan_args(self, changes: list[Change], triggers: set[str]) -> list[str]:
        return []

    def _first_fault(self, changes: list[Change]) -> Fault:
        real = {each["name"]: each for each in self.cloud.objects.values()}
        updates = [each for each in changes if each.actions == ["update"]]
        rotations = [each for each in updates if each.after["secret"] != real[each.name]["secret"]]
        hit, kind = self.rng.choice(rotations or updates), self.rng.choice(SAVED_KINDS)
        self.outcome.counts["silent updates"] = bool(rotations) and kind != "done_and_saved"
        return Fault("update", kind, hit.name)
