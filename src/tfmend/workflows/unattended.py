"""--rewind and --taint: writing what is lost into the state, with nobody watching."""

from tfmend.diagnosis.model import Situation
from tfmend.errors import TfmendError
from tfmend.evidence.log.model import Run
from tfmend.recovery.choices import Choices
from tfmend.recovery.operations import Taint
from tfmend.recovery.planner import rewinding
from tfmend.recovery.policy import Activity, blocking
from tfmend.recovery.unasked import may_replace_unasked
from tfmend.recovery.verification import called_for
from tfmend.report import messages
from tfmend.sources.store import KeptRun
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.rules import Verdict
from tfmend.workflows.incident import Incident
from tfmend.workflows.recover import recover
from tfmend.workflows.steps.job import Job
from tfmend.workflows.steps.note import update_note
from tfmend.workflows.unseen_plan import plain_plan
from tfmend.workflows.workspace import Workspace


def write_losses(workspace: Workspace, live: Incident, choices: Choices, rewind: bool, taint: bool) -> Incident:
    """The incident afterwards, with what a fresh plan has settled. A failure here must not cost the report."""
    try:
        if any(leftover.situation is Situation.LOCK_MAY_BE_HELD for leftover in live.findings.leftovers):
            live = live.with_lock_answer(_lock_answer(workspace, live))
        if rewind:
            before, job = live, Job(choices, operations=list(rewinding(live.findings, choices)))
            live = recover(workspace, job, live).live
            has_rewound = live.evidence.state is not before.evidence.state
            if has_rewound and live.findings.having(Verdict.AT_RISK) and not taint:  # their triggers now fire again
                live = live.with_next_plan(plain_plan(workspace, live, ()))
        if taint and (proven := _to_taint(workspace, live)):
            live = recover(workspace, Job(choices, operations=[proven]), live).live
    except TfmendError as error:
        workspace.say(messages.could_not_write(error))
    if _was_saved(live) and (pushed := update_note(workspace, live)):  # for what neither could hold
        return workspace.read(pushed).with_next_plan(live.evidence.next_plan)
    return live


def is_worth_writing(findings: Findings, rewind: bool, taint: bool) -> bool:
    may_be_locked = any(leftover.situation is Situation.LOCK_MAY_BE_HELD for leftover in findings.leftovers)
    verdicts = (
        *(item.verdict for item in findings.replacements),
        *(item.verdict for item in findings.updates),
        *(item.verdict for item in findings.actions),
    )
    return (rewind or taint) and (may_be_locked or any(verdict.needs_attention for verdict in verdicts))


def _lock_answer(workspace: Workspace, live: Incident) -> Run:
    """Untainting what does not exist takes the lock and changes nothing. If the lock is held, its error has the id."""
    scratch, engine = KeptRun(workspace.writer.scratch), workspace.engine.without_cli_args().unseen()
    argv = live.place.engine("untaint", "-no-color", "-allow-missing", "tfmend_lock.probe")
    ended = engine.run(argv[1:], scratch.logs, lambda *_: None)
    if ended.interrupted:
        raise KeyboardInterrupt
    return (scratch.run() if ended.code else None) or Run("the engine")


def _was_saved(live: Incident) -> bool:
    last = next((attempt for attempt in reversed(live.evidence.attempts) if attempt.run), None)
    return not blocking(live.findings.leftovers, Activity.TAINT) and (last is None or last.is_saved)


def _to_taint(workspace: Workspace, live: Incident) -> Taint | None:
    found = live.findings.having(Verdict.LOST, Verdict.AT_RISK)
    wanted = called_for(live.findings, live.evidence)
    lost = [item.address for item in found if item.address in wanted]
    workspace.say(messages.only_inferred([item.address for item in found if item.is_inferred]))
    if not lost or live.evidence.state is None:
        return None
    if not _was_saved(live):
        workspace.say(messages.not_tainted("the last run did not save its state, or could not lock it."))
        return None
    proven = may_replace_unasked(live.findings, live.timeline)
    if unproven := [address for address in lost if address not in proven]:
        workspace.say(messages.stopped(TfmendError(*messages.no_record_to_taint_by(unproven))))
    return Taint(tuple(filter(proven.__contains__, lost))) if len(unproven) < len(lost) else None
