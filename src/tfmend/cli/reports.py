"""Printing a report in the format that was asked for."""

from typing import TYPE_CHECKING

from tfmend.cli.output import emit, show
from tfmend.report.formats import ReportFormat
from tfmend.report.model import Report

if TYPE_CHECKING:
    from tfmend.report.roots.model import Survey


def print_report(report: Report, form: ReportFormat) -> None:
    if form is ReportFormat.TEXT:
        from tfmend.report.text import text_report

        show(text_report(report))
    elif form is ReportFormat.JSON:
        from tfmend.report.document import json_report

        emit(json_report(report))
    else:
        from tfmend.report.markdown import markdown_report

        emit(markdown_report(report))


def print_survey(survey: "Survey", form: ReportFormat) -> None:
    from tfmend.report.roots.document import json_survey
    from tfmend.report.roots.markdown import markdown_survey
    from tfmend.report.roots.text import text_survey

    if form is ReportFormat.TEXT:
        show(text_survey(survey))
    else:
        emit(json_survey(survey) if form is ReportFormat.JSON else markdown_survey(survey))
