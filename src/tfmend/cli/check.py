"""The command `tfmend check`. The work is in tfmend.check."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from tfmend.cli.output import emit, show, tell
from tfmend.errors import MUST_ACT, UsageError
from tfmend.report.formats import CheckFormat, FailOn
from tfmend.report.lines import aside


def check(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="A root module, or any module.")] = Path(),
    plan: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A saved plan that is about to be applied, or its show -json. - is stdin."),
    ] = None,
    recursive: Annotated[bool, typer.Option("--recursive", help="Check every module below DIR.")] = False,
    fix: Annotated[bool, typer.Option("--fix", help="Write a file of tripwires for the exposed blocks.")] = False,
    diff: Annotated[bool, typer.Option("--diff", help="Print what --fix would change, and write nothing.")] = False,
    fail_on: Annotated[FailOn, typer.Option(help="The least severity that gives exit code 3.")] = FailOn.ERROR,
    output: Annotated[CheckFormat, typer.Option("--format", help="How to print the findings.")] = CheckFormat.TEXT,
    engine: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            envvar="TFMEND_ENGINE",
            help="terraform, tofu or a path.",
            show_default="from the plan and the version files",
        ),
    ] = None,
) -> None:
    """Find triggers that cannot fire or can be lost. With --fix, add tripwires, which catch some losses.

    It needs no engine, state or credentials. Exits 3 on an error, or else 1 if something could not be parsed.
    The comment `# tfmend:ignore RULE` on a block silences that rule there.

    Example: tfmend check --recursive --fix

    Example: tfmend check --plan tfplan
    """
    from tfmend.check.command import check_recursively, check_root, exit_code, tell_github
    from tfmend.check.fix import edit_lines, unified_diff, write
    from tfmend.check.report import json_check, markdown_check, text_check
    from tfmend.check.sarif import sarif_check

    if plan and (fix or diff):
        raise UsageError("--fix and --diff go by the folder, so --plan cannot go with them.")
    if plan and recursive:
        raise UsageError("A plan belongs to one root, so --plan cannot go with --recursive.")
    run = partial(check_recursively, folder, engine) if recursive else partial(check_root, folder, plan, engine)
    report, tripwires = run()
    must_be_staged = False
    if fix or diff:
        edits = tripwires.edits()
        if edits.files and not diff:
            write(edits)
            # pre-commit does not notice an untracked file, so exit 3, or the commit would pass without the tripwires.
            report, must_be_staged = run().report, "PRE_COMMIT" in os.environ
        tell(edit_lines(edits, is_written=not diff))
    if diff:
        for line in unified_diff(edits):
            emit(line)
    elif output is CheckFormat.TEXT:
        show(text_check(report))
    else:
        formats = {CheckFormat.JSON: json_check, CheckFormat.SARIF: sarif_check, CheckFormat.MARKDOWN: markdown_check}
        emit(formats[output](report))
    tell(map(aside, report.unchecked))
    for line in tell_github(report):
        print(line, file=sys.stderr)  # GitHub reads annotations from stderr too, and stdout may hold JSON
    raise typer.Exit(MUST_ACT if must_be_staged else exit_code(report, fail_on))
