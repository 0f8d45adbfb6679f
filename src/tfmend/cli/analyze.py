"""tfmend analyze"""

from tfmend.cli import options
from tfmend.cli.output import tell
from tfmend.report.formats import ReportFormat
from tfmend.report.progress import progress
from tfmend.sources.selection import Selection


@options.with_evidence
def analyze(selection: Selection, output: options.FormatOfReport = ReportFormat.TEXT) -> None:
    """Say what a failed apply did, what it lost, why it failed, and what to do.

    Changes nothing. With no --plan or --log, it finds the files in DIR by their content.

    Example: tfmend analyze --plan tfplan --log apply.log

    Example: terraform state pull | tfmend analyze --state - --log ci.log
    """
    from tfmend.cli.reports import print_report
    from tfmend.workflows.next_plan import load_for_a_report

    with progress() as at:
        report = load_for_a_report(selection, tell, at).report()
    print_report(report, output)
