"""Many roots as GitHub Actions' annotations and step outputs."""

import posixpath
from collections.abc import Iterator

from tfmend.report.github import Level, annotation, annotations, outputs
from tfmend.report.roots.model import RootStatus, Survey

_UNCHECKED = "could not check"


def survey_annotations(survey: Survey, top_path: str) -> Iterator[str]:
    """Every root's annotations. `top_path` leads from the repository's root to the folder that was searched."""
    for root in survey.worst_first:
        if root.report:
            yield from annotations(root.report, posixpath.join(top_path, root.name), root.name)
        if root.status is RootStatus.UNCHECKED:
            yield annotation(Level.ERROR, _UNCHECKED, f"{root.name}: {' '.join(root.unchecked)}")
    yield from (annotation(Level.ERROR, _UNCHECKED, each) for each in survey.unchecked)


def survey_outputs(survey: Survey) -> str:
    roots = [each.name for each in survey.roots if each.needs_attention]
    invoke = [each.action for root in survey.roots if root.report for each in root.report.findings.to_invoke]
    return outputs(survey.to_replace, survey.retry_is_safe, invoke=invoke, roots=roots)
