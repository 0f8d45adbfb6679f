"""JUnit XML, which GitLab, Jenkins and Azure DevOps show as test results."""

from xml.etree import ElementTree

from tfmend.report.model import Report
from tfmend.text import printable
from tfmend.verdicts.findings import Verdict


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
        "error" if findings.unchecked else None,
        "unchecked",
        " ".join(findings.unchecked) or report.used,
    )
    for each in findings.replacements:
        outcome = None if each.verdict in (Verdict.DONE, Verdict.PENDING) else "failure"
        case("replacements", each.address, outcome, each.verdict, f"{each.verdict.words}: {each.reason}")
    for leftover in findings.leftovers:
        name = f"{leftover.kind} {leftover.address or ''}".strip()
        case("leftovers", name, "failure" if leftover.blocks else None, leftover.kind, leftover.detail)
    for failure in findings.failures:
        name = f"{failure.cause} {failure.address or ''}".strip()
        case("causes", name, None, failure.cause, f"{failure.message} {' '.join(failure.guidance)}")
    counts = {"tests": len(suite), "failures": len(suite.findall("*/failure")), "errors": len(suite.findall("*/error"))}
    suite.attrib.update({name: str(number) for name, number in counts.items()})
    suites = ElementTree.Element("testsuites", suite.attrib)
    suites.append(suite)
    ElementTree.indent(suites)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(suites, encoding="unicode") + "\n"
