"""Shortcomings of the evidence that cost certainty, but hide nothing."""

from collections.abc import Collection, Iterator
from itertools import islice

from tfmend.address import Address
from tfmend.causes.classify import applies_nothing, errors_of
from tfmend.evidence.config.modules import Config
from tfmend.evidence.log.model import Ending, Run
from tfmend.evidence.plan.model import REPLACING, Action, Coverage, Plan, Reason
from tfmend.evidence.remarks import NoteKind, Remark
from tfmend.evidence.state import State
from tfmend.timeline.records import Evidence
from tfmend.triggers.graph import TriggerGraph

MAX_CREATED_TRIGGERS = 10


def notes_on(evidence: Evidence, graph: TriggerGraph, owed: Collection[Address]) -> Iterator[Remark]:
    yield from evidence.notes
    if evidence.cleared and not (evidence.attempts or evidence.checkpoint_findings):
        yield Remark(NoteKind.CLEARED)
    if evidence.note and not evidence.attempts:
        yield Remark(NoteKind.ONLY_THE_NOTE)
    for plan, run in evidence.unsettled:
        yield from _on_log(plan, run) if run else _on_missing_log(plan, evidence.state)
    triggered = {
        address.resource
        for plan, _ in evidence.attempts
        for address, change in plan.changes.items()
        if change.reason is Reason.TRIGGERED and change.action in REPLACING
    }
    if evidence.config:
        yield from _on_config(evidence.config, triggered)
    elif triggered:
        yield Remark(NoteKind.TRIGGERS_GUESSED)
    if evidence.state and not evidence.engine.fires_on_create:
        yield from _on_created_triggers(_created(evidence), evidence.state, graph, owed)


def _on_missing_log(plan: Plan, state: State | None) -> Iterator[Remark]:
    yield Remark(NoteKind.NO_LOG, plan.source)
    if state and plan.serial is not None and plan.serial == state.serial:
        yield Remark(NoteKind.MAYBE_NEVER_APPLIED, plan.source)


def _on_log(plan: Plan, run: Run) -> Iterator[Remark]:
    if run.is_from_note:
        yield Remark(NoteKind.ONLY_THE_NOTE)
        return
    just_stops = run.ending is Ending.NONE and not run.uncut
    error_is_cut = just_stops and bool(errors_of(run))
    if just_stops and not error_is_cut:
        yield Remark(NoteKind.LOG_HAS_NO_ENDING, run.source)
    if run.has_holes or error_is_cut:
        yield Remark(NoteKind.LOG_HAS_HOLES, run.source)
    yield from _on_progress(plan, run)


def _on_progress(plan: Plan, run: Run) -> Iterator[Remark]:
    is_inferred = plan.coverage is Coverage.INFERRED
    if not run.operations and (is_inferred or plan.acting) and not applies_nothing(run):
        yield Remark(NoteKind.LOG_HAS_NO_PROGRESS, run.source)
    strange = tuple(address for address, change in plan.changes.items() if change.action is Action.UNRECOGNISED)
    if strange and not is_inferred:
        yield Remark(NoteKind.UNKNOWN_ACTION, plan.source, strange)


def _on_config(config: Config, triggered: set[Address]) -> Iterator[Remark]:
    yield from (Remark(NoteKind.MODULE_UNREAD, problem) for problem in config.unread_modules.values())
    asked_for = sorted(place for module in config.modules.values() for place in module.unparsed_blocks)
    yield from (Remark(NoteKind.BLOCK_UNREAD, place) for place in (*config.unreadable.values(), *asked_for))
    readable = (each for each in triggered if not config.is_blind_to(each))
    if missing := [each for each in readable if not ((block := config.block(each)) and block.triggers)]:
        yield Remark(NoteKind.RULE_MISSING, subjects=tuple(sorted(missing)))


def _created(evidence: Evidence) -> set[Address]:
    return {
        address
        for plan, _ in evidence.attempts
        for address, change in plan.changes.items()
        if change.action is Action.CREATE and plan.coverage is not Coverage.FRAGMENT
    }


def _on_created_triggers(
    created: set[Address], state: State, graph: TriggerGraph, owed: Collection[Address]
) -> Iterator[Remark]:
    """Notes on triggers that were only created, which surprisingly fire nothing before OpenTofu 1.12."""
    if not created:
        return
    named = {
        trigger: next(filter(created.__contains__, members), None)
        for trigger, members in graph.members.items()
        if not trigger.guessed
    }
    untouched: dict[Address, list[Address]] = {}
    for address, triggers in graph.listed.items():
        is_left = address in state.objects and address not in owed and address not in created
        if is_left and (trigger := next(filter(None, map(named.get, triggers)), None)):
            untouched.setdefault(trigger, []).append(address)
    for trigger, dependents in islice(untouched.items(), MAX_CREATED_TRIGGERS):
        yield Remark(NoteKind.TRIGGER_ONLY_CREATED, trigger, tuple(dependents))
