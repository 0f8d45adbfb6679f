"""The commands that report what was lost (`analyze`, `ci` and `audit`), and `accept`, which closes a finding."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tfmend.cli import options
from tfmend.cli.output import show, tell
from tfmend.report.conditions import UNSAFE_CONDITIONS, Condition
from tfmend.report.formats import ReportFormat
from tfmend.report.spinner import progress
from tfmend.system.root.selection import Selection

_NEVER = "never"


@options.with_evidence
def analyze(
    selection: Selection, output: options.FormatOfReport = ReportFormat.TEXT, verbose: options.Verbose = False
) -> None:
    """Say what a failed apply did, what it lost, why it failed, and what to do.

    Changes nothing. With no --plan or --log, it finds the files in DIR by their content.

    Example: tfmend analyze --plan tfplan --log apply.log

    Example: terraform state pull | tfmend analyze --state - --log ci.log
    """
    from tfmend.cli.print_report import print_report
    from tfmend.recover.next_plan_now import load_for_a_report

    with progress() as at:
        report = load_for_a_report(selection, tell, at).report()
    print_report(report, output, verbose)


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
            show_default=",".join(UNSAFE_CONDITIONS),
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
    verbose: options.Verbose = False,
) -> None:
    """The job to run after an apply in a pipeline. Never prompts.

    Exits 0 when a plain retry is safe, 3 when a person must act, and 1 when it could not tell. On GitHub Actions it
    also writes the step summary, annotations and step outputs.

    Example: tfmend ci --plan tfplan --log apply.log --out tfmend-report

    Example: tfmend ci live --recursive --log apply.log --taint
    """
    from tfmend.ci.job import Job, check_roots, check_run

    post = None
    if comment:
        from tfmend.ci.comment import commenter

        post = commenter(selection.folder or Path(), comment_key, tell)
    words = options.words_among((_NEVER, *Condition), "--fail-on", fail_on or UNSAFE_CONDITIONS)
    job = Job(set(map(Condition, words - {_NEVER})), taint, out, module_path, post, strict, rewind, verbose)
    checked = check_roots(selection, job, require_evidence, tell) if recursive else check_run(selection, job, tell)
    show(checked.text)
    for line in checked.annotations:
        print(line)
    raise typer.Exit(checked.code)


@options.with_evidence
def audit(
    selection: Selection,
    output: options.FormatOfReport = ReportFormat.TEXT,
    recursive: options.Recursive = False,
    strict: options.Strict = False,
    verbose: options.Verbose = False,
) -> None:
    """Find old losses in the state's past versions, with no plan and no log.

    It reads the backend's history, unless --history names a folder. Exits 3 if a replacement is lost or unknown, and 1
    if it could not check.

    Example: tfmend audit --since 2025-01-01
    """
    from tfmend.cli.print_report import print_report, print_roots
    from tfmend.history.command import audit_root, audit_roots, exit_code

    if recursive:
        with progress() as at:
            all_roots = audit_roots(selection, strict, at)
        print_roots(all_roots, output, verbose)
        raise typer.Exit(all_roots.exit_code)
    with progress() as at:
        report = audit_root(selection, at)
    print_report(report, output, verbose)
    raise typer.Exit(exit_code(report, strict))


@options.with_evidence
def accept(
    selection: Selection,
    more: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ADDRESS]...", help="What is fine as it is.", show_default="all that is unknown"),
    ] = None,
) -> None:
    """Say that an object, or the present state, is fine as it is.

    With no ADDRESS it accepts what is unknown or could not be checked, and nothing that is lost. It changes no
    object, and takes the address out of the note in the state. What it accepts is reported again only after its
    trigger's next change.

    Example: tfmend accept aws_api_gateway_deployment.orders

    Example: tfmend accept
    """
    from tfmend.recover.accept import accept as accept_in
    from tfmend.report.audit import accepted

    texts = list(more or ())
    # typer gives the first argument to DIR. If that is no folder, it is the first address.
    if isinstance(first := selection.folder, Path) and not first.is_dir():
        selection, texts = replace(selection, folder=None), [str(first), *texts]
    with progress() as at:
        tell(accepted(*accept_in(selection, options.addresses(texts), tell, at)))
