"""Printing a report in the format that was asked for."""

from tfmend.cli.output import emit, show
from tfmend.report.document import json_report
from tfmend.report.formats import ReportFormat
from tfmend.report.markdown import markdown_report
from tfmend.report.model import Report
from tfmend.report.text import text_report


def print_report(report: Report, form: ReportFormat) -> None:
    if form is ReportFormat.TEXT:
        show(text_report(report))
    else:
        emit(json_report(report) if form is ReportFormat.JSON else markdown_report(report))
