"""Did a failed update leave its new values in the state, so that no plan will make it again?

    log:    aws_api_gateway_rest_api.orders: Modifying... [id=a1b2c3d4e5]
            Error: updating API Gateway REST API: AccessDeniedException
    state:  aws_api_gateway_rest_api.orders has the new `body`

Many providers save an update's values although the call failed. A refresh repairs what it can read back, but it cannot
read a value such as this body or a password. The next plan then leaves the API alone, and does not replace
aws_api_gateway_deployment.orders either. The cure is a *rewind*: tfmend puts the old values back in the state.
"""

from collections.abc import Iterator, Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tfmend.core.verdicts import Verdict, WorkKind
from tfmend.read.address import Address
from tfmend.read.config.resource_block import Location
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import CREATING, REMOVING, Action, Change, Coverage
from tfmend.read.values import HIDDEN, Delta, is_empty, is_planned, value_at
from tfmend.runs.evidence import Apply, Evidence, RecordedAs
from tfmend.runs.identity import Attributes
from tfmend.runs.progress import ChangeStatus, Progress, failed_updates, progress_of
from tfmend.runs.timeline import Timeline


class UpdateReason(Enum):
    """Why a failed update got its verdict. Each value starts with that verdict. report/updates.py has the sentences."""

    NOT_IN_NEW_PLAN = Verdict.LOST, auto()
    SAVED = Verdict.AT_RISK, auto()
    MAYBE_SAVED = Verdict.AT_RISK, auto()
    UNCONFIRMED = Verdict.UNKNOWN, auto()
    MAYBE_MADE_SINCE = Verdict.UNKNOWN, auto()
    IN_NEW_PLAN = Verdict.PENDING, auto()
    REWOUND = Verdict.PENDING, auto()
    TO_BE_REPLACED = Verdict.PENDING, auto()
    MADE_LATER = Verdict.DONE, auto()
    CHANGED_SINCE = Verdict.DONE, auto()
    REPLACED = Verdict.DONE, auto()


class Update(NamedTuple):
    """The verdict on one update that failed, or that nothing confirms."""

    address: Address
    """The address today, after any move."""
    attributes: tuple[str, ...]
    """The attributes that the update was to change. Empty when the evidence does not name them."""
    reason: UpdateReason
    failed: Progress | None
    """The update in the apply where it failed. None if only the note tells of that apply."""
    location: Location | None = None
    can_rewind: bool = False
    """The update may still be lost, and the evidence names the attributes to put back."""
    was_refused: bool = False
    """A known error proves that the update had no effect on the real object."""

    @property
    def planned_address(self) -> Address:
        return self.failed.address if self.failed else self.address

    @property
    def kind(self) -> WorkKind:
        return WorkKind.UPDATE

    @property
    def verdict(self) -> Verdict:
        return self.reason.value[0]

    @property
    def is_saved(self) -> bool:
        """Whether the state still has values that the real object may lack."""
        return self.verdict.needs_replace or self.reason is UpdateReason.IN_NEW_PLAN


def updates_of(evidence: Evidence, timeline: Timeline | None) -> Iterator[Update]:
    """Judge each failed update, newest first. If several failed on one attribute, only the newest lists it."""
    claimed: dict[Address, set[str]] = {}
    for apply in reversed(evidence.open_applies):
        if apply.run and apply.run.is_from_note:
            continue  # the note lists its failed updates itself, and noted.py judges them
        for failed in failed_updates(apply) if apply.run else _write_only_updates(apply, timeline):
            update = _FailedUpdate(failed, timeline).judge(claimed) if timeline else _without_state(failed)
            if update is None:
                continue
            names = tuple(name for name in update.attributes if name not in claimed.get(update.address, ()))
            if names or update.address not in claimed:
                claimed.setdefault(update.address, set()).update(names)
                block = evidence.block_now(update.address)
                yield update._replace(attributes=names, location=block.location if block else None)


def _write_only_updates(apply: Apply, timeline: Timeline | None) -> Iterator[Progress]:
    """The updates of write-only arguments in a plan with no log. No refresh reads those, so no plan confirms them."""
    for address, change in apply.plan.acting.items() if timeline and apply.plan.lists_no_ops else ():
        block = timeline and change.action is Action.UPDATE and timeline.evidence.block_now(address)
        details = change.details() if block is None or (block and "_wo_" in block.text) else None
        if details and any(map(_is_write_only, details.changing)):
            yield progress_of(apply, address)


def _is_write_only(delta: Delta) -> bool:
    """Whether the delta is of a version such as password_wo_version. A plan holds no more of a write-only value."""
    return any("_wo_" in str(step) for step in delta.path)


def _without_state(failed: Progress) -> Update | None:
    has_failed = failed.apply.run and failed.apply.run.errors
    return Update(failed.address, (), UpdateReason.MAYBE_SAVED, failed) if has_failed else None


class _FailedUpdate:
    """One failed update, to be compared with the state and with what came after it."""

    def __init__(self, failed: Progress, timeline: Timeline) -> None:
        self._failed, self._timeline, self._since = failed, timeline, failed.apply
        self._address, self._values = timeline.address_now(failed.address), timeline.values(failed.address)
        self._addresses = self._address, failed.address
        details, arguments = failed.change.details(), timeline.arguments(failed.address, failed.apply)
        # Leave out the values that the provider was to compute. They say nothing of what the user asked for.
        self._deltas = [
            delta
            for delta in (details.changing if details else ())
            if delta.known or arguments is None or delta.path[0] in arguments
        ]

    def judge(self, claimed: Mapping[Address, set[str]]) -> Update | None:
        """The verdict, or None if there is nothing to report. `claimed` has the attributes of newer failed updates."""
        failed, timeline = self._failed, self._timeline
        item = timeline.current(failed.address)
        if item is None or timeline.recorded(failed.address, self._since, RecordedAs.ACCEPTED):
            return None
        if self._was_replaced(item.id):
            return self._update(UpdateReason.REPLACED, _names(self._deltas))
        return self._after_a_rewind(claimed.get(self._address, set())) or self._by_saved_values(item.tainted)

    def _by_saved_values(self, is_tainted: bool) -> Update | None:
        """The verdict by which of the new values the state holds.

        None if it kept the old ones, so that a plan tries again.
        """
        shown = self._in_state()
        if self._deltas and not shown:
            return None
        saved = _names([delta for delta, is_saved in shown if is_saved])
        names = tuple(dict.fromkeys((*saved, *self._hidden(shown))))
        if self._since.run is None:
            sent = _names([delta for delta, is_saved in shown if is_saved and _is_write_only(delta)])
            left = not_made_since(self._timeline, self._timeline.after(self._since), self._addresses, sent)
            return self._update(UpdateReason.UNCONFIRMED, left) if left and not is_tainted else None
        if not saved and not self._since.run.errors:
            return None  # the update may have succeeded in a part of the log that is cut off
        if self._deltas and not names:
            is_old = any(is_planned(delta.before, value_at(self._values, delta.path)) for delta in self._deltas)
            return None if is_old else self._update(UpdateReason.CHANGED_SINCE, _names(self._deltas))
        later = self._timeline.after(self._since)
        if (left := not_made_since(self._timeline, later, self._addresses, names)) is None:
            # A -json log names no attributes, so the later update may have been of others than the failed one.
            is_in_question = not names and self._has_unreadable_values()
            return self._update(UpdateReason.MAYBE_MADE_SINCE if is_in_question else UpdateReason.MADE_LATER, names)
        if is_tainted:
            return self._update(UpdateReason.TO_BE_REPLACED, left)
        otherwise = UpdateReason.SAVED if saved else UpdateReason.MAYBE_SAVED
        by_plan = by_fresh_plan(self._timeline, later, self._addresses, left, otherwise)
        return by_plan and self._update(*by_plan)

    def _has_unreadable_values(self) -> bool:
        """Whether the object has a write-only argument or a secret. A refresh may not correct those."""
        item = self._timeline.current(self._failed.address)
        is_write_only = any("_wo_" in name and value is not None for name, value in self._values.items())
        return is_write_only or (item is not None and any(self._values.get(str(name)) for name in item.sensitive_names))

    def _in_state(self) -> list[tuple[Delta, bool | None]]:
        """Each value that the failed update may have left in the state, and whether it is there."""
        return [(delta, _is_saved(self._values, delta)) for delta in self._deltas if not self._was_found_unsaved(delta)]

    def _was_found_unsaved(self, delta: Delta) -> bool:
        """Whether the state lacked the new value until a later plan's refresh read it from the real object."""
        drifts = (apply.plan.drift for apply in self._timeline.after(self._since))
        drifted = (drift.get(self._address) or drift.get(self._failed.address) for drift in drifts)
        drift_details = (change.details() for change in drifted if change)
        return any(
            details and details.before and _is_saved(details.before, delta) is False for details in drift_details
        )

    def _update(self, reason: UpdateReason, names: Sequence[str]) -> Update:
        can_rewind, was_refused = bool(names) and reason.value[0].needs_attention, self._failed.was_refused
        return Update(self._address, tuple(names), reason, self._failed, None, can_rewind, was_refused)

    def _was_replaced(self, id_: str | None) -> bool:
        timeline, address, since = self._timeline, self._failed.address, self._since
        is_logged = any(create.ended(Verb.CREATE) for create in timeline.runs_on(address, since, Verb.CREATE))
        has_new_id = None not in (self._failed.change.before_id, id_) and self._failed.change.before_id != id_
        return is_logged or has_new_id or bool(timeline.recorded(address, since, RecordedAs.REPLACED))

    def _after_a_rewind(self, claimed: set[str]) -> Update | None:
        """The verdict if tfmend has rewound this update, and otherwise None.

        The update is pending while the state has the old values. Only an apply or a refresh can have replaced them.
        """
        recorded = self._timeline.rewind(self._failed.address, self._since)
        if not (recorded and recorded.fingerprint):
            return None
        names = [name for name in recorded.fingerprint.names if name != "id"]
        if self._deltas and set(_names(self._deltas)).difference(claimed).isdisjoint(names):
            return None  # that rewind was for another update of this object
        is_waiting = self._timeline.still_rewound(self._failed.address, self._since)
        # If a clean, untargeted apply has since left the old values, then the configuration was rolled back too.
        last = self._timeline.applies[-1]
        is_wanted = recorded.covers(last.plan) or not last.applied_all
        return self._update(UpdateReason.REWOUND if is_waiting and is_wanted else UpdateReason.MADE_LATER, names)

    def _hidden(self, shown: Sequence[tuple[Delta, bool | None]]) -> tuple[str, ...]:
        """The attributes whose values the plan hides, and which may therefore have been saved.

        A provider saves all of an update's values or none. So right after the failure, visible values that are all
        unsaved clear the hidden ones too.
        """
        saved_none = {is_saved for _, is_saved in shown} - {None} == {False}
        if saved_none and self._since == self._timeline.applies[-1]:
            return ()
        return _names([delta for delta, is_saved in shown if is_saved is None])


def not_made_since(
    timeline: Timeline, later: Sequence[Apply], addresses: Sequence[Address], names: Sequence[str]
) -> list[str] | None:
    """Those of the attributes `names` that no `later` apply has updated. None if later applies have updated them all.

    `addresses` are those of one object, before and after a move.
    """
    left = list(names)
    for apply in later:
        address = next(filter(apply.plan.changes.__contains__, addresses), addresses[0])
        progress = progress_of(apply, address)
        if progress.change.action is not Action.UPDATE:
            continue
        is_unlogged = apply.run is None and apply.plan.serial != timeline.state.serial
        if progress.status is ChangeStatus.DONE or (is_unlogged and timeline.update_in_state(address, progress.change)):
            left = [name for name in left if name not in (_changed_by(progress.change) or ())]
            if not left:
                return None
    return left


def by_fresh_plan(
    timeline: Timeline,
    later: Sequence[Apply],
    addresses: Sequence[Address],
    names: Sequence[str],
    otherwise: UpdateReason,
) -> tuple[UpdateReason, Sequence[str]] | None:
    """What the newest plan that covers the object says of a failed update, and of which attributes.

    The reason is `otherwise` if there is no such plan. The result is None if that plan removes the object.
    """
    for plan in filter(None, (timeline.evidence.next_plan, *(apply.plan for apply in reversed(later)))):
        change = next(filter(None, map(plan.changes.get, addresses)), None)
        if change and change.action in REMOVING:
            return None
        if change and change.action in CREATING:
            return UpdateReason.TO_BE_REPLACED, names
        if change and change.action is Action.UPDATE:
            planned = _changed_by(change)
            lost = [name for name in names if planned is not None and name not in planned]
            return (UpdateReason.NOT_IN_NEW_PLAN, lost) if lost else (UpdateReason.IN_NEW_PLAN, names)
        if (change and not change.acts) or plan.coverage is Coverage.WHOLE:
            return UpdateReason.NOT_IN_NEW_PLAN, names
    return otherwise, names


def _is_saved(values: Attributes, delta: Delta) -> bool | None:
    """Whether the state has the value that the update was to set. None if the plan hides that value."""
    now = value_at(values, delta.path)
    if HIDDEN in (delta.before, delta.after):
        return None
    if is_planned(delta.before, now) and now != delta.after:
        return False
    return is_planned(delta.after, now) and (delta.known or not is_empty(now))


def _names(deltas: Sequence[Delta]) -> tuple[str, ...]:
    """The top-level attributes that these deltas change."""
    return tuple(dict.fromkeys(str(delta.path[0]) for delta in deltas))


def _changed_by(change: Change) -> tuple[str, ...] | None:
    details = change.details()
    return _names(details.changing) if details else None
