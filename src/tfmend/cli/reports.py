"""Printing a report in the format that was asked for."""

from tfmend.cli.output import emit, show
from tfmend.report.document import json_report
from tfmend.report.formats import ReportFormat
from tfmend.report.markdown import markdown_report
from tfmend.report.model import Report
from tfmend.report.roots.model import Survey
from tfmend.report.text import text_report


def print_report(report: Report, form: ReportFormat) -> None:
    if form is ReportFormat.TEXT:
        show(text_report(report))
    else:
        emit(json_report(report) if form is ReportFormat.JSON else markdown_report(report))


def print_survey(survey: Survey, form: ReportFormat) -> None:
    from tfmend.report.roots.document import json_survey
    from tfmend.report.roots.markdown import markdown_survey
    from tfmend.report.roots.text import text_survey

    if form is ReportFormat.TEXT:
        show(text_survey(survey))
    else:
        emit(json_survey(survey) if form is ReportFormat.JSON else markdown_survey(survey))
