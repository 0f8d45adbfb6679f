"""Phrases and commands that the text report, the Markdown report and the scripts share."""

import shlex

from tfmend.core.verdicts import Verdict
from tfmend.failures.causes.signatures import Advice, Cause
from tfmend.failures.kinds import Failure
from tfmend.recover.planning.operations import RunContext
from tfmend.report.report import Report
from tfmend.report.shells import sh_command
from tfmend.report.steps import Step
from tfmend.text import duration, plural, printable, some_of

ADVICE = {Advice.RETRY: "Retry", Advice.WAIT: "Wait", Advice.FIX_FIRST: "Fix first"}
_IF_HARMLESS = "If an inferred loss is wrong or harmless, `tfmend accept ADDRESS` records that."
_IF_REAL = "A recovery leaves it alone, unless you give it --include ADDRESS."
LASTING_FIXES_HEADING = "So that it is not lost again"
"""The heading of `Report.lasting_fixes`."""


def after_the_trees(report: Report) -> tuple[str, str, str]:
    """The three remarks that follow the trees of triggers. A remark that does not apply is an empty string.

    They say what to do about an inferred loss, which other instances the recovery replaces through their triggers, and
    how many replacements are done already.
    """
    findings = report.findings
    pulled_in, done = findings.cascade.of(findings.to_replace), len(findings.having(Verdict.DONE))
    if_inferred = f"{_IF_HARMLESS} {_IF_REAL}" if findings.left_alone else _IF_HARMLESS
    return (
        if_inferred if any(replacement.is_inferred for replacement in findings.having(Verdict.LOST)) else "",
        f"The recovery also replaces, through their triggers: {some_of(pulled_in)}." if pulled_in else "",
        f"{plural(done, 'replacement')} done already." if done else "",
    )


def failure_facts(group: list[Failure]) -> str:
    """The details for the heading of a group of failures, such as "create after 2m05s, main.tf:26"."""
    first = group[0]
    facts = (
        first.operation and first.operation + (f" after {duration(first.seconds)}" if first.seconds else ""),
        first.location and str(first.location),
        f"and {len(group) - 1:,} more like it" if len(group) > 1 else None,
        "in an earlier run" if first.superseded else None,
    )
    return ", ".join(filter(None, facts))


def step_command(step: Step) -> str:
    """The step's command for sh, with the redirection of its output if it has one."""
    line = sh_command([printable(word) for word in step.argv or ()], 95)
    return f"{line} > {shlex.quote(step.stdout_to)}" if step.stdout_to else line


def command_line(step: Step, place: RunContext) -> str:
    """The step's command with its workspace, so that it can be copied alone. Empty for a step with no command."""
    return in_its_workspace(step_command(step), place) if step.argv else ""


def in_its_workspace(command: str, place: RunContext) -> str:
    """The command with TF_WORKSPACE set before it, unless the workspace is the default one."""
    is_named = place.workspace and place.workspace != "default"
    return f"TF_WORKSPACE={shlex.quote(place.workspace or '')} {command}" if is_named else command


def on_resuming(report: Report) -> str:
    """Sentences on what the user must do before `tfmend resume`, and on what that command then does."""
    failures, operations = report.findings.failures_now, report.recovery.operations
    sentences = (
        any(operation.blocker for operation in operations) and "It stops until the steps that are your call are done.",
        any(failure.cause is Cause.OTHER for failure in failures) and "Find out what the error means first.",
        any(failure.needs_a_fix and failure.cause is not Cause.OTHER for failure in failures)
        and "Fix the cause first.",
        "It plans what is left"
        + (" and what is owed" if report.findings.required_replacements or report.findings.to_redo else "")
        + ", shows that, and asks.",
    )
    return " ".join(sentence for sentence in sentences if sentence)
