"""Putting runs together from the events in a log.

The text reader and the -json reader both report each event to a `RunBuilder`, which decides where one run ends and the
next begins. `signs_in` searches the lines that neither reader understood. `join_runs` then merges runs that were
printed apart, such as a plan and its apply.
"""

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
from tfmend.read.log.diagnostic import instance_named_in
from tfmend.read.log.missing_lines import Counts, apply_adds_up, errors_add_up, plan_adds_up
from tfmend.read.log.partial_errors import partial_errors_in
from tfmend.read.log.run import ACTION_ERROR, PROVISIONER_ERROR, Diagnostic, Ending, LoggedStep, PartialError, Run, Verb
from tfmend.read.plan.plan import Action, Change, Coverage, Plan

SUPPRESSED = "(output suppressed due to"
"""What the engine prints in place of the output of a provisioner that uses a sensitive value."""

# The patterns that `signs_in` looks for. They have no spaces, since it searches text whose spaces and line breaks have
# been removed, so that it does not matter where a line was wrapped.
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
    """What a search of unrecognised lines turned up."""

    trigger: bool
    """The lines give replace_triggered_by as the reason for a replacement."""
    progress: bool
    """The lines hold the engine's progress, which means that some steps were not read."""
    targeting: bool
    """The lines hold the warning for -target."""
    other_mode: bool
    """The lines show -destroy or -refresh-only."""


class _OpenRun:
    """A run that is still being read. An attribute that `Run` or `Plan` also has means the same here."""

    def __init__(self) -> None:
        self.operations: dict[Address, list[LoggedStep]] = {}
        self.invocations: list[Invocation] = []
        self.calls: list[Call] = []
        self.running: dict[tuple[Address, Address | None], int] = {}
        """The index in `calls` of each action that has not ended, by the action and its triggering resource."""
        self.errors: dict[object, Diagnostic] = {}
        self.changes: dict[Address, Change] | None = None
        self.deposed: dict[Address, frozenset[str]] = {}
        self.forgets_deposed: frozenset[Address] = frozenset()
        self.refreshed: dict[Address, str | None] = {}
        self.shows_provisioner_output: dict[Address, bool] = {}
        """For each instance whose provisioner printed something, whether none of that output was suppressed."""
        self.refreshed_twice: set[Address] = set()
        self.action_counts: Counter[Action] = Counter()
        self.deletes_without_reason: set[Address] = set()
        self.unrecognised: list[str] = []
        """The lines that were not understood, for `signs_in` to search."""
        self.tail: list[str] = []
        """The lines that were not understood since the last progress line. They may hold a partial error."""
        self.plan_ended = False
        self.plan_summary: Counts | None = None
        self.apply_summary: Counts | None = None
        self.interrupts = 0
        self.targeted = self.has_holes = self.only_planned = self.is_json = False
        self.starts_midway = self.plan_has_holes = self.other_mode = False

    @property
    def ended(self) -> bool:
        return bool(self.errors) or self.apply_summary is not None

    @property
    def plan_is_whole(self) -> bool:
        """Whether the log holds every change of the plan."""
        if self.plan_ended:
            return self.plan_summary is not None and plan_adds_up(self.plan_summary, self.action_counts)
        # `apply -json` prints a saved plan's changes with no summary. It prints them all before the first step.
        return self.is_json and bool(self.operations) and not (self.starts_midway or self.plan_has_holes)

    @property
    def shows_invocations(self) -> bool:
        """Whether the log lists every planned action. `apply -json` leaves them out when it prints a saved plan."""
        return self.plan_summary is not None and self.plan_summary.invoke <= len(self.invocations)

    @property
    def lacks_lines(self) -> bool:
        """Whether lines are missing: the log shows a cut, or its steps disagree with its errors or its summary."""
        if self.has_holes or (self.starts_midway and self.changes is None and not self.refreshed):
            return True
        if self.errors:
            return not errors_add_up(list(self.errors.values()), self.operations, self.calls, self.interrupts > 0)
        return self.apply_summary is not None and not apply_adds_up(self.apply_summary, self.operations)

    @property
    def plans_to_destroy(self) -> bool:
        """Whether the plan was made with -destroy.

        The log does not name the mode. But an ordinary plan gives a reason for each delete, except of a deposed object.
        """
        unexplained = self.deletes_without_reason
        # In a -json log, the only sign of a deposed object is that its address is refreshed twice.
        if self.is_json:
            unexplained = (unexplained & self.refreshed.keys()) - self.refreshed_twice
        return bool(unexplained) and self.plan_ended and self.action_counts.keys() == {Action.DELETE}

    def is_in_flight(self, address: Address | None) -> bool:
        return address is not None and not all(step.finished for step in self.operations.get(address, ()))

    def partial_errors(self) -> tuple[PartialError, ...]:
        """The errors without a heading that follow the last progress line, as far as they fit how the run ended."""
        if self.is_json or (self.changes is not None and not self.operations):
            return ()
        partials = partial_errors_in(self.tail)
        if self.apply_summary is not None:
            return tuple(
                partial
                for partial in partials
                if partial.is_sure and not (partial.error.address or partial.error.location)
            )
        # The remains of a warning look the same, so keep only those about a step that stopped with no error.
        if self.errors:
            unexplained = self.operations.keys() - {error.address for error in self.errors.values()}
            return tuple(
                partial
                for partial in partials
                if (at := partial.error.address) in unexplained and self.is_in_flight(at)
            )
        return tuple(partials)

    def damaged(self) -> None:
        """Record that lines are missing here. Before the first step, they may be lines of the plan."""
        self.has_holes = True
        self.plan_has_holes |= not self.operations


class RunBuilder:
    """Collects the events of one log, in order. Call `runs` at the end."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.engine = EngineVersion()
        self.via_terragrunt = False
        self.stream_began = False
        self._runs = [_OpenRun()]

    @property
    def run(self) -> _OpenRun:
        """The run that is being read."""
        return self._runs[-1]

    def new_run(self) -> None:
        self._runs.append(_OpenRun())

    def planning(self) -> _OpenRun:
        """The run that a line of planning belongs to. That is a new run if the current one is past its planning."""
        if self.run.operations or self.run.calls or self.run.ended or self.run.plan_ended:
            self.new_run()
        return self.run

    def planned(
        self, address: Address, change: Change, deposed_key: str | None = None, has_reason: bool = True
    ) -> None:
        """Record one change of the plan. `deposed_key` is None unless the log says that the object is deposed."""
        run = self.planning()
        if run.changes is None:
            run.changes = {}
        if address.mode != "managed":
            return
        run.action_counts[change.action] += 1
        if change.action is Action.DELETE and deposed_key is None and not has_reason:
            run.deletes_without_reason.add(address)
        if deposed_key is None and address in run.changes:
            # A -json log does not mark a deposed object. It lists the address twice, and one entry is a delete.
            if change.action is not Action.DELETE:
                run.changes[address] = change
            deposed_key = ""
        if deposed_key is None:
            run.changes[address] = change
        else:
            run.deposed[address] = run.deposed.get(address, frozenset()) | {deposed_key}
            run.forgets_deposed |= {address} if change.action is Action.FORGET else set()

    def refreshing_unmarked(self, address: Address, id_: str | None) -> None:
        """Record a refresh from a -json log, which does not mark deposed objects.

        If an address is refreshed twice, one of its objects is deposed. The log does not say which, so no id is kept.
        """
        run = self.planning()
        if address in run.refreshed:
            run.refreshed_twice.add(address)
        run.refreshed[address] = None if address in run.refreshed else id_

    def plan_ended(self, summary: Counts | None) -> None:
        """Record the end of the plan. `summary` is None if the `Plan:` line is cut short."""
        run = self.run if self.run.is_json else self.planning()
        run.changes, run.plan_ended, run.plan_summary = run.changes or {}, True, summary

    def started(self, address: Address, verb: Verb, id_: str | None, deposed: bool = False) -> None:
        """Record the start of a step. A second create or update of the same instance means that a new run has begun."""
        earlier = self.run.operations.get(address, ())
        if self.run.ended or (verb is not Verb.DELETE and any(operation.verb is verb for operation in earlier)):
            self.new_run()
        self.run.operations.setdefault(address, []).append(LoggedStep(verb, False, id_, None, deposed))

    def advanced(self, address: Address, verb: Verb, seconds: int | None, finished: bool, id_: str | None) -> None:
        """Record that a step is still going, or has finished. If its start was never seen, lines are missing."""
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
        """Record the start or the end of an action."""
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
        run.calls.append(call._replace(event=call.event or _event_from_order(call, run)))

    def provisioning(self, address: Address) -> None:
        if operations := self.run.operations.get(address):
            operations[-1] = structs.replace(operations[-1], provisioned=True)

    def provisioner_said(self, address: Address, text: str) -> None:
        """Record a line of a provisioner's output, to know later whether the engine suppressed any of it."""
        self.run.shows_provisioner_output[address] = (
            self.run.shows_provisioner_output.get(address, True) and SUPPRESSED not in text
        )

    def warning(self, summary: str) -> None:
        self.run.targeted |= signs_in([summary]).targeting

    def error(self, error: Diagnostic) -> None:
        """Record an error, without any command or output in it that may hold a secret."""
        if error.summary.endswith(PROVISIONER_ERROR) and not (
            error.address and self.run.shows_provisioner_output.get(error.address)
        ):
            # The engine hides the output of a provisioner that uses a secret, and then quotes it in the error.
            status = re.search(r"(?:exit status \d{1,3}|signal: [a-z]{1,20})(?=\. Output:)", error.detail)
            error = error._replace(
                detail=f"{status[0] + '. ' if status else ''}Its command and output may be sensitive."
            )
        elif error.summary.startswith(ACTION_ERROR) and "Command: " in f"{error.summary} {error.detail}":
            # An action's command line is quoted whole, even with a sensitive argument.
            error = error._replace(summary=ACTION_ERROR, detail="Its command and output may be sensitive.")
        # Wrappers print errors again, with other text after them. So only the start of the detail is compared.
        subject = error.address or instance_named_in(error)
        self.run.errors.setdefault((error.summary, subject, error.location, error.detail[:20]), error)

    def completed(self, summary: Counts, destroy_mode: bool = False) -> None:
        """Record the summary that ends a clean apply."""
        if self.run.ended:
            self.new_run()
        self.run.apply_summary = summary
        self.run.other_mode |= destroy_mode

    def runs(self) -> Iterator[Run]:
        """The finished runs, without empty ones and without repeats."""
        signs = [signs_in(open_run.unrecognised) for open_run in self._runs]
        # If a triggered replacement could not be read, its run is not certain either. So every run is marked.
        unread_triggers = any(run_signs.trigger for run_signs in signs)
        previous = None
        for open_run, run_signs in zip(self._runs, signs, strict=True):
            run = self._closed(open_run, run_signs, unread_triggers)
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
            ending=Ending.FAILED if run.errors else Ending.NONE if run.apply_summary is None else Ending.COMPLETE,
            plan=self._plan(run, targeted or not plain),
            refreshed=run.refreshed,
            added=None if run.apply_summary is None else run.apply_summary.add,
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
        unmarked = {
            address for address in twice if run.changes[address].action is Action.DELETE and address not in run.deposed
        }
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


def signs_in(lines: Iterable[str]) -> Signs:
    """Search lines for phrases that matter, wherever the lines were wrapped and whatever stands around the phrases."""
    text = "".join(lines).replace(" ", "")
    return Signs(
        trigger=bool(_TRIGGER.search(text)),
        progress=bool(_PROGRESS.search(text)),
        targeting=bool(_TARGETING.search(text)),
        other_mode=bool(_OTHER_MODE.search(text)),
    )


def join_runs(runs: list[Run]) -> list[Run]:
    """Put together what was printed apart: a plan and its apply, or an apply's stdout and its stderr."""
    joined: list[Run] = []
    for run in runs:
        last = joined[-1] if joined else None
        if last and run.has_only_partial_errors and last.operations and last.ending is Ending.NONE:
            joined[-1] = _with_partial_errors(last, run)
        elif last and last.plan and not last.applied and not run.refreshed and _carries_out(run, last.plan):
            joined[-1] = _with_plan(run, last, last.plan)
        elif last and last.ending is Ending.NONE and not run.operations and not run.plan and _has_errors_of(run, last):
            joined[-1] = _with_errors(last, run)
        elif not _repeats(run, last):
            joined.append(run)
    return joined


def _event_from_order(call: Call, run: _OpenRun) -> Event | None:
    """The event of an action in a text log, which does not name it. None if the order of the lines cannot tell.

    An action that starts after its resource's create or update has finished is an after_create or an after_update.
    """
    if call.trigger is None:
        return Event.INVOKE
    finished = {step.verb for step in run.operations.get(call.trigger, ()) if step.finished}
    return Event.AFTER_CREATE if Verb.CREATE in finished else Event.AFTER_UPDATE if Verb.UPDATE in finished else None


def _repeats(run: Run, previous: Run | None) -> bool:
    """Whether the run is only a wrapper's second copy of the previous run's output, or of its stdout."""
    if previous is None or not run.operations or run.operations != previous.operations:
        return False
    return not run.errors or [error.summary for error in run.errors] == [error.summary for error in previous.errors]


def _with_plan(run: Run, planning: Run, plan: Plan) -> Run:
    """An apply, joined with the earlier run that printed its plan."""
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
    """A run whose log just stops, joined with the loose text after it, which may be its stderr."""
    return replace(
        run,
        partial_errors=run.partial_errors + text.partial_errors,
        unread_triggers=run.unread_triggers or text.unread_triggers,
    )


def _with_errors(run: Run, stderr: Run) -> Run:
    """A run's stdout, joined with the errors from its stderr."""
    return replace(
        run,
        errors=stderr.errors,
        ending=Ending.FAILED,
        has_holes=run.has_holes or not errors_add_up(stderr.errors, run.operations, run.calls, run.interrupts > 0),
        unread_triggers=run.unread_triggers or stderr.unread_triggers,
    )


def _carries_out(run: Run, plan: Plan) -> bool:
    """Whether the run can be the apply of that plan."""
    if run.plan:
        return run.plan.outline() == plan.outline()
    if any(call.trigger is None for call in run.calls):
        return not plan.outline()
    return any(address in plan.changes or address in plan.deposed for address in run.operations) or not run.operations


def _has_errors_of(run: Run, earlier: Run) -> bool:
    """Whether one of the run's errors is about an instance that the earlier run worked on."""
    return any(error.address in earlier.operations for error in run.errors)
