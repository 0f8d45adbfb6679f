"""Reading a plan from the output of `show -json`. The private structs mirror the parts of it that tfmend uses."""

import hashlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from tfmend.read.actions import Event, Invocation, event_named
from tfmend.read.address import Address, parse_action, parse_address
from tfmend.read.engines import TERRAFORM, TOFU, EngineVersion, engine_of_provider
from tfmend.read.formats import decoding, too_new
from tfmend.read.note import NOTE
from tfmend.read.plan.binary import seconds_of
from tfmend.read.plan.plan import Action, Change, Coverage, Details, Plan, Reason, details_of, import_target_of
from tfmend.read.state import State, json_id, read_shown_state
from tfmend.read.values import UNKNOWN, marked_paths, secrets_at

_NULL = msgspec.Raw(b"null")
_ACTIONS = {
    ("no-op",): Action.NO_OP,
    ("create",): Action.CREATE,
    ("update",): Action.UPDATE,
    ("delete",): Action.DELETE,
    ("forget",): Action.FORGET,
    ("delete", "create"): Action.DESTROY_FIRST,
    ("create", "delete"): Action.CREATE_FIRST,
    ("create", "forget"): Action.CREATE_AND_FORGET,
    ("forget", "create"): Action.FORGET_AND_CREATE,
}
_REASONS = {
    "replace_because_tainted": Reason.TAINTED,
    "replace_by_request": Reason.REQUESTED,
    "replace_because_cannot_update": Reason.CANNOT_UPDATE,
    "replace_by_triggers": Reason.TRIGGERED,
}


class _Importing(msgspec.Struct, gc=False):
    id: str | None = None
    identity: Any = None


class _Body(msgspec.Struct, gc=False):
    actions: tuple[str, ...]
    before: msgspec.Raw = _NULL
    after: msgspec.Raw = _NULL
    after_unknown: msgspec.Raw = _NULL
    before_sensitive: msgspec.Raw = _NULL
    after_sensitive: msgspec.Raw = _NULL
    replace_paths: tuple[tuple[Any, ...], ...] | None = None
    importing: _Importing | None = None


class _Entry(msgspec.Struct, gc=False):
    address: str
    change: _Body
    previous_address: str = ""
    provider_name: str = ""
    deposed: str = ""
    action_reason: str = ""


class _ActionTrigger(msgspec.Struct):
    triggering_resource_address: str
    action_trigger_event: str = ""
    action_trigger_block_index: int = 0
    actions_list_index: int = 0


class _Invocation(msgspec.Struct):
    address: str
    lifecycle_action_trigger: _ActionTrigger | None = None
    config_values: Any = None
    config_sensitive: Any = None


class _Variable(msgspec.Struct):
    value: Any = None
    default: Any = msgspec.UNSET
    sensitive: bool = False


class _Module(msgspec.Struct):
    variables: dict[str, _Variable] = {}


class _Configuration(msgspec.Struct):
    root_module: _Module = msgspec.field(default_factory=_Module)


class _Header(msgspec.Struct):
    format_version: str
    configuration: msgspec.Raw = _NULL


class _Document(msgspec.Struct):
    terraform_version: str = ""
    variables: dict[str, _Variable] | None = None
    resource_changes: list[_Entry] | None = None
    resource_drift: list[msgspec.Raw] | None = None
    output_changes: dict[str, _Body] | None = None
    action_invocations: list[_Invocation] | None = None
    prior_state: msgspec.Raw = msgspec.Raw(b"{}")
    configuration: _Configuration = msgspec.field(default_factory=_Configuration)
    timestamp: str = ""
    errored: bool = False
    applyable: bool | None = None


def read_shown_plan(name: str, data: bytes) -> tuple[Plan, bool]:
    """The plan, and whether the engine marked it as errored. `name` is what messages call the file."""
    with decoding(name, "the plan"):
        header = msgspec.json.decode(data, type=_Header)
        if not header.format_version.startswith("1."):
            raise too_new(name, "plan", header.format_version)
        document = msgspec.json.decode(data, type=_Document)
        changes, deposed = _changes(name, document.resource_changes or [])
        invocations = tuple(map(_invocation, document.action_invocations or ()))
        entries = document.resource_changes or ()
        reads = frozenset(parse_address(entry.address) for entry in entries if entry.change.actions == ("read",))
        forgotten = (entry.address for entry in entries if entry.deposed and entry.change.actions == ("forget",))
        forgets_deposed = frozenset(map(parse_address, forgotten))
        made_at = seconds_of(document.timestamp) if document.timestamp else None
    outputs = frozenset(
        output for output, body in (document.output_changes or {}).items() if body.actions != ("no-op",)
    )
    prior = read_shown_state(name, document.prior_state)
    declared = document.configuration.root_module.variables
    plan = Plan(
        source=name,
        changes=changes,
        coverage=Coverage.WHOLE if _is_whole(document, changes, prior) else Coverage.TARGETED,
        deposed=deposed,
        forgets_deposed=forgets_deposed,
        config_digest=hashlib.sha256(header.configuration).hexdigest(),
        made_at=made_at,
        invocations=invocations,
        contents=_Contents(prior, document),
        engine=_engine(document),
        destroys=_destroys(document),
        reads=reads,
        outputs=outputs - {NOTE},
        removes_note=NOTE in outputs,
        saves_a_refresh=bool(document.resource_drift and not document.resource_changes),
        variables={
            variable: given.value
            for variable, given in (document.variables or {}).items()
            if variable not in declared or given.value != declared[variable].default
        },
    )
    return plan, document.errored


def _is_whole(document: _Document, changes: dict[Address, Change], prior: State) -> bool:
    """Whether the plan covers every instance in the prior state, as an ordinary plan does.

    `show -json` leaves out the targets and the planning mode, so they have to be inferred.
    """
    invokes = any(invocation.lifecycle_action_trigger is None for invocation in document.action_invocations or ())
    return changes.keys() >= prior.objects.keys() and not _destroys(document) and not invokes


def _destroys(document: _Document) -> bool:
    """Whether the plan was made with -destroy, which gives no reason for its deletes. An ordinary plan does."""
    entries = [entry for entry in document.resource_changes or () if not entry.deposed]
    only_deletes = all(entry.change.actions == ("delete",) for entry in entries)
    return only_deletes and not all(entry.action_reason for entry in entries)


def _changes(name: str, entries: list[_Entry]) -> tuple[dict[Address, Change], dict[Address, frozenset[str]]]:
    """The changes of current objects, and the keys of each instance's deposed objects."""
    changes: dict[Address, Change] = {}
    deposed: dict[Address, frozenset[str]] = {}
    for entry in entries:
        address = parse_address(entry.address)
        if address.mode != "managed":
            continue
        if entry.deposed:
            deposed[address] = deposed.get(address, frozenset()) | {entry.deposed}
            continue
        changes[address] = Change(
            _ACTIONS.get(entry.change.actions, Action.UNRECOGNISED),
            _REASONS.get(entry.action_reason, Reason.OTHER),
            json_id(entry.change.before),
            parse_address(entry.previous_address) if entry.previous_address else None,
            entry.change.replace_paths or (),
            _Values(name, entry.change),
            (importing := entry.change.importing) is not None,
            import_target_of(importing.id, importing.identity) if importing else None,
        )
    return changes, deposed


def _invocation(entry: _Invocation) -> Invocation:
    action, trigger = parse_action(entry.address), entry.lifecycle_action_trigger
    if trigger is None:
        return Invocation(action, None, Event.INVOKE)
    resource, event = parse_address(trigger.triggering_resource_address), event_named(trigger.action_trigger_event)
    return Invocation(action, resource, event, (trigger.action_trigger_block_index, trigger.actions_list_index))


class _Values(NamedTuple):
    """A change's old and new values, still as JSON."""

    source: str
    body: _Body

    def decode(self) -> Details:
        body = self.body
        with decoding(self.source, "the plan"):
            after = _with_unknowns(msgspec.json.decode(body.after), msgspec.json.decode(body.after_unknown))
            return details_of(msgspec.json.decode(body.before), after)


class _Contents(NamedTuple):
    """The prior state, and the document to find the sensitive values in."""

    state: State
    document: _Document

    def prior(self) -> State:
        return self.state

    def secrets(self) -> Iterator[Any]:
        document = self.document
        for variable, declared in document.configuration.root_module.variables.items():
            if declared.sensitive and document.variables and variable in document.variables:
                yield document.variables[variable].value
        with decoding(self.state.source, "the plan"):
            for invocation in document.action_invocations or ():
                yield from secrets_at(invocation.config_values, marked_paths(invocation.config_sensitive))
            for entry in document.resource_changes or ():
                body = entry.change
                for value, marks in ((body.before, body.before_sensitive), (body.after, body.after_sensitive)):
                    if b"true" in bytes(marks):
                        yield from secrets_at(msgspec.json.decode(value), marked_paths(msgspec.json.decode(marks)))


def _with_unknowns(value: Any, marks: Any) -> Any:
    """The value with UNKNOWN at each place that `after_unknown` marks."""
    if marks is True:
        return UNKNOWN
    if isinstance(marks, dict) and isinstance(value, dict):
        return {**value, **{key: _with_unknowns(value.get(key), mark) for key, mark in marks.items()}}
    if isinstance(marks, list) and isinstance(value, list) and len(marks) == len(value):
        return list(map(_with_unknowns, value, marks))
    return value


def _engine(document: _Document) -> EngineVersion:
    """The engine that made the plan, which no field names.

    Terraform has printed `applyable` since 1.8 and OpenTofu does not. OpenTofu's first version was 1.6.
    """
    numbers = EngineVersion(version=document.terraform_version).numbers
    name = engine_of_provider(" ".join({entry.provider_name for entry in document.resource_changes or ()}))
    if document.applyable is not None or () < numbers < (1, 6):
        name = name or TERRAFORM
    elif numbers >= (1, 8):
        name = TOFU
    return EngineVersion(name, document.terraform_version)
