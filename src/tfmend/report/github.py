"""GitHub Actions' annotations and step outputs."""

import json
import posixpath
from collections.abc import Iterator

from tfmend.report.model import Report
from tfmend.report.reasons import reason, spoken
from tfmend.text import inert, some_of
from tfmend.verdicts.findings import Replacement
from tfmend.verdicts.rules import Verdict

MAX_OUTPUT_CHARACTERS = 200_000
"""A job's outputs share 1 MB, counted in UTF-16."""


def annotations(report: Report, module_path: str) -> Iterator[str]:
    """One for each resource block. `module_path` leads from the repository's root to the root module."""
    groups: dict[object, list[Replacement]] = {}
    for each in report.findings.having(Verdict.LOST, Verdict.AT_RISK, Verdict.UNKNOWN):
        groups.setdefault((each.location or each.address.block, each.verdict), []).append(each)
    for group in groups.values():
        first = group[0]
        properties = {"title": f"tfmend: replacement {spoken(first.verdict)}"}
        if first.location:
            file = posixpath.normpath(posixpath.join(module_path, first.location.file))
            properties = {"file": file, "line": str(first.location.line), **properties}
        spelt = ",".join(
            f"{name}={_data(value).replace(':', '%3A').replace(',', '%2C')}" for name, value in properties.items()
        )
        message = f"{some_of([each.address for each in group], 5)}: {reason(first)}"
        yield f"::{'error' if first.verdict is Verdict.LOST else 'warning'} {spelt}::{_data(message)}"


def step_outputs(report: Report) -> str:
    """Each is one line of ASCII, so no value can start another."""
    addresses = json.dumps(list(map(str, report.findings.to_replace)))
    outputs = {
        "count": len(report.findings.to_replace),
        "addresses": addresses if len(addresses) <= MAX_OUTPUT_CHARACTERS else "null",  # never part of the list
        "retry_is_safe": json.dumps(report.retry_is_safe),
    }
    return "".join(f"{name}={value}\n" for name, value in outputs.items())


def _data(text: str) -> str:
    return inert(text).replace("%", "%25")
