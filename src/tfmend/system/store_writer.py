"""Changing the store under .tfmend/, which store.py describes. A lock allows one writer per workspace at a time."""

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
    """Makes every change to the store. Get one from `writing`, which holds the lock."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.scratch = store.root.resolve() / f"scratch.{store.scope_name}"
        """A private folder for temporary files. It is deleted when the lock is released."""

    def records(self, lineage: str) -> StateRecords:
        """Create the folder for a state if need be, and move into it what the `older` folders hold about that state.

        Readers see all of the runs and records after each step, so a kill in the middle loses nothing.
        """
        records = self.store.records(lineage)
        records.path.mkdir(mode=0o700, exist_ok=True)
        if records.older or not records.record_path.exists():
            with self._editing(records) as record:
                record.workspace = self.store.workspace
        destination = StateRecords(records.path, lineage)
        for run in records.runs():
            if run.folder.parent != destination.path:
                run.folder.rename(_next_run_folder(destination))
        for older in records.older:
            self._remove_what_was_moved(older, destination)
        return destination

    def follow(self, state: State, backend: str) -> None:
        """Bring the store in line with the live state, after a migration, a renamed workspace or a restored backup.

        `backend` is the digest from `Backend.place`, or empty if it is not known where the state is kept.
        """
        if not state.lineage:
            return
        existing, current = records_for(self.store, state), self.store.records(state.lineage)
        if existing.path != current.path:
            existing.path.rename(current.path)
        if current.path.exists() or current.older:
            current = self.records(state.lineage)
            with self._editing(current) as record:
                record.workspace, record.backend = self.store.workspace, backend
            self._forget_what_was_undone(current, state)
        for other in self.store.workspace_records() if backend else ():
            # A backend holds one state per workspace, so the state that `other` is about no longer exists there.
            if other.path != current.path and other.record().backend == backend:
                self._discard(other.path)

    def _forget_what_was_undone(self, records: StateRecords, state: State) -> None:
        """If the state was restored from a backup, remove the runs, logs and records of the work that it no longer has.

        A restore shows as a serial below the last that tfmend wrote. This cannot wait: later applies raise the serial
        again, and then nothing would show that there was a restore.
        """
        own_writes = records.record().own_writes
        if own_writes is None or own_writes.lineage != state.lineage or own_writes.last <= (state.serial or 0):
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
                name: work for name, work in record.recorded_work.items() if not work.is_ahead_of(state)
            }

    def _remove_what_was_moved(self, older: StateRecords, moved: StateRecords) -> None:
        """Take the moved state's entries out of an older folder's record, and delete the folder if nothing is left."""
        with self._editing(older) as record:
            record.recorded_work = {
                address: work for address, work in record.recorded_work.items() if not moved.owns(work.lineage)
            }
            if record.cleared_at and moved.owns(record.cleared_at[0]):
                record.cleared_at = None
        if not (older.runs() or record.recorded_work or record.cleared_at):
            self._discard(older.path)

    def begin(self, plan: bytes, lineage: str, finishes: str, inputs: SavedInputs) -> SavedRun:
        """Save a new run, just before the engine starts to apply it. Its folder appears whole or not at all.

        `finishes` is the digest of the approved plan, if `plan` holds the rest of one.
        """
        records, draft = self.records(lineage), SavedRun(self.scratch / "run")
        draft.folder.mkdir(mode=0o700)
        for path, data in ((draft.plan, plan), *((log, b"") for log in draft.logs)):
            write_private(path, data)
        self.save_inputs(draft, inputs)
        if finishes:
            write_private(draft.finishes, finishes.encode())
        return SavedRun(draft.folder.rename(_next_run_folder(records)))

    def save_inputs(self, run: SavedRun, inputs: SavedInputs) -> None:
        write_private(run.inputs, msgspec.json.encode(inputs))

    def finish(self, run: SavedRun, exit_code: int) -> None:
        """Record the engine's exit code, and whether the logs may be cut short."""
        with suppress(OSError):  # a full disk must not hide the engine's exit code
            if not all(map(_can_grow, run.logs)):
                write_private(run.cut_mark, b"")
            write_private(run.exit_code, f"{exit_code}\n".encode())

    def _discard(self, folder: Path) -> None:
        """Delete a folder. It is first moved away in one step, so that no reader sees it half deleted."""
        shutil.rmtree(folder.rename(self.scratch / folder.name))

    def withdraw(self, run: SavedRun) -> None:
        """Delete a run that changed nothing. The state's folder goes too, if it was created only for that run."""
        records = StateRecords(run.folder.parent)
        self._discard(run.folder)
        if not records.runs() and records.record() == Record(FORMAT_VERSION, workspace=self.store.workspace):
            shutil.rmtree(records.path)

    def record_work(
        self, addresses: Iterable[Address], kind: RecordedAs, state: State, config: Config | None, by: Plan | None
    ) -> None:
        """Record that each instance was replaced, tainted or accepted.

        `by` is the plan that did the work, and dates the record. With no plan, the record is dated now.
        """
        serial = by.serial if by and by.serial is not None else state.serial
        moment = (by and by.saved_at) or time.time()
        with self._editing(self.records(state.lineage)) as record:
            record.key = record.key or secrets.token_hex(16)
            for address in addresses:
                item, existing = state.objects.get(address), record.recorded_work.get(str(address))
                if by and existing and existing.recorded_as is RecordedAs.ACCEPTED and existing.time > moment:
                    continue  # the user accepted it after this plan, and the later record must stay
                generated_names = generated_at(state, address, config)
                object_fingerprint = fingerprint(state.attributes(item), generated_names, record.key) if item else None
                record.recorded_work[str(address)] = RecordedWork(
                    kind, state.lineage, serial, moment, object_fingerprint
                )

    def record_rewound(self, names: Mapping[Address, Iterable[str]], state: State) -> None:
        """Record that old values were put back in the state. `names` has the rewound attributes of each instance."""
        with self._editing(self.records(state.lineage)) as record:
            record.key = record.key or secrets.token_hex(16)
            for address in names.keys() & state.objects.keys():
                old_values = fingerprint(state.attributes(state.objects[address]), names[address], record.key)
                record.rewinds[str(address)] = RecordedWork(
                    RecordedAs.REWOUND, state.lineage, state.serial, time.time(), old_values
                )

    def record_action_work(
        self,
        action_calls: Iterable[ActionCall],
        kind: RecordedAs | None,
        state: State,
        by: Plan | None,
        runs: tuple[str, ...] | None,
    ) -> None:
        """Record that each action is being invoked, was invoked, or was accepted. A `kind` of None deletes its record.

        `by` is the plan that ran the action, and dates the record. With no plan, the record is dated now. `runs` are
        the digests of the runs that had lost the action.
        """
        serial = by.serial if by and by.serial is not None else state.serial
        moment = (by and (by.made_at or by.saved_at)) or time.time()
        with self._editing(self.records(state.lineage)) as record:
            for name in map(str, action_calls):
                existing = record.actions.get(name)
                if kind is None:
                    record.actions.pop(name, None)
                elif by is None or existing is None or existing.time < moment:
                    record.actions[name] = RecordedWork(kind, state.lineage, serial, moment, None, runs)

    def wrote(self, before: int | None, state: State) -> None:
        """Record that tfmend itself took the state from serial `before` to its present serial."""
        if state.serial is not None:
            with self._editing(self.records(state.lineage)) as record:
                earlier, first = record.own_writes, state.serial if before is None else before
                continues = earlier and (earlier.lineage, earlier.last) == (state.lineage, before)
                record.own_writes = OwnWrites(
                    state.lineage, earlier.first if earlier and continues else first, state.serial
                )

    def record_open(self, state: State, addresses: Iterable[Address]) -> None:
        """Record which addresses are unfinished or unknown now, in place of the earlier list."""
        with self._editing(self.records(state.lineage)) as record:
            record.open = sorted(set(map(str, addresses)))

    def clear(self, evidence: Evidence, state: State, carried: list[GapFinding], since: int | None) -> None:
        """Delete the saved runs and the backups, once they are no longer needed, and write a checkpoint of the state.

        The checkpoint keeps `carried`: the inferred and unknown findings that are still open, and need no saved run.
        `since` is the serial from which the state's history has been checked without a gap.
        """
        records = self.records(state.lineage)
        with self._editing(records) as record:
            record.key = record.key or secrets.token_hex(16)
            record.cleared_at = None if state.serial is None else (state.lineage, state.serial)
        earlier = evidence.checkpoint.runs if evidence.checkpoint else []
        run_names = list(dict.fromkeys([*earlier, *(name for apply in evidence.applies for name in apply.names())]))
        checkpoint = checkpoint_of(state, evidence.config, record.key, time.time(), run_names[-MAX_REMEMBERED_RUNS:])
        checkpoint.findings, checkpoint.since = carried, since
        write_private(records.checkpoint_path, msgspec.json.encode(checkpoint))
        for backup in (records.rewind_backup, records.push_backup, records.local_backup):
            backup.unlink(missing_ok=True)
        if not carried:
            shutil.rmtree(self.store.given_values, ignore_errors=True)
        runs = records.runs()
        if runs and records.last_failure.folder.is_dir():
            self._discard(records.last_failure.folder)
        # Oldest first, in case tfmend is killed here. A newer run is the proof that an older run's lost replacement was
        # made, so the older run must never be left alone.
        for run in runs:
            self._discard(run.folder)

    @contextmanager
    def _editing(self, records: StateRecords) -> Iterator[Record]:
        """Yield the record for the caller to change, then write it back."""
        record = records.record()
        yield record
        write_private(records.record_path, msgspec.json.format(msgspec.json.encode(record)))


@contextmanager
def writing(store: Store) -> Iterator[StoreWriter]:
    """Lock the store and yield its writer. If the store holds nothing at the end, .tfmend/ is removed again."""
    store.root.mkdir(mode=0o700, exist_ok=True)
    store.root.chmod(0o700)
    write_private(store.root / ".gitignore", b"*\n")
    writer, lock_path = StoreWriter(store), store.root / f"lock.{store.scope_name}"
    lock = FileLock(lock_path, mode=0o600)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise TfmendError(
            str(store.root), "it is in use by another tfmend, which is applying", "Wait for it to end."
        ) from None
    try:
        store.runs()  # raises if a later release of tfmend wrote the store, before anything is changed
        shutil.rmtree(writer.scratch, ignore_errors=True)
        writer.scratch.mkdir(mode=0o700)
        yield writer
    finally:
        shutil.rmtree(writer.scratch, ignore_errors=True)
        if {path.name for path in store.root.iterdir()} <= {".gitignore", lock_path.name}:
            shutil.rmtree(store.root, ignore_errors=True)
        lock.release()
        with suppress(OSError):  # Windows could not delete the lock's file, and so the folder, until now
            store.root.rmdir()


def _next_run_folder(records: StateRecords) -> Path:
    last = max((int(run.folder.name.removeprefix("run-")) for run in records.runs()), default=0)
    return records.path / f"run-{last + 1:06d}"


def _can_grow(log: Path) -> bool:
    """Whether the log can still be appended to. If not, as on a full disk, the engine's last lines may be missing."""
    try:
        with log.open("ab", buffering=0) as stream:
            return stream.write(b"\n") == 1
    except OSError:
        return False
