"""What one run did to one object: by its log, and by whether a state shows it."""

from collections.abc import Iterator, Sequence
from enum import StrEnum

from msgspec import Struct

from tfmend.failures.causes.classify import classify, may_have_happened, was_refused
from tfmend.failures.causes.signatures import Cause
from tfmend.lazy import pattern
from tfmend.read.address import Address
from tfmend.read.log.run import Ending, LoggedStep, Verb
from tfmend.read.plan.plan import REPLACING, Action, Change, Coverage
from tfmend.read.state import State
from tfmend.read.values import HIDDEN, Delta, is_planned, value_at
from tfmend.runs.evidence import Apply
from tfmend.runs.identity import Attributes

_NO_CHANGE = Change(Action.NO_OP)
_LAST_STEP = {Action.UPDATE: Verb.UPDATE, Action.DELETE: Verb.DELETE}
_STEPS = {
    **dict.fromkeys((Action.CREATE, Action.CREATE_AND_FORGET, Action.FORGET_AND_CREATE), (Verb.CREATE,)),
    **dict.fromkeys((Action.DESTROY_FIRST, Action.REPLACE), (Verb.DELETE, Verb.CREATE)),
    Action.CREATE_FIRST: (Verb.CREATE, Verb.DELETE),
    Action.UPDATE: (Verb.UPDATE,),
    Action.DELETE: (Verb.DELETE,),
}
_UPDATING = pattern(r"(?i)^(?:error |failed to |unable to )?(?:updat|modify)")
MAX_DELTAS_ASKED = 50


class ChangeStatus(StrEnum):
    """How far a planned change got, the most urgent first."""

    HALF_DONE = "half_done"
    FAILED = "failed"
    NOT_STARTED = "not_started"
    UNKNOWN = "unknown"
    DONE = "done"


class Progress(Struct, frozen=True):
    """What one run did to one object, worked out when asked. A deposed object's step counts only where it says so."""

    apply: Apply
    address: Address
    steps: Sequence[LoggedStep]

    @property
    def change(self) -> Change:
        return self.apply.plan.changes.get(self.address, _NO_CHANGE)

    def step(self, verb: Verb) -> LoggedStep | None:
        return next((each for each in reversed(self.steps) if each.verb is verb and not each.deposed), None)

    def ended(self, *verbs: Verb) -> bool:
        return any(each.finished and each.verb in verbs and not each.deposed for each in self.steps)

    @property
    def is_made(self) -> bool:
        """Whether the log shows it created or updated."""
        return self.ended(Verb.CREATE, Verb.UPDATE)

    @property
    def is_done(self) -> bool:
        """Whether the last step of its change ended, and reached the state."""
        return self.apply.is_saved and self.ended(_LAST_STEP.get(self.change.action, Verb.CREATE))

    @property
    def own_steps(self) -> list[LoggedStep]:
        """The steps of its change. A create-first replacement ends with the destroy of what it has deposed."""
        deposes = self.change.action in REPLACING and self.ended(Verb.CREATE)
        return [each for each in self.steps if deposes or not each.deposed]

    @property
    def next_step(self) -> Verb | None:
        """The first step of its change that has not ended."""
        ended = {each.verb for each in self.own_steps if each.finished}
        return next((each for each in steps_of(self.change) if each not in ended), None)

    @property
    def status(self) -> ChangeStatus:
        """By the log alone."""
        steps, run = self.own_steps, self.apply.run
        ended = {each.verb for each in steps if each.finished}
        if ended.issuperset(steps_of(self.change)) and ended:
            return ChangeStatus.DONE
        if run and (any(each.verb not in ended for each in steps) or self.has_an_error):
            return ChangeStatus.FAILED
        if run and run.ending is Ending.COMPLETE and not self.apply.is_targeted:
            return ChangeStatus.DONE  # an update that rested on unknown values can turn out to be none
        if not self.apply.has_whole_log:
            return ChangeStatus.UNKNOWN
        return ChangeStatus.HALF_DONE if ended else ChangeStatus.NOT_STARTED

    @property
    def has_an_error(self) -> bool:
        """Also one that came before any step, as from a precondition. An interrupt is nobody's own."""
        errors = self.apply.run.errors_by_address.get(self.address, ()) if self.apply.run else ()
        return any(classify(each).cause is not Cause.INTERRUPTED for each in errors)

    @property
    def old_id(self) -> str | None:
        plan, run = self.apply
        if self.change.before_id:
            return self.change.before_id
        if (prior := plan.prior()) and self.address in prior.objects:
            return prior.objects[self.address].id
        return run.refreshed.get(self.address) if run else None

    @property
    def new_id(self) -> str | None:
        return next((each.id for each in reversed(self.steps) if each.verb is Verb.CREATE and each.finished), None)

    @property
    def may_have_begun(self) -> bool:
        return bool(self.steps) or not self.apply.has_whole_log

    @property
    def is_untouched(self) -> bool:
        """Whether the run surely left it as it was."""
        run = self.apply.run
        return run is not None and run.saved_state and not run.has_holes and not self.steps

    @property
    def may_have_deposed(self) -> bool:
        """Whether the run can have left a deposed object there."""
        deletes = [each for each in self.steps if each.verb is Verb.DELETE]
        is_clean = self.ended(Verb.DELETE) and all(each.finished for each in deletes)
        return not (self.is_done and is_clean)

    @property
    def was_killed_provisioning(self) -> bool:
        """Whether the log just stops while its create's provisioner runs."""
        create, run = self.step(Verb.CREATE), self.apply.run
        is_killed = run is not None and run.ending is Ending.NONE and not (run.has_holes or run.errors)
        return is_killed and create is not None and create.provisioned and not create.finished

    @property
    def was_refused(self) -> bool:
        """Whether a known error proves that its step had no effect. From Terraform 1.16 it may be an action's."""
        run = self.apply.run
        return run is not None and self.address not in run.callers and was_refused(run, self.address)

    @property
    def may_have_happened(self) -> bool:
        """Whether nothing says that the service refused its unfinished step."""
        return self.apply.run is None or may_have_happened(self.apply.run, self.address)

    def is_shown_by(self, state: State) -> bool | None:
        """Whether a state holds its logged create or update. None when it would look the same either way."""
        item = state.objects.get(self.address)
        if self.ended(Verb.CREATE):
            if item is None or self.new_id != self.change.before_id:
                return item is not None and self.new_id in (None, item.id)
            return None
        return update_in(state.attributes(item), self.change) if item and self.ended(Verb.UPDATE) else None


def steps_of(change: Change) -> tuple[Verb, ...]:
    """The steps that a log shows of it, in their order."""
    return _STEPS.get(change.action, ())


def progress_of(apply: Apply, address: Address) -> Progress:
    return Progress(apply, address, apply.run.operations.get(address, ()) if apply.run else ())


def logged(apply: Apply) -> Iterator[Progress]:
    """The progress of each instance that its log shows a step of."""
    return (Progress(apply, *each) for each in (apply.run.operations.items() if apply.run else ()))


def failed_updates(apply: Apply) -> Iterator[Progress]:
    """The updates that began and did not end. Where the log lacks its steps, an error can show one."""
    if (run := apply.run) is None:
        return
    yield from (progress_of(apply, address) for address, step in run.in_flight.items() if step.verb is Verb.UPDATE)
    for address, errors in run.errors_by_address.items() if not apply.has_whole_log else ():
        if address and address.mode == "managed" and address not in run.operations:
            progress = progress_of(apply, address)
            is_unplanned = apply.plan.coverage in (Coverage.INFERRED, Coverage.FRAGMENT)
            says_so = is_unplanned and any(_UPDATING.search(each.summary[:200]) for each in errors)
            if progress.change.action is Action.UPDATE or says_so:
                yield progress


def delta_in(values: Attributes, delta: Delta) -> bool | None:
    """Whether an object has the value after the change (True), before it (False), or neither."""
    if not delta.known or delta.cosmetic:
        return None
    now = value_at(values, delta.path)
    if delta.after is not HIDDEN and now == delta.after:
        return True
    return False if delta.before is not HIDDEN and now == delta.before else None


def update_in(values: Attributes, change: Change) -> bool | None:
    """Whether an object has any value that the change gave it (True), or else any that it had before (False)."""
    details = change.details()
    shown = {delta_in(values, each) for each in details.deltas[:MAX_DELTAS_ASKED]} if details else set()
    return True if True in shown else False if False in shown else None


def has_printed_values(values: Attributes, change: Change, before: bool) -> bool | None:
    """Whether an object has every legible value of one side of a change. None if it has no such value."""
    details = change.details()
    known = (each for each in details.deltas if each.known) if details else ()
    sides = (Delta(each.path, None, each.before, each.exact) if before else each for each in known)
    found = [is_planned(each.after, value_at(values, each.path)) for each in sides if each.is_legible]
    return all(found) if found else None
