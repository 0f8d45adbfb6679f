"""Each run's errors as failures: classified, folded, and with the root cause first."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

from tfmend.failures.causes.classify import applies_nothing, classify, errors_of
from tfmend.failures.causes.signatures import CUT_OFF, KILLED, STOPPED, Advice, Cause, Signature
from tfmend.failures.kinds import Failure
from tfmend.failures.masking.masker import MASK, Masker
from tfmend.failures.masking.shapes import without_tokens
from tfmend.lazy import pattern
from tfmend.read.address import ADDRESS, Address, parse_address
from tfmend.read.log.run import ACTION_ERROR, PROVISIONER_ERROR, Diagnostic, Ending, LoggedStep, Run, Verb
from tfmend.read.values import leaves, value_at
from tfmend.runs.evidence import Apply, Evidence
from tfmend.text import duration, shorten

MAX_MESSAGE = 600
MAX_COMPARED = 50

# What is likelier to be a consequence comes later. A state that was not saved outranks everything.
_RANK = {
    Cause.STATE_WRITE: 0,
    Cause.OTHER: 2,
    Cause.LOCKED: 3,
    Cause.STALE_PLAN: 3,
    Cause.INTERRUPTED: 4,
    Cause.KILLED: 4,
}
_ONCE_A_RUN = (Cause.STATE_WRITE, Cause.PROVIDER_START, Cause.STALE_PLAN)
_MAY_HIDE_BAD_INPUT = (Cause.INTERRUPTED, Cause.KILLED, Cause.TIMED_OUT, Cause.OTHER)
_CANCELLED = "Request cancelled"
_HALTED = (None, Cause.INTERRUPTED, "")
_WITHHELD = Diagnostic("Not quoted, since it may be an action's output.")
_QUOTES_A_PROGRAM = pattern(f"{PROVISIONER_ERROR}|{ACTION_ERROR}|External Program")
_NAMED_IN_PROSE = pattern(rf"(?:changes to|the plan for) ({ADDRESS})")


class _Problem(NamedTuple):
    error: Diagnostic
    signature: Signature
    quoted: bool = True
    """The text is the log's. tfmend's own needs no secret to be read."""


def error_text(error: Diagnostic) -> str:
    return f"{error.summary}\n{error.detail}" if error.detail else error.summary


def failures_of(evidence: Evidence, mask: Masker) -> Iterator[Failure]:
    """The failures, newest run first. A retry that only found its plan stale follows the failure that made it so."""
    applies = list(reversed(evidence.applies))
    stale = list(takewhile(_found_plan_stale, applies))
    real = applies[len(stale) :]
    for number, apply in enumerate([*real[:1], *stale, *real[1:]]):
        if apply.run:
            found = [_failure(apply, evidence, mask, each) for each in _problems(apply.run)]
            yield from (each._replace(superseded=number > len(stale)) for each in sorted(found, key=_rank))


def _rank(failure: Failure) -> tuple[int, int]:
    """Of the interrupted, what ran longest comes first."""
    return _RANK.get(failure.cause, 1), -(failure.seconds or 0) if failure.cause is Cause.INTERRUPTED else 0


def _found_plan_stale(apply: Apply) -> bool:
    run = apply.run
    return bool(run and not run.operations and {each.summary for each in run.errors} == {"Saved plan is stale"})


def _problems(run: Run) -> list[_Problem]:
    problems = _reported(run, errors_of(run))
    problems |= _unreported(run, problems.values())
    if _is_only_an_echo(run, problems):
        problems.pop(_HALTED, None)
    return list(problems.values())


def _reported(run: Run, errors: list[Diagnostic]) -> dict[object, _Problem]:
    """The run's errors, with repeats folded."""
    problems: dict[object, _Problem] = {}
    unexplained = run.in_flight.keys() - {each.address for each in errors}
    is_alone = sum(each.address is None for each in errors) == 1
    by_block: dict[Address, list[Address]] = {}
    for address in unexplained:
        by_block.setdefault(Address("", address.type, address.name), []).append(address)
    # A failed action's text has no end mark. Only a log with both of its copies shows which lines belong to it.
    has_loose_output = run.has_holes and (run.callers or any(each.summary.startswith(ACTION_ERROR) for each in errors))
    for error, signature in zip(errors, _signatures(run, errors), strict=True):
        if has_loose_output and not (error.address or error.location or signature.in_summary):
            error = _WITHHELD
        if error.address is None and signature.cause not in (*_ONCE_A_RUN, Cause.INTERRUPTED, Cause.LOCKED):
            subject = _named(error) or _in_block(error, run, by_block)
            if not subject and is_alone and len(unexplained) == 1 and error.location is None:
                (subject,) = unexplained
            error = error._replace(address=subject)
        repeats = signature.cause in _ONCE_A_RUN or error.address or signature.cause is Cause.INTERRUPTED
        key = error.address, signature.cause, "" if repeats else error.summary
        problems.setdefault(key, _Problem(error, signature))
    return _without_repeats(problems)


def _signatures(run: Run, errors: list[Diagnostic]) -> Iterator[Signature]:
    """Each error's signature. Only the rest of the log shows what cancelled a call."""
    found = list(map(classify, errors))
    crash = next((each for each in found if each.cause is Cause.PROVIDER_CRASH), None)
    is_stopped = any(classify(each) is STOPPED for each in errors if each.summary != _CANCELLED)
    for error, signature in zip(errors, found, strict=True):
        if run.interrupts and error.summary.endswith(PROVISIONER_ERROR) and "signal: " in error.detail:
            yield STOPPED
        elif error.summary == _CANCELLED and not run.interrupts:
            yield crash or (STOPPED if is_stopped else CUT_OFF)
        else:
            yield signature


def _without_repeats(problems: dict[object, _Problem]) -> dict[object, _Problem]:
    """Without what has no address and only says again, as a wrapper does, what another says."""
    placed = [each for each in problems.values() if each.error.address][:MAX_COMPARED]
    said = {each.error.summary.replace(" ", "") for each in placed if len(each.error.summary) >= 20}
    has_crashed = any(each.signature.cause is Cause.PROVIDER_CRASH for each in placed)

    def is_repeat(problem: _Problem) -> bool:
        text = error_text(problem.error).replace(" ", "")
        is_the_crash = has_crashed and problem.signature.cause is Cause.PROVIDER_CRASH
        return not problem.signature.in_summary and (is_the_crash or any(each in text for each in said))

    return {key: each for key, each in problems.items() if each.error.address or not is_repeat(each)}


def _unreported(run: Run, reported: Collection[_Problem]) -> dict[object, _Problem]:
    """What a stop cut short with no error of its own."""
    if run.interrupts or any(each.signature is STOPPED for each in reported):
        stop, text = STOPPED, "The run was interrupted"
    elif run.ending is Ending.NONE and not reported:
        stop, text = KILLED, "The log stops with no summary and no error"
    else:
        return {}
    in_flight = run.in_flight.keys() - {each.error.address for each in reported}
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


def _named(error: Diagnostic) -> Address | None:
    if named := _NAMED_IN_PROSE.search(error.detail[:2000]):
        with suppress(ValueError):
            return parse_address(named[1])
    return None


def _in_block(error: Diagnostic, run: Run, in_flight: Mapping[Address, list[Address]]) -> Address | None:
    """The instance behind an error that names only its block, as before Terraform 0.15. With no progress, the block."""
    if not (error.block and run.operations):
        return error.block
    instances = in_flight.get(error.block, [])
    return instances[0] if len(instances) == 1 else None


def _failure(apply: Apply, evidence: Evidence, mask: Masker, problem: _Problem) -> Failure:
    error, address = problem.error, problem.error.address
    operation = _operation(apply.run, address)
    verb, seconds = (operation.verb.value, operation.seconds) if operation else (None, None)
    advice, guidance, snippet = _remedy(apply, evidence, problem, operation)
    block = evidence.config.block(address) if address and evidence.config and not error.location else None
    location = block.location if block else error.location
    text = mask.excerpt(error_text(error), MAX_MESSAGE) if problem.quoted else error_text(error)
    text = without_tokens(text, MASK) if _QUOTES_A_PROGRAM.search(error.summary) else text
    message = shorten(text.replace("\n", ": ").removesuffix(" Output:"), MAX_MESSAGE)
    return Failure(address, problem.signature.cause, advice, message, guidance, verb, seconds, location, snippet)


def _remedy(
    apply: Apply, evidence: Evidence, problem: _Problem, operation: LoggedStep | None
) -> tuple[Advice, tuple[str, ...], str | None]:
    """The signature's advice and guidance, sharpened by what the plan and the operation show, and any snippet."""
    address, cause = problem.error.address, problem.signature.cause
    advice, guidance = problem.signature.advice, [problem.signature.guidance]
    if operation and operation.deposed and cause is not Cause.KILLED:  # a kill may have lost the new one
        guidance.insert(0, ONLY_THE_OLD_ONE)
    if cause is Cause.PROVIDER_START:
        guidance.insert(0, advice_on_the_saved_plan(apply, evidence))
    if cause is Cause.PROPAGATION and address and operation:
        planned = _planned(apply, address)
        if longer := longer_timeout(address, operation, planned, evidence):
            return advice, (*guidance, longer[0]), longer[1]
    if cause is Cause.TIMED_OUT and (operation is None or operation.verb is Verb.CREATE):
        guidance.append(MAY_BE_TAINTED)
    if cause is Cause.INTERRUPTED and operation and (advice_on_the_hang := list(hang(operation))):
        advice, guidance = Advice.FIX_FIRST, advice_on_the_hang
    if cause in _MAY_HIDE_BAD_INPUT and (arns := list(mismatched_arns(_planned(apply, address)))):
        advice, guidance = Advice.FIX_FIRST, arns + guidance
    return advice, tuple(guidance), None


def _planned(apply: Apply, address: Address | None) -> Mapping[str, Any]:
    change = apply.plan.changes.get(address) if address else None
    details = change.details() if change else None
    return details.after if details else {}


def _operation(run: Run | None, address: Address | None) -> LoggedStep | None:
    if run is None or address is None or address not in run.operations:
        return None
    return run.in_flight.get(address) or run.operations[address][-1]


# MERGED: Advice that takes the plan or the configuration as well as the error.

HANG_SECONDS = 30
ONLY_THE_OLD_ONE = "Its replacement is in place. Only the old object, now deposed, could not be deleted."
MAY_BE_TAINTED = (
    "A create that timed out may leave the object tainted in state. The next apply then destroys it and creates it "
    "again, unless you untaint it once it is healthy."
)

# (service, the word that starts the ARN's resource part): how an argument for that kind of thing ends
_ARN_KINDS = {
    ("elasticloadbalancing", "loadbalancer"): "load_balancer",
    ("elasticloadbalancing", "listener"): "listener",
    ("elasticloadbalancing", "listener-rule"): "listener_rule",
    ("elasticloadbalancing", "targetgroup"): "target_group",
    ("iam", "role"): "role",
    ("iam", "policy"): "policy",
    ("iam", "instance-profile"): "instance_profile",
    ("iam", "user"): "user",
    ("acm", "certificate"): "certificate",
    ("lambda", "function"): "function",
    ("logs", "log-group"): "log_group",
    ("secretsmanager", "secret"): "secret",
    ("kms", "key"): "kms_key",
}
_ARN = pattern(r"arn:[\w-]+:([\w-]+):[\w-]*:\w*:([\w-]+)[/:]")


def hang(operation: LoggedStep) -> Iterator[str]:
    """Nothing for an operation that was stopped early, or in a provisioner."""
    seconds = operation.seconds or 0
    if operation.provisioned or seconds < HANG_SECONDS:
        return
    yield (
        f"It had been running for {duration(seconds)}. The provider was probably retrying an error that it does not "
        "print, so a longer timeout would only wait longer. Run again with TF_LOG_PROVIDER=debug to see the error."
    )
    if operation.verb is Verb.CREATE:
        yield "Check whether the object exists before you retry."


def mismatched_arns(planned: Mapping[str, Any]) -> Iterator[str]:
    for name, value in leaves(dict(planned)):
        arn = _ARN.match(value) if isinstance(value, str) and name.endswith(("_arn", "_arns")) else None
        given = _ARN_KINDS.get((arn[1], arn[2])) if arn else None
        stem = "_" + name.rpartition("_")[0]
        wanted = next((kind for kind in _ARN_KINDS.values() if stem.endswith(f"_{kind}")), None)
        if given and wanted and given != wanted:
            yield f"Check {name}: it holds the ARN of a {given.replace('_', ' ')}, not of a {wanted.replace('_', ' ')}."


def longer_timeout(
    address: Address, operation: LoggedStep, planned: Mapping[str, Any], evidence: Evidence
) -> tuple[str, str] | None:
    """Where to put a timeouts block, and the block. Only a resource that supports one has the attribute."""
    item = evidence.objects.get(address)
    attributes = planned if "timeouts" in planned or not (item and evidence.state) else evidence.state.attributes(item)
    if "timeouts" not in attributes:
        return None
    timeouts = value_at(dict(attributes), ("timeouts",))
    if isinstance(timeouts, dict) and operation.verb not in timeouts:
        return None
    block = evidence.config.block(address) if evidence.config else None
    where = f'resource "{address.type}" "{address.name}"'
    where += f" in {address.module}" if address.module else " in the root module"
    where += f" ({block.location})" if block else ""
    minutes = max(10, -(-3 * (operation.seconds or 0) // 300) * 5)
    verb = "raise the timeout of" if timeouts else "add a timeout to"
    return f"If it recurs, {verb} {where}:", f'timeouts {{\n  {operation.verb} = "{minutes}m"\n}}'


def advice_on_the_saved_plan(apply: Apply, evidence: Evidence) -> str:
    """Whether the saved plan can be applied again, in words, after a provider failed to start."""
    plan, run = apply
    if run and not applies_nothing(run):
        return "Some changes were applied before it failed, so the saved plan is spent. Make a new one."
    if plan.serial is None or evidence.state is None or evidence.state.serial is None:
        return "Nothing was applied. A saved plan is still good unless the state has changed since."
    if evidence.state.serial == plan.serial:
        return "Nothing was applied and the state has not changed, so the saved plan is still good: apply it again."
    return "This run applied nothing, but the state has changed since the plan was saved. Make a new plan."
