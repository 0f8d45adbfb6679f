"""Reading what tfmend keeps under .tfmend/, per workspace. docs/apply.md describes the format."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from tfmend.address import Address, parse_address
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Attempt, OwnWrites, Receipt, Settlement
from tfmend.evidence.formats import decoding, too_new
from tfmend.evidence.identity import Fingerprint
from tfmend.evidence.log.model import Run
from tfmend.evidence.log.reader import read_log
from tfmend.evidence.plan.reader import read_plan
from tfmend.sources.files import read_bytes

FORMAT_VERSION = 1


class StoredReceipt(msgspec.Struct):
    settlement: Settlement
    lineage: str
    serial: int | None
    time: float
    fingerprint: Fingerprint | None = None


class _Version(msgspec.Struct):
    format_version: int


class Record(_Version):
    receipts: dict[str, StoredReceipt] = msgspec.field(default_factory=dict)
    cleared_at: tuple[str, int] | None = None
    key: str = ""
    own_writes: OwnWrites | None = None


class KeptRun(NamedTuple):
    folder: Path

    @property
    def plan(self) -> Path:
        return self.folder / "plan"

    @property
    def logs(self) -> tuple[Path, Path]:
        return self.folder / "stdout.log", self.folder / "stderr.log"

    @property
    def exit_code(self) -> Path:
        return self.folder / "exit-code"

    def attempt(self) -> Attempt:
        plan = read_plan(str(self.plan), read_bytes(str(self.plan)))
        return Attempt(replace(plan, saved_at=self.plan.stat().st_mtime), self.run())

    def run(self) -> Run | None:
        try:
            units = read_log(str(self.logs[0]), b"\n".join(path.read_bytes() for path in self.logs))
        except TfmendError:  # the engine died before it printed anything
            return None
        runs = [run for each in units.values() for run in each if run.applied]
        if not runs:
            return None
        return replace(runs[-1], uncut=self.exit_code.exists(), has_holes=runs[-1].has_holes or len(runs) > 1)


class Store:
    def __init__(self, folder: Path, workspace: str) -> None:
        self.root = folder / ".tfmend"
        self.path = self.root / quote(workspace, safe="").replace(".", "%2E")
        self.record_path = self.path / "record.json"

    def runs(self) -> list[KeptRun]:
        """Oldest first."""
        self.record()
        return [KeptRun(path) for path in sorted(self.path.glob("run-" + "[0-9]" * 6))]

    def receipts(self) -> dict[Address, Receipt]:
        with decoding(str(self.record_path), "tfmend's record"):
            stored = self.record().receipts
            return {parse_address(address): Receipt(*msgspec.structs.astuple(each)) for address, each in stored.items()}

    def record(self) -> Record:
        if not self.record_path.exists():
            return Record(FORMAT_VERSION)
        name = str(self.record_path)
        data = read_bytes(name)
        with decoding(name, "tfmend's record"):
            if (version := msgspec.json.decode(data, type=_Version).format_version) != FORMAT_VERSION:
                raise too_new(name, "record", version)
            return msgspec.json.decode(data, type=Record)
