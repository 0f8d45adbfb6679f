"""Printing a report in the format that was asked for."""

from typing import TYPE_CHECKING

from tfmend.cli.output import emit, show
from tfmend.report.formats import ReportFormat
from tfmend.report.report import Report

if TYPE_CHECKING:
    from tfmend.roots.report import MultiRootReport


def print_report(report: Report, form: ReportFormat, is_verbose: bool) -> None:
    if form is ReportFormat.TEXT:
        from tfmend.report.text import text_report

        show(text_report(report, is_verbose))
    elif form is ReportFormat.JSON:
        from tfmend.report.json_report import json_report

        emit(json_report(report))
    else:
        from tfmend.report.markdown import markdown_report

        emit(markdown_report(report))


def print_roots(all_roots: "MultiRootReport", form: ReportFormat, is_verbose: bool) -> None:
    from tfmend.roots.formats import roots_json, roots_markdown, roots_text

    if form is ReportFormat.TEXT:
        show(roots_text(all_roots, is_verbose))
    else:
        emit(roots_json(all_roots) if form is ReportFormat.JSON else roots_markdown(all_roots))
