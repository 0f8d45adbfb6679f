"""What goes into the store after something has changed, and when the evidence can go."""

from collections.abc import Collection, Iterable

from tfmend.address import Address
from tfmend.causes.classify import classify
from tfmend.causes.signatures import Cause
from tfmend.evidence.config.actions import callee_of
from tfmend.evidence.invocations import Callee, Outcome
from tfmend.evidence.log.model import Run, Verb
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.policy import Activity, blocking
from tfmend.sources.store_writer import StoreWriter
from tfmend.timeline.identity import generated_at
from tfmend.timeline.progress import logged
from tfmend.timeline.records import ReceiptKind
from tfmend.workflows.incident import Incident


def settle(
    writer: StoreWriter, addresses: Iterable[Address], settlement: ReceiptKind, live: Incident, by: Plan | None = None
) -> None:
    state, config = live.evidence.state, live.evidence.config
    if state and (generated := {address: generated_at(state, address, config) for address in addresses}):
        writer.settle(generated, settlement, state, by)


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


def record_replacements(writer: StoreWriter, live: Incident, serial_before: int | None) -> None:
    """Write a receipt for each replacement, since state may not show one and its log will go."""
    state = live.evidence.state
    for attempt in live.evidence.attempts:
        if state and attempt.run and attempt.run.is_kept and attempt.is_saved:
            made = (
                each for each in logged(attempt) if each.ended(Verb.CREATE) and each.is_shown_by(state) is not False
            )
            settle(writer, (each.address for each in made), ReceiptKind.REPLACED, live, attempt.plan)
    if state:
        writer.wrote(serial_before, state)


def record_actions(writer: StoreWriter, live: Incident) -> None:
    """Write a receipt for each completed action, since a run outside the store may have lost it."""
    for plan, run in live.evidence.attempts:
        calls, config = run.calls if run and run.is_kept else (), plan.config or live.evidence.config
        ran = {callee_of(config, *each[:2]) for each in calls if each.outcome is Outcome.COMPLETE}
        settle_actions(writer, ran, ReceiptKind.INVOKED, live, plan)


def close_if_settled(writer: StoreWriter, live: Incident) -> bool:
    """Delete the kept runs if they have nothing left to prove, since plans hold secrets."""
    findings = live.findings
    if (
        live.evidence.state is None
        or findings.owed
        or findings.owed_actions
        or findings.unchecked
        or blocking(findings.leftovers, Activity.FORGET)
    ):
        return False
    writer.clear(live.evidence, live.evidence.state, [each for each in findings.failures if not each.superseded])
    return True


def was_refused(run: Run | None) -> bool:
    """Whether the engine would not take the plan at all, such as a stale one or another workspace's."""
    if run is None or run.operations or not run.errors:
        return False
    return all(classify(error).cause is Cause.STALE_PLAN for error in run.errors)
