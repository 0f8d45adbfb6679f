"""Changing what is under .tfmend/. One command holds it at a time."""

import secrets
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from tfmend.address import Address
from tfmend.errors import TfmendError
from tfmend.evidence.config.modules import Config
from tfmend.evidence.invocations import Callee
from tfmend.evidence.plan.model import Plan
from tfmend.evidence.state import State
from tfmend.sources.files import write_private
from tfmend.sources.inputs import SavedInputs
from tfmend.sources.store import FORMAT_VERSION, KeptRun, Ledger, Record, Store
from tfmend.sources.succession import ledger_for
from tfmend.timeline.checkpoint import checkpoint_of
from tfmend.timeline.gaps import GapFinding
from tfmend.timeline.identity import fingerprint, generated_at
from tfmend.timeline.matching import is_from_later, is_undone
from tfmend.timeline.records import Evidence, OwnWrites, Receipt, ReceiptKind

MAX_REMEMBERED_RUNS = 2000


class StoreWriter:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.scratch = store.root.resolve() / f"scratch.{store.user}"
        """A private folder that lasts as long as the lock."""

    def ledger(self, lineage: str) -> Ledger:
        """A state's ledger, with all that is kept about it moved in. Readers see the whole after each step."""
        ledger = self.store.ledger(lineage)
        ledger.path.mkdir(mode=0o700, exist_ok=True)
        if ledger.older or not ledger.record_path.exists():
            with self._editing(ledger) as record:
                record.workspace = self.store.workspace
        own = Ledger(ledger.path, lineage)
        for run in ledger.runs():
            if run.folder.parent != own.path:
                run.folder.rename(_next_run(own))
        for older in ledger.older:
            self._keep_only_others(older, own)
        return own

    def follow(self, state: State, backend: str) -> None:
        """Bring the store in line with the live state, which is kept at that backend."""
        if not state.lineage:
            return
        found, own = ledger_for(self.store, state), self.store.ledger(state.lineage)
        if found.path != own.path:
            found.path.rename(own.path)
        if own.path.exists() or own.older:
            own = self.ledger(state.lineage)
            with self._editing(own) as record:
                record.workspace, record.backend = self.store.workspace, backend
            self._forget_what_was_undone(own, state)
        for other in self.store.ledgers() if backend else ():
            if other.path != own.path and other.record().backend == backend:  # its state has made way for this one
                self._discard(other.path)

    def _forget_what_was_undone(self, ledger: Ledger, state: State) -> None:
        """After a restore the serials will rise again, and then nothing would show which runs it took back."""
        own = ledger.record().own_writes
        if own is None or own.lineage != state.lineage or own.last <= (state.serial or 0):
            return
        for run in ledger.runs():
            if is_from_later(ledger.attempt(run, self.store.opener), state):
                self._discard(run.folder)
            elif is_undone(ledger.attempt(run, self.store.opener), state):
                for log in run.logs:
                    write_private(log, b"")
        with self._editing(ledger) as record:
            record.own_writes = None
            record.receipts = {name: each for name, each in record.receipts.items() if not each.is_ahead_of(state)}

    def _keep_only_others(self, older: Ledger, moved: Ledger) -> None:
        with self._editing(older) as record:
            record.receipts = {
                address: each for address, each in record.receipts.items() if not moved.owns(each.lineage)
            }
            if record.cleared_at and moved.owns(record.cleared_at[0]):
                record.cleared_at = None
        if not (older.runs() or record.receipts or record.cleared_at):
            self._discard(older.path)

    def begin(self, plan: bytes, lineage: str, finishes: str, inputs: SavedInputs) -> KeptRun:
        """Keep a new run. It appears whole or not at all, and before the engine starts."""
        ledger, draft = self.ledger(lineage), KeptRun(self.scratch / "run")
        draft.folder.mkdir(mode=0o700)
        for path, data in ((draft.plan, plan), *((log, b"") for log in draft.logs)):
            write_private(path, data)
        self.save_inputs(draft, inputs)
        if finishes:
            write_private(draft.finishes, finishes.encode())
        return KeptRun(draft.folder.rename(_next_run(ledger)))

    def save_inputs(self, run: KeptRun, inputs: SavedInputs) -> None:
        write_private(run.inputs, msgspec.json.encode(inputs))

    def finish(self, run: KeptRun, exit_code: int) -> None:
        with suppress(OSError):  # a full disk must not hide the engine's exit code
            if not all(map(_can_grow, run.logs)):
                write_private(run.cut_mark, b"")
            write_private(run.exit_code, f"{exit_code}\n".encode())

    def _discard(self, folder: Path) -> None:
        shutil.rmtree(folder.rename(self.scratch / folder.name))

    def withdraw(self, run: KeptRun) -> None:
        """Discard a run that changed nothing. It leaves no trace, not even a folder for its state."""
        ledger = Ledger(run.folder.parent)
        self._discard(run.folder)
        if not ledger.runs() and ledger.record() == Record(FORMAT_VERSION, workspace=self.store.workspace):
            shutil.rmtree(ledger.path)

    def settle(
        self, addresses: Iterable[Address], kind: ReceiptKind, state: State, config: Config | None, by: Plan | None
    ) -> None:
        """Write a receipt for each object, as of the plan that did it, or else as of now."""
        serial = by.serial if by and by.serial is not None else state.serial
        moment = (by and by.saved_at) or time.time()
        with self._editing(self.ledger(state.lineage)) as record:
            record.key = record.key or secrets.token_hex(16)
            for address in addresses:
                item, known = state.objects.get(address), record.receipts.get(str(address))
                if by and known and known.settlement is ReceiptKind.FORGIVEN and known.time > moment:
                    continue  # an older run is recorded again
                names = generated_at(state, address, config)
                mark = fingerprint(state.attributes(item), names, record.key) if item else None
                record.receipts[str(address)] = Receipt(kind, state.lineage, serial, moment, mark)

    def note_rewound(self, names: Mapping[Address, Iterable[str]], state: State) -> None:
        with self._editing(self.ledger(state.lineage)) as record:
            record.key = record.key or secrets.token_hex(16)
            for address in names.keys() & state.objects.keys():
                mark = fingerprint(state.attributes(state.objects[address]), names[address], record.key)
                record.rewinds[str(address)] = Receipt(
                    ReceiptKind.REWOUND, state.lineage, state.serial, time.time(), mark
                )

    def settle_actions(
        self,
        callees: Iterable[Callee],
        kind: ReceiptKind | None,
        state: State,
        by: Plan | None,
        runs: tuple[str, ...] | None,
    ) -> None:
        """Write a receipt for each action, as of the plan that ran it, or else as of now. None takes it away."""
        serial = by.serial if by and by.serial is not None else state.serial
        moment = (by and (by.made_at or by.saved_at)) or time.time()
        with self._editing(self.ledger(state.lineage)) as record:
            for name in map(str, callees):
                known = record.actions.get(name)
                if kind is None:
                    record.actions.pop(name, None)
                elif by is None or known is None or known.time < moment:
                    record.actions[name] = Receipt(kind, state.lineage, serial, moment, None, runs)

    def wrote(self, before: int | None, state: State) -> None:
        """Note that tfmend itself took the state from that serial to this one."""
        if state.serial is not None:
            with self._editing(self.ledger(state.lineage)) as record:
                own, first = record.own_writes, state.serial if before is None else before
                continues = own and (own.lineage, own.last) == (state.lineage, before)
                record.own_writes = OwnWrites(state.lineage, own.first if own and continues else first, state.serial)

    def note_open(self, state: State, addresses: Iterable[Address]) -> None:
        with self._editing(self.ledger(state.lineage)) as record:
            record.open = sorted(set(map(str, addresses)))

    def clear(self, evidence: Evidence, state: State, carried: list[GapFinding], since: int | None) -> None:
        """Delete the runs, which have nothing left to prove, and remember the state with what is still inferred."""
        ledger = self.ledger(state.lineage)
        with self._editing(ledger) as record:
            record.key = record.key or secrets.token_hex(16)
            record.cleared_at = None if state.serial is None else (state.lineage, state.serial)
        earlier = evidence.checkpoint.runs if evidence.checkpoint else []
        names = list(dict.fromkeys([*earlier, *(name for each in evidence.attempts for name in each.names())]))
        made = checkpoint_of(state, evidence.config, record.key, time.time(), names[-MAX_REMEMBERED_RUNS:])
        made.findings, made.since = carried, since
        write_private(ledger.checkpoint_path, msgspec.json.encode(made))
        for backup in (ledger.rewind_backup, ledger.push_backup, ledger.local_backup):
            backup.unlink(missing_ok=True)
        if not carried:
            shutil.rmtree(self.store.given_values, ignore_errors=True)
        runs = ledger.runs()
        if runs and ledger.last_failure.folder.is_dir():
            self._discard(ledger.last_failure.folder)
        # Oldest first, and each at once: a newer run is what shows an older debt paid.
        for run in runs:
            self._discard(run.folder)

    @contextmanager
    def _editing(self, ledger: Ledger) -> Iterator[Record]:
        record = ledger.record()
        yield record
        write_private(ledger.record_path, msgspec.json.format(msgspec.json.encode(record)))


def _next_run(ledger: Ledger) -> Path:
    last = max((int(run.folder.name.removeprefix("run-")) for run in ledger.runs()), default=0)
    return ledger.path / f"run-{last + 1:06d}"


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
