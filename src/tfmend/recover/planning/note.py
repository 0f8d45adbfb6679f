"""What the note in the state should say: all work that is still open, and how far the approved plan got.

read/note.py defines the note, and steps/note.py pushes it.
"""

from collections.abc import Iterator
from typing import Any, cast

import msgspec
from msgspec import Raw

from tfmend.core.expected import Origin
from tfmend.core.findings import Findings
from tfmend.core.updates import UpdateReason
from tfmend.core.verdicts import Verdict
from tfmend.failures.kinds import LeftoverKind, Situation
from tfmend.read.note import NOTE, Note, NotedAction, NotedOrphan, NotedReplacement, NotedUpdate, as_output
from tfmend.recover.planning.blockers import blocker_of
from tfmend.recover.planning.still_lost import may_replace_unasked
from tfmend.runs.approved import Approved, Record
from tfmend.runs.identity import generated_at
from tfmend.runs.note import id_digest, noted_steps
from tfmend.runs.timeline import Timeline


def note_for(findings: Findings, timeline: Timeline) -> Note | None:
    """The note for the present state, with that state's serial. None if no record or earlier note backs one.

    Other machines take the note as proof. So it leaves out the losses that are only inferred, and gives the verdict
    `unknown` to work that tfmend would not do without asking.
    """
    evidence, state, approved = timeline.evidence, timeline.state, Approved(timeline)
    earlier = None if evidence.note_is_a_copy else evidence.note
    if state.serial is None or (approved.record is Record.NONE and earlier is None):
        return None
    own_writes, is_current = evidence.own_writes, approved.record is Record.CURRENT
    digests = (*(earlier.known_plans if earlier else ()), *(plan.digest for plan, run in evidence.applies if run))
    note = Note(
        serial=state.serial,
        first_serial=own_writes.first if own_writes and own_writes.cover(own_writes.first, state) else state.serial,
        known_plans=tuple(filter(None, dict.fromkeys(digests))),
        replacements=tuple(_replacements(findings, timeline)),
        updates=tuple(_updates(findings, timeline, is_current or timeline.note_is_current)),
        actions=tuple(_actions(findings, timeline)),
        orphans=tuple(_orphans(findings)),
        timed_out=tuple(findings.timed_out),
    )
    if is_current:
        return _with_the_plan(note, earlier, approved, timeline)
    if earlier and timeline.note_is_current and not any(map(timeline.came_after_the_note, timeline.applies)):
        return _continuing(note, earlier)  # the plan and log that were read are not those of the note's plan
    return note


def with_note(state: bytes, note: Note | None) -> bytes:
    """The raw state with this note, or with no note, and with the next serial. Every other value stays as it was."""
    document = msgspec.json.decode(state, type=dict[str, Raw])
    outputs: dict[str, Any] = msgspec.json.decode(document.get("outputs", b"{}"), type=dict[str, Raw] | None) or {}
    outputs.pop(NOTE, None)
    serial = msgspec.json.decode(document["serial"], type=int) + 1
    return msgspec.json.encode(
        document | {"serial": serial, "outputs": outputs | ({NOTE: as_output(note)} if note else {})}
    )


def _with_the_plan(note: Note, earlier: Note | None, approved: Approved, timeline: Timeline) -> Note:
    """The note with the approved plan's digest, and with the steps that the applies of that plan began and finished."""
    digest = approved.digest
    continued = earlier if earlier and earlier.plan == digest else None
    tries = [apply for apply in timeline.applies if apply.has_begun and apply.approved_digest == digest]
    new = [apply for apply in tries if not (continued and apply.plan.digest in continued.known_plans)]
    if continued and not new:
        return _continuing(note, continued)
    is_logged_from_the_start = continued.has_every_step if continued else bool(new) and new[0].plan.digest == digest
    return msgspec.structs.replace(
        note,
        plan=digest,
        is_unfinished=bool(new) and not new[-1].ended_cleanly,
        steps=noted_steps(continued, new, timeline.state),
        has_every_step=is_logged_from_the_start and all(apply.has_whole_log for apply in new),
    )


def _continuing(note: Note, earlier: Note) -> Note:
    """The note with the earlier note's plan and steps, for when no apply has added to those."""
    return msgspec.structs.replace(
        note,
        plan=earlier.plan,
        is_unfinished=earlier.is_unfinished,
        steps=earlier.steps,
        has_every_step=earlier.has_every_step,
    )


def _replacements(findings: Findings, timeline: Timeline) -> Iterator[NotedReplacement]:
    state, proven = timeline.state, may_replace_unasked(findings, timeline)
    for lost in findings.unfinished_replacements:
        if lost.is_inferred or lost.expected.origin is Origin.TRIPWIRE:  # a tripwire is in the state already
            continue
        verdict = lost.verdict if lost.address in proven or lost.verdict is Verdict.PENDING else Verdict.UNKNOWN
        id_ = id_digest(state, lost.address)
        # A -replace of an instance whose trigger fired may have been a recovery's, so it is noted as triggered.
        origin = (
            Origin.TRIGGERED if lost.expected.origin is Origin.REQUESTED and lost.triggers else lost.expected.origin
        )
        yield NotedReplacement(
            lost.address,
            cast(Any, verdict.value),
            cast(Any, origin.name.lower()),
            lost.triggers,
            id_,
            id_is_generated=bool(id_) and generated_at(state, lost.address, timeline.evidence.config) == ("id",),
            trigger_is_unchanged=lost.trigger_may_be_unchanged,
        )


def _updates(findings: Findings, timeline: Timeline, is_current: bool) -> Iterator[NotedUpdate]:
    for update in findings.unfinished_updates:
        if update.failed is None and timeline.evidence.note_is_a_copy:
            continue
        verdict = update.verdict if is_current or update.verdict is Verdict.PENDING else Verdict.UNKNOWN
        yield NotedUpdate(
            update.address,
            cast(Any, verdict.value),
            update.attributes,
            id_digest(timeline.state, update.address),
            update.was_refused,
            is_rewound=update.reason is UpdateReason.REWOUND,
        )


def _actions(findings: Findings, timeline: Timeline) -> Iterator[NotedAction]:
    for action in findings.actions:
        if action.verdict.needs_attention and not (action.apply is None and timeline.evidence.note_is_a_copy):
            yield NotedAction(action.invocation, action.action_call, cast(Any, action.verdict.value))


def _orphans(findings: Findings) -> Iterator[NotedOrphan]:
    for leftover in findings.leftovers:
        is_open = blocker_of(leftover) or leftover.situation is Situation.MAYBE_CREATED_TWICE
        if leftover.kind is LeftoverKind.ORPHAN and leftover.address and is_open:
            yield NotedOrphan(leftover.address, cast(Any, leftover.situation.name.lower()))
