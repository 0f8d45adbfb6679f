"""tfmend analyze"""

from enum import StrEnum
from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.sources.selection import Selection


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    MARKDOWN = "markdown"


def analyze(
    folder: options.Folder = None,
    output: Annotated[Format, typer.Option("--format", help="How to print the report.")] = Format.TEXT,
    plan: options.PlanFile = None,
    state: options.StateFile = None,
    log: options.LogFiles = None,
    config: options.ConfigFolder = None,
    next_plan: options.NextPlanFile = None,
    engine: options.EngineName = None,
    unit: options.UnitName = None,
) -> None:
    """Report what a failed apply lost, why it failed, and what to do.

    Changes nothing. With no --plan or --log, it finds the files in DIR by their content.

    Example: tfmend analyze --plan tfplan --log apply.log

    Example: terraform state pull | tfmend analyze --state - --log ci.log
    """
    from tfmend.workflows.incident import load

    report = load(Selection(folder, plan, state, log, config, next_plan, engine, unit)).report()
    if output is Format.JSON:
        from tfmend.report.document import json_report

        print(json_report(report))
    elif output is Format.MARKDOWN:
        from tfmend.report.markdown import markdown_report

        print(markdown_report(report), end="")
    else:
        from tfmend.report.terminal import show
        from tfmend.report.text import text_report

        show(text_report(report))
