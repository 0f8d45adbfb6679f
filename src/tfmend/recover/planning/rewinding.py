"""Editing a raw state to put back the old values of some attributes. Every other value stays byte for byte."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import msgspec
from msgspec import Raw

from tfmend.read.address import Address, parse_module
from tfmend.read.state import StateObject
from tfmend.read.values import plain

_Fields = dict[str, Raw]
_NULL = Raw(b"null")


class RewindBlocker(Enum):
    """Why an object cannot be rewound. report/updates.py has the message for each reason."""

    NO_OLD_VALUES = auto()
    OTHER_SCHEMA = auto()
    UNTYPED = auto()


class OldValues(NamedTuple):
    item: StateObject
    """The object before the update."""
    names: Sequence[str]
    """The attributes to put back."""


def rewind_blocker(old: OldValues | None, live: StateObject) -> RewindBlocker | None:
    """Why the old values cannot be put back in the `live` object. None if they can."""
    if old is None:
        return RewindBlocker.NO_OLD_VALUES
    then, now = _fields(old.item.raw_attributes), _fields(live.raw_attributes)
    if old.item.schema_version != live.schema_version or not now.keys() >= set(old.names):
        return RewindBlocker.OTHER_SCHEMA
    if all(then.get(name, _NULL) == now[name] for name in old.names):
        return RewindBlocker.NO_OLD_VALUES
    # A raw state keeps a type beside each dynamically typed value, and `show -json` drops that type. Old values came
    # from `show -json` if `creates_first` is None. A null shows no type, but the old SDK has no dynamic values.
    may_be_dynamic = any(
        _has_a_type(msgspec.json.decode(now[name])) or (live.applies_as_planned and now[name] == _NULL)
        for name in old.names
    )
    return RewindBlocker.UNTYPED if may_be_dynamic and old.item.creates_first is None else None


def _has_a_type(value: object) -> bool:
    """Whether a value in a raw state is dynamically typed, or holds a value that is."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return plain(value) is not value or any(map(_has_a_type, inner))


def rewound(state: bytes, objects: Mapping[Address, OldValues]) -> bytes:
    """The raw state with the old values put back, and with the next serial.

    Because of that serial, the engine refuses to push it if anyone else has written the state meanwhile.
    """
    document, types = _fields(state), {address.type for address in objects}
    resources = msgspec.json.decode(document["resources"], type=list[_Fields])
    for resource in (resource for resource in resources if msgspec.json.decode(resource["type"]) in types):
        labels = {name: msgspec.json.decode(resource.get(name, b'""')) for name in ("module", "type", "name", "mode")}
        block = Address(parse_module(labels["module"]), labels["type"], labels["name"], None, labels["mode"])
        instances = msgspec.json.decode(resource["instances"], type=list[_Fields])
        for instance in (instance for instance in instances if "deposed" not in instance):
            key = msgspec.json.decode(instance.get("index_key", _NULL))
            if old := objects.get(msgspec.structs.replace(block, key=key)):
                _put_back(instance, old)
        resource["instances"] = _raw(instances)
    serial = msgspec.json.decode(document["serial"], type=int) + 1
    return msgspec.json.encode(document | {"serial": serial, "resources": resources})


def _put_back(instance: _Fields, old: OldValues) -> None:
    then = _fields(old.item.raw_attributes)
    instance["attributes"] = _raw(_fields(instance["attributes"]) | {name: then.get(name, _NULL) for name in old.names})
    # If an old value was sensitive, mark it so again, or the next plan would print it.
    marks = msgspec.json.decode(instance.get("sensitive_attributes", _NULL)) or []
    secrets = old.item.sensitive_names.intersection(old.names) - {path[0].get("value") for path in marks if path}
    if secrets:
        added = [[{"type": "get_attr", "value": name}] for name in sorted(map(str, secrets))]
        instance["sensitive_attributes"] = _raw([*marks, *added])


def _fields(data: bytes | Raw) -> _Fields:
    return msgspec.json.decode(data, type=_Fields)


def _raw(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))
