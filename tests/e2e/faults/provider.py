"""The `faulty` provider: the plugin protocol in front of a Cloud, served from this process.

faulty_vm        a new random `id` at each create, and a `revision` that changes at each update
faulty_bucket    `id` is the name, so a replacement leaves no trace in state
faulty_password  `id` is always "none", and only the sensitive `result` tells one object from another

`name` and `zone` force a new object. `size`, `link`, `skip_destroy` and the sensitive `secret` change in place.

If the cloud `rewrites_tier`, it saves another `tier` than was planned: in upper case, and "STANDARD" for null. No later
plan shows that as a change. The AWS provider does the like with a DynamoDB table's `table_class`.

With `untidy`, it has a real provider's habits too. A refresh turns the null `tags` into an empty map, also in `disk`,
and fills in an unset `mode`. `tags_all` takes up the provider's `default_tag`.
"""

import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
import msgpack
from tf.gen import tfplugin_pb2 as pb
from tf.gen import tfplugin_pb2_grpc as rpc

from tests.e2e.faults.cloud import Cloud, Values, handle

REQUIRED_PROVIDERS = """terraform {
  required_providers {
    faulty = { source = "tfmend/faulty" }
  }
}
"""
_COMPUTED = {"faulty_vm": ("id", "revision"), "faulty_bucket": ("id",), "faulty_password": ("id", "result")}
_UNKNOWN = msgpack.ExtType(0, b"\0")


@contextmanager
def serve(cloud: Cloud, untidy: bool = False) -> Iterator[dict[str, str]]:
    """Yield the environment variables that attach either engine to the provider."""
    server = grpc.server(ThreadPoolExecutor(16))  # above the engine's parallelism, so that Stop always gets through
    rpc.add_ProviderServicer_to_server((_UntidyProvider if untidy else _Provider)(cloud), server)
    address = {"Network": "tcp", "String": f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"}
    plugin = {"Protocol": "grpc", "ProtocolVersion": 6, "Pid": os.getpid(), "Test": True, "Addr": address}
    sources = (f"registry.{host}/tfmend/faulty" for host in ("terraform.io", "opentofu.org"))
    server.start()
    try:
        yield {"TF_REATTACH_PROVIDERS": json.dumps(dict.fromkeys(sources, plugin))}
    finally:
        server.stop(None).wait()


def _schema(computed: tuple[str, ...]) -> pb.Schema:
    attribute, string = pb.Schema.Attribute, b'"string"'
    attributes = [
        attribute(name="name", type=string, required=True),
        attribute(name="secret", type=string, optional=True, sensitive=True),
        attribute(name="skip_destroy", type=b'"bool"', optional=True),
        *(attribute(name=name, type=string, optional=True) for name in ("zone", "size", "link", "tier")),
        *(attribute(name=name, type=string, computed=True, sensitive=name == "result") for name in computed),
    ]
    return pb.Schema(block=pb.Schema.Block(attributes=attributes))


def _decode(value: pb.DynamicValue) -> Values | None:
    return msgpack.unpackb(value.msgpack)


def _encode(values: Values | None) -> pb.DynamicValue:
    return pb.DynamicValue(msgpack=msgpack.packb(values))


class _Provider(rpc.ProviderServicer):
    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud

    def GetProviderSchema(self, request, context):
        schemas = {name: _schema(computed) for name, computed in _COMPUTED.items()}
        settings = pb.Schema.Block(attributes=[pb.Schema.Attribute(name="account", type=b'"string"', optional=True)])
        return pb.GetProviderSchema.Response(provider=pb.Schema(block=settings), resource_schemas=schemas)

    def ValidateProviderConfig(self, request, context):
        return pb.ValidateProviderConfig.Response()

    def ValidateResourceConfig(self, request, context):
        return pb.ValidateResourceConfig.Response()

    def ConfigureProvider(self, request, context):
        self.cloud.account = _decode(request.config)["account"]
        self.cloud.before_a_run()
        return pb.ConfigureProvider.Response()

    def UpgradeResourceState(self, request, context):
        return pb.UpgradeResourceState.Response(upgraded_state=_encode(json.loads(request.raw_state.json)))

    def ReadResource(self, request, context):
        current = _decode(request.current_state)
        found = self.cloud.objects.get(handle(current))
        found = found and found | {name: current[name] for name in self.cloud.unreadable}
        return pb.ReadResource.Response(new_state=_encode(found), private=request.private)

    def ImportResourceState(self, request, context):
        found = pb.ImportResourceState.ImportedResource(
            type_name=request.type_name, state=_encode(self.cloud.objects[request.id])
        )
        return pb.ImportResourceState.Response(imported_resources=[found])

    def PlanResourceChange(self, request, context):
        prior, planned = _decode(request.prior_state), _decode(request.proposed_new_state)
        forced = []
        if prior and planned and self.cloud.tier_as_saved(planned["tier"]) == prior["tier"]:
            planned["tier"] = prior["tier"]
        if prior is None:
            planned |= dict.fromkeys(_COMPUTED[request.type_name], _UNKNOWN)
        elif planned and planned != prior:
            forced = [name for name in ("name", "zone") if planned[name] != prior[name]]
            if "revision" in planned:
                planned["revision"] = _UNKNOWN
        paths = [pb.AttributePath(steps=[pb.AttributePath.Step(attribute_name=name)]) for name in forced]
        return pb.PlanResourceChange.Response(
            planned_state=_encode(planned),
            planned_private=request.prior_private,
            requires_replace=paths,
            legacy_type_system=self.cloud.rewrites_tier,
        )

    def ApplyResourceChange(self, request, context):
        new, error = self.cloud.apply(_decode(request.prior_state), _decode(request.planned_state), context.is_active)
        diagnostics = [pb.Diagnostic(severity=pb.Diagnostic.ERROR, summary=error)] if error else []
        # The flag is how a provider on the older SDK gets the engine to accept other values than it planned. That SDK
        # also stores private data with every object.
        is_older_sdk = self.cloud.rewrites_tier
        return pb.ApplyResourceChange.Response(
            new_state=_encode(new),
            diagnostics=diagnostics,
            legacy_type_system=is_older_sdk,
            private=b"null" * is_older_sdk,
        )

    def StopProvider(self, request, context):
        self.cloud.stop_requested.set()
        return pb.StopProvider.Response()


class _UntidyProvider(_Provider):
    def GetProviderSchema(self, request, context):
        response, attribute, tags = (
            super().GetProviderSchema(request, context),
            pb.Schema.Attribute,
            b'["map","string"]',
        )
        response.provider.block.attributes.append(attribute(name="default_tag", type=b'"string"', optional=True))
        for schema in response.resource_schemas.values():
            schema.block.attributes.extend(
                [
                    attribute(name="tags", type=tags, optional=True),
                    attribute(name="tags_all", type=tags, computed=True),
                    attribute(name="mode", type=b'"string"', optional=True, computed=True),
                    attribute(
                        name="disk", type=b'["list",["object",{"size":"string","tags":%s}]]' % tags, optional=True
                    ),
                ]
            )
        return response

    def ConfigureProvider(self, request, context):
        self.default_tag = _decode(request.config)["default_tag"]
        return pb.ConfigureProvider.Response()

    def ReadResource(self, request, context):
        found = _decode(super().ReadResource(request, context).new_state)
        return pb.ReadResource.Response(new_state=_encode(found and _as_read(found)), private=request.private)

    def PlanResourceChange(self, request, context):
        if planned := _decode(request.proposed_new_state):
            planned["tags_all"] = {"owner": self.default_tag}
            is_new = _decode(request.prior_state) is None
            request.proposed_new_state.CopyFrom(_encode(planned if is_new else _as_read(planned)))
        response = super().PlanResourceChange(request, context)
        response.legacy_type_system = True  # or the engine would hold the plan to the configuration's nulls
        return response


def _as_read(values: Values) -> Values:
    disks = [each | {"tags": each["tags"] or {}} for each in values["disk"]]
    return values | {"tags": values["tags"] or {}, "mode": values["mode"] or "standard", "disk": disks}
