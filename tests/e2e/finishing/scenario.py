"""One seed: a plan fails, its retries may fail too, and the ledger shows what was done in the end."""

from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess

from tests.e2e.faults.cloud import Fault
from tests.e2e.faults.routes import ApplyRoute
from tests.e2e.faults.scenario import Outcome, Scenario, run_scenario
from tests.e2e.faults.workspace import Change, StepFailed, Workspace
from tests.e2e.finishing.routes import PipelineRoute, RetryRoute

TOTALS = ("faults in retries", "only throttled", "only throttled, green")


def run_finishing(seed: int, engine: str, folder: Path) -> Outcome:
    return run_scenario(seed, engine, folder, _Finishing)


class _Finishing(Scenario):
    def __init__(self, seed: int, workspace: Workspace) -> None:
        super().__init__(seed, workspace)
        self.route = (PipelineRoute, RetryRoute)[seed // 2 % 2](workspace)
        self.outcome.story = [workspace.engine, type(self.route).__name__]
        self._only_throttles = isinstance(self.route, RetryRoute) and seed // 4 % 2 == 0
        self._faults_in_retries = self.rng.randrange(3) if isinstance(self.route, RetryRoute) else 0
        self._judged = None

    def _first_fault(self, changes: list[Change]) -> Fault:
        return self._as_drawn(super()._first_fault(changes))

    def _as_drawn(self, fault: Fault) -> Fault:
        return Fault(fault.operation, "throttled", fault.name) if self._only_throttles else fault

    def _attempt(self, run: Callable[[], CompletedProcess[str]], fault: Fault | None) -> bool:
        """One command can hold several runs of the engine, so the ledger is judged before each."""
        is_first, self._hits = self._judged is None, []
        self._judged, self._armed, self.cloud.fault = len(self.cloud.ledger), fault, fault
        self.cloud.before_a_run, self._state = self._between_runs, self._read_state()
        result = run()
        self._faults_in_retries = 0
        self._between_runs()
        self.cloud.fault, self.cloud.before_a_run = None, lambda: None
        self.outcome.story += [*map(str, self._hits), f"exit {result.returncode}"]
        self.outcome.counts["faults in retries"] += len(self._hits[1:])
        if is_first and self._only_throttles and self._hits:
            self.outcome.counts.update({"only throttled": 1, "only throttled, green": not result.returncode})
        # A stranded dependent may need a change that the targeting held back, and `resume` then wants a person.
        if result.returncode and not self._hits and not (is_first and self.targeted and result.returncode == 3):
            raise StepFailed(f"{' '.join(result.args)} exited {result.returncode}:\n{result.stdout[-2500:]}")
        return bool(self._hits)

    def _between_runs(self) -> None:
        if events := self.cloud.ledger[self._judged :]:
            self._judged += len(events)
            # A kill can come before the first write. With the log gone too, nothing shows that the run took place.
            leaves_no_trace = isinstance(self.route, PipelineRoute) and self._state == self._read_state()
            self.audit.observe(events, set() if leaves_no_trace else self.workspace.healthy_ids())
            self.outcome.unapproved += [str(each) for each in events if not self._was_approved(each)]
        if self._armed and self.cloud.fault is None:
            self._hits.append(self._armed)
            self._armed = self.cloud.fault = self._as_drawn(self._recovery_fault()) if self._faults_in_retries else None
            self._faults_in_retries -= bool(self._armed)

    def _read_state(self) -> bytes:
        return (self.workspace.folder / "terraform.tfstate").read_bytes()

    def _was_approved(self, event) -> bool:
        """By the first plan, with its values. Of a targeted one, the operator allows what it held back."""
        change = next(each for each in self.whole if each.name == event.name)
        if event.operation == "delete":
            return "delete" in change.actions or event.name in self.audit.recreated | self.audit.unpaid
        is_planned = change.actions != ["no-op"] or event.name in self.audit.recreated | self.audit.unpaid
        return is_planned and all(event.values[name] == change.after[name] for name in ("size", "zone", "secret"))

    def _judge(self) -> None:
        reports, self.route = self.route.reports, ApplyRoute(self.workspace)
        self.route.reports = reports
        super()._judge()
