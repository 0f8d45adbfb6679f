"""GitHub Actions' annotations and step outputs."""

import json
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum

from tfmend.core.findings import Work
from tfmend.core.verdicts import Verdict, WorkKind
from tfmend.read.config.resource_block import Location
from tfmend.report.reasons import explain, spoken
from tfmend.report.report import Report
from tfmend.text import inert, some_of

MAX_OUTPUT_CHARACTERS = 200_000
"""A job's outputs share 1 MB, counted in UTF-16."""
MAX_ANNOTATIONS = 10
_DOUBTS = ("unknown", "could not check", "not checked")
NOT_SAFE = "retry_is_safe=false\n"
"""The only output that is known when nothing could be checked."""


class Level(StrEnum):
    ERROR = "error"
    WARNING = "warning"


def annotations(report: Report, module_path: str, root: str = "") -> Iterator[str]:
    """One annotation for a block and verdict. `module_path` leads from the repository's root to the root module.

    Roots can share a module's file, so among several each message starts with its `root`.
    """
    prefix = f"{root}: " if root else ""
    groups: dict[object, list[Work]] = {}
    for work in report.findings.work:
        if work.verdict.needs_attention:
            groups.setdefault((work.kind, _block_of(work), work.verdict), []).append(work)
    for group in groups.values():
        first, names = group[0], some_of([explain(work).name for work in group], 5)
        level = Level.ERROR if first.verdict is Verdict.LOST else Level.WARNING
        message = f"{prefix}{names}: {explain(first).reason}"
        yield annotation(level, f"{first.kind} {spoken(first.verdict)}", message, first.location, module_path)


def _block_of(work: Work) -> object:
    if work.kind is WorkKind.ACTION:  # its location is its trigger's, and one resource can trigger several actions
        return work.location, work.address.block
    return work.location or work.address.block


def within_the_limit(marks: Iterable[str]) -> list[str]:
    """The worst of each level, as many as GitHub shows for a step, and a notice that counts the rest."""
    ranked = sorted(marks, key=lambda each: each.split("::")[1].endswith(_DOUBTS))
    levels = ([each for each in ranked if each.startswith(f"::{level} ")] for level in Level)
    shown = [each for own in levels for each in own[:MAX_ANNOTATIONS]]
    rest = f"::notice title=tfmend::And {len(ranked) - len(shown):,} more. The step's summary and its log have them."
    return [*shown, rest] if len(ranked) > len(shown) else shown


def annotation(level: Level, title: str, message: str, location: Location | None = None, folder: str = "") -> str:
    """One command for the runner. `folder` leads from the repository's root to where `location` starts."""
    properties = {"title": f"tfmend: {title}"}
    if location:
        file = posixpath.normpath(posixpath.join(folder, location.file))
        properties = {"file": file, "line": str(location.line), **properties}
    spelt = ",".join(
        f"{name}={command_data(value).replace(':', '%3A').replace(',', '%2C')}" for name, value in properties.items()
    )
    return f"::{level} {spelt}::{command_data(message)}"


def step_outputs(report: Report) -> str:
    findings = report.findings
    return outputs(findings.to_replace, report.retry_is_safe, invoke=[each.action for each in findings.to_invoke])


def outputs(addresses: Sequence[object], retry_is_safe: bool, **more: Sequence[object]) -> str:
    """The step's outputs. Each is one line of ASCII, so no value can start another."""
    values = {
        "count": len(addresses),
        "addresses": _array(addresses),
        "retry_is_safe": json.dumps(retry_is_safe),
        **{name: _array(items) for name, items in more.items()},
    }
    return "".join(f"{name}={value}\n" for name, value in values.items())


def _array(items: Sequence[object]) -> str:
    text = json.dumps(list(map(str, items)))
    return text if len(text) <= MAX_OUTPUT_CHARACTERS else "null"  # never part of the list


def command_data(text: str) -> str:
    return inert(text).replace("%", "%25")
