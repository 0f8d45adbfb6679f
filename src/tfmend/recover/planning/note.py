"""What the note should say now: all that is open, and how far the approved plan got."""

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
    """The note for the state as it is, still with the present serial. None if no record backs one.

    The note is proof on any machine, so it takes nothing that is only inferred, and calls `unknown` what tfmend
    would not act on unasked.
    """
    evidence, state, approved = timeline.evidence, timeline.state, Approved(timeline)
    earlier = None if evidence.note_is_a_copy else evidence.note
    if state.serial is None or (approved.record is Record.NONE and earlier is None):
        return None
    own, is_current = evidence.own_writes, approved.record is Record.CURRENT
    digests = (*(earlier.known_plans if earlier else ()), *(plan.digest for plan, run in evidence.applies if run))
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
    if earlier and timeline.note_is_current and not any(map(timeline.came_after_the_note, timeline.applies)):
        return _continuing(note, earlier)  # the files in hand are of another plan than the note's
    return note


def _with_the_plan(note: Note, earlier: Note | None, approved: Approved, timeline: Timeline) -> Note:
    digest = approved.digest
    continued = earlier if earlier and earlier.plan == digest else None
    tries = [apply for apply in timeline.applies if apply.has_begun and apply.approved_digest == digest]
    new = [apply for apply in tries if not (continued and apply.plan.digest in continued.known_plans)]
    if continued and not new:
        return _continuing(note, continued)
    began_in_sight = continued.has_every_step if continued else bool(new) and new[0].plan.digest == digest
    return msgspec.structs.replace(
        note,
        plan=digest,
        is_unfinished=bool(new) and not new[-1].ended_cleanly,
        steps=noted_steps(continued, [apply.run for apply in new if apply.run]),
        has_every_step=began_in_sight and all(apply.has_whole_log for apply in new),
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
    for item in findings.unfinished_replacements:
        if item.is_inferred or item.expected.origin is Origin.TRIPWIRE:  # a tripwire is in the state already
            continue
        verdict = item.verdict if item.address in proven or item.verdict is Verdict.PENDING else Verdict.UNKNOWN
        id_ = id_digest(state, item.address)
        # A later plan's -replace may have been for a trigger's sake.
        origin = (
            Origin.TRIGGERED if item.expected.origin is Origin.REQUESTED and item.triggers else item.expected.origin
        )
        yield NotedReplacement(
            item.address,
            cast(Any, verdict.value),
            cast(Any, origin.name.lower()),
            item.triggers,
            id_,
            id_is_generated=bool(id_) and generated_at(state, item.address, timeline.evidence.config) == ("id",),
            trigger_is_unchanged=item.trigger_may_be_unchanged,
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


def with_note(state: bytes, note: Note | None) -> bytes:
    """A raw state with that note, or with none, and the next serial. Every other byte of its values stays."""
    document = msgspec.json.decode(state, type=dict[str, Raw])
    outputs: dict[str, Any] = msgspec.json.decode(document.get("outputs", b"{}"), type=dict[str, Raw] | None) or {}
    outputs.pop(NOTE, None)
    serial = msgspec.json.decode(document["serial"], type=int) + 1
    return msgspec.json.encode(
        document | {"serial": serial, "outputs": outputs | ({NOTE: as_output(note)} if note else {})}
    )
