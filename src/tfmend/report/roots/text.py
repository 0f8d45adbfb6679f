"""Many roots, for a person: a line for each, then the reports of those with something to say."""

from collections.abc import Iterable, Iterator

from tfmend.report.lines import Line
from tfmend.report.roots.model import RootStatus, Survey
from tfmend.report.text import opening, text_report

_STYLES = {RootStatus.MUST_ACT: "bold red", RootStatus.UNCHECKED: "bold yellow", RootStatus.SAFE: "green"}
_WIDTH = max(len(each.spoken) for each in RootStatus) + 1


def text_survey(survey: Survey) -> Iterator[Line]:
    yield from opening(survey.conclusion(), survey.unchecked, survey.retry_is_safe)
    roots = survey.worst_first
    if roots:
        yield Line()
    for root in roots:
        tag = root.status.spoken.ljust(_WIDTH)
        yield Line(root.name, indent="  ", tag=tag, tag_style=_STYLES.get(root.status, "dim"))
    for root in (each for each in roots if each.has_details):
        yield from (Line(), Line(f"== {root.name} ==", "bold"))
        if root.report:
            yield from text_report(root.report)
        else:
            yield from opening(root.conclusion(), root.unchecked, is_safe=False)


def from_root(name: str, lines: Iterable[Line]) -> Iterator[Line]:
    """What tfmend says while it works on one of several roots."""
    return (line._replace(text=f"{name}: {line.text}") for line in lines)
