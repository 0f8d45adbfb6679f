"""The text report's entries on why the apply failed. Like failures share one entry."""

import re
from collections.abc import Iterator

from tfmend.failures.causes.signatures import Advice, Cause
from tfmend.failures.kinds import Failure
from tfmend.report.lines import Line, more, paragraph, verbatim
from tfmend.report.phrases import ADVICE
from tfmend.report.report import Report
from tfmend.text import duration, shorten

MAX_PASSING_MESSAGE = 150
"""How much of an error the short report quotes, if a retry may cure it. Any other error is needed whole."""

_WHAT_HAPPENED = {
    Cause.THROTTLED: "was throttled",
    Cause.TIMED_OUT: "timed out",
    Cause.PROPAGATION: "gave up on something that was not ready",
    Cause.ALREADY_EXISTS: "has a name that already exists",
    Cause.PERMISSION: "was denied permission",
    Cause.CREDENTIALS: "had no valid credentials",
    Cause.QUOTA: "ran into a quota",
    Cause.IN_USE: "met an object that is in use",
    Cause.INTERRUPTED: "was interrupted",
    Cause.KILLED: "was killed",
    Cause.LOCKED: "had trouble with a lock",
    Cause.STATE_WRITE: "could not save the state",
    Cause.STALE_PLAN: "had a stale plan",
    Cause.PROVIDER_START: "could not start a provider",
    Cause.PROVIDER_CRASH: "lost its provider in a crash",
    Cause.INCONSISTENT_RESULT: "got an inconsistent result from its provider",
    Cause.CONDITION: "failed a condition",
    Cause.PROVISIONER: "had a provisioner or an action fail",
    Cause.STUCK_STACK: "has a stuck stack",
    Cause.TRANSIENT: "met a transient error",
    Cause.CONFIGURATION: "has a configuration that was refused",
    Cause.OTHER: "met an error",
}
# What the AWS SDK puts between the name of the call and the service's own words.
_SDK_DETAILS = re.compile(
    r"operation error [\w ]{1,60}: |exceeded maximum number of attempts, \d+, |https response error StatusCode: \d+, "
    r"|(?:Request|Host)ID: [^\s,]{0,200}, |api error "
)
# An id this long, in brackets, would push the service's own words out of a shortened error.
_LONG_ID = re.compile(r" \(\S{50,2000}\)")


def failure_lines(report: Report, limit: int, is_verbose: bool) -> Iterator[Line]:
    """An entry for each of the first `limit` groups of failures. Advice that was given once is not repeated."""
    groups, advised = report.failure_groups(), set[tuple[str, ...]]()
    for group in groups[:limit]:
        first = group[0]
        yield Line(_headline(group), hang="  ", tag="Failed:", tag_style="bold yellow")
        yield paragraph(first.message if is_verbose else _briefly(first), "  ", "dim")
        if first.guidance not in advised and (is_verbose or not first.superseded):
            advised.add(first.guidance)
            advice, guidance = ADVICE[first.advice], " ".join(first.guidance)
            yield paragraph(guidance if advice in guidance else f"{advice}. {guidance}", "  ")
            yield from verbatim(first.snippet, "    ")
    yield from more(sum(map(len, groups[limit:])), "failure")


def _headline(group: list[Failure]) -> str:
    """A sentence such as "aws_instance.web (main.tf:26) was throttled. 4 more failed like it"."""
    first = group[0]
    subject = str(first.address or "the run") + (f" ({first.location})" if first.location else "")
    after = f" after {duration(first.seconds)}" if first.seconds else ""
    when = ", in an earlier run" if first.superseded else ""
    others = f" {len(group) - 1:,} more failed like it." if len(group) > 1 else ""
    return f"{subject} {_WHAT_HAPPENED[first.cause]}{after}{when}.{others}"


def _briefly(failure: Failure) -> str:
    message = _SDK_DETAILS.sub("", failure.message).partition(" Lock Info: ")[0]  # the lock's step names its holder
    if failure.advice is not Advice.RETRY:
        return message
    return shorten(_LONG_ID.sub("", message), MAX_PASSING_MESSAGE)
