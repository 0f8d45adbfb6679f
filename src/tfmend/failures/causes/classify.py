"""Matches an error to a row of the table in signatures.py, and says what the match proves.

For example, "creating IAM Role (deploy): AccessDenied" matches a row with the cause `PERMISSION`. That match also
proves that the service refused the create, so the role does not exist. "context deadline exceeded" has a cause too, but
after it the role may or may not exist.
"""

import re
from fnmatch import translate
from functools import cache, lru_cache
from typing import NamedTuple

from tfmend.failures.causes.signatures import SIGNATURES, UNMATCHED, Cause, Signature
from tfmend.lazy import pattern
from tfmend.read.address import Address
from tfmend.read.log.diagnostic import without_output
from tfmend.read.log.run import Diagnostic, Ending, Run

# These patterns find the HTTP statuses and the error codes in an error's text.
_STATUS = pattern(
    r"""(?i:status[ _]?(?:code)?|response(?:\ code)?|HTTP(?:/[0-9.]{1,3})?|error(?:\ code)?)"?[:= ]{1,3}+["(]?
      ([45][0-9]{2})(?![\w-]|\.\w)
    | (?:^|:\ |[(\[]\ ?)([45][0-9]{2})(?:-[A-Z]|:?\ (?:[A-Z][a-z]|[\[{(]))  # OCI's 404-Code, GitHub's 404 Text""",
    re.VERBOSE,
)
_CODE = pattern(
    r"""(?:[Cc]ode|CODE|[Rr]eason)\\?"?\ ?[:=]\ ?\\?"?([A-Za-z][\w.]{2,80}+)        # Azure, gRPC, JSON bodies
    | (?:^|[:,*]\ |api\ error\ )([A-Z][\w.]{3,80}+):                               # AWS, Azure
    | \b[45][0-9]{2}-([A-Z]\w{2,80}+)                                              # OCI
    | \(([A-Z][a-z]++[A-Z][\w.]{2,80}+)\)(?:\ ?$|\ when\ calling)                   # older and Python SDKs
    | ,\ ([a-z]{2,20}+[A-Z]\w{2,60}+)\ ?$                                          # Google's reason""",
    re.VERBOSE,
)
_GRPC_NUMBER = pattern(r"Error code ([0-9]{1,2}), message")  # Google's operations give only the number
_GRPC_NAMES = {
    "3": "InvalidArgument",
    "4": "DeadlineExceeded",
    "6": "AlreadyExists",
    "7": "PermissionDenied",
    "8": "ResourceExhausted",
    "10": "Aborted",
    "13": "Internal",
    "14": "Unavailable",
    "16": "Unauthenticated",
}
_SUFFIX = pattern(r"(?<=.)(?:exception|fault|error)+$")
_ABSENT = pattern(r"^nosuch|not(?:exists?|inuse)$")

_OUTCOME_UNKNOWN = (Cause.INTERRUPTED, Cause.TIMED_OUT, Cause.PROVIDER_CRASH, Cause.INCONSISTENT_RESULT)
"""The causes after which an operation may or may not have taken effect."""
_BEFORE_ANY_CHANGE = (Cause.LOCKED, Cause.STALE_PLAN, Cause.PROVIDER_START)
_NO_CLEAR_ANSWER = pattern(
    r"connection reset|unexpected EOF|i/o timeout|broken pipe|is closing|Internal(?:Server)?(?:Error|Failure)"
    r"|: EOF|connection lost|Client\.Timeout|Bad Gateway|Gateway Time|an error on the server|[Ii]nternal error"
)
# A provider waits or polls only once the service has accepted the request, so an error there proves no refusal.
_WHILE_WAITING = pattern(r"(?i)\bwaiting (?:for|to)\b|\bpolling\b")
_OBJECT_NAME = pattern(r' (?:\([^()\s]{1,300}\)|"[^"\s]{1,300}")(?=:)')
# A word that looks like a name that the user chose: my-bucket, projects/demo, app_role, or a quoted lower-case word.
_NAME = pattern(r"""(?<![\w/-])(?:\w++(?>[-/][\w.]*\w)++|[a-z0-9]++(?>_[a-z0-9]++)++)|(?<=['"`])[a-z0-9]++(?=['"`])""")
_MAX_TEXT = 20_000


class _Codes(NamedTuple):
    """The HTTP statuses and the SDK or gRPC error codes in an error's text."""

    statuses: frozenset[int]
    names: frozenset[str]
    """The codes in lower case, with no underscores and no closing Exception, Fault or Error.

    A code such as EntityNotExists becomes `notfound`. Otherwise the pattern `*Exists` would take it for its opposite.
    """


def classify(error: Diagnostic) -> Signature:
    """The first signature that matches the error, or `UNMATCHED`. The resource's own name is never matched."""
    summary, detail = error.summary[:_MAX_TEXT], error.detail[:_MAX_TEXT]
    if error.address and f"{error.address.type}.{error.address.name}" in summary + detail:
        summary, detail = (text.replace(f"{error.address.type}.{error.address.name}", "") for text in (summary, detail))
    return _classify(summary, detail)


def errors_of(run: Run) -> list[Diagnostic]:
    """The run's errors, including the partial errors that are likely to be real.

    A partial error is text that reads like an error but has no "Error:" heading. If the log shows operations, wording
    alone is not enough: the text must have an error's layout, a known token or an HTTP status.
    """
    partial_errors = (
        error
        for error, is_sure in run.partial_errors
        if is_sure or not run.operations or classify(error).is_exact or _codes_in(error.summary[:_MAX_TEXT]).statuses
    )
    return [*run.errors, *(_without_provisioner_output(error, run) for error in partial_errors)]


def applies_nothing(run: Run) -> bool:
    """Whether the run failed before it could change anything, for example on a held lock or a stale plan."""
    return (
        not run.operations
        and bool(run.errors)
        and all(classify(error).cause in _BEFORE_ANY_CHANGE for error in run.errors)
    )


def may_have_happened(run: Run, address: Address) -> bool:
    """Whether the instance's unfinished operation may have taken effect, as after a timeout, an interrupt or a kill."""
    errors = run.errors_by_address.get(address)
    if not errors:
        return (
            run.ending is Ending.NONE
            or run.interrupts > 0
            or any(map(_leaves_outcome_unknown, run.errors_by_address.get(None, [])[:50]))
        )
    return any(map(_leaves_outcome_unknown, errors))


def was_refused(run: Run, address: Address) -> bool:
    """Whether a known error proves that the instance's unfinished operation had no effect.

    This asks more than `not may_have_happened`: each of the instance's errors must match a row that has tokens.
    """
    errors = run.errors_by_address.get(address)
    return not may_have_happened(run, address) and all(classify(error).is_exact for error in errors or ())


@lru_cache(maxsize=4096)
def _classify(summary: str, detail: str) -> Signature:
    # Providers name the object, as in "creating IAM Role (deploy): ...". That name must not be taken for a cause.
    summary = _OBJECT_NAME.sub("", summary, count=1)
    codes, summary, detail = _codes_in(f"{summary} {detail}"), _without_names(summary), _without_names(detail)
    # Terminals wrap anywhere, even inside a word, so spaces carry no meaning.
    headline, text = summary.replace(" ", ""), (summary + detail).replace(" ", "")
    lower_text = text.lower()
    matching = (
        signature
        for signature in SIGNATURES
        if _matches(signature, headline if signature.in_summary else text, lower_text, codes)
    )
    return next(matching, UNMATCHED)


def _codes_in(text: str) -> _Codes:
    spelt = [*map("".join, _CODE.findall(text)), *filter(None, map(_GRPC_NAMES.get, _GRPC_NUMBER.findall(text)))]
    names = (_SUFFIX.sub("", code.lower().replace("_", "")) for code in spelt)
    return _Codes(
        frozenset(int("".join(groups)) for groups in _STATUS.findall(text)),
        frozenset("notfound" if _ABSENT.search(name) else name for name in names),
    )


def _without_names(text: str) -> str:
    """The text without the names that the user chose, so that a bucket named "deadlock-test" matches no row."""
    return _NAME.sub(lambda name: name[0] if name[0] in _name_like_tokens() else "", text)


@cache
def _name_like_tokens() -> frozenset[str]:
    """The words in the table that look like names, such as `invalid_grant`. `_without_names` must keep them."""
    return frozenset(
        name
        for signature in SIGNATURES
        for text in (*signature.tokens, *signature.words)
        for name in _NAME.findall(text)
    )


def _matches(signature: Signature, text: str, lower_text: str, codes: _Codes) -> bool:
    """Whether an error matches the signature. `text` is for its tokens, and `lower_text` for its words."""
    is_met = (
        _has_token(signature.tokens, text)
        or not codes.statuses.isdisjoint(signature.statuses)
        or (bool(signature.codes) and any(map(_code_pattern(signature.codes).match, codes.names)))
        or _has_token(signature.words, lower_text)
    )
    if not (is_met and signature.only_with):
        return is_met
    # The word must come from the message. "invalid" does not count as part of a code such as InvalidParameter, or as
    # the general reason with which Google ends an error.
    for name in sorted(codes.names, key=len, reverse=True):
        lower_text = lower_text.replace(name, "")
    return _has_token(signature.only_with, lower_text.removesuffix(",invalid"))


def _has_token(tokens: tuple[str, ...], text: str) -> bool:
    return any(_token_pattern(token).search(text) for anchor, token in _anchors(tokens) if anchor in text)


@cache
def _anchors(tokens: tuple[str, ...]) -> list[tuple[str, str]]:
    """Pairs of a token's longest fixed part and the token itself, both without spaces.

    Looking for the fixed part is far quicker than matching the token's pattern, and rules out most tokens.
    """
    spelt = (token.replace(" ", "") for token in tokens)
    return [(max(token.strip("^$").split("*"), key=len), token) for token in spelt]


@cache
def _token_pattern(token: str) -> re.Pattern[str]:
    return re.compile(re.escape(token).replace(r"\*", ".{0,200}?").replace(r"\^", "^").replace(r"\$", "$"))


@cache
def _code_pattern(codes: tuple[str, ...]) -> re.Pattern[str]:
    """One pattern that matches any of these globs for error codes."""
    return re.compile("|".join(translate(glob.lower()) for glob in codes))


def _without_provisioner_output(error: Diagnostic, run: Run) -> Diagnostic:
    """The error, with its text withheld if that may be a provisioner's output, which can hold a secret."""
    subjects = [error.address] if error.address else run.in_flight
    if any(address in run.in_flight and run.in_flight[address].provisioned for address in subjects):
        return without_output(error)
    return error


@lru_cache(maxsize=64)  # an error with no address is checked again for every instance
def _leaves_outcome_unknown(error: Diagnostic) -> bool:
    """Whether the request may have succeeded in spite of this error."""
    signature, text = classify(error), f"{error.summary} {error.detail}"
    if signature.cause in _OUTCOME_UNKNOWN or _WHILE_WAITING.search(error.summary[:_MAX_TEXT]):
        return True
    # A row with no tokens can match first although the error also reports a timeout, a cancellation or a lost answer.
    return not signature.is_exact and (
        bool(_NO_CLEAR_ANSWER.search(text))
        or any(status >= 500 for status in _codes_in(text[:_MAX_TEXT]).statuses)
        or any(_has_token(row.tokens, text.replace(" ", "")) for row in SIGNATURES if row.cause in _OUTCOME_UNKNOWN)
    )
