"""The structured parts of an error's text: HTTP statuses, gRPC statuses and SDK error codes."""

import re
from typing import NamedTuple

from tfmend.lazy import pattern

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
