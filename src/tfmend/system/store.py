"""Reading what tfmend keeps under .tfmend/, per state. docs/store.md describes the format."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec

from tfmend.errors import TfmendError
from tfmend.failures.kinds import Failure
from tfmend.read.address import Address, parse_address
from tfmend.read.formats import FileKind, decoding, kind_of, too_new
from tfmend.read.log.reader import read_log
from tfmend.read.log.run import Ending, Run
from tfmend.read.remarks import Remark, RemarkKind
from tfmend.read.state import State
from tfmend.read.state_versions import Stamp
from tfmend.runs.checkpoint import Checkpoint
from tfmend.runs.evidence import Apply, OwnWrites, RecordedWork
from tfmend.runs.identity import digest, looks_generated
from tfmend.system.engine import Engine
from tfmend.system.files import read_bytes
from tfmend.system.root.inputs import SavedInputs
from tfmend.system.root.saved_plan import saved_plan

FORMAT_VERSION = 2
_KILLED = b"137"


class _Version(msgspec.Struct):
    format_version: int


class Record(_Version):
    recorded_work: dict[str, RecordedWork] = msgspec.field(default_factory=dict, name="receipts")
    cleared_at: tuple[str, int] | None = None
    key: str = ""
    own_writes: OwnWrites | None = None
    workspace: str = ""
    actions: dict[str, RecordedWork] = msgspec.field(default_factory=dict)
    rewinds: dict[str, RecordedWork] = msgspec.field(default_factory=dict)
    open: list[str] = []
    """The addresses that were owed or in doubt at the last look."""
    backend: str = ""
    """A digest of where the state is kept. Empty if the environment has a say in that."""


class SavedRun:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = folder / "plan"
        self.logs = folder / "stdout.log", folder / "stderr.log"
        self.exit_code = folder / "exit-code"
        self.cut_mark = folder / "cut"
        self.finishes = folder / "finishes"
        self.inputs = folder / "inputs.json"
        self.causes = folder / "causes.json"

    @property
    def has_failed(self) -> bool:
        return not self.exit_code.exists() or self.exit_code.read_bytes().strip() != b"0"

    @property
    def lineage(self) -> str:
        """Of the state that its plan was made from. An encrypted plan shows none, even to the engine."""
        is_encrypted = kind_of(read_bytes(str(self.plan))) is FileKind.ENCRYPTED_PLAN
        return "" if is_encrypted else saved_plan(self.plan, None).plan.lineage

    def apply(self, opener: Engine | None) -> Apply:
        return Apply(saved_plan(self.plan, opener).plan, self.run())

    def run(self) -> Run | None:
        try:
            units = read_log(str(self.logs[0]), b"\n".join(path.read_bytes() for path in self.logs))
        except TfmendError:  # the engine died before it printed anything
            return None
        runs = [run for each in units.values() for run in each if run.applied]
        if not runs:
            return None
        # A plan does its work once. Terragrunt's retry of it, for one, only finds it stale.
        run = max(reversed(runs), key=lambda each: len(each.operations) + len(each.calls))
        code = self.exit_code.read_bytes().strip() if self.exit_code.exists() else b""
        ending = Ending.COMPLETE if code == b"0" and run.ending is Ending.NONE else run.ending
        has_holes = run.has_holes or len(runs) > 1 or ending is not run.ending or self.cut_mark.exists()
        # An engine that exits by itself prints an ending, so only a kill explains a whole log that has none.
        return replace(
            run,
            ending=ending,
            uncut=code == _KILLED,
            is_by_tfmend=bool(code),
            has_holes=has_holes,
            finishes=self.finishes.read_text() if self.finishes.exists() else "",
            saved_at=self.logs[0].stat().st_mtime,
        )


class StateRecords:
    """What is kept about one state. `older` are folders that may still hold a part, until a writer moves it."""

    def __init__(self, path: Path, lineage: str = "", older: Sequence["StateRecords"] = ()) -> None:
        self.path, self.lineage, self.older = path, lineage, older
        self.record_path = path / "record.json"
        self.checkpoint_path = path / "checkpoint.json"
        self.rewind_backup = path / "before-rewind.tfstate"
        self.push_backup = path / "before-push.tfstate"
        self.local_backup = path / "before-apply.tfstate"
        """The local backend's own backup, which a push of the note overwrites."""
        self.last_failure = SavedRun(path / "last-failure")
        """Its logs and causes without its plan, as 0.2.0 kept them, until another run follows."""

    def runs(self) -> list[SavedRun]:
        """The kept runs, oldest first."""
        self.record()
        own = [SavedRun(path) for path in sorted(self.path.glob("run-" + "[0-9]" * 6))]
        return own + [run for each in self.older for run in each.runs() if self.owns(run.lineage)]

    def owns(self, lineage: str) -> bool:
        return not (lineage and self.lineage) or lineage == self.lineage

    def apply(self, run: SavedRun, opener: Engine | None) -> Apply:
        """A run from before the state was migrated has no place among today's serials."""
        plan, logged = run.apply(opener)
        return Apply(plan if self.owns(plan.lineage) else replace(plan, lineage="", serial=None), logged)

    def inputs(self) -> dict[str, SavedInputs]:
        """What lay outside the plan of each run, by that plan's digest."""
        with decoding(str(self.path), "tfmend's record"):
            files = (run.inputs for run in self.runs() if run.inputs.exists())
            return {
                saved.plan: saved for saved in (msgspec.json.decode(f.read_bytes(), type=SavedInputs) for f in files)
            }

    def recorded_work(self) -> dict[Address, RecordedWork]:
        with decoding(str(self.record_path), "tfmend's record"):
            return {parse_address(address): self._own(each) for address, each in self.record().recorded_work.items()}

    def rewinds(self) -> dict[Address, RecordedWork]:
        with decoding(str(self.record_path), "tfmend's record"):
            return {parse_address(address): self._own(each) for address, each in self.record().rewinds.items()}

    def recorded_actions(self) -> dict[str, RecordedWork]:
        return {name: self._own(each) for name, each in self.record().actions.items()}

    def _own(self, recorded: RecordedWork) -> RecordedWork:
        """One from before a migration comes before every serial."""
        return recorded if self.owns(recorded.lineage) else msgspec.structs.replace(recorded, lineage="", serial=-1)

    def failures(self) -> tuple[Failure, ...]:
        path = self.last_failure.causes
        with decoding(str(path), "tfmend's record"):
            return msgspec.json.decode(path.read_bytes(), type=tuple[Failure, ...]) if path.exists() else ()

    def checkpoint(self, state: State | None) -> Checkpoint | None:
        """The checkpoint, unless it is of another state, or of a time that this one has not reached."""
        if state is None or state.serial is None or (found := self.last_checkpoint()) is None:
            return None
        if self.lineage == state.lineage != found.lineage:  # the state was migrated, and its serials begin anew
            start = Stamp("the migration", 0)
            carried = [each._replace(after=start, until=start) for each in found.findings]
            return msgspec.structs.replace(found, serial=0, since=None, findings=carried)
        return found if found.lineage == state.lineage and found.serial <= state.serial else None

    def last_checkpoint(self) -> Checkpoint | None:
        with decoding(str(path := self.checkpoint_path), "tfmend's checkpoint"):
            return msgspec.json.decode(path.read_bytes(), type=Checkpoint) if path.exists() else None

    @property
    def is_open(self) -> bool:
        """Whether anything in it is owed or in doubt."""
        return bool(self.runs() or self.record().open)

    def record(self) -> Record:
        record = self._own_record()
        for older in (each.record() for each in self.older):
            record.recorded_work |= {
                address: each for address, each in older.recorded_work.items() if self.owns(each.lineage)
            }
            if older.cleared_at and self.owns(older.cleared_at[0]):
                record.cleared_at = older.cleared_at
        return record

    def _own_record(self) -> Record:
        if not self.record_path.exists():
            return Record(FORMAT_VERSION)
        name = str(self.record_path)
        data = read_bytes(name)
        with decoding(name, "tfmend's record"):
            if (version := msgspec.json.decode(data, type=_Version).format_version) not in (1, FORMAT_VERSION):
                raise too_new(name, "record", version)
            return msgspec.json.decode(data, type=Record)


class Store:
    """A root module's .tfmend/, as one workspace sees it."""

    def __init__(self, folder: Path, workspace: str, opener: Engine | None = None) -> None:
        self.root, self.workspace = folder / ".tfmend", workspace
        self.opener = opener
        """The engine that opens the plans that are encrypted."""
        data = os.environ.get("TF_DATA_DIR", "")
        self.user = _escaped(workspace) + (f".{digest(data, '')}" if data else "")
        """Tells apart the commands that may run here at the same time."""
        self.given_values = self.root / f"given.{self.user}"
        """The -var values that a script reads."""
        self._format_1 = StateRecords(self.root / _escaped(workspace))
        self._first_apply = StateRecords(self.root / f"first.{self.user}")

    def records(self, lineage: str) -> StateRecords:
        """The ledger of a lineage. A state has none until its first apply has saved it."""
        if not lineage:
            return self._first_apply
        return StateRecords(self.root / f"lineage.{_escaped(lineage)}", lineage, self._without_lineage())

    def records_of(self, state: State | None) -> StateRecords:
        """A state's ledger. With no lineage shown, as in `show -json`, the one last written in this workspace."""
        if state and state.lineage:
            return self.records(state.lineage)
        candidates = self._without_lineage() if state and state.is_unwritten else self.workspace_records()
        return next(reversed(candidates), self._first_apply)

    def workspace_records(self) -> list[StateRecords]:
        """The ledgers of this workspace, with any backend. The one last written comes last."""
        found = [
            each for each in map(StateRecords, self.root.glob("lineage.*")) if each.record().workspace == self.workspace
        ]
        return sorted([*self._without_lineage(), *found], key=lambda each: each.path.stat().st_mtime)

    def all_records(self) -> list[StateRecords]:
        """Those of every workspace and backend."""
        return [StateRecords(each.parent) for each in sorted(self.root.glob("*/record.json"))]

    def runs(self) -> list[SavedRun]:
        """The runs that may be of the present state, which only pulling it can tell."""
        return [run for each in self.workspace_records() for run in each.runs()]

    def _without_lineage(self) -> list[StateRecords]:
        return [each for each in (self._format_1, self._first_apply) if each.path.is_dir()]


def _escaped(name: str) -> str:
    """A folder's name with no dot, so that format 1's folders and format 2's never share a name."""
    return quote(name, safe="").replace(".", "%2E")


# MERGED: Following a state through a migration, a renamed workspace and a restored backup.


def records_for(store: Store, state: State | None) -> StateRecords:
    """A state's own ledger, or else the one that it had before a migration gave it a new lineage."""
    own = store.records_of(state)
    if state is None or not state.lineage or own.path.exists():
        return own
    former = (each for each in store.all_records() if each.path.name.startswith("lineage."))
    return next((StateRecords(each.path, state.lineage) for each in former if _knows(each, state, store)), own)


def _knows(records: StateRecords, state: State, store: Store) -> bool:
    """Whether it has seen most of the state's generated ids. Two stages can share every name, and an import."""
    key, checkpoint = records.record().key, records.last_checkpoint()
    kept = checkpoint.state("") if checkpoint else State("", {}, {})
    seen = {kept.attributes(item).get("id") for item in kept.objects.values()}
    for plan, run in (each.apply(store.opener) for each in records.runs()):
        prior = plan.prior() or kept
        ids = (*(item.id for item in prior.objects.values()), *(step.id for _, step in (run.steps() if run else ())))
        seen.update(digest(each, key) for each in ids)
    known = [digest(item.id, key) in seen for item in state.objects.values() if looks_generated(item.id)]
    return 2 * sum(known) > len(known)


def open_elsewhere(store: Store, own: StateRecords) -> Iterator[Remark]:
    """What the folder holds against other states than this ledger's."""
    paths = {own.path, *(each.path for each in own.older)}
    for records in (each for each in store.all_records() if each.path not in paths):
        record = records.record()
        # A run with no exit code may be at work right now.
        if record.open or any(run.exit_code.exists() and run.has_failed for run in records.runs()):
            workspace = record.workspace or unquote(records.path.name)
            whose = "another backend's state" if workspace == store.workspace else f"workspace {workspace}"
            folder = Path(store.root.name, records.path.name)
            yield Remark(RemarkKind.OTHER_STATE, f"{whose} ({folder})", tuple(record.open) or ("a failed run",))
