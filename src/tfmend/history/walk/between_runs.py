"""Losses in the gaps between the applies that tfmend has a plan or a log for.

The plans, logs and known states at hand form a chain in time. Suppose that the last known apply left serial 7, and the
state is now at serial 12: other applies ran in between, and one of them may have lost a replacement.

Besides such a gap between two states, this file handles three special cases: a gap that begins with a bare log, a
failure from before the first plan, and a change that only a plan's refresh shows.
"""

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
    """What the gaps show, and how far back they could be checked."""

    findings: Sequence[GapFinding] = ()
    since: int | None = None
    """The serial from which on the state's changes were checked."""
    unchecked: Sequence[Remark] = ()
    """What could not be checked, besides what `findings` already says about single dependents."""
    notes: Sequence[Remark] = ()

    @property
    def unbroken_since(self) -> int | None:
        """The serial from which on no span is left that was not checked, or was unverifiable, for some dependent."""
        ends = (finding.until.serial for finding in self.findings if not finding.stays_open)
        return max((serial for serial in (self.since, *ends) if serial is not None), default=None)

    def having(self, kind: GapKind) -> list[GapFinding]:
        return [finding for finding in self.findings if finding.kind is kind]


def findings_in_gaps(timeline: Timeline, graph: TriggerGraph, known_lost: Collection[Address]) -> Gaps:
    """What the gaps in the timeline show. `known_lost` are left out, since a known apply has proved their loss."""
    gaps = _between_the_runs(timeline, graph, known_lost)
    drifted = (finding for finding in _hidden_by_a_refresh(timeline, graph) if finding.dependent not in known_lost)
    return gaps._replace(findings=[*gaps.findings, *drifted])


def _between_the_runs(timeline: Timeline, graph: TriggerGraph, known_lost: Collection[Address]) -> Gaps:
    """Walk back through the timeline's intervals, then allow for a failure from before the first plan."""
    evidence, intervals, state = timeline.evidence, timeline.intervals, timeline.state
    config, checkpoint, since = evidence.newest_config, evidence.checkpoint, _first_serial(timeline)
    damaged = () if checkpoint else _damaged_at_start(evidence)
    if not damaged and all(interval.has_no_gap for interval in intervals) and not evidence.checkpoint_findings:
        return Gaps((), since)
    unchecked = _unread_trigger_remarks(timeline, config, bool(damaged))
    if config is None:
        return Gaps((), since, unchecked)
    present = Present(evidence, timeline.index, graph if config is evidence.config else None)
    # A trigger that was only guessed from the state's `dependencies` is too weak to infer a loss from.
    dependents = {
        address
        for address, triggers in present.graph.listed.items()
        if not any(trigger.guessed for trigger in triggers)
    }
    walk = Walk(present, (dependents & state.objects.keys()).difference(known_lost), timeline.recorded_work)
    findings = _walk_back(walk, intervals, evidence)
    if not damaged:
        return Gaps(findings, since, unchecked)
    first_plan = evidence.applies[0].plan
    for address in _held_up_by(damaged, first_plan, walk.open_dependents, state, config):
        walk.add_finding(
            GapFinding(address, GapKind.AFTER_FAILURE, Stamp("", None), Stamp(first_plan.source, first_plan.serial))
        )
    has_held_up_any = any(finding.kind is GapKind.AFTER_FAILURE for finding in walk.findings)
    return Gaps(
        walk.findings,
        since,
        unchecked,
        () if has_held_up_any else [Remark(RemarkKind.EARLIER_FAILURE, first_plan.source)],
    )


def _first_serial(timeline: Timeline) -> int | None:
    """The serial of the first known state. A log from before that state covers only its own apply."""
    if checkpoint := timeline.evidence.checkpoint:
        return checkpoint.serial if checkpoint.since is None else checkpoint.since
    return next(((interval.older or interval.newer).serial for interval in timeline.intervals), timeline.state.serial)


def _walk_back(walk: Walk, intervals: Sequence[Interval], evidence: Evidence) -> list[GapFinding]:
    """Hand the intervals to the walk, newest first, and return its findings."""
    newer, is_followed, since_checkpoint = intervals[-1].newer, False, None
    for number, interval in reversed(list(enumerate(intervals))):
        if isinstance(interval.newer.origin, Checkpoint):
            if all(apply in evidence.seen_finished for earlier in intervals[: number + 1] for apply in earlier.applies):
                break
            since_checkpoint = walk.findings
            walk.close_replaced_since(None)
        else:
            # A checkpoint holds only digests, and cannot be the newer side of a comparison. The real state after it
            # stays in `newer` and stands in for it.
            newer = interval.newer
        if walk.is_over:
            break
        if interval.older:
            walk.step_back_through(interval._replace(is_followed=is_followed), interval.older.index, newer.index)
        else:
            _step_back_through_logs(walk, interval, newer.index.state, evidence)
        is_followed |= interval.is_surely_a_gap
    if since_checkpoint is None:
        return walk.findings
    # Plans and logs from before the checkpoint can still show a certain loss. Their other findings are dropped, since
    # the checkpoint already holds those that were still open.
    losses = {finding.dependent: finding for finding in walk.findings if finding.is_loss}
    return [*losses.values(), *(finding for finding in since_checkpoint if finding.dependent not in losses)]


def _unread_trigger_remarks(timeline: Timeline, config: Config | None, is_damaged: bool) -> list[Remark]:
    """Remarks on the gaps that cannot be judged, because the configuration's triggers could not be read."""
    evidence, last, remarks = timeline.evidence, timeline.intervals[-1], []
    is_blind = config is None or config.with_unread_triggers(timeline.state.objects)
    had_triggers = evidence.checkpoint and any(block.triggers for block in evidence.checkpoint.blocks.values())
    has_changed = had_triggers and config is None and (last.is_surely_a_gap or evidence.checkpoint_findings)
    if has_changed or (is_blind and any(map(timeline.has_gap_after, evidence.current_applies[:1]))):
        start = last.older.source if last.older else last.applies[0].plan.source
        remarks.append(Remark(RemarkKind.GAP_WITHOUT_RULES, start))
    if config is None and is_damaged:
        remarks.append(Remark(RemarkKind.BEGINS_LATE_WITHOUT_RULES, evidence.applies[0].plan.source))
    return remarks


def _step_back_through_logs(walk: Walk, interval: Interval, state: State, evidence: Evidence) -> None:
    """The walk's step over an interval that begins with a log that has no saved plan.

    No state is known at the start of such an interval, so only the ids and values that the logs print can be compared
    with `state`, which is at its end. If a gap follows one of the logs, every open dependent gets a finding.
    """
    applies, own_writes = interval.applies, evidence.own_writes
    walk.close_replaced_since(interval.newer.serial)
    # Unless tfmend's own writes lead up to the local backup, nothing shows that it directly follows these logs.
    is_backup = interval.newer.origin is evidence.backup and not (
        own_writes and own_writes.first <= (interval.newer.serial or 0)
    )
    before_gap = last_jump(applies, state)
    is_old = interval.newer.origin is evidence.state and applies[-1].plan.source in evidence.old_logs
    if is_backup or is_old or not is_as_left(applies[-1], state):
        before_gap = applies[-1]
    walk.close_created_in(list(takewhile(lambda apply: apply != before_gap, reversed(applies))))
    if before_gap:
        gap = _GapAfterLogs(
            applies[: applies.index(before_gap) + 1], state, is_after_last_apply=before_gap == evidence.applies[-1]
        )
        after = Stamp(before_gap.plan.source, None, before_gap.time)
        for address in walk.open_dependents:
            kind = GapKind.AFTER_LOG if gap.leaves_unknown(address, walk) else GapKind.NOT_CHECKED
            walk.add_finding(GapFinding(address, kind, after, interval.newer.stamp))
    walk.close_created_in(applies)


class _GapAfterLogs:
    """The gap from the last of some logs to a later state. `is_after_last_apply` says that no known apply follows."""

    def __init__(self, logs: Sequence[Apply], state: State, is_after_last_apply: bool) -> None:
        self._logs, self._ids_left, self._state = logs, ids_left(logs), state
        self._is_after_last_apply = is_after_last_apply

    def leaves_unknown(self, dependent: Address, walk: Walk) -> bool:
        """Whether the dependent's verdict is `unknown`. Otherwise the report only says that the gap was not checked."""
        address = walk.address_then(dependent)
        if self._has_new_id(address):
            return False
        has_fired = any(map(self._has_changed, walk.addresses_watched_by(dependent)))
        # Only targeting can lose this replacement, and only a generated id that is unchanged would show that.
        if walk.is_destroyed_first(dependent):
            return has_fired and looks_generated(self._ids_left.get(address))
        return has_fired or self._is_after_last_apply

    def _has_new_id(self, address: Address) -> bool:
        """Whether the state has another id for the instance than the logs left it with."""
        item = self._state.objects.get(address)
        return item is not None and self._ids_left.get(address) not in (None, item.id)

    def _has_changed(self, address: Address) -> bool:
        """Whether the instance's id, or a value that the logs printed for it, is different in the state."""
        item = self._state.objects.get(address)
        made = [step for step in steps_on([address], self._logs) if step.is_made]
        if item and made and has_printed_values(self._state.attributes(item), made[-1].change, before=False) is False:
            return True
        return self._has_new_id(address)


def _damaged_at_start(evidence: Evidence) -> set[Address]:
    """The instances that the first plan found tainted or with a deposed object, which is what a failed apply leaves."""
    plan = evidence.applies[0].plan if evidence.applies else None
    return (
        {*plan.deposed, *(address for address in plan.acting if plan.changes[address].reason is Reason.TAINTED)}
        if plan
        else set()
    )


def _held_up_by(
    damaged: Collection[Address], plan: Plan, dependents: Collection[Address], state: State, config: Config
) -> list[Address]:
    """The dependents that the earlier failure may have kept from starting, since they depend on a damaged instance.

    A tainted dependent is left out, because the next plan replaces it anyway.
    """
    waiting = {
        address for block in {address.block for address in damaged} for address in state.waiting_for.get(block, ())
    }
    # An instance that never started can only have been tainted on purpose, so someone has already dealt with that
    # failure.
    if any(_is_taint_of_a_loss(address, plan, config) for address in waiting.intersection(damaged)):
        return []
    return [address for address in dependents if address in waiting and not state.objects[address].tainted]


def _is_taint_of_a_loss(address: Address, plan: Plan, config: Config) -> bool:
    """Whether the instance looks as if someone tainted it to bring back a lost replacement.

    It is a create_before_destroy dependent with no deposed object. Had its own replacement failed, there would be one.
    """
    block = config.block(address)
    return (
        bool(block and block.triggers)
        and address not in plan.deposed
        and plan.changes[address].action is Action.CREATE_FIRST
    )


def _hidden_by_a_refresh(timeline: Timeline, graph: TriggerGraph) -> Iterator[GapFinding]:
    """A NOT_CHECKED finding for each dependent of a trigger that a plan's refresh found already changed.

    Suppose that an apply updates a trigger and is killed before it saves the state. The next plan sees the new value as
    drift and fires nothing. Once that plan is applied, the state no longer shows that the dependent was left behind.
    """
    for plan in (apply.plan for apply in timeline.applies if apply not in timeline.evidence.seen_finished):
        if plan.serial is None or plan.coverage is not Coverage.WHOLE or plan.serial == timeline.state.serial:
            continue
        span = Stamp(plan.source, plan.serial), Stamp(plan.source, plan.serial + 1)
        for trigger in dict.fromkeys(_drifted_triggers(plan, graph)):
            for node in graph.following[trigger]:
                if isinstance(node, Address) and (change := plan.changes.get(node)) and change.action not in CREATING:
                    yield GapFinding(node, GapKind.NOT_CHECKED, *span)


def _drifted_triggers(plan: Plan, graph: TriggerGraph) -> Iterator[Trigger]:
    """The triggers that drifted to a value which the configuration agrees with, so that the plan leaves them alone."""
    for address in (drifted for drifted in plan.drift if drifted in graph.following and drifted not in plan.acting):
        if names := _drifted_arguments(address, plan):
            triggers = (node for node in graph.following[address] if isinstance(node, Trigger))
            yield from (trigger for trigger in triggers if not trigger.path or trigger.path[0] in names)


def _drifted_arguments(address: Address, plan: Plan) -> set[str]:
    """The arguments that had a value and have drifted, of those that the block sets and does not ignore."""
    block, details = plan.config.block(address) if plan.config else None, plan.drift[address].details()
    if not (block and details):
        return set()
    names = {str(delta.path[0]) for delta in details.changing if not is_empty(delta.before)}
    return (names & block.arguments) - block.ignored - block.partly_ignored
