"""What tfmend keeps under .tfmend/, per workspace. docs/apply.md describes the format."""

import os
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import msgspec

from tfmend.address import Address, parse_address
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Attempt, Receipt, Settlement
from tfmend.evidence.formats import decoding, too_new
from tfmend.evidence.log.model import Run
from tfmend.evidence.log.reader import read_log
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.plan.reader import read_plan
from tfmend.evidence.state import State
from tfmend.sources.files import read_bytes

FORMAT_VERSION = 1


class _StoredReceipt(msgspec.Struct):
    settlement: Settlement
    lineage: str
    serial: int | None
    time: float


class _Version(msgspec.Struct):
    format_version: int


class _Record(_Version):
    receipts: dict[str, _StoredReceipt] = msgspec.field(default_factory=dict)
    cleared_at: tuple[str, int] | None = None


class KeptRun(NamedTuple):
    folder: Path

    @property
    def plan(self) -> Path:
        return self.folder / "plan"

    @property
    def logs(self) -> tuple[Path, Path]:
        return self.folder / "stdout.log", self.folder / "stderr.log"

    def finish(self, exit_code: int) -> None:
        _write(self.folder / "exit-code", f"{exit_code}\n".encode())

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
        return replace(
            runs[-1], uncut=(self.folder / "exit-code").exists(), has_holes=runs[-1].has_holes or len(runs) > 1
        )


class Store:
    def __init__(self, folder: Path, workspace: str) -> None:
        self.root = folder / ".tfmend"
        self.path = self.root / quote(workspace, safe="").replace(".", "%2E")
        self._record_path = self.path / "record.json"

    def runs(self) -> list[KeptRun]:
        """Oldest first."""
        self._record()
        return [KeptRun(path) for path in sorted(self.path.glob("run-" + "[0-9]" * 6))]

    def receipts(self) -> dict[Address, Receipt]:
        with decoding(str(self._record_path), "tfmend's record"):
            stored = self._record().receipts
            return {parse_address(address): Receipt(*msgspec.structs.astuple(each)) for address, each in stored.items()}

    @contextmanager
    def held(self) -> Iterator[Path]:
        """Lock the store for one command, and give it a private scratch folder."""
        for folder in (self.root, self.path):
            folder.mkdir(mode=0o700, exist_ok=True)
            folder.chmod(0o700)
        _write(self.root / ".gitignore", b"*\n")
        with _locked(self.path):
            self._save(self._record())
            scratch = self.path.resolve() / "scratch"
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(mode=0o700)
            try:
                yield scratch
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
                if not self.runs() and self._record() == _Record(FORMAT_VERSION):
                    shutil.rmtree(self.path)
                    if [path.name for path in self.root.iterdir()] == [".gitignore"]:
                        shutil.rmtree(self.root)

    def begin(self, plan: bytes) -> KeptRun:
        """A run appears whole or not at all, and before the engine starts."""
        runs = self.runs()
        draft = KeptRun(self.path / "scratch" / "run")
        draft.folder.mkdir(mode=0o700)
        for path, data in ((draft.plan, plan), *((log, b"") for log in draft.logs)):
            _write(path, data)
        number = int(runs[-1].folder.name.removeprefix("run-")) + 1 if runs else 1
        return KeptRun(draft.folder.rename(self.path / f"run-{number:06d}"))

    def settle(self, addresses: Iterable[Address], settlement: Settlement, plan: Plan) -> None:
        record = self._record()
        receipt = _StoredReceipt(settlement, plan.lineage, plan.serial, time.time())
        record.receipts.update(dict.fromkeys(map(str, addresses), receipt))
        self._save(record)

    def is_cleared_at(self, state: State | None) -> bool:
        return state is not None and self._record().cleared_at == (state.lineage, state.serial)

    def clear(self, state: State | None) -> None:
        """Delete the runs, and remember the state at which nothing was owed."""
        record = self._record()
        record.cleared_at = (state.lineage, state.serial) if state and state.serial is not None else None
        self._save(record)
        # Oldest first, and each at once: a newer run is what shows an older debt paid.
        for run in self.runs():
            self.discard(run)

    def discard(self, run: KeptRun) -> None:
        shutil.rmtree(run.folder.rename(self.path / "scratch" / run.folder.name))

    def _record(self) -> _Record:
        if not self._record_path.exists():
            return _Record(FORMAT_VERSION)
        name = str(self._record_path)
        data = read_bytes(name)
        with decoding(name, "tfmend's record"):
            if (version := msgspec.json.decode(data, type=_Version).format_version) != FORMAT_VERSION:
                raise too_new(name, "record", version)
            return msgspec.json.decode(data, type=_Record)

    def _save(self, record: _Record) -> None:
        _write(self._record_path, msgspec.json.format(msgspec.json.encode(record)))


def _write(path: Path, data: bytes) -> None:
    draft = path.with_name(f"{path.name}.{os.getpid()}.tmp")
    with os.fdopen(
        os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | getattr(os, "O_BINARY", 0), 0o600), "wb"
    ) as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(path)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TfmendError(str(folder), "another tfmend is applying here", "Wait for it to end.") from None
        yield
    finally:
        os.close(descriptor)
