"""--taint: writing the debts into the state, with nobody watching."""

from tfmend.recovery.operations import Taint
from tfmend.recovery.policy import Activity, blocking
from tfmend.report import messages
from tfmend.timeline.unapplied import was_applied
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.execution import Execution
from tfmend.workflows.executor import execute
from tfmend.workflows.incident import Incident


def taint_debts(execution: Execution) -> Incident:
    """The incident afterwards, with what a fresh plan has settled."""
    findings, evidence = execution.live.findings, execution.live.evidence
    found = findings.having(Verdict.LOST, Verdict.AT_RISK)
    owed = [each for each in found if not each.is_inferred]
    execution.say(messages.only_inferred([each.address for each in found if each.is_inferred]))
    if not owed or evidence.state is None:
        return execution.live
    unproven = {each for each in evidence.attempts if not was_applied(each, evidence.state)}
    last = next((each for each in reversed(evidence.attempts) if each.run), None)
    if blocking(findings.leftovers, Activity.TAINT) or (last and not last.is_saved):
        execution.say(messages.not_tainted("the last run did not save its state, or could not lock it."))
    elif proven := tuple(each.address for each in owed if each.debt.attempt not in unproven):
        execute(execution, [Taint(proven)])
    else:
        execution.say(messages.not_tainted("nothing shows that the plan was ever applied."))
    return execution.live.with_next_plan(execution.fresh_plan) if execution.fresh_plan else execution.live
