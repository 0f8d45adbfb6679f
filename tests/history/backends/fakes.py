"""A loopback server for the backends' fakes, and what their tests share."""

import json
import threading
import traceback
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tfmend.errors import TfmendError
from tfmend.history.backends.choose import backend_source

SECRET = "hunter2hunter2hunter2xyz"  # also valid as base64


class Request(NamedTuple):
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes


class Server(ThreadingHTTPServer):
    """`answer` maps a request to a status, a body and perhaps headers. `interrupt` gets the first say."""

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answer, self.requests, self.interrupt = answer, [], lambda request: None
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def always(self, *answer):
        self.interrupt = lambda request: answer

    def once(self, *answer):
        answers = [answer]
        self.interrupt = lambda request: answers.pop() if answers else None

    def close(self):
        self.shutdown()
        self.server_close()

    @property
    def methods(self):
        return {each.method for each in self.requests}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, sent)
        self.server.requests.append(request)
        status, body, *headers = self.server.interrupt(request) or self.server.answer(request)
        defaults = {}
        if not isinstance(body, bytes):
            body, defaults = json.dumps(body).encode(), {"Content-Type": "application/json"}
        self.send_response(status)
        for name, value in (defaults | {"Content-Length": len(body)} | dict(*headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_DELETE = do_HEAD = do_GET

    def log_message(self, *args):
        pass


def state(serial):
    return json.dumps({"version": 4, "serial": serial, "lineage": "one", "resources": []}).encode()


def initialised(folder, backend, config, workspace="default"):
    (folder / ".terraform").mkdir(exist_ok=True)
    record = {"version": 3, "backend": {"type": backend, "config": config}}
    (folder / ".terraform" / "terraform.tfstate").write_text(json.dumps(record))
    return backend_source(folder, workspace)


def serials(source):
    return [json.loads(data)["serial"] for each in source.versions() if (data := source.read(each))]


def refusal(action, *args, kind=TfmendError):
    """The message and the next step, once the whole traceback is seen to hold no secret."""
    with pytest.raises(TfmendError) as raised:
        action(*args)
    error = raised.value
    assert type(error) is kind
    assert SECRET not in "".join(traceback.format_exception(error)) + error.next_step
    return f"{error}. {error.next_step}"
