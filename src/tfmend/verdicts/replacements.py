"""One verdict for each owed instance, out of all the debts that it has."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import structs

from tfmend.address import Address
from tfmend.evidence.config.model import Location
from tfmend.evidence.plan.model import REMOVING, Action, Coverage
from tfmend.evidence.wires import tripped
from tfmend.timeline.build import Timeline
from tfmend.timeline.gaps import GapFinding, GapKind
from tfmend.timeline.records import FORGIVING, Attempt, ReceiptKind
from tfmend.triggers.graph import TriggerGraph
from tfmend.verdicts.findings import Dates, Replacement
from tfmend.verdicts.gaps.audit import Audit
from tfmend.verdicts.next_plan import NextPlan
from tfmend.verdicts.old_or_new import HALF_BUILT, Status, Statuses
from tfmend.verdicts.owed import LEFT_OUT, Debt, Origin
from tfmend.verdicts.reverts import Reverts
from tfmend.verdicts.rules import DebtCase, Verdict, rule_on

_GONE = (Status.ABSENT, Status.TAINTED)


class Replacements:
    def __init__(self, timeline: Timeline, graph: TriggerGraph) -> None:
        self.timeline, self._evidence, self._graph = timeline, timeline.evidence, graph
        self.statuses = Statuses(timeline, graph)
        self.next_plan = NextPlan(timeline, graph, self.statuses)
        self._reverts = Reverts(timeline, graph, self.statuses)
        self._last_planned = {address: each for each in timeline.attempts[1:] for address in each.plan.changes}

    def of(self, debts: Iterable[Debt]) -> Iterator[Replacement]:
        """A verdict for each instance that is still owed. `debts` is oldest first."""
        by_address: dict[Address, list[Debt]] = {}
        for debt in debts:
            by_address.setdefault(self.timeline.address_now(debt.address), []).append(debt)
        for address, own in by_address.items():
            found = self._replacement(address, standing) if (standing := self._standing(own)) else None
            # tfmend has seen the end of a settled run, and has deleted the logs that showed it.
            if found and (found.verdict is Verdict.DONE or found.debt.attempt not in self._evidence.settled):
                yield found

    def with_tripwires(self, found: Mapping[Address, Replacement]) -> dict[Address, Replacement]:
        """Those, and what a tripped wire proves. Only an apply that resets the wire forgives that."""
        merged, moves = dict(found), self._evidence.pending_moves
        for old in tripped(self.timeline.state):
            address = self.timeline.address_now(old)
            is_wanted = self._is_declared(moves.get(old, address)) and self._next_action(old) not in REMOVING
            if (known := found.get(address)) and known.verdict not in (Verdict.UNKNOWN, Verdict.DONE):
                merged[address] = structs.replace(known, may_lapse=False)
            elif is_wanted and self._evidence.receipts.get(address) is not FORGIVING:
                listed = self._graph.listed.get(old, ())
                debt = Debt(old, None, Origin.TRIPWIRE, tuple(each.target for each in listed if len(listed) == 1))
                merged[address] = self._without_a_run(address, debt, Status.OLD)
        return merged

    def with_status(self, address: Address, debt: Debt, status: Status, may_lapse: bool) -> Replacement:
        """The verdict for one whose object the note tells old from new."""
        ruling = rule_on(self._case(debt, status))
        return Replacement(address, ruling, debt, status, debt.triggers, self._location(address), None, may_lapse)

    def in_gap(self, found: GapFinding, audit: Audit | None) -> Replacement:
        address, triggers = found.dependent, (found.trigger,) if found.trigger else ()
        debt = Debt(address, None, Origin.GAP, triggers, found.is_sure, found.after.name)
        status = Status.OLD if found.kind is GapKind.OLDER else Status.UNSURE
        return self._without_a_run(address, debt, status, _dates(found, audit))

    def _without_a_run(self, address: Address, debt: Debt, status: Status, dates: Dates | None = None) -> Replacement:
        status = Status.TAINTED if self.timeline.state.objects[debt.address].tainted else status
        ruling = rule_on(self._case(debt, status))
        return Replacement(address, ruling, debt, status, debt.triggers, self._location(address), dates)

    def _location(self, address: Address) -> Location | None:
        for config in (self._evidence.config, self._evidence.config_now):
            if config and (block := config.block(address)):
                return block.trigger_location
        return None

    def _standing(self, debts: list[Debt]) -> list[Debt]:
        """The debts that stand, newest first, back to the first sure one, which takes in those before it."""
        found = []
        for debt in reversed(debts):
            if not self._has_ended(debt):
                found.append(debt)
                if debt.certain and debt.triggers:
                    break
        return found

    def _replacement(self, address: Address, debts: list[Debt]) -> Replacement:
        case = self._case(next((each for each in debts if each.certain), debts[0]))
        ruling = rule_on(case)
        if ruling.verdict is Verdict.DONE and case.debt is not debts[0]:  # a doubtful one counts once that is paid
            case = self._case(debts[0])
            ruling = rule_on(case)
        triggers = case.debt.triggers or next((each.triggers for each in debts if each.triggers), ())
        may_lapse = (
            ruling.verdict in (Verdict.AT_RISK, Verdict.PENDING)
            and case.status not in _GONE
            and self._reverts.has_not_fired(case.debt)
        )
        return Replacement(address, ruling, case.debt, case.status, triggers, self._location(address), None, may_lapse)

    def _case(self, debt: Debt, status: Status | None = None) -> DebtCase:
        status = status or self._status(debt)
        return DebtCase(debt, status, self._next_action(debt.address), self.timeline, self.next_plan, self._reverts)

    def _status(self, debt: Debt) -> Status:
        assert debt.attempt
        return self.statuses.of(debt.address, debt.attempt)

    def _has_ended(self, debt: Debt) -> bool:
        assert debt.attempt
        if self.timeline.receipt(debt.address, debt.attempt, ReceiptKind.FORGIVEN):
            return True
        if debt.origin is Origin.HALF_BUILT and self._status(debt) not in HALF_BUILT:
            is_tainted = self._status(debt) is Status.TAINTED
            return not (is_tainted and self.timeline.receipt(debt.address, debt.attempt, ReceiptKind.TAINTED))
        # Owed or not, a plain plan makes it anew.
        is_moot = not debt.certain and debt.origin in LEFT_OUT and self._status(debt) in _GONE
        return is_moot or self._is_removed(debt, debt.attempt) or self._reverts.has_lapsed(debt)

    def _is_removed(self, debt: Debt, since: Attempt) -> bool:
        """Whether it has been taken out of the configuration."""
        timeline, address = self.timeline, debt.address
        if self._next_action(address) in REMOVING:
            return True
        if timeline.current(address) or self._status(debt) is not Status.ABSENT:
            return False
        last = self._last_planned.get(address)
        was_deleted = last and timeline.is_later(last, since) and last.plan.changes[address].action in REMOVING
        return bool(was_deleted) or not self._is_configured(timeline.address_now(address), since)

    def _is_configured(self, address: Address, since: Attempt) -> bool:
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
