"""Applying a saved plan, and keeping its evidence until nothing is owed. Nothing later changes the engine's code."""

from collections.abc import Sequence

from tfmend.engine.signals import uninterrupted
from tfmend.errors import NOTHING_OWED, TfmendError
from tfmend.evidence.log.model import Ending
from tfmend.recovery.actions import invoking
from tfmend.recovery.choices import Blocker
from tfmend.recovery.operations import Apply, ApplyNewWork
from tfmend.recovery.policy import Activity
from tfmend.recovery.variables import filling_in
from tfmend.report import messages
from tfmend.sources.folder import Folder
from tfmend.sources.saved_plan import saved_plan
from tfmend.sources.states import live_state
from tfmend.workflows.bookkeeping import close_if_settled, forgive, record_actions, record_replacements, was_refused
from tfmend.workflows.execution import Execution
from tfmend.workflows.runners.plans import is_anything_owed


def apply_recovery(execution: Execution, operation: Apply) -> int:
    if not is_anything_owed(execution):
        return NOTHING_OWED
    execution.saved = execution.saved or saved_plan(execution.plan_path or "", execution.engine)
    execution.stop_if_blocked(Activity.RECOVER)
    plan, flags = execution.saved.plan, operation.arguments
    findings = execution.live.findings
    # Even an empty plan is worth applying after a failed update: it saves its refresh, and is kept as a fresh plan.
    is_idle = plan.is_empty and not findings.owed_updates and not any(invoking(findings, execution.choices))
    if is_idle and execution.choices.finishes:
        execution.is_settled = close_if_settled(execution.writer, execution.live, is_finished=True)
        return NOTHING_OWED
    if plan.engine.checks_variables_at_apply:
        flags = (*execution.variable_file(filling_in(plan, plan.config or execution.live.evidence.config_now)), *flags)
    early = execution.engine.early_variables() if plan.engine.takes_early_variables_at_apply else ()
    return apply_plan(execution, operation, (*early, *flags))


def apply_plan(execution: Execution, operation: Apply | ApplyNewWork, flags: Sequence[str] = ()) -> int:
    saved, writer, engine = execution.saved, execution.writer, execution.engine
    assert saved
    execution.ask(operation)
    if forgiven := execution.choices.forgive:
        forgive(writer, forgiven, execution.live)
        execution.say(messages.forgiven(forgiven))
    lineage = saved.plan.lineage
    if saved.plan.serial is None:  # an encrypted plan is read as its `show -json`, which has none
        lineage = live_state(Folder(engine.folder), writer.store.workspace, engine).lineage
    kept = writer.begin(saved.data, lineage)
    try:
        ended = execution.attendant.apply(engine, flags, saved, kept.logs)
    except TfmendError:  # it never started
        writer.withdraw(kept)
        raise
    with uninterrupted() as signals:
        # A wrapper's 0 can hide a crash, and its own death need not be the engine's.
        is_cut_short = ended.is_wrapped and (told := kept.run()) and told.ending is not Ending.COMPLETE
        writer.finish(kept, code := 1 if is_cut_short else ended.code)
        logged = kept.run() if code or saved.plan.invocations else None
        execution.known, execution.interrupted = None, ended.interrupted or bool(logged and logged.interrupts)
        execution.found_it_stale = bool(code) and was_refused(logged)
        if execution.found_it_stale:
            writer.withdraw(kept)
        else:
            _record(execution, saved.plan.serial)
    execution.interrupted |= bool(signals)
    return code


def _record(execution: Execution, serial_before: int | None) -> None:
    try:
        record_replacements(execution.writer, execution.live, serial_before)
        record_actions(execution.writer, execution.live)
        if Blocker.ORPHANS in execution.choices.handled and (duplicated := execution.live.findings.only_duplicated):
            forgive(execution.writer, duplicated, execution.live)
            execution.known = None
        execution.is_settled = close_if_settled(execution.writer, execution.live)
    except (TfmendError, OSError) as error:
        execution.known = None
        cause = error if isinstance(error, TfmendError) else TfmendError.of(error, execution.writer.store.root)
        execution.say(messages.could_not_check(cause))
