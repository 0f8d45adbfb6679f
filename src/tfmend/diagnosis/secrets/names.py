"""Names that say that their value is a secret. Not every secret is marked, and older engines record few marks."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from tfmend.evidence.values import leaves
from tfmend.lazy import pattern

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
