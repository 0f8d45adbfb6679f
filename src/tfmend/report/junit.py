"""JUnit XML, which GitLab, Jenkins and Azure DevOps show as test results."""

from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from typing import NamedTuple
from xml.etree import ElementTree

from tfmend.recover.planning.blockers import blocker_of
from tfmend.report.leftovers import describe
from tfmend.report.reasons import explain, spoken
from tfmend.report.report import Report
from tfmend.text import printable


class JunitResult(StrEnum):
    """The result of a test case. Each value is the XML element that holds the case's text."""

    PASSED = "system-out"
    FAILURE = "failure"
    ERROR = "error"
    SKIPPED = "skipped"


class JunitCase(NamedTuple):
    """One finding as a test case. `group` ends its class name, and `kind` is the `type` of its failure."""

    group: str
    name: str
    outcome: JunitResult
    kind: str
    text: str


def junit_report(report: Report) -> str:
    return junit({"tfmend": cases(report)})


def cases(report: Report) -> Iterator[JunitCase]:
    """A test case for the evidence, and one for each verdict, leftover and failure.

    The case for a failure always passes. It only explains why the apply failed.
    """
    findings = report.findings
    yield evidence_case(
        JunitResult.ERROR if report.unchecked else JunitResult.PASSED, " ".join(report.unchecked) or report.used
    )
    for work in findings.work:
        explanation = explain(work)
        outcome = JunitResult.FAILURE if work.verdict.needs_attention else JunitResult.PASSED
        yield JunitCase(
            f"{work.kind}s", explanation.name, outcome, work.verdict, f"{spoken(work.verdict)}: {explanation.reason}"
        )
    for leftover in findings.leftovers:
        name = f"{leftover.kind} {leftover.address or ''}".strip()
        outcome = JunitResult.FAILURE if blocker_of(leftover) else JunitResult.PASSED
        yield JunitCase("leftovers", name, outcome, leftover.kind, describe(leftover))
    for failure in findings.failures:
        name = f"{failure.cause} {failure.address or ''}".strip()
        yield JunitCase(
            "causes", name, JunitResult.PASSED, failure.cause, f"{failure.message} {' '.join(failure.guidance)}"
        )


def evidence_case(outcome: JunitResult, text: str) -> JunitCase:
    """The test case that says whether the evidence was enough to check for lost replacements."""
    return JunitCase("evidence", "replacements could be checked", outcome, "unchecked", text)


def junit(suites: Mapping[str, Iterable[JunitCase]]) -> str:
    """The XML for these suites, which are given by name.

    Each class name starts with its suite's name, since viewers merge the cases that have the same class and name.
    """
    document = ElementTree.Element("testsuites", name="tfmend")
    for name, members in suites.items():
        suite = ElementTree.SubElement(document, "testsuite", name=printable(name))
        for case in members:
            names = {"classname": printable(f"{name}.{case.group}"), "name": printable(case.name)}
            attributes = (
                {} if case.outcome is JunitResult.PASSED else {"type": case.kind, "message": printable(case.text)}
            )
            element = ElementTree.SubElement(suite, "testcase", names)
            ElementTree.SubElement(element, case.outcome.value, attributes).text = printable(case.text)
        _set_totals(suite)
    _set_totals(document)
    ElementTree.indent(document)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(document, encoding="unicode") + "\n"


def _set_totals(element: ElementTree.Element) -> None:
    """Set the element's totals of tests, failures and errors."""
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
