"""Text that looks like a secret, whatever the evidence knows."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tfmend.lazy import pattern
from tfmend.read.values import leaves

# MERGED: Names that say that their value is a secret. Not every secret is marked, and older engines record few marks.

SECRET_WORDS = (
    r"passw(?:or)?d|passphrase|_pass|_pwd|secret|token|connection[_-]?string"
    r"|(?:private|access|account|api|primary|secondary|secret)[_-]?key"
)
_SECRET_NAME = pattern(
    rf"(?:{SECRET_WORDS}|credential)(?:[_-]?(?:string|binary|data|value|pem|key|openssh|base64|json|wo))?$"
)
_OFTEN_SECRET = ("value", "plaintext")
_NO_SECRET = pattern(r"arn:|\{\{resolve:|\*+$|(?:true|false|null|none)$")  # references to one, and blanks


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search("_" + name[-40:].lower()))


def may_hold_secret(name: str) -> bool:
    """Whether an attribute of this name may hold a secret. A provider's `value` often does."""
    return is_secret_name(name) or name.lower() in _OFTEN_SECRET


def could_be_secret(value: Any, shortest: int = 4) -> bool:
    return isinstance(value, str) and len(value) >= shortest and not _NO_SECRET.match(value)


def named_secrets(value: Any, name: str = "") -> Iterator[str]:
    for key, leaf in leaves(value, name):
        if isinstance(leaf, str) and may_hold_secret(key) and could_be_secret(leaf, 4 if is_secret_name(key) else 6):
            yield leaf


# MERGED: Text that looks like a secret, whatever the evidence knows.

LONGEST_SHAPE = 420
"""How far a shape may have to be read before it shows as one."""

_VALUE = r"""(?>\\[^"']|[^\s"'&,;\\]){4,}+"""
_QUOTED = r"""(?<=")(?>\\.|[^"\\\n]){4,200}+(?=")|(?<=')[^'\n]{4,200}+(?=')"""
# Each begins with a fixed text, which a search skips to. Group 1 is the secret.
_SHAPES = tuple(
    map(
        re.compile,
        (
            r"://[^\s/:@]{0,200}+:([^\s/@]{1,200}+)@",
            rf"earer(?<=[Bb]earer) (?![a-z]{{1,16}}[.,:]?(?!\S))({_VALUE})",
            r"Basic (?![A-Z]?[a-z]++\b)([A-Za-z0-9+/]{8,}+=*+)",
            r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?>[^-]|-(?!--))*+)",
            r"(eyJ[\w-]{8,300}+\.eyJ[\w.-]++)",  # a JSON Web Token
        ),
    )
)
# After a colon an unquoted word is prose, as in "reading secret: AccessDenied".
_SIGN = pattern(r"""=(?: ?["'])?|: ?["']""")
_KEY = pattern(rf"""(?:{SECRET_WORDS}|signature|sig|\bpwd)(?:[_-]?(?:string|value))?["']? ?$""", re.IGNORECASE)
_URL_PATH = pattern(r"""(://[^\s/"']{1,300}+/)[^\s"']{8,}+""")
_TOKEN = pattern(r"(?<![A-Za-z0-9+])(?=[A-Za-z+]*+[0-9])(?=[0-9+]*+[A-Za-z])[A-Za-z0-9+]{20,}+")
_ASSIGNED = pattern(f"{_QUOTED}|{_VALUE}")


def shaped_spans(text: str) -> Iterator[tuple[int, int]]:
    for shape in _SHAPES:
        yield from (found.span(1) for found in shape.finditer(text))
    yield from _assigned_spans(text)


def _assigned_spans(text: str) -> Iterator[tuple[int, int]]:
    """The value of `password=...` and `"token": "..."`."""
    done = 0
    for sign in _SIGN.finditer(text):
        if sign.start() < done or not _KEY.search(text, max(0, sign.start() - 30), sign.start()):
            continue
        if value := _ASSIGNED.match(text, sign.end()):
            done = value.end()
            yield value.span()


def without_tokens(output: str, mask: str) -> str:
    """A program's output without what may be a key: the path of a URL, and long runs of letters mixed with digits.

    A script can print anything from its environment, which the job that writes the report need not share.
    """
    return _TOKEN.sub(mask, _URL_PATH.sub(lambda found: found[1] + mask, output))
