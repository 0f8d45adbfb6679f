"""The end of the text report: what must be done first, the command to type, and the steps by hand."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeGuard

from tfmend.failures.kinds import Leftover, LeftoverKind
from tfmend.recover.planning.operations import (
    ByHand,
    Invoke,
    MakePlan,
    Operation,
    PlanAsUsual,
    Rewind,
    Role,
)
from tfmend.recover.planning.planner import Recovery
from tfmend.report import typed
from tfmend.report.leftovers import HOW_KNOWN, HowKnown
from tfmend.report.lines import Line, more, paragraph
from tfmend.report.phrases import (
    MAX_FLAGS,
    before_finishing,
    command_line,
    finishing_command,
)
from tfmend.report.report import Report
from tfmend.report.steps import Step, steps_of, warnings
from tfmend.text import plural, shorten, some_of

MAX_ORPHAN_STEPS = 3
"""With more objects outside the state than this, the short report lists them in rows, and not as steps."""

_ORPHAN_ROWS = {
    HowKnown.CREATED: "created, by the log",
    HowKnown.ALREADY_EXISTS: "already exists",
    HowKnown.IN_FLIGHT: "create was under way",
    HowKnown.NO_LOG: "approved, and no log",
    HowKnown.CREATED_TWICE: "may exist twice",
}


def first_steps(report: Report, limit: int) -> Iterator[Line]:
    """What the failed apply left that is in the way, such as a lock, and how to clear it."""
    recovery = report.recovery
    operations = [operation for operation in recovery.operations if operation.role in (Role.LEFTOVER, Role.SAVE_STATE)]
    orphans = [operation.leftover for operation in operations if _is_about_an_orphan(operation)]
    if len(orphans) <= min(limit, MAX_ORPHAN_STEPS):
        yield from steps(recovery, operations, "Left behind", limit)
        return
    yield from steps(recovery, [step for step in operations if not _is_about_an_orphan(step)], "Left behind", limit)
    yield from _orphan_rows(orphans, limit)


def what_to_type(report: Report) -> Iterator[Line]:
    """The command that finishes the apply, and beside it the engine's own."""
    recovery, finishing = report.recovery, finishing_command(report)
    rest = [operation for operation in recovery.by_hand if operation.role not in (Role.LEFTOVER, Role.SAVE_STATE)]
    if not finishing:
        yield from steps(recovery, rest, "Next")
        return
    if first := before_finishing(report):
        yield paragraph(first)
    yield Line(finishing, "cyan", tag="To finish:  ", tag_style="bold")
    for number, argv in enumerate(_by_hand(report)):
        line = typed.in_its_place(typed.command(argv), recovery.place, changes_folder=not number)
        yield Line(line, "cyan", tag=" " * 12 if number else "Or by hand: ", tag_style="bold")


def steps(
    recovery: Recovery, only: Sequence[Operation] | None = None, heading: str = "Steps", limit: int | None = None
) -> Iterator[Line]:
    """The numbered steps for the operations in `only`, or else for the whole recovery, at most `limit` of a kind."""
    listed, number = steps_of(recovery, only), 0
    if listed:
        yield Line(heading + ("" if str(recovery.place.folder) == "." else f", in {recovery.place.folder}"), "bold")
    for _, alike in groupby(listed, lambda step: (step.operation.name, step.operation.blocker)):
        group = list(alike)
        shown = group[: max(limit, 2)] if limit else group  # an operation can have two steps, and both are needed
        for step in shown:
            number += 1
            yield from _step(number, step, recovery)
        yield from more(len(group) - len(shown), "step")


def warning_lines(recovery: Recovery) -> Iterator[Line]:
    return (Line(text, hang="  ", tag="Warning:", tag_style="bold yellow") for text in warnings(recovery.side_effects))


def _is_about_an_orphan(operation: Operation) -> TypeGuard[ByHand]:
    return isinstance(operation, ByHand) and operation.leftover.kind is LeftoverKind.ORPHAN


def _orphan_rows(orphans: Sequence[Leftover], limit: int) -> Iterator[Line]:
    yield Line("Outside the state", "bold")
    for how, label in _ORPHAN_ROWS.items():
        names = [
            f"{orphan.address} ({shorten(id_, 60)})" if (id_ := orphan.logged_id or orphan.handle) else orphan.address
            for orphan in orphans
            if HOW_KNOWN[orphan.situation] is how
        ]
        if names:
            yield Line(some_of(names, 2 * limit), indent="  ", hang="    ", tag=f"{label}:", tag_style="bold yellow")
    yield paragraph("`tfmend resume` looks for them and imports them. `tfmend commands` prints import blocks.", "  ")


def _by_hand(report: Report) -> list[tuple[str, ...]]:
    """The engine's own commands that finish the apply. Empty where a plain apply would do harm, or cannot do it."""
    recovery, place = report.recovery, report.recovery.place
    inferred = [address for address in report.findings.to_replace if address in report.findings.left_alone]
    plan = next((operation for operation in recovery.operations if isinstance(operation, MakePlan)), MakePlan(()))
    flags = (*(f"-replace={address}" for address in inferred), *plan.flags)
    was_a_destroy = any(isinstance(step, PlanAsUsual) and step.was_a_destroy for step in recovery.operations)
    commands = [
        *(step.commands(place)[0].argv for step in recovery.operations if isinstance(step, Rewind)),
        place.engine("apply", *(flags or (["-destroy"] if was_a_destroy else ()))),
        *(step.commands(place)[0].argv for step in recovery.operations if isinstance(step, Invoke)),
    ]
    is_narrowed = (
        not flags and recovery.plan_progress and recovery.plan_progress.apply.is_targeted and not was_a_destroy
    )
    if is_narrowed or any(step.blocker for step in recovery.operations):
        return []
    is_too_long = len(flags) > MAX_FLAGS or len(commands) > 4 or recovery.has_too_many_flags
    return [(*place.tfmend, "commands", *place.evidence_flags)] if is_too_long else commands


def _step(number: int, step: Step, recovery: Recovery) -> Iterator[Line]:
    yield Line(step.title + (" (your call)" if step.needs_judgement else ""), indent=f"{number:3}. ", hang="     ")
    command = command_line(step, recovery.place)
    if isinstance(step.operation, MakePlan) and len(step.operation.replace) > MAX_FLAGS:
        yield paragraph(
            f"It has {plural(len(recovery.replace), '-replace flag')}. `tfmend commands` prints it.", "     ", "cyan"
        )
    elif command:
        yield from (Line(part, "cyan", "     ") for part in command.split("\n"))
    if step.detail:
        yield paragraph(step.detail, "     ", "dim")
