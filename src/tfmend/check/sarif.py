"""The findings as SARIF 2.1.0, for code scanning."""

import json
import re
from importlib.metadata import version
from typing import Any
from urllib.parse import quote

from tfmend.check.finding import Finding, Rule
from tfmend.check.report import CheckReport, advice, under_folder
from tfmend.check.run import SUMMARIES
from tfmend.read.config.resource_block import Location
from tfmend.text import printable

_HELP = {
    Rule.NEVER_FIRES: "List something that the engine sees change, as the finding says.",
    Rule.INVALID_REFERENCE: "List only managed resources of this module, with keys that they have.",
    Rule.STRANDED: "Plan again without targeting, or target the dependent too.",
    Rule.DROPPED: "Plan again with -parallelism=1.",
    Rule.EXPOSED: "Run `tfmend check --fix` to add tripwires, or apply through tfmend.",
    Rule.NO_INSTANCE: "Give the dependent the trigger's condition too.",
    Rule.FANS_OUT: "Index the trigger with each.key or count.index.",
    Rule.OUTDATED_TRIPWIRES: "Run `tfmend check --fix`, and commit the file.",
}


def sarif_check(report: CheckReport) -> str:
    rules = [
        {
            "id": rule,
            "shortDescription": {"text": SUMMARIES[rule]},
            "fullDescription": {"text": f"{SUMMARIES[rule]} {_HELP[rule]}"},
            "help": {"text": f"{_HELP[rule]} See docs/rules/{rule}.md in tfmend's manual."},
        }
        for rule in Rule
    ]
    notifications = [
        {"level": level, "message": _message(text)}
        for level, texts in (("warning", report.unchecked), ("note", report.notes))
        for text in texts
    ]
    run = {
        "tool": {"driver": {"name": "tfmend", "version": version("tfmend"), "rules": rules}},
        # This says "successful" even if a part could not be checked, or code scanning would refuse all the findings.
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notifications}],
        "results": [_result(entry.finding, report.in_repository) for entry in report.entries],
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
    uri = quote(under_folder(folder, place).file, errors="surrogateescape")
    return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": place.line}}}


def _message(text: str) -> dict[str, str]:
    """A SARIF message, escaped. Even in plain text, SARIF reads `[a](b)` as a link and `{0}` as a placeholder."""
    lines = "\n".join(map(printable, text.split("\n")))
    return {"text": re.sub(r"[\\\[\]]", r"\\\g<0>", lines).replace("{", "{{").replace("}", "}}")}
