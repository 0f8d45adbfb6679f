"""Changing what is under .tfmend/. One command holds it at a time."""

import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from tfmend.errors import TfmendError
from tfmend.read.actions import ActionCall
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.plan.plan import Plan
from tfmend.read.state import State
from tfmend.runs.checkpoint import GapFinding, checkpoint_of
from tfmend.runs.evidence import Evidence, OwnWrites, RecordedAs, RecordedWork
from tfmend.runs.identity import fingerprint, generated_at
from tfmend.runs.matching import is_from_later, is_undone
from tfmend.system.files import write_private
from tfmend.system.root.inputs import SavedInputs
from tfmend.system.store import FORMAT_VERSION, Record, SavedRun, StateRecords, Store, records_for

MAX_REMEMBERED_RUNS = 2000


class StoreWriter:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.scratch = store.root.resolve() / f"scratch.{store.user}"
        """A private folder that lasts as long as the lock."""

    def records(self, lineage: str) -> StateRecords:
        """A state's ledger, with all that is kept about it moved in. Readers see the whole after each step."""
        records = self.store.records(lineage)
        records.path.mkdir(mode=0o700, exist_ok=True)
        if records.older or not records.record_path.exists():
            with self._editing(records) as record:
                record.workspace = self.store.workspace
        own = StateRecords(records.path, lineage)
        for run in records.runs():
            if run.folder.parent != own.path:
                run.folder.rename(_next_run(own))
        for older in records.older:
            self._keep_only_others(older, own)
        return own

    def follow(self, state: State, backend: str) -> None:
        """Bring the store in line with the live state, which is kept at that backend."""
        if not state.lineage:
            return
        found, own = records_for(self.store, state), self.store.records(state.lineage)
        if found.path != own.path:
            found.path.rename(own.path)
        if own.path.exists() or own.older:
            own = self.records(state.lineage)
            with self._editing(own) as record:
                record.workspace, record.backend = self.store.workspace, backend
            self._forget_what_was_undone(own, state)
        for other in self.store.workspace_records() if backend else ():
            if other.path != own.path and other.record().backend == backend:  # its state has made way for this one
                self._discard(other.path)

    def _forget_what_was_undone(self, records: StateRecords, state: State) -> None:
        """After a restore the serials will rise again, and then nothing would show which runs it took back."""
        own = records.record().own_writes
        if own is None or own.lineage != state.lineage or own.last <= (state.serial or 0):
            return
        for run in records.runs():
            if is_from_later(records.apply(run, self.store.opener), state):
                self._discard(run.folder)
            elif is_undone(records.apply(run, self.store.opener), state):
                for log in run.logs:
                    write_private(log, b"")
        with self._editing(records) as record:
            record.own_writes = None
            record.recorded_work = {
                name: each for name, each in record.recorded_work.items() if not each.is_ahead_of(state)
            }

    def _keep_only_others(self, older: StateRecords, moved: StateRecords) -> None:
        with self._editing(older) as record:
            record.recorded_work = {
                address: each for address, each in record.recorded_work.items() if not moved.owns(each.lineage)
            }
            if record.cleared_at and moved.owns(record.cleared_at[0]):
                record.cleared_at = None
        if not (older.runs() or record.recorded_work or record.cleared_at):
            self._discard(older.path)

    def begin(self, plan: bytes, lineage: str, finishes: str, inputs: SavedInputs) -> SavedRun:
        """Keep a new run. It appears whole or not at all, and before the engine starts."""
        records, draft = self.records(lineage), SavedRun(self.scratch / "run")
        draft.folder.mkdir(mode=0o700)
        for path, data in ((draft.plan, plan), *((log, b"") for log in draft.logs)):
            write_private(path, data)
        self.save_inputs(draft, inputs)
        if finishes:
            write_private(draft.finishes, finishes.encode())
        return SavedRun(draft.folder.rename(_next_run(records)))

    def save_inputs(self, run: SavedRun, inputs: SavedInputs) -> None:
        write_private(run.inputs, msgspec.json.encode(inputs))

    def finish(self, run: SavedRun, exit_code: int) -> None:
        with suppress(OSError):  # a full disk must not hide the engine's exit code
            if not all(map(_can_grow, run.logs)):
                write_private(run.cut_mark, b"")
            write_private(run.exit_code, f"{exit_code}\n".encode())

    def _discard(self, folder: Path) -> None:
        shutil.rmtree(folder.rename(self.scratch / folder.name))

    def withdraw(self, run: SavedRun) -> None:
        """Discard a run that changed nothing. It leaves no trace, not even a folder for its state."""
        records = StateRecords(run.folder.parent)
        self._discard(run.folder)
        if not records.runs() and records.record() == Record(FORMAT_VERSION, workspace=self.store.workspace):
            shutil.rmtree(records.path)

    def record_work(
        self, addresses: Iterable[Address], kind: RecordedAs, state: State, config: Config | None, by: Plan | None
    ) -> None:
        """Write a receipt for each object, as of the plan that did it, or else as of now."""
        serial = by.serial if by and by.serial is not None else state.serial
        moment = (by and by.saved_at) or time.time()
        with self._editing(self.records(state.lineage)) as record:
            record.key = record.key or secrets.token_hex(16)
            for address in addresses:
                item, known = state.objects.get(address), record.recorded_work.get(str(address))
                if by and known and known.recorded_as is RecordedAs.ACCEPTED and known.time > moment:
                    continue  # an older run is recorded again
                names = generated_at(state, address, config)
                mark = fingerprint(state.attributes(item), names, record.key) if item else None
                record.recorded_work[str(address)] = RecordedWork(kind, state.lineage, serial, moment, mark)

    def note_rewound(self, names: Mapping[Address, Iterable[str]], state: State) -> None:
        with self._editing(self.records(state.lineage)) as record:
            record.key = record.key or secrets.token_hex(16)
            for address in names.keys() & state.objects.keys():
                mark = fingerprint(state.attributes(state.objects[address]), names[address], record.key)
                record.rewinds[str(address)] = RecordedWork(
                    RecordedAs.REWOUND, state.lineage, state.serial, time.time(), mark
                )

    def record_action_work(
        self,
        action_calls: Iterable[ActionCall],
        kind: RecordedAs | None,
        state: State,
        by: Plan | None,
        runs: tuple[str, ...] | None,
    ) -> None:
        """Write a receipt for each action, as of the plan that ran it, or else as of now. None takes it away."""
        serial = by.serial if by and by.serial is not None else state.serial
        moment = (by and (by.made_at or by.saved_at)) or time.time()
        with self._editing(self.records(state.lineage)) as record:
            for name in map(str, action_calls):
                known = record.actions.get(name)
                if kind is None:
                    record.actions.pop(name, None)
                elif by is None or known is None or known.time < moment:
                    record.actions[name] = RecordedWork(kind, state.lineage, serial, moment, None, runs)

    def wrote(self, before: int | None, state: State) -> None:
        """Note that tfmend itself took the state from that serial to this one."""
        if state.serial is not None:
            with self._editing(self.records(state.lineage)) as record:
                own, first = record.own_writes, state.serial if before is None else before
                continues = own and (own.lineage, own.last) == (state.lineage, before)
                record.own_writes = OwnWrites(state.lineage, own.first if own and continues else first, state.serial)

    def note_open(self, state: State, addresses: Iterable[Address]) -> None:
        with self._editing(self.records(state.lineage)) as record:
            record.open = sorted(set(map(str, addresses)))

    def clear(self, evidence: Evidence, state: State, carried: list[GapFinding], since: int | None) -> None:
        """Delete the runs, which have nothing left to prove, and remember the state with what is still inferred."""
        records = self.records(state.lineage)
        with self._editing(records) as record:
            record.key = record.key or secrets.token_hex(16)
            record.cleared_at = None if state.serial is None else (state.lineage, state.serial)
        earlier = evidence.checkpoint.runs if evidence.checkpoint else []
        names = list(dict.fromkeys([*earlier, *(name for each in evidence.applies for name in each.names())]))
        made = checkpoint_of(state, evidence.config, record.key, time.time(), names[-MAX_REMEMBERED_RUNS:])
        made.findings, made.since = carried, since
        write_private(records.checkpoint_path, msgspec.json.encode(made))
        for backup in (records.rewind_backup, records.push_backup, records.local_backup):
            backup.unlink(missing_ok=True)
        if not carried:
            shutil.rmtree(self.store.given_values, ignore_errors=True)
        runs = records.runs()
        if runs and records.last_failure.folder.is_dir():
            self._discard(records.last_failure.folder)
        # Oldest first, and each at once: a newer run is what shows an older debt paid.
        for run in runs:
            self._discard(run.folder)

    @contextmanager
    def _editing(self, records: StateRecords) -> Iterator[Record]:
        record = records.record()
        yield record
        write_private(records.record_path, msgspec.json.format(msgspec.json.encode(record)))


def _next_run(records: StateRecords) -> Path:
    last = max((int(run.folder.name.removeprefix("run-")) for run in records.runs()), default=0)
    return records.path / f"run-{last + 1:06d}"


def _can_grow(log: Path) -> bool:
    """Whether a log can still be written. If not, the engine's own last writes may have failed too."""
    try:
        with log.open("ab", buffering=0) as stream:
            return stream.write(b"\n") == 1
    except OSError:
        return False


@contextmanager
def writing(store: Store) -> Iterator[StoreWriter]:
    """The store's writer, under its lock. What is still empty at the end is taken away again."""
    store.root.mkdir(mode=0o700, exist_ok=True)
    store.root.chmod(0o700)
    write_private(store.root / ".gitignore", b"*\n")
    writer, lock_path = StoreWriter(store), store.root / f"lock.{store.user}"
    lock = FileLock(lock_path, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise TfmendError(str(store.root), "another tfmend is applying here", "Wait for it to end.") from None
    try:
        store.runs()  # refuses a later release's record before anything runs
        shutil.rmtree(writer.scratch, ignore_errors=True)
        writer.scratch.mkdir(mode=0o700)
        yield writer
    finally:
        shutil.rmtree(writer.scratch, ignore_errors=True)
        if {path.name for path in store.root.iterdir()} <= {".gitignore", lock_path.name}:
            shutil.rmtree(store.root, ignore_errors=True)
        lock.release()
