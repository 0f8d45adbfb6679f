"""The table of known errors, with the cause and the advice for each. classify.py matches an error against it.

To teach tfmend another error, add a token, code, status or word to a row, or add a row. The first row that matches
wins. Use a token only for text that is certain to mean that cause, since verdicts rely on it: see `Signature.is_exact`.
"""

from enum import StrEnum
from typing import NamedTuple


class Cause(StrEnum):
    """Why an operation or a run failed. Reports print these values, and docs/causes.md describes each."""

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
    TRANSIENT = "transient"
    CONFIGURATION = "configuration"
    OTHER = "other"


class Advice(StrEnum):
    """What to do before the next apply: nothing, wait a while, or fix something."""

    RETRY = "retry"
    WAIT = "wait"
    FIX_FIRST = "fix_first"


class Signature(NamedTuple):
    """One row of the table: how to recognise an error, and what to tell the user about it.

    An error matches if it has any one of the row's tokens, codes, statuses or words.
    """

    cause: Cause
    advice: Advice
    tokens: tuple[str, ...]
    """Exact texts, such as "AccessDenied", in which case matters.

    Spaces are ignored, `*` stands for up to 200 characters, and `^` and `$` stand for the start and the end.
    """
    guidance: str
    in_summary: bool = False
    """Whether the tokens must be in the error's summary line. The detail may quote any other error."""
    codes: tuple[str, ...] = ()
    """Globs for an SDK's or gRPC's error code, in any case.

    Leave out underscores and a closing Exception, Fault or Error: "*Throttl*" and "Throttling" both match
    ThrottlingException.
    """
    statuses: tuple[int, ...] = ()
    """HTTP statuses."""
    words: tuple[str, ...] = ()
    """Looser texts, written like tokens but in lower case. They match in any case."""
    only_with: tuple[str, ...] = ()
    """If given, the error must also have one of these words. This is for a code that says too little alone."""
    is_own_object: bool = True
    """For `ALREADY_EXISTS`, whether the object that holds the name could be imported at the failed address."""

    @property
    def is_exact(self) -> bool:
        """Whether the row has tokens. Only such a row is certain enough to prove that an operation had no effect."""
        return bool(self.tokens)


RETRY, WAIT, FIX_FIRST = Advice.RETRY, Advice.WAIT, Advice.FIX_FIRST

_SIGN_IN = "Sign in again and make a new plan. A run that outlasts its token will fail the same way."
_SLOW_DOWN = "Retry with a new plan. If it recurs, lower -parallelism."
_RAISE_QUOTA = "Raise the quota or free some of it."
_NO_CAPACITY = "The cloud has no capacity there now. Wait, or choose another zone or size."
_IMPORT = (
    "Import the object if it is yours, or choose another name. With create_before_destroy, the old object itself "
    "holds the name."
)
_HELD_BY_A_DELETED_ONE = "A deleted object still holds the name. Restore and import it, purge it, or choose another."
_GRANT = "Grant the permission that the error names. A role that is minutes old may only need time."
_DETACH = "Something still uses the object. Find and detach it; a managed network interface can take a while to go."
_EMPTY_IT = (
    "It is not empty. If its contents may go, delete them, or apply force_destroy or force_delete before the destroy."
)
_NOT_VISIBLE = (
    "Something new was not visible yet. A fresh plan usually works. depends_on will not help, because the order was "
    "already right."
)
_LOOK_FIRST = (
    "Look at the object before you retry: it may have finished since. A hang often hides bad input or expired "
    "credentials, so find out why before you raise the timeout."
)
_PROVIDER_BUG = "This is a provider bug or a slow API. A new plan often works; if not, upgrade the provider."
_CRASHED = "Check for an out-of-memory kill or a stack trace in the log. If it recurs, change the provider's version."
_PASSING = "The network or the service failed, which usually passes. Retry with a new plan."
_BUSY = "The object was busy with another change. Let that end, then make a new plan."
_GENERAL = "The service gives this code for bad input, a taken name and a busy object alike. Go by its words."
_NOT_FOUND = "Something that it names was not found. Check the name. If that is only seconds old, a new plan may do."
_REJECTED = "It was rejected as invalid, which a retry seldom mends. Correct what the error names."

# fmt: off
# The errors that are known by their exact text. A row with no tokens is here because it must come before a later row.
_EXACT = (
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
    Signature(Cause.CONFIGURATION, FIX_FIRST, (),
        "replace_triggered_by names an instance that the plan does not have, so a retry will fail the same way. "
        "Check that its count or for_each makes that instance, and that -target does not leave it out.",
        words=("^no change found for",)),
    Signature(Cause.PROVISIONER, FIX_FIRST,
        ("provisioner error",),
        "The provisioner's command, or what it talks to, needs mending.",
        in_summary=True),
    # This row has no token, since the resource's own change may have been made although its action failed. It comes
    # early so that the action's output cannot match a row that advises a retry, which would not run the action again.
    Signature(Cause.PROVISIONER, FIX_FIRST, (),
        "An action failed. Mend it, or what it talks to. A new plan runs a before_* action again but not an after_* "
        "one, which needs -invoke.",
        words=("^error when invoking action",)),
    Signature(Cause.PROVISIONER, FIX_FIRST, (), "The provisioner could not connect. Check its host, user and key.",
        words=("ssh: handshake failed",)),
    Signature(Cause.CONDITION, FIX_FIRST,
        ("precondition failed", "postcondition failed"),
        "Make the condition hold. After a postcondition the change itself is saved, and its dependents are skipped.",
        in_summary=True),
    Signature(Cause.INCONSISTENT_RESULT, RETRY,
        ("Root object was present, but now absent", "Root resource was present, but now absent"),
        "The provider could not read the object back. After a create it may be an orphan, which exists outside the "
        f"state, so look for it first. {_PROVIDER_BUG}"),
    Signature(Cause.INCONSISTENT_RESULT, RETRY,
        ("Provider produced inconsistent", "Provider produced invalid", "Provider returned invalid result"),
        _PROVIDER_BUG),
    Signature(Cause.INCONSISTENT_RESULT, FIX_FIRST, (),
        "What a function reads, such as a file, changed between plan and apply. Build it first, then make a new plan.",
        words=("function returned an inconsistent result",)),
    Signature(Cause.PROVIDER_START, RETRY,
        ("timeout while waiting for plugin to start", "failed to instantiate provider",
         "Unrecognized remote plugin message", "Failed to load plugin schemas", "plugin exited before we could"),
        "The usual causes are security software that holds up the provider's binary, too little memory, and a "
        "damaged provider cache (delete .terraform/providers and run init)."),
    Signature(Cause.PROVIDER_CRASH, RETRY,
        ("Plugin did not respond", "plugin crashed!"),
        _CRASHED),
    # These two rows match the detail of a crash or an inconsistent result, for a pasted error that lacks its summary.
    Signature(Cause.PROVIDER_CRASH, RETRY, (), _CRASHED, words=("the plugin encountered an error, and failed to",)),
    Signature(Cause.INCONSISTENT_RESULT, RETRY, (), _PROVIDER_BUG,
        words=("produced an unexpected new value", "produced an invalid new value")),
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
        _SIGN_IN),
    # These two come with the codes of throttling, and do not pass in minutes.
    Signature(Cause.QUOTA, FIX_FIRST, (),
        "This quota is for a whole day or month. Wait until it is reset, or have it raised.",
        words=("quota*per day", "limit*per day", "quota*per month", "daily limit", "daily quota")),
    Signature(Cause.CONFIGURATION, FIX_FIRST, (),
        "A value is larger than gRPC's limit on a message. Make it smaller, for example by passing a file's path or "
        "a storage location in place of its content.",
        words=("message larger than max",)),
    Signature(Cause.THROTTLED, RETRY,
        ("Throttling:", "ThrottlingException", "Rate exceeded", "RequestLimitExceeded", "TooManyRequests",
         "Too Many Requests", "RequestThrottled", "SlowDown:", "rateLimitExceeded", "userRateLimitExceeded",
         "RATE_LIMIT_EXCEEDED", "RequestsThrottled", "retry quota exceeded", "AnotherOperationInProgress",
         "concurrent policy changes", "ConcurrentModificationException", "PriorRequestNotComplete",
         "client rate limiter Wait returned an error: rate"),
        _SLOW_DOWN),
    Signature(Cause.PROPAGATION, RETRY,
        ("WAFUnavailableEntityException", "ReferencedResourceNotProvisioned", "cannot be assumed by Lambda",
         "Invalid IAM Instance Profile"),
        _NOT_VISIBLE),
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
        _RAISE_QUOTA),
    Signature(Cause.QUOTA, WAIT,
        ("InsufficientInstanceCapacity", "ZONE_RESOURCE_POOL_EXHAUSTED", "SkuNotAvailable", "AllocationFailed"),
        _NO_CAPACITY),
    Signature(Cause.ALREADY_EXISTS, FIX_FIRST, (),
        "Another release, or none, owns an object that this chart makes. Delete or rename that object, or hand it over "
        "with Helm's labels and annotations.",
        words=("cannot be imported into the current release",), is_own_object=False),
    Signature(Cause.ALREADY_EXISTS, FIX_FIRST, (), _HELD_BY_A_DELETED_ONE,
        codes=("*MustBeSetForRestore",), words=("soft-deleted", "exists in deleted state"), is_own_object=False),
    Signature(Cause.ALREADY_EXISTS, FIX_FIRST,
        ("cannot re-use a name that is still in use", "cannot reuse a name that is still in use"),
        "A Helm release holds the name, often after a failed install. See `helm status`. Import a healthy release if "
        "it is yours, and `helm uninstall` a failed one."),
    Signature(Cause.ALREADY_EXISTS, FIX_FIRST,
        ("AlreadyExists", "alreadyExists", "already exists", "BucketAlreadyOwnedByYou", ".Duplicate"),
        _IMPORT),
    Signature(Cause.ALREADY_EXISTS, FIX_FIRST, ("scheduled for deletion",), _HELD_BY_A_DELETED_ONE),
    Signature(Cause.PERMISSION, FIX_FIRST,
        ("AccessDenied", "UnauthorizedOperation", "is not authorized to perform", "AuthorizationFailed",
         "AuthorizationPermissionMismatch", "Authorization_RequestDenied", "RequestDisallowedByPolicy",
         "PERMISSION_DENIED", "Permission '*' denied", "Required '*' permission", "does not have permission",
         "is forbidden: User"),
        _GRANT),
    Signature(Cause.IN_USE, FIX_FIRST, ("BucketNotEmpty",), _EMPTY_IT),
    Signature(Cause.IN_USE, FIX_FIRST,
        ("DependencyViolation", "DeleteConflict", "ResourceInUse", "resourceInUseByAnotherResource",
         "InUseSubnetCannotBeDeleted", "InUse*CannotBeDeleted", "VolumeInUse", ".InUse", "NicInUse"),
        _DETACH),
    Signature(Cause.THROTTLED, RETRY, ("RetryableError",), _SLOW_DOWN),  # last, since Azure wraps other causes in it
)
# Families of error codes. Throttling comes before quotas, since a code such as AWS's RequestLimitExceeded would also
# match the quota row's "*LimitExceeded".
_BY_CODE = (
    Signature(Cause.THROTTLED, RETRY, (), _SLOW_DOWN,
        codes=("*Throttl*", "*RateLimit*", "*RequestLimitExceeded", "ProvisionedThroughputExceeded", "SlowDown",
               "BandwidthLimitExceeded", "*RateExceeded"),
        words=("rate limit exceeded", "secondary rate limit", "abuse detection", "is throttled", "was throttled",
               "being throttled", "been throttled",
               "exceeded*rate limit", "rate limit of*exceeded", "quota exceeded*per minute",
               "consider throttling your request", "too many requests", "token bucket limit")),
    # AWS sends these words with AuthFailure or status 401, which otherwise mean bad credentials.
    Signature(Cause.PERMISSION, FIX_FIRST, (), _GRANT, words=("you do not have permission", "not an administrator")),
    Signature(Cause.CREDENTIALS, FIX_FIRST, (), _SIGN_IN,
        codes=("AuthFailure", "SignatureDoesNotMatch", "InvalidSignature", "InvalidAccessKeyId", "InvalidToken",
               "IncompleteSignature", "NoCredentialProviders", "MissingAuthenticationToken", "InvalidIdentityToken",
               "*TokenExpired", "AuthenticationFailed", "Unauthenticated", "NotAuthenticated", "AADSTS*",
               "InvalidClient", "InvalidGrant", "InvalidCredentials")),
    Signature(Cause.PROPAGATION, RETRY, (), _NOT_VISIBLE,
        codes=("*PropagationDelay", "RoleNotAssumable", "*NotProvisioned"), words=("worker environment",)),
    Signature(Cause.CONFIGURATION, FIX_FIRST, (), _REJECTED,
        codes=("*Length*Exceeded", "*SizeExceeded", "DuplicateTag*"),
        words=("is invalid:*: forbidden:",)),  # Kubernetes says this of a field, not of the caller
    Signature(Cause.CONFIGURATION, FIX_FIRST, (),
        "Register the resource provider that the error names in the subscription, or use a version that it offers.",
        codes=("Missing*Registration*", "NoRegisteredProviderFound", "SubscriptionNotRegistered",
               "InvalidSubscriptionRegistrationState")),
    Signature(Cause.QUOTA, WAIT, (), _NO_CAPACITY,
        codes=("Insufficient*Capacity", "*AllocationFailed", "Overconstrained*", "*Stockout"),
        words=("out of host capacity", "does not have enough resources available", "sufficient*capacity",
               "experiencing high demand")),
    Signature(Cause.QUOTA, FIX_FIRST, (), _RAISE_QUOTA,
        codes=("*LimitExceeded", "*LimitReached", "*QuotaExceed*", "*QuotaReached", "Insufficient*Quota", "TooMany*",
               "Max*Exceeded", "Max*Reached", "*OverQuota*", "*Quota*Exceeded", "*LimitsExceeded", "ExceedsLimit",
               "*FreeAddressesInSubnet", "SubnetIsFull", "RegionDoesNotAllowProvisioning")),
    Signature(Cause.IN_USE, FIX_FIRST, (), _DETACH, codes=("*StillExists",)),
    Signature(Cause.ALREADY_EXISTS, FIX_FIRST, (), _IMPORT,
        codes=("*Exists", "*AlreadyExist", "Duplicate*", "*AlreadyTaken", "*NameInUse", "*AlreadyInUse",
               "*.AlreadyAssociated", "*NameNotAvailable", "DomainAlready*", "NameConflict", "DnsRecordInUse",
               "PriorityInUse", "*InAnotherResourceGroup")),
    Signature(Cause.PERMISSION, FIX_FIRST, (), _GRANT,
        codes=("NotAuthorized*", "*PermissionDenied", "*Permission*Customer", "Insufficient*Permission*",
               "ForbiddenBy*", "Authorization", "AuthorizationFailure", "InsufficientPrivileges", "RequestDisallowed*",
               "*NoAuthorization", "*NotAccessible"),
        words=("unauthorized access",)),
    Signature(Cause.IN_USE, FIX_FIRST, (), _EMPTY_IT, codes=("*NotEmpty",)),
    Signature(Cause.IN_USE, FIX_FIRST, (), _DETACH,
        codes=("*InUse", "*InUseBy*", "*CannotBeDeleted*", "CannotDelete*", "*HasDependen*",
               "ClusterContains*", "*StillReferenced", "WAFAssociatedItem", "WAFReferencedItem", "WAFNonEmptyEntity")),
    Signature(Cause.CONFIGURATION, FIX_FIRST, (),
        "The object is stopped, and waiting will not start it. Start it first.",
        words=("in stopped state", "in a stopped state", "state: stopped", "is deallocated")),
    Signature(Cause.TRANSIENT, WAIT, (), _BUSY,
        codes=("IncorrectState", "Incorrect*State", "Invalid*State", "OperationAborted", "Aborted", "*InProgress",
               "Concurrent*", "ResourceNotReady", "*NotReady", "TransactionConflict", "OptimisticLock*",
               "WAFOptimisticLock", "ExternalServerIncorrectState", "ServiceBusy", "ServerBusy", "Retryable*",
               "*WriteConflict", "Conflicting*Operation*", "ConflictingResourceUpdate", "WAFStaleData",
               "*TemporarilyUnmodifiable", "*BeingCreated", "*BeingDeleted", "DeploymentActive*",
               "PendingVerification")),
)
# Only the statuses 401 and 429 name a cause by themselves. Google also sends 429 for a quota, so that row comes first.
_BY_STATUS = (
    Signature(Cause.CREDENTIALS, FIX_FIRST, (), _SIGN_IN, statuses=(401,)),
    Signature(Cause.QUOTA, FIX_FIRST, (), _RAISE_QUOTA,
        words=("quota exceeded", "exceeded*quota", "exceeds*quota", "insufficient*quota", "additional quota")),
    Signature(Cause.THROTTLED, RETRY, (), _SLOW_DOWN, statuses=(429,), codes=("ResourceExhausted",)),
)
# Services send every other status for many causes, so these rows go by the words of the message.
_BY_WORDS = (
    Signature(Cause.QUOTA, FIX_FIRST, (), _RAISE_QUOTA,
        words=("limit exceeded", "reached*limit", "reached the maximum", "limit*has been reached",
               "cannot create more than", "service limits were exceeded")),
    Signature(Cause.CREDENTIALS, FIX_FIRST, (), _SIGN_IN,
        words=("bad credentials", "authentication error", "authentication failed", "invalid access token",
               "invalid api token", "token*expired", "unable to authenticate", "az login", "invalid credentials",
               "cannot configure default credentials", "cannot fetch token", "you must be logged in",
               "security token*invalid", "getting credentials: exec", "access token command",
               "authorization header", "no credentials", "error validating provider credentials",
               "could not acquire access token")),
    Signature(Cause.PERMISSION, FIX_FIRST, (), _GRANT, statuses=(403,), codes=("Forbidden", "Unauthorized"),
        words=("permission denied", "permission*denied", "access denied", "not authorized", "does not have*permission",
               "not accessible by", "insufficient privileges", "insufficient permission", "must have admin",
               "only accessible by admins", "unauthorized to access", "you must grant", "not been granted",
               "requires*permission", "missing*permission", "organization policy", "service control policy",
               "authorization failed", ": forbidden$", "user does not have", "is not an owner of", "is not an*admin",
               "not allowed to perform", "only*admins can", "only*administrators can", "only*owners can")),
    Signature(Cause.ALREADY_EXISTS, FIX_FIRST, (), _IMPORT,
        words=("already exist", "already taken", "already been taken", "name*already in use", "you already own it",
               "duplicate name", "duplicate key", "duplicate entry", "is not unique", "was not idempotent")),
    Signature(Cause.IN_USE, FIX_FIRST, (), _DETACH,
        words=("is in use", "still in use", "currently in use", "being used by", "must be moved or deleted",
               "is not empty", "has dependencies", "has dependent", "still attached", "still referenced",
               "objects depend on it", "still using", "are attached to it")),
    Signature(Cause.IN_USE, WAIT, (), "Its replicas must go first, which takes hours after its last use is removed.",
        words=("is a replicated function",)),
    Signature(Cause.TRANSIENT, WAIT, (), _BUSY,
        words=("the object has been modified", "operation*in progress", "update is in progress", "is being terminated",
               "conflicting conditional operation", "try again later", "retry later", "is currently being modified",
               "invalid fingerprint", "fingerprint does not match", "too much contention", "transaction contention",
               "concurrent edits", "underlying data changed", "unable to queue the operation",
               "deactivation is in progress", "in updating state", "concurrent update", "concurrently updated",
               "deadlock")),
)
# Timeouts and cancellations. Such an error often wraps the real cause, which a row above has then matched.
_TIMEOUTS_AND_INTERRUPTS = (
    Signature(Cause.TIMED_OUT, FIX_FIRST,
        ("timeout while waiting for", "context deadline exceeded", "timed out waiting for the condition"),
        _LOOK_FIRST),
    Signature(Cause.TIMED_OUT, FIX_FIRST, (), _LOOK_FIRST,
        codes=("DeadlineExceeded", "*TimedOut", "OperationTimeout"),
        words=("waiting for rollout to finish", "exceeded its progress deadline", "timed out waiting",
               "timeout waiting", "timed out while", "operation timeout", "exceeded wait attempts",
               "exceeded max wait time", "would exceed context deadline",
               "unable to return a response in the time allotted", "waiting up to", "^timeout$")),
    Signature(Cause.INTERRUPTED, RETRY,
        ("execution halted", "context canceled", "Request cancelled", "request canceled", "operation canceled"),
        "The run was stopped by Ctrl-C or a cancelled job. Retry with a new plan."),
)
# General codes and common words, which count only if nothing more specific has matched.
_LAST_RESORT = (
    Signature(Cause.CONFIGURATION, FIX_FIRST, (),
        "The provider has no address for its server. Check its block, and that what it reads is known at plan time.",
        words=("dial tcp 127.0.0.1:80:", "dial tcp [::1]:80:", "no configuration has been provided")),
    Signature(Cause.CONFIGURATION, FIX_FIRST, (),
        "The server's certificate was not accepted. Check the endpoint, the proxy and the CA that the provider trusts.",
        words=("x509: certificate",)),
    Signature(Cause.CONFIGURATION, FIX_FIRST, (), "A file or program that the error names is not on this machine.",
        words=("no such file or directory", "cannot find the file", "cannot find the path", "file not found in")),
    Signature(Cause.INCONSISTENT_RESULT, RETRY, (), _PROVIDER_BUG, words=("diffs didn't match during apply",)),
    # If an error starts with these words and names no API request, the engine lost its connection to the provider.
    Signature(Cause.PROVIDER_CRASH, RETRY, (), _CRASHED,
        words=("^unexpected eof", "^connection is shut down",
               "^rpc error: code = unavailable desc = transport is closing")),
    Signature(Cause.TRANSIENT, RETRY, (), f"{_PASSING} If it recurs, check the endpoint, the proxy and DNS.",
        statuses=(408, 500, 502, 503, 504),
        codes=("Internal", "InternalServer", "InternalFailure", "InternalService", "*Unavailable", "RequestTimeout",
               "Backend", "BadGateway", "GatewayTimeout", "InternalOperation", "InternalExecution",
               "IDPCommunication"),
        words=("connection reset", "connection refused", "i/o timeout", "tls handshake timeout", "unexpected eof",
               ": eof", "broken pipe", ": no such host", "connection lost", "network is unreachable", "is closing",
               "connection timed out", "client.timeout exceeded", "server sent goaway", "service unavailable",
               "internal server error", "bad gateway", "etcdserver:", "unable to handle the request",
               "send request failed", "request send failed", "forcibly closed", "an internal error", "dial tcp",
               "an error on the server", "internal error occurred", "failed calling webhook", "cluster unreachable")),
    Signature(Cause.OTHER, FIX_FIRST, (),
        "The service reports a conflict, and tfmend does not know which: a name that is taken, another change in "
        "progress, or a state that forbids this one.",
        statuses=(409,), codes=("*Conflict",)),
    Signature(Cause.OTHER, FIX_FIRST, (), _NOT_FOUND, statuses=(404,), codes=("*NotFound",)),
    Signature(Cause.CONFIGURATION, FIX_FIRST, (), _REJECTED,
        codes=("Validation*", "*Invalid", "*NotValid", "Malformed*", "*.Malformed", "Missing*", "Illegal*",
               "Unsupported*", "*NotSupported", "*Combination"),
        words=("^unsupported argument", "^unsupported attribute", "^unsupported block type", "^missing required",
               "^reference to undeclared", "^invalid for_each argument", "^invalid count argument", "^invalid index",
               "^cycle:", "^invalid function argument", "^invalid value for", "^no value for required variable",
               "^instance cannot be destroyed", "^conflicting configuration", "^provider configuration not present",
               "^invalid reference", "^incorrect attribute value type", "field is immutable",
               "the server rejected our request", "^error in function call", "^call to unknown function",
               "^invalid resource type", "^invalid provider configuration", "^invalid template", "^invalid attribute",
               "^inconsistent conditional", "^invalid combination of arguments", "^attempt to", "^insufficient*blocks",
               "^too many*blocks", "^output refers to sensitive", "^expected*to be", "no matches for kind",
               "error validating data", "error converting yaml", "denied the request",
               "^value for unconfigurable", "validation error", "validation failed", "is not valid", "is not a valid",
               "is invalid", "is required", "must be one of", "must be set", "must be between", "must be specified",
               "not supported", "no longer supported", "field is removed", "conflicts with",
               "is not allowed", "can only be", "cannot be set", "cannot be changed", "cannot be empty", "must not be",
               "not declared in schema", "unknown field", "file is missing", "requires you to", "must have",
               "cannot be modified", "cannot be specified")),
    Signature(Cause.TIMED_OUT, FIX_FIRST, (), _LOOK_FIRST, words=("timed out", "timeout.", "timeout$")),
    Signature(Cause.OTHER, FIX_FIRST, (), _NOT_FOUND, words=("does not exist", "not found", "not be found")),
    Signature(Cause.CONFIGURATION, FIX_FIRST, (), _REJECTED, statuses=(400, 422), codes=("Invalid*", "BadRequest"),
        only_with=("invalid", "must", "should", "unsupported", "missing", "required", "expected", "malformed", "parse",
                   "constraint", "specified", "incorrect", "not match", "not support", "not valid", "at least",
                   "too big", "too large", "too long", "too small", "too short")),
    Signature(Cause.OTHER, FIX_FIRST, (), _GENERAL,
        codes=("InvalidParameter", "InvalidParameterValue", "InvalidRequest", "InvalidInput", "InvalidArgument",
               "InvalidOperation", "BadRequest")),
    Signature(Cause.CONFIGURATION, FIX_FIRST, (), _REJECTED, codes=("Invalid*",)),
    Signature(Cause.OTHER, FIX_FIRST, (), _GENERAL, statuses=(400, 422)),
    Signature(Cause.OTHER, FIX_FIRST, (),
        "The object ended in a failed state. The service's last error, or its own log, says why.",
        words=("unexpected state*wanted target",)),
)
# fmt: on

# The first match wins, so a specific cause comes before the general code, timeout or cancellation that may wrap it.
SIGNATURES = (*_EXACT, *_BY_CODE, *_BY_STATUS, *_BY_WORDS, *_TIMEOUTS_AND_INTERRUPTS, *_LAST_RESORT)
UNMATCHED = Signature(Cause.OTHER, FIX_FIRST, (), "tfmend does not know this error, or whether a retry can mend it.")

# explain.py gives these signatures by what the whole log shows, and not only by one error's text.
STOPPED = _TIMEOUTS_AND_INTERRUPTS[-1]  # the row for an interrupt
CUT_OFF = Signature(Cause.OTHER, FIX_FIRST, (), "The call was cut off: the run was stopped, or the provider crashed.")
KILLED = Signature(
    Cause.KILLED,
    FIX_FIRST,
    (),
    "The run was killed, the log was cut short, or stderr was not captured. Make sure that the run is over. "
    "After a kill, a remote state may still be locked and may lack finished work.",
)
