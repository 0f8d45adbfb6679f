"""The interface that every source of past state versions offers."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import msgspec

from tfmend.errors import TfmendError


class Version(NamedTuple):
    """One entry in a source's list of versions. It has no content: `Source.read` fetches that."""

    name: str
    """The name that the user knows, such as an S3 version id. It is printed, so it is never a token or a signed URL."""
    written: float | None
    """When the version was written, in seconds since the epoch. None if the source does not say."""
    locator: str = ""
    """Whatever else the source needs to fetch the version, such as a path or a download URL. It is never printed."""


class Source(Protocol):
    """A place that keeps past versions of one state, such as a versioned bucket."""

    name: str

    def versions(self) -> Iterator[Version]:
        """The versions, newest first, and page by page where the backend allows it.

        Raises TfmendError, with the cause and the next step, when the backend keeps no history or denies it.
        """

    def read(self, version: Version) -> bytes:
        """A version's content. Empty if it was deleted or never held a state. Several threads call this at once."""


class Header(msgspec.Struct):
    """The fields of a state file that order it among the other versions. OpenTofu leaves them unencrypted."""

    serial: int
    lineage: str = ""


class UnreadableVersionError(TfmendError):
    """One version is archived, damaged or encrypted. Others may still be read."""


def unreadable(source: str, version: Version | None, problem: str, next_step: str) -> UnreadableVersionError:
    return UnreadableVersionError(f"the version {version.name} of {source}" if version else source, problem, next_step)
