"""Object generations in Google Cloud Storage."""

import io
import json
import os
import posixpath
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import google.auth
import google.cloud.storage as storage
import google.oauth2.credentials
from google.api_core import exceptions
from google.auth import impersonated_credentials
from google.auth.exceptions import DefaultCredentialsError, RefreshError, TransportError
from google.auth.transport.requests import AuthorizedSession, Request
from google.cloud.storage.exceptions import DataCorruption

from tfmend.errors import TfmendError
from tfmend.history.backends import remote, web
from tfmend.history.backends.source import Version, unreadable

_SIGN_IN = "Run `gcloud auth application-default login`, or set GOOGLE_CREDENTIALS or GOOGLE_OAUTH_ACCESS_TOKEN."
# The SDK's retries are off, since the session retries by itself and gives up on a dead endpoint sooner.
_CALL = {"retry": None, "timeout": web.TIMEOUT}


class GcsVersions:
    """The source for the gcs backend. A version's name is the object's generation number."""

    def __init__(self, settings: remote.Settings, workspace: str) -> None:
        self._settings = settings
        self._key = posixpath.normpath(posixpath.join(settings.text("prefix").lstrip("/"), f"{workspace}.tfstate"))
        self.name = f"gs://{settings.required('bucket')}/{self._key}"
        if settings.text("universe_domain", "GOOGLE_BACKEND_UNIVERSE_DOMAIN") not in ("", "googleapis.com"):
            raise remote.unsupported(self.name, "`universe_domain`")

    def versions(self) -> Iterator[Version]:
        """The generations, newest first. GCS lists the oldest first, so the whole listing is read at once."""
        with remote.explained(self.name, partial(self._explain, None)):
            listed = self._bucket.list_blobs(prefix=self._key, versions=True, **_CALL)
            blobs, paging = [], remote.Paging(self.name)
            for page in listed.pages:
                blobs += [blob for blob in page if blob.name == self._key]
                paging.check_not_repeated(listed.next_page_token)
            # Google promises only that generation numbers differ, not that they rise, so the time comes first.
            blobs.sort(key=lambda blob: (blob.time_created, blob.generation), reverse=True)
            if not blobs:
                raise remote.missing(self.name, "state")
            if not self._is_versioned(len(blobs)):
                raise remote.versioning_off(self.name, "Turn on the bucket's object versioning")
            return iter([Version(str(blob.generation), blob.time_created.timestamp()) for blob in blobs])

    def read(self, version: Version) -> bytes:
        with remote.explained(self.name, partial(self._explain, version)):
            key = _file_or_text(self._settings, "encryption_key", "GOOGLE_ENCRYPTION_KEY")
            blob = self._bucket.blob(self._key, generation=int(version.name), encryption_key=b64decode(key) or None)
            buffer = _Buffer(partial(remote.check_size, self.name, version))
            try:
                blob.download_to_file(buffer, **_CALL)
            # The version expired after it was listed.
            except exceptions.NotFound:
                return b""
            return buffer.getvalue()

    def _is_versioned(self, generations: int) -> bool:
        try:
            self._bucket.reload(**_CALL)
        # The usual roles for objects lack storage.buckets.get. Then several generations are taken as the sign.
        except exceptions.Forbidden:
            return generations > 1
        return bool(self._bucket.versioning_enabled)

    @cached_property
    def _bucket(self) -> Any:
        # Without this, the SDK asks for the bucket's metadata in a thread of its own, only to label traces.
        os.environ.setdefault("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
        credentials, sign_in = _credentials(self._settings), web.Session()
        session = AuthorizedSession(credentials, auth_request=Request(sign_in))
        web.prepare(session)
        # No redirect is followed, since it would carry the encryption key along.
        session.max_redirects = sign_in.max_redirects = 0
        endpoint = self._settings.text("storage_custom_endpoint", *_variables("STORAGE_CUSTOM_ENDPOINT"))
        options = {"api_endpoint": endpoint.rstrip("/").removesuffix("/storage/v1")} if endpoint else None
        client = storage.Client(project=None, credentials=credentials, _http=session, client_options=options)
        return client.bucket(self._settings.required("bucket"))

    def _explain(self, version: Version | None, error: Exception) -> TfmendError | None:
        match error:
            case DefaultCredentialsError():
                return remote.no_credentials(self.name, _SIGN_IN)
            case RefreshError() | exceptions.Unauthorized():
                return remote.bad_credentials(self.name, _SIGN_IN)
            case TransportError():
                return remote.unreachable(self.name)
            case exceptions.Forbidden():
                return remote.denied(self.name, f"storage.objects.{'get' if version else 'list'} on the bucket")
            case exceptions.NotFound():
                return remote.missing(self.name, "bucket")
            case exceptions.BadRequest() if version and "encrypt" in str(error).lower():
                return remote.wrong_customer_key(self.name, version, "`encryption_key` or GOOGLE_ENCRYPTION_KEY")
            case exceptions.GoogleAPICallError():
                return remote.refused(self.name, int(error.code or 0))
            case DataCorruption():
                return unreadable(self.name, version, "it does not match its checksum", "Run this again.")
        return web.explain(self.name, error)


class _Buffer(io.BytesIO):
    """A buffer that stops a download as soon as it grows too large."""

    def __init__(self, check_size: Callable[[int], None]) -> None:
        super().__init__()
        self._check_size = check_size

    def write(self, data: Any, /) -> int:
        self._check_size(self.tell() + len(data))
        return super().write(data)


def _variables(name: str) -> tuple[str, str]:
    """The two environment variables that the engine reads for a setting, in its order."""
    return f"GOOGLE_BACKEND_{name}", f"GOOGLE_{name}"


def _file_or_text(settings: remote.Settings, name: str, *variables: str) -> str:
    """A setting that may be either a value or the path of a file that holds the value."""
    text = settings.text(name, *variables)
    with suppress(OSError):
        return settings.path(text).read_text(encoding="utf-8")
    return text


def _credentials(settings: remote.Settings) -> Any:
    """The credentials, sought in the engine's order: an access token, a key, then the application default."""
    scopes = ["https://www.googleapis.com/auth/cloud-platform"]
    credentials: Any
    if token := settings.text("access_token", "GOOGLE_OAUTH_ACCESS_TOKEN"):
        credentials = google.oauth2.credentials.Credentials(token)
    elif key := _file_or_text(settings, "credentials", *_variables("CREDENTIALS")):
        try:
            credentials, _ = google.auth.load_credentials_from_dict(json.loads(key), scopes)
        except (ValueError, DefaultCredentialsError):
            problem = "`credentials` or GOOGLE_CREDENTIALS is neither a key in JSON nor the path of one"
            raise TfmendError("the gcs backend", problem, _SIGN_IN) from None
    else:
        credentials, _ = google.auth.default(scopes)
    if account := settings.text("impersonate_service_account", *_variables("IMPERSONATE_SERVICE_ACCOUNT")):
        delegates = settings.values.get("impersonate_service_account_delegates")
        read_only = ["https://www.googleapis.com/auth/devstorage.read_only"]
        return impersonated_credentials.Credentials(credentials, account, read_only, delegates)
    return credentials
