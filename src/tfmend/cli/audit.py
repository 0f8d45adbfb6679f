"""tfmend audit"""

import typer

from tfmend.cli import options
from tfmend.report.formats import ReportFormat
from tfmend.report.progress import progress
from tfmend.sources.selection import Selection


@options.with_evidence
def audit(
    selection: Selection,
    output: options.FormatOfReport = ReportFormat.TEXT,
    recursive: options.Recursive = False,
    strict: options.Strict = False,
) -> None:
    """Find old losses in the state's past versions, with no plan and no log.

    It reads the backend's history, unless --history names a folder. Exits 3 if a replacement is lost or unknown, and 1
    if it could not check.

    Example: tfmend audit --since 2025-01-01
    """
    from tfmend.cli.reports import print_report, print_survey
    from tfmend.workflows.audit import audit_root, audit_roots, exit_code

    if recursive:
        with progress() as at:
            survey = audit_roots(selection, strict, at)
        print_survey(survey, output)
        raise typer.Exit(survey.exit_code)
    with progress() as at:
        report = audit_root(selection, at)
    print_report(report, output)
    raise typer.Exit(exit_code(report, strict))
