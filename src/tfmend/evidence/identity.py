"""Whether an id would have changed if its object had been replaced."""

import re
from collections.abc import Iterable

# Shapes that a service or a provider makes up. Anything else is taken for a name, which errs towards `unknown`.
_MADE_UP = re.compile(
    r"""(?:[a-z]{1,20}-){0,3} (?: [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} )  # a UUID
    | (?:[a-z0-9]{1,20}-){1,3} (?: [0-9a-f]{11,26} | (?=[0-9]*[a-f])[0-9a-f]{8,10} )  # i-0abc, not a decimal checksum
    | [0-9]{15,20}  # a random number, not an account
    | (?=.*[0-9][a-z])(?=.*[a-z][0-9]) [a-z0-9]{6,26}  # a random token, too short for a digest
    """,
    re.VERBOSE | re.IGNORECASE,
)


def looks_made_up(id_: str | None) -> bool:
    return id_ is not None and len(id_) < 120 and bool(_MADE_UP.fullmatch(id_))


def is_generated(id_: str | None, configured: Iterable[object]) -> bool:
    """A made-up id that is built from an argument, such as another object's id, is dictated all the same."""
    if id_ is None or not looks_made_up(id_):
        return False
    return not any(isinstance(value, str) and value and f"-{value}-" in f"-{id_}-" for value in configured)
