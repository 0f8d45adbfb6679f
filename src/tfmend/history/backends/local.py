"""Versions that are files: a folder of them, or the local backend's state and its backup."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from tfmend.errors import TfmendError
from tfmend.history.backends.source import Header, UnreadableVersionError, Version
from tfmend.read.formats import HEAD_BYTES, json_bytes, kind_of
from tfmend.system.files import read_bytes
from tfmend.system.root.folder import STATES

_ENGINES_HEAD = re.compile(rb'\{[^{\[]*"serial": ?(\d{1,18}),\s*"lineage": ?"([\w-]*)"')
"""The start of a state file as Terraform and OpenTofu write it, up to the serial and the lineage."""


class _Files:
    """What both sources share: a version's locator is the path of its file."""

    def __init__(self, path: Path) -> None:
        self.name, self.path = str(path), path

    def read(self, version: Version) -> bytes:
        try:
            return read_bytes(version.locator)
        except TfmendError as error:
            raise UnreadableVersionError(error.source, error.problem, error.next_step) from None


class FolderOfVersions(_Files):
    """A folder of saved copies of the state, as given with --history PATH. The files can have any names."""

    def versions(self) -> Iterator[Version]:
        """The versions, highest serial first. Of several lineages, the one that was written last comes first.

        A damaged file with no readable serial could belong anywhere in that order, so it comes before all the others.
        """
        if not self.path.is_dir():
            raise TfmendError(self.name, "it is not a folder", "Pass a folder of state files, or the word backend.")
        readable: list[tuple[Header, Version]] = []
        without_header: list[tuple[Version, bool]] = []
        for path in sorted(entry for entry in self.path.iterdir() if entry.is_file() and entry.name[0] != "."):
            version = Version(path.name, _written(path), str(path))
            try:
                readable.append((self._header(version), version))
            except (OSError, UnreadableVersionError, ValueError, RecursionError) as error:
                without_header.append((version, isinstance(error, msgspec.ValidationError)))
        # Tell damaged versions from unrelated files. A truncated version may be recognisable only by having the same
        # extension as the readable ones. A lock file, by contrast, is valid JSON without a serial.
        endings = {_ending(version) for _, version in readable}
        for version, is_json in without_header:
            if (not is_json and _ending(version) in endings) or _looks_like_a_state(Path(version.locator)):
                yield version
        last_written = {header.lineage: version.written or 0 for header, version in sorted(readable, key=_time)}
        readable.sort(
            key=lambda entry: (last_written[entry[0].lineage], entry[0].lineage, entry[0].serial, _time(entry))
        )
        yield from (version for _, version in reversed(readable))

    def _header(self, version: Version) -> Header:
        """The version's serial and lineage.

        The engines write both near the top. Reading only the top saves a full parse, and works on a truncated file.
        """
        with Path(version.locator).open("rb") as stream:
            if head := _ENGINES_HEAD.match(stream.read(256)):
                return Header(int(head[1]), head[2].decode())
        return msgspec.json.decode(json_bytes(self.read(version)), type=Header)


class LocalBackup(_Files):
    """The local backend's state file and its one .backup file."""

    def versions(self) -> Iterator[Version]:
        """The state, then its backup. The backup gets no time: its file dates from when that state was overwritten."""
        yield Version(self.path.name, _written(self.path), self.name)
        if (backup := Path(f"{self.path}.backup")).is_file():
            yield Version(backup.name, None, str(backup))


def _written(path: Path) -> float | None:
    """When the file was written. None if that time cannot be read, or is too far out to print as a date."""
    with suppress(OSError, ValueError, OverflowError):
        return datetime.fromtimestamp(path.stat().st_mtime, UTC).timestamp()
    return None


def _ending(version: Version) -> str:
    """The file's extension with every number as 0, so that state.17 and state.18 end alike."""
    return re.sub(r"\d+", "0", Path(version.name).suffix)


def _looks_like_a_state(path: Path) -> bool:
    """Whether the file may be a version of the state. One that cannot be opened may be."""
    with suppress(OSError), path.open("rb") as stream:
        return path.suffix == ".tfstate" or kind_of(stream.read(HEAD_BYTES)) in STATES
    return True


def _time(entry: tuple[Header, Version]) -> float:
    return entry[1].written or 0
