"""Holding a plan against what is lost and what was approved, before anyone is asked to apply it."""

from dataclasses import replace

from tfmend.core.findings import ToReplace
from tfmend.errors import StoppedError, TfmendError
from tfmend.incident.load import Incident
from tfmend.read.plan.plan import Coverage, Plan, Reason
from tfmend.recover.approval.verify import Verification, called_for, dropped, excluded, held_by, omitted, verify
from tfmend.recover.approval.work_left import never_made, work_left
from tfmend.recover.planning.operations import CheckSavedPlan, Verify
from tfmend.recover.planning.planner import invoking
from tfmend.recover.records import close_if_done
from tfmend.recover.steps.job import Ending, Job, Outcome, stop_at_an_unreadable_note
from tfmend.recover.steps.note import keep_note_true
from tfmend.recover.steps.old_values import old_values_of
from tfmend.recover.steps.plan import required_of
from tfmend.recover.workspace import Workspace
from tfmend.report import messages, updates
from tfmend.report.verification import not_compared, problem_lines, verification_lines
from tfmend.runs.approved import Approved, Record


def compare_with_approval(workspace: Workspace, job: Job, _: Verify, so_far: Outcome) -> Outcome:
    """Ends the recovery if the new plan has none of the approved work, and stops it if the plan has more."""
    assert so_far.saved
    live, plan = so_far.live, so_far.saved.plan
    result = verify(plan, live.evidence, live.findings, job.choices, strict=True, new_variables=True)
    if job.choices.finishes and not _has_work(live, job, result):
        return _finished(workspace, so_far, result)
    stop_unless_accepted(workspace, job, live, result)
    return so_far


def stop_unless_accepted(workspace: Workspace, job: Job, live: Incident, result: Verification) -> None:
    if job.prompter.accepts(result):
        workspace.say(() if job.prompter.is_a_person else not_compared(result))
        return
    if not job.prompter.shows_problems:
        shown = [found for found in result.problems if not (job.prompter.is_a_person and found.unapproved)]
        workspace.say(verification_lines("the new plan", result._replace(problems=shown), ()))
    raise StoppedError(*messages.outside_the_approval(live.place, Approved(live.timeline).record))


def _has_work(live: Incident, job: Job, result: Verification) -> bool:
    plan, findings = result.plan, live.findings
    if not all(problem.unapproved for problem in result.problems):
        return True  # something is wrong with the plan itself
    if any(invoking(findings, job.choices)) or work_left(plan, live.timeline):
        return True
    lost = {*(item.address for item in findings.to_hold), *(update.address for update in findings.unfinished_updates)}
    wanted = {*lost.difference(findings.left_alone, job.choices.exclude), *job.choices.include}
    if any(address in wanted or change.moved_from in wanted for address, change in plan.acting.items()):
        return True
    # Even an empty plan is worth applying after a failed update: it saves its refresh, and is kept as a fresh plan.
    return plan.is_empty and bool(findings.to_redo) and Approved(live.timeline).record is Record.CURRENT


def _finished(workspace: Workspace, so_far: Outcome, result: Verification) -> Outcome:
    live, plan = so_far.live, result.plan
    if live.selection.plan and result.other_variables and (unmade := never_made(plan, live.timeline)):
        raise StoppedError(*messages.not_planned_as_approved(unmade, result.other_variables))
    is_plain = plan.coverage is Coverage.WHOLE and all(c.reason is not Reason.REQUESTED for c in plan.acting.values())
    live = keep_note_true(workspace, live.with_next_plan(plan if is_plain else None))
    workspace.say(() if plan.is_empty else messages.only_other_changes())
    is_all_done = close_if_done(workspace.writer, live, is_finished=True)
    return replace(so_far, live=live, ending=Ending.NOTHING_LEFT, is_all_done=is_all_done)


def check_saved_plan(workspace: Workspace, job: Job, _: CheckSavedPlan, so_far: Outcome) -> Outcome:
    """Stops at a fresh plan that passes over a loss which tfmend could not make good after it. Shows it to a person."""
    assert so_far.saved
    live, saved = so_far.live, so_far.saved
    stop_at_an_unreadable_note(live)
    if found := list(excluded(saved.plan, job.choices)):
        workspace.say(problem_lines(saved.plan.source, found))
        raise StoppedError(saved.plan.source, "it goes against --exclude, so nothing was applied", "Plan again.")
    unfinished = {
        address: verdict
        for address, verdict in called_for(live.findings, live.evidence).items()
        if address not in job.choices.exclude
    }
    try:
        refuse_if_it_loses(workspace, job, live, saved.plan, unfinished, is_saved=True)
    except TfmendError as error:
        raise StoppedError(error.source, error.problem, error.next_step) from None
    if saved.plan.coverage is Coverage.WHOLE and live.findings.to_redo:
        judged = live.with_next_plan(saved.plan)
        lost = [update for update in judged.findings.to_redo if update.address not in job.choices.exclude]
        rewindable = old_values_of(judged, lost)[0]
        if stuck := [update.address for update in lost if update.address not in rewindable]:
            raise StoppedError(*updates.passed_over(saved.plan.source, stuck))
    if job.prompter.is_a_person:
        engine = workspace.engine.without_cli_args()
        colour = [flag for flag in job.apply_flags if flag == "-no-color"]
        engine.run(["show", *engine.early_variables(), *colour, str(saved.path.absolute())])
    return so_far


def refuse_if_it_loses(
    workspace: Workspace, job: Job, live: Incident | None, plan: Plan, unfinished: ToReplace, is_saved: bool
) -> None:
    name = plan.source if is_saved else "the new plan"
    if found := [*omitted(plan, held_by(plan, required_of(plan, unfinished, live, job.choices))), *dropped(plan)]:
        workspace.say(problem_lines(name, found))
        raise TfmendError(*messages.would_lose(name, is_saved))
