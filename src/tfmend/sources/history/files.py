"""Versions that are files: a folder of them, or the local backend's state and its backup."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from tfmend.errors import TfmendError
from tfmend.evidence.formats import Kind, json_bytes, kind_of
from tfmend.sources.files import read_bytes
from tfmend.sources.history.source import UnreadableVersionError, Version

_STATES = (Kind.STATE, Kind.JSON_STATE, Kind.ENCRYPTED_STATE)


class _Header(msgspec.Struct):
    serial: int
    lineage: str = ""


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
        """By serial, the lineage written last first. A version with no serial may stand anywhere, so it leads."""
        if not self.path.is_dir():
            raise TfmendError(self.name, "it is not a folder", "Pass a folder of state files, or the word backend.")
        found: list[tuple[_Header, Version]] = []
        for path in sorted(each for each in self.path.iterdir() if each.is_file() and each.stat().st_size):
            version = Version(path.name, path.stat().st_mtime, str(path))
            data = self.read(version)
            try:
                found.append((msgspec.json.decode(json_bytes(data), type=_Header), version))
            except (ValueError, RecursionError):
                yield from [version] * (kind_of(data) in _STATES or path.suffix == ".tfstate")
        last_written = {header.lineage: version.written or 0 for header, version in sorted(found, key=_time)}
        found.sort(key=lambda each: (last_written[each[0].lineage], each[0].lineage, each[0].serial, _time(each)))
        yield from (version for _, version in reversed(found))


class LocalBackup(_Files):
    def versions(self) -> Iterator[Version]:
        """A backup's time is that of the command which overwrote it."""
        yield Version(self.path.name, self.path.stat().st_mtime, self.name)
        if (backup := Path(f"{self.path}.backup")).is_file():
            yield Version(backup.name, None, str(backup))


def _time(entry: tuple[_Header, Version]) -> float:
    return entry[1].written or 0
