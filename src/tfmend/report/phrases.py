"""Phrases that more than one format shares."""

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
LASTING = "So that it is not lost again"


def after_the_chains(report: Report) -> tuple[str, str, str]:
    """On what is inferred, what is pulled in and what is done. Each is empty where there is nothing to say."""
    findings = report.findings
    extra, done = findings.cascade.of(findings.to_replace), len(findings.having(Verdict.DONE))
    if_inferred = f"{_IF_HARMLESS} {_IF_REAL}" if findings.left_alone else _IF_HARMLESS
    return (
        if_inferred if any(each.is_inferred for each in findings.having(Verdict.LOST)) else "",
        f"The recovery also replaces, through their triggers: {some_of(extra)}." if extra else "",
        f"{plural(done, 'replacement')} done already." if done else "",
    )


def failure_facts(group: list[Failure]) -> str:
    first = group[0]
    facts = (
        first.operation and first.operation + (f" after {duration(first.seconds)}" if first.seconds else ""),
        first.location and str(first.location),
        f"and {len(group) - 1:,} more like it" if len(group) > 1 else None,
        "in an earlier run" if first.superseded else None,
    )
    return ", ".join(filter(None, facts))


def step_command(step: Step) -> str:
    line = sh_command([printable(word) for word in step.argv or ()], 95)
    return f"{line} > {shlex.quote(step.stdout_to)}" if step.stdout_to else line


def command_line(step: Step, place: RunContext) -> str:
    """One step, to be copied by itself. Empty for a step done by hand."""
    return in_its_workspace(step_command(step), place) if step.argv else ""


def in_its_workspace(command: str, place: RunContext) -> str:
    is_named = place.workspace and place.workspace != "default"
    return f"TF_WORKSPACE={shlex.quote(place.workspace or '')} {command}" if is_named else command


def on_resuming(report: Report) -> str:
    """What `tfmend resume` will do, and what must come before it."""
    failures, operations = report.findings.failures_now, report.recovery.operations
    said = (
        any(each.blocker for each in operations) and "It stops until the steps that are your call are done.",
        any(each.cause is Cause.OTHER for each in failures) and "Find out what the error means first.",
        any(each.needs_a_fix and each.cause is not Cause.OTHER for each in failures) and "Fix the cause first.",
        "It plans what is left"
        + (" and what is owed" if report.findings.to_hold or report.findings.to_redo else "")
        + ", shows that, and asks.",
    )
    return " ".join(each for each in said if each)
