"""Is the object in the state the one that was to be replaced, or its replacement?

    plan:   aws_api_gateway_rest_api.orders     update
            aws_api_gateway_deployment.orders   replace, id = "x7k2p9" -> (known after apply)
    state:  aws_api_gateway_deployment.orders   id = "m4q8z1"

The id has changed, so this deployment is the new one. An unchanged id is harder: many resources take their name as
their id, and keep it through a replacement. Then the log, other generated values or the order of steps must tell.

The rules are tried in the order of RULES, and the first that gives an answer decides.
Five of the twenty decide about 94% of cases, so read these first:

    id_changed                   53%   new
    whole_logs_show_no_create    19%   old
    absent                        8%   neither
    logged_create                 7%   new
    generated_values_unchanged    6%   old

The shares are of 6,182 decisions on 163 recorded applies, most of them of generated configurations, each analysed with
up to seven combinations of plan, log and state. The other rules are for kills, cut logs, deposed objects and the like.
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
"""Only this many instances of a trigger are examined. That keeps the work linear, at the price of more `unknown`."""


class Status(Enum):
    """What the state holds at the address of an instance that was to be replaced.

    The names that start with NEW_ say what shows that the object is the new one.
    """

    ABSENT = auto()
    TAINTED = auto()
    HALF_BUILT = auto()
    """A new object whose provisioner was killed. It is not tainted, so no plan will replace it."""
    MAYBE_HALF_BUILT = auto()
    NEW_ID = auto()
    NEW_VALUES = auto()
    NEW_BESIDE_OLD = auto()
    NEW_IN_LOG = auto()
    NEW_BY_ORDER = auto()
    NEW_BY_RECORD = auto()
    OLD = auto()
    OLD_BESIDE_ORPHAN = auto()
    """The old object. The log shows that a new one was created, which never reached the state."""
    MISSPELT = auto()
    """Nothing, but the log may have garbled the address."""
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
    """What the rules are given: one instance, and what is known of it from the apply `since` onwards."""

    timeline: Timeline
    address: Address
    since: Apply
    """The apply that should have replaced the instance."""
    change: Change | None
    """The instance's change in that apply's plan, if it has one."""
    item: StateObject | None
    """The object that the state holds now."""
    old_id: str | None
    """The id of the object that was to be replaced, if the evidence shows it."""
    creates: list[Progress]
    """The progress of each apply that began to create the instance, oldest first."""
    triggers: Mapping[Address, bool | None]
    """For each trigger that the plan changes, whether the state shows that change. None if the state cannot tell."""

    @property
    def is_replacing(self) -> bool:
        return self.change is not None and self.change.action in REPLACING

    @property
    def sameness(self) -> Sameness:
        return self.timeline.sameness(self.address, self.since)

    @property
    def destroyed_in(self) -> list[Apply]:
        """The applies whose logs show a finished destroy of the instance, and not just of a deposed object."""
        destroys = self.timeline.runs_on(self.address, self.since, Verb.DELETE)
        # A -json log does not say whether a destroy is of the current object or of a deposed one.
        if not destroys or any(
            self.address in plan.deposed for plan, _ in (self.since, *self.timeline.after(self.since))
        ):
            return []
        return [destroy.apply for destroy in destroys if destroy.ended(Verb.DELETE)]

    @property
    def may_be_replaced_with_no_log(self) -> bool:
        """Whether an apply that is not in the evidence may have replaced the object without changing its id."""
        timeline, source = self.timeline, self.since.plan.source
        if looks_generated(self.old_id):
            return False
        if self.old_id is None and timeline.appeared_with_no_log(self.address, self.since):
            return True
        is_old_file = source in timeline.evidence.found_logs and self.since != timeline.applies[-1]
        is_old_log = is_old_file or source in timeline.stale_logs
        return is_old_log or timeline.has_moved_on(self.since) or timeline.has_gap_after(self.since)

    @property
    def create_may_have_missed_state(self) -> bool:
        """Whether the last create was in the apply `since`, and that apply ended without saving the state.

        New generated values, such as a password, show that the state has a new object all the same.
        """
        is_unsaved = bool(self.creates) and self.creates[-1].apply == self.since and not self.since.is_saved
        return is_unsaved and self.sameness is not Sameness.OTHER

    @property
    def create_is_unknown(self) -> bool:
        """Whether a create began, and no error proves that the service refused it."""
        return not all(create.was_refused for create in self.creates)


Rule = Callable[[ObjectCase], Status | None]


class Statuses:
    """Runs the rules, and remembers the answer for each instance and apply."""

    def __init__(self, timeline: Timeline, graph: TriggerGraph) -> None:
        self._timeline, self._graph = timeline, graph
        self._known: dict[tuple[Address, Apply], Status] = {}

    def of(self, address: Address, since: Apply) -> Status:
        """What has become of the instance since that apply. UNKNOWN if no rule answers."""
        if status := self._known.get((address, since)):
            return status
        # A loop and not recursion, since a chain of triggers can be deeper than Python's stack.
        waiting = [address]
        while waiting:
            if (waiting[-1], since) in self._known:
                waiting.pop()
            else:
                waiting += self._decide(waiting[-1], since)
        return self._known[address, since]

    def _decide(self, address: Address, since: Apply) -> list[Address]:
        """Decide the instance's status, or else return the triggers whose status must be decided first."""
        case = _case(self._timeline, address, since)
        status = _first_answer(RULES, case)
        if status is None or (status is Status.NEW_IN_LOG and case.create_may_have_missed_state):
            changed = dict(self._changed_triggers(case))
            replaced = [trigger for trigger, change in changed.items() if change.action is not Action.UPDATE]
            if undecided := [trigger for trigger in replaced if (trigger, since) not in self._known]:
                return undecided
            if status is None:
                progress = {trigger: self._is_in_state(trigger, change, since) for trigger, change in changed.items()}
                status = _first_answer(RULES_ON_TRIGGERS, structs.replace(case, triggers=progress))
            elif any(self._known[trigger, since] is Status.OLD_BESIDE_ORPHAN for trigger in replaced):
                # The state missed the trigger's create, and so this later one too. The next plan makes the trigger yet
                # again, and if that is a plain create, it may not replace this object.
                status = Status.OLD_BESIDE_ORPHAN
        self._known[address, since] = status or Status.UNKNOWN
        return []

    def _changed_triggers(self, case: ObjectCase) -> Iterator[tuple[Address, Change]]:
        """The instance's triggers that the plan updates or replaces."""
        graph = self._graph
        for trigger in graph.listed.get(case.address, ()):
            members = graph.members[trigger]
            if trigger.guessed and len(members) > 1:
                continue  # the dependent may depend on only one of these instances
            for member in members[:MAX_TRIGGERS_ASKED]:
                if (change := case.since.plan.changes.get(member)) and change.action in (Action.UPDATE, *REPLACING):
                    yield member, change

    def _is_in_state(self, trigger: Address, change: Change, since: Apply) -> bool | None:
        """Whether the state shows a trigger's planned change. None if it cannot tell."""
        if change.action is Action.UPDATE:
            return self._timeline.update_in_state(trigger, change)
        status = self._known[trigger, since]
        if status in NEW:
            return True
        return None if status is Status.UNKNOWN else False


def _case(timeline: Timeline, address: Address, since: Apply) -> ObjectCase:
    creates, change = timeline.runs_on(address, since, Verb.CREATE), since.plan.changes.get(address)
    old_id = progress_of(since, address).old_id
    return ObjectCase(timeline, address, since, change, timeline.current(address), old_id, creates, {})


def _first_answer(rules: tuple[Rule, ...], case: ObjectCase) -> Status | None:
    for rule in rules:
        if status := rule(case):
            return status
    return None


# The rules, in the order in which they are tried. Each returns None if it does not apply.


def address_is_garbled(case: ObjectCase) -> Status | None:
    """MISSPELT if the state lacks an address that the log may have garbled, since the real address may be there."""
    if case.item or case.since.plan.lists_no_ops or progress_of(case.since, case.address).steps:
        return None
    return Status.MISSPELT if is_garbled(case.address) else None


def may_be_another_address_now(case: ObjectCase) -> Status | None:
    """MAYBE_RENAMED if the object left the state with no destroy, and a look-alike has appeared.

    With no saved plan and no distinctive id, nothing tells a `state mv` from another object of the same type.
    """
    if case.item or case.since.plan.prior() or case.destroyed_in or names_one_object(case.old_id, {}):
        return None
    others = case.timeline.index.with_id(case.address.type, case.old_id)
    applies = (*case.timeline.before(case.since), case.since)
    is_known = (any(was_there(other, apply) for apply in applies) for other in others)
    return None if all(is_known) else Status.MAYBE_RENAMED


def absent(case: ObjectCase) -> Status | None:
    """ABSENT if the state has no object at the address, as when the destroy ran and the create did not."""
    return Status.ABSENT if case.item is None else None


def tainted(case: ObjectCase) -> Status | None:
    """TAINTED if the object is tainted. Old or new does not matter then, since any plan replaces it."""
    return Status.TAINTED if case.item and case.item.tainted else None


def killed_while_provisioning(case: ObjectCase) -> Status | None:
    """HALF_BUILT if the log stops during the new object's provisioner, since a killed engine cannot taint it.

    It is MAYBE_HALF_BUILT if an unknown apply came later, which may have repaired the object.
    """
    timeline, last = case.timeline, case.creates[-1] if case.creates else None
    if not (last and last.was_killed_provisioning and case.item) or timeline.has_unlogged_work:
        return None
    is_new = case.item.id != last.old_id if last.old_id else last.change.action is Action.CREATE
    if not is_new or timeline.recorded(case.address, last.apply, RecordedAs.REPLACED):
        return None
    if timeline.recorded(case.address, last.apply, RecordedAs.TAINTED):
        return None
    return Status.MAYBE_HALF_BUILT if timeline.has_gap_after(last.apply) else Status.HALF_BUILT


def id_changed(case: ObjectCase) -> Status | None:
    """New if the id is not the one that the plan saw, since an object keeps its id for life."""
    return Status.NEW_ID if case.item and case.old_id and case.item.id not in (None, case.old_id) else None


def old_one_is_deposed(case: ObjectCase) -> Status | None:
    """New if the instance has gained a deposed object, since create_before_destroy deposes the old one for the new.

    That holds even if a later apply has destroyed the deposed object.
    """
    timeline, before = case.timeline, case.since.plan.deposed.get(case.address, frozenset())
    later = {key for plan, _ in timeline.after(case.since) for key in plan.deposed.get(case.address, ()) if key}
    later.update(timeline.state.deposed.get(timeline.address_now(case.address), ()))
    return Status.NEW_BESIDE_OLD if "" not in before and later - before else None


def replacement_is_recorded(case: ObjectCase) -> Status | None:
    """New if tfmend's store says so, since tfmend records each replacement that it sees made."""
    return Status.NEW_BY_RECORD if case.timeline.recorded(case.address, case.since, RecordedAs.REPLACED) else None


def logged_create_missed_state(case: ObjectCase) -> Status | None:
    """OLD_BESIDE_ORPHAN if the log shows a finished create but the state has another object, as after a kill."""
    last = next((create for create in reversed(case.creates) if create.ended(Verb.CREATE)), None)
    if last is None or case.item is None:
        return None
    if last.new_id and last.new_id != case.item.id:
        return Status.OLD_BESIDE_ORPHAN if case.old_id or not last.apply.is_saved else None
    if case.old_id and not last.new_id and case.timeline.generated(case.address, case.since) == ("id",):
        return Status.OLD_BESIDE_ORPHAN
    is_unsaved = not last.apply.is_saved and case.old_id and case.sameness is Sameness.SAME
    return Status.OLD_BESIDE_ORPHAN if is_unsaved else None


def logged_create(case: ObjectCase) -> Status | None:
    """New if a log shows a finished create, since the rule before found no sign that the state missed it."""
    return Status.NEW_IN_LOG if any(create.ended(Verb.CREATE) for create in case.creates) else None


def generated_values_changed(case: ObjectCase) -> Status | None:
    """New if other generated values, such as a creation time, have changed, since only a create sets those."""
    if case.item and case.item.id and looks_generated(case.item.id):
        return None  # the id would have changed, so there is no need to decode the other values
    return Status.NEW_VALUES if case.sameness is Sameness.OTHER else None


def taint_is_gone(case: ObjectCase) -> Status | None:
    """Old if a taint of tfmend's is gone and the generated values are the same, since that means an untaint.

    Otherwise the object is UNKNOWN: with no log, an untaint and a replacement look alike.
    """
    if not case.timeline.recorded(case.address, case.since, RecordedAs.TAINTED):
        return None
    return Status.OLD if case.sameness is Sameness.SAME else Status.UNKNOWN


def whole_logs_show_no_create(case: ObjectCase) -> Status | None:
    """Old if complete logs show no destroy, and no create but refused ones, since a replacement would be in them."""
    is_silent = (
        case.timeline.silence_is_proof(case.address, case.since)
        and not case.create_is_unknown
        and not case.destroyed_in
    )
    return Status.OLD if is_silent and not case.may_be_replaced_with_no_log else None


def generated_values_unchanged(case: ObjectCase) -> Status | None:
    """Old if the generated id, or the other generated values, are the same, since a replacement would change them."""
    # With no old id or prior state to compare, only a create that is known to have failed shows that the object is old.
    has_failed = case.create_is_unknown and all(create.apply.has_whole_log for create in case.creates)
    was_seen = case.old_id or has_failed or case.since.plan.prior()
    return Status.OLD if was_seen and case.sameness is Sameness.SAME else None


def saved_after_its_destroy(case: ObjectCase) -> Status | None:
    """New if an apply destroyed the old object and then saved the state, since the old one cannot still be there."""
    return Status.NEW_IN_LOG if any(apply.is_saved for apply in case.destroyed_in) else None


def summary_counts_every_create(case: ObjectCase) -> Status | None:
    """New if the log's "N added" equals the number of planned creates, since this create was one of them."""
    return (
        Status.NEW_IN_LOG
        if case.is_replacing and case.since.run and case.since.run.added == case.since.plan.additions
        else None
    )


def create_may_have_happened(case: ObjectCase) -> Status | None:
    """UNKNOWN if a create began and was not clearly refused, since it may have taken effect."""
    return Status.UNKNOWN if case.create_is_unknown else None


def never_planned(case: ObjectCase) -> Status | None:
    """Old if the plan did not replace the instance and no later apply can have, since an apply only does its plan.

    This holds whatever the log of that first apply lacks.
    """
    if case.is_replacing or case.since.plan.coverage in (Coverage.INFERRED, Coverage.FRAGMENT):
        return None
    timeline, later = case.timeline, case.timeline.after(case.since)
    is_silent = timeline.silence_is_proof(case.address, later[0]) if later else not timeline.has_unlogged_work
    return Status.OLD if is_silent and not case.may_be_replaced_with_no_log else None


def trigger_has_not_finished(case: ObjectCase) -> Status | None:
    """Old if a trigger's change is unfinished in the state, since a replacement is only created after that change."""
    is_waiting = case.timeline.state_is_current and False in case.triggers.values()
    return Status.OLD if is_waiting and not case.may_be_replaced_with_no_log else None


def outlived_its_triggers_change(case: ObjectCase) -> Status | None:
    """New if a destroy-first object exists after its trigger changed, since the old one had to be destroyed before."""
    if not (case.change and case.change.action is Action.DESTROY_FIRST and case.timeline.state_is_current):
        return None
    begun = (trigger for trigger, progress in case.triggers.items() if progress)
    waited = any(waits_for_destroy(trigger, case.address, case.since) for trigger in begun)
    return Status.NEW_BY_ORDER if waited else None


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
"""These come last, since they need the triggers' own statuses. Only they are given `ObjectCase.triggers`."""
