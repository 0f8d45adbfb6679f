"""The check before an apply: comparing a plan with what is lost and what was approved. approval/ has the rules."""

from dataclasses import replace

from tfmend.core.findings import ToReplace
from tfmend.errors import StoppedError, TfmendError
from tfmend.incident.load import Incident
from tfmend.read.plan.plan import Coverage, Plan, Reason
from tfmend.recover.approval.verify import (
    Verification,
    called_for,
    dropped_replacements,
    in_scope_of,
    omitted_replacements,
    replaced_despite_exclude,
    verify,
)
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
    """End the recovery if the new plan has none of the approved work. Otherwise stop it unless the plan is accepted."""
    assert so_far.saved
    live, plan = so_far.live, so_far.saved.plan
    result = verify(plan, live.evidence, live.findings, job.choices, strict=True, new_variables=True)
    if job.choices.finishes and not _has_work(live, job, result):
        return _end_as_finished(workspace, so_far, result)
    stop_unless_accepted(workspace, job, live, result)
    return so_far


def stop_unless_accepted(workspace: Workspace, job: Job, live: Incident, result: Verification) -> None:
    """Print the plan's problems and raise StoppedError, unless the prompter accepts the plan.

    This is where --auto-approve refuses a plan that is outside the approval.
    """
    if job.prompter.accepts(result):
        workspace.say(() if job.prompter.is_a_person else not_compared(result))
        return
    if not job.prompter.shows_problems:
        shown = [problem for problem in result.problems if not (job.prompter.is_a_person and problem.unapproved)]
        workspace.say(verification_lines("the new plan", result._replace(problems=shown), ()))
    raise StoppedError(*messages.outside_the_approval(live.place, Approved(live.timeline).record))


def _has_work(live: Incident, job: Job, result: Verification) -> bool:
    """Whether the recovery must go on with this plan, rather than end with nothing left to do."""
    plan, findings = result.plan, live.findings
    if not all(problem.unapproved for problem in result.problems):
        return True  # something is wrong with the plan itself
    if any(invoking(findings, job.choices)) or work_left(plan, live.timeline):
        return True
    lost = {
        *(item.address for item in findings.required_replacements),
        *(update.address for update in findings.unfinished_updates),
    }
    wanted = {*lost.difference(findings.left_alone, job.choices.exclude), *job.choices.include}
    if any(address in wanted or change.moved_from in wanted for address, change in plan.acting.items()):
        return True
    # After a failed update, even an empty plan is worth applying. The apply saves the refresh, and the store then has
    # a plan from after the failure to judge the update by. That ends a rewound update which had taken effect after all.
    is_recorded = Approved(live.timeline).record is Record.CURRENT or live.timeline.note_is_current
    return plan.is_empty and bool(findings.unfinished_updates) and is_recorded


def _end_as_finished(workspace: Workspace, so_far: Outcome, result: Verification) -> Outcome:
    """End a recovery whose new plan has none of the approved work, unless other variable values may be hiding some."""
    live, plan = so_far.live, result.plan
    if live.selection.plan and result.other_variables and (unmade := never_made(plan, live.timeline)):
        raise StoppedError(*messages.not_planned_as_approved(unmade, result.other_variables))
    is_plain = plan.coverage is Coverage.WHOLE and all(
        change.reason is not Reason.REQUESTED for change in plan.acting.values()
    )
    live = keep_note_true(workspace, live.with_next_plan(plan if is_plain else None))
    workspace.say(() if plan.is_empty else messages.only_other_changes())
    is_all_done = close_if_done(workspace.writer, live, is_finished=True)
    return replace(so_far, live=live, ending=Ending.NOTHING_LEFT, is_all_done=is_all_done)


def check_saved_plan(workspace: Workspace, job: Job, _: CheckSavedPlan, so_far: Outcome) -> Outcome:
    """Check a fresh plan that --plan names, and show it if a person will be asked.

    Stops if the plan goes against --exclude, leaves out a lost replacement, or leaves out a failed update that tfmend
    could not rewind afterwards.
    """
    assert so_far.saved
    live, saved = so_far.live, so_far.saved
    stop_at_an_unreadable_note(live)
    if problems := list(replaced_despite_exclude(saved.plan, job.choices)):
        workspace.say(problem_lines(saved.plan.source, problems))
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
    workspace: Workspace, job: Job, live: Incident | None, plan: Plan, to_replace: ToReplace, is_saved: bool
) -> None:
    """Raise an error if the plan leaves out a replacement that it must hold, or if the engine dropped one from it."""
    name = plan.source if is_saved else "the new plan"
    if problems := [
        *omitted_replacements(plan, in_scope_of(plan, required_of(plan, to_replace, live, job.choices))),
        *dropped_replacements(plan),
    ]:
        workspace.say(problem_lines(name, problems))
        raise TfmendError(*messages.would_lose(name, is_saved))
