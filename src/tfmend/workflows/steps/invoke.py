"""Invoking one lost action. State never shows that it ran, so that is written down before and after."""

from dataclasses import replace

from tfmend.engine.signals import uninterrupted
from tfmend.errors import StoppedError, TfmendError
from tfmend.evidence import invocations
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.choices import variable_flags
from tfmend.recovery.operations import Invoke
from tfmend.recovery.policy import Activity
from tfmend.recovery.unpaid import StillOwed, standing_of_action
from tfmend.recovery.variables import differing, used_by
from tfmend.report import messages
from tfmend.sources.store import KeptRun
from tfmend.timeline.records import ReceiptKind
from tfmend.workflows.bookkeeping import close_if_settled, settle_actions
from tfmend.workflows.incident import Incident
from tfmend.workflows.steps.job import Ending, Job, Outcome, stop_if_blocked
from tfmend.workflows.steps.note import keep_note_true, update_note
from tfmend.workflows.unseen_plan import plan_unseen
from tfmend.workflows.variables import with_variables
from tfmend.workflows.workspace import Workspace


def invoke(workspace: Workspace, job: Job, operation: Invoke, so_far: Outcome) -> Outcome:
    live, choices = so_far.live, job.choices
    # A script names it as it was before its own apply moved it.
    own = [action for action in live.findings.actions if operation.callee in (action.callee, action.as_planned)]
    callee = own[0].callee if own else operation.callee
    names = {callee.action, operation.callee.action}
    standing = standing_of_action(own, is_included=not names.isdisjoint(choices.include_actions))
    if standing is StillOwed.IN_DOUBT or live.evidence.state is None:
        raise StoppedError(*messages.maybe_invoked(callee))
    if standing is not StillOwed.DUE:
        return so_far
    stop_if_blocked(live, Activity.RECOVER, choices)
    # Where only the note knows of it, the variables of the plan that was approved since will do.
    lost_in = (
        attempt.plan for attempt in reversed(live.evidence.attempts) if attempt in {action.attempt for action in own}
    )
    approved = next(lost_in, live.evidence.last_plan)
    job.prompter.ask(operation, live)
    has_a_yes = job.prompter.is_a_person
    given = (*job.apply_flags, *operation.arguments, *(["-auto-approve"] if has_a_yes else ()))
    flags = with_variables(workspace.engine, workspace.writer.scratch, live, given, approved, "apply")
    if not has_a_yes and not any(map(choices.allows, names)):
        _refuse_other_variables(workspace, live, Invoke(callee, variable_flags(flags)), approved)
    return _run(workspace, Invoke(callee, flags), so_far)


def _refuse_other_variables(workspace: Workspace, live: Incident, operation: Invoke, approved: Plan | None) -> None:
    """Stop if the action would use other values than its run did. Only a plan shows which the engine finds today."""
    config, callee, engine = live.evidence.config_now, operation.callee, workspace.engine
    if config and not engine.is_terragrunt and not used_by(callee.action, config):
        return
    today = plan_unseen(engine, workspace.writer.scratch, (*workspace.state_flag, *operation.flags))
    if not isinstance(today, Plan):
        step = f"Run `{engine.program} plan -invoke=...` to see why."
        raise TfmendError(str(callee), "it could not be planned, so it was not invoked", step)
    names, then = used_by(callee.action, today.config), approved.variables if approved else None
    if then is not None:
        names &= set(differing(then, today.variables or {}, today.config))
    if names:
        raise StoppedError(*messages.other_variables(callee, sorted(names), then is not None))


def _run(workspace: Workspace, operation: Invoke, so_far: Outcome) -> Outcome:
    live, writer, callees = so_far.live, workspace.writer, [operation.callee]
    engine, run = workspace.engine.without_cli_args("apply"), KeptRun(writer.scratch)
    workspace.say(messages.invoking(operation.callee))
    settle_actions(writer, callees, ReceiptKind.INVOKING, live)
    if live.evidence.state and live.evidence.state.note:  # after a kill, another machine must not invoke it again
        live = keep_note_true(workspace, workspace.read(live.evidence.state))
    try:
        ended = engine.run(["apply", *operation.flags], run.logs)
    except TfmendError:  # it never started
        settle_actions(writer, callees, None, live)
        raise
    with uninterrupted():
        settle_actions(writer, callees, receipt := _receipt(run, ended.code), live)
        live = workspace.read_after_writing(live)  # its refresh can
        if pushed := update_note(workspace, live):
            live = workspace.read(pushed)
    after = replace(so_far, live=live, has_applied=True, is_settled=close_if_settled(writer, live))
    if ended.interrupted:
        return after.ended(Ending.INTERRUPTED, ended.code or 1)
    return (
        after
        if receipt is ReceiptKind.INVOKED and not ended.code
        else after.ended(Ending.APPLY_FAILED, ended.code or 1)
    )


def _receipt(run: KeptRun, code: int) -> ReceiptKind | None:
    """The receipt that its log earns, or None if it is as lost as before. Ctrl-C gives exit code 0 too."""
    logged = run.run()
    outcomes = {call.outcome for call in logged.calls} if logged else set()
    if outcomes == {invocations.Outcome.COMPLETE}:
        return ReceiptKind.INVOKED
    return ReceiptKind.INVOKING if invocations.Outcome.BEGAN in outcomes or (not outcomes and code != 1) else None
