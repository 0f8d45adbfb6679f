"""One seed from end to end: release 1, a release 2 that goes wrong, the recovery, and the ledger's judgement."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from random import Random
from subprocess import CompletedProcess
from typing import ClassVar

from tests.e2e.faults.audit import Audit
from tests.e2e.faults.cloud import FAULT_KINDS, Cloud, Fault, fault_among
from tests.e2e.faults.configs import SECRET, Configuration, generate
from tests.e2e.faults.provider import serve
from tests.e2e.faults.routes import ApplyRoute, ScriptRoute
from tests.e2e.faults.workspace import Change, StepFailed, Workspace


@dataclass
class Outcome:
    PROBLEMS: ClassVar[tuple[str, ...]] = ("missed", "needless", "unapproved", "errors")

    story: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    missed: list[str] = field(default_factory=list)
    needless: list[str] = field(default_factory=list)
    unapproved: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def problems(self) -> list[str]:
        return [f"{kind}: {item}" for kind in self.PROBLEMS for item in getattr(self, kind)]

    @property
    def is_worth_keeping(self) -> bool:
        return bool(self.problems)


def run_scenario(seed: int, engine: str, folder: Path, kind: "type[Scenario] | None" = None) -> Outcome:
    """Seeds 0 and 1 take the script route, 2 and 3 `tfmend apply`, and so on. Every third breaks its recovery too."""
    # This draw has a generator of its own, so that it leaves the seed's configuration and faults as they are.
    cloud = Cloud(rewrites_tier=Random(f"tier {seed}").random() < 0.5)
    with serve(cloud) as env:
        scenario = (kind or Scenario)(seed, Workspace(folder / "work", engine, cloud, env))
        if cloud.rewrites_tier:
            scenario.outcome.story.append("the provider rewrites a value")
        try:
            scenario.play()
        except StepFailed as error:
            scenario.outcome.errors.append(str(error))
    (folder / "ledger.txt").write_text("".join(f"{event}\n" for event in cloud.ledger), encoding="utf-8")
    return scenario.outcome


class Scenario:
    def __init__(self, seed: int, workspace: Workspace) -> None:
        self.rng = Random(seed)
        self.workspace, self.cloud = workspace, workspace.cloud
        self.route = (ScriptRoute, ApplyRoute)[seed // 2 % 2](workspace)
        self.breaks_recovery = seed % 3 == 0
        self.outcome = Outcome(story=[workspace.engine, type(self.route).__name__])

    def play(self) -> None:
        self.fail(generate(self.rng))
        # Widening a targeted run can pull in what it put off, and the operator accepts that.
        allow = list(self.addresses.values()) if self.targeted else []
        if self._recover(allow, self._recovery_fault() if self.breaks_recovery else None):
            self.outcome.counts["failed recoveries"] += 1
            self._recover(allow, None)
        self._judge()

    def fail(self, configuration: Configuration) -> None:
        workspace, rng = self.workspace, self.rng
        workspace.write(configuration.files)
        workspace.run(workspace.engine, "init", "-no-color")
        workspace.run(workspace.engine, "apply", "-no-color", "-auto-approve", "-var=release=1")
        self._between_the_releases()

        whole = workspace.plan()
        args = self._plan_args(whole, {edge.trigger for edge in configuration.edges})
        self.targets = [arg for arg in args if arg.startswith("-target")]
        self.targeted = targeted = bool(self.targets)
        # In parallel, -replace flags can make the engine itself drop a trigger, and this plan is the truth.
        self.planned = planned = workspace.plan("-parallelism=1", *args) if args else whole
        self.whole = whole = whole if targeted else planned
        self.addresses = {change.name: change.address for change in whole}
        self.owed_in_the_end = {change.name for change in whole if change.owed}
        owed = {change.name for change in planned if change.owed}
        replaced = {change.name for change in whole if change.replaces}
        self.audit = Audit(configuration.edges, self.cloud.ledger, owed, replaced)

        # -target loses replacements without any fault.
        fault = None if targeted and rng.random() < 0.5 else self._first_fault(planned)
        style = rng.choice(([], ["-no-color"], ["-json"]))
        self.outcome.story += args + style
        if self._attempt(partial(self.route.first_run, args, style), fault) != bool(fault):
            raise StepFailed(f"the run never reached {fault}")
        self.outcome.counts["owed"] = len(owed | self.audit.unpaid)

    def _between_the_releases(self) -> None:
        pass

    def _plan_args(self, changes: list[Change], triggers: set[str]) -> list[str]:
        roll = self.rng.random()
        if roll < 0.2:
            firing = [change for change in changes if change.name in triggers and change.actions != ["no-op"]]
            return [f"-target={self.rng.choice(firing).address}"]
        return [f"-replace={change.address}" for change in self.rng.sample(changes, 2)] if roll < 0.4 else []

    def _first_fault(self, changes: list[Change]) -> Fault:
        operations = [(action, change.name) for change in changes for action in change.actions if action != "no-op"]
        return fault_among(self.rng, operations)

    def _recovery_fault(self) -> Fault:
        debts = [("create", name) for name in sorted(self.audit.unpaid)]
        return fault_among(self.rng, [*debts, *((operation, None) for operation in FAULT_KINDS)])

    def _attempt(self, run: Callable[[], CompletedProcess[str]], fault: Fault | None) -> bool:
        """Run an apply with the fault armed, and say whether it hit."""
        start, self.cloud.fault = len(self.cloud.ledger), fault
        result = run()
        hit = fault is not None and self.cloud.fault is None
        self.cloud.fault = None
        self.outcome.story.append(str(fault) if hit else "no fault")
        self.audit.observe(self.cloud.ledger[start:], self.workspace.healthy_ids())
        if result.returncode and not hit:
            raise StepFailed(f"{' '.join(result.args)} exited {result.returncode}:\n{result.stdout[-2000:]}")
        return hit

    def _recover(self, allow: list[str], fault: Fault | None) -> bool:
        report = self.route.analyze()
        self.outcome.counts.update(entry["verdict"] for entry in report["replacements"])
        # The operator settles each doubt by looking at the real object.
        doubts = [entry["address"] for entry in report["replacements"] if entry["verdict"] == "unknown"]
        unpaid = self._still_owed()
        include = [address for address in doubts if address in unpaid]
        forgive = [address for address in doubts if address not in unpaid]
        self.outcome.counts["unknown and owed"] += len(include)
        return self._attempt(partial(self.route.recover, report, include, forgive, allow), fault)

    def _still_owed(self) -> set[str]:
        """A plain apply comes last, so whatever an untargeted plan owed falls due."""
        return {self.addresses[name] for name in self.audit.unpaid | (self.owed_in_the_end - self.audit.recreated)}

    def _judge(self) -> None:
        outcome = self.outcome
        if self.targeted:  # what the targeting held back
            self._attempt(partial(self.route.recover, {"replace": []}, [], [], []), None)
        outcome.missed = sorted(self._still_owed())
        outcome.needless = [self.addresses[name] for name in self.audit.needless]
        if left := [change.address for change in self.workspace.plan() if change.actions != ["no-op"]]:
            outcome.errors.append(f"the final plan still changes {left}")
        if any(SECRET in report for report in self.route.reports):
            outcome.errors.append("tfmend printed a sensitive value")
