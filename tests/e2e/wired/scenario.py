"""One seed: a release fails, and the operator adds each flag that the engine's refusal names."""

import json
import re
import time
from functools import partial
from pathlib import Path

from tests.e2e.faults.cloud import Fault
from tests.e2e.faults.configs import generate
from tests.e2e.faults.routes import ScriptRoute
from tests.e2e.faults.scenario import Outcome, Scenario, run_scenario
from tests.e2e.faults.workspace import Change, StepFailed, Workspace
from tfmend.read.address import parse_address

KINDS = ("error", "Ctrl-C", "kill", "target")
TOTALS = (
    *("seeds", "with wires", "healthy plans", "refused plans"),
    *(f"{kind}: {what}" for kind in KINDS for what in ("lost", "brought back", "missed, id is a name")),
)
_FILE = "tfmend_tripwires.tf"


def run_wired(seed: int, engine: str, folder: Path) -> Outcome:
    return run_scenario(seed, engine, folder, _Wired)


class _Wired(Scenario):
    def __init__(self, seed: int, workspace: Workspace) -> None:
        super().__init__(seed, workspace)
        self.route, self.kind = ScriptRoute(workspace), "target"

    def play(self) -> None:
        self.fail(generate(self.rng))
        counts, kind = self.outcome.counts, "target" if self.targeted else self.kind
        unpaid = {self.addresses[name] for name in self.audit.unpaid}
        lost = unpaid - self._replaced_without_wires()
        stale = self._refused()
        self.outcome.needless += sorted(stale - lost)
        self._attempt(partial(self._apply, *(f"-replace={each}" for each in stale)), None)
        missed = lost & {self.addresses[name] for name in self.audit.unpaid}
        counts[f"{kind}: lost"], counts[f"{kind}: brought back"] = len(lost), len(lost - missed)
        counts[f"{kind}: missed, id is a name"] = sum("faulty_bucket" in each for each in missed)
        for release in (self.rng.choice((1, 3)), None):  # a rollback or a new release, and then nothing
            self.workspace.write({"terraform.tfvars": f"release = {release}\n"} if release else {})
            self.outcome.needless += sorted(self._refused())
            self._apply()

    def _between_the_releases(self) -> None:
        workspace, made = self.workspace, len(self.cloud.ledger)
        workspace.run("tfmend", "check", "--fix")
        self._apply("-var=release=1")
        if self.cloud.ledger[made:]:
            raise StepFailed("adding the wires changed an object")
        self.outcome.counts["with wires"] = any(workspace.folder.rglob(_FILE))
        time.sleep(1)  # the engine's clock has no finer grain

    def _first_fault(self, changes: list[Change]) -> Fault:
        fault = super()._first_fault(changes)
        self.kind = {"sigint": "Ctrl-C", "sigkill": "kill"}.get(fault.kind.partition("_")[0], "error")
        return fault

    def _apply(self, *flags: str):
        return self.workspace.run(self.workspace.engine, "apply", "-auto-approve", "-parallelism=1", *flags)

    def _replaced_without_wires(self) -> set[str]:
        files = {path: path.read_bytes() for path in self.workspace.folder.rglob(_FILE)}
        for path in files:
            path.unlink()
        found = {each.address for each in self.workspace.plan() if "create" in each.actions}
        for path, text in files.items():
            path.write_bytes(text)
        return found

    def _refused(self) -> set[str]:
        """The instances that a plain plan's errors name, found as their text says."""
        result = self.workspace.run(self.workspace.engine, "plan", "-json", may_fail=True)
        events = [json.loads(line) for line in result.stdout.splitlines()]
        refreshed = {each["hook"].get("id_value"): each["hook"] for each in events if each["type"] == "refresh_start"}
        found = set()
        for detail in (each["diagnostic"]["detail"] for each in events if each["@level"] == "error"):
            address = re.search(r"-replace='(.*)'", detail)[1]
            wire = re.search(r"\[id=(.*)\]", detail)
            module = refreshed[wire[1]]["resource"]["module"] + "." if wire else ""
            found.add(str(parse_address(module + address)))
        self.outcome.counts["refused plans" if result.returncode else "healthy plans"] += 1
        return found
