"""Invoking one lost action. State never shows that it ran, so a receipt is written before and after."""

from collections.abc import Collection, Sequence

from msgspec import structs

from tfmend.address import Address
from tfmend.engine.signals import uninterrupted
from tfmend.errors import StoppedError, TfmendError
from tfmend.evidence.invocations import Outcome
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.choices import Choices, variable_flags
from tfmend.recovery.operations import Invoke
from tfmend.recovery.policy import Activity
from tfmend.recovery.unpaid import StillOwed, standing_of_action
from tfmend.recovery.variables import differing, used_by
from tfmend.report import messages
from tfmend.sources.files import write_private
from tfmend.sources.store import KeptRun
from tfmend.timeline.records import ReceiptKind
from tfmend.workflows.bookkeeping import close_if_settled, settle_actions
from tfmend.workflows.executor import Applied, Executor
from tfmend.workflows.incident import Incident


def invoke(executor: Executor, operation: Invoke, choices: Choices) -> int | None:
    """An exit code, or None if the action is no longer owed."""
    live, writer = executor.live, executor.writer
    # A script names it as it was before its own apply moved it.
    callee = next(
        (each.callee for each in live.findings.actions if each.as_planned == operation.callee), operation.callee
    )
    standing = standing_of_action(callee, live.findings, _now(choices.include_actions, live))
    if standing is StillOwed.IN_DOUBT or live.evidence.state is None:
        raise StoppedError(*messages.maybe_invoked(callee))
    if standing is not StillOwed.DUE:
        return None
    executor.stop_if_blocked(Activity.RECOVER, choices)
    losing = {each.attempt for each in live.findings.owed_actions if each.callee == callee}
    lost_in = next(each.plan for each in reversed(live.evidence.attempts) if each in losing)
    operation = Invoke(callee, executor.with_variables(operation.arguments, lost_in, "apply"))
    if callee.action not in _now(choices.allow, live):
        _refuse_other_variables(executor, operation, lost_in)
    run = KeptRun(writer.scratch)
    for path in run.logs:
        write_private(path, b"")
    executor.say(messages.invoking(callee))
    settle_actions(writer, [callee], ReceiptKind.INVOKING, live)
    with executor.writing_state():  # its refresh can
        try:
            ended = executor.engine.without("TF_CLI_ARGS", "TF_CLI_ARGS_apply").run(
                ["apply", *operation.flags], run.logs
            )
        except TfmendError:  # it never started
            settle_actions(writer, [callee], None, live)
            raise
        with uninterrupted():
            settlement = _settlement(run, ended.code)
            settle_actions(writer, [callee], settlement, live)
    return ended.code or int(ended.interrupted or settlement is not ReceiptKind.INVOKED)


def _now(actions: Collection[Address], live: Incident) -> set[Address]:
    return {*actions, *(each.callee.action for each in live.findings.actions if each.as_planned.action in actions)}


def _refuse_other_variables(executor: Executor, operation: Invoke, lost_in: Plan) -> None:
    """Only a plan shows which values the engine finds today."""
    evidence, callee = executor.live.evidence, operation.callee
    if (config := evidence.config_now) and not executor.engine.is_terragrunt and not used_by(callee.action, config):
        return
    flags = structs.replace(operation, arguments=variable_flags(operation.arguments)).flags
    if (today := executor.plan_unseen(flags)) is None:
        step = f"Run `{executor.engine.program} plan -invoke=...` to see why."
        raise TfmendError(str(callee), "it could not be planned, so it was not invoked", step)
    names = used_by(callee.action, today.config)
    if lost_in.variables is not None:
        names &= set(differing(lost_in.variables, today.variables or {}, today.config))
    if names:
        raise StoppedError(*messages.other_variables(callee, sorted(names), lost_in.variables is not None))


def invoke_all(executor: Executor, operations: Sequence[Invoke], choices: Choices) -> Applied:
    """In order, up to the first that fails."""
    code = next(filter(None, (invoke(executor, each, choices) for each in operations)), 0)
    return Applied(code, executor.live, close_if_settled(executor.writer, executor.live))


def _settlement(run: KeptRun, code: int) -> ReceiptKind | None:
    """None where it is as lost as before. An exit code of 0 proves nothing, since Ctrl-C gives it too."""
    logged = run.run()
    outcomes = {each.outcome for each in logged.calls} if logged else set()
    if outcomes == {Outcome.COMPLETE}:
        return ReceiptKind.INVOKED
    return ReceiptKind.INVOKING if Outcome.BEGAN in outcomes or (not outcomes and code != 1) else None
