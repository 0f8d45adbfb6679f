"""What the note should say now: all that is open, and how far the approved plan got."""

from collections.abc import Iterator
from typing import Any, cast

import msgspec
from msgspec import Raw

from tfmend.diagnosis.model import LeftoverKind, Situation
from tfmend.evidence.note import NOTE, Note, NotedAction, NotedOrphan, NotedReplacement, NotedUpdate, as_output
from tfmend.recovery.policy import blocker_of
from tfmend.recovery.unasked import may_replace_unasked
from tfmend.timeline.approved import Approved, Record
from tfmend.timeline.build import Timeline
from tfmend.timeline.identity import generated_at
from tfmend.timeline.noted import id_digest, noted_steps
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.owed import Origin
from tfmend.verdicts.rules import Verdict
from tfmend.verdicts.updates import UpdateReason


def note_for(findings: Findings, timeline: Timeline) -> Note | None:
    """The note for the state as it is, still with the present serial. None if no record backs one.

    The note is proof on any machine, so it takes nothing that is only inferred, and calls `unknown` what tfmend
    would not act on unasked.
    """
    evidence, state, approved = timeline.evidence, timeline.state, Approved(timeline)
    earlier = None if evidence.note_is_a_copy else evidence.note
    if state.serial is None or (approved.record is Record.NONE and earlier is None):
        return None
    own, is_current = evidence.own_writes, approved.record is Record.CURRENT
    digests = (*(earlier.known_plans if earlier else ()), *(plan.digest for plan, run in evidence.attempts if run))
    note = Note(
        serial=state.serial,
        first_serial=own.first if own and own.cover(own.first, state) else state.serial,
        known_plans=tuple(filter(None, dict.fromkeys(digests))),
        replacements=tuple(_replacements(findings, timeline)),
        updates=tuple(_updates(findings, timeline, is_current or timeline.note_is_current)),
        actions=tuple(_actions(findings, timeline)),
        orphans=tuple(_orphans(findings)),
    )
    if is_current:
        return _with_the_plan(note, earlier, approved, timeline)
    if earlier and timeline.note_is_current and not any(map(timeline.came_after_the_note, timeline.attempts)):
        return _continuing(note, earlier)  # the files in hand are of another plan than the note's
    return note


def _with_the_plan(note: Note, earlier: Note | None, approved: Approved, timeline: Timeline) -> Note:
    digest = approved.digest
    continued = earlier if earlier and earlier.plan == digest else None
    tries = [attempt for attempt in timeline.attempts if attempt.has_begun and attempt.approved_digest == digest]
    new = [attempt for attempt in tries if not (continued and attempt.plan.digest in continued.known_plans)]
    if continued and not new:
        return _continuing(note, continued)
    began_in_sight = continued.has_every_step if continued else bool(new) and new[0].plan.digest == digest
    return msgspec.structs.replace(
        note,
        plan=digest,
        is_unfinished=bool(new) and not new[-1].ended_cleanly,
        steps=noted_steps(continued, [attempt.run for attempt in new if attempt.run]),
        has_every_step=began_in_sight and all(attempt.has_whole_log for attempt in new),
    )


def _continuing(note: Note, earlier: Note) -> Note:
    return msgspec.structs.replace(
        note,
        plan=earlier.plan,
        is_unfinished=earlier.is_unfinished,
        steps=earlier.steps,
        has_every_step=earlier.has_every_step,
    )


def _replacements(findings: Findings, timeline: Timeline) -> Iterator[NotedReplacement]:
    state, proven = timeline.state, may_replace_unasked(findings, timeline)
    for item in findings.owed:
        if item.is_inferred or item.debt.origin is Origin.TRIPWIRE:  # a tripwire is in the state already
            continue
        verdict = item.verdict if item.address in proven or item.verdict is Verdict.PENDING else Verdict.UNKNOWN
        id_ = id_digest(state, item.address)
        # A later plan's -replace may have been for a trigger's sake.
        origin = Origin.TRIGGERED if item.debt.origin is Origin.REQUESTED and item.triggers else item.debt.origin
        yield NotedReplacement(
            item.address,
            cast(Any, verdict.value),
            cast(Any, origin.name.lower()),
            item.triggers,
            id_,
            id_is_generated=bool(id_) and generated_at(state, item.address, timeline.evidence.config) == ("id",),
            trigger_is_unchanged=item.may_lapse,
        )


def _updates(findings: Findings, timeline: Timeline, is_current: bool) -> Iterator[NotedUpdate]:
    for update in findings.owed_updates:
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
        if action.verdict.needs_attention and not (action.attempt is None and timeline.evidence.note_is_a_copy):
            yield NotedAction(action.invocation, action.callee, cast(Any, action.verdict.value))


def _orphans(findings: Findings) -> Iterator[NotedOrphan]:
    for leftover in findings.leftovers:
        is_open = blocker_of(leftover) or leftover.situation is Situation.MAYBE_CREATED_TWICE
        if leftover.kind is LeftoverKind.ORPHAN and leftover.address and is_open:
            yield NotedOrphan(leftover.address, cast(Any, leftover.situation.name.lower()))


def with_note(state: bytes, note: Note | None) -> bytes:
    """A raw state with that note, or with none, and the next serial. Every other byte of its values stays."""
    document = msgspec.json.decode(state, type=dict[str, Raw])
    outputs: dict[str, Any] = msgspec.json.decode(document.get("outputs", b"{}"), type=dict[str, Raw] | None) or {}
    outputs.pop(NOTE, None)
    serial = msgspec.json.decode(document["serial"], type=int) + 1
    return msgspec.json.encode(
        document | {"serial": serial, "outputs": outputs | ({NOTE: as_output(note)} if note else {})}
    )
