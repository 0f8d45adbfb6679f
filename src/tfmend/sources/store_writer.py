"""Changing what is under .tfmend/. One command holds it at a time."""

import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from tfmend.address import Address
from tfmend.errors import TfmendError
from tfmend.evidence.bundle import Evidence, OwnWrites, Settlement
from tfmend.evidence.checkpoint import checkpoint_of
from tfmend.evidence.identity import fingerprint
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.state import State
from tfmend.sources.files import write_private
from tfmend.sources.store import FORMAT_VERSION, KeptRun, Record, Store, StoredReceipt

MAX_REMEMBERED_RUNS = 2000


class StoreWriter:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.scratch = store.path.resolve() / "scratch"
        """A private folder that lasts as long as the lock."""

    def begin(self, plan: bytes) -> KeptRun:
        """A run appears whole or not at all, and before the engine starts."""
        runs = self.store.runs()
        draft = KeptRun(self.scratch / "run")
        draft.folder.mkdir(mode=0o700)
        for path, data in ((draft.plan, plan), *((log, b"") for log in draft.logs)):
            write_private(path, data)
        number = int(runs[-1].folder.name.removeprefix("run-")) + 1 if runs else 1
        return KeptRun(draft.folder.rename(self.store.path / f"run-{number:06d}"))

    def finish(self, run: KeptRun, exit_code: int) -> None:
        with suppress(OSError):  # a full disk must not hide the engine's exit code
            if not all(map(_can_grow, run.logs)):
                write_private(run.cut_mark, b"")
            write_private(run.exit_code, f"{exit_code}\n".encode())

    def discard(self, run: KeptRun) -> None:
        shutil.rmtree(run.folder.rename(self.scratch / run.folder.name))

    def settle(
        self, made_up: Mapping[Address, tuple[str, ...]], settlement: Settlement, state: State, by: Plan | None = None
    ) -> None:
        """Write a receipt for each object, as of the plan that did it, or else as of now."""
        serial = by.serial if by and by.serial is not None else state.serial
        moment = (by and by.saved_at) or time.time()
        with self._editing() as record:
            record.key = record.key or secrets.token_hex(16)
            for address, names in made_up.items():
                item = state.objects.get(address)
                mark = fingerprint(state.attributes(item), names, record.key) if item else None
                record.receipts[str(address)] = StoredReceipt(settlement, state.lineage, serial, moment, mark)

    def wrote(self, before: int | None, state: State) -> None:
        """Note that tfmend itself took the state from that serial to this one."""
        if state.serial is not None:
            with self._editing() as record:
                own, first = record.own_writes, state.serial if before is None else before
                continues = own and (own.lineage, own.last) == (state.lineage, before)
                record.own_writes = OwnWrites(state.lineage, own.first if own and continues else first, state.serial)

    def clear(self, evidence: Evidence) -> None:
        """Delete the runs, and remember the state at which nothing was owed."""
        state = evidence.state if evidence.state and evidence.state.serial is not None else None
        with self._editing() as record:
            record.key = record.key or secrets.token_hex(16)
            record.cleared_at = (state.lineage, state.serial or 0) if state else None
        if state:
            earlier = evidence.checkpoint.runs if evidence.checkpoint else []
            runs = list(dict.fromkeys([*earlier, *(name for each in evidence.attempts for name in each.names())]))
            made = checkpoint_of(state, evidence.config, record.key, time.time(), runs[-MAX_REMEMBERED_RUNS:])
            write_private(self.store.checkpoint_path, msgspec.json.encode(made))
        # Oldest first, and each at once: a newer run is what shows an older debt paid.
        for run in self.store.runs():
            self.discard(run)

    @contextmanager
    def _editing(self) -> Iterator[Record]:
        record = self.store.record()
        yield record
        write_private(self.store.record_path, msgspec.json.format(msgspec.json.encode(record)))


def _can_grow(log: Path) -> bool:
    """If not, the engine's own last writes may have failed too."""
    try:
        with log.open("ab", buffering=0) as stream:
            return stream.write(b"\n") == 1
    except OSError:
        return False


@contextmanager
def writing(store: Store) -> Iterator[StoreWriter]:
    """A store that is still empty at the end is taken away again."""
    for folder in (store.root, store.path):
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
    write_private(store.root / ".gitignore", b"*\n")
    writer, lock = StoreWriter(store), FileLock(store.path / "lock", mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise TfmendError(str(store.path), "another tfmend is applying here", "Wait for it to end.") from None
    try:
        store.record()
        shutil.rmtree(writer.scratch, ignore_errors=True)
        writer.scratch.mkdir(mode=0o700)
        yield writer
    finally:
        shutil.rmtree(writer.scratch, ignore_errors=True)
        if not store.runs() and store.record() == Record(FORMAT_VERSION):
            shutil.rmtree(store.path, ignore_errors=True)
            if [path.name for path in store.root.iterdir()] == [".gitignore"]:
                shutil.rmtree(store.root)
        lock.release()
