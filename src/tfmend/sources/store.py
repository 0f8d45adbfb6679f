"""Reading what tfmend keeps under .tfmend/, per state. docs/store.md describes the format."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import msgspec

from tfmend.address import Address, parse_address
from tfmend.diagnosis.model import Failure
from tfmend.engine.commands import Engine
from tfmend.errors import TfmendError
from tfmend.evidence.formats import FileKind, decoding, kind_of, too_new
from tfmend.evidence.log.model import Ending, Run
from tfmend.evidence.log.reader import read_log
from tfmend.evidence.state import State
from tfmend.evidence.versions import Stamp
from tfmend.sources.files import read_bytes
from tfmend.sources.inputs import SavedInputs
from tfmend.sources.saved_plan import saved_plan
from tfmend.timeline.checkpoint import Checkpoint
from tfmend.timeline.identity import digest
from tfmend.timeline.records import Attempt, OwnWrites, Receipt

FORMAT_VERSION = 2
_KILLED = b"137"


class _Version(msgspec.Struct):
    format_version: int


class Record(_Version):
    receipts: dict[str, Receipt] = msgspec.field(default_factory=dict)
    cleared_at: tuple[str, int] | None = None
    key: str = ""
    own_writes: OwnWrites | None = None
    workspace: str = ""
    actions: dict[str, Receipt] = msgspec.field(default_factory=dict)
    rewinds: dict[str, Receipt] = msgspec.field(default_factory=dict)
    open: list[str] = []
    """The addresses that were owed or in doubt at the last look."""
    backend: str = ""
    """A digest of where the state is kept. Empty if the environment has a say in that."""


class KeptRun:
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

    def attempt(self, opener: Engine | None) -> Attempt:
        return Attempt(saved_plan(self.plan, opener).plan, self.run())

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
            is_kept=bool(code),
            has_holes=has_holes,
            finishes=self.finishes.read_text() if self.finishes.exists() else "",
            saved_at=self.logs[0].stat().st_mtime,
        )


class Ledger:
    """What is kept about one state. `older` are folders that may still hold a part, until a writer moves it."""

    def __init__(self, path: Path, lineage: str = "", older: Sequence["Ledger"] = ()) -> None:
        self.path, self.lineage, self.older = path, lineage, older
        self.record_path = path / "record.json"
        self.checkpoint_path = path / "checkpoint.json"
        self.rewind_backup = path / "before-rewind.tfstate"
        self.push_backup = path / "before-push.tfstate"
        self.local_backup = path / "before-apply.tfstate"
        """The local backend's own backup, which a push of the note overwrites."""
        self.last_failure = KeptRun(path / "last-failure")
        """Its logs and causes without its plan, as 0.2.0 kept them, until another run follows."""

    def runs(self) -> list[KeptRun]:
        """The kept runs, oldest first."""
        self.record()
        own = [KeptRun(path) for path in sorted(self.path.glob("run-" + "[0-9]" * 6))]
        return own + [run for each in self.older for run in each.runs() if self.owns(run.lineage)]

    def owns(self, lineage: str) -> bool:
        return not (lineage and self.lineage) or lineage == self.lineage

    def attempt(self, run: KeptRun, opener: Engine | None) -> Attempt:
        """A run from before the state was migrated has no place among today's serials."""
        plan, logged = run.attempt(opener)
        return Attempt(plan if self.owns(plan.lineage) else replace(plan, lineage="", serial=None), logged)

    def inputs(self) -> dict[str, SavedInputs]:
        """What lay outside the plan of each run, by that plan's digest."""
        with decoding(str(self.path), "tfmend's record"):
            files = (run.inputs for run in self.runs() if run.inputs.exists())
            return {
                saved.plan: saved for saved in (msgspec.json.decode(f.read_bytes(), type=SavedInputs) for f in files)
            }

    def receipts(self) -> dict[Address, Receipt]:
        with decoding(str(self.record_path), "tfmend's record"):
            return {parse_address(address): self._own(each) for address, each in self.record().receipts.items()}

    def rewinds(self) -> dict[Address, Receipt]:
        with decoding(str(self.record_path), "tfmend's record"):
            return {parse_address(address): self._own(each) for address, each in self.record().rewinds.items()}

    def action_receipts(self) -> dict[str, Receipt]:
        return {name: self._own(each) for name, each in self.record().actions.items()}

    def _own(self, receipt: Receipt) -> Receipt:
        """One from before a migration comes before every serial."""
        return receipt if self.owns(receipt.lineage) else msgspec.structs.replace(receipt, lineage="", serial=-1)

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
            record.receipts |= {address: each for address, each in older.receipts.items() if self.owns(each.lineage)}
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
        self._format_1 = Ledger(self.root / _escaped(workspace))
        self._first_apply = Ledger(self.root / f"first.{self.user}")

    def ledger(self, lineage: str) -> Ledger:
        """The ledger of a lineage. A state has none until its first apply has saved it."""
        if not lineage:
            return self._first_apply
        return Ledger(self.root / f"lineage.{_escaped(lineage)}", lineage, self._without_lineage())

    def ledger_of(self, state: State | None) -> Ledger:
        """A state's ledger. With no lineage shown, as in `show -json`, the one last written in this workspace."""
        if state and state.lineage:
            return self.ledger(state.lineage)
        candidates = self._without_lineage() if state and state.is_unwritten else self.ledgers()
        return next(reversed(candidates), self._first_apply)

    def ledgers(self) -> list[Ledger]:
        """The ledgers of this workspace, with any backend. The one last written comes last."""
        found = [each for each in map(Ledger, self.root.glob("lineage.*")) if each.record().workspace == self.workspace]
        return sorted([*self._without_lineage(), *found], key=lambda each: each.path.stat().st_mtime)

    def every_ledger(self) -> list[Ledger]:
        """Those of every workspace and backend."""
        return [Ledger(each.parent) for each in sorted(self.root.glob("*/record.json"))]

    def runs(self) -> list[KeptRun]:
        """The runs that may be of the present state, which only pulling it can tell."""
        return [run for each in self.ledgers() for run in each.runs()]

    def _without_lineage(self) -> list[Ledger]:
        return [each for each in (self._format_1, self._first_apply) if each.path.is_dir()]


def _escaped(name: str) -> str:
    """A folder's name with no dot, so that format 1's folders and format 2's never share a name."""
    return quote(name, safe="").replace(".", "%2E")
