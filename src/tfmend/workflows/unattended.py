"""--rewind and --taint: writing the debts into the state, with nobody watching."""

from tfmend.diagnosis.model import Situation
from tfmend.errors import TfmendError
from tfmend.evidence.log.model import Run
from tfmend.recovery.operations import Taint
from tfmend.recovery.planner import rewinding
from tfmend.recovery.policy import Activity, blocking
from tfmend.report import messages
from tfmend.sources.store import KeptRun
from tfmend.timeline.unapplied import was_applied
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.execution import Execution
from tfmend.workflows.executor import execute
from tfmend.workflows.incident import Incident


def write_debts(execution: Execution, rewind: bool, taint: bool) -> Incident:
    """The incident afterwards, with what a fresh plan has settled. A failure here must not cost the report."""
    before, execution.fresh_plan = execution.live, None
    try:
        if any(each.situation is Situation.LOCK_MAY_BE_HELD for each in before.findings.leftovers):
            execution.known = before = before.with_lock_answer(_lock_answer(execution))
        if rewind and execute(execution, rewinding(execution.live.findings, execution.choices)) is not None:
            findings = execution.live.findings
            if findings.having(Verdict.AT_RISK) and not taint:  # their triggers now fire again
                execution.fresh_plan = execution.plan_unseen(execution.with_variables(()))
        if taint:
            _taint(execution)
        return execution.live.with_next_plan(execution.fresh_plan)
    except TfmendError as error:
        execution.say(messages.could_not_write(error))
        return execution.known or before


def is_worth_writing(findings: Findings, rewind: bool, taint: bool) -> bool:
    may_be_locked = any(each.situation is Situation.LOCK_MAY_BE_HELD for each in findings.leftovers)
    return bool(
        (rewind and findings.to_redo) or (taint and findings.to_replace) or (may_be_locked and (rewind or taint))
    )


def _lock_answer(execution: Execution) -> Run:
    """Untainting what does not exist takes the lock and changes nothing. If the lock is held, its error has the id."""
    scratch, engine = KeptRun(execution.writer.scratch), execution.engine.without_cli_args().unseen()
    argv = execution.live.place.engine("untaint", "-no-color", "-allow-missing", "tfmend_lock.probe")
    ended = engine.run(argv[1:], scratch.logs, lambda *_: None)
    if ended.interrupted:
        raise KeyboardInterrupt
    return (scratch.run() if ended.code else None) or Run("the engine")


def _taint(execution: Execution) -> None:
    findings, evidence = execution.live.findings, execution.live.evidence
    found = findings.having(Verdict.LOST, Verdict.AT_RISK)
    owed = [each for each in found if not each.is_inferred]
    execution.say(messages.only_inferred([each.address for each in found if each.is_inferred]))
    if not owed or evidence.state is None:
        return
    unproven = {each for each in evidence.attempts if not was_applied(each, evidence.state)}
    last = next((each for each in reversed(evidence.attempts) if each.run), None)
    if blocking(findings.leftovers, Activity.TAINT) or (last and not last.is_saved):
        execution.say(messages.not_tainted("the last run did not save its state, or could not lock it."))
    elif proven := tuple(each.address for each in owed if each.debt.attempt not in unproven):
        execute(execution, [Taint(proven)])
    else:
        execution.say(messages.not_tainted("nothing shows that the plan was ever applied."))
