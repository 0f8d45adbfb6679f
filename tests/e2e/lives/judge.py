"""Holds what tfmend says and does against the truth."""

from collections import Counter
from dataclasses import dataclass, field

from tests.e2e.lives.analysis import Analysis
from tests.e2e.lives.world import World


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
    counts: Counter[str] = field(default_factory=Counter)
    problems: list[Problem] = field(default_factory=list)

    def report(self, analysis: Analysis) -> None:
        report = analysis.report or {}
        owed = self.world.debts.owed(self.world.state())
        unchecked = not analysis.crash and (not report or bool(report["unchecked"]))
        facts = {
            "analyses": True,
            "all-clear": report.get("retry_is_safe"),
            "unknown": any(each["verdict"] == "unknown" for each in report.get("replacements", ())),
            "could not check": unchecked,
            "nothing owed": not owed,
            "could not check, nothing owed": unchecked and not owed,
        }
        self.counts.update(name for name, holds in facts.items() if holds)
        if analysis.crash:
            self.fail("error", f"tfmend analyze crashed:\n{analysis.crash}")
        self.output(analysis.output)
        if facts["all-clear"] and owed:
            self._all_clear(owed - self.world.made_by_plan())
        self._proposals(report.get("replace", []))

    def output(self, text: str, quotes_engine: bool = False) -> None:
        """A secret that state does not hold may be known from nowhere, and the engine's errors quote secrets."""
        secrets = {event.values.get("result") for event in self.world.workspace.cloud.ledger} - {None}
        if not quotes_engine:
            secrets |= {values["secret"] for values in self.world.state().current.values()}
        if any(secret in text for secret in secrets):
            self.fail("error", "tfmend printed a sensitive value")
        if "Traceback (most recent call last)" in text:
            self.fail("error", f"tfmend crashed:\n{text[-2000:]}")

    def allowance(self) -> Allowance:
        """Whatever follows, by a real plan, from replacing what is owed."""
        debts, traces = self.world.debts, self.world.files.traces()
        fair = frozenset(debts.owed(self.world.state()) | debts.excused)
        silent = {name for name, run in debts.paid_in_silence.items() if not traces.shows_run(run)}
        silent |= {name for name, run in debts.created_in.items() if traces.hides_creation(name, run)}
        return Allowance(fair | self.world.made_by_plan(fair), self.world.made_by_plan(fair | silent))

    def creates(self, allowance: Allowance) -> None:
        """Judge the latest run, by an allowance from before it."""
        created = {event.name for event in self.world.runs[-1].events if event.operation == "create"}
        self._needless(created, allowance, "tfmend's run replaced")

    def fail(self, kind: str, truth: str) -> None:
        self.counts[kind] += 1
        self.problems.append(Problem(self.world.step, kind, truth))

    def _all_clear(self, lost: set[str]) -> None:
        traces, addresses = self.world.files.traces(), self.world.root.addresses()
        seen = {
            name: f"{addresses[name]} is lost: {addresses[firing.trigger]} was {firing.change} "
            f"in step {firing.run} (trace: {witness})"
            for name in sorted(lost)
            for firing in self.world.debts.unpaid[name]
            if (witness := traces.witness(name, firing))
        }
        if seen:
            self.fail("false all-clear", "; ".join(seen.values()))
        elif lost:
            self.counts["invisible loss"] += 1

    def _proposals(self, proposed: list[str]) -> None:
        # While a `moved` block waits to be applied, an instance has two addresses.
        known = (self.world.state().addresses, self.world.root.addresses())
        names = {address: name for addresses in known for name, address in addresses.items()}
        if strays := [address for address in proposed if address not in names]:
            self.fail("needless", f"`replace` has {', '.join(strays)}, in neither state nor configuration")
        doubtful = {names[address] for address in proposed if address in names} - self.world.debts.unpaid.keys()
        if doubtful:
            self._needless(doubtful, self.allowance(), "`replace` has")

    def _needless(self, names: set[str], allowance: Allowance, deed: str) -> None:
        extra, addresses = names - allowance.fair, self.world.root.addresses()
        if needless := sorted(addresses[name] for name in extra - allowance.unknowable):
            self.fail("needless", f"{deed} {', '.join(needless)}, which nothing owed and no plain plan replaces")
        elif extra:
            self.counts["invisible payment"] += 1
