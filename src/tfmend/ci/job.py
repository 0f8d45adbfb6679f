"""The work of `tfmend ci`: analyse one root module or many, and publish the result for the pipeline.

With --taint or --rewind it also writes what was lost into the state.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tfmend.errors import MUST_ACT, TfmendError
from tfmend.history.command import report_if_no_triggers
from tfmend.incident.load import NoEvidenceError
from tfmend.recover.next_plan_now import load_for_a_report
from tfmend.recover.planning.choices import Choices
from tfmend.recover.rewind_and_taint import is_worth_writing, write_losses
from tfmend.recover.workspace import Say, opened
from tfmend.report import messages
from tfmend.report.conditions import Condition
from tfmend.report.github import NOT_SAFE, annotations, step_outputs, within_the_limit
from tfmend.report.json_report import json_report
from tfmend.report.junit import junit_report
from tfmend.report.lines import Line
from tfmend.report.markdown import COULD_NOT_CHECK, markdown_report
from tfmend.report.report import Report
from tfmend.report.script import script
from tfmend.report.text import text_report
from tfmend.roots.evidence import evidence_by_root, has_store, refuse_single_root_flags
from tfmend.roots.formats import (
    from_root,
    roots_annotations,
    roots_json,
    roots_junit,
    roots_markdown,
    roots_outputs,
    roots_script,
    roots_text,
)
from tfmend.roots.report import all_roots
from tfmend.system.files import append_to, is_on_github, path_from, path_in_repository
from tfmend.system.root.find_roots import Root
from tfmend.system.root.selection import NOW, Selection


@dataclass(frozen=True)
class Job:
    """The flags of `tfmend ci`."""

    fail_on: Collection[Condition]
    taint: bool = False
    out: Path | None = None
    module_path: str | None = None
    comment: Callable[[str], None] | None = None
    """With --comment, the function that posts the Markdown report to the pull request."""
    strict: bool = False
    rewind: bool = False
    is_verbose: bool = False

    @property
    def wants_markdown(self) -> bool:
        """Whether anything will read the Markdown report. Rendering a large one is slow, so it is skipped if not."""
        return bool(self.out or self.comment or os.environ.get("GITHUB_STEP_SUMMARY"))


class JobResult(NamedTuple):
    """What the command is to print, and its exit code."""

    text: Iterable[Line]
    annotations: list[str]
    code: int


def check_run(selection: Selection, job: Job, say: Say) -> JobResult:
    """Check the apply of one root module."""
    with _publishing_failure(job):
        report = _report(selection, job, say)
    folder = report.recovery.place.folder
    markdown = markdown_report(report) if job.wants_markdown else ""
    _publish(markdown, step_outputs(report), job)
    if job.out:
        # The script outlives this machine, so its folder is relative to where the job ran.
        recovery = script(report.recovery, path_from(folder))
        _write_files(job.out, json_report(report), markdown, junit_report(report), recovery)
    github_annotations = annotations(report, job.module_path or path_in_repository(selection.config or Path(folder)))
    return JobResult(
        text_report(report, job.is_verbose),
        within_the_limit(github_annotations) if is_on_github() else [],
        _exit_code(report, job),
    )


def check_roots(selection: Selection, job: Job, require_evidence: bool, say: Say) -> JobResult:
    """With --recursive: check every root module and Terragrunt unit below the folder."""
    refuse_single_root_flags(selection)
    with _publishing_failure(job):
        by_root = evidence_by_root(selection)

    def examine(root: Root) -> Report | None:
        try:
            evidence = by_root.of(root)
            if evidence is None and selection.history and (report := report_if_no_triggers(by_root.bare(root))):
                return report
            if evidence := evidence or (by_root.bare(root) if selection.history else None):
                return _report(evidence, job, lambda lines: say(from_root(root.name, lines)))
            raise NoEvidenceError(str(root.path), "it holds no plan, log or saved run", "Apply it through tfmend.")
        except NoEvidenceError as error:
            # A root that has a store is never skipped in silence. Its saved runs may belong to another workspace, or to
            # a state that could not be pulled.
            if require_evidence or has_store(root.path) or error.may_hide_a_loss:
                raise
            return None

    result = all_roots(by_root, examine, partial(_exit_code, job=job))
    markdown = roots_markdown(result) if job.wants_markdown else ""
    _publish(markdown, roots_outputs(result), job)
    if job.out:
        _write_files(job.out, roots_json(result), markdown, roots_junit(result), roots_script(result, path_from))
    github_annotations = roots_annotations(result, job.module_path or path_in_repository(selection.folder or Path()))
    return JobResult(
        roots_text(result, job.is_verbose),
        within_the_limit(github_annotations) if is_on_github() else [],
        result.exit_code,
    )


def _report(selection: Selection, job: Job, say: Say) -> Report:
    """Analyse one root. With --taint or --rewind, write its losses into the state before making the report."""
    incident = load_for_a_report(selection, say)
    if is_worth_writing(incident.findings, job.rewind, job.taint):
        try:
            with opened(incident, say) as workspace:
                live = workspace.read().with_next_plan(
                    incident.evidence.next_plan if selection.next_plan == NOW else None
                )
                incident = write_losses(workspace, live, Choices(), job.rewind, job.taint)
        except TfmendError as error:  # the report must still be written
            say(messages.could_not_write(error))
    return incident.report()


def _exit_code(report: Report, job: Job) -> int:
    # With no state, every verdict is unknown. That means "could not tell" (1), and not "a person must act" (3).
    present = report.conditions - ({Condition.UNKNOWN} if not report.sources["state"] else set())
    is_unchecked = report.unchecked or (job.strict and report.coverage.unseen)
    return MUST_ACT if present.intersection(job.fail_on) else int(bool(is_unchecked))


@contextmanager
def _publishing_failure(job: Job) -> Iterator[None]:
    """If the check itself fails, publish that. Otherwise an earlier run's "nothing is lost" would stay on show."""
    try:
        yield
    except (TfmendError, OSError):
        append_to("GITHUB_OUTPUT", NOT_SAFE)
        append_to("GITHUB_STEP_SUMMARY", COULD_NOT_CHECK)
        if job.comment:
            job.comment(COULD_NOT_CHECK)
        raise


def _publish(markdown: str, outputs: str, job: Job) -> None:
    append_to("GITHUB_STEP_SUMMARY", "\n" + markdown)
    append_to("GITHUB_OUTPUT", outputs)
    if job.comment:
        job.comment(markdown)


def _write_files(out: Path, json: str, markdown: str, junit: str, recovery: str) -> None:
    files = {
        "report.json": json + "\n",
        "report.md": markdown,
        "junit.xml": junit,
        "recovery.sh": recovery or "# There is no command to run. report.md says why.\n",
    }
    out.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (out / name).write_text(text, encoding="utf-8", newline="\n")
