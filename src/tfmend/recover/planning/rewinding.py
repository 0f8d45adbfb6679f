"""A raw state with some values of some objects put back. Every other value stays byte for byte as it was."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import msgspec
from msgspec import Raw

from tfmend.read.address import Address, parse_module
from tfmend.read.state import StateObject

_Fields = dict[str, Raw]
_NULL = Raw(b"null")


class RewindBlocker(Enum):
    """Why an object is not rewound. report/updates.py has the words."""

    NO_OLD_VALUES = auto()
    OTHER_SCHEMA = auto()
    UNTYPED = auto()


class OldValues(NamedTuple):
    item: StateObject
    """The object before the update."""
    names: Sequence[str]


def rewind_blocker(old: OldValues | None, live: StateObject) -> RewindBlocker | None:
    if old is None:
        return RewindBlocker.NO_OLD_VALUES
    then, now = _fields(old.item.raw_attributes), _fields(live.raw_attributes)
    if old.item.schema_version != live.schema_version or not now.keys() >= set(old.names):
        return RewindBlocker.OTHER_SCHEMA
    if all(then.get(name, _NULL) == now[name] for name in old.names):
        return RewindBlocker.NO_OLD_VALUES
    # `show -json` drops the type that raw state keeps beside a dynamic value. The old SDK has no such values.
    may_be_dynamic = live.keeps_to_plans and any(
        now[name] == _NULL or b'"type"' in bytes(now[name]) for name in old.names
    )
    return RewindBlocker.UNTYPED if may_be_dynamic and old.item.creates_first is None else None


def rewound(state: bytes, objects: Mapping[Address, OldValues]) -> bytes:
    """The state with the next serial, which the engine refuses to push if anyone else has written one."""
    document, types = _fields(state), {each.type for each in objects}
    resources = msgspec.json.decode(document["resources"], type=list[_Fields])
    for resource in (each for each in resources if msgspec.json.decode(each["type"]) in types):
        place = {name: msgspec.json.decode(resource.get(name, b'""')) for name in ("module", "type", "name", "mode")}
        block = Address(parse_module(place["module"]), place["type"], place["name"], None, place["mode"])
        instances = msgspec.json.decode(resource["instances"], type=list[_Fields])
        for instance in (each for each in instances if "deposed" not in each):
            key = msgspec.json.decode(instance.get("index_key", _NULL))
            if old := objects.get(msgspec.structs.replace(block, key=key)):
                _put_back(instance, old)
        resource["instances"] = _raw(instances)
    serial = msgspec.json.decode(document["serial"], type=int) + 1
    return msgspec.json.encode(document | {"serial": serial, "resources": resources})


def _put_back(instance: _Fields, old: OldValues) -> None:
    then = _fields(old.item.raw_attributes)
    instance["attributes"] = _raw(_fields(instance["attributes"]) | {name: then.get(name, _NULL) for name in old.names})
    # An old secret stays hidden from the next plan, even if its successor is none.
    marks = msgspec.json.decode(instance.get("sensitive_attributes", _NULL)) or []
    secrets = old.item.sensitive_names.intersection(old.names) - {path[0].get("value") for path in marks if path}
    if secrets:
        added = [[{"type": "get_attr", "value": name}] for name in sorted(map(str, secrets))]
        instance["sensitive_attributes"] = _raw([*marks, *added])


def _fields(data: bytes | Raw) -> _Fields:
    return msgspec.json.decode(data, type=_Fields)


def _raw(value: object) -> Raw:
    return Raw(msgspec.json.encode(value))
