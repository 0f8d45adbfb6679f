"""The apply step: applying a saved plan, and recording what that did and what it left.

A failure to record never changes the engine's exit code.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tfmend.errors import TfmendError
from tfmend.failures.causes.classify import applies_nothing
from tfmend.incident.load import Incident
from tfmend.read.formats import RECOVERY_PLAN
from tfmend.read.log import run as log
from tfmend.read.plan.plan import Coverage
from tfmend.recover.hidden_plan import variable_file
from tfmend.recover.planning.blockers import Activity
from tfmend.recover.planning.operations import ApplyPlan
from tfmend.recover.planning.variables import filling_in
from tfmend.recover.records import close_if_done, record_acceptance, record_actions, record_replacements, was_refused
from tfmend.recover.steps.job import Ending, Job, Outcome, stop_if_blocked
from tfmend.recover.steps.note import update_note
from tfmend.recover.steps.plan import is_anything_due
from tfmend.recover.workspace import Workspace
from tfmend.report import messages
from tfmend.runs.approved import Approved
from tfmend.system.root.config import folder_config, has_config
from tfmend.system.root.inputs import inputs_before_an_apply, with_variables_set
from tfmend.system.root.saved_plan import SavedPlan, saved_plan
from tfmend.system.root.states import with_errored_state
from tfmend.system.root.terragrunt import working_folder
from tfmend.system.root.variables import set_today
from tfmend.system.signals import uninterrupted


class Applied(NamedTuple):
    """The result of one apply. `code` is the engine's exit code."""

    code: int
    ending: Ending | None
    live: Incident | None = None
    """None if the engine refused the plan, or the state could not be read afterwards."""
    is_all_done: bool = False

    def after(self, so_far: Outcome) -> Outcome:
        """The recovery's outcome with this apply added to it."""
        failures = self.live.findings.failures_now if self.live and self.code else ()
        has_applied = so_far.has_applied or self.ending is not Ending.STATE_MOVED
        return Outcome(
            self.live or so_far.live, so_far.saved, self.ending, self.code, failures, has_applied, self.is_all_done
        )


def apply_recovery(workspace: Workspace, job: Job, operation: ApplyPlan, so_far: Outcome) -> Outcome:
    """Ask, and then apply the plan that the plan step made, the fresh plan that --plan names, or a script's plan."""
    live, engine = so_far.live, workspace.engine
    if not is_anything_due(live, job):
        return so_far.ended(Ending.NOTHING_LEFT)
    saved = so_far.saved or saved_plan(job.plan_file or "", engine)
    stop_if_blocked(live, Activity.RECOVER, job.choices)
    plan, flags = saved.plan, operation.arguments
    if plan.engine.checks_variables_at_apply:
        values = filling_in(plan, plan.config or live.evidence.config_now)
        flags = (*variable_file(engine, workspace.writer.scratch, values), *flags)
    early = engine.early_variables() if plan.engine.takes_early_variables_at_apply else ()
    job.prompter.ask(operation, live, plan)
    approved = Approved(live.timeline)
    is_the_approved = plan.digest == live.evidence.named_plan
    finishes = approved.digest if approved.is_wanted and not is_the_approved else ""
    return apply_plan(workspace, job, live, saved, (*early, *flags), finishes).after(replace(so_far, saved=saved))


def apply_plan(
    workspace: Workspace, job: Job, live: Incident | None, saved: SavedPlan, flags: Sequence[str], finishes: str = ""
) -> Applied:
    """Apply a plan that has been agreed to, and save it with its log in the store.

    If the plan is the rest of an earlier, approved plan, `finishes` is the digest of that earlier plan.
    """
    writer, plan = workspace.writer, saved.plan
    if live and (accepted := job.choices.to_accept):
        record_acceptance(writer, accepted, live)
        workspace.say(messages.accepted(accepted))
    if plan.only_refreshes and plan.removes_note and plan.is_empty:  # Terraform would call it not applyable
        return Applied(0, None, live)
    # An encrypted plan is read as its `show -json`, which has neither lineage nor serial.
    before = plan if plan.serial is not None else workspace.pull()
    root = working_folder(workspace.engine.folder)
    config = plan.config or (folder_config(root, plan.engine.name) if has_config(root) else None)
    inputs = inputs_before_an_apply(plan, config, root)
    saved_run = writer.begin(saved.data, before.lineage, finishes, inputs)
    try:
        ended = job.display.apply(workspace.engine, flags, saved, saved_run.logs)
    except TfmendError:  # the engine never started
        writer.withdraw(saved_run)
        raise
    with uninterrupted() as signals:
        # A wrapper around the engine can exit 0 after a crash, or die while the engine goes on. So with a wrapper, a
        # log that does not end cleanly counts as exit code 1.
        is_cut_short = ended.is_wrapped and (logged := saved_run.run()) and logged.ending is not log.Ending.COMPLETE
        writer.finish(saved_run, code := 1 if is_cut_short else ended.code)
        run = saved_run.run() if code or plan.invocations else None
        if code and was_refused(run):
            writer.withdraw(saved_run)
            return Applied(code, Ending.STATE_MOVED)
        # After Ctrl-C the exit code can still be 0, if only actions were cancelled.
        is_interrupted = ended.interrupted or bool(run and run.interrupts)
        ending = Ending.INTERRUPTED if is_interrupted else Ending.APPLY_FAILED if code else None
        has_begun = not code or (run is not None and not applies_nothing(run))
        if job.plan_file and job.plan_file.name == RECOVERY_PLAN:  # the store has a copy now
            job.plan_file.unlink(missing_ok=True)
        if (code or plan.coverage is not Coverage.WHOLE) and plan.variables and (today := set_today(workspace.engine)):
            with suppress(OSError):
                writer.save_inputs(saved_run, with_variables_set(inputs, plan, config, today))
        applied = _record_the_result(workspace, job, Applied(code, ending), before.serial if has_begun else None)
    return applied._replace(ending=Ending.INTERRUPTED) if signals else applied


def _record_the_result(workspace: Workspace, job: Job, applied: Applied, serial_before: int | None) -> Applied:
    """Update the store and the note, and return `applied` with the incident as it is now.

    `serial_before` is the state's serial before the apply, or None if the engine never began to apply.
    """
    try:
        live = _read_and_note(workspace, job, applied.ending, serial_before)
        return applied._replace(live=live, is_all_done=close_if_done(workspace.writer, live))
    except (TfmendError, OSError) as error:
        cause = error if isinstance(error, TfmendError) else TfmendError.of(error, workspace.writer.store.root)
        workspace.say(messages.could_not_check(cause))
        return applied._replace(ending=Ending.NOT_CHECKED)


def _read_and_note(workspace: Workspace, job: Job, ending: Ending | None, serial_before: int | None) -> Incident:
    """Record the apply's work, update the note, and return the new incident.

    After a failure, the note is written before the backend's history is read, since a cancelled job has only seconds.
    """
    writer, state = workspace.writer, workspace.pull()
    if serial_before is not None:  # if the engine never began, any new serials are somebody else's
        writer.wrote(
            serial_before,
            with_errored_state(state, [workspace.engine.folder], False, workspace.engine).current or state,
        )
    live = workspace.read(state, in_a_hurry=ending is not None)
    record_replacements(writer, live)
    record_actions(writer, live)
    if duplicated := [address for address in live.findings.only_duplicated if job.has_ruled_out_a_twin(address)]:
        record_acceptance(writer, duplicated, live)
        live = workspace.read(state, in_a_hurry=ending is not None)
    pushed = update_note(workspace, live, job.notes_any_failure) if serial_before is not None else None
    if pushed or ending is Ending.APPLY_FAILED:
        return workspace.read(pushed or state, in_a_hurry=ending is Ending.INTERRUPTED)
    return live
