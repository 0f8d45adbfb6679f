"""Writing the state with no apply: a push, and taints."""

from collections.abc import Sequence

from tfmend.address import Address
from tfmend.recovery.operations import BACKUP, PushState, Taint
from tfmend.recovery.planner import leftover_operations
from tfmend.recovery.policy import Activity
from tfmend.recovery.side_effects import protected, with_destroy_provisioners
from tfmend.recovery.unpaid import StillOwed
from tfmend.report import messages
from tfmend.sources.files import write_private
from tfmend.timeline.records import ReceiptKind
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.bookkeeping import settle
from tfmend.workflows.execution import Execution


def push(execution: Execution, _: PushState) -> int | None:
    """Whatever the backend lacks by now."""
    live, engine = execution.live, execution.engine
    needed = leftover_operations(live.findings.leftovers, live.place)
    if (operation := next((each for each in needed if isinstance(each, PushState)), None)) is None:
        return None
    execution.ask(operation)
    execution.stop_if_blocked(Activity.PUSH_STATE)
    back_up, overwrite = operation.commands(live.place)
    write_private(engine.folder / BACKUP, engine.capture(*back_up.argv[1:]))
    with execution.writing_state():
        engine.capture(*overwrite.argv[1:])
    execution.say(messages.pushed())
    return 0


def taint(execution: Execution, operation: Taint) -> int | None:
    waiting = execution.live.findings.waiting_for_updates(Verdict.LOST).difference(execution.choices.include)
    unpaid = execution.unpaid(operation.addresses)
    due = [each for each, standing in unpaid.items() if standing is StillOwed.DUE and each not in waiting]
    if not due:
        return None
    execution.stop_if_blocked(Activity.TAINT)
    execution.ask(operation)
    at_risk = {each.address for each in execution.live.findings.having(Verdict.AT_RISK)} - {*execution.choices.include}
    # The sure ones go first, since a cancelled job may not last for a plan.
    _taint(execution, [each for each in due if each not in at_risk])
    if unsure := [each for each in due if each in at_risk]:
        _taint(execution, _with_a_changed_trigger(execution, unsure))
    return 0


def _with_a_changed_trigger(execution: Execution, at_risk: list[Address]) -> list[Address]:
    """Those whose trigger a fresh plan shows to have changed. A taint would outlast a rollback."""
    plan = execution.fresh_plan = execution.plan_unseen(execution.with_variables(execution.choices.plan_arguments))
    findings = execution.live.with_next_plan(plan).findings
    sure = {each.address for each in findings.owed if not each.may_lapse}
    sure -= findings.waiting_for_updates(Verdict.LOST, Verdict.AT_RISK)
    execution.say(messages.left_untainted([each for each in at_risk if each not in sure], plan is not None))
    return [each for each in at_risk if each in sure]


def _taint(execution: Execution, addresses: Sequence[Address]) -> None:
    if not addresses:
        return
    live, tainted = execution.live, list[Address]()
    skipped = protected(addresses, live.evidence)
    execution.say(messages.before_taint(skipped, with_destroy_provisioners(addresses, live.evidence)))
    with execution.writing_state():
        try:
            for address in (each for each in addresses if each not in skipped):
                execution.engine.capture(*live.place.engine("taint", *execution.state_flag, str(address))[1:])
                tainted.append(address)
        finally:
            settle(execution.writer, tainted, ReceiptKind.TAINTED, live)
            execution.say(messages.tainted(tainted))
