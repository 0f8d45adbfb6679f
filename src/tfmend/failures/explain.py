"""Turns the errors in each run's log into failures, with the likeliest root cause first.

This takes three steps:

1. causes/classify.py matches each error to a signature, which gives its cause and general advice.
2. `_errors_to_report` drops the errors that only repeat another. It adds one for each operation that an interrupt or a
   kill cut short with no error.
3. `_remedy` sharpens the advice with what the plan and the configuration show, such as where to add a timeout.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import takewhile
from typing import Any, NamedTuple

from tfmend.failures.causes.classify import applies_nothing, classify, errors_of
from tfmend.failures.causes.signatures import CUT_OFF, KILLED, STOPPED, UNMATCHED, Advice, Cause, Signature
from tfmend.failures.kinds import Failure
from tfmend.failures.masking.masker import MASK, Masker
from tfmend.failures.masking.shapes import without_tokens
from tfmend.lazy import pattern
from tfmend.read.address import Address
from tfmend.read.log.diagnostic import instance_named_in
from tfmend.read.log.run import ACTION_ERROR, PROVISIONER_ERROR, Diagnostic, Ending, LoggedStep, Run, Verb
from tfmend.read.values import leaves, value_at
from tfmend.runs.evidence import Apply, Evidence
from tfmend.text import duration, shorten

MAX_MESSAGE = 600
"""How many characters of an error a report quotes."""
MAX_COMPARED = 50
"""How many errors are searched when deciding whether another error only repeats one of them."""

# The order of a run's failures. A cause that is not listed has rank 1. A state that was not saved comes first, and a
# cause that is likely to be the consequence of another failure comes late.
_RANK = {
    Cause.STATE_WRITE: 0,
    Cause.OTHER: 2,
    Cause.LOCKED: 3,
    Cause.STALE_PLAN: 3,
    Cause.INTERRUPTED: 4,
    Cause.KILLED: 4,
}
_ONCE_A_RUN = (Cause.STATE_WRITE, Cause.PROVIDER_START, Cause.STALE_PLAN)
"""The causes that are about the whole run. The engine may print several errors for one of them."""
_MAY_HIDE_BAD_INPUT = (Cause.INTERRUPTED, Cause.KILLED, Cause.TIMED_OUT, Cause.OTHER)
_CANCELLED = "Request cancelled"
_HALTED = (None, Cause.INTERRUPTED, "")
"""The key under which `_logged_errors` files the engine's "execution halted" error."""
_WITHHELD = Diagnostic("Not quoted, since it may be an action's output.")
"""Takes the place of an error whose text may be an action's output, which can hold secrets."""
_QUOTES_A_PROGRAM = pattern(f"{PROVISIONER_ERROR}|{ACTION_ERROR}|External Program")

HANG_SECONDS = 30
_ONLY_THE_DEPOSED_IS_LEFT = "Its replacement is in place. Only the old object, now deposed, could not be deleted."
_MAY_BE_TAINTED = (
    "A create that timed out may leave the object tainted in state. The next apply then destroys it and creates it "
    "again, unless you untaint it once it is healthy."
)

# The key is an ARN's service and the first word of its resource part. The value is how the arguments that take such an
# ARN are named: "role" stands for `role_arn`, `execution_role_arn` and so on.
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


class _ClassifiedError(NamedTuple):
    """An error with the signature that it matched."""

    error: Diagnostic
    signature: Signature
    quoted: bool = True
    """Whether the text comes from the log, and so must be masked. False for a text that tfmend wrote."""


def failures_of(evidence: Evidence, mask: Masker) -> Iterator[Failure]:
    """The failures of every run, newest run first.

    There is one exception to that order. Applying the same plan file again after a failure gives only "Saved plan is
    stale". Such retries come after the failure that made the plan stale, and do not supersede it.
    """
    applies = list(reversed(evidence.applies))
    stale_retries = list(takewhile(_found_plan_stale, applies))
    others = applies[len(stale_retries) :]
    for number, apply in enumerate([*others[:1], *stale_retries, *others[1:]]):
        if apply.run:
            failures = [_failure(apply, evidence, mask, error) for error in _errors_to_report(apply.run)]
            yield from (
                failure._replace(superseded=number > len(stale_retries)) for failure in sorted(failures, key=_rank)
            )


def _found_plan_stale(apply: Apply) -> bool:
    run = apply.run
    return bool(run and not run.operations and {error.summary for error in run.errors} == {"Saved plan is stale"})


def _rank(failure: Failure) -> tuple[int, int]:
    """The sort key of a failure. Among interrupted operations, the one that had run longest comes first."""
    return _RANK.get(failure.cause, 1), -(failure.seconds or 0) if failure.cause is Cause.INTERRUPTED else 0


def _errors_to_report(run: Run) -> list[_ClassifiedError]:
    """One error for each thing that went wrong in the run."""
    errors = _logged_errors(run, errors_of(run))
    errors |= _unlogged_errors(run, errors.values())
    if _halt_adds_nothing(run, errors):
        errors.pop(_HALTED, None)
    return list(errors.values())


def _logged_errors(run: Run, errors: list[Diagnostic]) -> dict[object, _ClassifiedError]:
    """The errors in the run's log, with repeats dropped, and each tied to an instance where that is possible.

    The key is an error's address, its cause, and its summary if only that tells it from another error.
    """
    by_key: dict[object, _ClassifiedError] = {}
    unexplained = run.in_flight.keys() - {error.address for error in errors}
    only_one_lacks_an_address = sum(error.address is None for error in errors) == 1
    unexplained_by_block: dict[Address, list[Address]] = {}
    for address in unexplained:
        unexplained_by_block.setdefault(Address("", address.type, address.name), []).append(address)
    # The engine prints a failed action's output twice, and marks the end of neither copy. If lines are missing from the
    # log, a part of that output can look like an error of its own.
    has_loose_output = run.has_holes and (
        run.callers or any(error.summary.startswith(ACTION_ERROR) for error in errors)
    )
    for error, signature in zip(errors, _signatures(run, errors), strict=True):
        if has_loose_output and not (error.address or error.location or signature.in_summary):
            error = _WITHHELD
        if error.address is None and signature.cause not in (*_ONCE_A_RUN, Cause.INTERRUPTED, Cause.LOCKED):
            subject = instance_named_in(error) or _instance_in_block(error, run, unexplained_by_block)
            if not subject and only_one_lacks_an_address and len(unexplained) == 1 and error.location is None:
                (subject,) = unexplained
            error = error._replace(address=subject)
        is_one_per_cause = signature.cause in _ONCE_A_RUN or error.address or signature.cause is Cause.INTERRUPTED
        key = error.address, signature.cause, "" if is_one_per_cause else error.summary
        by_key.setdefault(key, _ClassifiedError(error, signature))
    return _without_repeats(by_key)


def _signatures(run: Run, errors: list[Diagnostic]) -> Iterator[Signature]:
    """The signature of each error, corrected by what the rest of the log shows.

    A provisioner that Ctrl-C killed was interrupted, and did not fail. "Request cancelled" can follow either an
    interrupt or a provider crash.
    """
    signatures = list(map(classify, errors))
    crash = next((signature for signature in signatures if signature.cause is Cause.PROVIDER_CRASH), None)
    is_stopped = any(classify(error) is STOPPED for error in errors if error.summary != _CANCELLED)
    for error, signature in zip(errors, signatures, strict=True):
        if run.interrupts and error.summary.endswith(PROVISIONER_ERROR) and "signal: " in error.detail:
            yield STOPPED
        elif error.summary == _CANCELLED and not run.interrupts:
            yield crash or (STOPPED if is_stopped else CUT_OFF)
        else:
            yield signature


def _instance_in_block(error: Diagnostic, run: Run, in_flight: Mapping[Address, list[Address]]) -> Address | None:
    """The instance behind an error that names only its resource block, as errors did before Terraform 0.15.

    That is the block's only instance in flight, or None if there are several. If the log shows no operation at all, the
    block's own address is the best answer.
    """
    if not (error.block and run.operations):
        return error.block
    instances = in_flight.get(error.block, [])
    return instances[0] if len(instances) == 1 else None


def _without_repeats(errors: dict[object, _ClassifiedError]) -> dict[object, _ClassifiedError]:
    """Drop each error that has no address and only repeats an error that has one.

    A wrapper such as Terragrunt prints the engine's errors again, and a provider's crash is reported twice. A
    wrapper's own error may also end where the engine's frame begins, and then it only introduces the engine's error.
    """
    with_address = [classified for classified in errors.values() if classified.error.address][:MAX_COMPARED]
    summaries = {
        classified.error.summary.replace(" ", "") for classified in with_address if len(classified.error.summary) >= 20
    }
    has_crashed = any(classified.signature.cause is Cause.PROVIDER_CRASH for classified in with_address)

    def is_repeat(candidate: _ClassifiedError) -> bool:
        text = _error_text(candidate.error).replace(" ", "")
        if with_address and candidate.signature is UNMATCHED and text.endswith("╷"):
            return True
        is_the_crash = has_crashed and candidate.signature.cause is Cause.PROVIDER_CRASH
        return not candidate.signature.in_summary and (is_the_crash or any(summary in text for summary in summaries))

    return {
        key: classified for key, classified in errors.items() if classified.error.address or not is_repeat(classified)
    }


def _unlogged_errors(run: Run, reported: Collection[_ClassifiedError]) -> dict[object, _ClassifiedError]:
    """An error, in tfmend's words, for each operation that an interrupt or a kill cut short with no error."""
    if run.interrupts or any(classified.signature is STOPPED for classified in reported):
        stop, text = STOPPED, "The run was interrupted"
    elif run.ending is Ending.NONE and not reported:
        stop, text = KILLED, "The log stops with no summary and no error"
    else:
        return {}
    in_flight = run.in_flight.keys() - {classified.error.address for classified in reported}
    if not in_flight and not reported:
        return {None: _ClassifiedError(Diagnostic(f"{text}."), stop, quoted=False)}
    return {
        address: _ClassifiedError(Diagnostic(f"{text} while this was in flight.", address=address), stop, quoted=False)
        for address in sorted(in_flight, key=Address.sort_key)
    }


def _halt_adds_nothing(run: Run, errors: Mapping[object, _ClassifiedError]) -> bool:
    """Whether the engine's "execution halted" error adds nothing to the run's other errors."""
    other_causes = (classified.signature.cause for key, classified in errors.items() if key != _HALTED)
    stopped = any(cause in (Cause.INTERRUPTED, Cause.PROVIDER_CRASH) for cause in other_causes)
    return stopped or (len(errors) > 1 and not run.interrupts)


def _failure(apply: Apply, evidence: Evidence, mask: Masker, classified: _ClassifiedError) -> Failure:
    """The failure as a report shows it: with its advice and location, and with its message masked and shortened."""
    error, address = classified.error, classified.error.address
    operation = _operation(apply.run, address)
    verb, seconds = (operation.verb.value, operation.seconds) if operation else (None, None)
    advice, guidance, snippet = _remedy(apply, evidence, classified, operation)
    block = evidence.config.block(address) if address and evidence.config and not error.location else None
    location = block.location if block else error.location
    text = mask.excerpt(_error_text(error), MAX_MESSAGE) if classified.quoted else _error_text(error)
    text = without_tokens(text, MASK) if _QUOTES_A_PROGRAM.search(error.summary) else text
    message = shorten(text.replace("\n", ": ").removesuffix(" Output:"), MAX_MESSAGE)
    return Failure(address, classified.signature.cause, advice, message, guidance, verb, seconds, location, snippet)


def _error_text(error: Diagnostic) -> str:
    return f"{error.summary}\n{error.detail}" if error.detail else error.summary


def _operation(run: Run | None, address: Address | None) -> LoggedStep | None:
    """The instance's unfinished operation, or else its last operation."""
    if run is None or address is None or address not in run.operations:
        return None
    return run.in_flight.get(address) or run.operations[address][-1]


def _remedy(
    apply: Apply, evidence: Evidence, classified: _ClassifiedError, operation: LoggedStep | None
) -> tuple[Advice, tuple[str, ...], str | None]:
    """The signature's advice and guidance, made specific to this operation, and any configuration to add."""
    address, cause = classified.error.address, classified.signature.cause
    advice, guidance = classified.signature.advice, [classified.signature.guidance]
    # After a kill the new object may be missing from the state, so the report must not say that it is in place.
    if operation and operation.deposed and cause is not Cause.KILLED:
        guidance.insert(0, _ONLY_THE_DEPOSED_IS_LEFT)
    if cause is Cause.PROVIDER_START:
        guidance.insert(0, _advice_on_the_saved_plan(apply, evidence))
    if cause is Cause.PROPAGATION and address and operation:
        planned = _planned_values(apply, address)
        if longer := _longer_timeout(address, operation, planned, evidence):
            return advice, (*guidance, longer[0]), longer[1]
    if cause is Cause.TIMED_OUT and (operation is None or operation.verb is Verb.CREATE):
        guidance.append(_MAY_BE_TAINTED)
    if cause is Cause.INTERRUPTED and operation and (advice_on_the_hang := list(_advice_on_a_hang(operation))):
        advice, guidance = Advice.FIX_FIRST, advice_on_the_hang
    if cause in _MAY_HIDE_BAD_INPUT and (advice_on_arns := list(_advice_on_arns(_planned_values(apply, address)))):
        advice, guidance = Advice.FIX_FIRST, advice_on_arns + guidance
    return advice, tuple(guidance), None


def _planned_values(apply: Apply, address: Address | None) -> Mapping[str, Any]:
    change = apply.plan.changes.get(address) if address else None
    details = change.details() if change else None
    return details.after if details else {}


def _advice_on_the_saved_plan(apply: Apply, evidence: Evidence) -> str:
    """A sentence on whether the saved plan can be applied again after a provider failed to start."""
    plan, run = apply
    if run and not applies_nothing(run):
        return "Some changes were applied before it failed, so the saved plan is spent. Make a new one."
    if plan.serial is None or evidence.state is None or evidence.state.serial is None:
        return "Nothing was applied. A saved plan is still good unless the state has changed since."
    if evidence.state.serial == plan.serial:
        return "Nothing was applied and the state has not changed, so the saved plan is still good: apply it again."
    return "This run applied nothing, but the state has changed since the plan was saved. Make a new plan."


def _longer_timeout(
    address: Address, operation: LoggedStep, planned: Mapping[str, Any], evidence: Evidence
) -> tuple[str, str] | None:
    """A sentence that says where to put a longer `timeouts` block, and the text of that block.

    None if the resource has no timeout for this operation. A resource supports the block only if it has a `timeouts`
    attribute.
    """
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
    # Three times as long as the operation ran, rounded up to five minutes, and at least ten.
    minutes = max(10, -(-3 * (operation.seconds or 0) // 300) * 5)
    verb = "raise the timeout of" if timeouts else "add a timeout to"
    return f"If it recurs, {verb} {where}:", f'timeouts {{\n  {operation.verb} = "{minutes}m"\n}}'


def _advice_on_a_hang(operation: LoggedStep) -> Iterator[str]:
    """Guidance for an operation that had been running for a long time when it was interrupted.

    There is none if the operation had only just begun, or if it had reached its provisioner.
    """
    seconds = operation.seconds or 0
    if operation.provisioned or seconds < HANG_SECONDS:
        return
    yield (
        f"It had been running for {duration(seconds)}. The provider was probably retrying an error that it does not "
        "print, so a longer timeout would only wait longer. Run again with TF_LOG_PROVIDER=debug to see the error."
    )
    if operation.verb is Verb.CREATE:
        yield "Check whether the object exists before you retry."


def _advice_on_arns(planned: Mapping[str, Any]) -> Iterator[str]:
    """Guidance for each argument with the wrong kind of ARN, such as a policy's ARN in `role_arn`."""
    for name, value in leaves(dict(planned)):
        arn = _ARN.match(value) if isinstance(value, str) and name.endswith(("_arn", "_arns")) else None
        given = _ARN_KINDS.get((arn[1], arn[2])) if arn else None
        stem = "_" + name.rpartition("_")[0]
        wanted = next((kind for kind in _ARN_KINDS.values() if stem.endswith(f"_{kind}")), None)
        if given and wanted and given != wanted:
            yield f"Check {name}: it holds the ARN of a {given.replace('_', ' ')}, not of a {wanted.replace('_', ' ')}."
