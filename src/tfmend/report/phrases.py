"""Phrases and commands that the text report, the Markdown report and the scripts share."""

from tfmend.core.expected import Origin
from tfmend.core.verdicts import Verdict
from tfmend.failures.causes.signatures import Advice, Cause
from tfmend.failures.kinds import Failure, Leftover, Situation
from tfmend.recover.planning.operations import RunContext
from tfmend.report import typed
from tfmend.report.report import Report
from tfmend.report.steps import Step
from tfmend.text import duration, plural, some_of

ADVICE = {Advice.RETRY: "Retry", Advice.WAIT: "Wait", Advice.FIX_FIRST: "Fix first"}
_IF_HARMLESS = "If an inferred loss is wrong or harmless, `tfmend accept ADDRESS` records that."
_IF_REAL = "tfmend replaces it only if --include names it."
MAX_FLAGS = 12
"""How many addresses a printed command may name."""
_IN_NO_APPROVED_PLAN = (Origin.UNTARGETED, Origin.DROPPED)
_RESUME_DEALS_WITH = (Cause.OTHER, Cause.LOCKED, Cause.STATE_WRITE, Cause.ALREADY_EXISTS, Cause.KILLED)
GIVE_THE_VARIABLES = (
    "Only a saved plan shows variables. If the failed apply had -var or -var-file flags, add them after --, as in "
    "`-- -var-file=prod.tfvars`."
)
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
        f"{plural(done, 'other replacement')} {'is' if done == 1 else 'are'} done." if done else "",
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


def command_line(step: Step, place: RunContext) -> str:
    """The step's command with its workspace, so that it can be copied alone. Empty for a step with no command."""
    if not step.argv:
        return ""
    line = typed.command(step.argv, 95) + (f" > {typed.word(step.stdout_to)}" if step.stdout_to else "")
    return typed.in_its_place(line, place)


def finishing_command(report: Report) -> str:
    """The `tfmend resume` that finishes this incident, with the flags that it needs. Empty if there is none."""
    findings, recovery, place = report.findings, report.recovery, report.recovery.place
    inferred = [address for address in findings.to_replace if address in findings.left_alone]
    if not (recovery.resume or (inferred and not place.runs_remotely)):
        return ""
    held_back = (lost for lost in findings.required_replacements if lost.expected.origin in _IN_NO_APPROVED_PLAN)
    flags = [
        *(word for address in inferred[:MAX_FLAGS] for word in ("--include", str(address))),
        *(word for lost in list(held_back)[:MAX_FLAGS] for word in ("--allow", str(lost.address))),
        *(("--unlock", lock.handle) if (lock := held_lock(report)) and lock.handle else ()),
    ]
    return typed.in_its_place(typed.command((*place.tfmend, "resume", *place.evidence_flags, *flags)), place, True)


def held_lock(report: Report) -> Leftover | None:
    return next((leftover for leftover in report.findings.leftovers if leftover.situation is Situation.LOCK_HELD), None)


def before_finishing(report: Report) -> str:
    """Sentences on what the user must do before the command that finishes the apply. Empty if there is nothing."""
    failures, place = report.findings.failures_now, report.recovery.place
    config = report.findings.cascade.config
    may_have_variables = config is None or (() in config.modules and config.modules[()].names("variable"))
    unprinted = some_of([f"TF_VAR_{name}" for name in place.unprinted], 20)
    sentences = (
        any(failure.cause is Cause.OTHER for failure in failures) and "First find out what the error means.",
        any(failure.needs_a_fix and failure.cause not in _RESUME_DEALS_WITH for failure in failures)
        and "First fix the cause.",
        held_lock(report) and "--unlock releases the lock, so first make sure that its holder is dead.",
        unprinted and f"tfmend prints no value, so first set {unprinted}.",
        report.recovery.variables is None and may_have_variables and GIVE_THE_VARIABLES,
    )
    return " ".join(sentence for sentence in sentences if isinstance(sentence, str) and sentence)
