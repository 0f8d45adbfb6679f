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


class _Files:
    def __init__(self, path: Path) -> None:
        self.name, self.path = str(path), path

    def read(self, version: Version) -> bytes:
        try:
            return read_bytes(version.locator)
        except TfmendError as error:
            raise UnreadableVersionError(error.source, error.problem, error.next_step) from None


class FolderOfVersions(_Files):
    def versions(self) -> Iterator[Version]:
        """The versions by serial, the lineage written last first. One with none may stand anywhere, so it leads."""
        if not self.path.is_dir():
            raise TfmendError(self.name, "it is not a folder", "Pass a folder of state files, or the word backend.")
        found: list[tuple[Header, Version]] = []
        others: list[tuple[Version, bool]] = []
        for path in sorted(each for each in self.path.iterdir() if each.is_file() and each.name[0] != "."):
            version = Version(path.name, _written(path), str(path))
            try:
                found.append((self._header(version), version))
            except (UnreadableVersionError, ValueError, RecursionError) as error:
                others.append((version, isinstance(error, msgspec.ValidationError)))
        # A cut version may show nothing of a state but a name like the others'. A lock file is whole JSON.
        endings = {_ending(version) for _, version in found}
        for version, is_json in others:
            if (not is_json and _ending(version) in endings) or _looks_like_a_state(Path(version.locator)):
                yield version
        last_written = {header.lineage: version.written or 0 for header, version in sorted(found, key=_time)}
        found.sort(key=lambda each: (last_written[each[0].lineage], each[0].lineage, each[0].serial, _time(each)))
        yield from (version for _, version in reversed(found))

    def _header(self, version: Version) -> Header:
        """Its serial and lineage. The engines write them first, which spares a parse and places a cut file."""
        with Path(version.locator).open("rb") as stream:
            if found := _ENGINES_HEAD.match(stream.read(256)):
                return Header(int(found[1]), found[2].decode())
        return msgspec.json.decode(json_bytes(self.read(version)), type=Header)


class LocalBackup(_Files):
    def versions(self) -> Iterator[Version]:
        """The state and its backup. A backup's time is that of the command which overwrote it."""
        yield Version(self.path.name, _written(self.path), self.name)
        if (backup := Path(f"{self.path}.backup")).is_file():
            yield Version(backup.name, None, str(backup))


def _written(path: Path) -> float | None:
    """When the file was written. None for a time that no calendar has."""
    with suppress(OSError, ValueError, OverflowError):
        return datetime.fromtimestamp(path.stat().st_mtime, UTC).timestamp()
    return None


def _ending(version: Version) -> str:
    return re.sub(r"\d+", "0", Path(version.name).suffix)


def _looks_like_a_state(path: Path) -> bool:
    with path.open("rb") as stream:
        return path.suffix == ".tfstate" or kind_of(stream.read(HEAD_BYTES)) in STATES


def _time(entry: tuple[Header, Version]) -> float:
    return entry[1].written or 0
