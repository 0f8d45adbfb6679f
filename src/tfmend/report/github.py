"""GitHub Actions' annotations and step outputs."""

import json
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum

from tfmend.evidence.config.model import Location
from tfmend.report.model import Report
from tfmend.report.reasons import Judged, name_of, reason, spoken
from tfmend.text import inert, some_of
from tfmend.verdicts.actions.model import JudgedAction
from tfmend.verdicts.findings import Findings
from tfmend.verdicts.rules import Verdict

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
    for noun, debt, names in _by_block(report.findings):
        level = Level.ERROR if debt.verdict is Verdict.LOST else Level.WARNING
        message = f"{prefix}{names}: {reason(debt)}"
        yield annotation(level, f"{noun} {spoken(debt.verdict)}", message, debt.location, module_path)


def _by_block(findings: Findings) -> Iterator[tuple[str, Judged, str]]:
    """One debt of each block and verdict, with its kind and the names that it stands for."""
    kinds: dict[str, Sequence[Judged]]
    kinds = {"replacement": findings.replacements, "update": findings.updates, "action": findings.actions}
    groups: dict[tuple[str, object, Verdict], list[Judged]] = {}
    for noun, debts in kinds.items():
        for each in (each for each in debts if each.verdict.needs_attention):
            groups.setdefault((noun, _block_of(each), each.verdict), []).append(each)
    return ((noun, group[0], some_of(list(map(name_of, group)), 5)) for (noun, _, _), group in groups.items())


def _block_of(debt: Judged) -> object:
    if isinstance(debt, JudgedAction):
        return debt.location, debt.invocation.action.block
    return debt.location or debt.address.block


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
