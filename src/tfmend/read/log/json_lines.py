"""Reading the engines' -json output, one message a line. The private structs mirror the parts that tfmend uses."""

import msgspec

from tfmend.read.actions import Call, Event, Invocation, Outcome, event_named
from tfmend.read.address import parse_action, parse_address
from tfmend.read.config.resource_block import Location
from tfmend.read.engines import TERRAFORM, TOFU, EngineVersion
from tfmend.read.log.builder import RunBuilder
from tfmend.read.log.missing_lines import Counts
from tfmend.read.log.run import Diagnostic, Verb
from tfmend.read.plan.plan import Action, Change, Reason
from tfmend.read.values import legible_id

_VERBS = {verb.value: verb for verb in Verb}
_ACTIONS = {
    **dict.fromkeys(("noop", "move", "import", "read"), Action.NO_OP),
    "create": Action.CREATE,
    "update": Action.UPDATE,
    "replace": Action.REPLACE,
    "delete": Action.DELETE,
    "remove": Action.FORGET,
}
_REASONS = {
    "tainted": Reason.TAINTED,
    "requested": Reason.REQUESTED,
    "cannot_update": Reason.CANNOT_UPDATE,
    "replace_triggered_by": Reason.TRIGGERED,
}
_OUTCOMES = {"action_start": Outcome.BEGAN, "action_errored": Outcome.FAILED, "action_complete": Outcome.COMPLETE}


class _Resource(msgspec.Struct, gc=False):
    addr: str


class _Lifecycle(msgspec.Struct):
    resource: _Resource
    trigger_event: str = ""


class _ActionTrigger(msgspec.Struct):
    triggering_resource: _Resource
    triggering_event: str = ""
    action_trigger_block_index: int = 0
    actions_list_index: int = 0


class _Invocation(msgspec.Struct):
    action_addr: _Resource
    lifecycle_trigger: _ActionTrigger | None = None


class _Subject(msgspec.Struct, gc=False):
    """A message's `hook` or `change`. Its `action` is a verb for a resource, and an address for an `action` block."""

    resource: _Resource | None = None
    previous_resource: _Resource | None = None
    action: str | _Resource | None = None
    lifecycle: _Lifecycle | None = None
    reason: str = ""
    importing: object = None
    output: str = ""
    id_key: str = ""
    id_value: str | None = None
    elapsed_seconds: float | None = None


class _Position(msgspec.Struct):
    line: int


class _Range(msgspec.Struct):
    filename: str
    start: _Position


class _Diagnostic(msgspec.Struct):
    severity: str
    summary: str
    detail: str = ""
    address: str = ""
    range: _Range | None = None


class _Summary(msgspec.Struct):
    operation: str
    add: int = 0
    change: int = 0
    remove: int = 0
    action_invocation: int = 0


class _Message(msgspec.Struct, gc=False):
    type: str = ""
    text: str = msgspec.field(name="@message", default="")
    terraform: str = ""
    tofu: str = ""
    hook: _Subject | None = None
    change: _Subject | None = None
    invocation: _Invocation | None = None
    changes: _Summary | None = None
    diagnostic: _Diagnostic | None = None


_decoder = msgspec.json.Decoder(_Message)


def read_message(line: str, builder: RunBuilder) -> None:
    """Report one message to the builder. Raises ValueError for a line that is cut or damaged."""
    message = _decoder.decode(line)
    if message.type == "version":
        builder.new_run()
        builder.stream_began = True
        builder.engine = EngineVersion(TOFU if message.tofu else TERRAFORM, message.tofu or message.terraform)
    elif message.hook and message.hook.resource:
        _hook(message.type, message.hook, message.hook.resource, builder)
    elif message.type == "planned_change" and message.change and message.change.resource:
        _planned(message.change, message.change.resource, builder)
    elif message.hook and isinstance(message.hook.action, _Resource):
        _call(message.type, message.hook.action, message.hook.lifecycle, builder)
    elif message.invocation:
        builder.planning().invocations.append(_invocation(message.invocation))
    elif message.changes:
        _summary(message.changes, builder)
    elif message.diagnostic:
        _diagnostic(message.diagnostic, builder)
    elif message.text.lstrip().startswith(("Interrupt received", "Two interrupts")):
        builder.run.interrupts += 1
    elif message.type != "outputs":
        builder.run.unrecognised.append(line)
    builder.run.is_json = True
    builder.run.starts_midway |= not builder.stream_began


def _summary(summary: _Summary, builder: RunBuilder) -> None:
    counts = Counts(summary.add, summary.change, summary.remove, summary.action_invocation)
    if summary.operation == "plan":
        builder.plan_ended(counts)
    else:
        builder.completed(counts, destroy_mode=summary.operation == "destroy")


def _planned(change: _Subject, resource: _Resource, builder: RunBuilder) -> None:
    action = _ACTIONS.get(str(change.action), Action.UNRECOGNISED)
    reason = _REASONS.get(change.reason, Reason.OTHER)
    if action is Action.NO_OP and reason is not Reason.OTHER:
        action = Action.REPLACE  # how OpenTofu reports forget-then-create
    moved_from = parse_address(change.previous_resource.addr) if change.previous_resource else None
    planned = Change(action, reason, None, moved_from, imports=change.importing is not None)
    builder.planned(parse_address(resource.addr), planned, has_reason=bool(change.reason))


def _hook(kind: str, hook: _Subject, resource: _Resource, builder: RunBuilder) -> None:
    address = parse_address(resource.addr)
    id_ = legible_id(hook.id_value) if hook.id_key == "id" else None
    if address.mode != "managed":
        return
    if kind == "refresh_start":
        builder.refreshing_unmarked(address, id_)
    elif kind == "provision_start":
        builder.provisioning(address)
    elif kind == "provision_progress":
        builder.provisioner_said(address, hook.output)
    elif verb := _VERBS.get(str(hook.action)):
        if kind == "apply_start":
            builder.started(address, verb, id_)
        elif kind in ("apply_progress", "apply_errored", "apply_complete"):
            seconds = None if hook.elapsed_seconds is None else int(hook.elapsed_seconds)
            builder.advanced(address, verb, seconds, kind == "apply_complete", id_)


def _invocation(planned: _Invocation) -> Invocation:
    action, trigger = parse_action(planned.action_addr.addr), planned.lifecycle_trigger
    if trigger is None:
        return Invocation(action, None, Event.INVOKE)
    resource, event = parse_address(trigger.triggering_resource.addr), event_named(trigger.triggering_event)
    return Invocation(action, resource, event, (trigger.action_trigger_block_index, trigger.actions_list_index))


def _call(kind: str, action: _Resource, lifecycle: _Lifecycle | None, builder: RunBuilder) -> None:
    if outcome := _OUTCOMES.get(kind):
        trigger = parse_address(lifecycle.resource.addr) if lifecycle else None
        event = event_named(lifecycle.trigger_event) if lifecycle else Event.INVOKE
        builder.called(Call(parse_action(action.addr), trigger, event, outcome))


def _diagnostic(diagnostic: _Diagnostic, builder: RunBuilder) -> None:
    if diagnostic.severity != "error":
        builder.warning(diagnostic.summary)
        return
    try:
        address = parse_address(diagnostic.address)
    # The error has no address, or has the address of a provider.
    except ValueError:
        address = None
    location = Location(diagnostic.range.filename, diagnostic.range.start.line) if diagnostic.range else None
    builder.error(
        Diagnostic(" ".join(diagnostic.summary.split()), " ".join(diagnostic.detail.split()), address, location)
    )
