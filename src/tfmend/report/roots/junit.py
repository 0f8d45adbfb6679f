"""Many roots as JUnit XML: a suite for each."""

from collections.abc import Iterable

from tfmend.report.junit import JunitCase, JunitResult, cases, evidence_case, junit
from tfmend.report.roots.model import RootResult, Survey


def junit_survey(survey: Survey) -> str:
    suites = {f"tfmend.{root.name}": _cases(root) for root in survey.roots}
    if survey.unchecked:
        suites["tfmend"] = [evidence_case(JunitResult.ERROR, " ".join(survey.unchecked))]
    return junit(suites)


def _cases(root: RootResult) -> Iterable[JunitCase]:
    if root.report:
        return cases(root.report)
    return [evidence_case(JunitResult.ERROR if root.error else JunitResult.SKIPPED, " ".join(root.unchecked))]
