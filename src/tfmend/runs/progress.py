"""What one apply did to one instance, according to its log, and whether a state shows that work.

A planned change has one or two *steps*. A create_before_destroy replacement, for example, is a create and then a
destroy. The log shows each step begin ("Creating...") and, if all goes well, end ("Creation complete").
"""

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
"""Only this many of an update's changed values are looked for in the state."""


class ChangeStatus(StrEnum):
    """How far a planned change got, the most urgent first."""

    HALF_DONE = "half_done"
    FAILED = "failed"
    NOT_STARTED = "not_started"
    UNKNOWN = "unknown"
    DONE = "done"


class Progress(Struct, frozen=True):
    """What one apply did to one instance. Steps on a deposed object count only where a method says so."""

    apply: Apply
    address: Address
    steps: Sequence[LoggedStep]

    @property
    def change(self) -> Change:
        return self.apply.plan.changes.get(self.address, _NO_CHANGE)

    def step(self, verb: Verb) -> LoggedStep | None:
        """The last step of that kind that began, whether or not it ended."""
        return next((step for step in reversed(self.steps) if step.verb is verb and not step.deposed), None)

    def ended(self, *verbs: Verb) -> bool:
        """Whether the log shows the end of a step of one of these kinds."""
        return any(step.finished and step.verb in verbs and not step.deposed for step in self.steps)

    @property
    def is_made(self) -> bool:
        """Whether the log shows the instance created or updated."""
        return self.ended(Verb.CREATE, Verb.UPDATE)

    @property
    def is_done(self) -> bool:
        """Whether the planned create, update or delete ended, and the apply saved the state.

        A replacement counts once its create has ended, even if the old object is still deposed.
        """
        return self.apply.is_saved and self.ended(_LAST_STEP.get(self.change.action, Verb.CREATE))

    @property
    def own_steps(self) -> list[LoggedStep]:
        """The logged steps of the planned change.

        After a replacement's create, they include the deposed object's destroy.
        """
        deposes = self.change.action in REPLACING and self.ended(Verb.CREATE)
        return [step for step in self.steps if deposes or not step.deposed]

    @property
    def next_step(self) -> Verb | None:
        """The first step of the planned change that has not ended."""
        ended = {step.verb for step in self.own_steps if step.finished}
        return next((verb for verb in steps_of(self.change) if verb not in ended), None)

    @property
    def status(self) -> ChangeStatus:
        """How far the change got, by the log alone."""
        steps, run = self.own_steps, self.apply.run
        ended = {step.verb for step in steps if step.finished}
        if ended.issuperset(steps_of(self.change)) and ended:
            return ChangeStatus.DONE
        if run and (any(step.verb not in ended for step in steps) or self.has_an_error):
            return ChangeStatus.FAILED
        if run and run.ending is Ending.COMPLETE and not self.apply.is_targeted:
            # A planned update that rested on unknown values can turn out to change nothing, and is then never logged.
            return ChangeStatus.DONE
        if not self.apply.has_whole_log:
            return ChangeStatus.UNKNOWN
        return ChangeStatus.HALF_DONE if ended else ChangeStatus.NOT_STARTED

    @property
    def has_an_error(self) -> bool:
        """Whether the log has an error for this instance, even one before any step, as from a precondition.

        An error that only reports an interrupt does not count.
        """
        errors = self.apply.run.errors_by_address.get(self.address, ()) if self.apply.run else ()
        return any(classify(error).cause is not Cause.INTERRUPTED for error in errors)

    @property
    def old_id(self) -> str | None:
        """The id that the instance had before the apply, if the plan or the log shows it."""
        plan, run = self.apply
        if self.change.before_id:
            return self.change.before_id
        if (prior := plan.prior()) and self.address in prior.objects:
            return prior.objects[self.address].id
        return run.refreshed.get(self.address) if run else None

    @property
    def new_id(self) -> str | None:
        """The id of the object that the apply created, if the log shows it."""
        return next((step.id for step in reversed(self.steps) if step.verb is Verb.CREATE and step.finished), None)

    @property
    def may_have_begun(self) -> bool:
        return bool(self.steps) or not self.apply.has_whole_log

    @property
    def is_untouched(self) -> bool:
        """Whether the apply surely left the instance as it was."""
        run = self.apply.run
        return run is not None and run.saved_state and not run.has_holes and not self.steps

    @property
    def may_have_deposed(self) -> bool:
        """Whether the apply can have left a deposed object at this address."""
        deletes = [step for step in self.steps if step.verb is Verb.DELETE]
        is_clean = self.ended(Verb.DELETE) and all(step.finished for step in deletes)
        return not (self.is_done and is_clean)

    @property
    def was_killed_provisioning(self) -> bool:
        """Whether the log just stops while a provisioner of the instance's create is running."""
        create, run = self.step(Verb.CREATE), self.apply.run
        is_killed = run is not None and run.ending is Ending.NONE and not (run.has_holes or run.errors)
        return is_killed and create is not None and create.provisioned and not create.finished

    @property
    def was_refused(self) -> bool:
        """Whether a known error proves that the step had no effect.

        From Terraform 1.16 the error may be that of one of the resource's actions, and then it proves nothing.
        """
        run = self.apply.run
        return run is not None and self.address not in run.callers and was_refused(run, self.address)

    @property
    def may_have_happened(self) -> bool:
        """Whether an unfinished step may have taken effect, because nothing says that the service refused it."""
        return self.apply.run is None or may_have_happened(self.apply.run, self.address)

    def is_shown_by(self, state: State) -> bool | None:
        """Whether that state holds the logged create or update. None if the state would look the same either way."""
        item = state.objects.get(self.address)
        if self.ended(Verb.CREATE):
            if item is None or self.new_id != self.change.before_id:
                return item is not None and self.new_id in (None, item.id)
            return None
        return update_in(state.attributes(item), self.change) if item and self.ended(Verb.UPDATE) else None


def progress_of(apply: Apply, address: Address) -> Progress:
    return Progress(apply, address, apply.run.operations.get(address, ()) if apply.run else ())


def logged(apply: Apply) -> Iterator[Progress]:
    """The progress of each instance for which the apply's log shows a step."""
    return (Progress(apply, *pair) for pair in (apply.run.operations.items() if apply.run else ()))


def failed_updates(apply: Apply) -> Iterator[Progress]:
    """The updates that began and did not end. If the log lacks progress lines, an error alone can show one."""
    if (run := apply.run) is None:
        return
    yield from (progress_of(apply, address) for address, step in run.in_flight.items() if step.verb is Verb.UPDATE)
    for address, errors in run.errors_by_address.items() if not apply.has_whole_log else ():
        if address and address.mode == "managed" and address not in run.operations:
            progress = progress_of(apply, address)
            is_unplanned = apply.plan.coverage in (Coverage.INFERRED, Coverage.FRAGMENT)
            says_so = is_unplanned and any(_UPDATING.search(error.summary[:200]) for error in errors)
            if progress.change.action is Action.UPDATE or says_so:
                yield progress


def steps_of(change: Change) -> tuple[Verb, ...]:
    """The steps that a log shows for a change, in their order."""
    return _STEPS.get(change.action, ())


def delta_in(values: Attributes, delta: Delta) -> bool | None:
    """Whether an object has the value after the change (True), before it (False), or neither."""
    if not delta.known or delta.cosmetic:
        return None
    now = value_at(values, delta.path)
    if delta.after is not HIDDEN and now == delta.after:
        return True
    return False if delta.before is not HIDDEN and now == delta.before else None


def update_in(values: Attributes, change: Change) -> bool | None:
    """True if the object has any of the update's new values, or else False if it has any old one. Otherwise None."""
    details = change.details()
    shown = {delta_in(values, delta) for delta in details.deltas[:MAX_DELTAS_ASKED]} if details else set()
    return True if True in shown else False if False in shown else None


def has_printed_values(values: Attributes, change: Change, before: bool) -> bool | None:
    """Whether the object has all the values from before the change, or with `before` false, from after it.

    Only values that a log is sure to have printed intact are compared. None if there are none.
    """
    details = change.details()
    known = (delta for delta in details.deltas if delta.known) if details else ()
    sides = (Delta(delta.path, None, delta.before, delta.exact) if before else delta for delta in known)
    matches = [is_planned(delta.after, value_at(values, delta.path)) for delta in sides if delta.is_legible]
    return all(matches) if matches else None
