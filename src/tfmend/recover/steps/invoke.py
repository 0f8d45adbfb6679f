"""The invoke step: running one lost action with `apply -invoke`.

The state never shows that an action ran, so tfmend records that in the store, both before and after.
"""

from dataclasses import replace

from tfmend.errors import StoppedError, TfmendError
from tfmend.incident.load import Incident
from tfmend.read import actions as invocations
from tfmend.read.plan.plan import Plan
from tfmend.recover.hidden_plan import make_hidden_plan, with_variables
from tfmend.recover.planning.blockers import Activity
from tfmend.recover.planning.choices import variable_flags
from tfmend.recover.planning.operations import Invoke
from tfmend.recover.planning.still_lost import Need, need_of_action
from tfmend.recover.planning.variables import differing, used_by
from tfmend.recover.records import close_if_done, record_action_work
from tfmend.recover.steps.job import Ending, Job, Outcome, stop_if_blocked
from tfmend.recover.steps.note import keep_note_true, update_note
from tfmend.recover.workspace import Workspace
from tfmend.report import messages
from tfmend.runs.evidence import RecordedAs
from tfmend.system.signals import uninterrupted
from tfmend.system.store import SavedRun


def invoke(workspace: Workspace, job: Job, operation: Invoke, so_far: Outcome) -> Outcome:
    """Invoke the action if it is still lost. Stops if it may have run already, unless --include names it."""
    live, choices = so_far.live, job.choices
    # A script names the action and its caller as they were before the script's own apply moved them.
    judged = [
        action for action in live.findings.actions if operation.action_call in (action.action_call, action.as_planned)
    ]
    action_call = judged[0].action_call if judged else operation.action_call
    names = {action_call.action, operation.action_call.action}
    need = need_of_action(judged, is_included=not names.isdisjoint(choices.include_actions))
    if need is Need.UNKNOWN or live.evidence.state is None:
        raise StoppedError(*messages.maybe_invoked(action_call))
    if need is not Need.DUE:
        return so_far
    stop_if_blocked(live, Activity.RECOVER, choices)
    # Use the variables of the plan that lost the action. If only the note knows of that plan, use the newest plan's.
    lost_in = (apply.plan for apply in reversed(live.evidence.applies) if apply in {action.apply for action in judged})
    approved = next(lost_in, live.evidence.last_plan)
    job.prompter.ask(operation, live)
    has_a_yes = job.prompter.is_a_person
    given = (*job.apply_flags, *operation.arguments, *(["-auto-approve"] if has_a_yes else ()))
    flags = with_variables(workspace.engine, workspace.writer.scratch, live, given, approved, "apply")
    if not has_a_yes and not any(map(choices.allows, names)):
        _refuse_other_variables(workspace, live, Invoke(action_call, variable_flags(flags)), approved)
    return _run(workspace, Invoke(action_call, flags), so_far)


def _refuse_other_variables(workspace: Workspace, live: Incident, operation: Invoke, approved: Plan | None) -> None:
    """Stop if the action would get other variable values than were approved. Only a plan shows today's values."""
    config, action_call, engine = live.evidence.config_now, operation.action_call, workspace.engine
    if config and not engine.is_terragrunt and not used_by(action_call.action, config):
        return
    today = make_hidden_plan(engine, workspace.writer.scratch, (*workspace.state_flag, *operation.flags))
    if not isinstance(today, Plan):
        step = f"Run `{engine.program} plan -invoke=...` to see why."
        raise TfmendError(str(action_call), "it could not be planned, so it was not invoked", step)
    names, then = used_by(action_call.action, today.config), approved.variables if approved else None
    if then is not None:
        names &= set(differing(then, today.variables or {}, today.config))
    if names:
        raise StoppedError(*messages.other_variables(action_call, sorted(names), then is not None))


def _run(workspace: Workspace, operation: Invoke, so_far: Outcome) -> Outcome:
    live, writer, action_calls = so_far.live, workspace.writer, [operation.action_call]
    engine, run = workspace.engine.without_cli_args("apply"), SavedRun(writer.scratch)
    workspace.say(messages.invoking(operation.action_call))
    record_action_work(writer, action_calls, RecordedAs.INVOKING, live)
    if live.evidence.state and live.evidence.state.note:  # so that no other machine repeats it after a kill
        live = keep_note_true(workspace, workspace.read(live.evidence.state))
    try:
        ended = engine.run(["apply", *operation.flags], run.logs)
    except TfmendError:  # the engine never started
        record_action_work(writer, action_calls, None, live)
        raise
    with uninterrupted():
        record_action_work(writer, action_calls, recorded := _recorded_as(run, ended.code), live)
        live = workspace.read_after_writing(live)  # the refresh of an -invoke can write the state
        if pushed := update_note(workspace, live):
            live = workspace.read(pushed)
    after = replace(so_far, live=live, has_applied=True, is_all_done=close_if_done(writer, live))
    if ended.interrupted:
        return after.ended(Ending.INTERRUPTED, ended.code or 1)
    return (
        after
        if recorded is RecordedAs.INVOKED and not ended.code
        else after.ended(Ending.APPLY_FAILED, ended.code or 1)
    )


def _recorded_as(run: SavedRun, code: int) -> RecordedAs | None:
    """What to record, by the action's log: INVOKED, INVOKING if it may have run, or None if it is still lost.

    The exit code alone is not enough, since the engine also exits 0 after Ctrl-C.
    """
    logged = run.run()
    outcomes = {call.outcome for call in logged.calls} if logged else set()
    if outcomes == {invocations.Outcome.COMPLETE}:
        return RecordedAs.INVOKED
    return RecordedAs.INVOKING if invocations.Outcome.BEGAN in outcomes or (not outcomes and code != 1) else None
