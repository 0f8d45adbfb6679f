"""Whether the object in state is the old one or its replacement."""

from collections.abc import Iterator
from enum import Enum

from tfmend.address import Address
from tfmend.diagnosis.causes import was_refused
from tfmend.evidence.bundle import Settlement
from tfmend.evidence.log.model import Verb
from tfmend.evidence.matching import is_garbled
from tfmend.evidence.plan.model import REPLACING, Action, Change, Coverage
from tfmend.verdicts.history import History


class Fate(Enum):
    """Of an object that was to be replaced. Each value is the evidence, in words."""

    ABSENT = "It is gone from state"
    TAINTED = "It is tainted"
    NEW_ID = "State holds an object with a new id"
    NEW_BESIDE_OLD = "State holds the new object, and the old one is deposed"
    NEW_IN_LOG = "The log shows it created again"
    NEW_BY_ORDER = "It had to be destroyed before its trigger changed, so the object in state is the new one"
    NEW_BY_RECEIPT = "A run through tfmend has replaced it since"
    OLD = "The old object is still there"
    OLD_BESIDE_ORPHAN = "The log shows a new object, but state still holds the old one"
    MISSPELT = "State has no such address, and the log may have masked or garbled it"
    UNSURE = "Its id stays the same when it is replaced, and no log shows whether it was"

    @property
    def is_new(self) -> bool:
        return self.name.startswith("NEW")


class Fates:
    def __init__(self, history: History) -> None:
        self._history = history
        self._fates: dict[tuple[Address, int], Fate] = {}

    def of(self, address: Address, since: int) -> Fate:
        if (address, since) not in self._fates:
            self._fates[address, since] = self._fate(address, since)
        return self._fates[address, since]

    def _fate(self, address: Address, since: int) -> Fate:
        plan, run = self._history.attempts[since]
        item = self._history.current(address)
        if item is None:
            misread = not plan.lists_no_ops and is_garbled(address) and not (run and address in run.operations)
            return Fate.MISSPELT if misread else Fate.ABSENT
        if item.tainted:
            return Fate.TAINTED
        old_id = self._old_id(address, since)
        if old_id and item.id and item.id != old_id:
            return Fate.NEW_ID
        deposed_before = plan.deposed.get(address, frozenset())
        if "" not in deposed_before and self._history.state.deposed.get(address, {}).keys() - deposed_before:
            return Fate.NEW_BESIDE_OLD
        receipt = self._history.evidence.receipts.get(address)
        if receipt and receipt.settlement is not Settlement.FORGIVEN and receipt.covers(plan):
            return Fate.NEW_BY_RECEIPT
        creates = self._history.operations(address, since, Verb.CREATE)
        if made := [(each_run, each) for each_run, each in creates if each.finished]:
            each_run, last = made[-1]
            other_id = (
                last.id != item.id
                if last.id and last.id.isascii()
                else bool(old_id) and self._history.has_generated_id(address, since)
            )
            return Fate.OLD_BESIDE_ORPHAN if other_id and (old_id or not each_run.saved_state) else Fate.NEW_IN_LOG
        change = plan.changes.get(address)
        replacing = change is not None and change.action in REPLACING
        destroys = self._history.operations(address, since, Verb.DELETE)
        destroyed = [each_run for each_run, each in destroys if each.finished and address not in plan.deposed]
        in_doubt = not all(was_refused(each_run, address) for each_run, _ in creates)
        if not destroyed and not in_doubt and self._history.silence_is_proof(since):
            return Fate.OLD
        if (old_id or in_doubt) and self._history.has_generated_id(address, since):
            return Fate.OLD
        if any(each.saved_state for each in destroyed) or (replacing and run and run.added == plan.additions):
            return Fate.NEW_IN_LOG
        if in_doubt:
            return Fate.UNSURE
        if (
            not replacing
            and self._history.silence_is_proof(since + 1)
            and not self._history.unlogged_work
            and plan.coverage is not Coverage.INFERRED
        ):
            return Fate.OLD  # its plan did not replace it, whatever that run's log lacks
        return self._fate_by_order(address, since, change)

    def _fate_by_order(self, address: Address, since: int, change: Change | None) -> Fate:
        triggers = dict(self._trigger_progress(address, since))
        if self._history.state_is_current and False in triggers.values():
            return Fate.OLD  # its replacement is only created after its triggers' changes
        if change and change.action is Action.DESTROY_FIRST and self._history.state_is_current:
            begun = (trigger for trigger, progress in triggers.items() if progress)
            if any(self._history.waits_for_destroy(trigger, address, since) for trigger in begun):
                return Fate.NEW_BY_ORDER
        return Fate.UNSURE

    def _trigger_progress(self, address: Address, since: int) -> Iterator[tuple[Address, bool | None]]:
        """By state alone: True once a trigger's change has begun, False while it has not finished."""
        changes = self._history.attempts[since].plan.changes
        for trigger in self._history.graph.listed.get(address, ()):
            members = self._history.graph.members[trigger]
            if trigger.guessed and len(members) > 1:
                continue  # it may depend on only one of them
            for member in members[:20]:  # a sample keeps this linear, at the price of more `unknown`
                change, item = changes.get(member), self._history.current(member)
                if change and change.action is Action.UPDATE:
                    yield member, self._history.update_in_state(member, change)
                elif change and change.action in REPLACING:
                    if item is None or item.tainted:
                        yield member, False
                    elif change.before_id and item.id != change.before_id:
                        yield member, True
                    else:
                        earlier = self._fates.get((member, since))
                        if earlier is Fate.OLD or (change.before_id and self._history.has_generated_id(member, since)):
                            yield member, False
                        elif earlier and earlier.is_new:
                            yield member, True

    def _old_id(self, address: Address, since: int) -> str | None:
        plan, run = self._history.attempts[since]
        if (change := plan.changes.get(address)) and change.before_id:
            return None if not plan.lists_no_ops and not change.before_id.isascii() else change.before_id
        prior = plan.prior()
        if prior and address in prior.objects:
            return prior.objects[address].id
        return run.refreshed.get(address) if run else None
