"""What will a plain plan do now, and so which triggers will fire again?

    aws_api_gateway_rest_api.orders: Modifications complete after 1s [id=a1b2c3d4e5]

After this line the next plan leaves the API alone, so nothing replaces aws_api_gateway_deployment.orders: NO. If the
update never began, the next plan has it again, and the trigger fires: YES. If it began and failed, it may or may not
have taken effect: MAYBE.

This is a prediction from the failed apply and the state. No engine runs. When --next-plan gives a real plan,
verdicts.py goes by that one.
"""

from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property, partial
from operator import itemgetter

from msgspec import Struct, structs

from tfmend.core.firing import MAYBE, NO, YES, Chance, ObjectDiff, fires, is_argument, reaches, replacement_diff
from tfmend.core.graph import Trigger, TriggerGraph
from tfmend.core.old_or_new import HALF_BUILT, NEW, Status, Statuses
from tfmend.read.address import Address
from tfmend.read.config.resource_block import ResourceBlock
from tfmend.read.log.run import Verb
from tfmend.read.plan.plan import CREATING, REPLACING, Action, Change, Reason
from tfmend.read.values import AttributePath, Delta
from tfmend.runs.evidence import Apply
from tfmend.runs.identity import Sameness
from tfmend.runs.progress import delta_in
from tfmend.runs.timeline import Timeline, waits_for_destroy


class ChangeReason(Enum):
    """Why a plain plan will, or may, change an instance. report/reasons.py has the words for each."""

    ITS_TRIGGERS = auto()
    TAINTED = auto()
    UNKNOWN_ACTION = auto()
    UPDATE_FAILED = auto()
    UPDATE_NOT_SAVED = auto()
    UPDATE_NOT_LOGGED = auto()
    UPDATE_TO_COME = auto()
    UPDATE_RESTS_ON_UNKNOWNS = auto()
    MAYBE_REPLACED = auto()
    FORCED = auto()
    FORCED_BY_UNKNOWNS = auto()
    OWN_CHANGES = auto()
    OWN_CHANGES_NOT_SHOWN = auto()
    MAYBE_OVERWRITTEN = auto()
    MAYBE_DESTROYED = auto()


class PredictedChange(Struct, frozen=True):
    """What a plain plan will do to an instance for reasons of its own, leaving its triggers aside."""

    create: Chance = NO
    replace: Chance = NO
    update: Chance = NO
    may_be_gone: bool = False
    """The state has the object, but the refresh may find it destroyed."""
    unfinished: Change | None = None
    """The planned change that the failed apply did not finish."""
    why: ChangeReason = ChangeReason.ITS_TRIGGERS


_NO_CHANGE = PredictedChange()


class NextPlan:
    """The prediction. It goes through the graph once, in order, so that one replacement can fire the next."""

    def __init__(self, timeline: Timeline, graph: TriggerGraph, statuses: Statuses) -> None:
        self._timeline, self._graph, self._statuses = timeline, graph, statuses
        self._config, self._engine = timeline.evidence.config, timeline.evidence.engine
        self._predicted: dict[Address, PredictedChange] = {}
        self._firing: dict[Trigger, tuple[Chance, Address | None]] = {}
        for node in self._graph.in_order:
            if isinstance(node, Trigger):
                chances = ((self._fires(member, node.path), member) for member in self._graph.members[node])
                chance, member = max(chances, key=itemgetter(0), default=(NO, None))
                self._firing[node] = (min(chance, MAYBE) if node.guessed else chance), member

    def triggered_again(self, address: Address) -> tuple[Chance, Address | None]:
        """Whether a plain plan fires one of this instance's triggers, and which instance is likeliest to fire it."""
        likeliest = None
        for trigger in self._graph.listed.get(address, ()):
            firing = self._firing[trigger]
            if likeliest is None or firing[0] > likeliest[0]:
                likeliest = firing
        return likeliest or (NO, None)

    def predicted_change(self, address: Address) -> PredictedChange:
        if address not in self._predicted:
            self._predicted[address] = self._predict(address)
        return self._predicted[address]

    def _fires(self, address: Address, path: AttributePath) -> Chance:
        """Whether the next plan's change of this instance fires a reference to that path."""
        predicted = self.predicted_change(address)
        if self._timeline.current(address) is None:
            return fires(ObjectDiff(created=predicted.create), path, self._engine)
        replace = max(predicted.replace, self.triggered_again(address)[0])
        diff = ObjectDiff(NO, replace, predicted.update, partial(self._differs, address, predicted, replace))
        chance = fires(diff, path, self._engine)
        return (
            MAYBE
            if predicted.may_be_gone and chance is not fires(ObjectDiff(created=YES), path, self._engine)
            else chance
        )

    def _differs(self, address: Address, predicted: PredictedChange, replace: Chance, path: AttributePath) -> Chance:
        """Whether the next plan changes the value at that path.

        `replace` is the chance that it replaces the instance.
        """
        change = predicted.unfinished
        details = change.details() if change else None
        chance = NO
        if not (change and details and change.action in CREATING):
            chance = min(replace, replacement_diff(self._block(address)).differs(path))
        if change is None or details is None:
            return max(chance, MAYBE) if change and path != ("id",) else chance
        for delta in details.deltas:
            if located := reaches(delta, path):
                chance = max(chance, min(located, self._delta_recurs(address, delta, change, predicted, replace)))
        return chance

    def _delta_recurs(
        self, address: Address, delta: Delta, change: Change, predicted: PredictedChange, replace: Chance
    ) -> Chance:
        """Whether one value that the unfinished change was to set will differ again in the next plan."""
        if delta.known:
            item = self._timeline.current(address)
            if item and item.tainted:
                return {True: NO, False: YES, None: MAYBE}[delta_in(self._timeline.values(address), delta)]
            # After a failed update the refresh may find the value changed, even if the object is then replaced.
            return predicted.update if change.action is Action.UPDATE else YES
        if is_argument(self._block(address), delta.path) is not False:
            return MAYBE  # the value came from another resource, and may turn out to be the same
        if change.action is Action.UPDATE:
            return YES
        return replace if delta.path == ("id",) else max(replace, min(predicted.update, MAYBE))

    def _block(self, address: Address) -> ResourceBlock | None:
        return self._config.block(address) if self._config else None

    def _predict(self, address: Address) -> PredictedChange:
        timeline = self._timeline
        item, planned = timeline.current(address), timeline.latest(address)
        change = planned.change if planned else None
        if item is None:
            return PredictedChange(create=YES if change and change.action in CREATING else NO)
        if item.tainted:
            return PredictedChange(replace=YES, unfinished=change, why=ChangeReason.TAINTED)
        if planned is None or timeline.last_applied_all:
            return _NO_CHANGE
        if planned.change.action is Action.UPDATE:
            return self._after_update(address, planned.apply, planned.change)
        if planned.change.action in REPLACING:
            return self._after_replace(address, planned.apply, planned.change)
        if planned.change.action is Action.UNRECOGNISED:
            return PredictedChange(replace=MAYBE, update=MAYBE, why=ChangeReason.UNKNOWN_ACTION)
        return _NO_CHANGE

    def _after_update(self, address: Address, since: Apply, change: Change) -> PredictedChange:
        """The prediction for an instance that the apply `since` was to update."""
        timeline = self._timeline
        if since.applied_all:
            return _NO_CHANGE
        maybe_updated = PredictedChange(update=MAYBE, unfinished=change)
        if tries := timeline.runs_on(address, since, Verb.UPDATE):
            if not tries[-1].ended(Verb.UPDATE):
                return structs.replace(maybe_updated, why=ChangeReason.UPDATE_FAILED)
            if tries[-1].apply.is_saved or timeline.update_in_state(address, change):
                return _NO_CHANGE
            return structs.replace(maybe_updated, why=ChangeReason.UPDATE_NOT_SAVED)
        if not (
            timeline.silence_is_proof(address, since)
            or timeline.update_never_began(address, since, change)
            or (address in self._held_back and not timeline.update_in_state(address, change))
        ):
            return structs.replace(maybe_updated, why=ChangeReason.UPDATE_NOT_LOGGED)
        details = change.details()
        if (
            any(delta.known and not delta.cosmetic for delta in details.deltas)
            if details
            else self._changes_alone(address, since)
        ):
            return PredictedChange(update=YES, unfinished=change, why=ChangeReason.UPDATE_TO_COME)
        return structs.replace(maybe_updated, why=ChangeReason.UPDATE_RESTS_ON_UNKNOWNS)

    def _after_replace(self, address: Address, since: Apply, change: Change) -> PredictedChange:
        """The prediction for an instance that the apply `since` was to replace."""
        status = self._statuses.of(address, since)
        if status in NEW or status in HALF_BUILT:
            return _NO_CHANGE
        if status is Status.UNKNOWN:
            return PredictedChange(NO, MAYBE, MAYBE, True, change, ChangeReason.MAYBE_REPLACED)
        gone = status is Status.OLD_BESIDE_ORPHAN or self._may_be_gone(address, since, change)
        replace, update, why = self._own_changes(address, since, change)
        if replace is YES and self._may_have_been_overwritten(address, since):
            replace, why = MAYBE, ChangeReason.MAYBE_OVERWRITTEN
        return PredictedChange(
            NO, replace, update, gone, change, ChangeReason.MAYBE_DESTROYED if gone and not replace else why
        )

    def _own_changes(self, address: Address, since: Apply, change: Change) -> tuple[Chance, Chance, ChangeReason]:
        """Whether an unfinished replacement's changed arguments will force a replacement, or an update, and why."""
        details = change.details()
        if details is None or change.forced is None:
            if change.reason is Reason.CANNOT_UPDATE and self._changes_alone(address, since):
                return YES, MAYBE, ChangeReason.FORCED
            return MAYBE, MAYBE, ChangeReason.OWN_CHANGES_NOT_SHOWN
        differing = details.deltas if change.forced else ()
        forcing = [delta for delta in differing if delta.path != ("id",) and any(map(delta.touches, change.forced))]
        # An update is never sure: a replacement is planned as a new object, so it also lists defaults and ignored
        # changes.
        update = MAYBE if self._may_update(address, details.deltas) else NO
        if any(delta.known and not delta.cosmetic for delta in forcing):
            return YES, update, ChangeReason.FORCED
        if forcing or change.reason is Reason.CANNOT_UPDATE:
            return MAYBE, update, ChangeReason.FORCED_BY_UNKNOWNS
        return NO, update, ChangeReason.OWN_CHANGES

    def _may_update(self, address: Address, deltas: Iterable[Delta]) -> bool:
        block = self._block(address)
        return any(
            not delta.cosmetic if delta.known else is_argument(block, delta.path) is not False for delta in deltas
        )

    def _may_be_gone(self, address: Address, since: Apply, change: Change) -> bool:
        """Whether the old object may have been destroyed, although the state still has it."""
        timeline = self._timeline
        if destroys := timeline.runs_on(address, since, Verb.DELETE):
            return any(destroy.ended(Verb.DELETE) or destroy.may_have_happened for destroy in destroys)
        if timeline.silence_is_proof(address, since):
            return False
        # With create_before_destroy the old object goes last, so it can only be gone if the state missed some work.
        return address not in self._held_back and (
            change.action is not Action.CREATE_FIRST or not timeline.state_is_current
        )

    def _may_have_been_overwritten(self, address: Address, since: Apply) -> bool:
        """Whether a create under the same id may have given the real object its new values, for a refresh to find."""
        timeline = self._timeline
        tried = timeline.runs_on(address, since, Verb.CREATE) or not timeline.silence_is_proof(address, since)
        return bool(tried) and address not in self._held_back and not self._is_surely_old(address, since)

    def _is_surely_old(self, address: Address, since: Apply) -> bool:
        return self._timeline.sameness(address, since) is Sameness.SAME

    def _changes_alone(self, address: Address, since: Apply) -> bool:
        """Whether nothing that the instance depends on changes, so that its change cannot rest on unknown values."""
        item = self._timeline.current(address)
        changing = self._changing_blocks[since]
        return (
            item is not None
            and changing.isdisjoint(item.dependencies)
            and not any(dependency.startswith("data.") or ".data." in dependency for dependency in item.dependencies)
        )

    @cached_property
    def _changing_blocks(self) -> dict[Apply, set[str]]:
        return {apply: {address.block for address in apply.plan.acting} for apply in self._timeline.applies}

    @cached_property
    def _held_back(self) -> set[Address]:
        """The triggers whose change cannot have begun, because a dependent that is destroyed first still exists."""
        timeline, held_back = self._timeline, set()
        seen: set[Trigger] = set()
        for address, triggers in self._graph.listed.items():
            planned, item = timeline.latest(address), timeline.current(address)
            if not planned or not item or planned.change.action is not Action.DESTROY_FIRST:
                continue
            if item.id != planned.change.before_id or not self._is_surely_old(address, planned.apply):
                continue
            for trigger in triggers:
                if trigger not in seen and waits_for_destroy(trigger.target, address, planned.apply):
                    seen.add(trigger)
                    held_back.update(self._graph.members[trigger])
        return held_back if timeline.state_is_current else set()
