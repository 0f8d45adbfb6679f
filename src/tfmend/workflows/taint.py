"""--taint: writing the debts into the state, with nobody watching."""

from tfmend.evidence.bundle import Attempt
from tfmend.evidence.state import State
from tfmend.evidence.unapplied import shows_work_of
from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import Taint
from tfmend.recovery.policy import Activity, blocking
from tfmend.report import messages
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.executor import Executor


def taint_debts(executor: Executor) -> None:
    findings, evidence = executor.live.findings, executor.live.evidence
    owed = findings.having(Verdict.LOST, Verdict.AT_RISK)
    if not owed or evidence.state is None:
        return
    if blocking(findings.leftovers, Activity.TAINT) or not all(run.saved_state for run in evidence.runs[-1:]):
        executor.say(messages.not_tainted("the last run did not save its state, or could not lock it."))
        return
    unproven = {number for number, each in enumerate(evidence.attempts) if not _ran(each, evidence.state)}
    if proven := tuple(each.address for each in owed if each.debt.attempt not in unproven):
        executor.taint(Taint(proven), Choices())
    else:
        executor.say(messages.not_tainted("nothing shows that the plan was ever applied."))


def _ran(attempt: Attempt, state: State) -> bool:
    plan, run = attempt
    if run and run.applied:
        return True
    return plan.lists_no_ops and (plan.serial is None or plan.serial != state.serial) and shows_work_of(plan, state)
