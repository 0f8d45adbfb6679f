"""One verdict for each owed instance, out of all the debts that it has."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import structs

from tfmend.core.expected import LEFT_OUT, ExpectedReplacement, Origin
from tfmend.core.findings import Dates, Replacement
from tfmend.core.graph import TriggerGraph
from tfmend.core.next_plan import NextPlan
from tfmend.core.old_or_new import HALF_BUILT, Status, Statuses
from tfmend.core.rollbacks import Reverts
from tfmend.core.verdicts import Verdict, VerdictCase, rule_on
from tfmend.history.walk.audit import Audit
from tfmend.read.address import Address
from tfmend.read.config.resource_block import Location
from tfmend.read.plan.plan import REMOVING, Action, Coverage
from tfmend.read.tripwires import tripped
from tfmend.runs.checkpoint import GapFinding, GapKind
from tfmend.runs.evidence import ACCEPTING, Apply, RecordedAs
from tfmend.runs.timeline import Timeline

_GONE = (Status.ABSENT, Status.TAINTED)


class Replacements:
    def __init__(self, timeline: Timeline, graph: TriggerGraph) -> None:
        self.timeline, self._evidence, self._graph = timeline, timeline.evidence, graph
        self.statuses = Statuses(timeline, graph)
        self.next_plan = NextPlan(timeline, graph, self.statuses)
        self._reverts = Reverts(timeline, graph, self.statuses)
        self._last_planned = {address: each for each in timeline.applies[1:] for address in each.plan.changes}

    def of(self, expectations: Iterable[ExpectedReplacement]) -> Iterator[Replacement]:
        """A verdict for each instance that is still owed. `expectations` is oldest first."""
        by_address: dict[Address, list[ExpectedReplacement]] = {}
        for expected in expectations:
            by_address.setdefault(self.timeline.address_now(expected.address), []).append(expected)
        for address, own in by_address.items():
            found = self._replacement(address, standing) if (standing := self._standing(own)) else None
            # tfmend has seen the end of a settled run, and has deleted the logs that showed it.
            if found and (found.verdict is Verdict.DONE or found.expected.apply not in self._evidence.seen_finished):
                yield found

    def with_tripwires(self, found: Mapping[Address, Replacement]) -> dict[Address, Replacement]:
        """Those, and what a tripped wire proves. Only an apply that resets the wire forgives that."""
        merged, moves = dict(found), self._evidence.pending_moves
        for old in tripped(self.timeline.state):
            address = self.timeline.address_now(old)
            is_wanted = self._is_declared(moves.get(old, address)) and self._next_action(old) not in REMOVING
            if (known := found.get(address)) and known.verdict not in (Verdict.UNKNOWN, Verdict.DONE):
                merged[address] = structs.replace(known, trigger_may_be_unchanged=False)
            elif is_wanted and self._evidence.recorded_work.get(address) is not ACCEPTING:
                listed = self._graph.listed.get(old, ())
                expected = ExpectedReplacement(
                    old, None, Origin.TRIPWIRE, tuple(each.target for each in listed if len(listed) == 1)
                )
                merged[address] = self._without_a_run(address, expected, Status.OLD)
        return merged

    def with_status(
        self, address: Address, expected: ExpectedReplacement, status: Status, trigger_may_be_unchanged: bool
    ) -> Replacement:
        """The verdict for one whose object the note tells old from new."""
        explained = rule_on(self._case(expected, status))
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

    def in_gap(self, found: GapFinding, audit: Audit | None) -> Replacement:
        address, triggers = found.dependent, (found.trigger,) if found.trigger else ()
        expected = ExpectedReplacement(address, None, Origin.GAP, triggers, found.is_sure, found.after.name)
        status = Status.OLD if found.kind is GapKind.OLDER else Status.UNKNOWN
        return self._without_a_run(address, expected, status, _dates(found, audit))

    def _without_a_run(
        self, address: Address, expected: ExpectedReplacement, status: Status, dates: Dates | None = None
    ) -> Replacement:
        status = Status.TAINTED if self.timeline.state.objects[expected.address].tainted else status
        explained = rule_on(self._case(expected, status))
        return Replacement(address, explained, expected, status, expected.triggers, self._location(address), dates)

    def _location(self, address: Address) -> Location | None:
        for config in (self._evidence.config, self._evidence.config_now):
            if config and (block := config.block(address)):
                return block.trigger_location
        return None

    def _standing(self, expectations: list[ExpectedReplacement]) -> list[ExpectedReplacement]:
        """The debts that stand, newest first, back to the first sure one, which takes in those before it."""
        found = []
        for expected in reversed(expectations):
            if not self._has_ended(expected):
                found.append(expected)
                if expected.certain and expected.triggers:
                    break
        return found

    def _replacement(self, address: Address, expectations: list[ExpectedReplacement]) -> Replacement:
        case = self._case(next((each for each in expectations if each.certain), expectations[0]))
        explained = rule_on(case)
        if (
            explained.verdict is Verdict.DONE and case.expected is not expectations[0]
        ):  # a doubtful one counts once that is paid
            case = self._case(expectations[0])
            explained = rule_on(case)
        triggers = case.expected.triggers or next((each.triggers for each in expectations if each.triggers), ())
        trigger_may_be_unchanged = (
            explained.verdict in (Verdict.AT_RISK, Verdict.PENDING)
            and case.status not in _GONE
            and self._reverts.has_not_fired(case.expected)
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
            expected, status, self._next_action(expected.address), self.timeline, self.next_plan, self._reverts
        )

    def _status(self, expected: ExpectedReplacement) -> Status:
        assert expected.apply
        return self.statuses.of(expected.address, expected.apply)

    def _has_ended(self, expected: ExpectedReplacement) -> bool:
        assert expected.apply
        if self.timeline.recorded(expected.address, expected.apply, RecordedAs.ACCEPTED):
            return True
        if expected.origin is Origin.HALF_BUILT and self._status(expected) not in HALF_BUILT:
            is_tainted = self._status(expected) is Status.TAINTED
            return not (is_tainted and self.timeline.recorded(expected.address, expected.apply, RecordedAs.TAINTED))
        # Owed or not, a plain plan makes it anew.
        is_moot = not expected.certain and expected.origin in LEFT_OUT and self._status(expected) in _GONE
        return is_moot or self._is_removed(expected, expected.apply) or self._reverts.is_no_longer_needed(expected)

    def _is_removed(self, expected: ExpectedReplacement, since: Apply) -> bool:
        """Whether it has been taken out of the configuration."""
        timeline, address = self.timeline, expected.address
        if self._next_action(address) in REMOVING:
            return True
        if timeline.current(address) or self._status(expected) is not Status.ABSENT:
            return False
        last = self._last_planned.get(address)
        was_deleted = last and timeline.is_later(last, since) and last.plan.changes[address].action in REMOVING
        return bool(was_deleted) or not self._is_configured(timeline.address_now(address), since)

    def _is_configured(self, address: Address, since: Apply) -> bool:
        """Whether a whole plan would create an instance that is not in the state."""
        later = (plan for plan, _ in reversed(self.timeline.after(since)) if plan.coverage is Coverage.WHOLE)
        if plan := self._evidence.next_plan or next(later, None):
            return address in plan.changes
        return self._is_declared(address)

    def _is_declared(self, address: Address) -> bool:
        config = self._evidence.config_now
        return config is None or config.is_blind_to(address) or config.declares(address)

    def _next_action(self, address: Address) -> Action | None:
        plan = self._evidence.next_plan
        change = plan.changes.get(self.timeline.address_now(address)) if plan else None
        return change.action if change and change.action is not Action.UNRECOGNISED else None


def _dates(found: GapFinding, audit: Audit | None) -> Dates | None:
    if audit is None or audit.worst.get(found.dependent) is not found:
        return None
    born = audit.born.get(found.dependent)
    return Dates(found.until, born or audit.standing.get(found.dependent, found.after), born is not None)
