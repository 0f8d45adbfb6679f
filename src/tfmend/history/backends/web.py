"""HTTP that waits when told to, and keeps a credential to the origin it was meant for."""

import ssl
from contextlib import suppress
from typing import Any

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry, parse_url

from tfmend.errors import TfmendError
from tfmend.history.backends import remote
from tfmend.history.backends.source import Version

TIMEOUT = (10, 60)
"""Seconds to connect, and between two pieces of an answer."""
_LONGEST_WAIT = 120


class _Retry(Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        with suppress(ValueError):  # the standard has whole seconds, but servers send fractions
            return min(max(0, float(retry_after)), _LONGEST_WAIT)
        return min(super().parse_retry_after(retry_after), _LONGEST_WAIT)


class _Adapter(HTTPAdapter):
    """A transport that trusts the system's authorities, as the engines do."""

    def __init__(self, authority: str, retries: bool) -> None:
        self._context = ssl.create_default_context()
        if authority:
            self._context.load_verify_locations(cadata=authority)
        retry = _Retry(
            total=8,
            connect=2,
            read=2,
            other=0,
            status_forcelist=(429, 500, 502, 503, 504),
            allowed_methods=None,
            backoff_factor=0.25,
            raise_on_status=False,
        )
        super().__init__(max_retries=retry if retries else 0)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        return host, ({**pool, "ssl_context": self._context} if verify else pool)


class Session(requests.Session):
    def __init__(self, authority: str = "", retries: bool = True) -> None:
        super().__init__()
        prepare(self, authority, retries)

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """Drop the credential at a new origin. The library lets some new schemes pass and adds ~/.netrc's logins."""
        if origin(prepared_request.url or "") != origin(response.request.url or ""):
            prepared_request.headers.pop("Authorization", None)


def prepare(session: requests.Session, authority: str = "", retries: bool = True) -> None:
    session.auth = lambda request: request  # or ~/.netrc would replace the backend's credential
    adapter = _Adapter(authority, retries)
    session.mount("https://", adapter)
    session.mount("http://", adapter)


def origin(url: str) -> tuple[str | None, str | None, int]:
    parts = parse_url(url)  # the parser that decides where the request goes
    return parts.scheme, parts.host, parts.port or (443 if parts.scheme == "https" else 80)


class Client:
    """GET requests to one service. Any other origin is asked without the credential."""

    def __init__(self, source: str, home: str, authorization: str, authority: str = "", verify: bool = True) -> None:
        self._source, self._home, self._verify = source, origin(home), verify
        self._headers = {"Authorization": authorization} if authorization else {}
        self._session = Session(authority)

    def get(self, url: str, version: Version | None = None) -> tuple[int, bytes]:
        """The status, and the body of a 200."""
        with remote.explained(self._source, lambda error: explain(self._source, error)):
            headers = self._headers if origin(url) == self._home else {}
            with self._session.get(url, headers=headers, timeout=TIMEOUT, verify=self._verify, stream=True) as answer:
                if answer.status_code != 200:
                    return answer.status_code, b""
                size = int(answer.headers.get("Content-Length", 0))
                return 200, remote.gather(self._source, version, size, answer.iter_content(1 << 20))


def explain(source: str, error: BaseException | None) -> TfmendError | None:
    match error:
        case requests.exceptions.SSLError():
            return remote.untrusted(source, "SSL_CERT_FILE")
        case requests.TooManyRedirects():
            return remote.redirected(source)
        case requests.ConnectionError() | requests.Timeout() | requests.exceptions.ChunkedEncodingError():
            return remote.unreachable(source)
    return None
