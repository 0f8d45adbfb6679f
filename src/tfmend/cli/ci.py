"""tfmend ci"""

from pathlib import Path
from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.cli.output import show, tell
from tfmend.report.conditions import HAZARDS, Condition
from tfmend.sources.selection import Selection

_NEVER = "never"


@options.with_evidence
def ci(
    selection: Selection,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write report.json, report.md, recovery.sh and junit.xml here."),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="LIST",
            help=f"What gives exit 3, with commas: never, or any of {', '.join(Condition)}.",
            show_default=",".join(HAZARDS),
        ),
    ] = None,
    taint: Annotated[
        bool, typer.Option("--taint", help="Taint what is lost or at risk, so that any plain plan replaces it.")
    ] = False,
    rewind: Annotated[
        bool,
        typer.Option("--rewind", help="Put the old values of a failed update back in state, so that any plan has it."),
    ] = False,
    module_path: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="The path in the repository of the root module, or with --recursive of DIR, for annotations.",
            show_default="from --config or DIR",
        ),
    ] = None,
    recursive: options.Recursive = False,
    strict: options.Strict = False,
    require_evidence: Annotated[
        bool, typer.Option("--require-evidence", help="With --recursive, exit 1 if any root has no evidence.")
    ] = False,
    comment: Annotated[
        bool,
        typer.Option(
            "--comment", help="On GitHub Actions, keep the report in a pull-request comment. Reads TFMEND_GITHUB_TOKEN."
        ),
    ] = False,
    comment_key: Annotated[
        str, typer.Option(metavar="TEXT", help="Tells apart the comments of jobs that share DIR.", show_default=False)
    ] = "",
) -> None:
    """The job to run after an apply in a pipeline. Never prompts.

    Exits 0 when a plain retry is safe, 3 when a person must act, and 1 when it could not tell. On GitHub Actions it
    also writes the step summary, annotations and step outputs.

    Example: tfmend ci --plan tfplan --log apply.log --out tfmend-report

    Example: tfmend ci live --recursive --log apply.log --taint
    """
    from tfmend.workflows.ci import Job, check_roots, check_run

    post = None
    if comment:
        from tfmend.workflows.comment import commenter

        post = commenter(selection.folder or Path(), comment_key, tell)
    words = options.words_among((_NEVER, *Condition), "--fail-on", fail_on or HAZARDS)
    job = Job(set(map(Condition, words - {_NEVER})), taint, out, module_path, post, strict, rewind)
    checked = check_roots(selection, job, require_evidence, tell) if recursive else check_run(selection, job, tell)
    show(checked.text)
    for line in checked.annotations:
        print(line)
    raise typer.Exit(checked.code)
