"""What the wizard shows before its first question, and after its last."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tfmend.failures.kinds import LeftoverKind, Situation
from tfmend.read.address import Address
from tfmend.recover.planning.choices import Blocker
from tfmend.recover.planning.operations import ByHand, Operation, PushState, RunContext
from tfmend.report import typed
from tfmend.report.lines import Line, more, note, paragraph, sections
from tfmend.report.phrases import MAX_FLAGS
from tfmend.report.report import Report
from tfmend.report.text import findings_and_blockers, on_one_screen
from tfmend.text import some_of

CLEARED_BY_THE_RECOVERY = (Blocker.LOCK, Blocker.ORPHANS)
_CHECKED_BY_THE_RECOVERY = (Situation.LOCK_MAY_BE_HELD, Situation.MAY_HAVE_BEGUN)
_TOPICS = {
    LeftoverKind.LOCK: "the state's lock",
    LeftoverKind.UNSAVED_STATE: "the unsaved state",
    LeftoverKind.ORPHAN: "any object outside the state",
}


def opening_screen(report: Report) -> Iterator[Line]:
    """The one-screen report, without the command to type, and without the steps that the wizard takes itself."""
    operations = report.recovery.operations
    own = [step for step in operations if isinstance(step, ByHand | PushState) and _is_the_wizards(step, report)]
    topics = dict.fromkeys(_TOPICS.get(step.leftover.kind, str(step.leftover.address)) for step in own)
    to_come = [paragraph(f"Before it plans, the wizard checks {some_of(list(topics))}.")] if topics else []
    by_hand: tuple[Operation, ...] = tuple(step for step in operations if step not in own)
    shown = replace(report, recovery=replace(report.recovery, operations=by_hand))
    return on_one_screen(
        lambda limit: sections(
            findings_and_blockers(shown, limit),
            [*map(note, report.notes[:limit]), *more(len(report.notes) - limit, "note")],
            to_come,
        )
    )


def what_stays(addresses: Sequence[Address], place: RunContext) -> Iterator[Line]:
    """What follows from not replacing these instances, and the command that accepts them as they are."""
    if not addresses:
        return
    stays, it, is_ = ("stays", "it", "is") if len(addresses) == 1 else ("stay", "they", "are")
    yield Line()
    yield paragraph(
        f"{some_of(addresses)} {stays} as {it} {is_}, and tfmend will go on reporting that. "
        f"If {it} {is_} fine like this, run:",
        style="yellow",
    )
    named = map(str, addresses) if len(addresses) <= MAX_FLAGS else ["ADDRESS"]
    command = typed.command((*place.tfmend, "accept", *named, *place.evidence_flags))
    yield Line(typed.in_its_place(command, place, changes_folder=True), "cyan", "  ")


def _is_the_wizards(step: ByHand | PushState, report: Report) -> bool:
    return not report.recovery.place.runs_remotely and (
        isinstance(step, PushState)
        or step.blocker in CLEARED_BY_THE_RECOVERY
        or step.leftover.situation in _CHECKED_BY_THE_RECOVERY
        or step.leftover.address in report.findings.timed_out
    )
