"""Which one verdict does an instance get, when the evidence holds several applies?

    Monday:   aws_api_gateway_rest_api.orders is updated, and aws_api_gateway_deployment.orders fails to be replaced.
    Tuesday:  the API is updated again, and the deployment is replaced.

Two replacements were expected, and Tuesday's satisfies both, so the deployment is `done`. This file drops the expected
replacements that no longer count, picks one of the rest, and asks old_or_new.py and verdicts.py about it.
"""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import structs

from tfmend.core.expected import LEFT_OUT, ExpectedReplacement, Origin
from tfmend.core.findings import Dates, Replacement
from tfmend.core.graph import TriggerGraph
from tfmend.core.next_plan import NextPlan
from tfmend.core.old_or_new import HALF_BUILT, Status, Statuses
from tfmend.core.rollbacks import Rollbacks
from tfmend.core.verdicts import Verdict, VerdictCase, verdict_for
from tfmend.history.walk.audit import Audit
from tfmend.read.address import Address
from tfmend.read.config.resource_block import Location
from tfmend.read.plan.plan import REMOVING, Action, Coverage
from tfmend.read.tripwires import tripped
from tfmend.runs.checkpoint import GapFinding, GapKind
from tfmend.runs.evidence import ACCEPTING, Apply, RecordedAs
from tfmend.runs.timeline import Timeline

_GONE = (Status.ABSENT, Status.TAINTED)


class ReplacementJudge:
    """Gives each instance its verdict. The judges of actions and of the note share its `statuses` and `next_plan`."""

    def __init__(self, timeline: Timeline, graph: TriggerGraph) -> None:
        self.timeline, self._evidence, self._graph = timeline, timeline.evidence, graph
        self.statuses = Statuses(timeline, graph)
        self.next_plan = NextPlan(timeline, graph, self.statuses)
        self._rollbacks = Rollbacks(timeline, graph, self.statuses)
        self._last_planned = {address: apply for apply in timeline.applies[1:] for address in apply.plan.changes}

    def of(self, expected_replacements: Iterable[ExpectedReplacement]) -> Iterator[Replacement]:
        """One verdict for each instance whose replacement still counts. `expected_replacements` is oldest first."""
        by_address: dict[Address, list[ExpectedReplacement]] = {}
        for expected in expected_replacements:
            by_address.setdefault(self.timeline.address_now(expected.address), []).append(expected)
        for address, of_instance in by_address.items():
            judged = self._replacement(address, still_open) if (still_open := self._still_open(of_instance)) else None
            # Once tfmend has seen an apply finished, it deletes the logs that proved it. Only `done` can be true then.
            if judged and (judged.verdict is Verdict.DONE or judged.expected.apply not in self._evidence.seen_finished):
                yield judged

    def with_tripwires(self, judged: Mapping[Address, Replacement]) -> dict[Address, Replacement]:
        """Add the losses that the tripwires in the state prove.

        A tripwire is a pair of terraform_data resources from `tfmend check --fix`, which record when a trigger last
        fired and when its dependent was last created. An earlier `accept` does not silence a tripped wire: only an
        apply that resets it does.
        """
        merged, moves = dict(judged), self._evidence.pending_moves
        for old in tripped(self.timeline.state):
            address = self.timeline.address_now(old)
            is_wanted = self._is_declared(moves.get(old, address)) and self._next_action(old) not in REMOVING
            if (known := judged.get(address)) and known.verdict not in (Verdict.UNKNOWN, Verdict.DONE):
                merged[address] = structs.replace(known, trigger_may_be_unchanged=False)
            elif is_wanted and self._evidence.recorded_work.get(address) is not ACCEPTING:
                listed = self._graph.listed.get(old, ())
                expected = ExpectedReplacement(
                    old, None, Origin.TRIPWIRE, tuple(trigger.target for trigger in listed if len(listed) == 1)
                )
                merged[address] = self._without_a_run(address, expected, Status.OLD)
        return merged

    def with_status(
        self, address: Address, expected: ExpectedReplacement, status: Status, trigger_may_be_unchanged: bool
    ) -> Replacement:
        """The verdict for an instance whose status comes from the note, and not from old_or_new.py."""
        explained = verdict_for(self._case(expected, status))
        return Replacement(
            address,
            explained,
            expected,
            status,
            expected.triggers,
            self._location(address),
            None,
            trigger_may_be_unchanged,
        )

    def in_gap(self, finding: GapFinding, audit: Audit | None) -> Replacement:
        """The verdict for a loss that is inferred from two states, with no plan or log of the apply between them."""
        address, triggers = finding.dependent, (finding.trigger,) if finding.trigger else ()
        expected = ExpectedReplacement(address, None, Origin.GAP, triggers, finding.is_sure, finding.after.name)
        status = Status.OLD if finding.kind is GapKind.OLDER else Status.UNKNOWN
        return self._without_a_run(address, expected, status, _dates(finding, audit))

    def _without_a_run(
        self, address: Address, expected: ExpectedReplacement, status: Status, dates: Dates | None = None
    ) -> Replacement:
        status = Status.TAINTED if self.timeline.state.objects[expected.address].tainted else status
        explained = verdict_for(self._case(expected, status))
        return Replacement(address, explained, expected, status, expected.triggers, self._location(address), dates)

    def _location(self, address: Address) -> Location | None:
        for config in (self._evidence.config, self._evidence.config_now):
            if config and (block := config.block(address)):
                return block.trigger_location
        return None

    def _still_open(self, expected_replacements: list[ExpectedReplacement]) -> list[ExpectedReplacement]:
        """One instance's open replacements, newest first.

        The list stops at the first that is certain and has known triggers, since making it also satisfies the older
        ones.
        """
        still_open = []
        for expected in reversed(expected_replacements):
            if not self._has_ended(expected):
                still_open.append(expected)
                if expected.certain and expected.triggers:
                    break
        return still_open

    def _replacement(self, address: Address, still_open: list[ExpectedReplacement]) -> Replacement:
        """Judge the newest certain replacement. If that is done or there is none, judge the newest uncertain one."""
        case = self._case(next((expected for expected in still_open if expected.certain), still_open[0]))
        explained = verdict_for(case)
        if explained.verdict is Verdict.DONE and case.expected is not still_open[0]:
            case = self._case(still_open[0])
            explained = verdict_for(case)
        triggers = case.expected.triggers or next(
            (expected.triggers for expected in still_open if expected.triggers), ()
        )
        trigger_may_be_unchanged = (
            explained.verdict in (Verdict.AT_RISK, Verdict.PENDING)
            and case.status not in _GONE
            and self._rollbacks.has_not_fired(case.expected)
        )
        return Replacement(
            address,
            explained,
            case.expected,
            case.status,
            triggers,
            self._location(address),
            None,
            trigger_may_be_unchanged,
        )

    def _case(self, expected: ExpectedReplacement, status: Status | None = None) -> VerdictCase:
        status = status or self._status(expected)
        return VerdictCase(
            expected, status, self._next_action(expected.address), self.timeline, self.next_plan, self._rollbacks
        )

    def _status(self, expected: ExpectedReplacement) -> Status:
        assert expected.apply
        return self.statuses.of(expected.address, expected.apply)

    def _has_ended(self, expected: ExpectedReplacement) -> bool:
        """Whether an expected replacement no longer counts, as when it was accepted, removed or rolled back."""
        assert expected.apply
        if self.timeline.recorded(expected.address, expected.apply, RecordedAs.ACCEPTED):
            return True
        if expected.origin is Origin.HALF_BUILT and self._status(expected) not in HALF_BUILT:
            is_tainted = self._status(expected) is Status.TAINTED
            return not (is_tainted and self.timeline.recorded(expected.address, expected.apply, RecordedAs.TAINTED))
        # A plain plan creates an absent or tainted object anyway, so it does not matter whether the trigger fired.
        is_moot = not expected.certain and expected.origin in LEFT_OUT and self._status(expected) in _GONE
        return is_moot or self._is_removed(expected, expected.apply) or self._rollbacks.is_no_longer_needed(expected)

    def _is_removed(self, expected: ExpectedReplacement, since: Apply) -> bool:
        """Whether the instance has been taken out of the configuration."""
        timeline, address = self.timeline, expected.address
        if self._next_action(address) in REMOVING:
            return True
        if timeline.current(address) or self._status(expected) is not Status.ABSENT:
            return False
        last = self._last_planned.get(address)
        was_deleted = last and timeline.is_later(last, since) and last.plan.changes[address].action in REMOVING
        return bool(was_deleted) or not self._is_configured(timeline.address_now(address), since)

    def _is_configured(self, address: Address, since: Apply) -> bool:
        """Whether an untargeted plan would create this instance, which is not in the state."""
        later = (plan for plan, _ in reversed(self.timeline.after(since)) if plan.coverage is Coverage.WHOLE)
        if plan := self._evidence.next_plan or next(later, None):
            return address in plan.changes
        return self._is_declared(address)

    def _is_declared(self, address: Address) -> bool:
        """Whether today's configuration declares the instance. True if that cannot be read."""
        config = self._evidence.config_now
        return config is None or config.may_have_unread_triggers(address) or config.declares(address)

    def _next_action(self, address: Address) -> Action | None:
        """The instance's action in the plan from --next-plan, if there is one."""
        plan = self._evidence.next_plan
        change = plan.changes.get(self.timeline.address_now(address)) if plan else None
        return change.action if change and change.action is not Action.UNRECOGNISED else None


def _dates(finding: GapFinding, audit: Audit | None) -> Dates | None:
    """When the trigger changed and how old the dependent is, if this finding comes from the state's history."""
    if audit is None or audit.worst.get(finding.dependent) is not finding:
        return None
    born = audit.born.get(finding.dependent)
    return Dates(finding.until, born or audit.standing.get(finding.dependent, finding.after), born is not None)
