"""Reading a saved plan file, in memory and without an engine or a provider.

The file is a zip. Its member `tfplan` is a protobuf message whose attribute values are msgpack, `tfstate` is the prior
state, and `tfconfig/` holds the configuration. `_MESSAGES` declares the part of the protobuf schema that tfmend reads.
"""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import msgspec
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from google.protobuf.timestamp_pb2 import Timestamp
from msgspec import Struct

from tfmend.errors import TfmendError
from tfmend.read.actions import Event, Invocation
from tfmend.read.address import Address, parse_action, parse_address
from tfmend.read.config.modules import snapshot_config
from tfmend.read.engines import TERRAFORM, TOFU, EngineVersion
from tfmend.read.formats import decoding, too_new
from tfmend.read.note import NOTE
from tfmend.read.plan.plan import (
    REMOVING,
    Action,
    Change,
    Coverage,
    Details,
    Plan,
    Reason,
    details_of,
    import_target_of,
)
from tfmend.read.state import IdOnly, State, id_text, read_raw_state
from tfmend.read.values import UNKNOWN, AttributePath, plain, secrets_at

MAX_MEMBER_BYTES = 768 << 20
MAX_UNPACKED_BYTES = 2 << 30
MAX_CONFIG_BYTES = 128 << 20

_ACTIONS = {
    0: Action.NO_OP,
    1: Action.CREATE,
    3: Action.UPDATE,
    5: Action.DELETE,
    6: Action.DESTROY_FIRST,
    7: Action.CREATE_FIRST,
    8: Action.FORGET,
    9: Action.CREATE_AND_FORGET,  # OpenTofu 1.11 uses 9 too, but only for ephemeral resources
    10: Action.FORGET_AND_CREATE,
}
_REASONS = {1: Reason.TAINTED, 2: Reason.REQUESTED, 3: Reason.CANNOT_UPDATE, 9: Reason.TRIGGERED}
_DESTROY, _REFRESH_ONLY = 1, 2
_EVENTS = dict(enumerate(Event, 1))

# The engines encode an unknown value as a msgpack extension.
_value_decoder = msgspec.msgpack.Decoder(ext_hook=lambda _code, _data: UNKNOWN)
_id_decoder = msgspec.msgpack.Decoder(IdOnly | None)

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {"int": _Field.TYPE_UINT64, "text": _Field.TYPE_STRING, "bytes": _Field.TYPE_BYTES}
# The messages of the engines' plan schema that tfmend reads, as message: {field: (number, type)}. A star marks a
# repeated field. Fields that are not listed are ignored.
_MESSAGES = {
    "Value": {"msgpack": (1, "bytes")},
    "Variable": {"name": (1, "text"), "value": (2, "Value")},
    "Step": {"attribute": (1, "text"), "key": (2, "Value")},
    "Path": {"steps": (1, "*Step")},
    "Importing": {"id": (1, "text"), "identity": (3, "Value")},
    "Change": {
        "action": (1, "int"),
        "values": (2, "*Value"),
        "before_sensitive": (3, "*Path"),
        "after_sensitive": (4, "*Path"),
        "importing": (5, "*Importing"),
    },
    "ResourceChange": {
        "deposed_key": (7, "text"),
        "provider": (8, "text"),
        "change": (9, "Change"),
        "required_replace": (11, "*Path"),
        "reason": (12, "int"),
        "address": (13, "text"),
        "previous_address": (14, "text"),
    },
    "OutputChange": {"name": (1, "text"), "change": (2, "Change")},
    "ActionTrigger": {"resource": (1, "text"), "event": (2, "int"), "block": (3, "int"), "index": (4, "int")},
    "Invocation": {
        "address": (1, "text"),
        "config": (4, "Value"),
        "sensitive": (5, "*Path"),
        "trigger": (6, "ActionTrigger"),
    },
    "Backend": {"type": (1, "text"), "workspace": (3, "text")},
    "StateStore": {"workspace": (3, "text")},
    "Plan": {
        "version": (1, "int"),
        "variables": (2, "*Variable"),
        "resource_changes": (3, "*bytes"),  # parsed one at a time, which takes a third less memory
        "output_changes": (4, "*OutputChange"),
        "targets": (5, "*text"),
        "excludes": (6, "*text"),
        "backend": (13, "Backend"),
        "engine_version": (14, "text"),
        "mode": (17, "int"),
        "resource_drift": (18, "*bytes"),
        "errored": (20, "int"),
        "timestamp": (21, "text"),
        # Terraform uses field 22 for messages of its own. Those start with a newline byte, and no name does.
        "tofu_ephemeral_variables": (22, "*bytes"),
        "terraform_applyable": (25, "int"),
        "deferred_changes": (27, "*bytes"),
        "terraform_apply_time_variables": (28, "*bytes"),
        "state_store": (29, "StateStore"),
        "invocations": (30, "*Invocation"),
    },
}


def read_binary_plan(name: str, data: bytes) -> tuple[Plan, bool]:
    """The plan in a saved plan file, and whether the engine marked it as errored. `name` is for messages."""
    archive = _Archive(name, data)
    try:
        return _plan(archive, PlanMessage.FromString(archive.read("tfplan")))
    except DecodeError:
        raise archive.damaged() from None


class _SensitiveValue(Struct, frozen=True):
    """An undecoded value, with the paths in it that are sensitive."""

    packed: bytes
    sensitive: tuple[AttributePath, ...]


class _Archive:
    """The plan's zip, with limits on how much it may unpack to."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        try:
            self.zip = zipfile.ZipFile(io.BytesIO(data))
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            raise self.damaged() from None
        self.sizes = {member.filename: member.file_size for member in self.zip.infolist()}
        if not self.sizes.keys() >= {"tfplan", "tfstate"}:
            raise TfmendError(name, "it is a zip, but not a saved plan", "If it is a CI artifact, unpack it first.")
        config_bytes = sum(size for member, size in self.sizes.items() if member.startswith("tfconfig/"))
        sizes = self.sizes.values()
        if max(sizes) > MAX_MEMBER_BYTES or sum(sizes) > MAX_UNPACKED_BYTES or config_bytes > MAX_CONFIG_BYTES:
            problem = "it unpacks past the limit (768 MiB a member, 128 MiB of configuration, 2 GiB in all)"
            raise TfmendError(name, problem, "Check that it is the right file.")

    def read(self, member: str, limit: int | None = None) -> bytes:
        try:
            with self.zip.open(member) as stream:
                # Reading a bounded amount keeps a member that lies about its size from filling memory.
                return stream.read(limit or self.sizes[member] + 1)
        except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, OSError, ValueError):
            raise self.damaged() from None

    def damaged(self) -> TfmendError:
        return TfmendError(
            self.name, "it is a saved plan that is cut short or damaged", "Fetch it again, as a binary file."
        )


def _plan(archive: _Archive, message: Any) -> tuple[Plan, bool]:
    name = archive.name
    if message.version != 3:
        raise too_new(name, "plan", message.version)

    with decoding(name, "the saved plan"):
        planned, drift = _Changes(name, message.resource_changes), _Changes(name, message.resource_drift)
        action_configs = (
            _SensitiveValue(call.config.msgpack, tuple(map(_path, call.sensitive))) for call in message.invocations
        )
        contents = _Contents(archive, [*planned.sensitive_values, *action_configs])
        variables = {variable.name: _typed(_decode(variable.value.msgpack)) for variable in message.variables}
        engine = EngineVersion(_engine_name(archive, message), message.engine_version)
        members = {member: archive.read(member) for member in archive.sizes if member.startswith("tfconfig/")}
        config = snapshot_config(name, members)
        invocations = tuple(map(_invocation, message.invocations)) if engine.name != TOFU else ()
        made_at = seconds_of(message.timestamp) if message.timestamp else None
    # The prior state is as large as the plan and rarely needed, so the serial and the lineage are taken from its first
    # bytes.
    header = re.search(rb'"serial": ?([0-9]{1,18}),\s*"lineage": ?"([\w-]*)"', archive.read("tfstate", 1024))
    partial_plan = message.targets or message.excludes or message.deferred_changes or message.mode
    outputs = frozenset(output.name for output in message.output_changes if output.change.action)
    only_refreshes = message.mode == _REFRESH_ONLY and not invocations
    plan = Plan(
        source=name,
        changes=planned.changes,
        coverage=Coverage.TARGETED if partial_plan else Coverage.WHOLE,
        deposed=planned.deposed,
        forgets_deposed=frozenset(planned.forgets_deposed),
        providers=planned.providers,
        drift=drift.changes,
        invocations=invocations,
        contents=contents,
        config=config,
        engine=engine,
        lineage=header[2].decode() if header else contents.prior().lineage,
        serial=int(header[1]) if header else contents.prior().serial,
        workspace=message.backend.workspace or message.state_store.workspace or None,
        backend=message.backend.type,
        targets=(
            *(f"-target={address}" for address in message.targets),
            *(f"-exclude={address}" for address in message.excludes),
        ),
        destroys=message.mode == _DESTROY,
        only_refreshes=only_refreshes,
        reads=frozenset(planned.reads),
        outputs=outputs - {NOTE},
        removes_note=NOTE in outputs,
        saves_a_refresh=only_refreshes and bool(message.resource_drift or message.terraform_applyable),
        variables=variables,
        has_ephemeral_variables=bool(message.terraform_apply_time_variables)
        or any(variable_name[:1].strip() for variable_name in message.tofu_ephemeral_variables),
        made_at=made_at,
    )
    return plan, bool(message.errored)


def seconds_of(text: str) -> int:
    """A plan's RFC 3339 timestamp, as seconds since 1970."""
    moment = Timestamp()
    moment.FromJsonString(text)
    return moment.seconds


class _Changes:
    """A plan's list of changes, split into those of current objects, of deposed objects and of data sources."""

    def __init__(self, name: str, entries: Iterable[bytes]) -> None:
        self.changes: dict[Address, Change] = {}
        self.deposed: dict[Address, frozenset[str]] = {}
        self.forgets_deposed: list[Address] = []
        self.reads: list[Address] = []
        self.providers: dict[Address, str] = {}
        self.sensitive_values: list[_SensitiveValue] = []
        self._name, self._provider_names = name, dict[str, str]()
        for entry in map(ChangeMessage.FromString, entries):
            self._add(entry)

    def _add(self, entry: Any) -> None:
        address, body = parse_address(entry.address), entry.change
        action = _ACTIONS.get(body.action, Action.UNRECOGNISED)
        packed = [value.msgpack for value in body.values] or [b""]
        before = b"" if action is Action.CREATE else packed[0]
        after = b"" if action in REMOVING else packed[-1]
        # Thousands of instances name the same provider, so they share one copy of the string.
        self.providers[address] = self._provider_names.setdefault(provider := entry.provider, provider)
        if body.before_sensitive or body.after_sensitive:
            self.sensitive_values.append(_SensitiveValue(before, tuple(map(_path, body.before_sensitive))))
            self.sensitive_values.append(_SensitiveValue(after, tuple(map(_path, body.after_sensitive))))
        if address.mode != "managed":
            self.reads += [address] if address.mode == "data" and action is not Action.NO_OP else []
        elif entry.deposed_key:
            self.deposed[address] = self.deposed.get(address, frozenset()) | {entry.deposed_key}
            self.forgets_deposed += [address] if action is Action.FORGET else []
        else:
            old, previous = _id_decoder.decode(before) if before else None, entry.previous_address
            self.changes[address] = Change(
                action,
                _REASONS.get(entry.reason, Reason.OTHER),
                id_text(old.id) if old else None,
                parse_address(previous) if previous and previous != entry.address else None,
                () if action is Action.NO_OP else tuple(map(_path, entry.required_replace)),
                _Values(self._name, before, after),
                bool(importing := body.importing),
                import_target_of(importing[0].id, _decode(importing[0].identity.msgpack)) if importing else None,
            )


def _invocation(entry: Any) -> Invocation:
    action, trigger = parse_action(entry.address), entry.trigger
    if not trigger.resource:
        return Invocation(action, None, Event.INVOKE)
    resource, event = parse_address(trigger.resource), _EVENTS.get(trigger.event)
    return Invocation(action, resource, event, (trigger.block, trigger.index))


def _decode(packed: bytes) -> Any:
    return _value_decoder.decode(packed) if packed else None


def _typed(value: Any, kind: Any = "dynamic") -> Any:
    """A variable's value without its type wrappers, and with its numbers as numbers.

    The engines write a number that no float holds exactly, such as 0.1, as a string. Only the type tells it from text.
    """
    match kind, value:
        case "dynamic", [bytes(spelling), inner]:
            return _typed(inner, msgspec.json.decode(spelling))
        case "number", str():
            return Decimal(value)
        case ["list" | "set", element], list():
            return [_typed(member, element) for member in value]
        case ["tuple", list(elements)], list():
            return list(map(_typed, value, elements))
        case ["map", element], dict():
            return {key: _typed(member, element) for key, member in value.items()}
        case ["object", dict(attributes), *_], dict():
            return {key: _typed(member, attributes.get(key)) for key, member in value.items()}
    return value


class _Values(Struct, frozen=True):
    """A change's old and new values, still as msgpack."""

    source: str
    before: bytes
    after: bytes

    def decode(self) -> Details:
        with decoding(self.source, "the saved plan"):
            return details_of(_decode(self.before), _decode(self.after))


def _path(path: Any) -> AttributePath:
    steps = (step.attribute or plain(_decode(step.key.msgpack)) for step in path.steps)
    return tuple(step if isinstance(step, int) else str(step) for step in steps)


class _Contents:
    """The prior state and the sensitive values, each decoded only when asked for."""

    def __init__(self, archive: _Archive, sensitive_values: list[_SensitiveValue]) -> None:
        self._archive, self._sensitive_values = archive, sensitive_values
        self._prior: State | None = None

    def prior(self) -> State:
        self._prior = self._prior or read_raw_state(self._archive.name, self._archive.read("tfstate"))
        return self._prior

    def secrets(self) -> Iterator[Any]:
        with decoding(self._archive.name, "the saved plan"):
            for value in self._sensitive_values:
                yield from secrets_at(_decode(value.packed), value.sensitive)


def _engine_name(archive: _Archive, message: Any) -> str:
    """The engine that made the plan, or empty if that cannot be told.

    No field names the engine. The header of the embedded lock file does, and only Terraform sets `applyable`.
    """
    lock = archive.read(".terraform.lock.hcl", 200) if ".terraform.lock.hcl" in archive.sizes else b""
    if b'"tofu init"' in lock:
        return TOFU
    return TERRAFORM if b'"terraform init"' in lock or message.terraform_applyable else ""


def _message_classes(*names: str) -> list[Any]:
    """Protobuf classes for these messages, built from `_MESSAGES` so that no generated code is needed."""
    file = descriptor_pb2.FileDescriptorProto(name="tfmend.proto", package="tfmend", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, (number, spelling) in fields.items():
            type_ = spelling.lstrip("*")
            label = _Field.LABEL_REPEATED if spelling.startswith("*") else _Field.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            field.type = _SCALARS.get(type_, _Field.TYPE_MESSAGE)
            if type_ not in _SCALARS:
                field.type_name = f".tfmend.{type_}"
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(f"tfmend.{name}")) for name in names]


PlanMessage, ChangeMessage = _message_classes("Plan", "ResourceChange")
