"""Everything that is known about one incident."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Protocol

import msgspec
from msgspec import Struct

from tfmend.failures.causes.classify import applies_nothing
from tfmend.read.address import Address
from tfmend.read.config.modules import Config
from tfmend.read.config.moves import pending_moves
from tfmend.read.config.resource_block import ResourceBlock
from tfmend.read.engines import EngineVersion
from tfmend.read.log.run import Ending, Run, Verb
from tfmend.read.note import Note
from tfmend.read.plan.plan import Coverage, Plan
from tfmend.read.remarks import Remark
from tfmend.read.state import State, StateObject
from tfmend.read.values import is_garbled
from tfmend.runs.checkpoint import Checkpoint, GapFinding
from tfmend.runs.identity import Fingerprint, digest, looks_generated


class Apply(NamedTuple):
    """A plan and the run that applied it. The run is None when its log is missing."""

    plan: Plan
    run: Run | None

    @property
    def time(self) -> float:
        return (self.run and self.run.saved_at) or self.plan.saved_at or 0

    @property
    def is_saved(self) -> bool:
        """Whether the engine got to write all that it did to the backend."""
        return self.run is not None and self.run.saved_state

    @property
    def has_begun(self) -> bool:
        """Whether its log shows that the engine set to work, and did not just refuse the plan or meet a lock."""
        run = self.run
        return run is not None and (run.is_from_note or (run.applied and not applies_nothing(run)))

    @property
    def ended_cleanly(self) -> bool:
        """Whether its log shows that it did all of its plan. An -invoke that Ctrl-C cancels also says so."""
        run = self.run
        is_cancelled = run is not None and bool(self.plan.invoked_by_flag and (run.interrupts or run.callers))
        return run is not None and run.ending is Ending.COMPLETE and not is_cancelled

    @property
    def approved_digest(self) -> str:
        """The digest of the plan that a person approved: its own, or that of the plan whose rest it applied."""
        return (self.run and self.run.finishes) or self.plan.digest

    @property
    def has_whole_log(self) -> bool:
        return self.run is not None and _is_whole(self.plan, self.run)

    @property
    def is_targeted(self) -> bool:
        """Whether it was targeted. Then it can end cleanly and still skip changes that its plan holds."""
        return self.plan.coverage is Coverage.TARGETED or bool(self.run and self.run.targeted)

    @property
    def applied_all(self) -> bool:
        return self.run is not None and self.run.ending is Ending.COMPLETE and self.run.plain and not self.is_targeted

    @property
    def ran_all_actions(self) -> bool:
        """Whether every action ran. Ctrl-C cancels them in silence: the engine says "Apply complete!" and exits 0."""
        run = self.run
        if run is None or run.interrupts or run.callers:
            return False
        return self.applied_all and not (run.calls and run.has_holes)  # then that ending may be an action's output

    def names(self) -> set[str]:
        """Digests by which its plan or its log can be known again."""
        plan, run = self
        found: list[object] = []
        if plan.lists_no_ops:
            found.append((plan.lineage, plan.serial, sorted(map(str, plan.outline().items()))))
        if run and run.operations:
            found.append((sorted(map(str, run.operations.items())), is_unmistakable(run) or run.saved_at))
        return {digest(each, "") for each in found}


@lru_cache(maxsize=1024)  # asked for each instance
def _is_whole(plan: Plan, run: Run) -> bool:
    return (
        (run.ending is not Ending.NONE or run.uncut)
        and not run.has_holes
        and (bool(run.operations) or run.added == 0 or applies_nothing(run))
        and not (plan.lists_no_ops and any(map(is_garbled, run.operations.keys() - plan.changes.keys())))
    )


@lru_cache(maxsize=1024)
def is_unmistakable(run: Run) -> bool:
    """Whether it created or destroyed an object with a generated id. Other runs can print the very same lines."""
    return any(each.finished and each.verb is not Verb.UPDATE and looks_generated(each.id) for _, each in run.steps())


class RecordedAs(Enum):
    REPLACED = "replaced"
    TAINTED = "tainted"
    ACCEPTED = "forgiven"
    REWOUND = "rewound"
    INVOKING = "invoking"
    INVOKED = "invoked"


class RecordedWork(Struct, frozen=True):
    """What a run through tfmend did about an instance. It settles debts from plans no newer than that run."""

    recorded_as: RecordedAs = msgspec.field(name="settlement")
    lineage: str
    serial: int | None
    time: float
    fingerprint: Fingerprint | None = None
    """Of the object that it is about: for a replacement, the new one."""
    runs: tuple[str, ...] | None = None
    """For an action, the names of the runs that had lost it."""

    def is_ahead_of(self, state: State) -> bool:
        """Whether it is of another state, or of a time that this one has not reached or was rolled back from."""
        if self.lineage and state.lineage and self.lineage != state.lineage:
            return True
        return self.serial is not None and state.serial is not None and state.serial < self.serial

    def covers(self, plan: Plan) -> bool:
        if self.lineage and plan.lineage and self.lineage != plan.lineage:
            return False
        if self.serial is not None and plan.serial is not None and plan.serial != self.serial:
            return plan.serial < self.serial
        # Format 1 noted the serial of the plan that it was about, some time after that plan was made.
        moment = (self.fingerprint is None and plan.made_at) or plan.saved_at
        return moment is not None and moment <= self.time


ACCEPTING = RecordedWork(RecordedAs.ACCEPTED, "", None, math.inf)
"""Stands for the receipt that the command in hand is about to write."""


class OwnWrites(NamedTuple):
    """The serials, from `first` to `last`, that only tfmend wrote, as the store or the note has them."""

    lineage: str
    first: int
    last: int

    def cover(self, serial: int, state: State) -> bool:
        """Whether they are all that has written that state since it had that serial."""
        return self.lineage == state.lineage and self.first <= serial and self.last == state.serial


class FilesSince(Protocol):
    def __call__(self, plan: Plan, patterns: Collection[str], /) -> bool | None:
        """Whether the files that match are as they were for that plan. None if nothing can show it."""


@dataclass(frozen=True)
class Evidence:
    applies: tuple[Apply, ...] = ()
    state: State | None = None
    """The truest state: errored.tfstate while that has not been pushed."""
    stale_backend: State | None = None
    """What the backend holds, when `state` has not reached it."""
    config: Config | None = None
    """As the newest run had it."""
    config_now: Config | None = None
    """As the folder has it."""
    backup: State | None = None
    """The local backend's copy from before the last command that wrote the state."""
    checkpoint: Checkpoint | None = None
    seen_finished: frozenset[Apply] = frozenset()
    """The attempts that the checkpoint vouches for."""
    found_logs: frozenset[str] = frozenset()
    """Logs that merely lay in the folder, so that nobody has said that no run came between them."""
    old_logs: frozenset[str] = frozenset()
    """Those of them that are old enough for other runs to have followed."""
    named_plan: str = ""
    """The digest of the plan that --plan gave."""
    note: Note | None = None
    """The state's note. If an apply has removed that, the copy in the plan that was applied."""
    note_is_a_copy: bool = False
    """That apply was not tfmend's. The copy can then show a loss, and allows no change."""
    next_plan: Plan | None = None
    recorded_work: Mapping[Address, RecordedWork] = field(default_factory=dict)
    recorded_actions: Mapping[str, RecordedWork] = field(default_factory=dict)
    """By how their callees print."""
    rewinds: Mapping[Address, RecordedWork] = field(default_factory=dict)
    """Each with a fingerprint of the values that were put back."""
    are_files_unchanged: FilesSince | None = None
    lock_answer: Run | None = None
    """What the engine said when it was last asked for the state's lock."""
    digest_key: str = ""
    own_writes: OwnWrites | None = None
    writes_from_here: OwnWrites | None = None
    """Only those that the store has, and so without a colleague's."""
    engine: EngineVersion = EngineVersion()  # noqa: RUF009
    notes: tuple[Remark, ...] = ()
    local_secrets: tuple[Any, ...] = ()
    given_values: tuple[str, ...] = ()
    """From -var, named files and the environment. No quoted error holds one."""
    cleared: bool = False
    """tfmend found nothing owed at this very state, and then deleted its evidence."""

    @property
    def runs(self) -> list[Run]:
        return [apply.run for apply in self.applies if apply.run]

    @property
    def objects(self) -> Mapping[Address, StateObject]:
        """The state's current objects, or none."""
        return self.state.objects if self.state else {}

    @property
    def newest_config(self) -> Config | None:
        return self.config_now or self.config

    @cached_property
    def pending_moves(self) -> Mapping[Address, Address]:
        """The state's address to the next plan's, for each `moved` block that is not applied yet."""
        return pending_moves(self.newest_config, self.objects) if self.newest_config else {}

    def block_now(self, address: Address) -> ResourceBlock | None:
        """The block that the next plan will read. A Terragrunt unit's folder holds only some, and the plan the rest."""
        return next(filter(None, (each.block(address) for each in (self.config_now, self.config) if each)), None)

    @property
    def checkpoint_findings(self) -> list[GapFinding]:
        return self.checkpoint.findings if self.checkpoint else []

    @property
    def open_applies(self) -> list[Apply]:
        return [each for each in self.applies if each not in self.seen_finished]

    @property
    def in_hand(self) -> list[Apply]:
        """The unsettled attempts, without those of logs that have lain in the folder since before the checkpoint."""
        limit = self.checkpoint.time if self.checkpoint else -1
        return [each for each in self.open_applies if each.plan.source not in self.found_logs or each.time > limit]

    @property
    def is_all_done(self) -> bool:
        """Whether tfmend has seen the end of the newest attempt, and so of all that it left."""
        return bool(self.applies) and self.applies[-1] in self.seen_finished

    @property
    def last_plan(self) -> Plan | None:
        """The newest plan that knows its own variables, which a printed one does not."""
        return next((each.plan for each in reversed(self.applies) if each.plan.variables is not None), None)
