"""Reading what a provider can tell about objects outside the state: its schemas, and the results of a query.

A resource's identity is the set of attributes that name one real object, such as the `name` and `role` of an
aws_iam_role_policy. An `import` block can take an identity in place of an id.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

Attributes = Mapping[str, bool]
"""The names of some attributes, each with whether it is required."""


class Schemas(NamedTuple):
    """What `providers schema -json` says of each resource type. An older engine or provider says neither."""

    identities: Mapping[str, Attributes]
    list_filters: Mapping[str, Attributes]
    """For each type that the provider can list, the arguments of a `list` block's `config`, such as the region."""


class Listed(msgspec.Struct):
    """One object that `terraform query` found. Its values can hold secrets, so they are never printed or saved."""

    address: str
    """The `list` block that found it."""
    identity: dict[str, Any] = {}
    resource_object: dict[str, Any] = {}


class _Attribute(msgspec.Struct):
    required: bool = False
    required_for_import: bool = False


class _Block(msgspec.Struct):
    attributes: dict[str, _Attribute] = {}


class _ListSchema(msgspec.Struct):
    block: _Block = msgspec.field(default_factory=_Block)


class _Provider(msgspec.Struct):
    resource_identity_schemas: dict[str, _Block] = {}
    list_resource_schemas: dict[str, _ListSchema] = {}


class _Providers(msgspec.Struct):
    provider_schemas: dict[str, _Provider] = {}


class _About(msgspec.Struct):
    address: str = ""


class _Event(msgspec.Struct):
    list_resource_found: Listed | None = None
    list_complete: _About | None = None
    diagnostic: _About | None = None


def read_schemas(data: bytes) -> Schemas:
    """The schemas in the output of `providers schema -json`. Empty if that command failed."""
    identities, list_filters = dict[str, Attributes](), dict[str, Attributes]()
    with suppress(msgspec.DecodeError):
        for provider in msgspec.json.decode(data, type=_Providers).provider_schemas.values():
            for type_, identity in provider.resource_identity_schemas.items():
                identities[type_] = {name: item.required_for_import for name, item in identity.attributes.items()}
            for type_, listing in provider.list_resource_schemas.items():
                list_filters[type_] = {name: item.required for name, item in listing.block.attributes.items()}
    return Schemas(identities, list_filters)


def read_query(data: bytes) -> dict[str, list[Listed]]:
    """The objects that each `list` block found, from the output of `terraform query -json`.

    A block is left out unless it ended with no error or warning, since a part of a list cannot show that an object is
    not there.
    """
    found, complete, troubled = dict[str, list[Listed]](), set[str](), set[str]()
    for line in data.splitlines():
        with suppress(msgspec.DecodeError):  # a wrapper may add lines of its own
            event = msgspec.json.decode(line, type=_Event)
            if event.list_resource_found:
                found.setdefault(event.list_resource_found.address, []).append(event.list_resource_found)
            complete.update([event.list_complete.address] if event.list_complete else ())
            troubled.update([event.diagnostic.address] if event.diagnostic else ())
    return {address: found.get(address, []) for address in complete - troubled}
