"""tfmend ci"""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tfmend.cli import options
from tfmend.errors import TfmendError
from tfmend.sources.selection import Selection

if TYPE_CHECKING:
    from tfmend.report.model import Report
    from tfmend.workflows.incident import Incident

_HAZARDS = ("lost", "at_risk", "unknown", "unsaved_state", "orphan", "deposed")
_OPT_IN = ("pending", "lock", "destroyed", "tainted", "saved_update")


def ci(
    folder: options.Folder = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", "--output-dir", metavar="DIR", help="Write report.json, report.md, recovery.sh and junit.xml here."
        ),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help=f"What gives exit 3, with commas: never, or any of {', '.join(_HAZARDS + _OPT_IN)}.",
            show_default=",".join(_HAZARDS),
        ),
    ] = None,
    taint: Annotated[
        bool, typer.Option("--taint", help="Taint what is lost or at risk, so that any plain plan replaces it.")
    ] = False,
    module_path: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="The root module's path in the repository, for annotations.",
            show_default="from --config or DIR",
        ),
    ] = None,
    plan: options.PlanFile = None,
    state: options.StateFile = None,
    log: options.LogFiles = None,
    config: options.ConfigFolder = None,
    next_plan: options.NextPlanFile = None,
    engine: options.EngineName = None,
    unit: options.UnitName = None,
) -> None:
    """The job to run after an apply in a pipeline. Never prompts.

    Exits 0 when a plain retry is safe, 3 when a person must act, and 1 when it could not tell. On GitHub Actions it
    also writes the step summary, annotations and step outputs.

    Example: tfmend ci --plan tfplan --log apply.log --out tfmend-report
    """
    from tfmend.report.terminal import show
    from tfmend.report.text import text_report
    from tfmend.sources.repository import path_in_repository
    from tfmend.workflows.incident import load

    failing = _conditions(fail_on)
    flags = Selection(folder, plan, state, log, config, next_plan, engine, unit)
    try:
        incident = load(flags)
        if taint and incident.findings.to_replace:
            incident = _taint(flags, incident)
        report = incident.report()
    except TfmendError:
        _append("GITHUB_OUTPUT", "retry_is_safe=false\n")
        _append(
            "GITHUB_STEP_SUMMARY", "### tfmend: Could not check for lost replacements.\n\nThe step's log says why.\n"
        )
        raise
    show(text_report(report))
    if out:
        _write_reports(report, out)
    _tell_github(report, module_path or path_in_repository(config or incident.place.folder))
    findings = report.findings
    present = {
        *report.hazards,
        *report.counts,
        *(each.kind for each in findings.leftovers if each.kind not in _HAZARDS),
    }
    if findings.unchecked and incident.evidence.state is None:
        present.discard("unknown")  # with no state everything is unknown, which is "could not tell"
    if failing & present:
        raise typer.Exit(options.MUST_ACT)
    if findings.unchecked:
        raise typer.Exit(1)


def _taint(flags: Selection, incident: "Incident") -> "Incident":
    """The incident afterwards. If tainting fails, the report must still be written."""
    from tfmend.cli.running import taint_debts, tell
    from tfmend.sources.runs import Scope
    from tfmend.workflows.incident import load

    # A copy of the state may be old, and tainting on its word could condemn a new object.
    live = replace(flags, state=None)
    try:
        current = load(live, Scope.AFTER_RECOVERY)
        with current.store.held():
            return load(live, Scope.AFTER_RECOVERY) if taint_debts(current) else current
    except TfmendError as error:
        tell(f"Could not taint. {error}. {error.next_step}", "yellow")
        return incident


def _conditions(fail_on: list[str] | None) -> set[str]:
    words = {word.strip().replace("-", "_") for each in fail_on or _HAZARDS for word in each.split(",")}
    if wrong := words - {*_HAZARDS, *_OPT_IN, "never"}:
        raise typer.BadParameter(
            f"--fail-on does not take {min(wrong)!r}. It takes: never, {', '.join(_HAZARDS + _OPT_IN)}."
        )
    return words


def _write_reports(report: "Report", out: Path) -> None:
    from tfmend.recovery.choices import Shell
    from tfmend.report.document import json_report
    from tfmend.report.junit import junit_report
    from tfmend.report.markdown import markdown_report
    from tfmend.report.script import script

    # The script outlives this machine, so its folder is relative to where the job ran.
    recovery = script(report.recovery, Shell.SH, os.path.relpath(report.recovery.place.folder))
    files = {
        "report.json": json_report(report) + "\n",
        "report.md": markdown_report(report),
        "junit.xml": junit_report(report),
        "recovery.sh": recovery or "# There is no command to run. report.md says why.\n",
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (out / name).write_text(text, encoding="utf-8", newline="\n")


def _tell_github(report: "Report", module_path: str) -> None:
    from tfmend.report.github import annotations, step_outputs
    from tfmend.report.markdown import markdown_report

    if os.environ.get("GITHUB_ACTIONS") == "true":
        for line in annotations(report, module_path):
            print(line)
    if os.environ.get("GITHUB_STEP_SUMMARY"):
        _append("GITHUB_STEP_SUMMARY", "\n" + markdown_report(report))
    _append("GITHUB_OUTPUT", step_outputs(report))


def _append(variable: str, text: str) -> None:
    if name := os.environ.get(variable):
        with Path(name).open("a", encoding="utf-8", newline="\n") as stream:
            stream.write(text)
