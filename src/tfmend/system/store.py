"""Reading the store: the .tfmend/ folder, in which tfmend remembers its applies and what they left undone.

The store has a folder for each state, named after the state's lineage. docs/reference.md describes the format.

    .tfmend/                Store
      lineage.<lineage>/    StateRecords
        record.json         Record
        checkpoint.json     Checkpoint
        run-000001/         SavedRun

store_writer.py makes all changes to these files.
"""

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
_KILLED_EXIT_CODE = b"137"


class _Version(msgspec.Struct):
    format_version: int


class Record(_Version):
    """record.json: what tfmend has done to one state. It stays when the saved runs are deleted."""

    recorded_work: dict[str, RecordedWork] = msgspec.field(default_factory=dict, name="receipts")
    """By address: the instances that were replaced, tainted or accepted."""
    cleared_at: tuple[str, int] | None = None
    """The state's lineage and serial when the saved runs were last deleted."""
    key: str = ""
    """A random key for the digests of attribute values."""
    own_writes: OwnWrites | None = None
    """The latest unbroken range of serials that tfmend's own commands wrote."""
    workspace: str = ""
    actions: dict[str, RecordedWork] = msgspec.field(default_factory=dict)
    rewinds: dict[str, RecordedWork] = msgspec.field(default_factory=dict)
    open: list[str] = []
    """The addresses that were unfinished or unknown when tfmend last checked."""
    backend: str = ""
    """A digest of where the backend keeps the state. Empty if the backend's settings alone do not show that."""


class SavedRun:
    """The folder of one apply that tfmend ran: its plan, its logs and its exit code. The attributes are paths."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.plan = folder / "plan"
        self.logs = folder / "stdout.log", folder / "stderr.log"
        self.exit_code = folder / "exit-code"
        self.cut_mark = folder / "cut"
        """Exists if the logs may be cut short, because the disk was full."""
        self.finishes = folder / "finishes"
        """If this run applied the rest of an approved plan, the file holds that plan's digest."""
        self.inputs = folder / "inputs.json"
        self.causes = folder / "causes.json"

    @property
    def has_failed(self) -> bool:
        return not self.exit_code.exists() or self.exit_code.read_bytes().strip() != b"0"

    @property
    def lineage(self) -> str:
        """The lineage of the state that the plan was made from. Empty for an encrypted plan, which does not show it."""
        is_encrypted = kind_of(read_bytes(str(self.plan))) is FileKind.ENCRYPTED_PLAN
        return "" if is_encrypted else saved_plan(self.plan, None).plan.lineage

    def apply(self, opener: Engine | None) -> Apply:
        """Read the plan and the log. `opener` is the engine that decrypts an encrypted plan."""
        return Apply(saved_plan(self.plan, opener).plan, self.run())

    def run(self) -> Run | None:
        """What the logs show of the apply. None if they show no apply."""
        try:
            units = read_log(str(self.logs[0]), b"\n".join(path.read_bytes() for path in self.logs))
        except TfmendError:  # the engine died before it printed anything
            return None
        runs = [run for unit_runs in units.values() for run in unit_runs if run.applied]
        if not runs:
            return None
        # Terragrunt may retry, but a second apply of a saved plan only finds it stale. Take the try that did the work.
        run = max(reversed(runs), key=lambda run: len(run.operations) + len(run.calls))
        code = self.exit_code.read_bytes().strip() if self.exit_code.exists() else b""
        ending = Ending.COMPLETE if code == b"0" and run.ending is Ending.NONE else run.ending
        has_holes = run.has_holes or len(runs) > 1 or ending is not run.ending or self.cut_mark.exists()
        # An engine that exits by itself prints a summary or an error. A log with neither is whole only after a kill.
        return replace(
            run,
            ending=ending,
            ends_at_a_kill=code == _KILLED_EXIT_CODE,
            is_by_tfmend=bool(code),
            has_holes=has_holes,
            finishes=self.finishes.read_text() if self.finishes.exists() else "",
            saved_at=self.logs[0].stat().st_mtime,
        )


class StateRecords:
    """The store's folder for one state: its saved runs, record, checkpoint and backups.

    `older` are the folders that are named after a workspace and not a lineage: format 1's, and that of a first apply.
    They may hold runs and records of this state, which are read from there until a StoreWriter moves them.
    """

    def __init__(self, path: Path, lineage: str = "", older: Sequence["StateRecords"] = ()) -> None:
        self.path, self.lineage, self.older = path, lineage, older
        self.record_path = path / "record.json"
        self.checkpoint_path = path / "checkpoint.json"
        self.rewind_backup = path / "before-rewind.tfstate"
        self.push_backup = path / "before-push.tfstate"
        self.local_backup = path / "before-apply.tfstate"
        """A copy of the local backend's .backup file, which `state push` overwrites when tfmend writes its note."""
        self.last_failure = SavedRun(path / "last-failure")
        """The logs and causes of a failed run, without its plan. Only tfmend 0.2.0 wrote this folder."""

    def runs(self) -> list[SavedRun]:
        """The saved runs, oldest first."""
        self.record()  # raises if a later release of tfmend wrote this folder
        here = [SavedRun(path) for path in sorted(self.path.glob("run-" + "[0-9]" * 6))]
        return here + [run for older in self.older for run in older.runs() if self.owns(run.lineage)]

    def owns(self, lineage: str) -> bool:
        """Whether something with that lineage belongs to this state. An empty lineage, on either side, matches any."""
        return not (lineage and self.lineage) or lineage == self.lineage

    def apply(self, run: SavedRun, opener: Engine | None) -> Apply:
        """Read a saved run's plan and log.

        A migration gives the state a new lineage and restarts its serials. So a plan from before the migration is
        returned without its lineage and serial, which cannot be compared with today's.
        """
        plan, logged = run.apply(opener)
        return Apply(plan if self.owns(plan.lineage) else replace(plan, lineage="", serial=None), logged)

    def inputs(self) -> dict[str, SavedInputs]:
        """The digests of files and variables that were saved with each run, by the digest of the run's plan."""
        with decoding(str(self.path), "tfmend's record"):
            files = (run.inputs for run in self.runs() if run.inputs.exists())
            return {
                saved.plan: saved for saved in (msgspec.json.decode(f.read_bytes(), type=SavedInputs) for f in files)
            }

    def recorded_work(self) -> dict[Address, RecordedWork]:
        with decoding(str(self.record_path), "tfmend's record"):
            return {
                parse_address(address): self._adjusted_for_migration(work)
                for address, work in self.record().recorded_work.items()
            }

    def rewinds(self) -> dict[Address, RecordedWork]:
        with decoding(str(self.record_path), "tfmend's record"):
            return {
                parse_address(address): self._adjusted_for_migration(rewind)
                for address, rewind in self.record().rewinds.items()
            }

    def recorded_actions(self) -> dict[str, RecordedWork]:
        return {name: self._adjusted_for_migration(work) for name, work in self.record().actions.items()}

    def _adjusted_for_migration(self, work: RecordedWork) -> RecordedWork:
        """Give work that was recorded under an earlier lineage the serial -1, so that it predates every serial."""
        return work if self.owns(work.lineage) else msgspec.structs.replace(work, lineage="", serial=-1)

    def failures(self) -> tuple[Failure, ...]:
        """The causes in `last_failure`, if there are any."""
        path = self.last_failure.causes
        with decoding(str(path), "tfmend's record"):
            return msgspec.json.decode(path.read_bytes(), type=tuple[Failure, ...]) if path.exists() else ()

    def checkpoint(self, state: State | None) -> Checkpoint | None:
        """The checkpoint to compare `state` with. None if it is of another state, or has a higher serial."""
        if state is None or state.serial is None or (checkpoint := self.last_checkpoint()) is None:
            return None
        if self.lineage == state.lineage != checkpoint.lineage:  # the state was migrated, and its serials begin anew
            start = Stamp("the migration", 0)
            carried = [finding._replace(after=start, until=start) for finding in checkpoint.findings]
            return msgspec.structs.replace(checkpoint, serial=0, since=None, findings=carried)
        return checkpoint if checkpoint.lineage == state.lineage and checkpoint.serial <= state.serial else None

    def last_checkpoint(self) -> Checkpoint | None:
        """checkpoint.json as it is, whichever state it is of."""
        with decoding(str(path := self.checkpoint_path), "tfmend's checkpoint"):
            return msgspec.json.decode(path.read_bytes(), type=Checkpoint) if path.exists() else None

    @property
    def is_open(self) -> bool:
        """Whether there is a saved run, or an address that is unfinished or unknown."""
        return bool(self.runs() or self.record().open)

    def record(self) -> Record:
        """record.json, together with what the `older` folders record about this state."""
        record = self._read_record()
        for older in (records.record() for records in self.older):
            record.recorded_work |= {
                address: work for address, work in older.recorded_work.items() if self.owns(work.lineage)
            }
            if older.cleared_at and self.owns(older.cleared_at[0]):
                record.cleared_at = older.cleared_at
        return record

    def _read_record(self) -> Record:
        if not self.record_path.exists():
            return Record(FORMAT_VERSION)
        name = str(self.record_path)
        data = read_bytes(name)
        with decoding(name, "tfmend's record"):
            if (version := msgspec.json.decode(data, type=_Version).format_version) not in (1, FORMAT_VERSION):
                raise too_new(name, "record", version)
            return msgspec.json.decode(data, type=Record)


class Store:
    """A root module's .tfmend/ folder, as seen from one workspace."""

    def __init__(self, folder: Path, workspace: str, opener: Engine | None = None) -> None:
        self.root, self.workspace = folder / ".tfmend", workspace
        self.opener = opener
        """The engine that decrypts encrypted plans."""
        data_dir = os.environ.get("TF_DATA_DIR", "")
        self.scope_name = _escaped(workspace) + (f".{digest(data_dir, '')}" if data_dir else "")
        """The workspace and TF_DATA_DIR, as part of a file name. Commands that differ in these can run at once."""
        self.given_values = self.root / f"given.{self.scope_name}"
        """The folder in which the user's -var values are kept for a recovery script to read."""
        self._format_1 = StateRecords(self.root / _escaped(workspace))
        self._first_apply = StateRecords(self.root / f"first.{self.scope_name}")

    def records(self, lineage: str) -> StateRecords:
        """The records of the state with that lineage. The lineage is empty until a first apply has saved the state."""
        if not lineage:
            return self._first_apply
        return StateRecords(self.root / f"lineage.{_escaped(lineage)}", lineage, self._without_lineage())

    def records_of(self, state: State | None) -> StateRecords:
        """The records of a state.

        If the lineage is not known, as in the output of `show -json`, these are the workspace's last written records.
        """
        if state and state.lineage:
            return self.records(state.lineage)
        candidates = self._without_lineage() if state and state.is_unwritten else self.workspace_records()
        return next(reversed(candidates), self._first_apply)

    def workspace_records(self) -> list[StateRecords]:
        """The records of this workspace, for every backend it has used. The last written come last."""
        with_lineage = [
            records
            for records in map(StateRecords, self.root.glob("lineage.*"))
            if records.record().workspace == self.workspace
        ]
        return sorted([*self._without_lineage(), *with_lineage], key=lambda records: records.path.stat().st_mtime)

    def all_records(self) -> list[StateRecords]:
        """The records of every workspace and backend."""
        return [StateRecords(path.parent) for path in sorted(self.root.glob("*/record.json"))]

    def runs(self) -> list[SavedRun]:
        """The saved runs of this workspace. Some may be of another backend's state: only `state pull` could tell."""
        return [run for records in self.workspace_records() for run in records.runs()]

    def _without_lineage(self) -> list[StateRecords]:
        return [records for records in (self._format_1, self._first_apply) if records.path.is_dir()]


def records_for(store: Store, state: State | None) -> StateRecords:
    """The records of a state, even if a migration to another backend has since given the state a new lineage."""
    by_lineage = store.records_of(state)
    if state is None or not state.lineage or by_lineage.path.exists():
        return by_lineage
    candidates = (records for records in store.all_records() if records.path.name.startswith("lineage."))
    return next(
        (StateRecords(records.path, state.lineage) for records in candidates if _is_same_state(records, state, store)),
        by_lineage,
    )


def unfinished_in_other_states(store: Store, current: StateRecords) -> Iterator[Remark]:
    """A remark for each other workspace or backend in the store that has unfinished work or a failed run."""
    current_paths = {current.path, *(older.path for older in current.older)}
    for records in (other for other in store.all_records() if other.path not in current_paths):
        record = records.record()
        # A run with no exit code may still be running, so it does not count as failed.
        if record.open or any(run.exit_code.exists() and run.has_failed for run in records.runs()):
            workspace = record.workspace or unquote(records.path.name)
            whose = "another backend's state" if workspace == store.workspace else f"workspace {workspace}"
            folder = Path(store.root.name, records.path.name)
            yield Remark(RemarkKind.OTHER_STATE, f"{whose} ({folder})", tuple(record.open) or ("a failed run",))


def _is_same_state(records: StateRecords, state: State, store: Store) -> bool:
    """Whether the records mention more than half of the provider-generated ids in the state.

    Addresses and chosen names prove nothing, since staging and production can share all of them. Nor does a single id,
    since both may have imported the same object.
    """
    key, checkpoint = records.record().key, records.last_checkpoint()
    checkpoint_state = checkpoint.state("") if checkpoint else State("", {}, {})
    recorded_ids = {checkpoint_state.attributes(item).get("id") for item in checkpoint_state.objects.values()}
    for plan, run in (saved_run.apply(store.opener) for saved_run in records.runs()):
        prior = plan.prior() or checkpoint_state
        ids = (*(item.id for item in prior.objects.values()), *(step.id for _, step in (run.steps() if run else ())))
        recorded_ids.update(digest(object_id, key) for object_id in ids)
    matches = [digest(item.id, key) in recorded_ids for item in state.objects.values() if looks_generated(item.id)]
    return 2 * sum(matches) > len(matches)


def _escaped(name: str) -> str:
    """The name as part of a folder's name.

    Dots are escaped too. Every folder of format 2 has a dot in its name, so none can clash with a folder of format 1.
    """
    return quote(name, safe="").replace(".", "%2E")
