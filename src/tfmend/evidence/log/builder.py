"""Collecting events into runs. The text and -json readers both report here."""

import re
from collections.abc import Iterator
from dataclasses import replace

from tfmend.address import Address
from tfmend.evidence.engines import EngineVersion
from tfmend.evidence.log.model import PROVISIONER_ERROR, Diagnostic, Ending, Operation, Run, Verb
from tfmend.evidence.plan.model import CREATING, Action, Change, Coverage, Plan

SUPPRESSED = "(output suppressed due to"
_TARGET_WARNINGS = ("Resource targeting is in effect", "Applied changes may be incomplete")


class _OpenRun:
    def __init__(self) -> None:
        self.operations: dict[Address, list[Operation]] = {}
        self.errors: dict[object, Diagnostic] = {}
        self.changes: dict[Address, Change] | None = None
        self.deposed: dict[Address, frozenset[str]] = {}
        self.refreshed: dict[Address, str | None] = {}
        self.spoke_openly: dict[Address, bool] = {}
        self.plan_ended = False
        self.planned_additions: int | None = None
        self.added: int | None = None
        self.interrupts = 0
        self.targeted = self.has_holes = self.only_planned = self.is_json = False

    @property
    def ended(self) -> bool:
        return bool(self.errors) or self.added is not None


class RunBuilder:
    def __init__(self, source: str) -> None:
        self.source = source
        self.engine = EngineVersion()
        self.via_terragrunt = False
        self._runs = [_OpenRun()]

    @property
    def run(self) -> _OpenRun:
        return self._runs[-1]

    def new_run(self) -> None:
        self._runs.append(_OpenRun())

    def planning(self) -> _OpenRun:
        """Planning after anything later in a run's life is the start of the next run."""
        if self.run.operations or self.run.ended or self.run.plan_ended:
            self.new_run()
        return self.run

    def planned(self, address: Address, change: Change, deposed_key: str | None = None) -> None:
        run = self.planning()
        if run.changes is None:
            run.changes = {}
        if address.mode != "managed":
            return
        if deposed_key is None and address in run.changes:
            # A -json log does not mark deposed objects; one shows as a second entry, a delete.
            if change.action is not Action.DELETE:
                run.changes[address] = change
            deposed_key = ""
        if deposed_key is None:
            run.changes[address] = change
        else:
            run.deposed[address] = run.deposed.get(address, frozenset()) | {deposed_key}

    def plan_ended(self, additions: int) -> None:
        run = self.run if self.run.is_json else self.planning()
        run.changes, run.plan_ended, run.planned_additions = run.changes or {}, True, additions

    def started(self, address: Address, verb: Verb, id_: str | None, deposed: bool = False) -> None:
        earlier = self.run.operations.get(address, ())
        if self.run.ended or (verb is not Verb.DELETE and any(operation.verb is verb for operation in earlier)):
            self.new_run()
        self.run.operations.setdefault(address, []).append(Operation(verb, False, id_, None, deposed))

    def advanced(self, address: Address, verb: Verb, seconds: int | None, finished: bool, id_: str | None) -> None:
        operations = self.run.operations.setdefault(address, [])
        for index, operation in enumerate(operations):
            if operation.verb is verb and not operation.finished:
                id_ = operation.id or id_
                operations[index] = Operation(verb, finished, id_, seconds, operation.deposed, operation.provisioned)
                return
        if not any(operation.verb is verb for operation in operations):
            self.run.has_holes = True
            operations.append(Operation(verb, finished, id_, seconds))

    def provisioning(self, address: Address) -> None:
        if operations := self.run.operations.get(address):
            operations[-1] = operations[-1]._replace(provisioned=True)

    def provisioner_said(self, address: Address, text: str) -> None:
        self.run.spoke_openly[address] = self.run.spoke_openly.get(address, True) and SUPPRESSED not in text

    def warning(self, summary: str) -> None:
        self.run.targeted |= summary.startswith(_TARGET_WARNINGS)

    def error(self, error: Diagnostic) -> None:
        if error.summary.endswith(PROVISIONER_ERROR) and not (
            error.address and self.run.spoke_openly.get(error.address)
        ):
            # The engine hides the output of a provisioner that uses a secret, and then quotes it in the error.
            status = re.search(r"(?:exit status \d{1,3}|signal: [a-z]{1,20})(?=\. Output:)", error.detail)
            error = error._replace(
                detail=f"{status[0] + '. ' if status else ''}Its command and output may be sensitive."
            )
        # Wrappers repeat errors, and what follows the repeat differs.
        self.run.errors.setdefault((error.summary, error.address, error.location, error.detail[:20]), error)

    def completed(self, added: int) -> None:
        if self.run.ended:
            self.new_run()
        self.run.added = added

    def runs(self) -> Iterator[Run]:
        previous = None
        for each in self._runs:
            ending = Ending.FAILED if each.errors else Ending.NONE if each.added is None else Ending.COMPLETE
            run = Run(
                source=self.source,
                operations=each.operations,
                errors=tuple(each.errors.values()),
                ending=ending,
                plan=self._plan(each),
                refreshed=each.refreshed,
                added=each.added,
                interrupts=each.interrupts,
                targeted=each.targeted,
                has_holes=each.has_holes or _lacks_creates(each),
                only_planned=each.only_planned,
                engine=self.engine,
                via_terragrunt=self.via_terragrunt,
            )
            if (run.applied or run.plan or run.refreshed) and not _repeats(run, previous):
                yield run
                previous = run

    def _plan(self, run: _OpenRun) -> Plan | None:
        if run.changes is None:
            return None
        additions = sum(change.action in CREATING for change in run.changes.values())
        # A saved plan's replay in a -json apply has no summary, but the engine only starts once it is printed.
        whole = run.planned_additions == additions or (run.is_json and not run.plan_ended and bool(run.operations))
        coverage = Coverage.FRAGMENT if not whole else Coverage.TARGETED if run.targeted else Coverage.WHOLE
        changes = {
            address: change if change.before_id else change._replace(before_id=run.refreshed.get(address))
            for address, change in run.changes.items()
        }
        return Plan(self.source, changes, coverage, lists_no_ops=False, deposed=run.deposed, engine=self.engine)


def _lacks_creates(run: _OpenRun) -> bool:
    """The summary counts creates that the lines above it may have lost."""
    shown = sum(each.verb is Verb.CREATE and each.finished for ops in run.operations.values() for each in ops)
    return bool(run.operations) and (run.added or 0) > shown


def _repeats(run: Run, previous: Run | None) -> bool:
    """Whether a wrapper printed the same output, or only its stdout, once more."""
    if previous is None or not run.operations or run.operations != previous.operations:
        return False
    return not run.errors or [error.summary for error in run.errors] == [error.summary for error in previous.errors]


def join_runs(runs: list[Run]) -> list[Run]:
    """Put together what was printed apart: a plan and its apply, or an apply's stdout and its stderr."""
    joined: list[Run] = []
    for run in runs:
        last = joined[-1] if joined else None
        if last and last.plan and not last.applied and not run.refreshed and _carries_out(run, last.plan):
            joined[-1] = _with_plan(run, last, last.plan)
        elif last and last.ending is Ending.NONE and not run.operations and not run.plan and _errors_of(run, last):
            joined[-1] = replace(last, errors=run.errors, ending=Ending.FAILED)
        elif not _repeats(run, last):
            joined.append(run)
    return joined


def _with_plan(run: Run, planning: Run, plan: Plan) -> Run:
    if run.targeted and plan.coverage is Coverage.WHOLE:
        plan = replace(plan, coverage=Coverage.TARGETED)
    return replace(
        run,
        plan=plan,
        refreshed=planning.refreshed,
        targeted=run.targeted or planning.targeted,
        engine=run.engine.filled_from(planning.engine),
    )


def _carries_out(run: Run, plan: Plan) -> bool:
    if run.plan:
        return run.plan.outline() == plan.outline()
    return any(address in plan.changes or address in plan.deposed for address in run.operations) or not run.operations


def _errors_of(run: Run, earlier: Run) -> bool:
    return any(error.address in earlier.operations for error in run.errors)
