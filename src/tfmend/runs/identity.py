"""Whether two objects are the same one, by the values that their provider generated. The id is only one of them."""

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

# Shapes that a service or a provider generates. Anything else is taken for a name, which errs towards `unknown`.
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
    UNKNOWN = "unsure"


class Fingerprint(NamedTuple):
    """A digest that stands for an object where its values must not be kept."""

    names: tuple[str, ...]
    digest: str


@lru_cache(maxsize=64)  # several rules in a row ask about one id
def looks_generated(id_: str | None) -> bool:
    return id_ is not None and len(id_) < 120 and bool(_GENERATED.fullmatch(id_.lower()))


def is_generated(id_: str | None, configured: Iterable[object]) -> bool:
    """Whether it looks generated, and is not built from an argument, such as another object's id."""
    if id_ is None or not looks_generated(id_):
        return False
    return not any(isinstance(value, str) and value and _is_built_from(id_, value) for value in configured)


def _is_built_from(text: str, argument: str) -> bool:
    """A short argument can be in any random text, so it counts only between dashes."""
    return argument in text if len(argument) > 5 else f"-{argument}-" in f"-{text}-"


def names_one_object(id_: str | None, attributes: Attributes) -> bool:
    """Whether the id is its own, and not a placeholder such as "none" that every object of its type has."""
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
    """Whether it keeps changing case, unlike a name. Older engines do not mark a generated secret as sensitive."""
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
    """Set in a checkpoint, whose values are digests."""

    @cached_property
    def values(self) -> Attributes:
        return self.state.attributes(self.item)

    def holds(self, name: str, value: Any) -> bool:
        """Whether it has this value, which is from a real state."""
        own = self.values.get(name)
        if self.key is None:
            return bool(own == value or _spelt(own, None) == _spelt(value, None))
        return own in (_spelt(value, self.key), digest(value, self.key))  # 0.2 kept the empty parts in a digest

    def generated(self, block: ResourceBlock | None) -> tuple[str, ...]:
        """The attributes that a replacement is sure to change. With no block, any but the id may be an argument."""
        given = block.arguments if block else self.values.keys() - {"id"}
        return provider_generated(self.values, given, self.item.sensitive_names)


def version_at(state: State, address: Address) -> ObjectVersion | None:
    item = state.objects.get(address)
    return ObjectVersion(address, item, state) if item else None


def generated_at(state: State, address: Address, config: Config | None) -> tuple[str, ...]:
    version = version_at(state, address)
    return version.generated(config.block(address) if config else None) if version else ()


def compare(old: ObjectVersion, new: ObjectVersion, names: Collection[str]) -> Sameness:
    """Whether they are one object. `names` are its generated attributes."""
    if not old.holds("id", new.values.get("id")):
        return Sameness.OTHER
    if not names or not all(old.values.get(name) and new.values.get(name) for name in names):
        return Sameness.UNKNOWN
    differing = [name for name in names if not old.holds(name, new.values[name])]
    if not differing:
        return Sameness.SAME
    if any("creat" in name for name in differing):
        return Sameness.OTHER
    # A service can rotate the keys of an object that it knows by name, and the next refresh brings them in.
    if len(differing) < len(names) or names_one_object(new.item.id, new.values):
        return Sameness.UNKNOWN
    return Sameness.OTHER


class ObjectIndex:
    """A state's objects, to be found by what they are and not by where."""

    def __init__(self, state: State, key: str | None = None) -> None:
        self.state, self.key = state, key
        self._indexes: dict[object, dict[object, list[tuple[Address, StateObject]]]] = {}

    def at(self, address: Address) -> ObjectVersion | None:
        """The object there. A state written in the middle of a replacement has only the deposed one."""
        item = self.state.objects.get(address) or next(iter(self.state.deposed.get(address, {}).values()), None)
        return ObjectVersion(address, item, self.state, self.key) if item else None

    def find(self, other: ObjectVersion, names: Iterable[str]) -> ObjectVersion | None:
        """The only object with the id and those values of one from another state. None if nothing tells it apart."""
        names = tuple(dict.fromkeys(("id", *names)))
        if len(names) == 1 and not names_one_object(other.item.id, other.values):
            return None
        wanted = str([_spelt(other.values.get(name), self.key) for name in names])
        by_id = len(names) == 1 and self.key is None
        found = self._among(other.address.type, () if by_id else names, "").get(other.item.id if by_id else wanted, ())
        return ObjectVersion(*found[0], self.state, self.key) if len(found) == 1 else None

    def with_id(self, type_: str, id_: str | None) -> list[Address]:
        return self._current(self._among(type_, (), "").get(id_, ()))

    def with_fingerprint(self, type_: str, mark: Fingerprint, key: str) -> list[Address]:
        return self._current(self._among(type_, mark.names, key).get(mark.digest, ()))

    def _current(self, entries: Iterable[tuple[Address, StateObject]]) -> list[Address]:
        return [address for address, item in entries if self.state.objects.get(address) is item]

    def _among(self, type_: str, names: tuple[str, ...], key: str) -> dict[object, list[tuple[Address, StateObject]]]:
        """One type's objects by those values, or by their fingerprint. With no names by id, which decodes nothing."""
        if (type_, names, key) not in self._indexes:
            index = self._indexes[type_, names, key] = {}
            for entry in self._by_type.get(type_, ()):
                values = self.state.attributes(entry[1]) if names else {}
                spelt = (
                    fingerprint(values, names, key).digest
                    if key
                    else str([_spelt(values.get(each), None) for each in names])
                )
                index.setdefault(spelt if names else entry[1].id, []).append(entry)
        return self._indexes[type_, names, key]

    @cached_property
    def _by_type(self) -> dict[str, list[tuple[Address, StateObject]]]:
        deposed = ((address, item) for address, group in self.state.deposed.items() for item in group.values())
        found: dict[str, list[tuple[Address, StateObject]]] = {}
        for entry in (*self.state.objects.items(), *deposed):
            found.setdefault(entry[0].type, []).append(entry)
        return found


def _spelt(value: Any, key: str | None) -> Any:
    """A value as a state holds it, or with a key as a checkpoint does. Empty ones are all alike."""
    value = without_empties(value)
    return value if value is None or key is None else digest(value, key)


def digests(attributes: Attributes, key: str) -> dict[str, str]:
    """An object's values as a checkpoint holds them."""
    return {name: found for name, value in attributes.items() if (found := _spelt(value, key))}


def fingerprint(attributes: Attributes, names: Iterable[str], key: str) -> Fingerprint:
    chosen = tuple(sorted({"id", *names}))
    return Fingerprint(chosen, digest([attributes.get(name) for name in chosen], key))


def digest(value: Any, key: str) -> str:
    text = json.dumps(plain(value), sort_keys=True, default=str)
    return hashlib.blake2b(text.encode(), key=key.encode()[:64], digest_size=8).hexdigest()
