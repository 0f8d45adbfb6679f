"""JUnit XML, which GitLab, Jenkins and Azure DevOps show as test results."""

from xml.etree import ElementTree

from tfmend.recovery.policy import blocker_of
from tfmend.report.leftovers import describe
from tfmend.report.model import Report
from tfmend.report.reasons import reason, spoken
from tfmend.text import printable
from tfmend.verdicts.rules import Verdict


def junit_report(report: Report) -> str:
    findings = report.findings
    suite = ElementTree.Element("testsuite", name="tfmend")

    def case(group: str, name: object, outcome: str | None, kind: str, text: str) -> None:
        element = ElementTree.SubElement(suite, "testcase", classname=f"tfmend.{group}", name=printable(str(name)))
        attributes = {"type": kind, "message": printable(text)} if outcome else {}
        ElementTree.SubElement(element, outcome or "system-out", attributes).text = printable(text)

    case(
        "evidence",
        "replacements could be checked",
        "error" if report.unchecked else None,
        "unchecked",
        " ".join(report.unchecked) or report.used,
    )
    for each in findings.replacements:
        outcome = None if each.verdict in (Verdict.DONE, Verdict.PENDING) else "failure"
        case("replacements", each.address, outcome, each.verdict, f"{spoken(each.verdict)}: {reason(each)}")
    for leftover in findings.leftovers:
        name = f"{leftover.kind} {leftover.address or ''}".strip()
        case("leftovers", name, "failure" if blocker_of(leftover) else None, leftover.kind, describe(leftover))
    for failure in findings.failures:
        name = f"{failure.cause} {failure.address or ''}".strip()
        case("causes", name, None, failure.cause, f"{failure.message} {' '.join(failure.guidance)}")
    counts = {"tests": len(suite), "failures": len(suite.findall("*/failure")), "errors": len(suite.findall("*/error"))}
    suite.attrib.update({name: str(number) for name, number in counts.items()})
    suites = ElementTree.Element("testsuites", suite.attrib)
    suites.append(suite)
    ElementTree.indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(suites, encoding="unicode") + "\n"
