"""Versions of a state that GitLab manages, behind the http backend."""

import re
from base64 import b64encode
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

import msgspec

from tfmend.errors import TfmendError
from tfmend.history.backends import remote, web
from tfmend.history.backends.source import Header, Version

_STATE_PATH = re.compile(r"/api/v4/projects/([^/]+)/terraform/state/([^/]+)/?$")
_PERMISSION = "the Developer role in the project, and the `api` scope"
_SIGN_IN = "Set TF_HTTP_USERNAME, and an access token in TF_HTTP_PASSWORD."


class GitlabVersions:
    """The source for an http backend whose address is GitLab's. A version's name is its serial."""

    def __init__(self, settings: remote.Settings, workspace: str) -> None:
        with remote.explained("the http backend", lambda _: None):
            address = urlsplit(settings.required("address", "TF_HTTP_ADDRESS"))
            if not (route := _STATE_PATH.search(address.path)):
                raise remote.no_history("the http backend")
            # The address may hold a login or a token, so neither its user nor its query goes into the printed name.
            host = address.netloc.rpartition("@")[2]
            self.name = f"GitLab state {route[2]} of project {route[1]} on {host}"
            if workspace != "default":
                raise TfmendError(self.name, "the http backend has no workspaces", "Unset TF_WORKSPACE.")
            self._url = f"{address.scheme}://{host}{address.path.rstrip('/')}"
            # In the route for versions, GitLab takes an unescaped dot for the start of a format such as .json.
            self._versions = f"{self._url.rpartition('/')[0]}/{route[2].replace('.', '%2E')}/versions"
            self._query = f"?{address.query}" if address.query else ""
            user = settings.text("username", "TF_HTTP_USERNAME") or unquote(address.username or "")
            password = settings.text("password", "TF_HTTP_PASSWORD") or unquote(address.password or "")
            self._has_login = bool(password or address.query)
            self._client = web.Client(
                self.name,
                self._url,
                "Basic " + b64encode(f"{user}:{password}".encode()).decode() if password else "",
                settings.text("client_ca_certificate_pem", "TF_HTTP_CLIENT_CA_CERTIFICATE_PEM"),
                verify=not settings.flag("skip_cert_verification"),
            )

    def versions(self) -> Iterator[Version]:
        """The versions, newest first. GitLab's REST API lists none, so each serial below the present one is tried."""
        present = self._present_serial()
        if "%2E" in self._versions.rsplit("/", 2)[1].upper() and not self.read(Version(str(present), None)):
            problem = "this GitLab serves no versions of a state whose name has a dot"
            raise TfmendError(self.name, problem, f"Move the state to a name without one, or {remote.BY_FOLDER}.")
        for serial in range(present, -1, -1):
            yield Version(str(serial), None)

    def read(self, version: Version) -> bytes:
        status, body = self._client.get(f"{self._versions}/{version.name}{self._query}", version)
        # A 404 is no error, since a serial may have been skipped, or its version deleted.
        if status not in (200, 204, 404):
            raise self._refusal(status)
        return body

    def _present_serial(self) -> int:
        status, body = self._client.get(self._url + self._query)
        if status != 200:
            raise self._refusal(status)
        with remote.explained(self.name, lambda _: remote.failed(self.name, "the answer is not a state")):
            return msgspec.json.decode(body, type=Header).serial

    def _refusal(self, status: int) -> TfmendError:
        if status in (401, 403, 404) and not self._has_login:
            return remote.no_credentials(self.name, _SIGN_IN)
        match status:
            case 401:
                return remote.bad_credentials(self.name, _SIGN_IN)
            case 403:
                return remote.denied(self.name, _PERMISSION)
            case 204 | 404:
                problem = "the state does not exist, or the project is hidden from this token"
                return TfmendError(self.name, problem, f"Check the address, and that the token has {_PERMISSION}.")
        return remote.refused(self.name, status)
