"""Whether the object in state is the one that was to be replaced, or its replacement.

The first of RULES that gives an answer decides. docs/verdicts.md lists them in the same order.
"""

from collections.abc import Callable, Iterator, Mapping
from enum import Enum, auto

from msgspec import Struct, structs

from tfmend.core.graph import TriggerGraph
from tfmend.read.address import Address
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import REPLACING, Action, Change, Coverage
from tfmend.read.state import StateObject
from tfmend.read.values import is_garbled
from tfmend.runs.evidence import Apply, RecordedAs
from tfmend.runs.identity import Sameness, looks_generated, names_one_object
from tfmend.runs.moves import was_there
from tfmend.runs.progress import Progress, progress_of
from tfmend.runs.timeline import Timeline, waits_for_destroy

MAX_TRIGGERS_ASKED = 20
"""A sample of a large resource keeps the work linear, at the price of more `unknown`."""


class Status(Enum):
    ABSENT = auto()
    TAINTED = auto()
    HALF_BUILT = auto()
    MAYBE_HALF_BUILT = auto()
    NEW_ID = auto()
    NEW_VALUES = auto()
    NEW_BESIDE_OLD = auto()
    NEW_IN_LOG = auto()
    NEW_BY_ORDER = auto()
    NEW_BY_RECORD = auto()
    OLD = auto()
    OLD_BESIDE_ORPHAN = auto()
    MISSPELT = auto()
    MAYBE_RENAMED = auto()
    UNKNOWN = auto()


NEW = (
    Status.NEW_ID,
    Status.NEW_VALUES,
    Status.NEW_BESIDE_OLD,
    Status.NEW_IN_LOG,
    Status.NEW_BY_ORDER,
    Status.NEW_BY_RECORD,
)
HALF_BUILT = (Status.HALF_BUILT, Status.MAYBE_HALF_BUILT)


class ObjectCase(Struct, frozen=True):
    """One instance, from one attempt on."""

    timeline: Timeline
    address: Address
    since: Apply
    change: Change | None
    item: StateObject | None
    old_id: str | None
    creates: list[Progress]
    triggers: Mapping[Address, bool | None]
    """By state alone: True once a trigger's change has begun, False while it has not finished."""

    @property
    def is_replacing(self) -> bool:
        return self.change is not None and self.change.action in REPLACING

    @property
    def sameness(self) -> Sameness:
        return self.timeline.sameness(self.address, self.since)

    @property
    def destroyed_in(self) -> list[Apply]:
        destroys = self.timeline.runs_on(self.address, self.since, Verb.DELETE)
        # A -json log does not say which object a destroy is of.
        if not destroys or any(
            self.address in plan.deposed for plan, _ in (self.since, *self.timeline.after(self.since))
        ):
            return []
        return [each.apply for each in destroys if each.ended(Verb.DELETE)]

    @property
    def may_be_replaced_with_no_log(self) -> bool:
        """Whether a run that is not in the evidence may have replaced it. A generated id would show that."""
        timeline, source = self.timeline, self.since.plan.source
        if looks_generated(self.old_id):
            return False
        if self.old_id is None and timeline.appeared_with_no_log(self.address, self.since):
            return True
        is_old_file = source in timeline.evidence.found_logs and self.since != timeline.applies[-1]
        is_old_log = is_old_file or source in timeline.stale_logs
        return is_old_log or timeline.has_moved_on or timeline.has_gap_after(self.since)

    @property
    def create_is_unknown(self) -> bool:
        return not all(each.was_refused for each in self.creates)


def address_is_garbled(case: ObjectCase) -> Status | None:
    if case.item or case.since.plan.lists_no_ops or progress_of(case.since, case.address).steps:
        return None
    return Status.MISSPELT if is_garbled(case.address) else None


def may_be_another_address_now(case: ObjectCase) -> Status | None:
    """The rule for one that left state undestroyed, while a new one of its type cannot be told from it."""
    if case.item or case.since.plan.prior() or case.destroyed_in or names_one_object(case.old_id, {}):
        return None
    others = case.timeline.index.with_id(case.address.type, case.old_id)
    applies = (*case.timeline.before(case.since), case.since)
    is_known = (any(was_there(each, apply) for apply in applies) for each in others)
    return None if all(is_known) else Status.MAYBE_RENAMED


def absent(case: ObjectCase) -> Status | None:
    return Status.ABSENT if case.item is None else None


def tainted(case: ObjectCase) -> Status | None:
    return Status.TAINTED if case.item and case.item.tainted else None


def killed_while_provisioning(case: ObjectCase) -> Status | None:
    """The rule for a new object that reached state before its provisioner ended, and so was never tainted."""
    timeline, last = case.timeline, case.creates[-1] if case.creates else None
    if not (last and last.was_killed_provisioning and case.item) or timeline.unlogged_work:
        return None
    is_new = case.item.id != last.old_id if last.old_id else last.change.action is Action.CREATE
    if not is_new or timeline.recorded(case.address, last.apply, RecordedAs.REPLACED):
        return None
    if timeline.recorded(case.address, last.apply, RecordedAs.TAINTED):
        return None
    return Status.MAYBE_HALF_BUILT if timeline.has_gap_after(last.apply) else Status.HALF_BUILT


def id_changed(case: ObjectCase) -> Status | None:
    return Status.NEW_ID if case.item and case.old_id and case.item.id not in (None, case.old_id) else None


def old_one_is_deposed(case: ObjectCase) -> Status | None:
    """The rule for one that has gained a deposed object, even if a later run has deleted that."""
    timeline, before = case.timeline, case.since.plan.deposed.get(case.address, frozenset())
    later = {key for plan, _ in timeline.after(case.since) for key in plan.deposed.get(case.address, ()) if key}
    later.update(timeline.state.deposed.get(timeline.address_now(case.address), ()))
    return Status.NEW_BESIDE_OLD if "" not in before and later - before else None


def replacement_is_recorded(case: ObjectCase) -> Status | None:
    return Status.NEW_BY_RECORD if case.timeline.recorded(case.address, case.since, RecordedAs.REPLACED) else None


def logged_create_missed_state(case: ObjectCase) -> Status | None:
    """The rule for a create that ended and never reached the state, as after a kill."""
    last = next((each for each in reversed(case.creates) if each.ended(Verb.CREATE)), None)
    if last is None or case.item is None:
        return None
    if last.new_id and last.new_id != case.item.id:
        return Status.OLD_BESIDE_ORPHAN if case.old_id or not last.apply.is_saved else None
    if case.old_id and not last.new_id and case.timeline.generated(case.address, case.since) == ("id",):
        return Status.OLD_BESIDE_ORPHAN
    is_unsaved = not last.apply.is_saved and case.old_id and case.sameness is Sameness.SAME
    return Status.OLD_BESIDE_ORPHAN if is_unsaved else None


def logged_create(case: ObjectCase) -> Status | None:
    return Status.NEW_IN_LOG if any(each.ended(Verb.CREATE) for each in case.creates) else None


def generated_values_changed(case: ObjectCase) -> Status | None:
    if case.item and case.item.id and looks_generated(case.item.id):
        return None  # spares decoding it
    return Status.NEW_VALUES if case.sameness is Sameness.OTHER else None


def taint_is_gone(case: ObjectCase) -> Status | None:
    """The rule for one that someone replaced or untainted, in a run that no log shows."""
    if not case.timeline.recorded(case.address, case.since, RecordedAs.TAINTED):
        return None
    return Status.OLD if case.sameness is Sameness.SAME else Status.UNKNOWN


def whole_logs_show_no_create(case: ObjectCase) -> Status | None:
    is_silent = (
        case.timeline.silence_is_proof(case.address, case.since)
        and not case.create_is_unknown
        and not case.destroyed_in
    )
    return Status.OLD if is_silent and not case.may_be_replaced_with_no_log else None


def generated_values_unchanged(case: ObjectCase) -> Status | None:
    # With no old id to compare, only a create that is known to have failed shows that the object is the old one.
    has_failed = case.create_is_unknown and all(each.apply.has_whole_log for each in case.creates)
    was_seen = case.old_id or has_failed or case.since.plan.prior()
    return Status.OLD if was_seen and case.sameness is Sameness.SAME else None


def saved_after_its_destroy(case: ObjectCase) -> Status | None:
    return Status.NEW_IN_LOG if any(each.is_saved for each in case.destroyed_in) else None


def summary_counts_every_create(case: ObjectCase) -> Status | None:
    return (
        Status.NEW_IN_LOG
        if case.is_replacing and case.since.run and case.since.run.added == case.since.plan.additions
        else None
    )


def create_may_have_happened(case: ObjectCase) -> Status | None:
    return Status.UNKNOWN if case.create_is_unknown else None


def never_planned(case: ObjectCase) -> Status | None:
    """The rule for one that its plan did not replace, whatever that run's log lacks."""
    if case.is_replacing or case.since.plan.coverage in (Coverage.INFERRED, Coverage.FRAGMENT):
        return None
    timeline, later = case.timeline, case.timeline.after(case.since)
    is_silent = timeline.silence_is_proof(case.address, later[0]) if later else not timeline.unlogged_work
    return Status.OLD if is_silent and not case.may_be_replaced_with_no_log else None


def trigger_has_not_finished(case: ObjectCase) -> Status | None:
    """The rule that a replacement is only created after its triggers' changes."""
    is_waiting = case.timeline.state_is_current and False in case.triggers.values()
    return Status.OLD if is_waiting and not case.may_be_replaced_with_no_log else None


def outlived_its_triggers_change(case: ObjectCase) -> Status | None:
    """The rule that a destroy-first object is gone before its trigger's change begins."""
    if not (case.change and case.change.action is Action.DESTROY_FIRST and case.timeline.state_is_current):
        return None
    begun = (trigger for trigger, progress in case.triggers.items() if progress)
    waited = any(waits_for_destroy(trigger, case.address, case.since) for trigger in begun)
    return Status.NEW_BY_ORDER if waited else None


Rule = Callable[[ObjectCase], Status | None]

RULES: tuple[Rule, ...] = (
    address_is_garbled,
    may_be_another_address_now,
    absent,
    tainted,
    killed_while_provisioning,
    id_changed,
    old_one_is_deposed,
    replacement_is_recorded,
    logged_create_missed_state,
    logged_create,
    generated_values_changed,
    taint_is_gone,
    whole_logs_show_no_create,
    generated_values_unchanged,
    saved_after_its_destroy,
    summary_counts_every_create,
    create_may_have_happened,
    never_planned,
)
RULES_ON_TRIGGERS: tuple[Rule, ...] = (trigger_has_not_finished, outlived_its_triggers_change)
"""These come last, and only they are given `ObjectCase.triggers`."""


class Statuses:
    def __init__(self, timeline: Timeline, graph: TriggerGraph) -> None:
        self._timeline, self._graph = timeline, graph
        self._known: dict[tuple[Address, Apply], Status] = {}

    def of(self, address: Address, since: Apply) -> Status:
        if known := self._known.get((address, since)):
            return known
        # A stack, since a chain of triggers can be deeper than Python's.
        waiting = [address]
        while waiting:
            if (waiting[-1], since) in self._known:
                waiting.pop()
            else:
                waiting += self._decide(waiting[-1], since)
        return self._known[address, since]

    def _decide(self, address: Address, since: Apply) -> list[Address]:
        """Decide it, or return the triggers that must be decided first."""
        case = _case(self._timeline, address, since)
        status = _first(RULES, case)
        if status is None:
            changed = dict(self._changed_triggers(case))
            replaced = (each for each, change in changed.items() if change.action is not Action.UPDATE)
            if undecided := [each for each in replaced if (each, since) not in self._known]:
                return undecided
            progress = {each: self._progress(each, change, since) for each, change in changed.items()}
            status = _first(RULES_ON_TRIGGERS, structs.replace(case, triggers=progress))
        self._known[address, since] = status or Status.UNKNOWN
        return []

    def _changed_triggers(self, case: ObjectCase) -> Iterator[tuple[Address, Change]]:
        graph = self._graph
        for trigger in graph.listed.get(case.address, ()):
            members = graph.members[trigger]
            if trigger.guessed and len(members) > 1:
                continue  # it may depend on only one of them
            for member in members[:MAX_TRIGGERS_ASKED]:
                if (change := case.since.plan.changes.get(member)) and change.action in (Action.UPDATE, *REPLACING):
                    yield member, change

    def _progress(self, trigger: Address, change: Change, since: Apply) -> bool | None:
        if change.action is Action.UPDATE:
            return self._timeline.update_in_state(trigger, change)
        status = self._known[trigger, since]
        if status in NEW:
            return True
        return None if status is Status.UNKNOWN else False


def _first(rules: tuple[Rule, ...], case: ObjectCase) -> Status | None:
    for rule in rules:
        if status := rule(case):
            return status
    return None


def _case(timeline: Timeline, address: Address, since: Apply) -> ObjectCase:
    creates, change = timeline.runs_on(address, since, Verb.CREATE), since.plan.changes.get(address)
    old_id = progress_of(since, address).old_id
    return ObjectCase(timeline, address, since, change, timeline.current(address), old_id, creates, {})
