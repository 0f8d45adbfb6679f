"""GitHub Actions' annotations and step outputs."""

import json
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import TypeVar

from tfmend.evidence.config.model import Location
from tfmend.report import actions, updates
from tfmend.report.model import Report
from tfmend.report.reasons import reason, spoken
from tfmend.text import inert, some_of
from tfmend.verdicts.findings import Replacement
from tfmend.verdicts.rules import Verdict
from tfmend.verdicts.updates import Update

_Debt = TypeVar("_Debt", Replacement, Update)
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
    """An annotation for each resource block. `module_path` leads from the repository's root to the root module.

    Roots can share a module's file, so among several each message starts with its `root`.
    """
    prefix = f"{root}: " if root else ""
    for replacement, names in _by_block(report.findings.having(Verdict.LOST, Verdict.AT_RISK, Verdict.UNKNOWN)):
        message = f"{prefix}{names}: {reason(replacement)}"
        yield _at_block("replacement", replacement.verdict, replacement.location, module_path, message)
    for update, names in _by_block(report.findings.to_redo):
        message = f"{prefix}{names}: {updates.reason(update)}"
        yield _at_block("update", update.verdict, update.location, module_path, message)
    owed = (each for each in report.findings.owed_actions if each.verdict is not Verdict.PENDING)
    for action in {(each.location, each.invocation.action.block, each.verdict): each for each in owed}.values():
        message = f"{prefix}{action.invocation.action} ({actions.cause(action)}): {actions.reason(action)}"
        yield _at_block("action", action.verdict, action.location, module_path, message)


def _by_block(debts: Iterable[_Debt]) -> Iterator[tuple[_Debt, str]]:
    """The first of each block and verdict, with the addresses that it stands for."""
    groups: dict[object, list[_Debt]] = {}
    for each in debts:
        groups.setdefault((each.location or each.address.block, each.verdict), []).append(each)
    return ((group[0], some_of([each.address for each in group], 5)) for group in groups.values())


def _at_block(noun: str, verdict: Verdict, location: Location | None, module_path: str, message: str) -> str:
    level = Level.ERROR if verdict is Verdict.LOST else Level.WARNING
    return annotation(level, f"{noun} {spoken(verdict)}", message, location, module_path)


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
