"""Many roots, for a pull request or a job summary."""

from collections.abc import Iterator, Sequence

from tfmend.report.markdown import LIMITS, MAX_BYTES, code, escaped, sections
from tfmend.report.roots.model import RootResult, Survey
from tfmend.text import plural


def markdown_survey(survey: Survey) -> str:
    """To fit, it shortens each root's lists first, and then leaves out the roots that matter least."""
    roots = survey.worst_first
    halves = (len(roots) >> shift for shift in range(1, len(roots).bit_length() + 1))
    sizes = [(limit, len(roots), len(roots)) for limit in LIMITS]
    sizes += [(1, min(len(roots), 4 * count + 4), count) for count in halves]
    for limit, rows, reports in sizes:
        text = "\n\n".join(_sections(survey, roots, limit, rows, reports)) + "\n"
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


def _sections(survey: Survey, roots: Sequence[RootResult], limit: int, rows: int, reports: int) -> Iterator[str]:
    headline, *rest = survey.conclusion()
    yield f"### tfmend: {escaped(headline)}"
    if bullets := [*rest, *survey.unchecked[:limit]]:
        yield "\n".join(f"- {escaped(each)}" for each in bullets)
    if roots:
        yield "\n".join(("| Root | Status | Result |", "|---|---|---|", *map(_row, roots[:rows])))
    if cut := len(roots[rows:]):
        yield f"Cut: {plural(cut, 'more root')}. The JSON report has them all."
    detailed = [each for each in roots if each.report and each.has_details]
    for root in detailed[:reports]:
        yield "---"
        yield from sections(root.report, limit, code(root.name)) if root.report else ()
    if cut := len(detailed[reports:]):
        yield f"Cut: the details of {plural(cut, 'more root')}. The JSON report has them all."


def _row(root: RootResult) -> str:
    status = f"**{root.status.spoken}**" if root.needs_attention else root.status.spoken
    result = [*root.conclusion(), *(() if root.report else root.unchecked)]
    return f"| {code(root.name)} | {status} | {escaped(' '.join(result))} |"
