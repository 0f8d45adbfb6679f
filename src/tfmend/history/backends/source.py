"""What every source of past state versions offers."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import msgspec

from tfmend.errors import TfmendError


class Version(NamedTuple):
    name: str
    """What the user knows it by. It is printed, so it is never a token or a signed URL."""
    written: float | None
    locator: str = ""
    """What its source fetches it by, if not by name. It is never printed."""


class Header(msgspec.Struct):
    """What places a version among the others. OpenTofu leaves it unencrypted."""

    serial: int
    lineage: str = ""


class UnreadableVersionError(TfmendError):
    """One version is archived, damaged or encrypted. Others may still be read."""


def unreadable(source: str, version: Version | None, problem: str, next_step: str) -> UnreadableVersionError:
    return UnreadableVersionError(f"{source}, version {version.name}" if version else source, problem, next_step)


class Source(Protocol):
    name: str

    def versions(self) -> Iterator[Version]:
        """The versions, newest first, and page by page where the backend allows it.

        Raises TfmendError, with the cause and the next step, when the backend keeps no history or denies it.
        """

    def read(self, version: Version) -> bytes:
        """A version's content, empty if it was deleted or never held a state. Called from several threads."""
