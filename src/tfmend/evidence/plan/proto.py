"""The few messages of the engines' plan schema that tfmend reads. Other fields are ignored."""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {"int": _Field.TYPE_UINT64, "text": _Field.TYPE_STRING, "bytes": _Field.TYPE_BYTES}

# message: {field: (number, type)}; a star marks a repeated field.
_MESSAGES = {
    "Value": {"msgpack": (1, "bytes")},
    "Variable": {"name": (1, "text"), "value": (2, "Value")},
    "Step": {"attribute": (1, "text"), "key": (2, "Value")},
    "Path": {"steps": (1, "*Step")},
    "Change": {
        "action": (1, "int"),
        "values": (2, "*Value"),
        "before_sensitive": (3, "*Path"),
        "after_sensitive": (4, "*Path"),
        "importing": (5, "*bytes"),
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
        "tofu_ephemeral_variables": (22, "*bytes"),  # Terraform keeps messages here, which start with a newline
        "terraform_applyable": (25, "int"),
        "deferred_changes": (27, "*bytes"),
        "terraform_apply_time_variables": (28, "*bytes"),
        "state_store": (29, "StateStore"),
        "invocations": (30, "*Invocation"),
    },
}


def _classes(*names: str) -> list[Any]:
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


PlanMessage, ChangeMessage = _classes("Plan", "ResourceChange")
