"""What could the evidence not show? "Could not check" must never read as "nothing is lost".

    $ terraform apply -target=aws_api_gateway_rest_api.orders
    aws_api_gateway_rest_api.orders: Modifications complete after 1s [id=a1b2c3d4e5]

aws_api_gateway_deployment.orders is not in this log. Without the configuration, tfmend cannot know that the API
triggers it, and the report must say so.

`unchecked` and `gap_remarks` give the reasons why a loss could be missing from the findings. `remarks_on` gives the
lesser remarks, on shortcomings that make a verdict less certain but hide no loss.
"""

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

MAX_CREATED_TRIGGERS = 10


def unchecked(evidence: Evidence, is_audited: bool) -> Iterator[Remark]:
    """Reasons why a lost replacement could be missing from the findings."""
    if evidence.state is None:
        yield Remark(RemarkKind.NO_STATE)
    if evidence.state and isinstance(note := evidence.state.note, UnreadableNote):
        kind = RemarkKind.NOTE_DAMAGED if note is UnreadableNote.DAMAGED else RemarkKind.NOTE_OF_LATER_FORMAT
        yield Remark(kind, evidence.state.source)
    elif not (evidence.applies or evidence.cleared or evidence.checkpoint or evidence.note or is_audited):
        # If a new plan shows that the only plan here was never applied, then no apply is missing from the evidence.
        is_abandoned = any(remark.kind is RemarkKind.NEVER_APPLIED for remark in evidence.notes)
        yield from () if is_abandoned and evidence.next_plan else [Remark(RemarkKind.NO_RUN)]
    if config := evidence.newest_config:
        yield from (Remark(RemarkKind.BLOCK_UNREAD, place) for place in unread_moves(config))
    without_a_plan = _without_a_plan(evidence)
    for apply in evidence.current_applies:
        if apply.run and apply.run.unread_triggers and not apply.plan.lists_no_ops:
            yield Remark(RemarkKind.TRIGGER_NOT_UNDERSTOOD, apply.run.source)
        if apply.plan.coverage in (Coverage.TARGETED, Coverage.FRAGMENT):
            yield from _left_out(apply, evidence)
        elif apply in without_a_plan:
            yield Remark(RemarkKind.NO_PLAN if evidence.config else RemarkKind.NO_PLAN_OR_CONFIG, apply.plan.source)
        yield from _actions_not_shown(apply, evidence)


def gap_remarks(gaps: Gaps) -> list[Remark]:
    """Remarks on the dependents that are still the old objects, where a gap hides whether their triggers changed."""
    dependents: dict[tuple[RemarkKind, str], list[Address]] = {}
    for finding in gaps.having(GapKind.AFTER_FAILURE):
        dependents.setdefault((RemarkKind.BEGINS_LATE, ""), []).append(finding.dependent)
    for finding in gaps.having(GapKind.AFTER_LOG):
        dependents.setdefault((RemarkKind.GAP_WITHOUT_START, finding.after.name), []).append(finding.dependent)
    return [Remark(kind, source, tuple(addresses)) for (kind, source), addresses in dependents.items()]


def remarks_on(evidence: Evidence, graph: TriggerGraph, judged: Collection[Address]) -> Iterator[Remark]:
    """Remarks on the evidence that hide no loss. `judged` are the instances that have a verdict."""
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
        yield from _on_created_triggers(_created(evidence), evidence.state, graph, judged)


# What can hide a loss.


def _without_a_plan(evidence: Evidence) -> set[Apply]:
    """The applies whose missing plan may hide a loss.

    Only applies before the first real plan count. That later plan cannot show what they lost: only a complete log and
    the configuration can.
    """
    first = set(takewhile(lambda apply: apply.plan.coverage is Coverage.INFERRED, evidence.applies))
    if len(first) == len(evidence.applies):
        return first
    return {apply for apply in first if _may_hide_a_loss(apply, evidence)}


def _may_hide_a_loss(apply: Apply, evidence: Evidence) -> bool:
    """Whether an apply that is known only from its log may have lost a replacement that the log does not show."""
    run, later = apply.run, evidence.applies[evidence.applies.index(apply) + 1 :]
    if run is None or applies_nothing(run):
        return False
    # A replacement began, failed, and was not planned again. The log does not say why it began: it may be a lost
    # -replace.
    is_abandoned = any(
        step.verb is Verb.CREATE
        and address in evidence.objects
        and all(address not in later_apply.plan.acting for later_apply in later)
        for address, step in run.in_flight.items()
    )
    return is_abandoned or not (apply.has_whole_log and (apply.applied_all or evidence.config))


def _actions_not_shown(apply: Apply, evidence: Evidence) -> Iterator[Remark]:
    """A remark on the resources with actions, if this form of plan does not list them and some may not have run."""
    plan, run = apply
    if plan.invocations is None and not apply.ran_all_actions:
        callers = {call.trigger for call in run.calls} if run else set()
        if addresses := tuple(
            address for address in plan.acting if address in callers or triggers_actions(evidence.config, address)
        ):
            yield Remark(RemarkKind.ACTIONS_NOT_SHOWN, plan.source, addresses)


def _left_out(apply: Apply, evidence: Evidence) -> Iterator[Remark]:
    """Remarks on a targeted or cut-off plan, where the configuration cannot show which dependents it left out."""
    plan, run = apply
    if plan.coverage is Coverage.FRAGMENT:
        yield Remark(RemarkKind.PLAN_NOT_WHOLE, plan.source)
    if evidence.config is None:
        yield Remark(RemarkKind.PARTIAL_PLAN_WITHOUT_CONFIG, plan.source)
    elif evidence.state and not (run and applies_nothing(run)):
        outside = (address for address in evidence.state.objects if address not in plan.changes)
        if blind := evidence.config.with_unread_triggers(outside):
            yield Remark(RemarkKind.TRIGGERS_UNREAD, plan.source, blind)


# What only makes a verdict less certain.


def _on_missing_log(plan: Plan, state: State | None) -> Iterator[Remark]:
    yield Remark(RemarkKind.NO_LOG, plan.source)
    if state and plan.serial is not None and plan.serial == state.serial:
        yield Remark(RemarkKind.MAYBE_NEVER_APPLIED, plan.source)


def _on_log(plan: Plan, run: Run) -> Iterator[Remark]:
    if run.is_from_note:
        yield Remark(RemarkKind.ONLY_THE_NOTE)
        return
    just_stops = run.ending is Ending.NONE and not run.ends_at_a_kill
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
    unrecognised = tuple(address for address, change in plan.changes.items() if change.action is Action.UNRECOGNISED)
    if unrecognised and not is_inferred:
        yield Remark(RemarkKind.UNKNOWN_ACTION, plan.source, unrecognised)


def _on_config(config: Config, triggered: set[Address]) -> Iterator[Remark]:
    """Remarks on the parts of the configuration that could not be read, or that lack a trigger which a plan shows."""
    yield from (Remark(RemarkKind.MODULE_UNREAD, problem) for problem in config.unread_modules.values())
    unparsed = sorted(place for module in config.modules.values() for place in module.unparsed_blocks)
    yield from (Remark(RemarkKind.BLOCK_UNREAD, place) for place in (*config.unreadable.values(), *unparsed))
    readable = (resource for resource in triggered if not config.may_have_unread_triggers(resource))
    if missing := [resource for resource in readable if not ((block := config.block(resource)) and block.triggers)]:
        yield Remark(RemarkKind.RULE_MISSING, subjects=tuple(sorted(missing)))


def _created(evidence: Evidence) -> set[Address]:
    return {
        address
        for plan, _ in evidence.applies
        for address, change in plan.changes.items()
        if change.action is Action.CREATE and plan.coverage is not Coverage.FRAGMENT
    }


def _on_created_triggers(
    created: set[Address], state: State, graph: TriggerGraph, judged: Collection[Address]
) -> Iterator[Remark]:
    """Remarks on triggers that were only created. Before OpenTofu 1.12 that fires nothing, which surprises people."""
    if not created:
        return
    named = {
        trigger: next(filter(created.__contains__, members), None)
        for trigger, members in graph.members.items()
        if not trigger.guessed
    }
    untouched: dict[Address, list[Address]] = {}
    for address, triggers in graph.listed.items():
        is_left = address in state.objects and address not in judged and address not in created
        if is_left and (trigger := next(filter(None, map(named.get, triggers)), None)):
            untouched.setdefault(trigger, []).append(address)
    for trigger, dependents in islice(untouched.items(), MAX_CREATED_TRIGGERS):
        yield Remark(RemarkKind.TRIGGER_ONLY_CREATED, trigger, tuple(dependents))
