"""Why an apply fails: the one table of error signatures, and the advice for each."""

import re
from enum import StrEnum
from functools import cache, lru_cache
from typing import NamedTuple

from tfmend.address import Address
from tfmend.evidence.log.model import Diagnostic, Ending, Run


class Cause(StrEnum):
    THROTTLED = "throttled"
    TIMED_OUT = "timed_out"
    PROPAGATION = "propagation"
    ALREADY_EXISTS = "already_exists"
    PERMISSION = "permission"
    CREDENTIALS = "credentials"
    QUOTA = "quota"
    IN_USE = "in_use"
    INTERRUPTED = "interrupted"
    KILLED = "killed"
    LOCKED = "locked"
    STATE_WRITE = "state_write"
    STALE_PLAN = "stale_plan"
    PROVIDER_START = "provider_start"
    PROVIDER_CRASH = "provider_crash"
    INCONSISTENT_RESULT = "inconsistent_result"
    CONDITION = "condition"
    PROVISIONER = "provisioner"
    STUCK_STACK = "stuck_stack"
    OTHER = "other"


class Advice(StrEnum):
    RETRY = "retry"
    WAIT = "wait"
    FIX_FIRST = "fix_first"


class Signature(NamedTuple):
    """Any one token matches. Spaces in a token are ignored, and `*` stands for up to 200 characters."""

    cause: Cause
    advice: Advice
    tokens: tuple[str, ...]
    guidance: str
    in_summary: bool = False
    """The engine's own headline decides, whatever its detail goes on to quote."""


RETRY, WAIT, FIX_FIRST = Advice.RETRY, Advice.WAIT, Advice.FIX_FIRST

# The first match wins, so an inner cause stands above the timeout or cancellation that wraps it.
# fmt: off
SIGNATURES = (
    Signature(Cause.STATE_WRITE, FIX_FIRST,
        ("Failed to save state", "Failed to persist state", "Failed to serialize state", "Error saving state"),
        "Do not plan or apply yet: that would fork the state. Restore access to the backend, then save the state.",
        in_summary=True),
    Signature(Cause.LOCKED, WAIT,
        ("Error acquiring the state lock", "Error locking state"),
        "Another run holds the state lock, or died holding it. If it is alive, wait for it.",
        in_summary=True),
    Signature(Cause.LOCKED, FIX_FIRST,
        ("Error releasing the state lock",),
        "This run could not release its state lock, so the next one will be refused.",
        in_summary=True),
    Signature(Cause.STALE_PLAN, FIX_FIRST,
        ("Saved plan is stale", "Saved plan does not match", "Inconsistent dependency lock file",
         "Cannot apply incomplete plan"),
        "This run applied nothing, and the same plan file will never apply. Make a new plan.",
        in_summary=True),
    Signature(Cause.STALE_PLAN, FIX_FIRST,
        ("Mismatch between input and plan variable", "Can't change variable when applying a saved plan"),
        "This run applied nothing. Give the apply the same -var and -var-file as its plan had.",
        in_summary=True),
    Signature(Cause.PROVISIONER, FIX_FIRST,
        ("provisioner error",),
        "The provisioner's command, or what it talks to, needs mending.",
        in_summary=True),
    Signature(Cause.CONDITION, FIX_FIRST,
        ("precondition failed", "postcondition failed"),
        "Make the condition hold. After a postcondition the change itself is saved, and its dependents are skipped.",
        in_summary=True),
    Signature(Cause.INCONSISTENT_RESULT, RETRY,
        ("Provider produced inconsistent", "Provider produced invalid", "Provider returned invalid result",
         "Root object was present, but now absent", "Root resource was present, but now absent"),
        "This is a provider bug or a slow API. A new plan often works; if not, upgrade the provider."),
    Signature(Cause.PROVIDER_START, RETRY,
        ("timeout while waiting for plugin to start", "failed to instantiate provider",
         "Unrecognized remote plugin message", "Failed to load plugin schemas", "plugin exited before we could"),
        "The usual causes are security software that holds up the provider's binary, too little memory, and a "
        "damaged provider cache (delete .terraform/providers and run init)."),
    Signature(Cause.PROVIDER_CRASH, RETRY,
        ("Plugin did not respond", "plugin crashed!"),
        "Check for an out-of-memory kill or a stack trace in the log. If it recurs, change the provider's version."),
    Signature(Cause.STUCK_STACK, FIX_FIRST,
        ("state and can not be updated", "state and cannot be updated", "UPDATE_ROLLBACK_FAILED",
         "COMPLETE_CLEANUP_IN_PROGRESS", "ROLLBACK_FAILED"),
        "The stack's status refuses updates. See what it allows: "
        "aws cloudformation describe-stack-events --stack-name NAME | tfmend stack -"),
    Signature(Cause.LOCKED, FIX_FIRST,
        ("another operation (install/upgrade/rollback) is in progress",),
        "This is Helm's lock, not the state's. If nothing is deploying, see `helm history` and roll the release back."),
    Signature(Cause.CREDENTIALS, FIX_FIRST,
        ("ExpiredToken", "RequestExpired", "InvalidClientTokenId", "UnrecognizedClientException", "Signature expired",
         "No valid credential sources", "failed to refresh cached credentials", "AADSTS700024", "AADSTS700082",
         "AADSTS7000215", "AADSTS7000222", "ExpiredAuthenticationToken", "InvalidAuthenticationToken", "invalid_grant",
         "invalid authentication credentials", "could not find default credentials", "^Unauthorized$",
         ": Unauthorized$", "the server has asked for the client to provide credentials"),
        "Sign in again and make a new plan. A run that outlasts its token will fail the same way."),
    Signature(Cause.THROTTLED, RETRY,
        ("Throttling:", "ThrottlingException", "Rate exceeded", "RequestLimitExceeded", "TooManyRequests",
         "Too Many Requests", "RequestThrottled", "SlowDown:", "rateLimitExceeded", "userRateLimitExceeded",
         "RATE_LIMIT_EXCEEDED", "RequestsThrottled", "retry quota exceeded", "AnotherOperationInProgress",
         "RetryableError", "concurrent policy changes", "ConcurrentModificationException", "PriorRequestNotComplete",
         "client rate limiter Wait returned an error: rate"),
        "Retry with a new plan. If it recurs, lower -parallelism."),
    Signature(Cause.PROPAGATION, RETRY,
        ("WAFUnavailableEntityException", "ReferencedResourceNotProvisioned", "cannot be assumed by Lambda",
         "Invalid IAM Instance Profile"),
        "Something new was not visible yet. A fresh plan usually works. depends_on will not help, because the order "
        "was already right."),
    Signature(Cause.PROPAGATION, WAIT,
        ("Invalid principal in policy", "PrincipalNotFound", "has not been used in project", "accessNotConfigured",
         "SERVICE_DISABLED"),
        "If the principal or the API is new, wait a few minutes and make a fresh plan; depends_on will not help. "
        "If it is not new, the id is wrong or the API is off."),
    Signature(Cause.QUOTA, FIX_FIRST,
        ("VpcLimitExceeded", "AddressLimitExceeded", "InstanceLimitExceeded", "VcpuLimitExceeded",
         "GatewayLimitExceeded", "SecurityGroupLimitExceeded", "RouteLimitExceeded", "VolumeLimitExceeded",
         "TooManyBuckets", "Cannot exceed quota", "QuotaExceeded", "QUOTA_EXCEEDED", "Quota '*' exceeded",
         "exceeding quota limits", "exceeding approved*quota", "exceeded quota:", "Maximum number of*has been reached"),
        "Raise the quota or free some of it."),
    Signature(Cause.QUOTA, WAIT,
        ("InsufficientInstanceCapacity", "ZONE_RESOURCE_POOL_EXHAUSTED", "SkuNotAvailable", "AllocationFailed"),
        "The cloud has no capacity there now. Wait, or choose another zone or size."),
    Signature(Cause.ALREADY_EXISTS, FIX_FIRST,
        ("AlreadyExists", "alreadyExists", "already exists", "BucketAlreadyOwnedByYou", ".Duplicate",
         "cannot re-use a name that is still in use", "cannot reuse a name that is still in use"),
        "Import the object if it is yours, or choose another name. With create_before_destroy, the old object itself "
        "holds the name."),
    Signature(Cause.ALREADY_EXISTS, FIX_FIRST,
        ("scheduled for deletion",),
        "A deleted object still holds the name. Restore and import it, purge it, or choose another name."),
    Signature(Cause.PERMISSION, FIX_FIRST,
        ("AccessDenied", "UnauthorizedOperation", "is not authorized to perform", "AuthorizationFailed",
         "AuthorizationPermissionMismatch", "Authorization_RequestDenied", "RequestDisallowedByPolicy",
         "PERMISSION_DENIED", "Permission '*' denied", "Required '*' permission", "does not have permission",
         "is forbidden: User"),
        "Grant the permission that the error names. A role that is minutes old may only need time."),
    Signature(Cause.IN_USE, FIX_FIRST,
        ("DependencyViolation", "DeleteConflict", "ResourceInUse", "resourceInUseByAnotherResource", "BucketNotEmpty",
         "InUseSubnetCannotBeDeleted", "InUse*CannotBeDeleted", "VolumeInUse", ".InUse", "NicInUse"),
        "Something still uses the object. Find and detach it; a managed network interface can take a while to go."),
    Signature(Cause.TIMED_OUT, FIX_FIRST,
        ("timeout while waiting for", "context deadline exceeded", "timed out waiting for the condition"),
        "Look at the object before you retry: it may have finished since. A hang often hides bad input or expired "
        "credentials, so find out why before you raise the timeout."),
    Signature(Cause.INTERRUPTED, RETRY,
        ("execution halted", "context canceled", "Request cancelled", "request canceled", "operation canceled"),
        "The run was stopped by Ctrl-C or a cancelled job. Retry with a new plan."),
)
# fmt: on
UNMATCHED = Signature(Cause.OTHER, FIX_FIRST, (), "tfmend does not know this error. Read it, and fix what it names.")
STOPPED = SIGNATURES[-1]
KILLED = Signature(
    Cause.KILLED,
    FIX_FIRST,
    (),
    "The run was killed, the log was cut short, or stderr was not captured. Make sure that the run is over. "
    "After a kill, a remote state may still be locked and may lack finished work.",
)

_OUTCOME_UNKNOWN = (Cause.INTERRUPTED, Cause.TIMED_OUT, Cause.PROVIDER_CRASH, Cause.INCONSISTENT_RESULT)
_BEFORE_ANY_CHANGE = (Cause.LOCKED, Cause.STALE_PLAN, Cause.PROVIDER_START)
_NO_CLEAR_ANSWER = re.compile(
    r"connection reset|unexpected EOF|i/o timeout|broken pipe|is closing|Internal(?:Server)?(?:Error|Failure)"
)
_OBJECT_NAME = re.compile(r' (?:\([^()\s]{1,300}\)|"[^"\s]{1,300}")(?=:)')
_MAX_TEXT = 20_000


@cache
def _anchors(tokens: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each token after its longest fixed part. Looking for that is far quicker than trying a pattern."""
    spelt = (token.replace(" ", "") for token in tokens)
    return [(max(each.strip("^$").split("*"), key=len), each) for each in spelt]


@cache
def _pattern(token: str) -> re.Pattern[str]:
    return re.compile(re.escape(token).replace(r"\*", ".{0,200}?").replace(r"\^", "^").replace(r"\$", "$"))


def _matches(signature: Signature, text: str) -> bool:
    return any(_pattern(token).search(text) for anchor, token in _anchors(signature.tokens) if anchor in text)


def classify(error: Diagnostic) -> Signature:
    summary, detail = error.summary[:_MAX_TEXT], error.detail[:_MAX_TEXT]
    if error.address and f"{error.address.type}.{error.address.name}" in summary + detail:
        summary, detail = (text.replace(f"{error.address.type}.{error.address.name}", "") for text in (summary, detail))
    return _classify(summary, detail)


@lru_cache(maxsize=4096)
def _classify(summary: str, detail: str) -> Signature:
    # Providers put an object's name in brackets after the action, and a name is never a cause.
    summary = _OBJECT_NAME.sub("", summary, count=1)
    # Terminals wrap anywhere, even inside a word, so spaces carry no meaning.
    headline, text = summary.replace(" ", ""), (summary + detail).replace(" ", "")
    matching = (each for each in SIGNATURES if _matches(each, headline if each.in_summary else text))
    return next(matching, UNMATCHED)


def applies_nothing(run: Run) -> bool:
    """Whether the run failed in a way that comes before any change."""
    return (
        not run.operations
        and bool(run.errors)
        and all(classify(each).cause in _BEFORE_ANY_CHANGE for each in run.errors)
    )


def may_have_happened(run: Run, address: Address) -> bool:
    """Whether an unfinished operation may have taken effect: nothing says that the service refused it."""
    errors = run.errors_by_address.get(address)
    if not errors:
        return (
            run.ending is Ending.NONE
            or run.interrupts > 0
            or any(map(_leaves_doubt, run.errors_by_address.get(None, [])[:50]))
        )
    return any(map(_leaves_doubt, errors))


def was_refused(run: Run, address: Address) -> bool:
    """Whether a known error proves that an unfinished operation had no effect."""
    errors = run.errors_by_address.get(address)
    return not may_have_happened(run, address) and not any(classify(each) is UNMATCHED for each in errors or ())


@lru_cache(maxsize=64)  # the errors with no address are asked about once for each instance
def _leaves_doubt(error: Diagnostic) -> bool:
    cause = classify(error).cause
    return cause in _OUTCOME_UNKNOWN or (
        cause is Cause.OTHER and bool(_NO_CLEAR_ANSWER.search(error.summary + error.detail))
    )
