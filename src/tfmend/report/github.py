"""The report as annotations and step outputs for GitHub Actions."""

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
"""The limit for one output. All of a job's outputs together may have 1 MB, counted in UTF-16."""
MAX_ANNOTATIONS = 10
"""How many errors, and how many warnings, GitHub shows for one step."""
_LESS_URGENT_TITLES = ("unknown", "could not check", "not checked")
"""How the titles of the less urgent annotations end. These annotations are dropped first."""
NOT_SAFE = "retry_is_safe=false\n"
"""The step's only output when nothing could be checked."""


class Level(StrEnum):
    ERROR = "error"
    WARNING = "warning"


def annotations(report: Report, module_path: str, root: str = "") -> Iterator[str]:
    """One annotation for each resource block and verdict that needs attention.

    `module_path` is the path from the repository's root to the root module. Several root modules can share a child
    module's file, so a multi-root report passes `root`, the name with which each message then starts.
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
    """A key that is the same for all the instances of one block."""
    # An action's location is that of the resource that triggers it, and one resource can trigger several actions.
    if work.kind is WorkKind.ACTION:
        return work.location, work.address.block
    return work.location or work.address.block


def within_the_limit(commands: Iterable[str]) -> list[str]:
    """As many annotations as GitHub shows for one step, most urgent first, and a notice that counts the rest."""
    ranked = sorted(commands, key=lambda command: command.split("::")[1].endswith(_LESS_URGENT_TITLES))
    levels = ([command for command in ranked if command.startswith(f"::{level} ")] for level in Level)
    shown = [command for of_one_level in levels for command in of_one_level[:MAX_ANNOTATIONS]]
    rest = f"::notice title=tfmend::And {len(ranked) - len(shown):,} more. The step's summary and its log have them."
    return [*shown, rest] if len(ranked) > len(shown) else shown


def annotation(level: Level, title: str, message: str, location: Location | None = None, folder: str = "") -> str:
    """One annotation, as the workflow command that makes it, such as `::error file=main.tf,line=3,title=...::...`.

    `folder` is the path from the repository's root to the folder that `location` is relative to.
    """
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
    return outputs(
        findings.to_replace, report.retry_is_safe, invoke=[action_call.action for action_call in findings.to_invoke]
    )


def outputs(addresses: Sequence[object], retry_is_safe: bool, **more: Sequence[object]) -> str:
    """The text for $GITHUB_OUTPUT. Each output is one line of ASCII, so no value can start another output."""
    values = {
        "count": len(addresses),
        "addresses": _array(addresses),
        "retry_is_safe": json.dumps(retry_is_safe),
        **{name: _array(items) for name, items in more.items()},
    }
    return "".join(f"{name}={value}\n" for name, value in values.items())


def _array(items: Sequence[object]) -> str:
    """The items as a JSON array, or `null` if that is too long. A workflow would take a shortened list as complete."""
    text = json.dumps(list(map(str, items)))
    return text if len(text) <= MAX_OUTPUT_CHARACTERS else "null"


def command_data(text: str) -> str:
    """The text, escaped so that it is safe inside a workflow command."""
    return inert(text).replace("%", "%25")
