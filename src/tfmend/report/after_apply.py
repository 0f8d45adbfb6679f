"""What `tfmend plan`, `tfmend apply` and `tfmend resume` say of the findings, before and after the engine's output.

This is shorter than the report of `tfmend analyze`. It leaves out the notes on state versions that were not checked,
and on instances whose replacement cannot be verified.
"""

from collections.abc import Collection, Iterator

from tfmend.core.findings import Findings
from tfmend.core.not_checked import gap_remarks
from tfmend.core.verdicts import Verdict
from tfmend.read.address import Address
from tfmend.read.remarks import RemarkKind
from tfmend.report import reasons, updates
from tfmend.report.lines import Line, aside
from tfmend.report.remarks import sentences
from tfmend.report.report import Report
from tfmend.report.text import findings_and_blockers, on_one_screen
from tfmend.text import some_of


def before_planning(findings: Findings, included: Collection[Address]) -> Iterator[Line]:
    """Warnings about possible losses that this plan will not repair. `included` has the addresses of --include."""
    yield from _inferred(findings, included)
    yield from (aside(sentence, "yellow") for sentence in sentences(gap_remarks(findings.gaps)))
    yield from elsewhere(findings)


def after_applying(report: Report, has_failed: bool) -> Iterator[Line]:
    """What is still unfinished after an apply, and which command finishes it."""
    findings, recovery = report.findings, report.recovery
    yield Line()
    yield from on_one_screen(lambda limit: findings_and_blockers(report, limit, causes=has_failed))
    yield Line()
    if has_failed and recovery.resume:
        yield aside("`tfmend resume` finishes this plan.")
    waiting = findings.waiting_for_updates(Verdict.LOST)
    proven = [lost for lost in findings.having(Verdict.LOST, Verdict.AT_RISK) if not lost.is_inferred]
    if requested := [lost.address for lost in proven if lost.is_only_requested]:
        ways = "Run `tfmend resume`, or pass that flag again"
        yield aside(f"No later apply repeats the -replace of {some_of(requested)}. {ways}.")
    elif any(lost.address not in waiting for lost in proven):
        yield aside("The next `tfmend apply` replaces what is lost or at risk. A plain apply will not.")
    yield from _inferred(findings, ())
    yield from updates.still_lost(findings.to_redo)
    yield from reasons.still_lost(findings.actions)
    yield from elsewhere(findings)


def elsewhere(findings: Findings) -> Iterator[Line]:
    """Reminders that tfmend's store has unfinished work for another state."""
    return (
        aside(sentence)
        for sentence in sentences(remark for remark in findings.notes if remark.kind is RemarkKind.OTHER_STATE)
    )


def _inferred(findings: Findings, included: Collection[Address]) -> Iterator[Line]:
    """A warning about the losses that are only inferred, which tfmend does not replace without --include."""
    in_question = (replacement for replacement in findings.replacements if replacement.verdict.needs_attention)
    if addresses := [
        replacement.address
        for replacement in in_question
        if replacement.is_inferred and replacement.address not in included
    ]:
        warning = f"The loss of {some_of(addresses)} is only inferred, so it waits for your word"
        ways = "`tfmend apply --include ADDRESS` replaces one, and `tfmend accept ADDRESS` lets it be"
        yield aside(f"{warning}: {ways}.", "yellow")
