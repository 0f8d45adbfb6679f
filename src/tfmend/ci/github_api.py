"""A small client for GitHub's REST API. The token is sent only to the API's own origin, and appears in no message."""

import re
from http import HTTPStatus
from typing import TypeVar
from urllib.parse import urljoin

import msgspec

from tfmend.errors import TfmendError
from tfmend.history.backends import remote, web

TOKEN_VARIABLE = "TFMEND_GITHUB_TOKEN"

_SOURCE = "GitHub's API"
_LOOPBACK = ("127.0.0.1", "[::1]", "localhost")
_REDIRECTS = (301, 302, 307, 308)
_MAX_REDIRECTS = 5
_MAX_BYTES = 64 << 20
_TIMEOUT_SECONDS = 20
_CHECK_URL = "Check GITHUB_API_URL and the network."

_T = TypeVar("_T")


class RefusedError(TfmendError):
    """GitHub answered 401, 403 or 404: the token lacks the permission, or cannot see the repository."""


class GitHubApi:
    def __init__(self, url: str, token: str) -> None:
        # Checked here, because http.client's error about an invalid header would quote the token.
        if not re.fullmatch(r"[!-~]+", token):
            raise TfmendError(TOKEN_VARIABLE, "it does not hold a token", "Set it to one that can write comments.")
        self._url = url.rstrip("/")
        self._session = web.Session(retries=False)  # a POST that is sent again could add a second comment
        self._session.headers.update(
            {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json", "User-Agent": "tfmend"}
        )

    def call(self, method: str, path: str, answer: type[_T], body: object = None) -> _T:
        """Send a request, and decode the JSON response as the type `answer`."""
        with remote.explained(_SOURCE, _explain):
            return msgspec.json.decode(self._send(method, self._url + path, body), type=answer)

    def _send(self, method: str, url: str, body: object) -> bytes:
        """Send a request, and return the response's body.

        Redirects are followed here, because the HTTP library would follow them to any host, and turn a POST into a GET.
        """
        scheme, host, _ = origin = web.origin(url)
        if scheme != "https" and not (scheme == "http" and host in _LOOPBACK):
            raise TfmendError(_SOURCE, "it has an address that is not https, so the token was not sent", _CHECK_URL)
        for _ in range(_MAX_REDIRECTS):
            with self._session.request(
                method, url, json=body, timeout=_TIMEOUT_SECONDS, allow_redirects=False, stream=True
            ) as response:
                if response.status_code < HTTPStatus.MULTIPLE_CHOICES:
                    return response.raw.read(_MAX_BYTES, decode_content=True)
            if response.status_code not in _REDIRECTS:
                raise _failed(response.status_code)
            url = urljoin(url, response.headers.get("Location", ""))  # GitHub redirects for a renamed repository
            if web.origin(url) != origin:
                raise TfmendError(_SOURCE, "it redirects to another host, where the token may not go", _CHECK_URL)
        raise TfmendError(_SOURCE, "it redirects in a circle", _CHECK_URL)


def _explain(error: Exception) -> TfmendError:
    if isinstance(error, msgspec.DecodeError):
        return TfmendError(_SOURCE, "it gave an answer that is not what was asked for", _CHECK_URL)
    return TfmendError(_SOURCE, "it could not be reached", _CHECK_URL)


def _failed(status: int) -> TfmendError:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
        step = "The token needs `pull-requests: write`, which a fork's run does not get."
        return RefusedError(_SOURCE, f"it answered {status}", step)
    return TfmendError(_SOURCE, f"it answered {status}", "The next run tries again.")
