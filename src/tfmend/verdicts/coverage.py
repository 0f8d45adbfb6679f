"""What the evidence could not show. "Could not check" must never read as "all clear"."""

from collections.abc import Iterator
from itertools import takewhile

from tfmend.address import Address
from tfmend.causes.classify import applies_nothing
from tfmend.evidence.config.actions import triggers_actions
from tfmend.evidence.config.moves import unread_moves
from tfmend.evidence.log.model import Verb
from tfmend.evidence.note import UnreadableNote
from tfmend.evidence.plan.model import Coverage
from tfmend.evidence.remarks import NoteKind, Remark
from tfmend.timeline.gaps import GapKind
from tfmend.timeline.records import Attempt, Evidence
from tfmend.verdicts.gaps.chain import Gaps


def unchecked(evidence: Evidence, is_audited: bool) -> Iterator[Remark]:
    """Reasons why a lost replacement could be missing from the findings."""
    if evidence.state is None:
        yield Remark(NoteKind.NO_STATE)
    if evidence.state and isinstance(note := evidence.state.note, UnreadableNote):
        kind = NoteKind.NOTE_DAMAGED if note is UnreadableNote.DAMAGED else NoteKind.NOTE_OF_LATER_FORMAT
        yield Remark(kind, evidence.state.source)
    elif not (evidence.attempts or evidence.cleared or evidence.checkpoint or evidence.note or is_audited):
        # Once a new plan shows that the only plan here was abandoned, there is no run to doubt.
        is_abandoned = any(remark.kind is NoteKind.NEVER_APPLIED for remark in evidence.notes)
        yield from () if is_abandoned and evidence.next_plan else [Remark(NoteKind.NO_RUN)]
    if config := evidence.newest_config:
        yield from (Remark(NoteKind.BLOCK_UNREAD, place) for place in unread_moves(config))
    without_a_plan = _without_a_plan(evidence)
    for attempt in evidence.in_hand:
        if attempt.run and attempt.run.unread_triggers and not attempt.plan.lists_no_ops:
            yield Remark(NoteKind.TRIGGER_NOT_UNDERSTOOD, attempt.run.source)
        if attempt.plan.coverage in (Coverage.TARGETED, Coverage.FRAGMENT):
            yield from _left_out(attempt, evidence)
        elif attempt in without_a_plan:
            yield Remark(NoteKind.NO_PLAN if evidence.config else NoteKind.NO_PLAN_OR_CONFIG, attempt.plan.source)
        yield from _unseen_actions(attempt, evidence)


def _without_a_plan(evidence: Evidence) -> set[Attempt]:
    """Those that no real plan stands in for. A later one shows no loss: only a whole log and the rules can."""
    first = set(takewhile(lambda each: each.plan.coverage is Coverage.INFERRED, evidence.attempts))
    if len(first) == len(evidence.attempts):
        return first
    return {each for each in first if _may_hide_a_loss(each, evidence)}


def _may_hide_a_loss(attempt: Attempt, evidence: Evidence) -> bool:
    run, later = attempt.run, evidence.attempts[evidence.attempts.index(attempt) + 1 :]
    if run is None or applies_nothing(run):
        return False
    # The log does not say why it was being replaced, so a -replace may be lost.
    is_abandoned = any(
        step.verb is Verb.CREATE
        and address in evidence.objects
        and all(address not in each.plan.acting for each in later)
        for address, step in run.in_flight.items()
    )
    return is_abandoned or not (attempt.has_whole_log and (attempt.applied_all or evidence.config))


def doubts(gaps: Gaps) -> list[Remark]:
    """The dependents that are still the old objects, while their triggers may have changed."""
    found: dict[tuple[NoteKind, str], list[Address]] = {}
    for each in gaps.having(GapKind.AFTER_FAILURE):
        found.setdefault((NoteKind.BEGINS_LATE, ""), []).append(each.dependent)
    for each in gaps.having(GapKind.AFTER_LOG):
        found.setdefault((NoteKind.GAP_WITHOUT_START, each.after.name), []).append(each.dependent)
    return [Remark(kind, source, tuple(addresses)) for (kind, source), addresses in found.items()]


def _unseen_actions(attempt: Attempt, evidence: Evidence) -> Iterator[Remark]:
    plan, run = attempt
    if plan.invocations is None and not attempt.ran_all_actions:
        callers = {each.trigger for each in run.calls} if run else set()
        if found := tuple(each for each in plan.acting if each in callers or triggers_actions(evidence.config, each)):
            yield Remark(NoteKind.ACTIONS_NOT_SHOWN, plan.source, found)


def _left_out(attempt: Attempt, evidence: Evidence) -> Iterator[Remark]:
    plan, run = attempt
    if plan.coverage is Coverage.FRAGMENT:
        yield Remark(NoteKind.PLAN_NOT_WHOLE, plan.source)
    if evidence.config is None:
        yield Remark(NoteKind.PARTIAL_PLAN_WITHOUT_CONFIG, plan.source)
    elif evidence.state and not (run and applies_nothing(run)):
        outside = (address for address in evidence.state.objects if address not in plan.changes)
        if blind := evidence.config.blind_spots(outside):
            yield Remark(NoteKind.TRIGGERS_UNREAD, plan.source, blind)
