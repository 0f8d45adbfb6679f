"""What goes into the store after something has changed, and when the evidence can go."""

from collections.abc import Collection, Iterable
from pathlib import Path

from tfmend.core.not_checked import doubts
from tfmend.core.plan_progress import plan_progress_of
from tfmend.failures.causes.classify import classify
from tfmend.failures.causes.signatures import Cause
from tfmend.incident.load import Incident
from tfmend.incident.runs import stale_recovery_plan
from tfmend.read.actions import ActionCall, Outcome
from tfmend.read.address import Address
from tfmend.read.config.actions import action_call_of
from tfmend.read.formats import RECOVERY_PLAN
from tfmend.read.log.run import Run, Verb
from tfmend.read.plan.plan import Plan
from tfmend.recover.planning.blockers import Activity, blocking
from tfmend.runs.evidence import RecordedAs
from tfmend.runs.progress import logged
from tfmend.system.root.folder import Folder
from tfmend.system.store_writer import StoreWriter


def record_work(
    writer: StoreWriter, addresses: Iterable[Address], recorded_as: RecordedAs, live: Incident, by: Plan | None = None
) -> None:
    if live.evidence.state and (seen_finished := list(addresses)):
        writer.record_work(seen_finished, recorded_as, live.evidence.state, live.evidence.config, by)


def to_accept(writer: StoreWriter, addresses: Collection[Address], live: Incident) -> None:
    record_work(writer, (each for each in addresses if not each.is_action), RecordedAs.ACCEPTED, live)
    action_calls = [each.action_call for each in live.findings.actions if each.action_call.action in addresses]
    record_action_work(writer, action_calls, RecordedAs.ACCEPTED, live)


def record_action_work(
    writer: StoreWriter,
    action_calls: Collection[ActionCall],
    recorded_as: RecordedAs | None,
    live: Incident,
    by: Plan | None = None,
) -> None:
    """Write receipts for the runs that lost them, by their names there. With `by`, for whatever came before it."""
    state, own = live.evidence.state, [each for each in live.findings.actions if each.action_call in action_calls]
    if state and action_calls:
        runs = None if by else tuple(sorted(name for each in live.evidence.applies for name in each.names()))
        writer.record_action_work({*action_calls, *(each.as_planned for each in own)}, recorded_as, state, by, runs)


def record_replacements(writer: StoreWriter, live: Incident) -> None:
    """Write a receipt for each replacement, since state may not show one and its log will go."""
    state = live.evidence.state
    for apply in live.evidence.applies:
        if state and apply.run and apply.run.is_by_tfmend and apply.is_saved and not apply.run.is_from_note:
            made = (each for each in logged(apply) if each.ended(Verb.CREATE) and each.is_shown_by(state) is not False)
            record_work(writer, (each.address for each in made), RecordedAs.REPLACED, live, apply.plan)


def record_actions(writer: StoreWriter, live: Incident) -> None:
    """Write a receipt for each completed action, since a run outside the store may have lost it."""
    for plan, run in live.evidence.applies:
        calls, config = run.calls if run and run.is_by_tfmend else (), plan.config or live.evidence.config
        ran = {action_call_of(config, *each[:2]) for each in calls if each.outcome is Outcome.COMPLETE}
        record_action_work(writer, ran, RecordedAs.INVOKED, live, plan)


def close_if_done(writer: StoreWriter, live: Incident, is_accepted: bool = False, is_finished: bool = False) -> bool:
    """Whether nothing is left, owed or in doubt. The kept runs go once nothing needs them, since plans hold secrets.

    With `is_accepted`, the user has vouched for what could not be checked. With `is_finished`, a new plan was empty.
    """
    findings, state = live.findings, live.evidence.state
    if state is None:
        return False
    carried = [each for each in findings.gaps.findings if each.needs_an_end]
    unfinished = [
        *(each.address for each in findings.unfinished_replacements),
        *(each.action_call.action for each in findings.unfinished_actions),
    ]
    unfinished += [*(each.address for each in findings.unfinished_updates), *findings.duplicated]
    writer.note_open(state, [*unfinished, *(each.dependent for each in carried)])
    if _needs_its_runs(live, is_accepted, is_finished):
        return False
    writer.clear(live.evidence, state, carried, findings.gaps.unbroken_since)
    if stale_recovery_plan(Path(live.place.folder), state):
        Path(live.place.folder, RECOVERY_PLAN).unlink()
    return not carried


def _needs_its_runs(live: Incident, is_accepted: bool, is_finished: bool) -> bool:
    findings = live.findings
    is_proven = (
        findings.unfinished_actions
        or findings.unfinished_updates
        or findings.duplicated
        or any(lost.expected.is_from_a_copy or not lost.is_inferred for lost in findings.unfinished_replacements)
    )
    if is_proven or blocking(findings.leftovers, Activity.FORGET):
        return True
    if set(findings.unchecked).difference(doubts(findings.gaps)):
        return not is_accepted
    plan_progress = None if is_finished else plan_progress_of(live.evidence, findings.cascade.graph)
    # `resume` goes by the approved plan. Once its record has expired, the user may say that nothing is left of it.
    return plan_progress is not None and plan_progress.is_unfinished and not (is_accepted and plan_progress.has_expired)


def follow(writer: StoreWriter, live: Incident) -> bool:
    """Bring the store in line with the live state. Whether that may have changed what it says."""
    state, before = live.evidence.state, [each.path for each in writer.store.all_records()]
    if state and not live.evidence.stale_backend and not live.selection.state:
        writer.follow(state, Folder(Path(live.place.folder)).backend_place())
    return before != [each.path for each in writer.store.all_records()]


def was_refused(run: Run | None) -> bool:
    """Whether the engine would not take the plan at all, such as a stale one or another workspace's."""
    if run is None or run.operations or not run.errors:
        return False
    return all(classify(error).cause is Cause.STALE_PLAN for error in run.errors)
