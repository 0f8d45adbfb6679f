"""--taint: writing the debts into the state, with nobody watching."""

from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import Taint
from tfmend.recovery.policy import Activity, blocking
from tfmend.report import messages
from tfmend.timeline.unapplied import was_applied
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.executor import Executor
from tfmend.workflows.incident import Incident


def taint_debts(executor: Executor) -> Incident:
    """The incident afterwards, with what a fresh plan has settled."""
    findings, evidence = executor.live.findings, executor.live.evidence
    owed = findings.having(Verdict.LOST, Verdict.AT_RISK)
    if not owed or evidence.state is None:
        return executor.live
    unproven = {each for each in evidence.attempts if not was_applied(each, evidence.state)}
    if blocking(findings.leftovers, Activity.TAINT) or not all(
        each.is_saved for each in [each for each in evidence.attempts if each.run][-1:]
    ):
        executor.say(messages.not_tainted("the last run did not save its state, or could not lock it."))
    elif proven := tuple(each.address for each in owed if each.debt.attempt not in unproven):
        executor.taint(Taint(proven), Choices())
    else:
        executor.say(messages.not_tainted("nothing shows that the plan was ever applied."))
    return executor.live.with_next_plan(executor.fresh_plan) if executor.fresh_plan else executor.live
