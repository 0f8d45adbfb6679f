"""--taint: writing the debts into the state, with nobody watching."""

from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import Taint
from tfmend.recovery.policy import Activity, blocking
from tfmend.report import messages
from tfmend.workflows.executor import Executor


def taint_debts(executor: Executor) -> None:
    findings, evidence = executor.live.findings, executor.live.evidence
    if not findings.to_replace:
        return
    if blocking(findings.leftovers, Activity.TAINT) or not all(run.saved_state for run in evidence.runs[-1:]):
        executor.say(messages.not_tainted("the last run did not save its state, or could not lock it."))
    else:
        executor.taint(Taint(tuple(findings.to_replace)), Choices())
