"""The report for a terminal, on one screen: what happened, why, what no plan will bring back, and what to type."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from tfmend.core.plan_progress import PlanProgress
from tfmend.core.verdicts import Verdict
from tfmend.report.failures import failure_lines
from tfmend.report.lines import Line, more, note, paragraph, sections, wrapped
from tfmend.report.phrases import (
    GIVE_THE_VARIABLES,
    LASTING_FIXES_HEADING,
    finishing_command,
)
from tfmend.report.progress import rows, summary
from tfmend.report.report import Report
from tfmend.report.unfinished import unfinished_lines
from tfmend.report.what_to_do import first_steps, steps, warning_lines, what_to_type
from tfmend.text import some_of

SCREEN_LINES, SCREEN_WIDTH = 40, 80
LIMITS = (12, 6, 3, 2, 1)
"""The limits to try on the length of each list. The first with which the report fits on a screen is used."""
VERBOSE_LIMIT = 200


def text_report(report: Report, is_verbose: bool = False) -> Iterator[Line]:
    """--verbose adds every change, the whole errors, the steps by hand, and the files that were read."""
    if is_verbose:
        return sections(
            diagnosis(report, limit=VERBOSE_LIMIT),
            steps(report.recovery, report.recovery.by_hand, "Steps by hand"),
            _lasting_fixes(report),
            [*warning_lines(report.recovery), *footer(report, VERBOSE_LIMIT)],
            what_to_type(report) if finishing_command(report) else (),
        )
    ending = list(what_to_type(report))
    return on_one_screen(lambda limit: sections(findings_and_blockers(report, limit), _notes(report, limit), ending))


def on_one_screen(draft: Callable[[int], Iterable[Line]]) -> Iterator[Line]:
    """The first draft that fits on a screen, or else the shortest. `draft` takes the limit on each list's length."""
    for limit in LIMITS:
        lines = list(draft(limit))
        if sum(len(wrapped(line, SCREEN_WIDTH)) for line in lines) <= SCREEN_LINES:
            break
    return iter(lines)


def findings_and_blockers(report: Report, limit: int, causes: bool = True) -> Iterator[Line]:
    """The report without its notes and its last command."""
    return sections(diagnosis(report, causes, limit), [*first_steps(report, limit), *warning_lines(report.recovery)])


def beside_the_script(report: Report) -> Iterator[Line]:
    """The explanation that `tfmend commands` prints beside its script."""
    recovery, remarks = report.recovery, list[Line]()
    unknown = (replacement.address for replacement in report.findings.having(Verdict.UNKNOWN))
    if left_out := [address for address in unknown if address not in recovery.replace]:
        remarks.append(paragraph(f"The script leaves out what is unknown: {some_of(left_out)}. --include adds one."))
    if recovery.replace and recovery.variables is None and not recovery.choices.plan_arguments:
        remarks.append(paragraph(GIVE_THE_VARIABLES))
    return on_one_screen(
        lambda limit: sections(findings_and_blockers(report, limit), [*remarks, *_notes(report, limit)])
    )


def diagnosis(report: Report, causes: bool = True, limit: int = LIMITS[1]) -> Iterator[Line]:
    """The part of the report that says what happened, without the steps.

    With `causes=False`, it leaves out how far the apply got and why it failed.
    """
    is_verbose = limit == VERBOSE_LIMIT
    return sections(
        _how_far(report, report.plan_progress if causes else None, is_verbose),
        failure_lines(report, limit if is_verbose else min(limit, 5), is_verbose) if causes else (),
        [
            *opening(report.on_unfinished_work(), report.unchecked, report.retry_is_safe),
            *unfinished_lines(report, limit),
            *(paragraph(sentence, style="bold") for sentence in report.on_leftovers()),
        ],
    )


def opening(conclusion: Sequence[str], unchecked: Sequence[str], is_safe: bool) -> Iterator[Line]:
    """The conclusion, with its headline in green or red, and then the sentences on what was not checked."""
    headline, *rest = conclusion
    yield paragraph(headline, style="bold green" if is_safe else "bold red")
    yield from (paragraph(sentence, style="bold") for sentence in rest)
    yield from (paragraph(sentence, "  ") for sentence in unchecked)


def footer(report: Report, limit: int = LIMITS[0]) -> Iterator[Line]:
    """The notes, and the line that names the files that were read."""
    yield from _notes(report, limit)
    yield Line(report.used, "dim", tag="Evidence:", tag_style="dim")


def _notes(report: Report, limit: int) -> Iterator[Line]:
    yield from map(note, report.notes[:limit])
    yield from more(len(report.notes) - limit, "note")


def _how_far(report: Report, plan_progress: PlanProgress | None, is_verbose: bool) -> Iterator[Line]:
    if plan_progress:
        has_stopped = plan_progress.apply.has_begun
        yield paragraph(("The apply stopped: " if has_stopped else "") + summary(plan_progress), style="bold")
    shown = rows(plan_progress, report.findings.leftovers, every_status=is_verbose)
    width = max((len(row.label) for row in shown), default=0)
    for row in shown:
        style = "bold red" if row.label in ("down", "half done", "failed") else "bold"
        text = some_of(row.addresses, VERBOSE_LIMIT if is_verbose else 2) + (f". {row.remark}" if row.remark else "")
        yield Line(text, indent="  ", hang=" " * (width + 3), tag=row.label.ljust(width), tag_style=style)


def _lasting_fixes(report: Report) -> Iterator[Line]:
    if report.lasting_fixes:
        yield Line(LASTING_FIXES_HEADING, "bold")
        yield from (paragraph(fix, "  ") for fix in dict.fromkeys(report.lasting_fixes.values()))
