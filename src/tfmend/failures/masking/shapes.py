"""Recognises the secrets that nothing marks as sensitive. Not every secret is marked, and older engines mark few.

A secret is recognised by its name, such as `db_password`, or by its shape, such as a bearer token, a private key or the
password in a URL.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tfmend.lazy import pattern
from tfmend.read.values import leaves

SECRET_WORDS = (
    r"passw(?:or)?d|passphrase|_pass|_pwd|secret|token|connection[_-]?string"
    r"|(?:private|access|account|api|primary|secondary|secret)[_-]?key"
)
_SECRET_NAME = pattern(
    rf"(?:{SECRET_WORDS}|credential)(?:[_-]?(?:string|binary|data|value|pem|key|openssh|base64|json|wo))?$"
)
_OFTEN_SECRET = ("value", "plaintext")
# A reference to a secret, a value that is masked already, or a keyword.
_NO_SECRET = pattern(r"arn:|\{\{resolve:|\*+$|(?:true|false|null|none)$")

LONGEST_SHAPE = 420
"""How many characters may have to be read before a secret is recognised by its shape."""

_VALUE = r"""(?>\\[^"']|[^\s"'&,;\\]){4,}+"""
_QUOTED = r"""(?<=")(?>\\.|[^"\\\n]){4,200}+(?=")|(?<=')[^'\n]{4,200}+(?=')"""
# Each pattern begins with a fixed text, which makes the search fast. Group 1 is the secret.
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
# A colon counts only before a quote. An unquoted word after it is part of a sentence: "reading secret: AccessDenied".
_SIGN = pattern(r"""=(?: ?["'])?|: ?["']""")
_KEY = pattern(rf"""(?:{SECRET_WORDS}|signature|sig|\bpwd)(?:[_-]?(?:string|value))?["']? ?$""", re.IGNORECASE)
_URL_PATH = pattern(r"""(://[^\s/"']{1,300}+/)[^\s"']{8,}+""")
_TOKEN = pattern(r"(?<![A-Za-z0-9+])(?=[A-Za-z+]*+[0-9])(?=[0-9+]*+[A-Za-z])[A-Za-z0-9+]{20,}+")
_ASSIGNED = pattern(f"{_QUOTED}|{_VALUE}")


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search("_" + name[-40:].lower()))


def may_hold_secret(name: str) -> bool:
    """Whether an attribute with this name may hold a secret. An attribute named `value` often does."""
    return is_secret_name(name) or name.lower() in _OFTEN_SECRET


def could_be_secret(value: Any, shortest: int = 4) -> bool:
    """Whether the value is a string that is long enough to mask, and not just a reference such as an ARN."""
    return isinstance(value, str) and len(value) >= shortest and not _NO_SECRET.match(value)


def named_secrets(value: Any, name: str = "") -> Iterator[str]:
    """The strings inside `value` whose nearest key may hold a secret. `name` is the key of `value` itself."""
    for key, leaf in leaves(value, name):
        if isinstance(leaf, str) and may_hold_secret(key) and could_be_secret(leaf, 4 if is_secret_name(key) else 6):
            yield leaf


def shaped_spans(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the text that look like secrets."""
    for shape in _SHAPES:
        yield from (match.span(1) for match in shape.finditer(text))
    yield from _assigned_spans(text)


def _assigned_spans(text: str) -> Iterator[tuple[int, int]]:
    """The spans of the values in assignments such as `password=...` and `"token": "..."`."""
    done = 0
    for sign in _SIGN.finditer(text):
        if sign.start() < done or not _KEY.search(text, max(0, sign.start() - 30), sign.start()):
            continue
        if value := _ASSIGNED.match(text, sign.end()):
            done = value.end()
            yield value.span()


def without_tokens(output: str, mask: str) -> str:
    """A program's output with anything that may be a key masked: a URL's path, or a long mix of letters and digits.

    A provisioner can print anything from its environment. The job that writes the report may have another environment,
    and so cannot know those secrets.
    """
    return _TOKEN.sub(mask, _URL_PATH.sub(lambda url: url[1] + mask, output))
