"""Whether two objects are the same one, judged by the values that their provider generated.

An id such as "i-0abc12345def67890" is generated: a replacement is sure to change it. An id such as "orders-role" is
only a name, and a replacement keeps it. Other generated values, such as a creation time or a private key, can then tell
the old object from the new. tfmend has no provider schemas, so it recognises generated values by their shape.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

from tfmend.lazy import pattern
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.config.resource_block import ResourceBlock
from tfmend.read.state import State, StateObject
from tfmend.read.values import leaves, plain, without_empties

# The shapes of generated ids. Any other id is taken for a name, which errs towards the verdict `unknown`.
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
# Values with these names or shapes are derived from the object's content or its parent. An update can change them, and
# a replacement can leave them as they are, so they do not identify an object.
_DERIVED_NAME = pattern(r"etag|sha\d|md5|crc|checksum|digest|fingerprint|revision|version|issuer|chain|(?:^|_)ca_")
_DIGEST_OR_PATH = pattern(r"[A-Za-z0-9+/]{22,86}==?$|/|arn:|.{0,20}://")


Attributes = Mapping[str, Any]


class Sameness(Enum):
    """Whether two versions of an object are the same real object."""

    SAME = "same"
    OTHER = "other"
    UNKNOWN = "unsure"


class Fingerprint(NamedTuple):
    """A digest of the attributes `names`. It identifies an object in the store, which must not hold its values."""

    names: tuple[str, ...]
    digest: str


@lru_cache(maxsize=64)  # several rules in a row ask about one id
def looks_generated(id_: str | None) -> bool:
    """Whether the id has the shape of one that a service or a provider generates."""
    return id_ is not None and len(id_) < 120 and bool(_GENERATED.fullmatch(id_.lower()))


def is_generated(id_: str | None, configured: Iterable[object]) -> bool:
    """Whether the id looks generated, and is not built from an argument, such as another object's id."""
    if id_ is None or not looks_generated(id_):
        return False
    return not any(isinstance(value, str) and value and _is_built_from(id_, value) for value in configured)


def _is_built_from(text: str, argument: str) -> bool:
    """Whether the text contains the argument. A short one can occur by chance, so it counts only between dashes."""
    return argument in text if len(argument) > 5 else f"-{argument}-" in f"-{text}-"


def names_one_object(id_: str | None, attributes: Attributes) -> bool:
    """Whether the id tells an object from others, unlike a placeholder such as "none" that a whole type shares.

    A plain word counts only if another attribute, such as `name`, has the same value.
    """
    if id_ is None:
        return False
    is_word = id_.isalpha() or len(id_) < 3
    return not is_word or any(plain(value) == id_ for name, value in attributes.items() if name != "id")


def provider_generated(
    attributes: Attributes, configured: Collection[str], sensitive: Collection[object] = ()
) -> tuple[str, ...]:
    """The attributes that a replacement is sure to change. Empty for an object whose replacement leaves no trace."""
    if "seed" in configured:  # with a seed, a replacement computes the same "random" values again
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
    """Whether the text keeps switching between upper case, lower case and digits, as a password does and a name does
    not.

    This is needed because older engines do not mark a generated secret as sensitive.
    """
    if not 12 <= len(value) <= 200 or " " in value or _DIGEST_OR_PATH.match(value):
        return False
    runs = [kind for kind, _ in groupby((char.isupper(), char.islower(), char.isdigit()) for char in value)]
    return len(runs) > 0.45 * len(value) and all(map(any, zip(*runs, strict=True)))


@dataclass(frozen=True)
class ObjectVersion:
    """One object, as one state holds it."""

    address: Address
    item: StateObject
    state: State
    key: str | None = None
    """The key of the digests, if the state is a checkpoint, which holds digests in place of values."""

    @cached_property
    def values(self) -> Attributes:
        return self.state.attributes(self.item)

    def holds(self, name: str, value: Any) -> bool:
        """Whether the attribute has this value. The value must come from a real state, not from a checkpoint."""
        stored = self.values.get(name)
        if self.key is None:
            return bool(stored == value or _comparable(stored, None) == _comparable(value, None))
        # A checkpoint from tfmend 0.2 has digests of the values with their empty parts still in them.
        return stored in (_comparable(value, self.key), digest(value, self.key))

    def generated(self, block: ResourceBlock | None) -> tuple[str, ...]:
        """The attributes that a replacement is sure to change.

        With no block only the id can count, as the rest may be arguments.
        """
        given = block.arguments if block else self.values.keys() - {"id"}
        return provider_generated(self.values, given, self.item.sensitive_names)


def version_at(state: State, address: Address) -> ObjectVersion | None:
    item = state.objects.get(address)
    return ObjectVersion(address, item, state) if item else None


def generated_at(state: State, address: Address, config: Config | None) -> tuple[str, ...]:
    """The attributes that a replacement of the object at that address is sure to change."""
    version = version_at(state, address)
    return version.generated(config.block(address) if config else None) if version else ()


def compare(old: ObjectVersion, new: ObjectVersion, names: Collection[str]) -> Sameness:
    """Whether two versions are the same object. `names` are the attributes that the provider generates."""
    if not old.holds("id", new.values.get("id")):
        return Sameness.OTHER
    if not names or not all(old.values.get(name) and new.values.get(name) for name in names):
        return Sameness.UNKNOWN
    differing = [name for name in names if not old.holds(name, new.values[name])]
    if not differing:
        return Sameness.SAME
    if any("creat" in name for name in differing):
        return Sameness.OTHER
    # Changed values prove less here: a service can rotate the keys of a named object, and a refresh then saves them.
    if len(differing) < len(names) or names_one_object(new.item.id, new.values):
        return Sameness.UNKNOWN
    return Sameness.OTHER


class ObjectIndex:
    """Finds a state's objects by their id or their values, whatever their address. `key` is set for a checkpoint."""

    def __init__(self, state: State, key: str | None = None) -> None:
        self.state, self.key = state, key
        self._indexes: dict[object, dict[object, list[tuple[Address, StateObject]]]] = {}

    def at(self, address: Address) -> ObjectVersion | None:
        """The object at that address. A state written in the middle of a replacement has only the deposed one."""
        item = self.state.objects.get(address) or next(iter(self.state.deposed.get(address, {}).values()), None)
        return ObjectVersion(address, item, self.state, self.key) if item else None

    def find(self, other: ObjectVersion, names: Iterable[str]) -> ObjectVersion | None:
        """The object here that has the same id and the same attributes `names` as `other`, which is from another state.

        None unless exactly one object matches, and those values can tell it from others.
        """
        names = tuple(dict.fromkeys(("id", *names)))
        if len(names) == 1 and not names_one_object(other.item.id, other.values):
            return None
        wanted = str([_comparable(other.values.get(name), self.key) for name in names])
        by_id = len(names) == 1 and self.key is None
        matches = self._among(other.address.type, () if by_id else names, "").get(
            other.item.id if by_id else wanted, ()
        )
        return ObjectVersion(*matches[0], self.state, self.key) if len(matches) == 1 else None

    def with_id(self, type_: str, id_: str | None) -> list[Address]:
        return self._current(self._among(type_, (), "").get(id_, ()))

    def with_fingerprint(self, type_: str, mark: Fingerprint, key: str) -> list[Address]:
        return self._current(self._among(type_, mark.names, key).get(mark.digest, ()))

    def _current(self, entries: Iterable[tuple[Address, StateObject]]) -> list[Address]:
        return [address for address, item in entries if self.state.objects.get(address) is item]

    def _among(self, type_: str, names: tuple[str, ...], key: str) -> dict[object, list[tuple[Address, StateObject]]]:
        """An index of one type's objects by the attributes `names`, or with a key by their fingerprint.

        With no names it is by id, which needs no values to be decoded.
        """
        if (type_, names, key) not in self._indexes:
            index = self._indexes[type_, names, key] = {}
            for entry in self._by_type.get(type_, ()):
                values = self.state.attributes(entry[1]) if names else {}
                comparable = (
                    fingerprint(values, names, key).digest
                    if key
                    else str([_comparable(values.get(name), None) for name in names])
                )
                index.setdefault(comparable if names else entry[1].id, []).append(entry)
        return self._indexes[type_, names, key]

    @cached_property
    def _by_type(self) -> dict[str, list[tuple[Address, StateObject]]]:
        deposed = ((address, item) for address, group in self.state.deposed.items() for item in group.values())
        by_type: dict[str, list[tuple[Address, StateObject]]] = {}
        for entry in (*self.state.objects.items(), *deposed):
            by_type.setdefault(entry[0].type, []).append(entry)
        return by_type


def _comparable(value: Any, key: str | None) -> Any:
    """A value in the form in which it is compared: without its empty parts, and as a digest if there is a key."""
    value = without_empties(value)
    return value if value is None or key is None else digest(value, key)


def digests(attributes: Attributes, key: str) -> dict[str, str]:
    """An object's values as a checkpoint holds them."""
    return {name: digested for name, value in attributes.items() if (digested := _comparable(value, key))}


def fingerprint(attributes: Attributes, names: Iterable[str], key: str) -> Fingerprint:
    chosen = tuple(sorted({"id", *names}))
    return Fingerprint(chosen, digest([attributes.get(name) for name in chosen], key))


def digest(value: Any, key: str) -> str:
    """A short hash of a value. With a secret key, the value cannot be found by trying guesses."""
    text = json.dumps(plain(value), sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(), key=key.encode()[:64], digest_size=8).hexdigest()
