""".tfmend-accepted.json: the lost replacements that a team has accepted. Unlike .tfmend/, it can be committed."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from tfmend.read.address import Address, parse_address
from tfmend.read.formats import decoding, json_bytes, too_new
from tfmend.read.state import State
from tfmend.runs.evidence import RecordedAs, RecordedWork
from tfmend.system.files import read_bytes, write_private

ACCEPTED = ".tfmend-accepted.json"


class _Version(msgspec.Struct):
    format_version: int = 1


class _Accepted(_Version):
    lineages: dict[str, dict[str, int]] = {}
    """By lineage and then by address: the serial up to which changes of that instance's triggers are accepted."""


def with_accepted(
    recorded_work: dict[Address, RecordedWork], root: Path, state: State | None
) -> dict[Address, RecordedWork]:
    """`recorded_work` plus the file's entries for this state. Where both have an address, the later serial wins."""
    if state is None or state.serial is None:
        return recorded_work
    with decoding(str(root / ACCEPTED), "the list of accepted losses"):
        accepted = {parse_address(text): serial for text, serial in _read(root).lineages.get(state.lineage, {}).items()}
    return recorded_work | {
        address: RecordedWork(RecordedAs.ACCEPTED, state.lineage, serial, 0)
        for address, serial in accepted.items()
        if serial <= state.serial and (address not in recorded_work or (recorded_work[address].serial or 0) < serial)
    }


def record_accepted(addresses: Iterable[Address], root: Path, lineage: str, serial: int) -> Path:
    """Add the addresses to the file, as accepted up to that serial. Returns the file's path."""
    accepted, path = _read(root), root / ACCEPTED
    accepted.lineages.setdefault(lineage, {}).update(dict.fromkeys(map(str, addresses), serial))
    write_private(path, msgspec.json.format(msgspec.json.encode(accepted, order="sorted")) + b"\n")
    path.chmod(0o644)  # it holds no secret
    return path


def _read(root: Path) -> _Accepted:
    name = str(root / ACCEPTED)
    if not (root / ACCEPTED).exists():
        return _Accepted()
    with decoding(name, "the list of accepted losses"):
        data = json_bytes(read_bytes(name))
        if (version := msgspec.json.decode(data, type=_Version).format_version) != 1:
            raise too_new(name, "list of accepted losses", version)
        return msgspec.json.decode(data, type=_Accepted)
