"""State, from raw version 4 or from `show -json`. Attributes stay undecoded until a verdict needs them."""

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


class IdOnly(msgspec.Struct, gc=False):
    id: Any = None


_id_decoder = msgspec.json.Decoder(IdOnly | None)


def id_text(value: object) -> str | None:
    return str(value) if isinstance(value, str | int) and value != "" else None


def json_id(attributes: msgspec.Raw) -> str | None:
    found = _id_decoder.decode(attributes)
    if found is None:
        return None
    return found.id or None if isinstance(found.id, str) else id_text(found.id)


class StateObject(Struct, frozen=True):
    id: str | None
    tainted: bool
    dependencies: tuple[str, ...]
    raw_attributes: msgspec.Raw
    sensitive_paths: tuple[AttributePath, ...]
    keeps_to_plans: bool = False
    """Only providers on the old SDK may apply another value than they planned, and those always store private data."""
    creates_first: bool | None = None
    """Whether it has create_before_destroy, also by inheritance. Only raw state shows that."""
    schema_version: int = 0

    @property
    def sensitive_names(self) -> set[str | int]:
        return {path[0] for path in self.sensitive_paths if path}


@dataclass(frozen=True)
class State:
    source: str
    objects: Mapping[Address, StateObject]
    deposed: Mapping[Address, Mapping[str, StateObject]]
    lineage: str = ""
    serial: int | None = None
    engine: EngineVersion = EngineVersion()  # noqa: RUF009
    sensitive_elsewhere: tuple[Any, ...] = ()
    """Values of sensitive outputs and of data sources' sensitive attributes."""
    outputs: Mapping[str, Any] = field(default_factory=dict)
    """Without the note."""
    note: Note | UnreadableNote | None = None
    raw: bytes = b""
    """The file that it was read from. Empty for `show -json`, which cannot be pushed."""
    data_sources: Mapping[Address, StateObject] = field(default_factory=dict)

    @property
    def is_unwritten(self) -> bool:
        """What a backend gives before the first apply has saved anything."""
        return not self.objects and self.serial in (0, None)

    @cached_property
    def waiting_for(self) -> dict[str, list[Address]]:
        """For each block, the instances that depend on it, directly or not."""
        found: dict[str, list[Address]] = {}
        for address, item in self.objects.items():
            for block in item.dependencies:
                found.setdefault(block, []).append(address)
        return found

    def attributes(self, item: StateObject) -> dict[str, Any]:
        with decoding(self.source, "the state"):
            return msgspec.json.decode(item.raw_attributes, type=dict[str, Any] | None) or {}

    def secrets(self) -> Iterator[Any]:
        yield from self.sensitive_elsewhere
        for item in (*self.objects.values(), *(old for group in self.deposed.values() for old in group.values())):
            if item.sensitive_paths:
                yield from secrets_at(self.attributes(item), item.sensitive_paths)

    def same_objects(self, other: "State") -> bool:
        return self.objects.keys() == other.objects.keys() and all(
            item.tainted == other.objects[address].tainted
            and not any(deltas(self.attributes(item), other.attributes(other.objects[address])))
            for address, item in self.objects.items()
        )


class _Output(msgspec.Struct):
    value: Any = None
    type: Any = None
    sensitive: bool = False


class _Step(msgspec.Struct):
    value: Any = None


class _Instance(msgspec.Struct, gc=False):
    index_key: int | str | None = None
    status: str = ""
    deposed: str = ""
    attributes: msgspec.Raw = _NOTHING
    sensitive_attributes: list[list[_Step]] | None = None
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


_Entry = tuple[Address, str, str, StateObject]  # address, deposed key, provider, object


def read_state(name: str, data: bytes) -> State:
    kind = kind_of(data)
    if kind is FileKind.STATE:
        return read_raw_state(name, json_bytes(data))
    if kind is FileKind.JSON_STATE:
        return read_shown_state(name, json_bytes(data))
    raise wrong_kind(name, data, "a state")


def read_raw_state(name: str, data: bytes) -> State:
    with decoding(name, "the state"):
        try:
            raw = msgspec.json.decode(data, type=_RawState)
        except msgspec.ValidationError:
            _check_version(name, msgspec.json.decode(data, type=_Header).version)
            raise
        _check_version(name, raw.version)
        return _state(name, _raw_entries(raw), raw.outputs, raw.terraform_version, raw.lineage, raw.serial, data)


def read_shown_state(name: str, data: bytes | msgspec.Raw) -> State:
    with decoding(name, "the state"):
        shown = msgspec.json.decode(data, type=_ShownState)
        if not shown.format_version.startswith("1."):
            raise too_new(name, "state", shown.format_version)
        return _state(name, _shown_entries(shown.values.root_module), shown.values.outputs, shown.terraform_version)


def _check_version(name: str, version: int) -> None:
    if version != 4:
        raise too_new(name, "state", version)


def _raw_entries(raw: _RawState) -> Iterator[_Entry]:
    for resource in raw.resources or ():
        module = parse_module(resource.module)
        parse_address(f"{resource.type}.{resource.name}")
        for item in resource.instances or ():
            key = unicodedata.normalize("NFC", item.index_key) if isinstance(item.index_key, str) else item.index_key
            marked = item.sensitive_attributes
            paths = tuple(tuple(map(_path_step, path)) for path in marked) if marked else ()
            tainted, strict, first = item.status == "tainted", item.private is _NOTHING, item.create_before_destroy
            id_, needs = json_id(item.attributes), item.dependencies or ()
            found = StateObject(id_, tainted, needs, item.attributes, paths, strict, first, item.schema_version)
            address = Address(module, resource.type, resource.name, key, resource.mode)
            yield address, item.deposed, resource.provider, found


def _path_step(step: _Step) -> str | int:
    value = step.value.get("value") if isinstance(step.value, dict) else step.value
    return value if isinstance(value, int) else str(value)


def _shown_entries(module: _ShownModule) -> Iterator[_Entry]:
    for item in module.resources:
        paths = tuple(marked_paths(item.sensitive_values))
        id_, needs = json_id(item.values), item.depends_on or ()
        found = StateObject(id_, item.tainted, needs, item.values, paths, schema_version=item.schema_version)
        yield parse_address(item.address), item.deposed_key, item.provider_name, found
    for child in module.child_modules:
        yield from _shown_entries(child)


def _state(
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
    for address, deposed_key, provider, item in entries:
        providers.add(provider)
        if address.mode != "managed":
            data_sources[address] = item
            if item.sensitive_paths:
                sensitive.extend(secrets_at(msgspec.json.decode(item.raw_attributes), item.sensitive_paths))
        elif deposed_key:
            deposed.setdefault(address, {})[deposed_key] = item
        else:
            objects[address] = item
    engine = EngineVersion(engine_of_provider(" ".join(providers)), version)
    values = {name: output.value for name, output in (outputs or {}).items() if name != NOTE}
    note = read_note(outputs[NOTE].value, outputs[NOTE].type) if outputs and NOTE in outputs else None
    return State(name, objects, deposed, lineage, serial, engine, tuple(sensitive), values, note, raw, data_sources)
