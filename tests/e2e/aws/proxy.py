"""A loopback proxy in front of moto. It throttles, denies or drops one call, and records the calls that took effect."""

import json
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote_plus, urlsplit


class Harm(StrEnum):
    THROTTLED = "throttled"
    DENIED = "denied"
    DROPPED = "dropped"  # The connection closes, and moto never sees the call.
    UNANSWERED = "unanswered"  # The call takes effect, and then the connection closes.


@dataclass
class Fault:
    """Hits the next `times` calls that match `pattern`."""

    harm: Harm
    pattern: str
    times: int
    hits: int = 0
    while_it_hangs: Callable[[], None] = lambda: None
    """Runs once the call has had whatever effect it has, and before the caller hears of it."""


class Outage(StrEnum):
    """What happens to every call, for as long as it lasts."""

    CUT_OFF = "cut off"  # The connection closes, and moto never sees the call.
    EXPIRED = "expired"


_THROTTLES = {
    "apigateway": (429, "TooManyRequestsException", "Too Many Requests"),
    "ec2": (503, "RequestLimitExceeded", "Request limit exceeded."),
    "iam": (400, "Throttling", "Rate exceeded"),
    "sns": (400, "Throttling", "Rate exceeded"),
}
_DENIALS = {
    "apigateway": (403, "AccessDeniedException"),
    "ec2": (403, "UnauthorizedOperation"),
    "iam": (403, "AccessDenied"),
    "sns": (403, "AuthorizationError"),
}
_EXPIRIES = {
    "apigateway": (403, "ExpiredTokenException"),
    "ec2": (400, "RequestExpired"),
    "s3": (400, "ExpiredToken"),
    **dict.fromkeys(("iam", "sns", "sts"), (403, "ExpiredToken")),
}
_XML_ERRORS = {
    "ec2": "<Response><Errors><Error><Code>{}</Code><Message>{}</Message></Error></Errors></Response>",
    "s3": "<Error><Code>{}</Code><Message>{}</Message></Error>",
    **dict.fromkeys(
        ("iam", "sns", "sts"), "<ErrorResponse><Error><Code>{}</Code><Message>{}</Message></Error></ErrorResponse>"
    ),
}


class Proxy(ThreadingHTTPServer):
    """A call is one line: its operation, or its method and path, then a space and the request's body."""

    request_queue_size = 64

    def __init__(self, moto: str, account: str) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.moto, self.account = urlsplit(moto).netloc, account
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.fault: Fault | None = None
        self.outage: Outage | None = None
        self.took_effect: list[str] = []
        self._lock = threading.Lock()
        self._calls_under_way, self._last_call_ended = 0, 0.0

    def finish_request(self, request, client_address) -> None:
        with self._lock:
            self._calls_under_way += 1
        try:
            super().finish_request(request, client_address)
        finally:
            with self._lock:
                self._calls_under_way, self._last_call_ended = self._calls_under_way - 1, time.monotonic()

    def wait_until_quiet(self) -> None:
        """A call that a killed job had sent can still take effect. Wait for those, but not for an idle connection."""
        deadline = time.monotonic() + 20
        while (now := time.monotonic()) < deadline and (self._calls_under_way or now < self._last_call_ended + 0.5):
            time.sleep(0.05)

    def fault_for(self, call: str) -> Fault | None:
        with self._lock:
            fault = self.fault
            if not fault or fault.hits == fault.times or not re.match(fault.pattern, call):
                return None
            fault.hits += 1
            return fault


@contextmanager
def proxy_for(moto: str, account: str) -> Iterator[Proxy]:
    """moto's servers in one process share their objects, so each proxy needs an account of its own."""
    with Proxy(moto, account) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: Proxy

    def _handle(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = self._as_line(body.decode())
        fault = None if self.server.outage else self.server.fault_for(call)
        harm, answer = fault and fault.harm, None
        if harm in (None, Harm.UNANSWERED) and not self.server.outage:
            answer = self._ask_moto(body)
            if answer[0] < 300:
                self.server.took_effect.append(call)
        if fault:
            fault.while_it_hangs()
        if answer is None and (harm in (Harm.THROTTLED, Harm.DENIED) or self.server.outage is Outage.EXPIRED):
            answer = self._refusal(harm, call.partition(" ")[0])
        if answer and harm is not Harm.UNANSWERED:
            with suppress(ConnectionError):  # The caller may have been killed.
                self._answer(*answer)

    do_DELETE = do_GET = do_HEAD = do_PATCH = do_POST = do_PUT = _handle

    def _as_line(self, body: str) -> str:
        if target := self.headers.get("X-Amz-Target"):
            operation = target.rpartition(".")[2]
        elif action := re.search(r"\bAction=(\w+)", body):
            operation, body = action[1], unquote_plus(body)
        else:
            operation = self.command + urlsplit(self.path).path
        return f"{operation} {' '.join(body.split())}"

    def _ask_moto(self, body: bytes) -> tuple[int, dict[str, str], bytes]:
        with closing(HTTPConnection(self.server.moto)) as moto:
            moto.request(self.command, self.path, body, {**self.headers, "x-moto-account-id": self.server.account})
            response = moto.getresponse()
            headers = {name.title(): value for name, value in response.getheaders()}
            content = response.read()
            if self.command == "GET" and self.path.endswith("/integration") and content == b"{}":
                # moto answers so for an integration that does not exist, where AWS says that it is not found.
                return 404, {"X-Amzn-Errortype": "NotFoundException"}, content
            return response.status, headers, content

    def _refusal(self, harm: Harm | None, operation: str) -> tuple[int, dict[str, str], bytes]:
        """The error in the form and with the code that this service uses."""
        service = re.search(r"/(\w+)/aws4_request", self.headers["Authorization"])[1]
        if self.server.outage is Outage.EXPIRED:
            status, code = _EXPIRIES.get(service, (400, "ExpiredTokenException"))
            message = (
                "Request has expired." if service == "ec2" else "The security token included in the request is expired"
            )
        elif harm is Harm.THROTTLED:
            status, code, message = _THROTTLES.get(service, (400, "ThrottlingException", "Rate exceeded"))
        else:
            status, code = _DENIALS.get(service, (400, "AccessDeniedException"))
            message = f"User: deployer is not authorized to perform: {service}:{operation}"
        if service in _XML_ERRORS:
            return status, {}, _XML_ERRORS[service].format(code, message).encode()
        return status, {"X-Amzn-Errortype": code}, json.dumps({"__type": code, "message": message}).encode()

    def _answer(self, status: int, headers: dict[str, str], content: bytes) -> None:
        self.send_response_only(status)
        for name, value in ({"Content-Length": str(len(content))} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)
