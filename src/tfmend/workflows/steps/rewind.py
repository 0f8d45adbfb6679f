"""Rewinding failed updates: a private backup, and a push of the state with their old values put back."""

from dataclasses import replace

from tfmend.address import Address
from tfmend.engine.output import STDERR, write
from tfmend.engine.signals import uninterrupted
from tfmend.errors import StoppedError, TfmendError
from tfmend.evidence.plan.model import Plan
from tfmend.recovery.operations import Rewind
from tfmend.recovery.policy import Activity
from tfmend.recovery.rewinding import OldValues, rewound
from tfmend.recovery.variables import approved_plan
from tfmend.recovery.verification import verify
from tfmend.report import updates as words
from tfmend.sources.store import KeptRun
from tfmend.timeline.approved import Approved, Record
from tfmend.verdicts.rules import Verdict
from tfmend.verdicts.updates import Update
from tfmend.workflows.incident import Incident
from tfmend.workflows.old_values import old_values_of
from tfmend.workflows.steps.compare import stop_unless_accepted
from tfmend.workflows.steps.job import Ending, Job, Outcome, stop_if_blocked
from tfmend.workflows.steps.note import keep_note_true
from tfmend.workflows.steps.plan import failures_of
from tfmend.workflows.steps.push import back_up, push_edited_state
from tfmend.workflows.unseen_plan import plain_plan, plan_unseen
from tfmend.workflows.variables import with_variables
from tfmend.workflows.workspace import Workspace


def rewind(workspace: Workspace, job: Job, operation: Rewind, so_far: Outcome) -> Outcome:
    live = so_far.live
    if not (due := _due(live, job, operation)):
        return so_far
    stop_if_blocked(live, Activity.REWIND, job.choices)
    if job.choices.finishes:
        so_far = _look_ahead(workspace, job, operation, so_far)
        if so_far.ending:
            return so_far
    elif any(update.verdict is Verdict.AT_RISK for update in due):
        # If the plan fails, they are rewound as asked: a refresh corrects each value that it can read.
        so_far = replace(so_far, live=live.with_next_plan(plain_plan(workspace, live, operation.arguments)))
    objects, hindered = old_values_of(so_far.live, _due(so_far.live, job, operation))
    workspace.say(line for address, why in hindered.items() for line in words.not_rewound(address, why))
    if not objects:
        return replace(so_far, live=live) if job.choices.finishes else so_far
    workspace.say(words.to_rewind({address: old.names for address, old in objects.items()}))
    job.prompter.ask(Rewind(tuple(objects)), live)
    with uninterrupted() as signals:
        so_far = replace(so_far, live=keep_note_true(workspace, _push(workspace, live, objects)))
    return so_far.ended(Ending.INTERRUPTED, 1) if signals else so_far


def _due(live: Incident, job: Job, operation: Rewind) -> list[Update]:
    named, findings = set(operation.addresses), live.findings
    updates = [
        *findings.to_redo,
        *(update for update in findings.updates if update.address in job.choices.include_updates),
    ]
    return [
        update
        for update in updates
        if update.can_rewind and not named.isdisjoint((update.address, update.planned_address))
    ]


def _look_ahead(workspace: Workspace, job: Job, operation: Rewind, so_far: Outcome) -> Outcome:
    """Rewind only if the update can follow at once. Old values left in the state would hide a rollback from a plan."""
    live, engine, scratch = so_far.live, workspace.engine, workspace.writer.scratch
    flags = with_variables(engine, scratch, live, operation.arguments, approved_plan(live.evidence))
    plan = plan_unseen(engine, scratch, (*workspace.state_flag, *flags))
    if not isinstance(plan, Plan):
        write(STDERR, KeptRun(scratch).logs[1].read_bytes())
        return so_far.ended(Ending.PLAN_FAILED, 1, failures_of(plan))
    judged = live.with_next_plan(plan)
    if (due := _due(judged, job, operation)) and not job.prompter.is_a_person:
        approved = Approved(live.timeline)
        if not (approved.record is Record.CURRENT or live.timeline.note_is_current):
            raise StoppedError(*words.no_record_to_rewind_by([update.address for update in due]))
        result = verify(plan, live.evidence, live.findings, job.choices, strict=True, new_variables=True)
        outside = [objection for objection in result.objections if objection.departure]
        if not any(attempt.is_targeted for attempt in approved.attempts[-1:]):  # a plain plan has what that held back
            stop_unless_accepted(workspace, job, live, result._replace(objections=outside))
    return replace(so_far, live=judged)


def _push(workspace: Workspace, live: Incident, objects: dict[Address, OldValues]) -> Incident:
    state, writer = live.timeline.state, workspace.writer
    if workspace.selection.state:
        raise TfmendError("-state", "`state push` cannot write that file, so it was not rewound", "Use a backend.")
    backup = back_up(workspace, state, writer.ledger(state.lineage).rewind_backup)
    try:
        push_edited_state(workspace, rewound(state.raw, objects))
    except TfmendError as error:
        step = "Someone may hold its lock, or have written it meanwhile. Run this again."
        raise TfmendError("the state", f"it was not rewound: `state push` failed ({error.problem})", step) from None
    after = workspace.pull()
    writer.wrote(state.serial, after)
    writer.note_rewound({address: old.names for address, old in objects.items()}, after)
    workspace.say(words.rewound(list(objects), backup))
    return workspace.read(after)
