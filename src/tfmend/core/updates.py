"""Updates that failed and were saved all the same, which no plan brings back if a refresh cannot read the value."""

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
    """What an update's verdict rests on. report/updates.py has the words."""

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
    address: Address
    """As it is now."""
    attributes: tuple[str, ...]
    """Empty when the evidence does not name them."""
    reason: UpdateReason
    failed: Progress | None
    """None if only the note knows of its plan."""
    location: Location | None = None
    can_rewind: bool = False
    """It may still be lost, and the evidence names its attributes."""
    was_refused: bool = False
    """A known error proves that it had no effect."""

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
        """Whether state still has values that the object may lack."""
        return self.verdict.needs_replace or self.reason is UpdateReason.IN_NEW_PLAN


def updates_of(evidence: Evidence, timeline: Timeline | None) -> Iterator[Update]:
    """Newest first. An attribute belongs to the last update that failed on it."""
    claimed: dict[Address, set[str]] = {}
    for apply in reversed(evidence.open_applies):
        if apply.run and apply.run.is_from_note:
            continue  # the note has its own list of them
        for failed in failed_updates(apply) if apply.run else _write_only_updates(apply, timeline):
            update = _Case(failed, timeline).judge(claimed) if timeline else _without_state(failed)
            if update is None:
                continue
            names = tuple(each for each in update.attributes if each not in claimed.get(update.address, ()))
            if names or update.address not in claimed:
                claimed.setdefault(update.address, set()).update(names)
                block = evidence.block_now(update.address)
                yield update._replace(attributes=names, location=block.location if block else None)


def _write_only_updates(apply: Apply, timeline: Timeline | None) -> Iterator[Progress]:
    """The updates of a plan with no log that set a value which no refresh reads back, and so no plan confirms."""
    for address, change in apply.plan.acting.items() if timeline and apply.plan.lists_no_ops else ():
        block = timeline and change.action is Action.UPDATE and timeline.evidence.block_now(address)
        details = change.details() if block is None or (block and "_wo_" in block.text) else None
        if details and any(map(_is_write_only, details.changing)):
            yield progress_of(apply, address)


def _is_write_only(delta: Delta) -> bool:
    """A plan holds no write-only value, only the version beside it, such as password_wo_version."""
    return any("_wo_" in str(step) for step in delta.path)


def _without_state(failed: Progress) -> Update | None:
    has_failed = failed.apply.run and failed.apply.run.errors
    return Update(failed.address, (), UpdateReason.MAYBE_SAVED, failed) if has_failed else None


class _Case:
    def __init__(self, failed: Progress, timeline: Timeline) -> None:
        self._failed, self._timeline, self._since = failed, timeline, failed.apply
        self._address, self._values = timeline.address_now(failed.address), timeline.values(failed.address)
        self._addresses = self._address, failed.address
        details, arguments = failed.change.details(), timeline.arguments(failed.address, failed.apply)
        # What the provider was to compute says nothing of what was asked for.
        self._deltas = [
            each
            for each in (details.changing if details else ())
            if each.known or arguments is None or each.path[0] in arguments
        ]

    def judge(self, claimed: Mapping[Address, set[str]]) -> Update | None:
        failed, timeline = self._failed, self._timeline
        item = timeline.current(failed.address)
        if item is None or timeline.recorded(failed.address, self._since, RecordedAs.ACCEPTED):
            return None
        if self._was_replaced(item.id):
            return self._update(UpdateReason.REPLACED, _names(self._deltas))
        return self._after_a_rewind(claimed.get(self._address, set())) or self._by_saved_values(item.tainted)

    def _by_saved_values(self, is_tainted: bool) -> Update | None:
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
            return None  # the log may only be cut
        if self._deltas and not names:
            is_old = any(is_planned(each.before, value_at(self._values, each.path)) for each in self._deltas)
            return None if is_old else self._update(UpdateReason.CHANGED_SINCE, _names(self._deltas))
        later = self._timeline.after(self._since)
        if (left := not_made_since(self._timeline, later, self._addresses, names)) is None:
            return self._update(UpdateReason.MADE_LATER, names)
        if is_tainted:
            return self._update(UpdateReason.TO_BE_REPLACED, left)
        otherwise = UpdateReason.SAVED if saved else UpdateReason.MAYBE_SAVED
        found = by_fresh_plan(self._timeline, later, self._addresses, left, otherwise)
        return found and self._update(*found)

    def _in_state(self) -> list[tuple[Delta, bool | None]]:
        """Each value that the failed update may have left in state, and whether it is there."""
        return [(each, _is_saved(self._values, each)) for each in self._deltas if not self._was_found_unsaved(each)]

    def _was_found_unsaved(self, delta: Delta) -> bool:
        """Whether state lacked it before a later plan's refresh, which can bring it from the object itself."""
        drifts = (each.plan.drift for each in self._timeline.after(self._since))
        found = (each.get(self._address) or each.get(self._failed.address) for each in drifts)
        details = (each.details() for each in found if each)
        return any(each and each.before and _is_saved(each.before, delta) is False for each in details)

    def _update(self, reason: UpdateReason, names: Sequence[str]) -> Update:
        can_rewind, was_refused = bool(names) and reason.value[0].needs_attention, self._failed.was_refused
        return Update(self._address, tuple(names), reason, self._failed, None, can_rewind, was_refused)

    def _was_replaced(self, id_: str | None) -> bool:
        timeline, address, since = self._timeline, self._failed.address, self._since
        is_logged = any(each.ended(Verb.CREATE) for each in timeline.runs_on(address, since, Verb.CREATE))
        has_new_id = None not in (self._failed.change.before_id, id_) and self._failed.change.before_id != id_
        return is_logged or has_new_id or bool(timeline.recorded(address, since, RecordedAs.REPLACED))

    def _after_a_rewind(self, claimed: set[str]) -> Update | None:
        """Once the old values are back, only an apply or a refresh can take them away again."""
        recorded = self._timeline.rewind(self._failed.address, self._since)
        if not (recorded and recorded.fingerprint):
            return None
        names = [each for each in recorded.fingerprint.names if each != "id"]
        if self._deltas and set(_names(self._deltas)).difference(claimed).isdisjoint(names):
            return None  # it undid another update of this object
        is_waiting = self._timeline.still_rewound(self._failed.address, self._since)
        # A whole apply that left the old values shows that the configuration has gone back too.
        last = self._timeline.applies[-1]
        is_wanted = recorded.covers(last.plan) or not last.applied_all
        return self._update(UpdateReason.REWOUND if is_waiting and is_wanted else UpdateReason.MADE_LATER, names)

    def _hidden(self, shown: Sequence[tuple[Delta, bool | None]]) -> tuple[str, ...]:
        """Those that a printed plan hides. A provider saves all of an update's values or none."""
        saved_none = {is_saved for _, is_saved in shown} - {None} == {False}
        if saved_none and self._since == self._timeline.applies[-1]:
            return ()
        return _names([delta for delta, is_saved in shown if is_saved is None])


def not_made_since(
    timeline: Timeline, later: Sequence[Apply], addresses: Sequence[Address], names: Sequence[str]
) -> list[str] | None:
    """The attributes that none of those later applies has updated. None if none is left."""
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
    """What the newest plan says of a failed update, and of which attributes. None if that plan removes the object."""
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
    """Whether state has the value that the update was to set. None where the plan hides it."""
    now = value_at(values, delta.path)
    if HIDDEN in (delta.before, delta.after):
        return None
    if is_planned(delta.before, now) and now != delta.after:
        return False
    return is_planned(delta.after, now) and (delta.known or not is_empty(now))


def _names(deltas: Sequence[Delta]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(str(each.path[0]) for each in deltas))


def _changed_by(change: Change) -> tuple[str, ...] | None:
    details = change.details()
    return _names(details.changing) if details else None
