"""What the sources for remote backends share: their settings, the size limit, and their error messages.

In every function here, `source` is the printable name of the state, such as s3://bucket/key.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tfmend.errors import TfmendError
from tfmend.history.backends.source import UnreadableVersionError, Version, unreadable
from tfmend.system.files import MAX_FILE_BYTES

BY_FOLDER = "pass a folder of saved versions with --history PATH"


@dataclass(frozen=True)
class Settings:
    """A backend block as `init` recorded it. The record has no defaults and no values from the environment.

    So each getter takes the environment variables that the engine would fall back on, in the engine's order.
    """

    backend: str
    values: Mapping[str, Any] = field(repr=False)
    folder: Path

    def text(self, name: str, *variables: str) -> str:
        """The setting, or else the first of the environment variables that is set. Empty if there is neither."""
        return str(self.values.get(name) or next(filter(None, map(os.environ.get, variables)), ""))

    def required(self, name: str, *variables: str) -> str:
        if value := self.text(name, *variables):
            return value
        places = " or ".join(("the backend block", *variables))
        raise TfmendError(f"the {self.backend} backend", f"`{name}` is not set", f"Set it in {places}, as for `init`.")

    def flag(self, name: str, *variables: str, default: bool = False) -> bool:
        value = self.values.get(name)
        text = self.text(name, *variables) if value is None else str(value)
        return text.lower() in ("1", "t", "true") if text else default

    def block(self, name: str) -> "Settings":
        """A nested block's settings. Some releases record such a block as a list with one item."""
        value = self.values.get(name) or {}
        return Settings(self.backend, value[0] if isinstance(value, list) else value, self.folder)

    def path(self, name: str) -> Path:
        """A path from a setting. The engine runs in the root module, so a relative path starts there."""
        return self.folder / Path(name).expanduser()

    def file(self, name: str, *variables: str) -> bytes:
        """The content of the file that a setting names. Empty if the setting is not set."""
        path = self.text(name, *variables)
        try:
            return self.path(path).read_bytes() if path else b""
        except OSError as error:
            places = " or ".join((f"`{name}`", *variables))
            raise TfmendError(
                f"the {self.backend} backend",
                f"tfmend cannot read the file in {places} ({error.strerror})",
                "Check the path.",
            ) from None


@contextmanager
def explained(source: str, explain: Callable[[Exception], TfmendError | None]) -> Iterator[None]:
    """Replace any library's exception with a TfmendError: the one that `explain` gives, or else a general one.

    A library's own message is never shown, since it may quote a header, a signed URL or a response.
    """
    try:
        yield
    except TfmendError:
        raise
    except Exception as error:
        raise explain(error) or failed(source, type(error).__name__) from None


class Paging:
    """Guards against a listing that leads back to a page that it has already given, and so would never end."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._seen: set[object] = set()

    def check_not_repeated(self, page: object) -> None:
        """Note the token or number of the next page, and raise an error if it was seen before."""
        if page in self._seen:
            raise failed(self._source, "its listing repeats a page")
        self._seen.add(page)


def joined_download(source: str, version: Version | None, size: int, chunks: Iterable[bytes]) -> bytes:
    """Join the chunks of a download, and refuse one that is too large.

    `size` is what the server stated, which allows an early refusal. The bytes are counted as well, since a download may
    be compressed or state no size.
    """
    check_size(source, version, size)
    parts, total = [], 0
    for chunk in chunks:
        total += len(chunk)
        check_size(source, version, total)
        parts.append(chunk)
    return b"".join(parts)


def check_size(source: str, version: Version | None, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise unreadable(source, version, "it is larger than the limit of 1 GiB", "Check that it is a state.")


def wrong_customer_key(source: str, version: Version | None, setting: str) -> UnreadableVersionError:
    """The error for a version that is encrypted with another customer-provided key than `setting` gives."""
    problem = "it was not encrypted with the customer key that is set, or it needs one"
    return unreadable(source, version, problem, f"Set {setting} as it was when this version was written.")


def no_history(source: str) -> TfmendError:
    return TfmendError(source, "it offers no past versions of the state", f"If you keep copies, {BY_FOLDER}.")


def unsupported(source: str, setting: str) -> TfmendError:
    return TfmendError(source, f"tfmend does not support {setting}", f"Download the versions, and {BY_FOLDER}.")


def versioning_off(source: str, remedy: str) -> TfmendError:
    problem = "versioning is off, or was when the state was last written, so past versions were overwritten"
    return TfmendError(source, problem, f"{remedy} for later audits. For this one, {BY_FOLDER}.")


def denied(source: str, permission: str) -> TfmendError:
    return TfmendError(source, "permission was denied", f"Use credentials that have {permission}.")


def missing(source: str, what: str) -> TfmendError:
    return TfmendError(source, f"the {what} does not exist", "Check the backend's settings and the selected workspace.")


def no_credentials(source: str, next_step: str) -> TfmendError:
    return TfmendError(source, "no credentials were found", next_step)


def bad_credentials(source: str, next_step: str) -> TfmendError:
    return TfmendError(source, "the credentials were refused, or have expired", next_step)


def unreachable(source: str) -> TfmendError:
    return TfmendError(source, "tfmend cannot reach the endpoint", "Check its address, the network and any proxy.")


def untrusted(source: str, setting: str) -> TfmendError:
    return TfmendError(source, "the TLS connection failed", f"If a private CA signs the endpoint, set {setting}.")


def redirected(source: str) -> TfmendError:
    problem = "the endpoint redirects, and the credentials are not sent on"
    return TfmendError(source, problem, "Check the backend's endpoint, and its region if it has one.")


def refused(source: str, status: int, code: object = "") -> TfmendError:
    """The error for an HTTP status with no special meaning for the backend. `code` is shown only if it is a word."""
    if 300 <= status < 400:
        return redirected(source)
    if status in (429, 503):
        return TfmendError(source, f"it is still busy after several waits (HTTP {status})", "Try again later.")
    is_a_word = isinstance(code, str) and re.fullmatch(r"[A-Za-z]{1,60}", code)
    return failed(source, f"HTTP {status} {code}" if is_a_word else f"HTTP {status}")


def failed(source: str, kind: str) -> TfmendError:
    next_step = f"Check that the engine's `state pull` works here, or {BY_FOLDER}."
    return TfmendError(source, f"it could not be read ({kind})", next_step)
