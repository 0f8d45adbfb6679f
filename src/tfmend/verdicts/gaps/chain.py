"""Whether the evidence leads to the present state, and what the gaps in it owe."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.bundle import Attempt, Evidence
from tfmend.evidence.checkpoint import Checkpoint
from tfmend.evidence.config.modules import Config
from tfmend.evidence.plan.model import Action, Reason
from tfmend.evidence.remarks import About, Remark
from tfmend.evidence.state import State
from tfmend.triggers.graph import TriggerGraph
from tfmend.verdicts.gaps.continuity import is_as_left, last_jump
from tfmend.verdicts.gaps.firings import Present
from tfmend.verdicts.gaps.snapshots import Snapshot
from tfmend.verdicts.gaps.spans import Span
from tfmend.verdicts.gaps.walk import Age, Firing, Walk
from tfmend.verdicts.history import History


class Gaps(NamedTuple):
    firings: Sequence[Firing] = ()
    unchecked: Sequence[Remark] = ()
    notes: Sequence[Remark] = ()


def judge_gaps(history: History, known_lost: Collection[Address]) -> Gaps:
    evidence, spans = history.evidence, history.spans
    config, begins_late = evidence.config_now or evidence.config, _begins_late(evidence)
    if not begins_late and all(span.has_no_gap for span in spans):
        return Gaps()
    blind = [Remark(About.GAP_WITHOUT_RULES, _start_of(spans[-1]))] if _may_hide_rules(history, config) else []
    if config is None:
        return Gaps(unchecked=[*blind, *[Remark(About.BEGINS_LATE_WITHOUT_RULES, begins_late)] * bool(begins_late)])
    walk = _walk(history, config, known_lost)
    unchecked = [*blind, *_walk_back(walk, spans, evidence), *_out_of_order(walk.found.values())]
    firings = [each for each in walk.found.values() if each.age is not Age.ORDER_NOT_KNOWN]
    if begins_late and walk.open and not _were_tainted_on_purpose(evidence.attempts[0], config):
        return Gaps(firings, [*unchecked, Remark(About.BEGINS_LATE, begins_late, tuple(walk.open))])
    return Gaps(firings, unchecked, [Remark(About.EARLIER_FAILURE, begins_late)] * bool(begins_late))


def _walk(history: History, config: Config, known_lost: Collection[Address]) -> Walk:
    state, evidence = history.state, history.evidence
    graph = history.graph if config is evidence.config else TriggerGraph(state.objects, config, {}, state)
    ruled = (each for each, triggers in graph.listed.items() if not any(trigger.guessed for trigger in triggers))
    dependents = {each for each in ruled if each in state.objects and each not in known_lost}
    return Walk(Present(Snapshot(state), graph, config, evidence.engine), dependents, history.receipts)


def _out_of_order(firings: Iterable[Firing]) -> list[Remark]:
    by_start: dict[str, list[Address]] = {}
    for each in firings:
        if each.age is Age.ORDER_NOT_KNOWN:
            by_start.setdefault(each.after.name, []).append(each.dependent)
    return [Remark(About.ORDER_NOT_KNOWN, source, tuple(found)) for source, found in by_start.items()]


def _walk_back(walk: Walk, spans: Sequence[Span], evidence: Evidence) -> Iterator[Remark]:
    settled = {id(evidence.attempts[number]) for number in evidence.settled}
    newer = spans[-1].newer
    for number, span in reversed(list(enumerate(spans))):
        if isinstance(span.newer.origin, Checkpoint):
            if all(id(each) in settled for earlier in spans[: number + 1] for each in earlier.attempts):
                return
            walk.close_paid_since(None)
        else:
            newer = span.newer  # digests cannot be compared backwards, but no open trigger has changed since
        if not walk.open:
            return
        if span.older:
            walk.through(span, span.older.snapshot, newer.snapshot)
        else:
            yield from _through_logs(walk, span, newer.snapshot.state, evidence)


def _through_logs(walk: Walk, span: Span, state: State, evidence: Evidence) -> Iterator[Remark]:
    """A gap with no state at its start cannot be judged."""
    attempts, own = span.attempts, evidence.own_writes
    walk.close_paid_since(span.newer.serial)
    is_backup = span.newer.origin is evidence.backup and not (own and own.first <= (span.newer.serial or 0))
    jump = last_jump(attempts, state)
    is_old = span.newer.origin is evidence.state and attempts[-1].plan.source in evidence.old_logs
    if is_backup or is_old or not is_as_left(attempts[-1], state):
        jump = len(attempts) - 1
    walk.close_created_in(attempts[jump + 1 :])
    if jump >= 0 and (exposed := tuple(each for each in walk.open if each not in walk.found)):
        yield Remark(About.GAP_WITHOUT_START, attempts[jump].plan.source, exposed)
    walk.close_created_in(attempts)


def _may_hide_rules(history: History, config: Config | None) -> bool:
    may_be_blind = config is None or config.unread_modules or config.unreadable
    is_blind = may_be_blind and (config is None or any(map(config.is_blind_to, history.state.objects)))
    return bool(is_blind) and history.has_gap_after(0)


def _start_of(span: Span) -> str:
    return span.older.source if span.older else span.attempts[0].plan.source


def _begins_late(evidence: Evidence) -> str:
    """The first plan of the chain, if it found what a failed apply leaves."""
    if not evidence.attempts or evidence.checkpoint:
        return ""
    plan = evidence.attempts[0].plan
    return plan.source if plan.deposed or any(each.reason is Reason.TAINTED for each in plan.changes.values()) else ""


def _were_tainted_on_purpose(attempt: Attempt, config: Config) -> bool:
    """As --taint does with what that failure lost. A failed create-first replacement leaves a deposed object."""
    return any(
        change.reason is Reason.TAINTED and change.action is Action.CREATE_FIRST and address not in attempt.plan.deposed
        for address, change in attempt.plan.changes.items()
        if (block := config.block(address)) and block.triggers
    )
