"""The recovery loop. `resume`, the wizard, a retry, a script, `rewind` and --taint all go through it:

    read the live state -> clear what blocks -> decide what is lost -> plan -> compare with the approval -> ask -> apply
       ^                                                                                                              |
       +------------------ after a pause, or if the state was written in between ------------------------------------+

planning/planner.py alone decides what to replace and what to leave out, so no command can differ from another.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfmend.errors import TfmendError
from tfmend.failures.causes.classify import applies_nothing
from tfmend.incident.load import Incident
from tfmend.read.formats import FileKind, kind_of
from tfmend.recover.adoption.search import PlanFailedError
from tfmend.recover.planning import operations as ops
from tfmend.recover.planning.blockers import Activity, blocking
from tfmend.recover.planning.choices import Blocker
from tfmend.recover.planning.planner import has_work_left
from tfmend.recover.prompter import Prompter
from tfmend.recover.steps import apply, compare, invoke, plan, push, rewind, taint
from tfmend.recover.steps.after_a_kill import clear_what_a_kill_left, keep_timed_out_objects
from tfmend.recover.steps.job import Ending, Job, Outcome
from tfmend.recover.steps.lock import lock_in, probe_the_lock
from tfmend.recover.workspace import Workspace
from tfmend.report import messages
from tfmend.report.steps import too_many
from tfmend.runs.unlogged_applies import shows_work_of
from tfmend.system.engine import STDERR, write
from tfmend.system.root.folder import head_of
from tfmend.system.root.saved_plan import SavedPlan, saved_plan
from tfmend.system.store import SavedRun

MAX_RESTARTS = 3
"""How often to start again because somebody else wrote the state between tfmend's reading it and planning."""

_STEPS: dict[type[ops.Operation], Callable[[Workspace, Job, Any, Outcome], Outcome]] = {
    ops.PushState: push.push_unsaved_state,
    ops.Rewind: rewind.rewind,
    ops.Taint: taint.taint,
    ops.MakePlan: plan.plan_recovery,
    ops.ApplyRemotely: plan.leave_to_the_service,
    ops.Verify: compare.compare_with_approval,
    ops.CheckSavedPlan: compare.check_saved_plan,
    ops.ApplyPlan: apply.apply_recovery,
    ops.Invoke: invoke.invoke,
}
"""The function that carries out each kind of operation. The kinds that are not here are for a person to do."""
# These leftovers do not stop a retry. The engine itself stops at a lock that is still held, and the failed apply was
# about to delete the objects that it deposed.
_HARMLESS_TO_A_RETRY = frozenset({Blocker.LOCK, Blocker.DEPOSED})


def recover(workspace: Workspace, job: Job, live: Incident) -> Outcome:
    """Run the job's steps, with any retries and restarts, and return how the last pass ended."""
    return repeat_as_needed(workspace, job, _one_pass(workspace, job, live))


def repeat_as_needed(workspace: Workspace, job: Job, outcome: Outcome) -> Outcome:
    """Make further passes for as long as the last `outcome` calls for one. Every pass reads the state again."""
    restarts = 0
    while True:
        if _has_met_a_lock(workspace, job, outcome):
            job = replace(job, has_met_a_lock=True)
        elif outcome.ending in (Ending.PLAN_FAILED, Ending.APPLY_FAILED):
            if not _waited_for_a_retry(workspace, job, outcome):
                return outcome
            job = _as_a_retry(job, outcome)
        # A script's apply is a command of its own, so it cannot plan again if the engine calls its plan stale.
        elif outcome.ending is Ending.STATE_MOVED and not (outcome.code and job.plan_file):
            if (restarts := restarts + 1) > MAX_RESTARTS:
                raise TfmendError(*messages.state_keeps_moving())
            workspace.say(messages.state_moved())
            job = replace(job, takes_a_fresh_plan=False)
        elif _goes_on_after_a_fresh_plan(job, outcome):
            job = replace(job, takes_a_fresh_plan=False)
        else:
            return outcome
        again = _one_pass(workspace, job, workspace.read())
        outcome = replace(again, has_applied=again.has_applied or outcome.has_applied)


def _one_pass(workspace: Workspace, job: Job, live: Incident) -> Outcome:
    if job.clears_after_a_kill and not live.place.runs_remotely:
        try:
            workspace, job, live = clear_what_a_kill_left(workspace, job, live)
        except PlanFailedError as failed:
            write(STDERR, SavedRun(workspace.writer.scratch).logs[1].read_bytes())
            return Outcome(live).ended(Ending.PLAN_FAILED, 1, plan.failures_of(failed.run))
        live = keep_timed_out_objects(workspace, job, live)
    fresh = _fresh_plan(live) if job.takes_a_fresh_plan else None
    outcome = Outcome(live, fresh)
    for operation in _operations(job, live, fresh):
        if step := _STEPS.get(type(operation)):
            outcome = step(workspace, job, operation, outcome)
        if outcome.ending:
            break
    return outcome


def _operations(job: Job, live: Incident, fresh: SavedPlan | None) -> Sequence[ops.Operation]:
    """The operations of one pass: those that the job names, or the apply of a fresh plan, or the planner's choice."""
    if job.operations is not None:
        return job.operations
    if fresh:
        needs_variables = fresh.plan.has_ephemeral_variables or fresh.plan.engine.checks_variables_at_apply
        return ops.CheckSavedPlan(), ops.ApplyPlan(job.choices.variable_arguments if needs_variables else ())
    recovery = live.report(job.choices).recovery
    if recovery.has_too_many_flags:
        raise TfmendError(*too_many(recovery))
    return recovery.operations


def _fresh_plan(live: Incident) -> SavedPlan | None:
    """The plan that --plan names, if it is not stale and no apply of it has begun."""
    evidence, name = live.evidence, live.selection.plan
    its_applies = [
        apply for apply in evidence.applies if evidence.named_plan in (apply.plan.digest, apply.approved_digest)
    ]
    is_tried = any(apply.has_begun or apply in evidence.seen_finished for apply in its_applies)
    if not (name and its_applies and evidence.state) or is_tried or kind_of(head_of(Path(name))) is FileKind.JSON_PLAN:
        return None
    saved, state = saved_plan(name, live.engine), evidence.state
    # An encrypted plan hides its serial, so it counts as fresh if the state shows none of its work. If it is stale
    # all the same, the engine refuses it.
    is_fresh = (
        not shows_work_of(saved.plan, state) if saved.plan.serial is None else saved.plan.serial == (state.serial or 0)
    )
    return saved if is_fresh else None


def _goes_on_after_a_fresh_plan(job: Job, outcome: Outcome) -> bool:
    """Whether work is left although the named plan was applied cleanly.

    An example is a lost action, which no plan can hold, or a dependent that the plan's -target left out.
    """
    plan, live = outcome.saved.plan if outcome.saved else None, outcome.live
    if outcome.ending or plan is None or not job.takes_a_fresh_plan or plan.digest != live.evidence.named_plan:
        return False
    is_for_something_else = plan.destroys or plan.only_refreshes or plan.invoked_by_flag
    return not is_for_something_else and bool(job.choices.include or has_work_left(live.findings, None))


def _has_met_a_lock(workspace: Workspace, job: Job, outcome: Outcome) -> bool:
    """Whether the plan or the apply could not begin because of a lock that no evidence had shown."""
    if not job.clears_after_a_kill or job.has_met_a_lock:
        return False
    if outcome.ending is Ending.PLAN_FAILED:
        answer = probe_the_lock(workspace, outcome.live)
        return lock_in(outcome.live.with_lock_answer(answer)) is not None
    runs = outcome.live.evidence.runs if outcome.ending is Ending.APPLY_FAILED else []
    return bool(runs) and applies_nothing(runs[-1]) and lock_in(outcome.live) is not None


def _waited_for_a_retry(workspace: Workspace, job: Job, outcome: Outcome) -> bool:
    """Whether the failed plan or apply is to be tried again. If so, this returns after the pause."""
    if not job.retries.most:
        return False
    has_applied, leftovers = outcome.ending is Ending.APPLY_FAILED, outcome.live.findings.leftovers
    if has_applied and (blockers := blocking(leftovers, Activity.RECOVER, _HARMLESS_TO_A_RETRY)):
        workspace.say(messages.not_retried(blockers[0]))
        return False
    if not job.retries.wait_after(outcome.failures, workspace.say):
        return False
    workspace.say(messages.left_over([leftover for leftover in leftovers if leftover.address and has_applied]))
    return True


def _as_a_retry(job: Job, outcome: Outcome) -> Job:
    """The job for the next try. After a failed apply it asks nobody, so it must stay within that apply's approval."""
    choices = replace(job.choices, handled=job.choices.handled | _HARMLESS_TO_A_RETRY)
    if outcome.ending is Ending.PLAN_FAILED:
        return replace(job, choices=choices)
    return replace(job, choices=replace(choices, include=()), prompter=Prompter(), as_of=None)
