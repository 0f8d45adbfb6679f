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
    PASSED = "system-out"
    FAILURE = "failure"
    ERROR = "error"
    SKIPPED = "skipped"


class JunitCase(NamedTuple):
    group: str
    name: str
    outcome: JunitResult
    kind: str
    text: str


def junit_report(report: Report) -> str:
    return junit({"tfmend": cases(report)})


def evidence_case(outcome: JunitResult, text: str) -> JunitCase:
    return JunitCase("evidence", "replacements could be checked", outcome, "unchecked", text)


def cases(report: Report) -> Iterator[JunitCase]:
    findings = report.findings
    yield evidence_case(
        JunitResult.ERROR if report.unchecked else JunitResult.PASSED, " ".join(report.unchecked) or report.used
    )
    for work in findings.work:
        words = explain(work)
        outcome = JunitResult.FAILURE if work.verdict.needs_attention else JunitResult.PASSED
        yield JunitCase(f"{work.kind}s", words.name, outcome, work.verdict, f"{spoken(work.verdict)}: {words.reason}")
    for leftover in findings.leftovers:
        name = f"{leftover.kind} {leftover.address or ''}".strip()
        outcome = JunitResult.FAILURE if blocker_of(leftover) else JunitResult.PASSED
        yield JunitCase("leftovers", name, outcome, leftover.kind, describe(leftover))
    for failure in findings.failures:
        name = f"{failure.cause} {failure.address or ''}".strip()
        yield JunitCase(
            "causes", name, JunitResult.PASSED, failure.cause, f"{failure.message} {' '.join(failure.guidance)}"
        )


def junit(suites: Mapping[str, Iterable[JunitCase]]) -> str:
    """The XML. A suite's name starts its class names, since viewers merge cases whose names are alike."""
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
        _count(suite)
    _count(document)
    ElementTree.indent(document)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(document, encoding="unicode") + "\n"


def _count(element: ElementTree.Element) -> None:
    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
