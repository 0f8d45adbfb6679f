"""Debts whose trigger has not changed yet, and those that lapse because in the end it never did."""

from collections.abc import Collection
from functools import cache

from tfmend.core.expected import ExpectedReplacement, Origin
from tfmend.core.graph import Trigger, TriggerGraph
from tfmend.core.old_or_new import Status, Statuses
from tfmend.read.address import Address
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import REPLACING, Action, Change, Coverage, Details, Plan, Reason
from tfmend.read.values import HIDDEN, value_at
from tfmend.runs.evidence import Apply, RecordedAs
from tfmend.runs.timeline import Timeline
from tfmend.runs.unlogged_applies import was_applied_unlogged


class Reverts:
    def __init__(self, timeline: Timeline, graph: TriggerGraph, statuses: Statuses) -> None:
        self._timeline, self._graph, self._statuses = timeline, graph, statuses
        self._unchanged, self._was_applied = cache(self._find_unchanged), cache(self._find_applied)
        self._last_whole = next(
            (each for each in reversed(timeline.applies) if each.plan.coverage is Coverage.WHOLE), None
        )

    def has_not_fired(self, expected: ExpectedReplacement) -> bool:
        return expected.apply is not None and expected.address in self._unchanged(expected.apply, unwanted=False)

    def is_no_longer_needed(self, expected: ExpectedReplacement) -> bool:
        """Whether the change behind it never happened, and is no longer wanted."""
        return expected.apply is not None and expected.address in self._unchanged(expected.apply, unwanted=True)

    def may_be_no_longer_needed(self, expected: ExpectedReplacement) -> bool:
        """Whether the change behind it is no longer planned, and nothing shows that its plan was ever applied."""
        since = expected.apply
        if since is None or since.run or since.plan.lists_no_ops or expected.origin is Origin.REQUESTED:
            return False
        return self._later_plan(since) is not None and not self._was_applied(since)

    def _find_applied(self, since: Apply) -> bool | None:
        later = (each.run for each in self._timeline.after(since) if each.run)
        return was_applied_unlogged(since.plan, later, self._timeline.state)

    def _later_plan(self, since: Apply) -> Plan | None:
        timeline, last = self._timeline, self._last_whole
        return timeline.evidence.next_plan or (last.plan if last and timeline.is_later(last, since) else None)

    def _find_unchanged(self, since: Apply, unwanted: bool) -> set[Address]:
        """Instances whose own change in that plan had no effect, and those that only they triggered."""
        graph, changes, found = self._graph, since.plan.changes, set[Address]()
        # Only a later plan, a --forgive or an untaint shows that a change is no longer wanted.
        is_shown = self._later_plan(since) or self._timeline.recorded_work
        if unwanted and not is_shown and all(each.reason is not Reason.TAINTED for each in changes.values()):
            return found
        has_fired: dict[Trigger, bool] = {}  # only triggers that the plan fired
        for node in graph.in_order:
            if isinstance(node, Trigger):
                if acting := [each for each in graph.members[node] if each in found or each in since.plan.acting]:
                    has_fired[node] = not found.issuperset(acting)
            elif self._is_unchanged(
                node, since, unwanted, {has_fired.get(each) for each in graph.listed.get(node, ())}
            ):
                found.add(node)
        return found

    def _is_unchanged(self, address: Address, since: Apply, unwanted: bool, fired: set[bool | None]) -> bool:
        timeline, change = self._timeline, since.plan.changes.get(address)
        if (change is None or change.action in REPLACING) and timeline.recorded(address, since, RecordedAs.ACCEPTED):
            return self._statuses.of(address, since) is Status.OLD
        if change is None or change.reason is Reason.TRIGGERED:
            return fired - {None} == {False} and self._statuses.of(address, since) in (Status.OLD, Status.UNKNOWN)
        return self._own_change_is_undone(address, since, change, unwanted)

    def _own_change_is_undone(self, address: Address, since: Apply, change: Change, unwanted: bool) -> bool:
        later = self._later_plan(since) if unwanted else self._timeline.evidence.next_plan
        now = later.changes.get(self._timeline.address_now(address)) if later else None
        if unwanted and now and now.acts:
            return False
        if change.action in REPLACING and self._statuses.of(address, since) is not Status.OLD:
            return False
        if change.reason is Reason.TAINTED:
            return True  # it has been untainted
        is_own = change.action is Action.UPDATE or change.reason is Reason.CANNOT_UPDATE
        return is_own and (later is not None or not unwanted) and self._had_no_effect(address, since, change, now)

    def _had_no_effect(self, address: Address, since: Apply, change: Change, refreshed: Change | None) -> bool:
        """Whether it still has its old values. A later no-op is not enough: its refresh may have found them new."""
        timeline, details, runs = self._timeline, change.details(), self._timeline.runs_on(address, since, *Verb)
        if any(each.ended(*Verb) for each in runs):
            return False
        if details is None:
            return not runs and timeline.silence_is_proof(address, since) and not timeline.has_gap_after(since)
        found = refreshed.details() if refreshed else None
        values = (found and found.before) or timeline.values(address)
        return bool(values) and _is_as_before(values, details, timeline.arguments(address, since) or ())


def _is_as_before(values: object, details: Details, arguments: Collection[str]) -> bool:
    """Whether all that the change was to set has its old value."""
    given = [each for each in details.deltas if not each.cosmetic and (each.known or each.path[0] in arguments)]
    return bool(given) and all(
        each.before is not HIDDEN and value_at(values, each.path) == each.before for each in given
    )
