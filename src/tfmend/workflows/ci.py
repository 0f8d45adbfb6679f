"""The job after an apply in a pipeline."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from tfmend.errors import MUST_ACT, TfmendError
from tfmend.report import messages
from tfmend.report.conditions import Condition
from tfmend.report.document import json_report
from tfmend.report.github import annotations, step_outputs
from tfmend.report.junit import junit_report
from tfmend.report.markdown import markdown_report
from tfmend.report.model import Report
from tfmend.report.script import script
from tfmend.sources.repository import path_in_repository
from tfmend.sources.selection import Selection
from tfmend.workflows.executor import Say, executing
from tfmend.workflows.incident import Incident, load
from tfmend.workflows.taint import taint_debts


class Checked(NamedTuple):
    report: Report
    annotations: list[str]
    code: int


def check_run(
    selection: Selection,
    fail_on: Collection[Condition],
    taint: bool,
    out: Path | None,
    module_path: str | None,
    say: Say,
) -> Checked:
    try:
        incident = load(selection)
        if taint and incident.findings.to_replace:
            incident = _tainted(incident, say)
        report = incident.report()
    except TfmendError:
        _append("GITHUB_OUTPUT", "retry_is_safe=false\n")
        _append(
            "GITHUB_STEP_SUMMARY", "### tfmend: Could not check for lost replacements.\n\nThe step's log says why.\n"
        )
        raise
    if out:
        _write_reports(report, out)
    if os.environ.get("GITHUB_STEP_SUMMARY"):
        _append("GITHUB_STEP_SUMMARY", "\n" + markdown_report(report))
    _append("GITHUB_OUTPUT", step_outputs(report))
    module_path = module_path or path_in_repository(selection.config or Path(incident.place.folder))
    marks = list(annotations(report, module_path)) if os.environ.get("GITHUB_ACTIONS") == "true" else []
    return Checked(report, marks, _exit_code(report, fail_on))


def _exit_code(report: Report, fail_on: Collection[Condition]) -> int:
    # With no state everything is unknown, which is "could not tell".
    present = report.conditions - ({Condition.UNKNOWN} if report.findings.history is None else set())
    return MUST_ACT if present.intersection(fail_on) else int(bool(report.unchecked))


def _tainted(incident: Incident, say: Say) -> Incident:
    """If tainting fails, the report must still be written."""
    try:
        with executing(incident, say, None) as executor:
            taint_debts(executor)
            return executor.live
    except TfmendError as error:
        say(messages.could_not_taint(error))
        return incident


def _write_reports(report: Report, out: Path) -> None:
    # The script outlives this machine, so its folder is relative to where the job ran.
    recovery = script(report.recovery, os.path.relpath(report.recovery.place.folder))
    files = {
        "report.json": json_report(report) + "\n",
        "report.md": markdown_report(report),
        "junit.xml": junit_report(report),
        "recovery.sh": recovery or "# There is no command to run. report.md says why.\n",
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (out / name).write_text(text, encoding="utf-8", newline="\n")


def _append(variable: str, text: str) -> None:
    if name := os.environ.get(variable):
        with Path(name).open("a", encoding="utf-8", newline="\n") as stream:
            stream.write(text)
