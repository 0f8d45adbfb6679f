"""One process of the real AWS provider, to which every engine command of a seed attaches.

The provider takes seconds to give its schema, and to check all of that schema whenever its block is validated. So the
engine talks to a relay, which remembers those answers and cuts the schema down to the types that the root uses. Every
call that configures, reads, lists, plans or applies passes through byte for byte.
"""

import json
import re
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

_SERVICE = "/tfplugin5.Provider/"
_SAME_EVERY_TIME = ("GetSchema", "GetResourceIdentitySchemas", "PrepareProviderConfig")
_MAPS_BY_TYPE = {"GetSchema": (2, 3, 9), "GetResourceIdentitySchemas": (1,)}
"""The numbers, in protocol 5, of the fields with the schemas of resources, data sources, lists and identities."""
_ANY_SIZE = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
_LOGS = ("TF_LOG", "TF_LOG_SDK", "TF_LOG_PROVIDER_AWS")
_remembered: dict[tuple, bytes] = {}
_remembering = threading.Lock()


def find_provider(engine: str) -> Path | None:
    """conda-forge's build, which lies beside the engine."""
    prefix = Path(shutil.which(engine) or engine).resolve().parent.parent
    return next(prefix.glob("plugins/*/hashicorp/aws/*/*/terraform-provider-aws*"), None)


@contextmanager
def serve(program: Path, env: dict[str, str], types: frozenset[str]) -> Iterator[dict[str, str]]:
    """Yield the environment variables that attach either engine. `env` is the provider's whole environment."""
    with (
        _started(program, env) as plugin,
        grpc.insecure_channel(f"unix:{plugin['Addr']['String']}", _ANY_SIZE) as channel,
    ):
        server = grpc.server(ThreadPoolExecutor(16), [_Relay(program, channel, types)])
        address = {"Network": "tcp", "String": f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"}
        sources = (f"registry.{host}/hashicorp/aws" for host in ("terraform.io", "opentofu.org"))
        server.start()
        try:
            yield {"TF_REATTACH_PROVIDERS": json.dumps(dict.fromkeys(sources, plugin | {"Addr": address}))}
        finally:
            server.stop(None).wait()


@contextmanager
def _started(program: Path, env: dict[str, str]) -> Iterator[dict]:
    """Yield what the provider prints about how to reach it."""
    with (
        tempfile.TemporaryDirectory() as socket_folder,
        subprocess.Popen(
            [program, "-debug"],
            env=env | dict.fromkeys(_LOGS, "off") | {"TMPDIR": socket_folder},
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            encoding="utf-8",
        ) as process,
    ):
        try:
            printed = next(filter(None, map(re.compile("TF_REATTACH_PROVIDERS='(.+)'").search, process.stdout)), None)
            if not printed:
                raise RuntimeError(f"{program} ended without saying where it listens")
            (plugin,) = json.loads(printed[1]).values()
            yield plugin
        finally:
            process.kill()


class _Relay(grpc.GenericRpcHandler):
    def __init__(self, program: Path, provider: grpc.Channel, types: frozenset[str]) -> None:
        self._program, self._provider, self._types = program, provider, types

    def service(self, details: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler | None:
        if not details.method.startswith(_SERVICE):
            return None  # The engine does without the plugin's stream of logs.
        if details.method == f"{_SERVICE}ListResource":
            return grpc.unary_stream_rpc_method_handler(partial(self._stream, details.method))
        return grpc.unary_unary_rpc_method_handler(partial(self._answer, details.method))

    def _answer(self, method: str, request: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            if method.removeprefix(_SERVICE) not in _SAME_EVERY_TIME:
                return self._ask(method, request, context)
            with _remembering:
                key = (self._program, self._types, method, request)
                if key not in _remembered:
                    _remembered[key] = self._ask(method, request, context)
                return _remembered[key]
        except grpc.RpcError as error:
            return context.abort(error.code(), error.details())

    def _stream(self, method: str, request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        try:
            yield from self._provider.unary_stream(method)(request)
        except grpc.RpcError as error:
            context.abort(error.code(), error.details())

    def _ask(self, method: str, request: bytes, context: grpc.ServicerContext) -> bytes:
        call = self._provider.unary_unary(method).future(request)
        context.add_callback(call.cancel)  # The provider outlives a killed engine, but its work must not.
        maps = _MAPS_BY_TYPE.get(method.removeprefix(_SERVICE))
        return _only(self._types, maps, call.result()) if maps else call.result()


def _only(types: frozenset[str], maps: tuple[int, ...], message: bytes) -> bytes:
    """The message, with only these types in these maps. Each of its fields is a message, and so has a length."""
    return b"".join(
        _varint(field.field_number << 3 | field.wire_type) + _varint(len(field.data)) + field.data
        for field in _fields(message)
        if field.field_number not in maps or _fields(field.data)[0].data.decode() in types
    )


def _fields(message: bytes) -> UnknownFieldSet:
    return UnknownFieldSet(Empty.FromString(message))


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
