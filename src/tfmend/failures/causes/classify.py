"""Why an apply fails: matching an error to its signature, and what that proves."""

import re
from fnmatch import translate
from functools import cache, lru_cache
from typing import NamedTuple

from tfmend.failures.causes.signatures import SIGNATURES, UNMATCHED, Cause, Signature
from tfmend.lazy import pattern
from tfmend.read.address import Address
from tfmend.read.log.diagnostic import without_output
from tfmend.read.log.run import Diagnostic, Ending, Run

# MERGED: The structured parts of an error's text: HTTP statuses, gRPC statuses and SDK error codes.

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


class Codes(NamedTuple):
    statuses: frozenset[int]
    names: frozenset[str]
    """In lower case, with no underscores and no closing Exception, Fault or Error.

    A code such as EntityNotExists is `notfound`, since it ends like its opposite.
    """


def codes_in(text: str) -> Codes:
    spelt = [*map("".join, _CODE.findall(text)), *filter(None, map(_GRPC_NAMES.get, _GRPC_NUMBER.findall(text)))]
    names = (_SUFFIX.sub("", each.lower().replace("_", "")) for each in spelt)
    return Codes(
        frozenset(int("".join(groups)) for groups in _STATUS.findall(text)),
        frozenset("notfound" if _ABSENT.search(name) else name for name in names),
    )


# MERGED: Why an apply fails: matching an error to its signature, and what that proves.

_OUTCOME_UNKNOWN = (Cause.INTERRUPTED, Cause.TIMED_OUT, Cause.PROVIDER_CRASH, Cause.INCONSISTENT_RESULT)
_BEFORE_ANY_CHANGE = (Cause.LOCKED, Cause.STALE_PLAN, Cause.PROVIDER_START)
_NO_CLEAR_ANSWER = pattern(
    r"connection reset|unexpected EOF|i/o timeout|broken pipe|is closing|Internal(?:Server)?(?:Error|Failure)"
    r"|: EOF|connection lost|Client\.Timeout|Bad Gateway|Gateway Time|an error on the server|[Ii]nternal error"
)
_OBJECT_NAME = pattern(r' (?:\([^()\s]{1,300}\)|"[^"\s]{1,300}")(?=:)')
# What is joined by a dash or a slash, or is in lower case and quoted or has an underscore.
_NAME = pattern(r"""(?<![\w/-])(?:\w++(?>[-/][\w.]*\w)++|[a-z0-9]++(?>_[a-z0-9]++)++)|(?<=['"`])[a-z0-9]++(?=['"`])""")
_MAX_TEXT = 20_000


@cache
def _anchors(tokens: tuple[str, ...]) -> list[tuple[str, str]]:
    """The tokens, each after its longest fixed part, which is far quicker to look for than a pattern."""
    spelt = (token.replace(" ", "") for token in tokens)
    return [(max(each.strip("^$").split("*"), key=len), each) for each in spelt]


@cache
def _pattern(token: str) -> re.Pattern[str]:
    return re.compile(re.escape(token).replace(r"\*", ".{0,200}?").replace(r"\^", "^").replace(r"\$", "$"))


@cache
def _family(codes: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(translate(each.lower()) for each in codes))


def _has_token(tokens: tuple[str, ...], text: str) -> bool:
    return any(_pattern(token).search(text) for anchor, token in _anchors(tokens) if anchor in text)


def _matches(signature: Signature, text: str, words: str, codes: Codes) -> bool:
    is_met = (
        _has_token(signature.tokens, text)
        or not codes.statuses.isdisjoint(signature.statuses)
        or (bool(signature.codes) and any(map(_family(signature.codes).match, codes.names)))
        or _has_token(signature.words, words)
    )
    if not (is_met and signature.only_with):
        return is_met
    for name in sorted(codes.names, key=len, reverse=True):  # the code's own `Invalid` is not a word beside it
        words = words.replace(name, "")
    return _has_token(signature.only_with, words.removesuffix(",invalid"))  # nor is Google's general reason


@cache
def _known_compounds() -> frozenset[str]:
    return frozenset(
        name for each in SIGNATURES for text in (*each.tokens, *each.words) for name in _NAME.findall(text)
    )


def _without_names(text: str) -> str:
    return _NAME.sub(lambda found: found[0] if found[0] in _known_compounds() else "", text)


def classify(error: Diagnostic) -> Signature:
    summary, detail = error.summary[:_MAX_TEXT], error.detail[:_MAX_TEXT]
    if error.address and f"{error.address.type}.{error.address.name}" in summary + detail:
        summary, detail = (text.replace(f"{error.address.type}.{error.address.name}", "") for text in (summary, detail))
    return _classify(summary, detail)


@lru_cache(maxsize=4096)
def _classify(summary: str, detail: str) -> Signature:
    # Providers put an object's name in brackets after the action, and a name is never a cause.
    summary = _OBJECT_NAME.sub("", summary, count=1)
    codes, summary, detail = codes_in(f"{summary} {detail}"), _without_names(summary), _without_names(detail)
    # Terminals wrap anywhere, even inside a word, so spaces carry no meaning.
    headline, text = summary.replace(" ", ""), (summary + detail).replace(" ", "")
    words = text.lower()
    matching = (each for each in SIGNATURES if _matches(each, headline if each.in_summary else text, words, codes))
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
    return not may_have_happened(run, address) and all(classify(each).is_exact for each in errors or ())


@lru_cache(maxsize=64)  # the errors with no address are asked about once for each instance
def _leaves_doubt(error: Diagnostic) -> bool:
    signature, text = classify(error), f"{error.summary} {error.detail}"
    if signature.cause in _OUTCOME_UNKNOWN:
        return True
    # A loose match may stand above the timeout or cancellation that ended the wait.
    return not signature.is_exact and (
        bool(_NO_CLEAR_ANSWER.search(text))
        or any(status >= 500 for status in codes_in(text[:_MAX_TEXT]).statuses)
        or any(_has_token(each.tokens, text.replace(" ", "")) for each in SIGNATURES if each.cause in _OUTCOME_UNKNOWN)
    )


def errors_of(run: Run) -> list[Diagnostic]:
    """A run's errors, with the scraps that are errors. Words alone do not explain a log whose progress just stops."""
    partial_errors = (
        error
        for error, is_sure in run.partial_errors
        if is_sure or not run.operations or classify(error).is_exact or codes_in(error.summary[:_MAX_TEXT]).statuses
    )
    return [*run.errors, *(_discreet(each, run) for each in partial_errors)]


def _discreet(error: Diagnostic, run: Run) -> Diagnostic:
    """The error without what may be a provisioner's output, which can hold a secret."""
    subjects = [error.address] if error.address else run.in_flight
    if any(each in run.in_flight and run.in_flight[each].provisioned for each in subjects):
        return without_output(error)
    return error
