"""What the gaps in the chain of evidence show, from the present back to where the chain begins."""

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from tfmend.core.graph import Trigger, TriggerGraph
from tfmend.history.walk.changes import steps_on
from tfmend.history.walk.firings import Present
from tfmend.history.walk.walk import Walk
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.plan.plan import CREATING, Action, Coverage, Plan, Reason
from tfmend.read.remarks import Remark, RemarkKind
from tfmend.read.state import State
from tfmend.read.state_versions import Stamp
from tfmend.read.values import is_empty
from tfmend.runs.checkpoint import Checkpoint, GapFinding, GapKind
from tfmend.runs.evidence import Apply, Evidence
from tfmend.runs.identity import looks_generated
from tfmend.runs.intervals import Interval
from tfmend.runs.progress import has_printed_values
from tfmend.runs.timeline import Timeline
from tfmend.runs.unlogged_applies import ids_left, is_as_left, last_jump


class Gaps(NamedTuple):
    findings: Sequence[GapFinding] = ()
    since: int | None = None
    """The serial from which they cover the state's changes."""
    unchecked: Sequence[Remark] = ()
    """Apart from the doubts among the findings."""
    notes: Sequence[Remark] = ()

    @property
    def unbroken_since(self) -> int | None:
        """The serial from which nothing is unseen or unverifiable."""
        ends = (each.until.serial for each in self.findings if not each.needs_an_end)
        return max((each for each in (self.since, *ends) if each is not None), default=None)

    def having(self, kind: GapKind) -> list[GapFinding]:
        return [each for each in self.findings if each.kind is kind]


def gaps_in_chain(timeline: Timeline, graph: TriggerGraph, known_lost: Collection[Address]) -> Gaps:
    gaps = _between_the_runs(timeline, graph, known_lost)
    drifted = (each for each in behind_a_refresh(timeline, graph) if each.dependent not in known_lost)
    return gaps._replace(findings=[*gaps.findings, *drifted])


def _between_the_runs(timeline: Timeline, graph: TriggerGraph, known_lost: Collection[Address]) -> Gaps:
    evidence, intervals, state = timeline.evidence, timeline.intervals, timeline.state
    config, checkpoint, since = evidence.newest_config, evidence.checkpoint, _start(timeline)
    damaged = () if checkpoint else damage_at_start(evidence)
    if not damaged and all(each.has_no_gap for each in intervals) and not evidence.checkpoint_findings:
        return Gaps((), since)
    unchecked = _without_rules(timeline, config, bool(damaged))
    if config is None:
        return Gaps((), since, unchecked)
    present = Present(evidence, timeline.index, graph if config is evidence.config else None)
    with_rules = {each for each, own in present.graph.listed.items() if not any(trigger.guessed for trigger in own)}
    walk = Walk(present, (with_rules & state.objects.keys()).difference(known_lost), timeline.recorded_work)
    found = _walk_back(walk, intervals, evidence)
    if not damaged:
        return Gaps(found, since, unchecked)
    first = evidence.applies[0].plan
    for address in held_up_by(damaged, first, walk.open, state, config):
        walk.note(GapFinding(address, GapKind.AFTER_FAILURE, Stamp("", None), Stamp(first.source, first.serial)))
    is_doubted = any(each.kind is GapKind.AFTER_FAILURE for each in walk.findings)
    return Gaps(
        walk.findings, since, unchecked, () if is_doubted else [Remark(RemarkKind.EARLIER_FAILURE, first.source)]
    )


def _start(timeline: Timeline) -> int | None:
    """The serial of the first known state. A log before that covers only its own run."""
    if checkpoint := timeline.evidence.checkpoint:
        return checkpoint.serial if checkpoint.since is None else checkpoint.since
    return next(((each.older or each.newer).serial for each in timeline.intervals), timeline.state.serial)


def _walk_back(walk: Walk, intervals: Sequence[Interval], evidence: Evidence) -> list[GapFinding]:
    newer, is_followed, since_checkpoint = intervals[-1].newer, False, None
    for number, interval in reversed(list(enumerate(intervals))):
        if isinstance(interval.newer.origin, Checkpoint):
            if all(each in evidence.seen_finished for earlier in intervals[: number + 1] for each in earlier.applies):
                break
            since_checkpoint = walk.findings
            walk.close_replaced_since(None)
        else:
            newer = interval.newer  # digests cannot be compared backwards, but no open trigger has changed since
        if walk.is_over:
            break
        if interval.older:
            walk.through(interval._replace(is_followed=is_followed), interval.older.index, newer.index)
        else:
            through_logs(walk, interval, newer.index.state, evidence)
        is_followed |= interval.is_surely_a_gap
    if since_checkpoint is None:
        return walk.findings
    # Files from before the checkpoint can still show a loss, but their doubts have had their end.
    losses = {each.dependent: each for each in walk.findings if each.is_loss}
    return [*losses.values(), *(each for each in since_checkpoint if each.dependent not in losses)]


def _without_rules(timeline: Timeline, config: Config | None, is_damaged: bool) -> list[Remark]:
    """What cannot be judged, since the rules could not be read."""
    evidence, last, found = timeline.evidence, timeline.intervals[-1], []
    is_blind = config is None or config.blind_spots(timeline.state.objects)
    had_rules = evidence.checkpoint and any(each.triggers for each in evidence.checkpoint.blocks.values())
    has_changed = had_rules and config is None and (last.is_surely_a_gap or evidence.checkpoint_findings)
    if has_changed or (is_blind and any(map(timeline.has_gap_after, evidence.in_hand[:1]))):
        start = last.older.source if last.older else last.applies[0].plan.source
        found.append(Remark(RemarkKind.GAP_WITHOUT_RULES, start))
    if config is None and is_damaged:
        found.append(Remark(RemarkKind.BEGINS_LATE_WITHOUT_RULES, evidence.applies[0].plan.source))
    return found


# MERGED: A gap that follows a log with no saved plan. No state is at its start, so only ids and printed values
# can tell.


def through_logs(walk: Walk, interval: Interval, state: State, evidence: Evidence) -> None:
    applies, own = interval.applies, evidence.own_writes
    walk.close_replaced_since(interval.newer.serial)
    is_backup = interval.newer.origin is evidence.backup and not (own and own.first <= (interval.newer.serial or 0))
    jump = last_jump(applies, state)
    is_old = interval.newer.origin is evidence.state and applies[-1].plan.source in evidence.old_logs
    if is_backup or is_old or not is_as_left(applies[-1], state):
        jump = applies[-1]
    walk.close_created_in(list(takewhile(lambda each: each != jump, reversed(applies))))
    if jump:
        gap = _Gap(applies[: applies.index(jump) + 1], state, is_in_hand=jump == evidence.applies[-1])
        after = Stamp(jump.plan.source, None, jump.time)
        for address in walk.open:
            kind = GapKind.AFTER_LOG if gap.leaves_unknown(address, walk) else GapKind.NOT_CHECKED
            walk.note(GapFinding(address, kind, after, interval.newer.stamp))
    walk.close_created_in(applies)


class _Gap:
    """From the last of some logs to a state. It `is_in_hand` if the evidence has no later run."""

    def __init__(self, logs: Sequence[Apply], state: State, is_in_hand: bool) -> None:
        self._logs, self._left, self._state, self._is_in_hand = logs, ids_left(logs), state, is_in_hand

    def leaves_unknown(self, dependent: Address, walk: Walk) -> bool:
        place = walk.place(dependent)
        if self._has_new_id(place):
            return False
        has_fired = any(map(self._has_changed, walk.places_watched_by(dependent)))
        if walk.goes_first(dependent):  # only targeting can lose it, and only its old id would show that
            return has_fired and looks_generated(self._left.get(place))
        return has_fired or self._is_in_hand

    def _has_new_id(self, address: Address) -> bool:
        item = self._state.objects.get(address)
        return item is not None and self._left.get(address) not in (None, item.id)

    def _has_changed(self, address: Address) -> bool:
        item, made = (
            self._state.objects.get(address),
            [each for each in steps_on([address], self._logs) if each.is_made],
        )
        if item and made and has_printed_values(self._state.attributes(item), made[-1].change, before=False) is False:
            return True
        return self._has_new_id(address)


# MERGED: Triggers that a plan found changed already, as after a run that was killed before it saved its state.


def behind_a_refresh(timeline: Timeline, graph: TriggerGraph) -> Iterator[GapFinding]:
    """The run that saves such a refresh vouches for none of their dependents that it leaves as they are."""
    for plan in (each.plan for each in timeline.applies if each not in timeline.evidence.seen_finished):
        if plan.serial is None or plan.coverage is not Coverage.WHOLE or plan.serial == timeline.state.serial:
            continue
        span = Stamp(plan.source, plan.serial), Stamp(plan.source, plan.serial + 1)
        for trigger in dict.fromkeys(_changed(plan, graph)):
            for each in graph.following[trigger]:
                if isinstance(each, Address) and (change := plan.changes.get(each)) and change.action not in CREATING:
                    yield GapFinding(each, GapKind.NOT_CHECKED, *span)


def _changed(plan: Plan, graph: TriggerGraph) -> Iterator[Trigger]:
    """Those with an argument that had a value, and has another that the configuration agrees with."""
    for address in (each for each in plan.drift if each in graph.following and each not in plan.acting):
        if names := _changed_arguments(address, plan):
            triggers = (each for each in graph.following[address] if isinstance(each, Trigger))
            yield from (each for each in triggers if not each.path or each.path[0] in names)


def _changed_arguments(address: Address, plan: Plan) -> set[str]:
    block, details = plan.config.block(address) if plan.config else None, plan.drift[address].details()
    if not (block and details):
        return set()
    names = {str(each.path[0]) for each in details.changing if not is_empty(each.before)}
    return (names & block.arguments) - block.ignored - block.partly_ignored


# MERGED: The doubt when the first plan of the evidence found what a failed apply leaves.


def damage_at_start(evidence: Evidence) -> set[Address]:
    """What was tainted or had a deposed object."""
    plan = evidence.applies[0].plan if evidence.applies else None
    return (
        {*plan.deposed, *(each for each in plan.acting if plan.changes[each].reason is Reason.TAINTED)}
        if plan
        else set()
    )


def held_up_by(
    damaged: Collection[Address], plan: Plan, dependents: Collection[Address], state: State, config: Config
) -> list[Address]:
    """The dependents that such a failure kept from starting, and that no plan will replace by itself."""
    waiting = {each for block in {each.block for each in damaged} for each in state.waiting_for.get(block, ())}
    # What never started can only have been tainted on purpose, so someone has checked that failure.
    if any(_is_taint_of_a_loss(each, plan, config) for each in waiting.intersection(damaged)):
        return []
    return [each for each in dependents if each in waiting and not state.objects[each].tainted]


def _is_taint_of_a_loss(address: Address, plan: Plan, config: Config) -> bool:
    """A failed create-first replacement would have left a deposed object."""
    block = config.block(address)
    return (
        bool(block and block.triggers)
        and address not in plan.deposed
        and plan.changes[address].action is Action.CREATE_FIRST
    )
