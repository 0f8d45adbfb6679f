"""The findings as SARIF 2.1.0, for code scanning."""

import json
import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from tfmend.checks.model import Finding, Rule
from tfmend.checks.run import SUMMARIES
from tfmend.evidence.config.model import Location
from tfmend.report.check.model import CheckReport, advice, below
from tfmend.text import printable


def sarif_check(report: CheckReport) -> str:
    rules = [{"id": rule, "shortDescription": {"text": SUMMARIES[rule]}} for rule in Rule]
    notifications = [
        {"level": level, "message": _message(text)}
        for level, texts in (("error", report.unchecked), ("note", report.notes))
        for text in texts
    ]
    run = {
        "tool": {"driver": {"name": "tfmend", "version": version("tfmend"), "rules": rules}},
        "invocations": [{"executionSuccessful": not report.unchecked, "toolExecutionNotifications": notifications}],
        "results": [_result(each.finding, report.in_repository) for each in report.entries],
    }
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=2)


def _result(finding: Finding, folder: str) -> dict[str, Any]:
    logical = [{"fullyQualifiedName": str(finding.block), "kind": "resource"}]
    result = {
        "ruleId": finding.rule,
        "ruleIndex": list(Rule).index(finding.rule),
        "level": finding.severity,
        "message": _message(advice(finding)),
        "locations": [_place(folder, finding.location) | {"logicalLocations": logical}],
    }
    if finding.origin:
        origin = _place(folder, finding.origin) | {"message": _message("create_before_destroy is set here.")}
        result["relatedLocations"] = [origin]
    return result


def _place(folder: str, place: Location) -> dict[str, Any]:
    uri = quote(below(folder, place).file, errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": place.line}}}


def _message(text: str) -> dict[str, str]:
    """An escaped message. Even in plain text SARIF reads `[a](b)` as a link, and `{0}` as a placeholder."""
    lines = "\n".join(map(printable, text.split("\n")))
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", lines).replace("{", "{{").replace("}", "}}")}
