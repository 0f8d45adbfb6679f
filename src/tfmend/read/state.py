"""Reading a state, either from a state file (format version 4) or from the output of `show -json`.

tfmend calls the first form raw. Only a raw state has a serial and a lineage, and only a raw state can be pushed.
Attributes make up most of a state, so each object's attributes stay undecoded until they are asked for.
"""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import msgspec
from msgspec import Struct

from tfmend.read.address import Address, parse_address, parse_module
from tfmend.read.engines import EngineVersion, engine_of_provider
from tfmend.read.formats import FileKind, decoding, json_bytes, kind_of, too_new, wrong_kind
from tfmend.read.note import NOTE, Note, UnreadableNote, read_note
from tfmend.read.values import AttributePath, deltas, marked_paths, secrets_at

_NOTHING = msgspec.Raw(b"{}")


class StateObject(Struct, frozen=True):
    """One object in a state: an instance's current object, a deposed object, or a data source's result."""

    id: str | None
    tainted: bool
    dependencies: tuple[str, ...]
    """The blocks that the object depends on, without instance keys."""
    raw_attributes: msgspec.Raw
    sensitive_paths: tuple[AttributePath, ...]
    applies_as_planned: bool = False
    """Whether the provider is sure to apply exactly the values that it planned.

    The engine excuses only providers built on the old SDK, and they always store `private` data. So this is true for an
    object of a raw state that has no such data.
    """
    creates_first: bool | None = None
    """Whether create_before_destroy is on, also by inheritance. None for `show -json`, which omits it."""
    schema_version: int = 0

    @property
    def sensitive_names(self) -> set[str | int]:
        """The top-level attributes that are sensitive, in whole or in part."""
        return {path[0] for path in self.sensitive_paths if path}


@dataclass(frozen=True)
class State:
    """A state, whichever form it came in."""

    source: str
    """The name to show for this state in messages."""
    objects: Mapping[Address, StateObject]
    """The current object of each managed resource instance."""
    deposed: Mapping[Address, Mapping[str, StateObject]]
    """Each instance's deposed objects, by their deposed keys."""
    lineage: str = ""
    serial: int | None = None
    engine: EngineVersion = EngineVersion()  # noqa: RUF009
    sensitive_elsewhere: tuple[Any, ...] = ()
    """Values of sensitive outputs and of data sources' sensitive attributes."""
    outputs: Mapping[str, Any] = field(default_factory=dict)
    """The values of the root outputs, except tfmend's own note."""
    note: Note | UnreadableNote | None = None
    raw: bytes = b""
    """The bytes of the state file. Empty for `show -json`, which cannot be pushed."""
    data_sources: Mapping[Address, StateObject] = field(default_factory=dict)

    @property
    def is_unwritten(self) -> bool:
        """Whether this is the empty state that a backend returns before the first apply has saved anything."""
        return not self.objects and self.serial in (0, None)

    @cached_property
    def waiting_for(self) -> dict[str, list[Address]]:
        """For each block, the instances that depend on it, directly or not."""
        dependents: dict[str, list[Address]] = {}
        for address, stored in self.objects.items():
            for block in stored.dependencies:
                dependents.setdefault(block, []).append(address)
        return dependents

    def attributes(self, item: StateObject) -> dict[str, Any]:
        """Decode the attributes of one of this state's objects."""
        with decoding(self.source, "the state"):
            return msgspec.json.decode(item.raw_attributes, type=dict[str, Any] | None) or {}

    def secrets(self) -> Iterator[Any]:
        """Every value that the state marks as sensitive."""
        yield from self.sensitive_elsewhere
        for stored in (*self.objects.values(), *(old for group in self.deposed.values() for old in group.values())):
            if stored.sensitive_paths:
                yield from secrets_at(self.attributes(stored), stored.sensitive_paths)

    def same_objects(self, other: "State") -> bool:
        """Whether both states hold the same instances, with the same attributes and the same taints."""
        return self.objects.keys() == other.objects.keys() and all(
            stored.tainted == other.objects[address].tainted
            and not any(deltas(self.attributes(stored), other.attributes(other.objects[address])))
            for address, stored in self.objects.items()
        )


# The parts of a state file that tfmend reads.


class _Output(msgspec.Struct):
    value: Any = None
    type: Any = None
    sensitive: bool = False


class _PathStep(msgspec.Struct):
    value: Any = None


class _Instance(msgspec.Struct, gc=False):
    index_key: int | str | None = None
    status: str = ""
    deposed: str = ""
    attributes: msgspec.Raw = _NOTHING
    sensitive_attributes: list[list[_PathStep]] | None = None
    dependencies: tuple[str, ...] | None = None
    private: msgspec.Raw = _NOTHING
    create_before_destroy: bool = False
    schema_version: int = 0


class _Resource(msgspec.Struct, gc=False):
    mode: Literal["managed", "data", "ephemeral"]
    type: str
    name: str
    instances: list[_Instance] | None
    module: str = ""
    provider: str = ""


class _Header(msgspec.Struct):
    version: int


class _RawState(msgspec.Struct):
    version: int
    resources: list[_Resource] | None
    terraform_version: str = ""
    serial: int = 0
    lineage: str = ""
    outputs: dict[str, _Output] | None = None


# The parts of `show -json` that tfmend reads.


class _ShownResource(msgspec.Struct, gc=False):
    address: str
    provider_name: str = ""
    values: msgspec.Raw = _NOTHING
    sensitive_values: Any = None
    depends_on: tuple[str, ...] | None = None
    tainted: bool = False
    deposed_key: str = ""
    schema_version: int = 0


class _ShownModule(msgspec.Struct):
    resources: list[_ShownResource] = []
    child_modules: list["_ShownModule"] = []


class _ShownValues(msgspec.Struct):
    root_module: _ShownModule = msgspec.field(default_factory=_ShownModule)
    outputs: dict[str, _Output] | None = None


class _ShownState(msgspec.Struct):
    format_version: str = "1.0"
    terraform_version: str = ""
    values: _ShownValues = msgspec.field(default_factory=_ShownValues)


class IdOnly(msgspec.Struct, gc=False):
    """Decodes an object's `id` and skips its other attributes."""

    id: Any = None


_id_decoder = msgspec.json.Decoder(IdOnly | None)
_Entry = tuple[Address, str, str, StateObject]  # address, deposed key, provider, object


def read_state(name: str, data: bytes) -> State:
    """Read a state in either form. `name` is what messages call the file."""
    kind = kind_of(data)
    if kind is FileKind.STATE:
        return read_raw_state(name, json_bytes(data))
    if kind is FileKind.JSON_STATE:
        return read_shown_state(name, json_bytes(data))
    raise wrong_kind(name, data, "a state")


def read_raw_state(name: str, data: bytes) -> State:
    """Read a state file, as `state pull` prints it."""
    with decoding(name, "the state"):
        try:
            raw = msgspec.json.decode(data, type=_RawState)
        except msgspec.ValidationError:
            _check_version(name, msgspec.json.decode(data, type=_Header).version)
            raise
        _check_version(name, raw.version)
        return _state_from(name, _raw_entries(raw), raw.outputs, raw.terraform_version, raw.lineage, raw.serial, data)


def read_shown_state(name: str, data: bytes | msgspec.Raw) -> State:
    """Read a state as `show -json` prints it, alone or as a plan's `prior_state`."""
    with decoding(name, "the state"):
        shown = msgspec.json.decode(data, type=_ShownState)
        if not shown.format_version.startswith("1."):
            raise too_new(name, "state", shown.format_version)
        return _state_from(
            name, _shown_entries(shown.values.root_module), shown.values.outputs, shown.terraform_version
        )


def id_text(value: object) -> str | None:
    """An `id` attribute as text. None if it is empty, or is neither a string nor an integer."""
    return str(value) if isinstance(value, str | int) and value != "" else None


def json_id(attributes: msgspec.Raw) -> str | None:
    """The `id` among an object's undecoded attributes."""
    decoded = _id_decoder.decode(attributes)
    if decoded is None:
        return None
    return decoded.id or None if isinstance(decoded.id, str) else id_text(decoded.id)


def _check_version(name: str, version: int) -> None:
    if version != 4:
        raise too_new(name, "state", version)


def _raw_entries(raw: _RawState) -> Iterator[_Entry]:
    for resource in raw.resources or ():
        module = parse_module(resource.module)
        # This only checks the type and the name: it raises ValueError if either is malformed.
        parse_address(f"{resource.type}.{resource.name}")
        for instance in resource.instances or ():
            key = instance.index_key
            if isinstance(key, str):
                key = unicodedata.normalize("NFC", key)
            marked = instance.sensitive_attributes
            paths = tuple(tuple(map(_path_step, path)) for path in marked) if marked else ()
            stored = StateObject(
                id=json_id(instance.attributes),
                tainted=instance.status == "tainted",
                dependencies=instance.dependencies or (),
                raw_attributes=instance.attributes,
                sensitive_paths=paths,
                applies_as_planned=instance.private is _NOTHING,
                creates_first=instance.create_before_destroy,
                schema_version=instance.schema_version,
            )
            address = Address(module, resource.type, resource.name, key, resource.mode)
            yield address, instance.deposed, resource.provider, stored


def _path_step(step: _PathStep) -> str | int:
    value = step.value.get("value") if isinstance(step.value, dict) else step.value
    return value if isinstance(value, int) else str(value)


def _shown_entries(module: _ShownModule) -> Iterator[_Entry]:
    for resource in module.resources:
        paths = tuple(marked_paths(resource.sensitive_values))
        id_, depends_on = json_id(resource.values), resource.depends_on or ()
        stored = StateObject(
            id_, resource.tainted, depends_on, resource.values, paths, schema_version=resource.schema_version
        )
        yield parse_address(resource.address), resource.deposed_key, resource.provider_name, stored
    for child in module.child_modules:
        yield from _shown_entries(child)


def _state_from(
    name: str,
    entries: Iterator[_Entry],
    outputs: dict[str, _Output] | None,
    version: str,
    lineage: str = "",
    serial: int | None = None,
    raw: bytes = b"",
) -> State:
    objects: dict[Address, StateObject] = {}
    deposed: dict[Address, dict[str, StateObject]] = {}
    data_sources: dict[Address, StateObject] = {}
    sensitive = [output.value for output in (outputs or {}).values() if output.sensitive]
    providers = set()
    for address, deposed_key, provider, stored in entries:
        providers.add(provider)
        if address.mode != "managed":
            data_sources[address] = stored
            if stored.sensitive_paths:
                sensitive.extend(secrets_at(msgspec.json.decode(stored.raw_attributes), stored.sensitive_paths))
        elif deposed_key:
            deposed.setdefault(address, {})[deposed_key] = stored
        else:
            objects[address] = stored
    engine = EngineVersion(engine_of_provider(" ".join(providers)), version)
    values = {name: output.value for name, output in (outputs or {}).items() if name != NOTE}
    note = read_note(outputs[NOTE].value, outputs[NOTE].type) if outputs and NOTE in outputs else None
    return State(name, objects, deposed, lineage, serial, engine, tuple(sensitive), values, note, raw, data_sources)
