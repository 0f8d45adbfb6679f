"""Telling one object from another, by the values that its provider made up. The id is only one of them."""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping
from enum import Enum
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from tfmend.evidence.values import leaves, plain
from tfmend.lazy import pattern

# Shapes that a service or a provider makes up. Anything else is taken for a name, which errs towards `unknown`.
_GENERATED = pattern(
    r"""(?:[a-z]{1,20}-){0,3} (?: [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12} )  # a UUID
    | (?:[a-z0-9]{1,20}-){1,3} (?: [0-9a-f]{11,26} | (?=[0-9]*[a-f])[0-9a-f]{8,10} )  # i-0abc, not a decimal checksum
    | [0-9]{15,40}  # a random number or a serial, not an account
    | (?=.*[0-9][a-z])(?=.*[a-z][0-9]) [a-z0-9]{6,26}  # a random token, too short for a digest
    """,
    re.VERBOSE,
)
_TIME = pattern(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
_KEY_OR_CERTIFICATE = pattern(r"-----BEGIN (?:[A-Z ]{0,30}PRIVATE KEY|CERTIFICATE)-----")
# These follow the content or a parent, so an update can change them and a replacement can leave them.
_DERIVED_NAME = pattern(r"etag|sha\d|md5|crc|checksum|digest|fingerprint|revision|version|issuer|chain|(?:^|_)ca_")
_DIGEST_OR_PATH = pattern(r"[A-Za-z0-9+/]{22,86}==?$|/|arn:|.{0,20}://")

Attributes = Mapping[str, Any]


class Sameness(Enum):
    SAME = "same"
    OTHER = "other"
    UNSURE = "unsure"


class Fingerprint(NamedTuple):
    """Stands for an object where its values must not be kept."""

    names: tuple[str, ...]
    digest: str


@lru_cache(maxsize=64)  # several rules in a row ask about one id
def looks_generated(id_: str | None) -> bool:
    return id_ is not None and len(id_) < 120 and bool(_GENERATED.fullmatch(id_.lower()))


def is_generated(id_: str | None, configured: Iterable[object]) -> bool:
    """A made-up id that is built from an argument, such as another object's id, is dictated all the same."""
    if id_ is None or not looks_generated(id_):
        return False
    return not any(isinstance(value, str) and value and f"-{value}-" in f"-{id_}-" for value in configured)


def names_one_object(id_: str | None, attributes: Attributes) -> bool:
    """False for a placeholder that a provider gives to every object of a type, such as "none"."""
    if id_ is None:
        return False
    is_word = id_.isalpha() or len(id_) < 3
    return not is_word or any(plain(value) == id_ for name, value in attributes.items() if name != "id")


def provider_generated(
    attributes: Attributes, configured: Collection[str], sensitive: Collection[object] = ()
) -> tuple[str, ...]:
    """The attributes that a replacement is sure to change. Empty for an object whose replacement leaves no trace."""
    if "seed" in configured:  # whatever looks random is computed from it
        return ()
    given = [plain(attributes.get(name)) for name in configured]
    id_ = attributes.get("id")
    if isinstance(id_, str | int) and is_generated(str(id_), given):
        return ("id",)
    texts = {leaf for _, leaf in leaves(given) if isinstance(leaf, str)}
    return tuple(
        name
        for name, value in sorted(attributes.items())
        if name not in configured and isinstance(value, str) and _is_generated_value(name, value, name in sensitive)
        if value not in texts and not any(len(text) > 5 and text in value for text in texts)
    )


def _is_generated_value(name: str, value: str, is_sensitive: bool) -> bool:
    if _DERIVED_NAME.search(name):
        return False
    if _TIME.match(value):
        return "creat" in name
    return (is_sensitive and len(value) > 3) or bool(_KEY_OR_CERTIFICATE.match(value)) or _is_random_text(value)


def _is_random_text(value: str) -> bool:
    """Older engines do not mark a generated secret as sensitive. Unlike a name, it keeps changing case."""
    if not 12 <= len(value) <= 200 or " " in value or _DIGEST_OR_PATH.match(value):
        return False
    runs = [kind for kind, _ in groupby((char.isupper(), char.islower(), char.isdigit()) for char in value)]
    return len(runs) > 0.45 * len(value) and all(map(any, zip(*runs, strict=True)))


def compare(old: Attributes, new: Attributes, names: Collection[str], may_be_updated: bool) -> Sameness:
    """Whether two sightings with one id are of one object. `names` are its made-up attributes."""
    differing = [name for name in names if old.get(name) != new.get(name)]
    if not names or not all(old.get(name) and new.get(name) for name in names):
        return Sameness.UNSURE
    if not differing:
        return Sameness.SAME
    if any("creat" in name for name in differing):
        return Sameness.OTHER
    # A service can rotate the keys of an object that it knows by name, and the next refresh brings them in.
    may_be_refreshed = names_one_object(new.get("id"), new)
    if len(differing) < len(names) or may_be_updated or may_be_refreshed:
        return Sameness.UNSURE
    return Sameness.OTHER


def fingerprint(attributes: Attributes, names: Iterable[str], key: str) -> Fingerprint:
    chosen = tuple(sorted({"id", *names}))
    return Fingerprint(chosen, digest([attributes.get(name) for name in chosen], key))


def digest(value: Any, key: str) -> str:
    text = json.dumps(plain(value), sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(), key=key.encode()[:64], digest_size=8).hexdigest()
