"""What `plan` and `apply` say of the findings. They never mention what is unseen or unverifiable."""

from collections.abc import Collection, Iterator

from tfmend.core.findings import Findings
from tfmend.core.not_checked import doubts
from tfmend.core.verdicts import Verdict
from tfmend.read.address import Address
from tfmend.read.remarks import RemarkKind
from tfmend.recover.planning.operations import Role
from tfmend.report import reasons as actions
from tfmend.report import updates
from tfmend.report.lines import Line, aside
from tfmend.report.remarks import sentences
from tfmend.report.report import Report
from tfmend.report.text import diagnosis, steps
from tfmend.text import some_of


def before_planning(findings: Findings, included: Collection[Address]) -> Iterator[Line]:
    yield from _inferred(findings, included)
    yield from (aside(each, "yellow") for each in sentences(doubts(findings.gaps)))
    yield from elsewhere(findings)


def after_applying(report: Report, has_failed: bool) -> Iterator[Line]:
    findings, recovery = report.findings, report.recovery
    yield Line()
    yield from diagnosis(report, causes=has_failed)
    yield from steps(recovery, [each for each in recovery.operations if each.role in (Role.LEFTOVER, Role.SAVE_STATE)])
    yield Line()
    if has_failed and recovery.resume:
        yield aside("`tfmend resume` finishes this plan.")
    waiting = findings.waiting_for_updates(Verdict.LOST)
    if not all(each.is_inferred or each.address in waiting for each in findings.having(Verdict.LOST, Verdict.AT_RISK)):
        yield aside("The next `tfmend apply` replaces what is lost or at risk. A plain apply will not.")
    yield from _inferred(findings, ())
    yield from updates.still_lost(findings.to_redo)
    yield from actions.still_lost(findings.actions)
    yield from elsewhere(findings)


def elsewhere(findings: Findings) -> Iterator[Line]:
    return (aside(each) for each in sentences(each for each in findings.notes if each.kind is RemarkKind.OTHER_STATE))


def _inferred(findings: Findings, included: Collection[Address]) -> Iterator[Line]:
    found = (each for each in findings.replacements if each.verdict.needs_attention)
    if addresses := [each.address for each in found if each.is_inferred and each.address not in included]:
        said = f"The loss of {some_of(addresses)} is only inferred, so it waits for your word"
        ways = "`tfmend apply --include ADDRESS` replaces one, and `tfmend accept ADDRESS` lets it be"
        yield aside(f"{said}: {ways}.", "yellow")
