"""AWS on loopback: moto, behind a proxy that can refuse one kind of call."""

import http.client
import json
import shutil
import socket
import subprocess
import threading
import time
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from recording.recorder import Recorder, RecordingError


@dataclass(frozen=True)
class Refusal:
    method: str
    call: str  # a piece of the path, the X-Amz-Target header or the body, whichever names the operation
    status: int
    code: str
    message: str
    xml: bool = False

    def reply(self) -> tuple[int, dict[str, str], bytes]:
        request_id = str(uuid.uuid4())
        if self.xml:
            error = f"<Error><Code>{self.code}</Code><Message>{self.message}</Message></Error>"
            body = f"<ErrorResponse>{error}<RequestId>{request_id}</RequestId></ErrorResponse>"
        else:
            body = json.dumps({"__type": self.code, "message": self.message})
        return self.status, {"X-Amzn-ErrorType": self.code, "X-Amzn-RequestId": request_id}, body.encode()


class Proxy(ThreadingHTTPServer):
    refusal: Refusal | None = None

    def __init__(self, moto_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.moto_port = moto_port


class _Handler(BaseHTTPRequestHandler):
    def _serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.path} {self.headers.get('X-Amz-Target')} {body.decode(errors='replace')}"
        refusal = self.server.refusal
        refused = refusal and refusal.method == self.command and refusal.call in request
        status, headers, reply = refusal.reply() if refused else self._forward(body)
        self.send_response_only(status)
        for name, value in headers.items():
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _forward(self, body: bytes) -> tuple[int, dict[str, str], bytes]:
        moto = http.client.HTTPConnection("127.0.0.1", self.server.moto_port)
        try:
            moto.request(self.command, self.path, body, dict(self.headers))
            response = moto.getresponse()
            return response.status, dict(response.getheaders()), response.read()
        finally:
            moto.close()


def start_aws(recorder: Recorder) -> Proxy:
    """Point the recorder's engine at an empty account, which lasts as long as the recording."""
    if not recorder.tools.plugins or not shutil.which(recorder.tools.moto):
        raise RecordingError("this incident needs --plugins, and moto_server on PATH or in --moto")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    argv = [recorder.tools.moto, "--host", "127.0.0.1", "--port", str(port)]
    moto = subprocess.Popen(argv, env=recorder.env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    recorder.cleanup.enter_context(moto)
    recorder.cleanup.callback(moto.terminate)
    _wait_for(moto, port)

    proxy = recorder.cleanup.enter_context(Proxy(port))
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    recorder.cleanup.callback(proxy.shutdown)
    recorder.env |= {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{proxy.server_port}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
    }
    return proxy


def _wait_for(moto: subprocess.Popen, port: int) -> None:
    deadline = time.monotonic() + 60
    while moto.poll() is None and time.monotonic() < deadline:
        try:
            socket.create_connection(("127.0.0.1", port)).close()
        except ConnectionRefusedError:
            time.sleep(0.2)
        else:
            return
    raise RecordingError("moto did not start")
