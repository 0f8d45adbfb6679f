"""Reading what tfmend keeps under .tfmend/, per workspace. docs/apply.md describes the format."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from tfmend.address import Address, parse_address
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Attempt, OwnWrites, Receipt, Settlement
from tfmend.evidence.checkpoint import Checkpoint
from tfmend.evidence.formats import decoding, too_new
from tfmend.evidence.identity import Fingerprint
from tfmend.evidence.log.model import Ending, Run
from tfmend.evidence.log.reader import read_log
from tfmend.evidence.plan.reader import read_plan
from tfmend.evidence.state import State
from tfmend.sources.files import read_bytes

FORMAT_VERSION = 1
_KILLED = b"137"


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

    @property
    def cut_mark(self) -> Path:
        return self.folder / "cut"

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
        run, code = runs[-1], self.exit_code.read_bytes().strip() if self.exit_code.exists() else b""
        ending = Ending.COMPLETE if code == b"0" and run.ending is Ending.NONE else run.ending
        has_holes = run.has_holes or len(runs) > 1 or ending is not run.ending or self.cut_mark.exists()
        # An engine that exits by itself prints an ending, so only a kill explains a whole log that has none.
        return replace(
            run,
            ending=ending,
            uncut=code == _KILLED,
            is_kept=bool(code),
            has_holes=has_holes,
            saved_at=self.logs[0].stat().st_mtime,
        )


class Store:
    def __init__(self, folder: Path, workspace: str) -> None:
        self.root = folder / ".tfmend"
        self.path = self.root / quote(workspace, safe="").replace(".", "%2E")
        self.record_path = self.path / "record.json"
        self.checkpoint_path = self.path / "checkpoint.json"

    def runs(self) -> list[KeptRun]:
        """Oldest first."""
        self.record()
        return [KeptRun(path) for path in sorted(self.path.glob("run-" + "[0-9]" * 6))]

    def receipts(self) -> dict[Address, Receipt]:
        with decoding(str(self.record_path), "tfmend's record"):
            stored = self.record().receipts
            return {parse_address(address): Receipt(*msgspec.structs.astuple(each)) for address, each in stored.items()}

    def checkpoint(self, state: State | None) -> Checkpoint | None:
        """Unless it is of another state, or of a time that this one has not reached."""
        if state is None or state.serial is None or not self.checkpoint_path.exists():
            return None
        with decoding(str(self.checkpoint_path), "tfmend's checkpoint"):
            found = msgspec.json.decode(self.checkpoint_path.read_bytes(), type=Checkpoint)
        return found if found.lineage == state.lineage and found.serial <= state.serial else None

    def record(self) -> Record:
        if not self.record_path.exists():
            return Record(FORMAT_VERSION)
        name = str(self.record_path)
        data = read_bytes(name)
        with decoding(name, "tfmend's record"):
            if (version := msgspec.json.decode(data, type=_Version).format_version) != FORMAT_VERSION:
                raise too_new(name, "record", version)
            return msgspec.json.decode(data, type=Record)
