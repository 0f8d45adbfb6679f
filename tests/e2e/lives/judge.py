"""Holds what tfmend says and does against the truth."""

from collections import Counter
from dataclasses import dataclass, field

from tests.e2e.lives.analysis import Analysis
from tests.e2e.lives.coverage import is_claimed, recorded_in
from tests.e2e.lives.world import Clone, World


@dataclass(frozen=True)
class Problem:
    step: int
    kind: str  # "false all-clear", "needless" or "error"
    truth: str

    def __str__(self) -> str:
        return f"step {self.step}: {self.kind}: {self.truth}"


@dataclass(frozen=True)
class Allowance:
    """The instances that a run of tfmend's may create."""

    fair: set[str]
    unknowable: set[str]  # already paid, but no file shows it


@dataclass
class Judge:
    world: World
    is_healthy: bool
    alarms: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    problems: list[Problem] = field(default_factory=list)

    def report(self, analysis: Analysis, clone: Clone) -> None:
        """Judge a report as `tfmend ci` would exit on it. A folder with no evidence gives none."""
        if analysis.crash:
            self.fail("error", f"tfmend analyze crashed:\n{analysis.crash}")
        self.output(analysis.output)
        if (report := analysis.report) is None:
            if "no saved plan or apply log" not in analysis.output:
                self.run(analysis.output, clone.files.has_half_a_run)
            return
        self.run("" if report["retry_is_safe"] else report["conclusion"], clone.files.has_half_a_run)
        owed = self.world.debts.owed(self.world.state())
        lost = owed - self.world.made_by_plan() if owed else owed
        self.counts.update({"reports": 1, "losses": len(lost)})
        if report["retry_is_safe"]:
            for name in sorted(lost):
                self._all_clear(name, report, clone)
        self._proposals(report["replace"], clone)

    def run(self, warning: str, has_half_a_run: bool = False) -> None:
        """Count a run of tfmend's in a healthy life, where whatever it warns of is a false alarm."""
        if self.is_healthy:
            self.counts.update({"healthy runs": 1, "false alarms": bool(warning)})
            self.counts["over a lone log or plan"] += bool(warning) and has_half_a_run
            self.alarms += [f"step {self.world.step}: {' '.join(warning.split())[:200]}"] * bool(warning)

    def output(self, text: str, quotes_engine: bool = False) -> None:
        """A secret that state does not hold may be known from nowhere, and the engine's errors quote secrets."""
        secrets = {event.values.get("result") for event in self.world.workspace.cloud.ledger} - {None}
        if not quotes_engine:
            secrets |= {values["secret"] for values in self.world.state().current.values()}
        if any(secret in text for secret in secrets):
            self.fail("error", "tfmend printed a sensitive value")
        if "Traceback (most recent call last)" in text:
            self.fail("error", f"tfmend crashed:\n{text[-2000:]}")

    def allowance(self, clone: Clone, asked: frozenset[str] = frozenset()) -> Allowance:
        """Whatever follows, by a real plan, from replacing what is owed."""
        debts = self.world.debts
        fair = asked | debts.owed(self.world.state()) | debts.excused
        silent = {name for name, run in debts.paid_in_silence.items() if not clone.files.show(run)}
        return Allowance(fair | self.world.made_by_plan(fair), self.world.made_by_plan(fair | silent))

    def creates(self, allowance: Allowance) -> None:
        """Judge the latest run, by an allowance from before it."""
        created = {event.name for event in self.world.runs[-1].events if event.operation == "create"}
        self._needless(created, allowance, "tfmend's run replaced")

    def taints(self, allowance: Allowance) -> None:
        run = self.world.runs[-1]
        self._needless(run.after.tainted - run.before.tainted, allowance, "tfmend tainted")

    def fail(self, kind: str, truth: str) -> None:
        self.counts[kind] += 1
        self.problems.append(Problem(self.world.step, kind, truth))

    def _all_clear(self, name: str, report: dict, clone: Clone) -> None:
        world, addresses = self.world, self.world.root.addresses()
        spellings, recorded = {addresses[name], world.state().addresses[name]}, False
        for firing in world.debts.unpaid[name]:
            run = recorded_in(firing, world.runs)
            recorded |= run is not None
            if clone.files.show(firing.run) or (run and is_claimed(report, spellings, run)):
                truth = (
                    f"{addresses[name]} is lost: {addresses[firing.trigger]} was {firing.change} in step {firing.run}"
                )
                self.fail("false all-clear", f"in {clone.workspace.folder.name}, {truth}")
                return
        self.counts["outside the coverage" if recorded else "in no state"] += 1

    def _proposals(self, proposed: list[str], clone: Clone) -> None:
        # While a `moved` block waits to be applied, an instance has two addresses.
        known = (self.world.state().addresses, self.world.root.addresses())
        names = {address: name for addresses in known for name, address in addresses.items()}
        if strays := [address for address in proposed if address not in names]:
            self.fail("needless", f"`replace` has {', '.join(strays)}, in neither state nor configuration")
        doubtful = {names[address] for address in proposed if address in names} - self.world.debts.unpaid.keys()
        if doubtful:
            self._needless(doubtful, self.allowance(clone), "`replace` has")

    def _needless(self, names: set[str], allowance: Allowance, deed: str) -> None:
        extra, addresses = names - allowance.fair, self.world.root.addresses()
        if needless := sorted(addresses[name] for name in extra - allowance.unknowable):
            self.fail("needless", f"{deed} {', '.join(needless)}, which nothing owed and no plain plan replaces")
        elif extra:
            self.counts["invisible payment"] += 1
