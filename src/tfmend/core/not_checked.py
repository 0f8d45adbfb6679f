"""What the evidence could not show. "Could not check" must never read as "all clear"."""

from collections.abc import Collection, Iterator
from itertools import islice, takewhile

from tfmend.core.graph import TriggerGraph
from tfmend.failures.causes.classify import applies_nothing, errors_of
from tfmend.history.walk.between_runs import Gaps
from tfmend.read.address import Address
from tfmend.read.config.actions import triggers_actions
from tfmend.read.config.modules import Config
from tfmend.read.config.moves import unread_moves
from tfmend.read.log.run import Ending, Run, Verb
from tfmend.read.note import UnreadableNote
from tfmend.read.plan.plan import REPLACING, Action, Coverage, Plan, Reason
from tfmend.read.remarks import Remark, RemarkKind
from tfmend.read.state import State
from tfmend.runs.checkpoint import GapKind
from tfmend.runs.evidence import Apply, Evidence


def unchecked(evidence: Evidence, is_audited: bool) -> Iterator[Remark]:
    """Reasons why a lost replacement could be missing from the findings."""
    if evidence.state is None:
        yield Remark(RemarkKind.NO_STATE)
    if evidence.state and isinstance(note := evidence.state.note, UnreadableNote):
        kind = RemarkKind.NOTE_DAMAGED if note is UnreadableNote.DAMAGED else RemarkKind.NOTE_OF_LATER_FORMAT
        yield Remark(kind, evidence.state.source)
    elif not (evidence.applies or evidence.cleared or evidence.checkpoint or evidence.note or is_audited):
        # Once a new plan shows that the only plan here was abandoned, there is no run to doubt.
        is_abandoned = any(remark.kind is RemarkKind.NEVER_APPLIED for remark in evidence.notes)
        yield from () if is_abandoned and evidence.next_plan else [Remark(RemarkKind.NO_RUN)]
    if config := evidence.newest_config:
        yield from (Remark(RemarkKind.BLOCK_UNREAD, place) for place in unread_moves(config))
    without_a_plan = _without_a_plan(evidence)
    for apply in evidence.in_hand:
        if apply.run and apply.run.unread_triggers and not apply.plan.lists_no_ops:
            yield Remark(RemarkKind.TRIGGER_NOT_UNDERSTOOD, apply.run.source)
        if apply.plan.coverage in (Coverage.TARGETED, Coverage.FRAGMENT):
            yield from _left_out(apply, evidence)
        elif apply in without_a_plan:
            yield Remark(RemarkKind.NO_PLAN if evidence.config else RemarkKind.NO_PLAN_OR_CONFIG, apply.plan.source)
        yield from _unseen_actions(apply, evidence)


def _without_a_plan(evidence: Evidence) -> set[Apply]:
    """Those that no real plan stands in for. A later one shows no loss: only a whole log and the rules can."""
    first = set(takewhile(lambda each: each.plan.coverage is Coverage.INFERRED, evidence.applies))
    if len(first) == len(evidence.applies):
        return first
    return {each for each in first if _may_hide_a_loss(each, evidence)}


def _may_hide_a_loss(apply: Apply, evidence: Evidence) -> bool:
    run, later = apply.run, evidence.applies[evidence.applies.index(apply) + 1 :]
    if run is None or applies_nothing(run):
        return False
    # The log does not say why it was being replaced, so a -replace may be lost.
    is_abandoned = any(
        step.verb is Verb.CREATE
        and address in evidence.objects
        and all(address not in each.plan.acting for each in later)
        for address, step in run.in_flight.items()
    )
    return is_abandoned or not (apply.has_whole_log and (apply.applied_all or evidence.config))


def doubts(gaps: Gaps) -> list[Remark]:
    """The dependents that are still the old objects, while their triggers may have changed."""
    found: dict[tuple[RemarkKind, str], list[Address]] = {}
    for each in gaps.having(GapKind.AFTER_FAILURE):
        found.setdefault((RemarkKind.BEGINS_LATE, ""), []).append(each.dependent)
    for each in gaps.having(GapKind.AFTER_LOG):
        found.setdefault((RemarkKind.GAP_WITHOUT_START, each.after.name), []).append(each.dependent)
    return [Remark(kind, source, tuple(addresses)) for (kind, source), addresses in found.items()]


def _unseen_actions(apply: Apply, evidence: Evidence) -> Iterator[Remark]:
    plan, run = apply
    if plan.invocations is None and not apply.ran_all_actions:
        callers = {each.trigger for each in run.calls} if run else set()
        if found := tuple(each for each in plan.acting if each in callers or triggers_actions(evidence.config, each)):
            yield Remark(RemarkKind.ACTIONS_NOT_SHOWN, plan.source, found)


def _left_out(apply: Apply, evidence: Evidence) -> Iterator[Remark]:
    plan, run = apply
    if plan.coverage is Coverage.FRAGMENT:
        yield Remark(RemarkKind.PLAN_NOT_WHOLE, plan.source)
    if evidence.config is None:
        yield Remark(RemarkKind.PARTIAL_PLAN_WITHOUT_CONFIG, plan.source)
    elif evidence.state and not (run and applies_nothing(run)):
        outside = (address for address in evidence.state.objects if address not in plan.changes)
        if blind := evidence.config.blind_spots(outside):
            yield Remark(RemarkKind.TRIGGERS_UNREAD, plan.source, blind)


# MERGED: Shortcomings of the evidence that cost certainty, but hide nothing.

MAX_CREATED_TRIGGERS = 10


def notes_on(evidence: Evidence, graph: TriggerGraph, unfinished: Collection[Address]) -> Iterator[Remark]:
    yield from evidence.notes
    if evidence.cleared and not (evidence.applies or evidence.checkpoint_findings):
        yield Remark(RemarkKind.CLEARED)
    if evidence.note and not evidence.applies:
        yield Remark(RemarkKind.ONLY_THE_NOTE)
    for plan, run in evidence.open_applies:
        yield from _on_log(plan, run) if run else _on_missing_log(plan, evidence.state)
    triggered = {
        address.resource
        for plan, _ in evidence.applies
        for address, change in plan.changes.items()
        if change.reason is Reason.TRIGGERED and change.action in REPLACING
    }
    if evidence.config:
        yield from _on_config(evidence.config, triggered)
    elif triggered:
        yield Remark(RemarkKind.TRIGGERS_GUESSED)
    if evidence.state and not evidence.engine.fires_on_create:
        yield from _on_created_triggers(_created(evidence), evidence.state, graph, unfinished)


def _on_missing_log(plan: Plan, state: State | None) -> Iterator[Remark]:
    yield Remark(RemarkKind.NO_LOG, plan.source)
    if state and plan.serial is not None and plan.serial == state.serial:
        yield Remark(RemarkKind.MAYBE_NEVER_APPLIED, plan.source)


def _on_log(plan: Plan, run: Run) -> Iterator[Remark]:
    if run.is_from_note:
        yield Remark(RemarkKind.ONLY_THE_NOTE)
        return
    just_stops = run.ending is Ending.NONE and not run.uncut
    error_is_cut = just_stops and bool(errors_of(run))
    if just_stops and not error_is_cut:
        yield Remark(RemarkKind.LOG_HAS_NO_ENDING, run.source)
    if run.has_holes or error_is_cut:
        yield Remark(RemarkKind.LOG_HAS_HOLES, run.source)
    yield from _on_progress(plan, run)


def _on_progress(plan: Plan, run: Run) -> Iterator[Remark]:
    is_inferred = plan.coverage is Coverage.INFERRED
    if not run.operations and (is_inferred or plan.acting) and not applies_nothing(run):
        yield Remark(RemarkKind.LOG_HAS_NO_PROGRESS, run.source)
    strange = tuple(address for address, change in plan.changes.items() if change.action is Action.UNRECOGNISED)
    if strange and not is_inferred:
        yield Remark(RemarkKind.UNKNOWN_ACTION, plan.source, strange)


def _on_config(config: Config, triggered: set[Address]) -> Iterator[Remark]:
    yield from (Remark(RemarkKind.MODULE_UNREAD, problem) for problem in config.unread_modules.values())
    asked_for = sorted(place for module in config.modules.values() for place in module.unparsed_blocks)
    yield from (Remark(RemarkKind.BLOCK_UNREAD, place) for place in (*config.unreadable.values(), *asked_for))
    readable = (each for each in triggered if not config.is_blind_to(each))
    if missing := [each for each in readable if not ((block := config.block(each)) and block.triggers)]:
        yield Remark(RemarkKind.RULE_MISSING, subjects=tuple(sorted(missing)))


def _created(evidence: Evidence) -> set[Address]:
    return {
        address
        for plan, _ in evidence.applies
        for address, change in plan.changes.items()
        if change.action is Action.CREATE and plan.coverage is not Coverage.FRAGMENT
    }


def _on_created_triggers(
    created: set[Address], state: State, graph: TriggerGraph, unfinished: Collection[Address]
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
        is_left = address in state.objects and address not in unfinished and address not in created
        if is_left and (trigger := next(filter(None, map(named.get, triggers)), None)):
            untouched.setdefault(trigger, []).append(address)
    for trigger, dependents in islice(untouched.items(), MAX_CREATED_TRIGGERS):
        yield Remark(RemarkKind.TRIGGER_ONLY_CREATED, trigger, tuple(dependents))
