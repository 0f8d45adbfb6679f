"""Writing to the store what a recovery has done, and deleting the saved runs once nothing needs them."""

from collections.abc import Collection, Iterable
from pathlib import Path

from tfmend.core.not_checked import gap_remarks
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
    """Record that the instances were replaced, tainted or accepted: by the plan `by`, or else just now."""
    if live.evidence.state and (to_record := list(addresses)):
        writer.record_work(to_record, recorded_as, live.evidence.state, live.evidence.config, by)


def record_acceptance(writer: StoreWriter, addresses: Collection[Address], live: Incident) -> None:
    """Record that the user accepts these instances and actions as they are, so that they no longer count as lost."""
    record_work(writer, (address for address in addresses if not address.is_action), RecordedAs.ACCEPTED, live)
    action_calls = [action.action_call for action in live.findings.actions if action.action_call.action in addresses]
    record_action_work(writer, action_calls, RecordedAs.ACCEPTED, live)


def record_action_work(
    writer: StoreWriter,
    action_calls: Collection[ActionCall],
    recorded_as: RecordedAs | None,
    live: Incident,
    by: Plan | None = None,
) -> None:
    """Record that the actions were started, invoked or accepted. A `recorded_as` of None removes their records.

    The record covers the runs that are in the evidence now. With `by`, it covers all runs before that plan instead.
    """
    state, judged = (
        live.evidence.state,
        [action for action in live.findings.actions if action.action_call in action_calls],
    )
    if state and action_calls:
        runs = None if by else tuple(sorted(name for apply in live.evidence.applies for name in apply.names()))
        writer.record_action_work(
            {*action_calls, *(action.as_planned for action in judged)}, recorded_as, state, by, runs
        )


def record_replacements(writer: StoreWriter, live: Incident) -> None:
    """Record each object that a saved run created. The state may not show that, and the log will be deleted."""
    state = live.evidence.state
    for apply in live.evidence.applies:
        if state and apply.run and apply.run.is_by_tfmend and apply.is_saved and not apply.run.is_from_note:
            made = (
                progress
                for progress in logged(apply)
                if progress.ended(Verb.CREATE) and progress.is_shown_by(state) is not False
            )
            record_work(writer, (progress.address for progress in made), RecordedAs.REPLACED, live, apply.plan)


def record_actions(writer: StoreWriter, live: Incident) -> None:
    """Record each action that a saved run completed, since the log of a run outside the store may show it as lost."""
    for plan, run in live.evidence.applies:
        calls, config = run.calls if run and run.is_by_tfmend else (), plan.config or live.evidence.config
        ran = {action_call_of(config, *call[:2]) for call in calls if call.outcome is Outcome.COMPLETE}
        record_action_work(writer, ran, RecordedAs.INVOKED, live, plan)


def close_if_done(writer: StoreWriter, live: Incident, is_accepted: bool = False, is_finished: bool = False) -> bool:
    """Record what is still open, and delete the saved runs if nothing needs them, since their plans hold secrets.

    Returns True if nothing is left, lost or unknown. `is_accepted` means that the user has accepted whatever could not
    be checked. `is_finished` means that a new plan held none of the approved work.
    """
    findings, state = live.findings, live.evidence.state
    if state is None:
        return False
    open_gaps = [finding for finding in findings.gaps.findings if finding.stays_open]
    unfinished = [
        *(lost.address for lost in findings.unfinished_replacements),
        *(action.action_call.action for action in findings.unfinished_actions),
    ]
    unfinished += [*(update.address for update in findings.unfinished_updates), *findings.duplicated]
    writer.record_open(state, [*unfinished, *(finding.dependent for finding in open_gaps)])
    if _needs_its_runs(live, is_accepted, is_finished):
        return False
    writer.clear(live.evidence, state, open_gaps, findings.gaps.unbroken_since)
    if stale_recovery_plan(Path(live.place.folder), state):
        Path(live.place.folder, RECOVERY_PLAN).unlink()
    return not open_gaps


def _needs_its_runs(live: Incident, is_accepted: bool, is_finished: bool) -> bool:
    """Whether the saved runs are still needed: as proof of a loss or a leftover, or to finish the approved plan."""
    findings = live.findings
    is_proven = (
        findings.unfinished_actions
        or findings.unfinished_updates
        or findings.duplicated
        or any(lost.expected.is_from_a_copy or not lost.is_inferred for lost in findings.unfinished_replacements)
    )
    if is_proven or blocking(findings.leftovers, Activity.FORGET):
        return True
    if set(findings.unchecked).difference(gap_remarks(findings.gaps)):
        return not is_accepted
    plan_progress = None if is_finished else plan_progress_of(live.evidence, findings.cascade.graph)
    # `resume` needs the approved plan to finish it. Once that plan's record has expired, `accept` can give it up.
    return plan_progress is not None and plan_progress.is_unfinished and not (is_accepted and plan_progress.has_expired)


def follow(writer: StoreWriter, live: Incident) -> bool:
    """Bring the store in line with the live state, which may have been restored from a backup or created anew.

    Returns True if the store's folders changed, in which case the caller should read the incident again.
    """
    state, before = live.evidence.state, [records.path for records in writer.store.all_records()]
    if state and not live.evidence.stale_backend and not live.selection.state:
        writer.follow(state, Folder(Path(live.place.folder)).backend_digest())
    return before != [records.path for records in writer.store.all_records()]


def was_refused(run: Run | None) -> bool:
    """Whether the engine refused to apply the plan at all, such as a stale plan or one of another workspace."""
    if run is None or run.operations or not run.errors:
        return False
    return all(classify(error).cause is Cause.STALE_PLAN for error in run.errors)
