"""Each run's errors as failures: classified, folded, and with the root cause first."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from tfmend.address import ADDRESS, Address, parse_address
from tfmend.diagnosis import hints
from tfmend.diagnosis.causes import KILLED, STOPPED, Advice, Cause, Signature, classify
from tfmend.diagnosis.model import Failure
from tfmend.evidence.bundle import Attempt, Evidence
from tfmend.evidence.log.model import Diagnostic, Ending, Operation, Run
from tfmend.text import shorten

MAX_MESSAGE = 600

# What is likelier to be a consequence comes later. A state that was not saved outranks everything.
_RANK = {Cause.STATE_WRITE: 0, Cause.OTHER: 2, Cause.LOCKED: 3, Cause.INTERRUPTED: 4, Cause.KILLED: 4}
_ONCE_A_RUN = (Cause.STATE_WRITE, Cause.PROVIDER_START, Cause.STALE_PLAN)
_NAMED_IN_PROSE = re.compile(rf"(?:changes to|the plan for) ({ADDRESS})")


def error_text(error: Diagnostic) -> str:
    return f"{error.summary}\n{error.detail}" if error.detail else error.summary


def failures_of(evidence: Evidence, mask: Callable[[str], str]) -> Iterator[Failure]:
    """The newest run first."""
    for attempt in reversed(evidence.attempts):
        if attempt.run:
            found = [_failure(attempt, evidence, mask, *each) for each in _problems(attempt.run)]
            found.sort(
                key=lambda each: (
                    _RANK.get(each.cause, 1),
                    -(each.seconds or 0) if each.cause is Cause.INTERRUPTED else 0,
                )
            )
            yield from (each._replace(superseded=attempt is not evidence.attempts[-1]) for each in found)


def _problems(run: Run) -> list[tuple[Diagnostic, Signature]]:
    unfinished = {
        address for address, operations in run.operations.items() if not all(each.finished for each in operations)
    }
    unexplained = unfinished - run.errors_by_address.keys()
    problems: dict[object, tuple[Diagnostic, Signature]] = {}
    for error in run.errors:
        signature = classify(error)
        if run.interrupts and signature.cause is Cause.PROVISIONER and "signal: " in error.detail:
            signature = STOPPED
        if error.address is None and signature.cause not in (*_ONCE_A_RUN, Cause.INTERRUPTED, Cause.LOCKED):
            error = error._replace(address=_subject(error, run, unexplained))
        repeats = signature.cause in _ONCE_A_RUN or error.address or signature.cause is Cause.INTERRUPTED
        problems.setdefault((error.address, signature.cause, "" if repeats else error.summary), (error, signature))
    explained = {error.address for error, _ in problems.values()}
    stop = STOPPED if run.interrupts or any(each is STOPPED for _, each in problems.values()) else KILLED
    if stop is STOPPED or run.ending is Ending.NONE:
        text = "The run was interrupted" if stop is STOPPED else "The log stops with no summary and no error"
        for address in sorted(unfinished - explained, key=Address.sort_key):
            problems[address] = Diagnostic(f"{text} while this was in flight.", address=address), stop
        if not problems:
            problems[None] = Diagnostic(f"{text}."), stop
    # "execution halted" only echoes whatever stopped the run.
    echo = (None, Cause.INTERRUPTED, "")
    if any(
        key != echo and signature.cause in (Cause.INTERRUPTED, Cause.PROVIDER_CRASH)
        for key, (_, signature) in problems.items()
    ) or (len(problems) > 1 and not run.interrupts):
        problems.pop(echo, None)
    return list(problems.values())


def _subject(error: Diagnostic, run: Run, unexplained: set[Address]) -> Address | None:
    """The instance behind an error that has no `with` line, such as a failed destroy of a deposed object."""
    if named := _NAMED_IN_PROSE.search(error.detail[:2000]):
        with suppress(ValueError):
            return parse_address(named[1])
    if len(unexplained) == 1 and error.location is None and len(run.errors_by_address[None]) == 1:
        return next(iter(unexplained))
    return None


def _failure(
    attempt: Attempt, evidence: Evidence, mask: Callable[[str], str], error: Diagnostic, signature: Signature
) -> Failure:
    address, cause, advice = error.address, signature.cause, signature.advice
    operation = _operation(attempt.run, address)
    verb, seconds = (operation.verb.value, operation.seconds) if operation else (None, None)
    change = attempt.plan.changes.get(address) if address else None
    details = change.details() if change else None
    planned = details.after if details else {}
    guidance, snippet = [signature.guidance], None
    if cause is Cause.PROVIDER_START:
        guidance.insert(0, hints.saved_plan_outlook(attempt, evidence))
    if (
        cause is Cause.INTERRUPTED
        and operation
        and verb
        and not operation.provisioned
        and seconds
        and seconds >= hints.HANG_SECONDS
    ):
        guidance, advice = list(hints.hang(verb, seconds)), Advice.FIX_FIRST
    if cause in (Cause.INTERRUPTED, Cause.KILLED, Cause.TIMED_OUT, Cause.OTHER) and (
        arns := list(hints.mismatched_arns(planned))
    ):
        guidance, advice = [*arns, *guidance], Advice.FIX_FIRST
    if (
        cause is Cause.PROPAGATION
        and address
        and verb
        and (longer := hints.longer_timeout(address, verb, seconds, planned, evidence))
    ):
        guidance.append(longer[0])
        snippet = longer[1]
    block = evidence.config.block(address) if address and evidence.config and not error.location else None
    location = block.location if block else error.location
    message = shorten(mask(error_text(error)).replace("\n", ": ").removesuffix(" Output:"), MAX_MESSAGE)
    return Failure(address, cause, advice, message, tuple(guidance), verb, seconds, location, snippet)


def _operation(run: Run | None, address: Address | None) -> Operation | None:
    operations = run.operations.get(address, ()) if run and address else ()
    return next((each for each in operations if not each.finished), operations[-1] if operations else None)
