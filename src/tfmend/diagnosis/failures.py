"""Each run's errors as failures: classified, folded, and with the root cause first."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tfmend.address import ADDRESS, Address, parse_address
from tfmend.diagnosis import hints
from tfmend.diagnosis.causes import KILLED, STOPPED, Advice, Cause, Signature, classify
from tfmend.diagnosis.model import Failure
from tfmend.diagnosis.secrets.masker import Masker
from tfmend.evidence.bundle import Attempt, Evidence
from tfmend.evidence.log.model import Diagnostic, Ending, Operation, Run
from tfmend.text import shorten

MAX_MESSAGE = 600

# What is likelier to be a consequence comes later. A state that was not saved outranks everything.
_RANK = {Cause.STATE_WRITE: 0, Cause.OTHER: 2, Cause.LOCKED: 3, Cause.INTERRUPTED: 4, Cause.KILLED: 4}
_ONCE_A_RUN = (Cause.STATE_WRITE, Cause.PROVIDER_START, Cause.STALE_PLAN)
_MAY_HIDE_BAD_INPUT = (Cause.INTERRUPTED, Cause.KILLED, Cause.TIMED_OUT, Cause.OTHER)
_HALTED = (None, Cause.INTERRUPTED, "")
_NAMED_IN_PROSE = re.compile(rf"(?:changes to|the plan for) ({ADDRESS})")


class _Problem(NamedTuple):
    error: Diagnostic
    signature: Signature
    quoted: bool = True
    """The text is the log's. tfmend's own needs no secret to be read."""


class _Remedy(NamedTuple):
    advice: Advice
    guidance: tuple[str, ...]
    snippet: str | None = None


def error_text(error: Diagnostic) -> str:
    return f"{error.summary}\n{error.detail}" if error.detail else error.summary


def failures_of(evidence: Evidence, mask: Masker) -> Iterator[Failure]:
    """The newest run first."""
    for attempt in reversed(evidence.attempts):
        if attempt.run:
            found = [_failure(attempt, evidence, mask, each) for each in _problems(attempt.run)]
            found.sort(
                key=lambda each: (
                    _RANK.get(each.cause, 1),
                    -(each.seconds or 0) if each.cause is Cause.INTERRUPTED else 0,
                )
            )
            yield from (each._replace(superseded=attempt is not evidence.attempts[-1]) for each in found)


def _problems(run: Run) -> list[_Problem]:
    unfinished = {
        address for address, operations in run.operations.items() if not all(each.finished for each in operations)
    }
    problems = _reported(run, unfinished - run.errors_by_address.keys())
    problems |= _unreported(run, unfinished, problems.values())
    if _is_only_an_echo(run, problems):
        problems.pop(_HALTED, None)
    return list(problems.values())


def _reported(run: Run, unexplained: set[Address]) -> dict[object, _Problem]:
    """The run's errors, with repeats folded."""
    problems: dict[object, _Problem] = {}
    for error in run.errors:
        signature = classify(error)
        if run.interrupts and signature.cause is Cause.PROVISIONER and "signal: " in error.detail:
            signature = STOPPED
        if error.address is None and signature.cause not in (*_ONCE_A_RUN, Cause.INTERRUPTED, Cause.LOCKED):
            error = error._replace(address=_subject(error, run, unexplained))
        repeats = signature.cause in _ONCE_A_RUN or error.address or signature.cause is Cause.INTERRUPTED
        key = error.address, signature.cause, "" if repeats else error.summary
        problems.setdefault(key, _Problem(error, signature))
    return problems


def _unreported(run: Run, unfinished: set[Address], reported: Collection[_Problem]) -> dict[object, _Problem]:
    """What a stop cut short with no error of its own."""
    if run.interrupts or any(each.signature is STOPPED for each in reported):
        stop, text = STOPPED, "The run was interrupted"
    elif run.ending is Ending.NONE:
        stop, text = KILLED, "The log stops with no summary and no error"
    else:
        return {}
    in_flight = unfinished - {each.error.address for each in reported}
    if not in_flight and not reported:
        return {None: _Problem(Diagnostic(f"{text}."), stop, quoted=False)}
    return {
        address: _Problem(Diagnostic(f"{text} while this was in flight.", address=address), stop, quoted=False)
        for address in sorted(in_flight, key=Address.sort_key)
    }


def _is_only_an_echo(run: Run, problems: Mapping[object, _Problem]) -> bool:
    """Whether "execution halted" only repeats whatever else stopped the run."""
    others = (each.signature.cause for key, each in problems.items() if key != _HALTED)
    stopped = any(cause in (Cause.INTERRUPTED, Cause.PROVIDER_CRASH) for cause in others)
    return stopped or (len(problems) > 1 and not run.interrupts)


def _subject(error: Diagnostic, run: Run, unexplained: set[Address]) -> Address | None:
    """The instance behind an error that has no `with` line, such as a failed destroy of a deposed object."""
    if named := _NAMED_IN_PROSE.search(error.detail[:2000]):
        with suppress(ValueError):
            return parse_address(named[1])
    if len(unexplained) == 1 and error.location is None and len(run.errors_by_address[None]) == 1:
        return next(iter(unexplained))
    return None


def _failure(attempt: Attempt, evidence: Evidence, mask: Masker, problem: _Problem) -> Failure:
    error, address = problem.error, problem.error.address
    operation = _operation(attempt.run, address)
    verb, seconds = (operation.verb.value, operation.seconds) if operation else (None, None)
    advice, guidance, snippet = _remedy(attempt, evidence, problem, operation)
    block = evidence.config.block(address) if address and evidence.config and not error.location else None
    location = block.location if block else error.location
    text = mask.excerpt(error_text(error), MAX_MESSAGE) if problem.quoted else error_text(error)
    message = shorten(text.replace("\n", ": ").removesuffix(" Output:"), MAX_MESSAGE)
    return Failure(address, problem.signature.cause, advice, message, guidance, verb, seconds, location, snippet)


def _remedy(attempt: Attempt, evidence: Evidence, problem: _Problem, operation: Operation | None) -> _Remedy:
    """The signature's advice, sharpened by what the plan and the operation show."""
    address, cause = problem.error.address, problem.signature.cause
    remedy = _Remedy(problem.signature.advice, (problem.signature.guidance,))
    if cause is Cause.PROVIDER_START:
        return _Remedy(remedy.advice, (hints.saved_plan_outlook(attempt, evidence), *remedy.guidance))
    if cause is Cause.PROPAGATION and address and operation:
        planned = _planned(attempt, address)
        longer = hints.longer_timeout(address, operation.verb.value, operation.seconds, planned, evidence)
        return _Remedy(remedy.advice, (*remedy.guidance, longer[0]), longer[1]) if longer else remedy
    if cause is Cause.INTERRUPTED and operation and _hung(operation):
        remedy = _Remedy(Advice.FIX_FIRST, tuple(hints.hang(operation.verb.value, operation.seconds or 0)))
    if cause in _MAY_HIDE_BAD_INPUT and (arns := list(hints.mismatched_arns(_planned(attempt, address)))):
        return _Remedy(Advice.FIX_FIRST, (*arns, *remedy.guidance))
    return remedy


def _hung(operation: Operation) -> bool:
    return not operation.provisioned and (operation.seconds or 0) >= hints.HANG_SECONDS


def _planned(attempt: Attempt, address: Address | None) -> Mapping[str, Any]:
    change = attempt.plan.changes.get(address) if address else None
    details = change.details() if change else None
    return details.after if details else {}


def _operation(run: Run | None, address: Address | None) -> Operation | None:
    operations = run.operations.get(address, ()) if run and address else ()
    return next((each for each in operations if not each.finished), operations[-1] if operations else None)
