"""An HTTP client that retries when the server is busy, and sends a credential only to the origin that it is for."""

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
"""The seconds to wait for a connection, and the seconds to wait between two pieces of an answer."""
_LONGEST_WAIT = 120
"""The most seconds to wait before a retry, whatever Retry-After asks for."""


class Client:
    """Makes GET requests to the service at `home`. A request to any other origin is sent without the credential."""

    def __init__(self, source: str, home: str, authorization: str, authority: str = "", verify: bool = True) -> None:
        self._source, self._home, self._verify = source, origin(home), verify
        self._headers = {"Authorization": authorization} if authorization else {}
        self._session = Session(authority)

    def get(self, url: str, version: Version | None = None) -> tuple[int, bytes]:
        """The HTTP status and the body. The body is empty unless the status is 200."""
        with remote.explained(self._source, lambda error: explain(self._source, error)):
            headers = self._headers if origin(url) == self._home else {}
            with self._session.get(url, headers=headers, timeout=TIMEOUT, verify=self._verify, stream=True) as answer:
                if answer.status_code != 200:
                    return answer.status_code, b""
                size = int(answer.headers.get("Content-Length", 0))
                return 200, remote.joined_download(self._source, version, size, answer.iter_content(1 << 20))


class Session(requests.Session):
    """A requests session that is set up by `prepare`, and drops its credential on a redirect to another origin."""

    def __init__(self, authority: str = "", retries: bool = True) -> None:
        super().__init__()
        prepare(self, authority, retries)

    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        """Drop the credential when a redirect leads to another origin.

        The method that this overrides keeps it across some changes of scheme, and adds logins from ~/.netrc.
        """
        if origin(prepared_request.url or "") != origin(response.request.url or ""):
            prepared_request.headers.pop("Authorization", None)


def prepare(session: requests.Session, authority: str = "", retries: bool = True) -> None:
    """Give a session, such as an SDK's own, the retries and the certificate authorities of `_Adapter`."""
    # With no `auth` set, requests would replace the backend's credential with a login from ~/.netrc.
    session.auth = lambda request: request
    adapter = _Adapter(authority, retries)
    session.mount("https://", adapter)
    session.mount("http://", adapter)


def origin(url: str) -> tuple[str | None, str | None, int]:
    """The URL's scheme, host and port."""
    # This is the parser that decides where the request goes. Another might read a different host from the same URL.
    parts = parse_url(url)
    return parts.scheme, parts.host, parts.port or (443 if parts.scheme == "https" else 80)


def explain(source: str, error: BaseException | None) -> TfmendError | None:
    """The TfmendError for an exception of the requests library. None for any other exception."""
    match error:
        case requests.exceptions.SSLError():
            return remote.untrusted(source, "SSL_CERT_FILE")
        case requests.TooManyRedirects():
            return remote.redirected(source)
        case requests.ConnectionError() | requests.Timeout() | requests.exceptions.ChunkedEncodingError():
            return remote.unreachable(source)
    return None


class _Retry(Retry):
    def parse_retry_after(self, retry_after: str) -> float:
        # The standard allows only whole seconds, but servers send fractions.
        with suppress(ValueError):
            return min(max(0, float(retry_after)), _LONGEST_WAIT)
        return min(super().parse_retry_after(retry_after), _LONGEST_WAIT)


class _Adapter(HTTPAdapter):
    """A transport that trusts the system's certificate authorities, as the engines do, and `authority` (PEM) too."""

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
