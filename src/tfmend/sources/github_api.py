"""GitHub's REST API. The token goes to one origin, and into no message."""

import re
from http import HTTPStatus
from http.client import HTTPException
from typing import TypeVar
from urllib.error import HTTPError
from urllib.parse import urljoin, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

import msgspec

from tfmend.errors import TfmendError

TOKEN_VARIABLE = "TFMEND_GITHUB_TOKEN"

_SOURCE = "GitHub's API"
_LOOPBACK = ("127.0.0.1", "::1", "localhost")
_REDIRECTS = (301, 302, 307, 308)
_MAX_REDIRECTS = 5
_MAX_BYTES = 64 << 20
_TIMEOUT_SECONDS = 20
_CHECK_URL = "Check GITHUB_API_URL and the network."

_T = TypeVar("_T")


class RefusedError(TfmendError):
    """The token may not do that, or may not see it."""


class _NoRedirects(HTTPRedirectHandler):
    """urllib would send the token wherever a redirect points, and turn a POST into a GET."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class GitHubApi:
    def __init__(self, url: str, token: str) -> None:
        # http.client's own complaint about a bad header would quote it.
        if not re.fullmatch(r"[!-~]+", token):
            raise TfmendError(TOKEN_VARIABLE, "it does not hold a token", "Set it to one that can write comments.")
        self._url, self._token = url.rstrip("/"), token

    def call(self, method: str, path: str, answer: type[_T], body: object = None) -> _T:
        try:
            data = self._send(method, self._url + path, None if body is None else msgspec.json.encode(body))
            return msgspec.json.decode(data, type=answer)
        except msgspec.DecodeError:
            raise TfmendError(_SOURCE, "its answer is not what was asked for", _CHECK_URL) from None
        except (OSError, HTTPException, ValueError):  # their text can quote the server
            raise TfmendError(_SOURCE, "it could not be reached", _CHECK_URL) from None

    def _send(self, method: str, url: str, data: bytes | None) -> bytes:
        home = urlsplit(url)
        if home.scheme != "https" and not (home.scheme == "http" and home.hostname in _LOOPBACK):
            raise TfmendError(_SOURCE, "its address is not https, so the token was not sent", _CHECK_URL)
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Accept": "application/vnd.github+json",
            "Content-Type": "application/json",
            "User-Agent": "tfmend",
        }
        for _ in range(_MAX_REDIRECTS):
            request = Request(url, data, headers, method=method)
            try:
                with build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS) as response:
                    return bytes(response.read(_MAX_BYTES))
            except HTTPError as error:
                error.close()
                if error.code not in _REDIRECTS:
                    raise _failed(error.code) from None
                url = urljoin(url, error.headers.get("Location", ""))  # as for a renamed repository
            if urlsplit(url)[:2] != home[:2]:
                raise TfmendError(_SOURCE, "it redirects to another host, where the token may not go", _CHECK_URL)
        raise TfmendError(_SOURCE, "it redirects in a circle", _CHECK_URL)


def _failed(status: int) -> TfmendError:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
        step = "The token needs `pull-requests: write`, which a fork's run does not get."
        return RefusedError(_SOURCE, f"it answered {status}", step)
    return TfmendError(_SOURCE, f"it answered {status}", "The next run tries again.")
