"""Many roots, for a pull request or a job summary."""

from collections.abc import Iterator, Sequence

from tfmend.report.markdown import LIMITS, code, cut, escaped, first_that_fits, opening, sections
from tfmend.report.roots.model import RootResult, Survey


def markdown_survey(survey: Survey) -> str:
    """The report. To fit, it shortens each root's lists first, and then leaves out the roots that matter least."""
    roots = survey.worst_first
    halves = (len(roots) >> shift for shift in range(1, len(roots).bit_length() + 1))
    sizes = [(limit, len(roots), len(roots)) for limit in LIMITS]
    sizes += [(1, min(len(roots), 4 * count + 4), count) for count in halves]
    return first_that_fits(_sections(survey, roots, limit, rows, reports) for limit, rows, reports in sizes)


def _sections(survey: Survey, roots: Sequence[RootResult], limit: int, rows: int, reports: int) -> Iterator[str]:
    yield from opening("tfmend", survey.conclusion(), survey.unchecked[:limit])
    if roots:
        yield "\n".join(("| Root | Status | Result |", "|---|---|---|", *map(_row, roots[:rows])))
    yield from cut(len(roots) - rows, "root")
    detailed = [each for each in roots if each.report and each.has_details]
    for root in detailed[:reports]:
        yield "---"
        yield from sections(root.report, limit, code(root.name)) if root.report else ()
    yield from cut(len(detailed) - reports, "root", "the details of {}")


def _row(root: RootResult) -> str:
    status = f"**{root.status.spoken}**" if root.needs_attention else root.status.spoken
    result = [*root.conclusion(), *(() if root.report else root.unchecked)]
    return f"| {code(root.name)} | {status} | {escaped(' '.join(result))} |"
