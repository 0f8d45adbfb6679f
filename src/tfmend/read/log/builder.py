"""Collecting events into runs. The text and -json readers both report here."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from tfmend.lazy import pattern
from tfmend.read.actions import Call, Event, Invocation, Outcome
from tfmend.read.address import Address
from tfmend.read.engines import EngineVersion
from tfmend.read.log.missing_lines import Counts, apply_adds_up, errors_add_up, plan_adds_up
from tfmend.read.log.partial_errors import partial_errors_in
from tfmend.read.log.run import ACTION_ERROR, PROVISIONER_ERROR, Diagnostic, Ending, LoggedStep, PartialError, Run, Verb
from tfmend.read.plan.plan import Action, Change, Coverage, Plan

# MERGED: What shows in the lines that no other rule took. Spaces are left out, so it does not matter where a
# line broke.

_TRIGGER = pattern(r'bereplacedduetochanges|changesinreplace_triggered_by|reason\\{0,7}":\\{0,7}"replace_triggered_by')
_PROGRESS = pattern(
    r":(?:(?:Creating|Modifying|Destroying)\.\.\.|(?:Creation|Modifications|Destruction)completeafter)"
    r'|"type":"(?:apply_(?:start|complete|errored)|planned_change)"'
)


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(re.escape(phrase.replace(" ", "")) for phrase in phrases))


_TARGETING = _any_of("Resource targeting is in effect", "Applied changes may be incomplete")
_OTHER_MODE = _any_of(
    "This is a refresh-only plan",
    "Your infrastructure still matches the configuration",
    "No objects need to be destroyed",
    "Do you really want to destroy all resources",
)


class Signs(NamedTuple):
    trigger: bool
    """Whether it shows the reason that a plan gives for a triggered replacement."""
    progress: bool
    targeting: bool
    other_mode: bool
    """Whether it shows -destroy or -refresh-only."""


def signs_in(lines: Iterable[str]) -> Signs:
    text = "".join(lines).replace(" ", "")
    return Signs(
        trigger=bool(_TRIGGER.search(text)),
        progress=bool(_PROGRESS.search(text)),
        targeting=bool(_TARGETING.search(text)),
        other_mode=bool(_OTHER_MODE.search(text)),
    )


# MERGED: Collecting events into runs. The text and -json readers both report here.

SUPPRESSED = "(output suppressed due to"


class _OpenRun:
    def __init__(self) -> None:
        self.operations: dict[Address, list[LoggedStep]] = {}
        self.invocations: list[Invocation] = []
        self.calls: list[Call] = []
        self.running: dict[tuple[Address, Address | None], int] = {}
        """Where each call that has not ended stands in `calls`."""
        self.errors: dict[object, Diagnostic] = {}
        self.changes: dict[Address, Change] | None = None
        self.deposed: dict[Address, frozenset[str]] = {}
        self.forgets_deposed: frozenset[Address] = frozenset()
        self.refreshed: dict[Address, str | None] = {}
        self.spoke_openly: dict[Address, bool] = {}
        self.refreshed_twice: set[Address] = set()
        self.shown: Counter[Action] = Counter()
        self.deletes_without_reason: set[Address] = set()
        self.paragraph: list[str] = []
        self.tail: list[str] = []
        """What no rule took, since the last progress line."""
        self.plan_ended = False
        self.planned: Counts | None = None
        self.done: Counts | None = None
        self.interrupts = 0
        self.targeted = self.has_holes = self.only_planned = self.is_json = False
        self.starts_midway = self.plan_has_holes = self.other_mode = False

    @property
    def ended(self) -> bool:
        return bool(self.errors) or self.done is not None

    @property
    def plan_is_whole(self) -> bool:
        if self.plan_ended:
            return self.planned is not None and plan_adds_up(self.planned, self.shown)
        # A saved plan's replay in a -json apply has no summary, but the engine only starts once it is printed.
        return self.is_json and bool(self.operations) and not (self.starts_midway or self.plan_has_holes)

    @property
    def shows_invocations(self) -> bool:
        """A saved plan's replay in a -json apply leaves them out."""
        return self.planned is not None and self.planned.invoke <= len(self.invocations)

    @property
    def lacks_lines(self) -> bool:
        if self.has_holes or (self.starts_midway and self.changes is None and not self.refreshed):
            return True
        if self.errors:
            return not errors_add_up(list(self.errors.values()), self.operations, self.calls, self.interrupts > 0)
        return self.done is not None and not apply_adds_up(self.done, self.operations)

    @property
    def plans_to_destroy(self) -> bool:
        """Nothing names the mode, but a plain plan gives a reason for each delete of an object that is not deposed."""
        unexplained = self.deletes_without_reason
        if self.is_json:  # where a deposed object shows only as a second refresh
            unexplained = (unexplained & self.refreshed.keys()) - self.refreshed_twice
        return bool(unexplained) and self.plan_ended and self.shown.keys() == {Action.DELETE}

    def is_in_flight(self, address: Address | None) -> bool:
        return address is not None and not all(each.finished for each in self.operations.get(address, ()))

    def partial_errors(self) -> tuple[PartialError, ...]:
        if self.is_json or (self.changes is not None and not self.operations):
            return ()
        found = partial_errors_in(self.tail)
        if self.done is not None:
            return tuple(each for each in found if each.is_sure and not (each.error.address or each.error.location))
        if self.errors:  # the rest of a warning looks the same, so it must be about what failed
            unexplained = self.operations.keys() - {each.address for each in self.errors.values()}
            return tuple(each for each in found if (at := each.error.address) in unexplained and self.is_in_flight(at))
        return tuple(found)

    def damaged(self) -> None:
        self.has_holes = True
        self.plan_has_holes |= not self.operations


class RunBuilder:
    def __init__(self, source: str) -> None:
        self.source = source
        self.engine = EngineVersion()
        self.via_terragrunt = False
        self.stream_began = False
        self._runs = [_OpenRun()]

    @property
    def run(self) -> _OpenRun:
        return self._runs[-1]

    def new_run(self) -> None:
        self._runs.append(_OpenRun())

    def planning(self) -> _OpenRun:
        """Planning after anything later in a run's life is the start of the next run."""
        if self.run.operations or self.run.calls or self.run.ended or self.run.plan_ended:
            self.new_run()
        return self.run

    def planned(
        self, address: Address, change: Change, deposed_key: str | None = None, has_reason: bool = True
    ) -> None:
        run = self.planning()
        if run.changes is None:
            run.changes = {}
        if address.mode != "managed":
            return
        run.shown[change.action] += 1
        if change.action is Action.DELETE and deposed_key is None and not has_reason:
            run.deletes_without_reason.add(address)
        if deposed_key is None and address in run.changes:
            # A -json log does not mark deposed objects; one shows as a second entry, a delete.
            if change.action is not Action.DELETE:
                run.changes[address] = change
            deposed_key = ""
        if deposed_key is None:
            run.changes[address] = change
        else:
            run.deposed[address] = run.deposed.get(address, frozenset()) | {deposed_key}
            run.forgets_deposed |= {address} if change.action is Action.FORGET else set()

    def refreshing_unmarked(self, address: Address, id_: str | None) -> None:
        """When a -json log refreshes an address twice, one object is deposed, but which is not said."""
        run = self.planning()
        if address in run.refreshed:
            run.refreshed_twice.add(address)
        run.refreshed[address] = None if address in run.refreshed else id_

    def plan_ended(self, summary: Counts | None) -> None:
        """None for a summary that is cut."""
        run = self.run if self.run.is_json else self.planning()
        run.changes, run.plan_ended, run.planned = run.changes or {}, True, summary

    def started(self, address: Address, verb: Verb, id_: str | None, deposed: bool = False) -> None:
        earlier = self.run.operations.get(address, ())
        if self.run.ended or (verb is not Verb.DELETE and any(operation.verb is verb for operation in earlier)):
            self.new_run()
        self.run.operations.setdefault(address, []).append(LoggedStep(verb, False, id_, None, deposed))

    def advanced(self, address: Address, verb: Verb, seconds: int | None, finished: bool, id_: str | None) -> None:
        operations = self.run.operations.setdefault(address, [])
        for index, operation in enumerate(operations):
            if operation.verb is verb and not operation.finished:
                id_ = operation.id or id_
                operations[index] = LoggedStep(verb, finished, id_, seconds, operation.deposed, operation.provisioned)
                return
        if not any(operation.verb is verb for operation in operations):
            self.run.has_holes = True
            operations.append(LoggedStep(verb, finished, id_, seconds))

    def called(self, call: Call) -> None:
        if call.outcome is Outcome.BEGAN and self.run.ended:
            self.new_run()
        run, key = self.run, (call.action, call.trigger)
        run.other_mode |= call.trigger is None
        if call.outcome is not Outcome.BEGAN and key in run.running:
            number = run.running.pop(key)
            run.calls[number] = run.calls[number]._replace(outcome=call.outcome)
            return
        if call.outcome is Outcome.BEGAN:
            run.running[key] = len(run.calls)
        else:
            run.has_holes = True
        run.calls.append(call._replace(event=call.event or _event_by_place(call, run)))

    def provisioning(self, address: Address) -> None:
        if operations := self.run.operations.get(address):
            operations[-1] = structs.replace(operations[-1], provisioned=True)

    def provisioner_said(self, address: Address, text: str) -> None:
        self.run.spoke_openly[address] = self.run.spoke_openly.get(address, True) and SUPPRESSED not in text

    def warning(self, summary: str) -> None:
        self.run.targeted |= signs_in([summary]).targeting

    def error(self, error: Diagnostic) -> None:
        if error.summary.endswith(PROVISIONER_ERROR) and not (
            error.address and self.run.spoke_openly.get(error.address)
        ):
            # The engine hides the output of a provisioner that uses a secret, and then quotes it in the error.
            status = re.search(r"(?:exit status \d{1,3}|signal: [a-z]{1,20})(?=\. Output:)", error.detail)
            error = error._replace(
                detail=f"{status[0] + '. ' if status else ''}Its command and output may be sensitive."
            )
        elif error.summary.startswith(ACTION_ERROR) and "Command: " in f"{error.summary} {error.detail}":
            # An action's command line is quoted whole, even with a sensitive argument.
            error = error._replace(summary=ACTION_ERROR, detail="Its command and output may be sensitive.")
        # Wrappers repeat errors, and what follows the repeat differs.
        self.run.errors.setdefault((error.summary, error.address, error.location, error.detail[:20]), error)

    def completed(self, summary: Counts, destroy_mode: bool = False) -> None:
        if self.run.ended:
            self.new_run()
        self.run.done = summary
        self.run.other_mode |= destroy_mode

    def runs(self) -> Iterator[Run]:
        signs = [signs_in(each.paragraph) for each in self._runs]
        # A mention that was not understood cannot be placed in one run either.
        unread_triggers = any(own.trigger for own in signs)
        previous = None
        for each, own in zip(self._runs, signs, strict=True):
            run = self._closed(each, own, unread_triggers)
            if (run.applied or run.plan or run.refreshed) and not _repeats(run, previous):
                yield run
                previous = run

    def _closed(self, run: _OpenRun, signs: Signs, unread_triggers: bool) -> Run:
        targeted = run.targeted or signs.targeting
        plain = not (run.other_mode or signs.other_mode or run.plans_to_destroy)
        return Run(
            source=self.source,
            operations=run.operations,
            errors=tuple(run.errors.values()),
            ending=Ending.FAILED if run.errors else Ending.NONE if run.done is None else Ending.COMPLETE,
            plan=self._plan(run, targeted or not plain),
            refreshed=run.refreshed,
            added=None if run.done is None else run.done.add,
            interrupts=run.interrupts,
            targeted=targeted,
            has_holes=run.lacks_lines or signs.progress,
            only_planned=run.only_planned,
            engine=self.engine,
            via_terragrunt=self.via_terragrunt,
            unread_triggers=unread_triggers,
            plain=plain,
            partial_errors=run.partial_errors(),
            calls=tuple(run.calls),
            replays_plan=run.is_json and bool(run.changes) and not (run.refreshed or run.plan_ended),
        )

    def _plan(self, run: _OpenRun, targeted: bool) -> Plan | None:
        if run.changes is None:
            return None
        coverage = Coverage.FRAGMENT if not run.plan_is_whole else Coverage.TARGETED if targeted else Coverage.WHOLE
        # A -json log shows a deposed object only as a second refresh, and a delete with no reason.
        twice = run.deletes_without_reason & run.refreshed_twice
        unmarked = {each for each in twice if run.changes[each].action is Action.DELETE and each not in run.deposed}
        changes = {
            address: change if change.before_id else structs.replace(change, before_id=run.refreshed.get(address))
            for address, change in run.changes.items()
            if address not in unmarked
        }
        deposed = dict.fromkeys(unmarked, frozenset([""])) | run.deposed
        invocations = tuple(run.invocations) if run.shows_invocations or run.other_mode else None
        return Plan(
            self.source,
            changes,
            coverage,
            lists_no_ops=False,
            deposed=deposed,
            forgets_deposed=run.forgets_deposed,
            invocations=invocations,
            engine=self.engine,
            destroys=run.plans_to_destroy,
        )


def _event_by_place(call: Call, run: _OpenRun) -> Event | None:
    """Plain output names no event, but a call that follows its resource's change is an after_* one."""
    if call.trigger is None:
        return Event.INVOKE
    finished = {each.verb for each in run.operations.get(call.trigger, ()) if each.finished}
    return Event.AFTER_CREATE if Verb.CREATE in finished else Event.AFTER_UPDATE if Verb.UPDATE in finished else None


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
        if last and run.has_only_partial_errors and last.operations and last.ending is Ending.NONE:
            joined[-1] = _with_partial_errors(last, run)
        elif last and last.plan and not last.applied and not run.refreshed and _carries_out(run, last.plan):
            joined[-1] = _with_plan(run, last, last.plan)
        elif last and last.ending is Ending.NONE and not run.operations and not run.plan and _errors_of(run, last):
            joined[-1] = _with_errors(last, run)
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
        unread_triggers=run.unread_triggers or planning.unread_triggers,
        plain=run.plain and planning.plain,
    )


def _with_partial_errors(run: Run, text: Run) -> Run:
    """Loose text after a run that just stops may be its stderr."""
    return replace(
        run,
        partial_errors=run.partial_errors + text.partial_errors,
        unread_triggers=run.unread_triggers or text.unread_triggers,
    )


def _with_errors(run: Run, stderr: Run) -> Run:
    return replace(
        run,
        errors=stderr.errors,
        ending=Ending.FAILED,
        has_holes=run.has_holes or not errors_add_up(stderr.errors, run.operations, run.calls, run.interrupts > 0),
        unread_triggers=run.unread_triggers or stderr.unread_triggers,
    )


def _carries_out(run: Run, plan: Plan) -> bool:
    if run.plan:
        return run.plan.outline() == plan.outline()
    if any(call.trigger is None for call in run.calls):
        return not plan.outline()
    return any(address in plan.changes or address in plan.deposed for address in run.operations) or not run.operations


def _errors_of(run: Run, earlier: Run) -> bool:
    return any(error.address in earlier.operations for error in run.errors)
