"""The rewind step: putting the old values of failed updates back in the state, so that a plan makes them again.

A provider can save an update's new values although the update failed. If a refresh cannot read the real values, as with
a password, no later plan shows that update.
"""

from dataclasses import replace

from tfmend.core.updates import Update
from tfmend.core.verdicts import Verdict
from tfmend.errors import StoppedError, TfmendError
from tfmend.incident.load import Incident
from tfmend.read.address import Address
from tfmend.read.plan.plan import Plan
from tfmend.recover.approval.verify import verify
from tfmend.recover.hidden_plan import make_hidden_plan, plain_plan, with_variables
from tfmend.recover.planning.blockers import Activity
from tfmend.recover.planning.operations import Rewind
from tfmend.recover.planning.rewinding import OldValues, rewound
from tfmend.recover.planning.variables import approved_plan
from tfmend.recover.steps.compare import stop_unless_accepted
from tfmend.recover.steps.job import Ending, Job, Outcome, stop_if_blocked
from tfmend.recover.steps.note import keep_note_true
from tfmend.recover.steps.old_values import old_values_of
from tfmend.recover.steps.plan import failures_of
from tfmend.recover.steps.push import back_up, push_edited_state
from tfmend.recover.workspace import Workspace
from tfmend.report import messages, updates
from tfmend.runs.approved import Approved, Record
from tfmend.system.engine import STDERR, write
from tfmend.system.signals import uninterrupted
from tfmend.system.store import SavedRun


def rewind(workspace: Workspace, job: Job, operation: Rewind, so_far: Outcome) -> Outcome:
    """Ask, back up the state, and push it with the old values of those updates that still need them."""
    live = so_far.live
    if not (due := _to_rewind(live, job, operation)):
        return so_far
    stop_if_blocked(live, Activity.REWIND, job.choices)
    if job.choices.finishes:
        so_far = _look_ahead(workspace, job, operation, so_far)
        if so_far.ending:
            return so_far
    elif any(update.verdict is Verdict.AT_RISK for update in due):
        # A plain plan shows whether these updates are really lost. If planning fails, they are rewound all the same,
        # which is safe, since a refresh corrects each value that it can read.
        so_far = replace(so_far, live=live.with_next_plan(plain_plan(workspace, live, operation.arguments)))
    objects, blocked = old_values_of(so_far.live, _to_rewind(so_far.live, job, operation))
    workspace.say(line for address, why in blocked.items() for line in updates.not_rewound(address, why))
    if not objects:
        return replace(so_far, live=live) if job.choices.finishes else so_far
    workspace.say(updates.to_rewind({address: old.names for address, old in objects.items()}))
    job.prompter.ask(Rewind(tuple(objects)), live)
    with uninterrupted() as signals:
        so_far = replace(so_far, live=keep_note_true(workspace, _push(workspace, live, objects)))
    return so_far.ended(Ending.INTERRUPTED, 1) if signals else so_far


def _to_rewind(live: Incident, job: Job, operation: Rewind) -> list[Update]:
    """The failed updates that the operation names and that can still be rewound."""
    named, findings = set(operation.addresses), live.findings
    candidates = [
        *findings.to_redo,
        *(update for update in findings.updates if update.address in job.choices.include_updates),
    ]
    return [
        update
        for update in candidates
        if update.can_rewind and not named.isdisjoint((update.address, update.planned_address))
    ]


def _look_ahead(workspace: Workspace, job: Job, operation: Rewind, so_far: Outcome) -> Outcome:
    """Make a hidden plan first, and stop unless the update can be applied right after the rewind.

    Old values must not be left in the state: if the change were then rolled back, a plan would see nothing to do.
    """
    live, engine, scratch = so_far.live, workspace.engine, workspace.writer.scratch
    flags = with_variables(engine, scratch, live, operation.arguments, approved_plan(live.evidence))
    plan = make_hidden_plan(engine, scratch, (*workspace.state_flag, *flags))
    if not isinstance(plan, Plan):
        write(STDERR, SavedRun(scratch).logs[1].read_bytes())
        return so_far.ended(Ending.PLAN_FAILED, 1, failures_of(plan))
    judged = live.with_next_plan(plan)
    if (due := _to_rewind(judged, job, operation)) and not job.prompter.is_a_person:
        approved = Approved(live.timeline)
        if not (approved.record is Record.CURRENT or live.timeline.note_is_current):
            raise StoppedError(*updates.no_record_to_rewind_by([update.address for update in due]))
        result = verify(plan, live.evidence, live.findings, job.choices, strict=True, new_variables=True)
        outside = [problem for problem in result.problems if problem.unapproved]
        # This plan is not targeted, so after a targeted apply it would be refused for all that -target held back.
        if not any(apply.is_targeted for apply in approved.applies[-1:]):
            stop_unless_accepted(workspace, job, live, result._replace(problems=outside))
    return replace(so_far, live=judged)


def _push(workspace: Workspace, live: Incident, objects: dict[Address, OldValues]) -> Incident:
    state, writer = live.timeline.state, workspace.writer
    if workspace.selection.state:
        raise TfmendError(
            "-state", "it names a file that `state push` cannot write, so nothing was rewound", "Use a backend."
        )
    backup = back_up(workspace, state, writer.records(state.lineage).rewind_backup)
    try:
        push_edited_state(workspace, rewound(state.raw, objects))
    except TfmendError as error:
        raise TfmendError(*messages.not_pushed_back(error)) from None
    after = workspace.pull()
    writer.wrote(state.serial, after)
    writer.record_rewound({address: old.names for address, old in objects.items()}, after)
    workspace.say(updates.rewound(list(objects), backup))
    return workspace.read(after)
