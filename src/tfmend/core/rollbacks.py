"""Has the trigger's change happened at all, and is it still wanted?

    failed plan:  aws_api_gateway_rest_api.orders     update, body = "v1" -> "v2"
                  aws_api_gateway_deployment.orders   replace
    state:        the API still has body = "v1"
    later plan:   No changes.

The apply stopped before it changed the API, and then someone reverted the commit. The deployment is still the old
object, but nothing is lost: its replacement is no longer needed.
"""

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


class Rollbacks:
    """Tells which expected replacements rest on a change that never took effect."""

    def __init__(self, timeline: Timeline, graph: TriggerGraph, statuses: Statuses) -> None:
        self._timeline, self._graph, self._statuses = timeline, graph, statuses
        self._unchanged, self._was_applied = cache(self._find_unchanged), cache(self._find_applied)
        self._last_whole = next(
            (apply for apply in reversed(timeline.applies) if apply.plan.coverage is Coverage.WHOLE), None
        )

    def has_not_fired(self, expected: ExpectedReplacement) -> bool:
        """Whether the change that called for this replacement has had no effect so far."""
        return expected.apply is not None and expected.address in self._unchanged(expected.apply, unwanted=False)

    def is_no_longer_needed(self, expected: ExpectedReplacement) -> bool:
        """Whether the change that called for this replacement never happened, and is no longer wanted."""
        return expected.apply is not None and expected.address in self._unchanged(expected.apply, unwanted=True)

    def may_be_no_longer_needed(self, expected: ExpectedReplacement) -> bool:
        """Whether the replacement is from a printed plan that may never have been applied, and a later plan exists."""
        since = expected.apply
        if since is None or since.run or since.plan.lists_no_ops or expected.origin is Origin.REQUESTED:
            return False
        return self._later_plan(since) is not None and not self._was_applied(since)

    def _find_applied(self, since: Apply) -> bool | None:
        later = (apply.run for apply in self._timeline.after(since) if apply.run)
        return was_applied_unlogged(since.plan, later, self._timeline.state)

    def _later_plan(self, since: Apply) -> Plan | None:
        """The newest untargeted plan that was made after that apply, if there is one."""
        timeline, last = self._timeline, self._last_whole
        return timeline.evidence.next_plan or (last.plan if last and timeline.is_later(last, since) else None)

    def _find_unchanged(self, since: Apply, unwanted: bool) -> set[Address]:
        """The instances whose change in that plan had no effect, with the dependents that only they triggered.

        With `unwanted`, a change counts only if something also shows that it is no longer wanted.
        """
        graph, changes, unchanged = self._graph, since.plan.changes, set[Address]()
        # Only a later plan, an accepted loss or an untaint can show that a change is no longer wanted.
        is_shown = self._later_plan(since) or self._timeline.recorded_work
        if unwanted and not is_shown and all(change.reason is not Reason.TAINTED for change in changes.values()):
            return unchanged
        # For each trigger that the plan was to fire: whether any change behind it may have taken effect.
        has_fired: dict[Trigger, bool] = {}
        for node in graph.in_order:
            if isinstance(node, Trigger):
                if acting := [
                    member for member in graph.members[node] if member in unchanged or member in since.plan.acting
                ]:
                    has_fired[node] = not unchanged.issuperset(acting)
            elif self._is_unchanged(
                node, since, unwanted, {has_fired.get(trigger) for trigger in graph.listed.get(node, ())}
            ):
                unchanged.add(node)
        return unchanged

    def _is_unchanged(self, address: Address, since: Apply, unwanted: bool, fired: set[bool | None]) -> bool:
        """Whether one instance is unchanged.

        `fired` has an answer for each of its triggers, None for one not planned.
        """
        timeline, change = self._timeline, since.plan.changes.get(address)
        if (change is None or change.action in REPLACING) and timeline.recorded(address, since, RecordedAs.ACCEPTED):
            return self._statuses.of(address, since) is Status.OLD
        if change is None or change.reason is Reason.TRIGGERED:
            return fired - {None} == {False} and self._statuses.of(address, since) in (Status.OLD, Status.UNKNOWN)
        return self._own_change_never_happened(address, since, change, unwanted)

    def _own_change_never_happened(self, address: Address, since: Apply, change: Change, unwanted: bool) -> bool:
        """Whether a change that no trigger caused has had no effect, and with `unwanted`, is no longer planned."""
        later = self._later_plan(since) if unwanted else self._timeline.evidence.next_plan
        now = later.changes.get(self._timeline.address_now(address)) if later else None
        if unwanted and now and now.acts:
            return False
        if change.action in REPLACING and self._statuses.of(address, since) is not Status.OLD:
            return False
        if change.reason is Reason.TAINTED:
            return True  # the plan was to replace it for a taint, and someone has untainted it
        is_own = change.action is Action.UPDATE or change.reason is Reason.CANNOT_UPDATE
        return is_own and (later is not None or not unwanted) and self._had_no_effect(address, since, change, now)

    def _had_no_effect(self, address: Address, since: Apply, change: Change, refreshed: Change | None) -> bool:
        """Whether the object still has its old values. `refreshed` is its change in a later plan.

        A no-op in that plan is not enough, since its refresh may have found the new values in place.
        """
        timeline, details, runs = self._timeline, change.details(), self._timeline.runs_on(address, since, *Verb)
        if any(run.ended(*Verb) for run in runs):
            return False
        if details is None:
            return not runs and timeline.silence_is_proof(address, since) and not timeline.has_gap_after(since)
        refreshed_details = refreshed.details() if refreshed else None
        values = (refreshed_details and refreshed_details.before) or timeline.values(address)
        return bool(values) and _is_as_before(values, details, timeline.arguments(address, since) or ())


def _is_as_before(values: object, details: Details, arguments: Collection[str]) -> bool:
    """Whether every value that the change was to set is still the old one."""
    to_set = [delta for delta in details.deltas if not delta.cosmetic and (delta.known or delta.path[0] in arguments)]
    return bool(to_set) and all(
        delta.before is not HIDDEN and value_at(values, delta.path) == delta.before for delta in to_set
    )
