"""Invoking one lost action. State never shows that it ran, so a receipt is written before and after."""

from tfmend.engine.signals import uninterrupted
from tfmend.errors import StoppedError, TfmendError
from tfmend.evidence.invocations import Outcome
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
from tfmend.workflows.execution import Execution


def invoke(execution: Execution, operation: Invoke) -> int | None:
    live, choices = execution.live, execution.choices
    # A script names it as it was before its own apply moved it.
    own = [each for each in live.findings.actions if operation.callee in (each.callee, each.as_planned)]
    callee = own[0].callee if own else operation.callee
    names = {callee.action, operation.callee.action}
    standing = standing_of_action(own, is_included=not names.isdisjoint(choices.include_actions))
    if standing is StillOwed.IN_DOUBT or live.evidence.state is None:
        raise StoppedError(*messages.maybe_invoked(callee))
    if standing is not StillOwed.DUE:
        return None
    execution.stop_if_blocked(Activity.RECOVER)
    lost_in = next(each for each in reversed(live.evidence.attempts) if each in {action.attempt for action in own}).plan
    has_a_yes = execution.ask(operation)
    flags = execution.with_variables(
        (*operation.arguments, *(["-auto-approve"] if has_a_yes else ())), lost_in, "apply"
    )
    if not has_a_yes and names.isdisjoint(choices.allow):
        _refuse_other_variables(execution, Invoke(callee, variable_flags(flags)), lost_in)
    code = _run(execution, Invoke(callee, flags))
    execution.is_settled = close_if_settled(execution.writer, execution.live)
    return code


def _refuse_other_variables(execution: Execution, operation: Invoke, lost_in: Plan) -> None:
    """Stop if the action would use other values than its run did. Only a plan shows which the engine finds today."""
    config, callee = execution.live.evidence.config_now, operation.callee
    if config and not execution.engine.is_terragrunt and not used_by(callee.action, config):
        return
    if (today := execution.plan_unseen(operation.flags)) is None:
        step = f"Run `{execution.engine.program} plan -invoke=...` to see why."
        raise TfmendError(str(callee), "it could not be planned, so it was not invoked", step)
    names = used_by(callee.action, today.config)
    if lost_in.variables is not None:
        names &= set(differing(lost_in.variables, today.variables or {}, today.config))
    if names:
        raise StoppedError(*messages.other_variables(callee, sorted(names), lost_in.variables is not None))


def _run(execution: Execution, operation: Invoke) -> int:
    live, writer, callees = execution.live, execution.writer, [operation.callee]
    engine, run = execution.engine.without_cli_args("apply"), KeptRun(writer.scratch)
    execution.say(messages.invoking(operation.callee))
    settle_actions(writer, callees, ReceiptKind.INVOKING, live)
    with execution.writing_state():  # its refresh can
        try:
            ended = engine.run(["apply", *operation.flags], run.logs)
        except TfmendError:  # it never started
            settle_actions(writer, callees, None, live)
            raise
        with uninterrupted():
            settle_actions(writer, callees, receipt := _receipt(run, ended.code), live)
    return ended.code or int(ended.interrupted or receipt is not ReceiptKind.INVOKED)


def _receipt(run: KeptRun, code: int) -> ReceiptKind | None:
    """The receipt that its log earns, or None if it is as lost as before. Ctrl-C gives exit code 0 too."""
    logged = run.run()
    outcomes = {each.outcome for each in logged.calls} if logged else set()
    if outcomes == {Outcome.COMPLETE}:
        return ReceiptKind.INVOKED
    return ReceiptKind.INVOKING if Outcome.BEGAN in outcomes or (not outcomes and code != 1) else None
