"""What goes into the store after something has changed, and when the evidence can go."""

from collections.abc import Collection, Iterable
from pathlib import Path

from tfmend.address import Address
from tfmend.causes.classify import classify
from tfmend.causes.signatures import Cause
from tfmend.evidence.config.actions import callee_of
from tfmend.evidence.formats import RECOVERY_PLAN
from tfmend.evidence.invocations import Callee, Outcome
from tfmend.evidence.log.model import Run, Verb
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.account import account_of
from tfmend.recovery.policy import Activity, blocking
from tfmend.sources.chain import stale_recovery_plan
from tfmend.sources.folder import Folder
from tfmend.sources.store_writer import StoreWriter
from tfmend.timeline.progress import logged
from tfmend.timeline.records import ReceiptKind
from tfmend.verdicts.coverage import doubts
from tfmend.workflows.incident import Incident


def settle(
    writer: StoreWriter, addresses: Iterable[Address], settlement: ReceiptKind, live: Incident, by: Plan | None = None
) -> None:
    if live.evidence.state and (settled := list(addresses)):
        writer.settle(settled, settlement, live.evidence.state, live.evidence.config, by)


def forgive(writer: StoreWriter, addresses: Collection[Address], live: Incident) -> None:
    settle(writer, (each for each in addresses if not each.is_action), ReceiptKind.FORGIVEN, live)
    callees = [each.callee for each in live.findings.actions if each.callee.action in addresses]
    settle_actions(writer, callees, ReceiptKind.FORGIVEN, live)


def settle_actions(
    writer: StoreWriter,
    callees: Collection[Callee],
    settlement: ReceiptKind | None,
    live: Incident,
    by: Plan | None = None,
) -> None:
    """Write receipts for the runs that lost them, by their names there. With `by`, for whatever came before it."""
    state, own = live.evidence.state, [each for each in live.findings.actions if each.callee in callees]
    if state and callees:
        runs = None if by else tuple(sorted(name for each in live.evidence.attempts for name in each.names()))
        writer.settle_actions({*callees, *(each.as_planned for each in own)}, settlement, state, by, runs)


def record_replacements(writer: StoreWriter, live: Incident) -> None:
    """Write a receipt for each replacement, since state may not show one and its log will go."""
    state = live.evidence.state
    for attempt in live.evidence.attempts:
        if state and attempt.run and attempt.run.is_kept and attempt.is_saved and not attempt.run.is_from_note:
            made = (
                each for each in logged(attempt) if each.ended(Verb.CREATE) and each.is_shown_by(state) is not False
            )
            settle(writer, (each.address for each in made), ReceiptKind.REPLACED, live, attempt.plan)


def record_actions(writer: StoreWriter, live: Incident) -> None:
    """Write a receipt for each completed action, since a run outside the store may have lost it."""
    for plan, run in live.evidence.attempts:
        calls, config = run.calls if run and run.is_kept else (), plan.config or live.evidence.config
        ran = {callee_of(config, *each[:2]) for each in calls if each.outcome is Outcome.COMPLETE}
        settle_actions(writer, ran, ReceiptKind.INVOKED, live, plan)


def close_if_settled(writer: StoreWriter, live: Incident, is_accepted: bool = False, is_finished: bool = False) -> bool:
    """Whether nothing is left, owed or in doubt. The kept runs go once nothing needs them, since plans hold secrets.

    With `is_accepted`, the user has vouched for what could not be checked. With `is_finished`, a new plan was empty.
    """
    findings, state = live.findings, live.evidence.state
    if state is None:
        return False
    carried = [each for each in findings.gaps.findings if each.needs_an_end]
    owed = [*(each.address for each in findings.owed), *(each.callee.action for each in findings.owed_actions)]
    owed += [*(each.address for each in findings.owed_updates), *findings.duplicated]
    writer.note_open(state, [*owed, *(each.dependent for each in carried)])
    if _needs_its_runs(live, is_accepted, is_finished):
        return False
    writer.clear(live.evidence, state, carried, findings.gaps.unbroken_since)
    if stale_recovery_plan(Path(live.place.folder), state):
        Path(live.place.folder, RECOVERY_PLAN).unlink()
    return not carried


def _needs_its_runs(live: Incident, is_accepted: bool, is_finished: bool) -> bool:
    findings = live.findings
    is_proven = (
        findings.owed_actions
        or findings.owed_updates
        or findings.duplicated
        or any(lost.debt.is_from_a_copy or not lost.is_inferred for lost in findings.owed)
    )
    if is_proven or blocking(findings.leftovers, Activity.FORGET):
        return True
    if set(findings.unchecked).difference(doubts(findings.gaps)):
        return not is_accepted
    account = None if is_finished else account_of(live.evidence, findings.cascade.graph)
    # `resume` goes by the approved plan. Once its record has expired, the user may say that nothing is left of it.
    return account is not None and account.is_unfinished and not (is_accepted and account.has_expired)


def follow(writer: StoreWriter, live: Incident) -> bool:
    """Bring the store in line with the live state. Whether that may have changed what it says."""
    state, before = live.evidence.state, [each.path for each in writer.store.every_ledger()]
    if state and not live.evidence.stale_backend and not live.selection.state:
        writer.follow(state, Folder(Path(live.place.folder)).backend_place())
    return before != [each.path for each in writer.store.every_ledger()]


def was_refused(run: Run | None) -> bool:
    """Whether the engine would not take the plan at all, such as a stale one or another workspace's."""
    if run is None or run.operations or not run.errors:
        return False
    return all(classify(error).cause is Cause.STALE_PLAN for error in run.errors)
