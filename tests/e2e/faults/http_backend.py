"""A loopback server for `backend "http" {}` that can refuse writes or hold a lock."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

FOREIGN_LOCK = {
    "ID": "6f1c2a9e-4b7d-4e0a-9c53-2d8e7a41b0f6",
    "Operation": "OperationTypeApply",
    "Info": "",
    "Who": "deploy@ci-runner-7",
    "Version": "1.15.5",
    "Created": "2026-01-15T09:30:00Z",
    "Path": "",
}


class HttpBackend:
    """Use as a context manager and add `env` to the engine's environment. Set the attributes at any time."""

    def __init__(self, keeps_history: bool = False) -> None:
        """With `keeps_history` it has GitLab's routes, which give each past version."""
        self.state = b""
        self.versions: list[bytes] = []
        self.lock: dict[str, str] | None = None
        self.refuse_writes = False
        self._is_closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.backend = self
        path = "api/v4/projects/1/terraform/state/app" if keeps_history else "state"
        self.url = f"http://127.0.0.1:{self._server.server_port}/{path}"
        self.asked_for: list[int] = []
        self.history_status, self.history_delay = 200, 0.0
        self.env = dict.fromkeys(("TF_HTTP_ADDRESS", "TF_HTTP_LOCK_ADDRESS", "TF_HTTP_UNLOCK_ADDRESS"), self.url)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed.set()
        self._server.shutdown()
        self._server.server_close()

    def hold_lock(self) -> str:
        """Lock the state as another run would, and return the lock's id."""
        self.lock = dict(FOREIGN_LOCK)
        return self.lock["ID"]

    def version(self, serial: int) -> tuple[int, bytes]:
        self.asked_for.append(serial)
        self._is_closed.wait(self.history_delay)
        found = next((each for each in reversed(self.versions) if json.loads(each)["serial"] == serial), b"")
        return self.history_status if found else 404, found

    def answer(self, method: str, body: bytes) -> tuple[int, bytes]:
        match method:
            case "GET":
                return (200 if self.state else 404), self.state
            case "POST" if self.refuse_writes:
                return 403, b""  # the engine would retry a 5xx
            case "POST":
                self.state = body
                self.versions.append(body)
            case "LOCK" if self.lock:
                return 423, json.dumps(self.lock).encode()
            case "LOCK":
                self.lock = json.loads(body)
            case "UNLOCK":
                self.lock = None
        return 200, b""


class _Handler(BaseHTTPRequestHandler):
    def _serve(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        backend, serial = self.server.backend, self.path.partition("/versions/")[2]
        status, reply = backend.version(int(serial)) if serial else backend.answer(self.command, body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_LOCK = do_UNLOCK = _serve

    def log_message(self, *_: object) -> None:
        pass
