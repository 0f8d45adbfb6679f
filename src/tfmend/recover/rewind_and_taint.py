"""Editing the state so that a plain plan brings lost work back: `tfmend rewind`, and the flags --rewind and --taint.

A rewind puts back the old values of an update that failed but was saved. A taint marks an instance whose replacement
was lost. Neither asks a person.
"""

from tfmend.core.findings import Findings
from tfmend.core.verdicts import Verdict
from tfmend.errors import MUST_ACT, TfmendError
from tfmend.failures.kinds import Situation
from tfmend.incident.load import Incident, load_live
from tfmend.recover.approval.verify import called_for
from tfmend.recover.hidden_plan import plain_plan
from tfmend.recover.loop import recover
from tfmend.recover.planning.blockers import Activity, blocking
from tfmend.recover.planning.choices import Choices
from tfmend.recover.planning.operations import Taint
from tfmend.recover.planning.planner import rewinding
from tfmend.recover.planning.still_lost import may_replace_unasked
from tfmend.recover.records import follow
from tfmend.recover.steps.job import Job
from tfmend.recover.steps.lock import probe_the_lock
from tfmend.recover.steps.note import update_note
from tfmend.recover.workspace import Say, Workspace, opened
from tfmend.report import messages, updates
from tfmend.system.root.selection import Selection


def rewind_updates(selection: Selection, choices: Choices, say: Say) -> int:
    """`tfmend rewind`. Returns 0 if a plain plan will now make every failed update that is not excluded."""
    live = load_live(selection, choices)
    with opened(live, say) as workspace:
        live = workspace.read() if follow(workspace.writer, live) else live
        outcome = recover(workspace, Job(choices, operations=list(rewinding(live.findings, choices))), live)
    after = outcome.live.findings
    included = (
        update
        for update in after.updates
        if update.address in choices.include_updates and update.verdict.needs_attention
    )
    left = [update for update in (*after.to_redo, *included) if update.address not in choices.exclude]
    has_rewound = outcome.live.timeline.state.serial != live.timeline.state.serial
    say(updates.still_lost(left, has_tried=True) if left or has_rewound else messages.nothing_to_do())
    return MUST_ACT if left else outcome.code


def is_worth_writing(findings: Findings, rewind: bool, taint: bool) -> bool:
    """Whether --rewind or --taint was given, and `write_losses` may have something to do."""
    may_be_locked = any(leftover.situation is Situation.LOCK_MAY_BE_HELD for leftover in findings.leftovers)
    verdicts = (
        *(item.verdict for item in findings.replacements),
        *(item.verdict for item in findings.updates),
        *(item.verdict for item in findings.actions),
    )
    return (rewind or taint) and (may_be_locked or any(verdict.needs_attention for verdict in verdicts))


def write_losses(workspace: Workspace, live: Incident, choices: Choices, rewind: bool, taint: bool) -> Incident:
    """Carry out --rewind and --taint, and write into the note whatever is still lost. Returns the incident afterwards.

    A failed rewind or taint is printed and not raised, so that the caller can still give its report.
    """
    try:
        if any(leftover.situation is Situation.LOCK_MAY_BE_HELD for leftover in live.findings.leftovers):
            live = live.with_lock_answer(probe_the_lock(workspace, live))
        if rewind:
            before, job = live, Job(choices, operations=list(rewinding(live.findings, choices)))
            live = recover(workspace, job, live).live
            has_rewound = live.evidence.state is not before.evidence.state
            # A rewound update fires its triggers again, so a plan may now show that their dependents are not lost.
            if has_rewound and live.findings.having(Verdict.AT_RISK) and not taint:
                live = live.with_next_plan(plain_plan(workspace, live, ()))
        if taint and (proven := _to_taint(workspace, live)):
            live = recover(workspace, Job(choices, operations=[proven]), live).live
    except TfmendError as error:
        workspace.say(messages.could_not_write(error))
    if _state_is_saved_and_unlocked(live) and (
        pushed := update_note(workspace, live)
    ):  # for what no rewind or taint covers
        return workspace.read(pushed).with_next_plan(live.evidence.next_plan)
    return live


def _state_is_saved_and_unlocked(live: Incident) -> bool:
    last = next((apply for apply in reversed(live.evidence.applies) if apply.run), None)
    return not blocking(live.findings.leftovers, Activity.TAINT) and (last is None or last.is_saved)


def _to_taint(workspace: Workspace, live: Incident) -> Taint | None:
    """The operation that taints the proven losses, or None if there are none. Prints why the others are left alone."""
    candidates = live.findings.having(Verdict.LOST, Verdict.AT_RISK)
    wanted = called_for(live.findings, live.evidence)
    lost = [item.address for item in candidates if item.address in wanted]
    workspace.say(messages.only_inferred([item.address for item in candidates if item.is_inferred]))
    if not lost or live.evidence.state is None:
        return None
    if not _state_is_saved_and_unlocked(live):
        workspace.say(messages.not_tainted("the last run did not save its state, or could not lock it."))
        return None
    proven = may_replace_unasked(live.findings, live.timeline)
    if unproven := [address for address in lost if address not in proven]:
        workspace.say(messages.stopped(TfmendError(*messages.no_record_to_taint_by(unproven))))
    return Taint(tuple(filter(proven.__contains__, lost))) if len(unproven) < len(lost) else None
